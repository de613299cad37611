/* libclmath-fit as a program sees it: the shared library, through clmath/fit.h alone. Every test
 * also fails if anything reaches standard output or standard error. */
#include "proto/macros.h"
#include "tests/client/daemon.h"
#include "tests/fit/described.h"

#include <check.h>
#include <err.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define OK(call) ck_assert_msg((call) == CLMATH_OK, "%s: %s", #call, error.message)

enum { ROWS = 200, TEXT = 4096 };

static struct daemon server;
static const char *scratch;
static int printed, real_stdout, real_stderr;

static clmath_error error;
static clmath_client *client;
static clmath_coding *coding;
static clmath_model *model;
static clmath_posterior *posterior;
static clmath_fit *fit;
static const clmath_summary *summary;
static struct described made_up;

static void set_up(void) {
    printed = memfd_create("printed", 0);
    real_stdout = dup(STDOUT_FILENO);
    real_stderr = dup(STDERR_FILENO);
    dup2(printed, STDOUT_FILENO);
    dup2(printed, STDERR_FILENO);
}

static void forget_fit(void) {
    clmath_fit_free(fit);
    clmath_posterior_free(posterior);
    fit = NULL;
    posterior = NULL;
}

static void tear_down(void) {
    forget_fit();
    clmath_glm_unbind(model);
    clmath_coding_free(coding);
    clmath_close(client);
    model = NULL;
    coding = NULL;
    client = NULL;
    fflush(NULL);
    dup2(real_stdout, STDOUT_FILENO);
    dup2(real_stderr, STDERR_FILENO);
    ck_assert_int_eq(lseek(printed, 0, SEEK_END), 0);
}

static void run(const clmath_posterior_opts *source, const clmath_fit_opts *opts) {
    forget_fit();
    OK(clmath_posterior_new(source, &posterior, &error));
    OK(clmath_fit_new(posterior, opts, &fit, &error));
    OK(clmath_fit_run(fit, &error));
    OK(clmath_fit_summarise(fit, &summary, &error));
}

static const clmath_estimate *estimate_of(const char *name) {
    for (size_t i = 0; i < summary->count; i++)
        if (strcmp(summary->estimates[i].variable->name, name) == 0)
            return &summary->estimates[i];
    ck_abort_msg("there is no %s", name);
    return NULL;
}

static void assert_posterior(const char *name, double mean, double sd) {
    const clmath_estimate *it = estimate_of(name);
    ck_assert_msg(fabs(it->mean - mean) < 0.12 * sd && fabs(it->sd / sd - 1) < 0.1,
                  "%s is %g +- %g, and not %g +- %g", name, it->mean, it->sd, mean, sd);
}

static void append(void *text, const char *line) {
    snprintf((char *)text + strlen(text), TEXT - strlen(text), "%s\n", line);
}

static void append_prior(void *text, const char *prior, const char *label) {
    append(text, prior);
}

/* ---- Columns in memory ----------------------------------------------------------------------- */

/* The columns and the residuals, of +-1, are all orthogonal, so least squares gives 3, 2 and -1. */
static clmath_posterior_opts bind_regression(void) {
    double dose[ROWS], y[ROWS];
    const char *arm[ROWS];
    for (int n = 0; n < ROWS; n++) {
        dose[n] = n & 1 ? 1 : -1;
        arm[n] = n & 2 ? "größer" : "control";
        y[n] = 3 + 2 * dose[n] - (n & 2 ? 1 : 0) + (n & 4 ? 1 : -1);
    }
    const clmath_column columns[] = { { "y", CLMATH_NUMBERS, y },
                                      { "dose", CLMATH_NUMBERS, dose },
                                      { "arm", CLMATH_TEXT, (const void *)arm } };
    clmath_dataset *dataset;
    OK(clmath_connect(CLMATH_OPTS(clmath_connect_opts, .socket_path = server.place.socket), &client,
                      &error));
    OK(clmath_dataset_read(
        client, CLMATH_OPTS(clmath_formula, .text = "y ~ dose + arm", .family = "normal_id"),
        CLMATH_OPTS(clmath_data, .columns = columns, .column_count = COUNT_OF(columns),
                    .rows = ROWS),
        &dataset, &coding, &error));
    const clmath_bind_opts *on_host =
        CLMATH_OPTS(clmath_bind_opts, .placement = CLMATH_PLACEMENT_HOST);
    OK(clmath_dataset_bind(dataset, client, CLMATH_OPTS(clmath_dataset_opts, .bind = on_host),
                           &model, &error));
    clmath_dataset_free(dataset);
    return *CLMATH_OPTS(clmath_posterior_opts, .model = model,
                        .labels = clmath_coding_labels(coding));
}

START_TEST(columns_in_memory_give_the_posterior_of_least_squares) {
    const clmath_posterior_opts source = bind_regression();
    run(&source, NULL);
    const double sigma = sqrt(ROWS / (ROWS - 5.0));
    assert_posterior("alpha", 3, sigma * sqrt(2.0 / ROWS));
    assert_posterior("beta.1", 2, sigma * sqrt(1.0 / ROWS));
    assert_posterior("beta.2", -1, sigma * sqrt(4.0 / ROWS));
    assert_posterior("sigma", sigma, sigma * sqrt(0.5 / ROWS));
    ck_assert_str_eq(estimate_of("beta.2")->variable->label, "arm[größer]");
    ck_assert_double_lt(estimate_of("sigma")->rhat, summary->rhat_limit);
    ck_assert_uint_eq(summary->warning_count, 0);
    ck_assert_int_eq(clmath_fit_describe(fit)->draw_count, 4000);
    ck_assert_int_eq(clmath_fit_run(fit, &error), CLMATH_E_INVALID);
}
END_TEST

/* ---- Callbacks ------------------------------------------------------------------------------- */

static struct heard {
    int reports, draws, most_draws;
    double last[2];
    char warnings[TEXT];
} heard;

static clmath_status on_progress(void *context, int done, int total, clmath_error *err) {
    ck_assert_ptr_eq(context, &heard);
    ck_assert_int_eq(done, heard.reports++);
    ck_assert_int_eq(total, 80);
    return CLMATH_OK;
}

static clmath_status on_draw(void *context, int chain, const clmath_draw *draw, clmath_error *err) {
    heard.draws++;
    heard.last[chain] = draw->values[1];
    return CLMATH_OK;
}

static void on_warning(void *context, const char *text) {
    append(heard.warnings, text);
}

static bool has_enough(void *context) {
    return heard.draws >= heard.most_draws;
}

static clmath_fit_opts listening(int most_draws) {
    heard = (struct heard){ .most_draws = most_draws };
    return *CLMATH_OPTS(clmath_fit_opts, .chains = 2, .warmup = 50, .draws = 30, .seed = 5,
                        .progress = on_progress, .drew = on_draw, .warning = on_warning,
                        .cancelled = has_enough, .context = &heard);
}

START_TEST(callbacks_hear_of_each_iteration_draw_and_warning) {
    const clmath_posterior_opts source = bind_regression();
    const clmath_fit_opts opts = listening(1000);
    run(&source, &opts);
    ck_assert_int_eq(heard.reports, 81);
    ck_assert_int_eq(heard.draws, 60);
    for (int chain = 0; chain < 2; chain++)
        ck_assert_double_eq(heard.last[chain],
                            clmath_fit_describe(fit)->chains[chain].draws[29].values[1]);
    char listed[TEXT] = "";
    for (size_t i = 0; i < summary->warning_count; i++)
        append(listed, summary->warnings[i]);
    ck_assert_ptr_nonnull(strstr(listed, "ESS is below 200"));
    ck_assert_str_eq(heard.warnings, listed);
}
END_TEST

START_TEST(a_cancelled_fit_keeps_the_draws_that_a_whole_one_begins_with) {
    const clmath_posterior_opts source = bind_regression();
    clmath_fit_opts opts = listening(40);
    run(&source, &opts);
    const struct heard cancelled = heard;
    const int counts[] = { clmath_fit_describe(fit)->chains[0].count,
                           clmath_fit_describe(fit)->chains[1].count };
    ck_assert_int_eq(counts[0] + counts[1], cancelled.draws);
    ck_assert(cancelled.draws == 40 || cancelled.draws == 41); /* both may end at one gradient */

    opts = listening(1000);
    run(&source, &opts);
    for (int chain = 0; chain < 2; chain++)
        ck_assert_double_eq(
            cancelled.last[chain],
            clmath_fit_describe(fit)->chains[chain].draws[counts[chain] - 1].values[1]);
}
END_TEST

static clmath_status refuse_the_sixth(void *context, int chain, const clmath_draw *draw,
                                      clmath_error *err) {
    if (++heard.draws < 6)
        return CLMATH_OK;
    *err = (clmath_error){ CLMATH_E_LIMIT, "no room" };
    return err->code;
}

START_TEST(a_fit_may_end_before_its_mode_or_at_a_callbacks_failure) {
    const clmath_posterior_opts source = bind_regression();
    clmath_fit_opts opts = listening(0);
    OK(clmath_posterior_new(&source, &posterior, &error));
    OK(clmath_fit_new(posterior, &opts, &fit, &error));
    OK(clmath_fit_run(fit, &error));
    ck_assert_int_eq(heard.reports, 0);
    ck_assert_int_eq(clmath_fit_summarise(fit, &summary, &error), CLMATH_E_INVALID);
    clmath_fit_free(fit);

    opts = listening(1000);
    opts.drew = refuse_the_sixth;
    OK(clmath_fit_new(posterior, &opts, &fit, &error));
    ck_assert_int_eq(clmath_fit_run(fit, NULL), CLMATH_E_LIMIT);
    ck_assert_int_eq(clmath_fit_describe(fit)->draw_count, 5);
}
END_TEST

/* ---- Models of one's own --------------------------------------------------------------------- */

static clmath_posterior_opts describe(const char *blocks) {
    static char text[TEXT];
    snprintf(text, sizeof text, "%s", blocks);
    described_start(&made_up);
    for (char *rest = text; rest;)
        described_add(&made_up, strsep(&rest, " "));
    return described_opts(&made_up);
}

/* y is 2 +- exp(x) for x of -1 and 1, and apart from that 3 of 10 trials succeed. */
static clmath_status two_predictors(void *context, size_t count, const double *theta, double *lp,
                                    double *grad, clmath_error *err) {
    for (; count > 0; count--, theta += 4, grad += 4, lp++) {
        *lp = 3 * log(theta[3]) + 7 * log1p(-theta[3]);
        grad[0] = grad[1] = grad[2] = 0;
        grad[3] = 3 / theta[3] - 7 / (1 - theta[3]);
        for (int n = 0; n < 100; n++) {
            const double x = n & 1 ? 1 : -1, y = 2 + (n & 2 ? 1 : -1) * exp(x);
            const double log_sigma = theta[1] + theta[2] * x, z = (y - theta[0]) / exp(log_sigma);
            *lp -= log_sigma + z * z / 2;
            grad[0] += z / exp(log_sigma);
            grad[1] += z * z - 1;
            grad[2] += (z * z - 1) * x;
        }
    }
    return CLMATH_OK;
}

START_TEST(a_second_predictor_and_a_probability_need_only_their_description) {
    clmath_posterior_opts source = describe("alpha sigma_alpha sigma_beta:1 zi");
    source.gradients = two_predictors;
    made_up.means[0] = 0;
    made_up.moments.y_sd = 2;
    run(&source, NULL);
    /* Each half's log sigma is that of an inverse chi, with 49 and 50 degrees of freedom. */
    assert_posterior("alpha", 2, 0.0531);
    assert_posterior("sigma_alpha", 0.0152, 0.0718);
    assert_posterior("sigma_beta.1", 0.995, 0.0718);
    assert_posterior("zi", 4.0 / 12, sqrt(4.0 * 8 / (12 * 12 * 13)));
    /* Without effects, the information in a row is exp(2 x), which widens a default by cosh(2). */
    char priors[TEXT] = "";
    clmath_posterior_priors(posterior, 10, append_prior, priors);
    ck_assert_str_eq(
        priors,
        "alpha=normal(2,5)\nsigma_alpha=normal(0.7,2.5)\nsigma_beta=normal(0,9.4)\nzi=flat\n");
}
END_TEST

static clmath_status no_data(void *context, size_t count, const double *theta, double *lp,
                             double *grad, clmath_error *err) {
    memset(lp, 0, count * sizeof *lp);
    memset(grad, 0, count * (size_t)made_up.info.dim * sizeof *grad);
    return CLMATH_OK;
}

/* exp(rate x) for each value. */
static double sloping(void *rate, size_t count, const double *values, double *gradient) {
    double lp = 0;
    for (size_t i = 0; i < count; i++) {
        lp += *(double *)rate * values[i];
        gradient[i] += *(double *)rate;
    }
    return lp;
}

START_TEST(without_data_the_draws_follow_priors_with_any_bounds) {
    double level = 0, up = 1, down = -1;
    const clmath_prior_function priors[] = {
        { "beta.1", 2, INFINITY, sloping, &down }, { "beta.2", -INFINITY, -1, sloping, &up },
        { "sigma", -5, 3, sloping, &level },       { "cuts", 1, 5, sloping, &level },
        { "sd.1", 1, 2, sloping, &level },
    };
    clmath_posterior_opts source = describe("beta:2 u.1:2 sigma cuts:3");
    source.gradients = no_data;
    source.prior_functions = priors;
    source.prior_function_count = COUNT_OF(priors);
    run(&source, CLMATH_OPTS(clmath_fit_opts, .draws = 5000, .adapt_delta = 0.95));
    assert_posterior("beta.1", 3, 1);
    assert_posterior("beta.2", -2, 1);
    assert_posterior("sigma", 1.5, 3 / sqrt(12));
    assert_posterior("cuts.1", 2, 4 * sqrt(3.0 / 80)); /* the least of three */
    assert_posterior("cuts.2", 3, 4 * sqrt(4.0 / 80));
    assert_posterior("sd.1", 1.5, 1 / sqrt(12));
    assert_posterior("u.1.2", 0, sqrt(7.0 / 3));
}
END_TEST

START_TEST(a_posterior_without_a_mode_can_still_be_evaluated) {
    clmath_posterior_opts source = describe("alpha sigma");
    source.gradients = no_data;
    source.priors = (const char *[]){ "alpha=flat", "sigma=gamma(3,2)" };
    source.prior_count = 2;
    OK(clmath_posterior_new(&source, &posterior, &error));
    ck_assert_int_eq(clmath_posterior_prepare(posterior, &error), CLMATH_E_DOMAIN);
    double point[2], grad[2], values[2], lp, prior, slope;
    OK(clmath_posterior_start(posterior, 1, 0, point, &error));
    OK(clmath_posterior_evaluate(posterior, 1, point, &lp, grad, &error));
    OK(clmath_posterior_values(posterior, point, values, &error));
    ck_assert_double_eq_tol(lp, 3 * log(values[1]) - 2 * values[1], 1e-12);
    OK(clmath_prior_evaluate("gamma", 1, (double[3]){ 3, 2 }, values + 1, &prior, &slope, &error));
    ck_assert_double_eq_tol(prior, lp - log(values[1]), 1e-12);
    ck_assert_double_eq_tol(slope, 2 / values[1] - 2, 1e-12);
}
END_TEST

enum { THREADS = 4, POINTS = 2000, MOST_DIM = 16 };

static void *add_up_points(void *sum) {
    for (uint32_t chain = 0; chain < POINTS; chain++) {
        double point[MOST_DIM], grad[MOST_DIM], values[MOST_DIM], lp;
        const bool failed = clmath_posterior_start(posterior, 1, chain, point, NULL) ||
                            clmath_posterior_evaluate(posterior, 1, point, &lp, grad, NULL) ||
                            clmath_posterior_values(posterior, point, values, NULL);
        *(double *)sum += failed ? NAN : lp + grad[3] + values[4];
    }
    return NULL;
}

START_TEST(threads_share_a_posterior) {
    const clmath_posterior_opts source = describe("alpha beta:2 u.1:5 sigma");
    OK(clmath_posterior_new(&source, &posterior, &error));
    double alone = 0, sums[THREADS] = { 0 };
    add_up_points(&alone);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, add_up_points, &sums[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++)
        ck_assert_double_eq(sums[i], alone);
}
END_TEST

static void assert_refused(clmath_status status, const char *words) {
    ck_assert_int_ne(status, CLMATH_OK);
    ck_assert_msg(strstr(error.message, words), "%s", error.message);
}

START_TEST(mistakes_are_refused_with_their_cause) {
    assert_refused(clmath_posterior_new(NULL, &posterior, &error), "needs a model");
    clmath_posterior_opts source = describe("alpha beta:2");
    clmath_prior_function priors[] = { { "beta", 0, 1, sloping }, { "beta.2", 1, 0, sloping } };
    source.prior_functions = priors;
    source.prior_function_count = 2;
    assert_refused(clmath_posterior_new(&source, &posterior, &error), "between 1 and 0");
    priors[1].upper = 2;
    assert_refused(clmath_posterior_new(&source, &posterior, &error), "a function already");
    ck_assert_int_eq(clmath_posterior_new(&source, &posterior, NULL), CLMATH_E_INVALID);
    source.prior_function_count = 0;
    made_up.facts[1].predictor = 2;
    assert_refused(clmath_posterior_new(&source, &posterior, &error), "beta has a wrong");
    made_up.facts[1].predictor = 0;
    OK(clmath_posterior_new(&source, &posterior, &error));
    assert_refused(
        clmath_fit_new(posterior, CLMATH_OPTS(clmath_fit_opts, .max_depth = 31), &fit, &error),
        "--max-depth is 31");
    assert_refused(
        clmath_fit_new(posterior, CLMATH_OPTS(clmath_fit_opts, .adapt_delta = NAN), &fit, &error),
        "--adapt-delta");
}
END_TEST

/* ---- Locales --------------------------------------------------------------------------------- */

static void use_german_in_latin_1(void) {
    char folder[TEXT];
    snprintf(folder, sizeof folder, "%s/comma", scratch);
    char *const command[] = { "localedef", "-i", "de_DE", "-f", "ISO-8859-1", folder, NULL };
    pid_t pid;
    ck_assert_int_eq(posix_spawnp(&pid, command[0], NULL, NULL, command, environ), 0);
    waitpid(pid, NULL, 0);
    setenv("LOCPATH", scratch, true);
    ck_assert_msg(setlocale(LC_ALL, "comma"), "this needs the package locales");
    unsetenv("LOCPATH");
}

static double fit_with_much_to_say(clmath_posterior_opts source, char *text) {
    source.priors = (const char *[]){ "beta.1=student_t(2.5,0.25,1.5)" };
    source.prior_count = 1;
    run(&source, CLMATH_OPTS(clmath_fit_opts, .warmup = CLMATH_NO_WARMUP, .draws = 8,
                             .warning = append, .context = text));
    clmath_posterior_priors(posterior, 10, append_prior, text);
    assert_refused(clmath_prior_check("größe€=normal(0.5)", &error), "größe€");
    append(text, error.message);
    return estimate_of("beta.1")->mean;
}

START_TEST(a_decimal_comma_changes_nothing) {
    const clmath_posterior_opts source = bind_regression();
    char plain[TEXT] = "", german[TEXT] = "";
    const double mean = fit_with_much_to_say(source, plain);
    ck_assert_ptr_nonnull(strstr(plain, "R-hat is above 1.01"));
    ck_assert_ptr_nonnull(strstr(plain, "beta.1=student_t(2.5,0.25,1.5)"));
    use_german_in_latin_1();
    ck_assert_double_eq(fit_with_much_to_say(source, german), mean);
    ck_assert_str_eq(german, plain);
    ck_assert_str_eq(localeconv()->decimal_point, ",");
    setlocale(LC_ALL, "C");
}
END_TEST

int main(int argc, char **argv) {
    if (argc != 3)
        errx(2, "usage: test-fit CLMATHD FOLDER");
    daemon_program = argv[1];
    scratch = argv[2];
    daemon_start(&server);

    TCase *tests = tcase_create("fit");
    tcase_set_timeout(tests, 120); /* only a hang takes so long */
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, columns_in_memory_give_the_posterior_of_least_squares);
    tcase_add_test(tests, callbacks_hear_of_each_iteration_draw_and_warning);
    tcase_add_test(tests, a_cancelled_fit_keeps_the_draws_that_a_whole_one_begins_with);
    tcase_add_test(tests, a_fit_may_end_before_its_mode_or_at_a_callbacks_failure);
    tcase_add_test(tests, a_second_predictor_and_a_probability_need_only_their_description);
    tcase_add_test(tests, without_data_the_draws_follow_priors_with_any_bounds);
    tcase_add_test(tests, a_posterior_without_a_mode_can_still_be_evaluated);
    tcase_add_test(tests, threads_share_a_posterior);
    tcase_add_test(tests, mistakes_are_refused_with_their_cause);
    tcase_add_test(tests, a_decimal_comma_changes_nothing);
    Suite *suite = suite_create("fit");
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    const int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    if (!daemon_stop(&server, SIGTERM))
        errx(1, "clmathd did not exit with status 0");
    return failures > 0;
}
