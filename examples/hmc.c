/* Bayesian logistic regression by Hamiltonian Monte Carlo, on data that clmathd holds.
 *
 *     clmath-ctl upload x data/randhie.csv --columns lncoins,disea
 *     clmath-ctl upload y data/randhie.csv --columns hlthg
 *     hmc --labels lncoins,disea x y
 *
 * The daemon gives the likelihood and its gradient; the priors are added here. The sampler starts
 * at the mode and takes the curvature there as its mass matrix, so the predictors may have any
 * scale and be correlated. */
#include <clmath/client.h>

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define USAGE "usage: hmc [--socket PATH] [--seed N] [--draws N] [--labels a,b,c] X_NAME Y_NAME"

static const double alpha_prior_sd = 5, beta_prior_sd = 2.5, target_acceptance = 0.85;
enum { WARMUP = 500, MAX_LEAPFROGS = 1000, MAX_NEWTON_STEPS = 100, BATCHES = 50 };
enum { MAX_PREDICTORS = 1000 };

struct options {
    const char *socket, *labels, *x, *y;
    long seed, draws;
};

struct point {
    double *theta, *grad, lp;
};

struct sampler {
    clmath_model *model;
    long dim, gradients;
    struct point now, next;
    double *mass; /* the lower Cholesky factor L of the mass matrix, by rows */
    double *momentum, *work;
};

static _Noreturn void die(int status, const char *message) {
    fprintf(stderr, "hmc: %s\n", message);
    exit(status);
}

static double *new_doubles(long count) {
    double *values = calloc(count, sizeof *values);
    if (!values)
        die(1, "out of memory");
    return values;
}

static double dot(const double *a, const double *b, long count) {
    double sum = 0;
    for (long i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static double normal(void) {
    const double radius = sqrt(-2 * log(1 - drand48()));
    return radius * cos(2 * M_PI * drand48());
}

/* Sets the log posterior and its gradient. Parameters that the model refuses get lp = -inf. */
static void evaluate(struct sampler *s, struct point *at) {
    clmath_error err;
    const clmath_status status =
        clmath_glm_grad(s->model, at->theta, CLMATH_PROPTO, &at->lp, at->grad, &err);
    if (status != CLMATH_OK && status != CLMATH_E_DOMAIN)
        die(1, err.message);
    s->gradients++;
    for (long i = 0; status == CLMATH_OK && i < s->dim; i++) {
        const double sd = i == 0 ? alpha_prior_sd : beta_prior_sd, z = at->theta[i] / sd;
        at->lp -= z * z / 2;
        at->grad[i] -= z / sd;
    }
}

static void accept_next(struct sampler *s) {
    const struct point old = s->now;
    s->now = s->next;
    s->next = old;
}

/* ---- The mode, and the curvature there ---- */

/* Evaluates `next` at a distance from `now` along one axis. */
static const double *gradient_beside(struct sampler *s, long axis, double distance) {
    memcpy(s->next.theta, s->now.theta, s->dim * sizeof(double));
    s->next.theta[axis] += distance;
    evaluate(s, &s->next);
    return s->next.grad;
}

/* A row of the negative Hessian, by differences over a thousandth of the posterior's width. */
static void measure_curvature(struct sampler *s, long axis, double *row) {
    double h = 1;
    while ((s->now.grad[axis] - gradient_beside(s, axis, h)[axis]) * h > 1e-6)
        h /= 16;
    memcpy(row, s->next.grad, s->dim * sizeof *row);
    const double *behind = gradient_beside(s, axis, -h);
    for (long i = 0; i < s->dim; i++)
        row[i] = (behind[i] - row[i]) / (2 * h);
}

static void set_mass_to_curvature(struct sampler *s) {
    for (long i = 0; i < s->dim; i++) {
        double *row = &s->mass[i * s->dim];
        measure_curvature(s, i, row);
        for (long j = 0; j < i; j++)
            row[j] = (row[j] - dot(row, &s->mass[j * s->dim], j)) / s->mass[j * s->dim + j];
        row[i] = sqrt(row[i] - dot(row, row, i));
        if (!(row[i] > 0))
            die(1, "the predictors are too nearly collinear; centre them or leave some out");
    }
}

/* Returns L^-1 grad: the gradient in coordinates where the posterior is about standard normal. */
static const double *whiten(struct sampler *s, const double *grad) {
    for (long i = 0; i < s->dim; i++)
        s->work[i] = (grad[i] - dot(&s->mass[i * s->dim], s->work, i)) / s->mass[i * s->dim + i];
    return s->work;
}

/* Evaluates `next` at theta + step L^-T momentum. */
static void drift(struct sampler *s, const double *theta, double step) {
    memcpy(s->work, s->momentum, s->dim * sizeof(double));
    for (long i = s->dim - 1; i >= 0; i--) {
        const double *row = &s->mass[i * s->dim], velocity = s->work[i] / row[i];
        for (long j = 0; j < i; j++)
            s->work[j] -= row[j] * velocity;
        s->next.theta[i] = theta[i] + step * velocity;
    }
    evaluate(s, &s->next);
}

/* Newton's method, with steps halved until they go uphill. */
static void find_mode(struct sampler *s) {
    evaluate(s, &s->now);
    for (int i = 0; i < MAX_NEWTON_STEPS; i++) {
        set_mass_to_curvature(s);
        memcpy(s->momentum, whiten(s, s->now.grad), s->dim * sizeof(double));
        if (dot(s->momentum, s->momentum, s->dim) < 1e-4)
            return;
        int halvings = 0;
        do
            drift(s, s->now.theta, ldexp(1, -halvings++));
        while (s->next.lp < s->now.lp);
        accept_next(s);
    }
}

/* ---- Sampling ---- */

static void kick(struct sampler *s, const double *grad, double step) {
    const double *force = whiten(s, grad);
    for (long i = 0; i < s->dim; i++)
        s->momentum[i] += step * force[i];
}

static double energy(const struct sampler *s, const struct point *at) {
    return dot(s->momentum, s->momentum, s->dim) / 2 - at->lp;
}

/* One proposal. Returns the probability with which it was accepted. */
static double transition(struct sampler *s, double step) {
    for (long i = 0; i < s->dim; i++)
        s->momentum[i] = normal();
    const double start = energy(s, &s->now);

    /* A standard normal forgets where it started after a time of pi / 2. */
    const double time = M_PI / 2 * (0.5 + drand48());
    const int leapfrogs = (int)fmin(ceil(time / step), MAX_LEAPFROGS);
    step = fmin(step, time / leapfrogs);
    const struct point *at = &s->now;
    for (int i = 0; i < leapfrogs && isfinite(at->lp); i++, at = &s->next) {
        kick(s, at->grad, step / 2);
        drift(s, at->theta, step);
        kick(s, s->next.grad, step / 2);
    }

    const double gain = start - energy(s, &s->next);
    const double probability = isfinite(gain) ? fmin(1, exp(gain)) : 0;
    if (drand48() < probability)
        accept_next(s);
    return probability;
}

static double tune_step(struct sampler *s) {
    double step = 0.5;
    for (int i = 1; i <= WARMUP; i++)
        step = fmin(1, step * exp((transition(s, step) - target_acceptance) / sqrt(i)));
    return step;
}

/* Fills `draws`, a row of `count` for each parameter. */
static void sample(clmath_model *model, double *draws, long count) {
    const long dim = clmath_model_dim(model);
    double *memory = new_doubles((6 + dim) * dim);
    struct sampler s = {
        .model = model,
        .dim = dim,
        .now = { .theta = memory, .grad = memory + dim },
        .next = { .theta = memory + 2 * dim, .grad = memory + 3 * dim },
        .momentum = memory + 4 * dim,
        .work = memory + 5 * dim,
        .mass = memory + 6 * dim,
    };
    find_mode(&s);
    const double step = tune_step(&s);
    double acceptance = 0;
    for (long draw = 0; draw < count; draw++) {
        acceptance += transition(&s, step) / count;
        for (long i = 0; i < dim; i++)
            draws[i * count + draw] = s.now.theta[i];
    }
    fprintf(stderr, "%ld draws from %ld gradients; %.0f%% of proposals accepted\n", count,
            s.gradients, 100 * acceptance);
    free(memory);
}

/* ---- The summary ---- */

static double mean(const double *values, long count) {
    double sum = 0;
    for (long i = 0; i < count; i++)
        sum += values[i];
    return sum / count;
}

static double sd(const double *values, long count) {
    const double centre = mean(values, count);
    double sum = 0;
    for (long i = 0; i < count; i++)
        sum += pow(values[i] - centre, 2);
    return sqrt(sum / (count - 1));
}

/* The Monte Carlo standard error of the mean, from the means of consecutive batches. */
static double mcse(const double *values, long count) {
    const long size = count / BATCHES;
    double means[BATCHES];
    for (long i = 0; i < BATCHES; i++)
        means[i] = mean(&values[i * size], size);
    return sd(means, BATCHES) / sqrt(BATCHES);
}

static void summarise(const double *draws, long count, long dim, const char *labels) {
    printf("%-16s %12s %12s %12s\n", "parameter", "mean", "sd", "mcse");
    for (long i = 0; i < dim; i++, draws += count) {
        if (i == 0) {
            printf("%-16s", "alpha");
        } else if (labels) {
            const int length = (int)strcspn(labels, ",");
            printf("%-16.*s", length, labels);
            labels += length + 1;
        } else {
            printf("beta.%-11ld", i);
        }
        printf(" %12.6g %12.4g %12.2g\n", mean(draws, count), sd(draws, count), mcse(draws, count));
    }
}

/* ---- The command line ---- */

static long count_labels(const char *labels) {
    long count = 1;
    for (; *labels; labels++)
        count += *labels == ',';
    return count;
}

static long parse_number(const char *text, long least, long most, const char *complaint) {
    char *end;
    errno = 0;
    const long number = strtol(text, &end, 10);
    if (errno || end == text || *end || number < least || number > most)
        die(2, complaint);
    return number;
}

static struct options parse_options(int argc, char **argv) {
    static const struct option known[] = {
        { "socket", required_argument, NULL, 's' }, { "seed", required_argument, NULL, 'r' },
        { "draws", required_argument, NULL, 'n' },  { "labels", required_argument, NULL, 'l' },
        { "help", no_argument, NULL, 'h' },         { 0 },
    };
    struct options options = { .seed = 1, .draws = 4000 };
    for (int option; (option = getopt_long(argc, argv, ":", known, NULL)) != -1;) {
        if (option == 's')
            options.socket = optarg;
        else if (option == 'l')
            options.labels = optarg;
        else if (option == 'r')
            options.seed = parse_number(optarg, 0, INT32_MAX, "--seed takes 0 to 2147483647");
        else if (option == 'n')
            options.draws = parse_number(optarg, 100, 10000000, "--draws takes 100 to 10000000");
        else if (option == 'h')
            exit(puts(USAGE) == EOF);
        else
            die(2, USAGE);
    }
    if (argc - optind != 2)
        die(2, USAGE);
    options.x = argv[optind];
    options.y = argv[optind + 1];
    return options;
}

int main(int argc, char **argv) {
    const struct options options = parse_options(argc, argv);
    const clmath_connect_opts *where =
        CLMATH_OPTS(clmath_connect_opts, .socket_path = options.socket);
    const clmath_glm *glm =
        CLMATH_OPTS(clmath_glm, .family = "bernoulli_logit", .x = clmath_resident(options.x),
                    .y = clmath_resident(options.y));
    clmath_client *client;
    clmath_model *model;
    clmath_array x;
    clmath_error err;
    if (clmath_connect(where, &client, &err) != CLMATH_OK ||
        clmath_matrix_type(client, options.x, &x, &err) != CLMATH_OK)
        die(1, err.message);
    /* The daemon, like Stan, would take a vector for one row of many predictors. */
    if (x.rank != 2)
        die(1, "the predictors must be a matrix, with a column for each, even if there is one");
    if (x.shape[1] > MAX_PREDICTORS)
        die(1, "this example's dense mass matrix takes at most 1000 predictors");
    if (clmath_glm_bind(client, glm, NULL, &model, &err) != CLMATH_OK)
        die(1, err.message);

    const long dim = clmath_model_dim(model); /* theta is alpha, then beta */
    if (options.labels && count_labels(options.labels) != dim - 1) {
        snprintf(err.message, sizeof err.message, "--labels has %ld names, but %s has %ld columns",
                 count_labels(options.labels), options.x, dim - 1);
        die(2, err.message);
    }
    double *draws = new_doubles(dim * options.draws);
    srand48(options.seed);
    sample(model, draws, options.draws);
    summarise(draws, options.draws, dim, options.labels);

    free(draws);
    clmath_glm_unbind(model);
    clmath_close(client);
    if (fflush(stdout) == EOF)
        die(1, "cannot write the summary");
    return 0;
}
