/* Trials, classes, cut points, weights, offsets and group terms, against plain loops. */
#include "proto/macros.h"
#include "tests/client/fixture.h"

#include <math.h>
#include <stdlib.h>

enum { CLASSES = 4, LEVELS = 5, TERMS = 2, CHAINS = 3 };
#define TOLERANCE 1e-11

/* A categorical regression with a varying intercept and a varying slope of one factor. */
static struct {
    int32_t y[ROWS], level[ROWS];
    double weights[ROWS], z[ROWS], offset[ROWS][CLASSES];
    clmath_group groups[TERMS];
    clmath_glm glm;
} survey;

/* Laid out as theta is. */
struct coefficients {
    double alpha[CLASSES], beta[CLASSES][COLUMNS], u[TERMS][CLASSES][LEVELS];
};
enum { COEFFICIENTS = sizeof(struct coefficients) / sizeof(double) };

static void make_survey(void) {
    for (int row = 0; row < ROWS; row++) {
        survey.y[row] = 1 + (int32_t)(lrand48() % CLASSES);
        survey.level[row] = 1 + (int32_t)(lrand48() % LEVELS);
        survey.weights[row] = row % 3;
        survey.z[row] = drand48();
        for (int c = 0; c < CLASSES; c++)
            survey.offset[row][c] = drand48();
    }
    const clmath_operand level = clmath_inline(clmath_int_vector(survey.level, ROWS));
    survey.groups[0] = (clmath_group){ .level = level, .levels = LEVELS };
    survey.groups[1] = survey.groups[0];
    survey.groups[1].z = clmath_inline(clmath_vector(survey.z, ROWS));
    survey.glm = *CLMATH_OPTS(
        clmath_glm, .family = "categorical_logit", .x = example_glm().x,
        .y = clmath_inline(clmath_int_vector(survey.y, ROWS)),
        .weights = clmath_inline(clmath_vector(survey.weights, ROWS)),
        .offset = clmath_inline(clmath_matrix(*survey.offset, ROWS, CLASSES, CLMATH_ROW_MAJOR)),
        .groups = survey.groups, .group_count = TERMS);
}

static clmath_status bind_classes(const clmath_glm *glm, int64_t classes, clmath_model **out) {
    return clmath_glm_bind(client, glm, CLMATH_OPTS(clmath_bind_opts, .classes = classes), out,
                           &error);
}

static double survey_eta(const struct coefficients *at, int row, int c) {
    const int level = survey.level[row] - 1;
    double eta = survey.offset[row][c] + at->alpha[c] + at->u[0][c][level] +
                 survey.z[row] * at->u[1][c][level];
    for (int k = 0; k < COLUMNS; k++)
        eta += example_x[row * COLUMNS + k] * at->beta[c][k];
    return eta;
}

static double survey_probability(const struct coefficients *at, int row, int c) {
    double total = 0;
    for (int other = 0; other < CLASSES; other++)
        total += exp(survey_eta(at, row, other));
    return exp(survey_eta(at, row, c)) / total;
}

static double survey_pointwise(const struct coefficients *at, int row) {
    return survey.weights[row] * log(survey_probability(at, row, survey.y[row] - 1));
}

static double survey_lp(const struct coefficients *at, struct coefficients *grad) {
    double lp = 0;
    *grad = (struct coefficients){ 0 };
    for (int row = 0; row < ROWS; row++) {
        lp += survey_pointwise(at, row);
        for (int c = 0; c < CLASSES; c++) {
            const double d_eta =
                survey.weights[row] * ((survey.y[row] == c + 1) - survey_probability(at, row, c));
            grad->alpha[c] += d_eta;
            grad->u[0][c][survey.level[row] - 1] += d_eta;
            grad->u[1][c][survey.level[row] - 1] += d_eta * survey.z[row];
            for (int k = 0; k < COLUMNS; k++)
                grad->beta[c][k] += d_eta * example_x[row * COLUMNS + k];
        }
    }
    return lp;
}

static struct coefficients random_coefficients(void) {
    struct coefficients at;
    double *values = random_doubles(COEFFICIENTS);
    memcpy(&at, values, sizeof at);
    free(values);
    return at;
}

static void assert_near(const void *got, const void *expected, size_t count) {
    for (size_t i = 0; i < count; i++)
        ck_assert_double_eq_tol(((const double *)got)[i], ((const double *)expected)[i], TOLERANCE);
}

START_TEST(a_binomial_takes_its_trials_as_a_vector_or_a_number) {
    const int32_t trials[] = { 10, 10 };
    const double theta = 0;
    double lp, grad;
    clmath_model *model;
    assert_ok(clmath_glm_bind(
        client,
        CLMATH_OPTS(clmath_glm, .family = "binomial_logit", .y = clmath_number(3),
                    .x = clmath_inline(clmath_matrix(NULL, 2, 0, CLMATH_ROW_MAJOR)),
                    .trials = _i ? clmath_number(10) : clmath_inline(clmath_int_vector(trials, 2))),
        NULL, &model, &error));
    assert_ok(clmath_glm_grad(model, &theta, 0, &lp, &grad, &error));
    ck_assert_double_eq_tol(lp, 2 * log(120.0 / 1024), TOLERANCE);
    ck_assert_double_eq_tol(grad, -4, TOLERANCE);
    clmath_glm_unbind(model);
}
END_TEST

START_TEST(the_blocks_of_theta_have_a_column_for_each_class) {
    clmath_model *model;
    assert_ok(bind_classes(&survey.glm, CLASSES, &model));
    ck_assert_int_eq(clmath_model_dim(model), COEFFICIENTS);
    const clmath_block *beta = clmath_model_block(model, "beta");
    const clmath_block *slopes = clmath_model_block(model, "u.2");
    ck_assert(beta->offset == CLASSES && beta->shape[0] == COLUMNS && beta->shape[1] == CLASSES);
    ck_assert(slopes->rank == 2 && slopes->shape[0] == LEVELS && slopes->shape[1] == CLASSES);
    ck_assert_int_eq(slopes->offset + slopes->length, COEFFICIENTS);
    clmath_glm_unbind(model);
}
END_TEST

START_TEST(a_batch_with_terms_is_right_and_takes_one_pass) {
    struct coefficients at[CHAINS], grad[CHAINS], expected;
    double lp[CHAINS];
    for (int chain = 0; chain < CHAINS; chain++)
        at[chain] = random_coefficients();
    clmath_model *model;
    assert_ok(bind_classes(&survey.glm, CLASSES, &model));
    const double gradients = counter("glm_gradients"), passes = counter("glm_passes");
    assert_ok(
        clmath_glm_grad_batch(model, CHAINS, (double *)at, 0, lp, (double *)grad, NULL, &error));
    ck_assert_double_eq(counter("glm_gradients") - gradients, CHAINS);
    ck_assert_double_eq(counter("glm_passes") - passes, 1);
    for (int chain = 0; chain < CHAINS; chain++) {
        ck_assert_double_eq_tol(lp[chain], survey_lp(&at[chain], &expected), TOLERANCE);
        assert_near(&grad[chain], &expected, COEFFICIENTS);
    }
    clmath_glm_unbind(model);
}
END_TEST

static clmath_operand by_class(const double *values, int64_t rows) {
    return clmath_inline(clmath_matrix(values, rows, CLASSES, CLMATH_COLUMN_MAJOR));
}

START_TEST(eval_takes_each_terms_u_and_returns_its_gradient) {
    struct coefficients at = random_coefficients(), expected;
    const clmath_named_operand parameters[] = {
        { "alpha", clmath_inline(clmath_vector(at.alpha, CLASSES)) },
        { "beta", by_class(*at.beta, COLUMNS) },
    };
    for (int t = 0; t < TERMS; t++)
        survey.groups[t].u = by_class(*at.u[t], LEVELS);
    clmath_result *result;
    assert_ok(clmath_glm_eval(client, &survey.glm,
                              CLMATH_OPTS(clmath_eval_args, .parameters = parameters,
                                          .parameter_count = COUNT_OF(parameters)),
                              &result, &error));
    ck_assert_double_eq_tol(clmath_result_number(result, "lp"), survey_lp(&at, &expected),
                            TOLERANCE);
    assert_near(clmath_result_array(result, "d_beta")->data, expected.beta, COLUMNS * CLASSES);
    assert_near(clmath_result_array(result, "d_u.1")->data, expected.u[0], LEVELS * CLASSES);
    assert_near(clmath_result_array(result, "d_u.2")->data, expected.u[1], LEVELS * CLASSES);
    clmath_result_free(result);
}
END_TEST

START_TEST(values_by_row_include_the_terms) {
    enum { FIRST = 5, COUNT = 30 };
    const struct coefficients at = random_coefficients();
    clmath_model *model;
    clmath_array eta, lp;
    assert_ok(bind_classes(&survey.glm, CLASSES, &model));
    assert_ok(clmath_glm_rows(model, (double *)&at, CLMATH_ETA, FIRST, COUNT, &eta, &error));
    assert_ok(clmath_glm_rows(model, (double *)&at, CLMATH_POINTWISE, FIRST, COUNT, &lp, &error));
    ck_assert(eta.rank == 2 && eta.shape[0] == COUNT && eta.shape[1] == CLASSES && lp.rank == 1);
    for (int i = 0; i < COUNT; i++) {
        ck_assert_double_eq_tol(((const double *)lp.data)[i], survey_pointwise(&at, FIRST + i),
                                TOLERANCE);
        for (int c = 0; c < CLASSES; c++)
            ck_assert_double_eq_tol(((const double *)eta.data)[c * COUNT + i],
                                    survey_eta(&at, FIRST + i, c), TOLERANCE);
    }
    clmath_array_free(&eta);
    clmath_array_free(&lp);
    clmath_glm_unbind(model);
}
END_TEST

START_TEST(predictors_of_a_thousand_classes_come_whole_although_no_message_holds_them) {
    enum { MANY_ROWS = 9001, MANY_CLASSES = 1000 };
    double *x = random_doubles(MANY_ROWS), *theta = random_doubles(2 * MANY_CLASSES);
    clmath_model *model;
    clmath_array eta;
    assert_ok(bind_classes(
        CLMATH_OPTS(clmath_glm, .family = "categorical_logit", .y = clmath_number(1),
                    .x = clmath_inline(clmath_matrix(x, MANY_ROWS, 1, CLMATH_COLUMN_MAJOR))),
        MANY_CLASSES, &model));
    assert_ok(clmath_glm_rows(model, theta, CLMATH_ETA, 0, MANY_ROWS, &eta, &error));
    const double *value = eta.data;
    int right = 0;
    for (int c = 0; c < MANY_CLASSES; c++)
        for (int row = 0; row < MANY_ROWS; row++)
            right += fabs(*value++ - theta[c] - x[row] * theta[MANY_CLASSES + c]) < TOLERANCE;
    ck_assert_int_eq(right, MANY_ROWS * MANY_CLASSES);
    clmath_array_free(&eta);
    clmath_glm_unbind(model);
    free(theta);
    free(x);
}
END_TEST

START_TEST(cut_points_out_of_order_fail_their_chain_alone) {
    const double cuts[] = { -log(3), log(3), 1, -1 };
    double lp[2], grad[4];
    clmath_error statuses[2];
    clmath_model *model;
    assert_ok(
        bind_classes(CLMATH_OPTS(clmath_glm, .family = "ordered_logistic", .y = clmath_number(2),
                                 .x = clmath_inline(clmath_matrix(NULL, 1, 0, CLMATH_ROW_MAJOR))),
                     3, &model));
    ck_assert_int_eq(clmath_model_block(model, "cuts")->length, clmath_model_dim(model));
    assert_ok(clmath_glm_grad_batch(model, 2, cuts, 0, lp, grad, statuses, &error));
    ck_assert(statuses[0].code == CLMATH_OK && statuses[1].code == CLMATH_E_DOMAIN);
    ck_assert_ptr_nonnull(strstr(statuses[1].message, "cuts"));
    /* The class's probability is 3/4 - 1/4, and the density at either cut point is 3/16. */
    ck_assert_double_eq_tol(lp[0], -log(2), TOLERANCE);
    assert_near(grad, (double[]){ -0.375, 0.375, 0, 0 }, COUNT_OF(grad));
    clmath_glm_unbind(model);
}
END_TEST

START_TEST(bad_classes_and_terms_are_refused_with_their_row) {
    clmath_model *model;
    assert_fails(bind_classes(&survey.glm, 0, &model), CLMATH_E_INVALID, "classes");
    survey.level[20] = LEVELS + 1;
    assert_fails(bind_classes(&survey.glm, CLASSES, &model), CLMATH_E_DATA, "row 21");
    survey.weights[10] = -1;
    assert_fails(bind_classes(&survey.glm, CLASSES, &model), CLMATH_E_DATA, "row 11");
    survey.y[0] = CLASSES + 1;
    assert_fails(bind_classes(&survey.glm, CLASSES, &model), CLMATH_E_DATA, "row 1,");
    survey.glm.groups = NULL;
    assert_fails(bind_classes(&survey.glm, CLASSES, &model), CLMATH_E_INVALID, "groups");
}
END_TEST

TCase *terms_tests(void) {
    TCase *tests = fixture_case("terms");
    tcase_add_checked_fixture(tests, make_survey, NULL);
    tcase_add_loop_test(tests, a_binomial_takes_its_trials_as_a_vector_or_a_number, 0, 2);
    tcase_add_test(tests, the_blocks_of_theta_have_a_column_for_each_class);
    tcase_add_test(tests, a_batch_with_terms_is_right_and_takes_one_pass);
    tcase_add_test(tests, eval_takes_each_terms_u_and_returns_its_gradient);
    tcase_add_test(tests, values_by_row_include_the_terms);
    tcase_add_test(tests,
                   predictors_of_a_thousand_classes_come_whole_although_no_message_holds_them);
    tcase_add_test(tests, cut_points_out_of_order_fail_their_chain_alone);
    tcase_add_test(tests, bad_classes_and_terms_are_refused_with_their_row);
    return tests;
}
