/* Several predictors, further data and definitions. */
#include "proto/macros.h"
#include "tests/client/fixture.h"

#include <math.h>

static const double x[] = { 1, 2, 0, -1, 3, 0.5 }; /* 3 by 2, by rows */
static const double y[] = { 0.5, -1, 2 }, shift[] = { 0.1, 0.2, 0.6 };
static const int32_t levels[] = { 2, 1, 2 }, first[] = { 1 }, second[] = { 2 };

static clmath_glm normal_glm(void) {
    return *CLMATH_OPTS(clmath_glm, .family = "normal_id", .y = clmath_inline(clmath_vector(y, 3)),
                        .x = clmath_inline(clmath_matrix(x, 3, 2, CLMATH_ROW_MAJOR)));
}

static double normal_lpdf(double residual, double sigma) {
    return -0.5 * pow(residual / sigma, 2) - log(sigma * sqrt(2 * M_PI));
}

START_TEST(a_predictor_has_its_own_columns_offset_and_terms) {
    const clmath_glm_predictor sigma = { "sigma", clmath_inline(clmath_int_vector(second, 1)),
                                         clmath_inline(clmath_vector(shift, 3)), true };
    const clmath_group group = { clmath_inline(clmath_int_vector(levels, 3)), 2 };
    clmath_glm glm = normal_glm();
    glm.order = clmath_inline(clmath_int_vector(first, 1));
    glm.predictors = &sigma;
    glm.predictor_count = 1;
    glm.groups = (clmath_group[]){ group, group };
    glm.group_count = 2;
    glm.group_predictors = (const char *[]){ NULL, "sigma" };
    clmath_model *model;
    assert_ok(clmath_glm_bind(client, &glm, NULL, &model, &error));

    const clmath_model_info *info = clmath_model_describe(model);
    ck_assert(info->dim == 7 && info->columns == 2 && info->predictor_count == 2);
    const clmath_predictor *described = info->predictors[1];
    ck_assert_str_eq(described->name, "sigma");
    ck_assert(described->link == CLMATH_LINK_LOG && described->role == CLMATH_ROLE_SCALE);
    ck_assert(described->lower == 0 && described->upper == INFINITY);
    ck_assert_int_eq(clmath_model_block(model, "sigma_beta")->offset, 2);
    ck_assert(info->block_info[3]->predictor == 0 && info->block_info[4]->predictor == 1);

    const double theta[] = { 0.1, 0.4, -0.3, 0.2, -0.2, 0.5, 0.25 };
    double lp, grad[COUNT_OF(theta)], expected = 0, slope = 0;
    clmath_array eta;
    assert_ok(clmath_glm_grad(model, theta, 0, &lp, grad, &error));
    assert_ok(clmath_glm_rows(model, theta, CLMATH_ETA, 0, 3, &eta, &error));
    ck_assert(eta.rank == 2 && eta.shape[1] == 2);
    for (size_t n = 0; n < 3; n++) {
        const double residual = y[n] - theta[0] - theta[1] * x[2 * n] - theta[2 + levels[n]];
        const double log_sigma = shift[n] + theta[2] * x[2 * n + 1] + theta[4 + levels[n]];
        ck_assert_double_eq_tol(((const double *)eta.data)[3 + n], log_sigma, 1e-14);
        expected += normal_lpdf(residual, exp(log_sigma));
        slope += (pow(residual / exp(log_sigma), 2) - 1) * x[2 * n + 1];
    }
    ck_assert_double_eq_tol(lp, expected, 1e-13);
    ck_assert_double_eq_tol(grad[2], slope, 1e-13);

    clmath_result *moments;
    assert_ok(clmath_glm_moments(model, &moments, &error));
    const double *means = clmath_result_array(moments, "offset_means")->data;
    ck_assert_double_eq_tol(means[1], 0.3, 1e-15);
    clmath_result_free(moments);
    clmath_array_free(&eta);
    clmath_glm_unbind(model);
}
END_TEST

START_TEST(known_errors_leave_out_sigma_unless_it_is_asked_for) {
    clmath_glm glm = normal_glm();
    glm.data = &(clmath_named_operand){ "se", clmath_inline(clmath_vector(shift, 3)) };
    glm.data_count = 1;
    glm.with_sigma = _i;
    clmath_model *model;
    assert_ok(clmath_glm_bind(client, &glm, NULL, &model, &error));
    ck_assert_int_eq(clmath_model_dim(model), 3 + _i);
    double lp, grad[4], expected = 0;
    assert_ok(clmath_glm_grad(model, (double[]){ 0, 0, 0, 1 }, 0, &lp, grad, &error));
    for (int n = 0; n < 3; n++)
        expected += normal_lpdf(y[n], hypot(shift[n], _i));
    ck_assert_double_eq_tol(lp, expected, 1e-12);
    clmath_glm_unbind(model);
}
END_TEST

static const char definition[] = "real<lower=-1, upper=3> pull\n"
                                 "data real target\n"
                                 "lp = -square(y - eta) - pull * target\n";

START_TEST(a_definition_is_described_and_evaluated) {
    clmath_family_info *family;
    assert_ok(clmath_family_describe(client, NULL, definition, &family, &error));
    ck_assert(!family->next && family->data_count == 1 && family->parameter_count == 1);
    ck_assert_str_eq(family->data[0], "target");
    ck_assert_int_eq(family->predictors[0]->link, CLMATH_LINK_NONE);
    const clmath_predictor *pull = family->parameters[0];
    ck_assert(pull->role == CLMATH_ROLE_OTHER && pull->lower == -1 && pull->upper == 3);
    clmath_family_list_free(family);

    clmath_glm glm = normal_glm();
    glm.family = NULL;
    glm.definition = definition;
    glm.data = &(clmath_named_operand){ "target", clmath_inline(clmath_vector(shift, 3)) };
    glm.data_count = 1;
    const clmath_named_operand at[] = { { "beta", clmath_inline(clmath_vector(x + 2, 2)) },
                                        { "pull", clmath_number(2) } };
    clmath_result *result;
    assert_ok(clmath_glm_eval(client, &glm,
                              CLMATH_OPTS(clmath_eval_args, .parameters = at, .parameter_count = 2),
                              &result, &error));
    /* The residuals are 2.5, -2 and 2.5. */
    ck_assert_double_eq_tol(clmath_result_number(result, "lp"), -16.5 - 1.8, 1e-13);
    ck_assert_double_eq_tol(clmath_result_number(result, "d_pull"), -0.9, 1e-14);
    clmath_result_free(result);
}
END_TEST

START_TEST(what_is_missing_or_ambiguous_is_named) {
    clmath_family_info *family;
    assert_fails(clmath_family_describe(client, "normal_id", definition, &family, &error),
                 CLMATH_E_INVALID, "not both");
    assert_fails(clmath_family_describe(client, NULL, NULL, &family, &error), CLMATH_E_INVALID,
                 "the family is NULL");
    assert_fails(clmath_family_describe(client, NULL, "lp = etta", &family, &error),
                 CLMATH_E_INVALID, "etta");

    clmath_model *model;
    clmath_glm glm = normal_glm();
    glm.data_count = 1;
    assert_fails(clmath_glm_bind(client, &glm, NULL, &model, &error), CLMATH_E_INVALID, "of data");
    glm = normal_glm();
    glm.predictor_count = 1;
    assert_fails(clmath_glm_bind(client, &glm, NULL, &model, &error), CLMATH_E_INVALID,
                 "the list of predictors");
    glm.predictors = &(clmath_glm_predictor){ 0 };
    assert_fails(clmath_glm_bind(client, &glm, NULL, &model, &error), CLMATH_E_INVALID,
                 "a predictor's name");
}
END_TEST

TCase *predictor_tests(void) {
    TCase *tests = fixture_case("predictors");
    tcase_add_test(tests, a_predictor_has_its_own_columns_offset_and_terms);
    tcase_add_loop_test(tests, known_errors_leave_out_sigma_unless_it_is_asked_for, 0, 2);
    tcase_add_test(tests, a_definition_is_described_and_evaluated);
    tcase_add_test(tests, what_is_missing_or_ambiguous_is_named);
    return tests;
}
