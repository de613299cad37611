#include "tests/client/fixture.h"

#include <clmath/dense.h>
#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

static void assert_values(const clmath_result *result, const char *name, const double *expected,
                          int64_t rows, int64_t columns) {
    const clmath_array *array = clmath_result_array(result, name);
    ck_assert_ptr_nonnull(array);
    ck_assert_int_eq(array->shape[0], rows);
    ck_assert_int_eq(array->rank > 1 ? array->shape[1] : 1, columns);
    for (int64_t i = 0; i < rows * columns; i++)
        ck_assert_double_eq_tol(((const double *)array->data)[i], expected[i], 1e-14);
}

START_TEST(run_returns_and_keeps_values_whose_names_have_dots) {
    const double k[] = { 3, 2, 2, 9 }, factor[] = { 2, 1, 0, 3 };
    const clmath_named_operand let = { "K.1",
                                       clmath_inline(clmath_matrix(k, 2, 2, CLMATH_ROW_MAJOR)) };
    const clmath_step steps[] = {
        CLMATH_STEP("A", "add_diag", clmath_named("K.1"), clmath_number(1)),
        CLMATH_STEP("L.1", "cholesky_decompose", clmath_named("A")),
        CLMATH_STEP("L", "sum", clmath_named("L.1")),
    };
    const clmath_computation *computation =
        CLMATH_OPTS(clmath_computation, .lets = &let, .let_count = 1, .steps = steps,
                    .step_count = 3, .returns = CLMATH_NAMES("L.1", "L"));
    clmath_run_opts *opts = CLMATH_OPTS(clmath_run_opts, .keep = CLMATH_NAMES("A"));
    clmath_result *result;
    assert_ok(clmath_run(client, computation, opts, &result, &error));
    ck_assert_uint_eq(clmath_result_count(result), 2);
    assert_values(result, "L.1", factor, 2, 2);
    ck_assert_double_eq_tol(clmath_result_number(result, "L"), 6, 1e-14);
    clmath_result_free(result);

    assert_fails(clmath_run(client, computation, opts, &result, &error), CLMATH_E_EXISTS, "'A'");
    opts->replace = opts->share = opts->temporary = opts->profile = true;
    assert_ok(clmath_run(client, computation, opts, &result, &error));
    ck_assert_ptr_nonnull(clmath_result_text(result, "profile.1.what"));
    clmath_result_free(result);
    clmath_matrix_info *kept;
    assert_ok(clmath_matrix_list(client, &kept, &error));
    ck_assert(kept->shared && kept->temporary && !kept->next);
    clmath_matrix_list_free(kept);
}
END_TEST

START_TEST(run_weights_a_gradient_by_the_adjoint) {
    const double v[] = { 1, 2 }, adjoint[] = { 10, 100 }, expected[] = { 20, 400 };
    const clmath_array value = clmath_vector(v, 2);
    const clmath_step step = CLMATH_STEP("s", "square", clmath_named("v"));
    clmath_result *result;
    assert_ok(clmath_matrix_put(client, "v", &value, NULL, &error));
    assert_ok(clmath_run(client,
                         CLMATH_OPTS(clmath_computation, .steps = &step, .step_count = 1,
                                     .grad_of = "s", .wrt = CLMATH_NAMES("v"),
                                     .adjoint = clmath_inline(clmath_vector(adjoint, 2))),
                         NULL, &result, &error));
    assert_values(result, "d_v", expected, 2, 1);
    clmath_result_free(result);
}
END_TEST

START_TEST(what_cannot_be_sent_is_refused_with_its_step) {
    const clmath_step steps[][2] = {
        { CLMATH_STEP("a", "exp", clmath_number(1)), CLMATH_STEP(NULL, "exp", clmath_number(1)) },
        { CLMATH_STEP("a", "exp", clmath_number(1)), CLMATH_STEP("b", NULL, clmath_number(1)) },
        { CLMATH_STEP("a", "exp", clmath_number(1)), CLMATH_STEP("b", "exp", clmath_named(NULL)) },
        { CLMATH_STEP("a", "exp", clmath_number(1)), { "b", "exp", NULL, 1 } },
    };
    clmath_result *result = NULL;
    assert_fails(clmath_run(client,
                            CLMATH_OPTS(clmath_computation, .steps = steps[_i], .step_count = 2),
                            NULL, &result, &error),
                 CLMATH_E_INVALID, "step 2");
    ck_assert_ptr_null(result);
    ck_assert_double_eq(counter("clients"), 1);
}
END_TEST

/* lp = log(s) + sum(a x), for a matrix a of 2 by 3 and the resident x. */
enum { LENGTH = 7 };
static const double x[] = { 1, 2, 3 };
static clmath_program *program;

static clmath_status bind_sum(const char *grad_of, const char *name, clmath_program **out) {
    const clmath_parameter parameters[] = { { "s.1" }, { "a", 2, { 2, 3 } } };
    const clmath_step steps[] = {
        CLMATH_STEP("y", "multiply", clmath_named("a"), clmath_resident("x")),
        CLMATH_STEP("total", "sum", clmath_named("y")),
        CLMATH_STEP("log_s", "log", clmath_named("s.1")),
        CLMATH_STEP("lp", "add", clmath_named("total"), clmath_named("log_s")),
    };
    return clmath_program_bind(client,
                               CLMATH_OPTS(clmath_computation, .steps = steps, .step_count = 4,
                                           .returns = CLMATH_NAMES("y"), .grad_of = grad_of),
                               CLMATH_OPTS(clmath_program_opts, .name = name,
                                           .parameters = parameters, .parameter_count = 2),
                               out, &error);
}

static void bind_the_program(void) {
    const clmath_array value = clmath_vector(x, 3);
    assert_ok(clmath_matrix_put(client, "x", &value, NULL, &error));
    assert_ok(bind_sum("lp", NULL, &program));
}

static void unbind_the_program(void) {
    clmath_program_unbind(program);
}

/* It asserts nothing, so that a forked child can use it. */
static bool density_is_right(double s) {
    const double theta[LENGTH] = { s, 1, 2, 3, 4, 5, 6 },
                 expected[LENGTH] = { 1 / s, 1, 1, 2, 2, 3, 3 };
    double lp, alone, grad[LENGTH];
    bool right = clmath_program_grad(program, theta, &lp, grad, &error) == CLMATH_OK &&
                 clmath_program_grad(program, theta, &alone, NULL, &error) == CLMATH_OK &&
                 fabs(lp - (50 + log(s))) < 1e-13 && alone == lp;
    for (int i = 0; right && i < LENGTH; i++)
        right = fabs(grad[i] - expected[i]) < 1e-15;
    return right;
}

START_TEST(a_program_describes_itself) {
    const clmath_program_info *info = clmath_program_describe(program);
    ck_assert_int_eq(info->dim, LENGTH);
    ck_assert_str_eq(info->density, "lp");
    ck_assert_uint_eq(info->block_count, 2);
    ck_assert_int_eq(info->layout[1].offset, 1);
    ck_assert_int_eq(info->layout[1].length, 6);
    ck_assert_uint_eq(info->output_count, 4);
    ck_assert_str_eq(info->outputs[2].name, "d_s.1");
    ck_assert_int_eq(info->outputs[3].shape[1], 3);

    clmath_matrix_info *matrix;
    assert_ok(clmath_matrix_list(client, &matrix, &error));
    ck_assert_int_eq(matrix->programs, 1);
    clmath_matrix_list_free(matrix);
}
END_TEST

START_TEST(a_call_gives_the_outputs_by_name) {
    const double a[] = { 1, 2, 3, 4, 5, 6 }, y[] = { 14, 32 };
    const clmath_operand values[] = { clmath_number(4),
                                      clmath_inline(clmath_matrix(a, 2, 3, CLMATH_ROW_MAJOR)) };
    clmath_result *result;
    assert_ok(clmath_program_call(program, values, 2, _i ? CLMATH_NO_GRAD : 0, &result, &error));
    assert_values(result, "y", y, 2, 1);
    ck_assert_uint_eq(clmath_result_count(result), _i ? 2 : 4);
    ck_assert(_i || clmath_result_number(result, "d_s.1") == 0.25);
    clmath_result_free(result);
    assert_fails(clmath_program_call(program, values, 1, 0, &result, &error), CLMATH_E_INVALID,
                 "2");
    assert_fails(clmath_program_call(program, values, 2, CLMATH_PROPTO, &result, &error),
                 CLMATH_E_INVALID, "flags");
}
END_TEST

START_TEST(a_bad_parameter_rejects_the_proposal) {
    const double theta[LENGTH] = { -1 };
    double lp = 0, grad[LENGTH] = { 1, 1, 1, 1, 1, 1, 1 };
    assert_fails(clmath_program_grad(program, theta, &lp, grad, &error), CLMATH_E_DOMAIN, "step 3");
    ck_assert(lp == -INFINITY);
    for (int i = 0; i < LENGTH; i++)
        ck_assert_double_eq(grad[i], 0);
    ck_assert_msg(density_is_right(2), "%s", error.message);
}
END_TEST

START_TEST(a_program_without_a_gradient_is_no_density) {
    const double theta[LENGTH] = { 1 };
    double lp;
    clmath_program *plain;
    assert_ok(bind_sum(NULL, NULL, &plain));
    assert_fails(clmath_program_grad(plain, theta, &lp, NULL, &error), CLMATH_E_INVALID, "density");
    clmath_program_unbind(plain);
}
END_TEST

START_TEST(a_program_lasts_until_its_last_handle_is_released) {
    clmath_program *second;
    assert_ok(clmath_program_find_number(client, clmath_program_describe(program)->number, &second,
                                         &error));
    clmath_program_unbind(program);
    program = second;
    ck_assert_msg(density_is_right(2), "%s", error.message);
    clmath_program_unbind(program);
    program = NULL;
    ck_assert_double_eq(counter("programs"), 0);
}
END_TEST

START_TEST(a_named_program_is_found_listed_and_evicted) {
    const int32_t number = clmath_program_describe(program)->number;
    clmath_program *named, *found;
    clmath_program_info *list;
    assert_ok(bind_sum("lp", "sum", &named));
    clmath_program_unbind(named);
    assert_ok(clmath_program_find(client, "sum", &found, &error));
    ck_assert_int_eq(clmath_program_describe(found)->number, number);
    clmath_program_unbind(found);
    assert_ok(clmath_program_list(client, &list, &error));
    ck_assert(list->number == number && list->name_count == 1 && !list->next);
    ck_assert_str_eq(list->names[0], "sum");
    clmath_program_list_free(list);
    assert_ok(_i ? clmath_program_evict(client, "sum", &error)
                 : clmath_program_evict_number(client, number, &error));
    assert_fails(clmath_program_find(client, "sum", &found, &error), CLMATH_E_NOT_FOUND, "sum");
}
END_TEST

START_TEST(parent_and_child_both_go_on_after_a_fork) {
    const pid_t child = fork();
    bool right = true;
    for (int i = 0; i < 10; i++)
        right = right && density_is_right((child ? 1 : 100) + i);
    if (child == 0)
        _exit(!right);
    int status;
    ck_assert_msg(right, "%s", error.message);
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
}
END_TEST

TCase *run_tests(void) {
    TCase *tests = fixture_case("run");
    tcase_add_test(tests, run_returns_and_keeps_values_whose_names_have_dots);
    tcase_add_test(tests, run_weights_a_gradient_by_the_adjoint);
    tcase_add_loop_test(tests, what_cannot_be_sent_is_refused_with_its_step, 0, 4);
    return tests;
}

TCase *program_tests(void) {
    TCase *tests = fixture_case("program");
    tcase_add_checked_fixture(tests, bind_the_program, unbind_the_program);
    tcase_add_test(tests, a_program_describes_itself);
    tcase_add_loop_test(tests, a_call_gives_the_outputs_by_name, 0, 2);
    tcase_add_test(tests, a_bad_parameter_rejects_the_proposal);
    tcase_add_test(tests, a_program_without_a_gradient_is_no_density);
    tcase_add_test(tests, a_program_lasts_until_its_last_handle_is_released);
    tcase_add_loop_test(tests, a_named_program_is_found_listed_and_evicted, 0, 2);
    tcase_add_test(tests, parent_and_child_both_go_on_after_a_fork);
    return tests;
}
