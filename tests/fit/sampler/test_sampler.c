/* The parts of the sampler whose faults would only slow it down, and so pass a test of its draws.
 */
#include "client/fit/posterior/curvature.h"
#include "client/fit/sampler/random.h"
#include "client/fit/sampler/vector.h"
#include "proto/macros.h"
#include "tests/fit/described.h"

#include <check.h>
#include <math.h>
#include <stdio.h>

enum { LARGEST = 40 };

START_TEST(eigenvectors_are_orthonormal_and_belong_to_their_eigenvalues) {
    const size_t n = 1 + (size_t)_i % LARGEST;
    struct random random = random_start(1, (uint32_t)_i);
    double diagonal[LARGEST], beside[LARGEST], values[LARGEST], spoilt[LARGEST];
    double vectors[LARGEST * LARGEST];
    for (size_t i = 0; i < n; i++) { /* the later cases have equal and split eigenvalues */
        values[i] = diagonal[i] = _i < LARGEST ? random_normal(&random) : 1;
        spoilt[i] = beside[i] = _i < LARGEST ? random_normal(&random) : (double)(i % 3) * 1e-9;
    }
    tridiagonal_solve(n, values, spoilt, vectors);

    for (size_t e = 0; e < n; e++) {
        const double *v = vectors + e * n;
        for (size_t i = 0; i < n; i++) {
            const double product = diagonal[i] * v[i] + (i > 0 ? beside[i - 1] * v[i - 1] : 0) +
                                   (i + 1 < n ? beside[i] * v[i + 1] : 0);
            ck_assert_double_eq_tol(product, values[e] * v[i], 1e-13);
            ck_assert_double_eq_tol(vector_dot(v, vectors + i * n, n), i == e, 1e-13);
        }
    }
}
END_TEST

enum { DIM = 24 };

static const char *const models[] = {
    "alpha:3 beta:2:3 u.1:1:3",
    "beta:2 u.1:3 u.2:1 sigma cuts:3",
    "alpha beta:2 u.1:2 sigma_alpha sigma_beta:2 sigma_u.2:2 zi",
};
static const char *const densities[] = {
    "flat",          "normal(1.5,2)",    "student_t(1.5,2,0.8)",
    "cauchy(1.5,2)", "logistic(1.5,2)",  "exponential(1.5)",
    "gamma(1.5,2)",  "inv_gamma(1.5,2)", "lognormal(1.5,2)",
    "beta(1.5,2)",   "uniform(-1,0.7)"
};
static const struct bounds supports[] = {
    { -INFINITY, INFINITY }, { 0.2, INFINITY }, { -INFINITY, 0.9 }, { 0.1, 0.8 }
};
enum { PRIORS = COUNT_OF(densities) + COUNT_OF(supports) };

static double cosines(void *context, size_t count, const double *values, double *gradient) {
    double lp = 0;
    for (size_t i = 0; i < count; i++) {
        lp += cos(values[i]);
        gradient[i] -= sin(values[i]);
    }
    return lp;
}

struct trial {
    char blocks[80], texts[MOST_BLOCKS][64];
    const char *choices[MOST_BLOCKS];
    clmath_prior_function functions[MOST_BLOCKS];
    struct described model;
    struct likelihood likelihood;
    struct parameters parameters;
    struct priors priors;
    struct posterior posterior;
};

/* Every block gets one of the densities, or else a function with one of the supports. */
static void choose_priors(struct trial *it, size_t prior, clmath_posterior_opts *opts) {
    opts->priors = it->choices;
    opts->prior_functions = it->functions;
    for (size_t i = 0; i < it->model.info.block_count; i++) {
        const clmath_block_info *facts = &it->model.facts[i];
        const char *name = facts->role == CLMATH_ROLE_GROUP ? "sd" : it->model.layout[i].name;
        if (prior < COUNT_OF(densities)) {
            snprintf(it->texts[i], sizeof it->texts[i], "%s=%s", name,
                     densities[facts->role == CLMATH_ROLE_CUTS ? prior % 5 : prior]);
            it->choices[opts->prior_count++] = it->texts[i];
        } else if (facts->term < 1) {
            const struct bounds support = supports[prior - COUNT_OF(densities)];
            it->functions[opts->prior_function_count++] =
                (clmath_prior_function){ name, support.lower, support.upper, cosines };
        }
    }
}

static void open_trial(struct trial *it, size_t number) {
    snprintf(it->blocks, sizeof it->blocks, "%s", models[number % COUNT_OF(models)]);
    described_start(&it->model);
    for (char *rest = it->blocks; rest;)
        described_add(&it->model, strsep(&rest, " "));
    clmath_posterior_opts opts = described_opts(&it->model);
    choose_priors(it, number / COUNT_OF(models), &opts);
    clmath_error err;
    ck_assert_msg(!likelihood_open(&it->likelihood, &opts, &err) &&
                      !parameters_read(&it->parameters, &it->likelihood, &err) &&
                      !priors_init(&it->priors, &it->parameters, &it->likelihood, &err) &&
                      !posterior_init(&it->posterior, &it->likelihood, &it->priors, &err),
                  "%s", err.message);
    it->parameters.middle_cut = number / COUNT_OF(models) % 3;
}

static void close_trial(struct trial *it) {
    posterior_clear(&it->posterior);
    priors_clear(&it->priors);
    parameters_clear(&it->parameters);
    likelihood_clear(&it->likelihood);
}

static double log_density(struct trial *it, const double *point, double *gradient) {
    double lp;
    ck_assert_int_eq(posterior_evaluate_points(&it->posterior, 1, point, &lp, gradient, NULL),
                     CLMATH_OK);
    ck_assert_double_finite(lp);
    return lp;
}

START_TEST(the_gradient_agrees_with_differences) {
    struct random random = random_start(2, (uint32_t)_i);
    static struct trial trial;
    open_trial(&trial, (size_t)_i);
    double point[DIM], gradient[DIM], unused[DIM];
    for (size_t k = 0; k < DIM; k++)
        point[k] = random_normal(&random) / 2;
    struct transform *transform = &trial.posterior.transform;
    for (size_t i = 0; trial.parameters.cuts && i < trial.parameters.cuts->count; i++)
        transform->knees[i] = 0.5 + (double)i;
    for (size_t term = 0; term < trial.parameters.term_count; term++) {
        struct centring *centring = &transform->terms[term];
        centring->power = -1.3;
        centring->knee = 2;
        centring->bend = 0.4;
        for (size_t j = 0; j < centring->count; j++) {
            centring->information[j] = 3 * random_uniform(&random);
            centring->pull[j] = random_normal(&random);
        }
    }
    const struct block *beta = trial.parameters.predictors->beta;
    if (isinf(priors_at(&trial.priors, beta, 0)->bounds.lower) &&
        isinf(priors_at(&trial.priors, beta, 0)->bounds.upper)) {
        transform->walls = malloc(sizeof *transform->walls);
        transform->walls[transform->wall_count++] =
            (struct wall){ beta->value, beta->coordinate, _i % 2 ? -1 : 1, 0.3, 0.5, 2 };
    }

    log_density(&trial, point, gradient);
    for (size_t k = 0; k < trial.parameters.dim; k++) {
        point[k] += 1e-6;
        const double above = log_density(&trial, point, unused);
        point[k] -= 2e-6;
        const double below = log_density(&trial, point, unused);
        point[k] += 1e-6;
        ck_assert_double_eq_tol(gradient[k], (above - below) / 2e-6, 1e-6);
    }
    close_trial(&trial);
}
END_TEST

/* ---- A factor of many levels ----------------------------------------------------------------- */

enum { LEVELS = 2100, TRIALS = 20 };

/* A logistic regression with an intercept. The reference level has half of the rows. */
struct factor_case {
    const char *prior;
    double reference_rate;
    size_t parents; /* the levels of a second factor, within which the first is nested */
    size_t most_gradients;
};

static struct {
    struct factor_case given;
    struct described model;
    size_t gradients;
} factor;

static double successes_of(size_t level) {
    return level % 10 == 0 ? 0 : level % 10 == 1 ? TRIALS : (double)(level % 10 + 3);
}

static double binomial_log(double successes, double trials, double eta, double *slope) {
    const double odds = exp(-fabs(eta)), rare = odds / (1 + odds);
    *slope = eta < 0 ? successes - trials * rare : successes - trials + trials * rare;
    return (eta < 0 ? successes : successes - trials) * eta - trials * log1p(odds);
}

static clmath_status factor_gradients(void *context, size_t count, const double *theta, double *lp,
                                      double *grad, clmath_error *err) {
    const size_t parents = factor.given.parents, dim = 1 + LEVELS + parents;
    const double rows = LEVELS * TRIALS;
    memset(grad, 0, count * dim * sizeof *grad);
    for (size_t i = 0; i < count; i++, theta += dim, grad += dim) {
        lp[i] = binomial_log(factor.given.reference_rate * rows, rows, theta[0], &grad[0]);
        for (size_t k = 1; k <= LEVELS; k++) {
            const size_t parent = parents ? 1 + LEVELS + k / 10 % parents : 0;
            const double eta = theta[0] + theta[k] + (parent ? theta[parent] : 0);
            lp[i] += binomial_log(successes_of(k), TRIALS, eta, &grad[k]);
            grad[0] += grad[k];
            grad[parent] += parent ? grad[k] : 0;
        }
    }
    factor.gradients += count;
    return CLMATH_OK;
}

static clmath_posterior *prepare_factor(struct factor_case given) {
    static const clmath_predictor eta = { sizeof eta, CLMATH_LINK_LOGIT, "eta" };
    static const clmath_predictor *const predictors[] = { &eta };
    static char alpha[] = "alpha", beta[16];
    struct described *model = &factor.model;
    snprintf(beta, sizeof beta, "beta:%zu", LEVELS + given.parents);
    described_start(model);
    described_add(model, alpha);
    described_add(model, beta);
    model->info.response = CLMATH_RESPONSE_BINARY;
    model->info.predictors = predictors;
    model->info.predictor_count = 1;
    model->info.rows = (int64_t)2 * LEVELS * TRIALS;
    model->moments.weight = (double)model->info.rows;
    for (size_t k = 0; k < LEVELS + given.parents; k++) {
        model->means[k] = 0.5 / (double)(k < LEVELS ? LEVELS : given.parents);
        model->sds[k] = sqrt(model->means[k] * (1 - model->means[k]));
    }
    clmath_posterior_opts opts = described_opts(model);
    opts.gradients = factor_gradients;
    opts.priors = &given.prior;
    opts.prior_count = given.prior != NULL;
    clmath_posterior *posterior = NULL;
    clmath_error err;
    factor.given = given;
    factor.gradients = 0;
    ck_assert_msg(!clmath_posterior_new(&opts, &posterior, &err) &&
                      !clmath_posterior_prepare(posterior, &err),
                  "%s", err.message);
    return posterior;
}

/* Each round would take twice as many as there are levels, if it measured them one by one. */
static const struct factor_case factor_cases[] = {
    { NULL, 0.5, .most_gradients = LEVELS },
    { "beta=normal(0,2.5)", 0.5, .most_gradients = LEVELS },
    { NULL, 0, .most_gradients = 2 * LEVELS },
};

START_TEST(the_mode_of_many_levels_takes_few_gradients) {
    clmath_posterior_free(prepare_factor(factor_cases[_i]));
    ck_assert_uint_lt(factor.gradients, factor_cases[_i].most_gradients);
}
END_TEST

START_TEST(the_aliases_of_nested_factors_are_not_taken_for_flat) {
    clmath_posterior_free(
        prepare_factor((struct factor_case){ "beta=normal(0,100)", 0.5, .parents = 30 }));
}
END_TEST

/* By quadrature, where alpha is 0. */
static double mean_of_level(size_t level, double prior_sd) {
    double mass = 0, moment = 0;
    for (int step = -40000; step < 40000; step++) {
        const double z = step / 8000.0, beta = z * prior_sd;
        const double density =
            exp(binomial_log(successes_of(level), TRIALS, beta, &(double){ 0 }) - z * z / 2);
        mass += density;
        moment += density * beta;
    }
    return moment / mass;
}

START_TEST(levels_with_only_zeros_or_ones_are_sampled_rightly_and_in_short_trees) {
    clmath_posterior *posterior = prepare_factor((struct factor_case){ "beta=normal(0,200)", 0.5 });
    clmath_fit *fit;
    const clmath_summary *summary;
    ck_assert(!clmath_fit_new(
                  posterior,
                  CLMATH_OPTS(clmath_fit_opts, .seed = 1, .chains = 1, .warmup = 150, .draws = 200),
                  &fit, NULL) &&
              !clmath_fit_run(fit, NULL) && !clmath_fit_summarise(fit, &summary, NULL));
    const clmath_chain *chain = clmath_fit_describe(fit)->chains;
    for (int i = 0; i < chain->count; i++)
        ck_assert(!chain->draws[i].divergent && chain->draws[i].depth <= 6);
    for (size_t kind = 1; kind <= 10; kind++) {
        double mean = 0, sd = 0;
        for (size_t k = kind; k <= LEVELS; k += 10) {
            mean += summary->estimates[k].mean * 10 / LEVELS;
            sd += summary->estimates[k].sd * 10 / LEVELS;
        }
        ck_assert_double_eq_tol(mean, mean_of_level(kind, 200), 0.03 * sd);
    }
    clmath_fit_free(fit);
    clmath_posterior_free(posterior);
}
END_TEST

int main(void) {
    TCase *tests = tcase_create("sampler");
    tcase_add_loop_test(tests, eigenvectors_are_orthonormal_and_belong_to_their_eigenvalues, 0,
                        2 * LARGEST);
    tcase_add_loop_test(tests, the_gradient_agrees_with_differences, 0, COUNT_OF(models) * PRIORS);
    tcase_add_loop_test(tests, the_mode_of_many_levels_takes_few_gradients, 0,
                        COUNT_OF(factor_cases));
    tcase_add_test(tests, levels_with_only_zeros_or_ones_are_sampled_rightly_and_in_short_trees);
    tcase_add_test(tests, the_aliases_of_nested_factors_are_not_taken_for_flat);
    tcase_set_timeout(tests, 120);
    Suite *suite = suite_create("sampler");
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    const int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
