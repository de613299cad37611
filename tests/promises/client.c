/* A program written for the first release. It never changes, and has to work with every later one.
 * It uses each struct that may grow. */
#include <clmath/dense.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static clmath_error err;

static void expect(bool holds, int line) {
    if (holds)
        return;
    fprintf(stderr, "line %d does not hold; the last error was '%s'\n", line, err.message);
    exit(EXIT_FAILURE);
}
#define EXPECT(condition) expect((condition), __LINE__)
#define MUST(call) EXPECT((call) == CLMATH_OK)

static bool near(double a, double b) {
    return fabs(a - b) < 1e-12;
}

static bool same(const char *a, const char *b) {
    return a && strcmp(a, b) == 0;
}

static bool has_values(const clmath_array *array, int64_t count, const double *values) {
    bool all = array && array->dtype == CLMATH_F64 && array->shape[0] == count;
    for (int64_t i = 0; all && i < count; i++)
        all = near(((const double *)array->data)[i], values[i]);
    return all;
}

static void count_rows(int64_t rows, void *total) {
    *(int64_t *)total = rows;
}

static void store(clmath_client *client) {
    const double values[] = { 1, 0, 0, 0, 2, 0, 0, 0, 4, 1, 1, 1 };
    const clmath_array x = clmath_matrix(values, 4, 3, CLMATH_ROW_MAJOR);
    int64_t sent = 0;
    const clmath_put_opts *opts =
        CLMATH_OPTS(clmath_put_opts, .temporary = true, .progress = count_rows, .context = &sent);
    MUST(clmath_matrix_put(client, "x", &x, opts, &err));
    EXPECT(sent == 4);
    EXPECT(clmath_matrix_put(client, "x", &x, NULL, &err) == CLMATH_E_EXISTS);
    EXPECT(err.code == CLMATH_E_EXISTS && same(clmath_status_name(err.code), "exists"));

    clmath_array back;
    MUST(clmath_matrix_get(client, "x", CLMATH_COLUMN_MAJOR, &back, &err));
    EXPECT(back.rank == 2 && back.shape[1] == 3 && has_values(&back, 4, (double[]){ 1, 0, 0, 1 }));
    clmath_array_free(&back);

    clmath_matrix_info *matrix;
    MUST(clmath_matrix_list(client, &matrix, &err));
    EXPECT(same(matrix->name, "x") && matrix->type.shape[0] == 4 && matrix->temporary);
    clmath_matrix_list_free(matrix);

    clmath_user_info *user;
    MUST(clmath_user_list(client, &user, &err));
    EXPECT(user->matrices == 1 && user->quota == -1);
    clmath_user_list_free(user);
}

static const int32_t y[] = { 0, 1, 1, 1 };

static void evaluate(clmath_client *client) {
    const double zeros[3] = { 0 };
    const clmath_named_operand beta = { "beta", clmath_inline(clmath_vector(zeros, 3)) };
    clmath_result *result;
    MUST(clmath_glm_eval(
        client,
        CLMATH_OPTS(clmath_glm, .family = "bernoulli_logit", .x = clmath_resident("x"),
                    .y = clmath_inline(clmath_int_vector(y, 4))),
        CLMATH_OPTS(clmath_eval_args, .parameters = &beta, .parameter_count = 1), &result, &err));
    EXPECT(near(clmath_result_number(result, "lp"), 4 * log(0.5)));
    EXPECT(has_values(clmath_result_array(result, "d_beta"), 3, (double[]){ 0, 1.5, 2.5 }));
    clmath_result_free(result);
}

static void sample(clmath_client *client) {
    const int32_t level[] = { 1, 1, 2, 2 };
    const clmath_group group = { .level = clmath_inline(clmath_int_vector(level, 4)), .levels = 2 };
    clmath_model *model;
    MUST(clmath_glm_bind(
        client,
        CLMATH_OPTS(clmath_glm, .family = "bernoulli_logit", .x = clmath_resident("x"),
                    .y = clmath_inline(clmath_int_vector(y, 4)), .weights = clmath_number(2),
                    .groups = &group, .group_count = 1),
        CLMATH_OPTS(clmath_bind_opts, .placement = CLMATH_PLACEMENT_HOST, .name = "m", .note = "n"),
        &model, &err));
    const clmath_model_info *info = clmath_model_describe(model);
    EXPECT(info->dim == 6 && same(info->note, "n") && info->placement == CLMATH_PLACEMENT_HOST);
    EXPECT(info->block_count == 3 && same(info->layout[2].name, "u.1"));
    EXPECT(info->layout[2].offset == 4 && info->layout[2].length == 2);

    const double theta[12] = { [6] = NAN };
    double lp[2], grad[12];
    const clmath_array first = clmath_vector(grad, 6);
    MUST(clmath_glm_grad(model, theta, CLMATH_PROPTO, lp, grad, &err));
    EXPECT(near(lp[0], 8 * log(0.5)) && has_values(&first, 6, (double[]){ 2, 0, 3, 5, 0, 2 }));

    clmath_error statuses[2];
    MUST(clmath_glm_grad_batch(model, 2, theta, 0, lp, grad, statuses, &err));
    EXPECT(statuses[0].code == CLMATH_OK && statuses[1].code == CLMATH_E_DOMAIN && isinf(lp[1]));
    clmath_glm_unbind(model);
    MUST(clmath_glm_evict(client, "m", &err));
}

static void compute(clmath_client *client) {
    const double v[] = { 3, 4 };
    const clmath_named_operand let = { "v", clmath_inline(clmath_vector(v, 2)) };
    const clmath_step steps[] = { CLMATH_STEP("squares", "square", clmath_named("v")),
                                  CLMATH_STEP("total", "sum", clmath_named("squares")) };
    clmath_result *result;
    MUST(
        clmath_run(client,
                   CLMATH_OPTS(clmath_computation, .lets = &let, .let_count = 1, .steps = steps,
                               .step_count = 2, .grad_of = "total", .wrt = CLMATH_NAMES("v"),
                               .adjoint = clmath_number(2)),
                   CLMATH_OPTS(clmath_run_opts, .temporary = true, .keep = CLMATH_NAMES("squares")),
                   &result, &err));
    EXPECT(has_values(clmath_result_array(result, "d_v"), 2, (double[]){ 12, 16 }));
    clmath_result_free(result);
    MUST(clmath_matrix_evict(client, "squares", false, &err));

    const clmath_parameter parameter = { "v", 1, { 2 } };
    clmath_program *program;
    MUST(clmath_program_bind(
        client,
        CLMATH_OPTS(clmath_computation, .steps = steps, .step_count = 2, .grad_of = "total"),
        CLMATH_OPTS(clmath_program_opts, .parameters = &parameter, .parameter_count = 1), &program,
        &err));
    const clmath_program_info *info = clmath_program_describe(program);
    EXPECT(info->block_count == 1 && same(info->layout->name, "v") && same(info->density, "total"));
    double lp, grad[2];
    MUST(clmath_program_grad(program, v, &lp, grad, &err));
    EXPECT(near(lp, 25) && near(grad[0], 6) && near(grad[1], 8));
    clmath_program_unbind(program);
}

static void multiply(clmath_client *client) {
    const double values[] = { 1, 2, 3, 4 };
    const clmath_stack a = { values, 2, 2, 1, CLMATH_F64, CLMATH_ROW_MAJOR, CLMATH_TRANSPOSE };
    const clmath_stack b = { values, 2, 2, 1, CLMATH_F64, CLMATH_ROW_MAJOR, CLMATH_PLAIN };
    double c[2];
    MUST(clmath_stack_multiply(client, &a, &b, CLMATH_ROW_MAJOR, c,
                               CLMATH_OPTS(clmath_stack_opts, .threads = 1), &err));
    EXPECT(near(c[0], 5) && near(c[1], 25));
}

int main(int argc, char **argv) {
    EXPECT(argc == 2);
    clmath_client *client;
    MUST(clmath_connect(CLMATH_OPTS(clmath_connect_opts, .socket_path = argv[1], .timeout = 180),
                        &client, &err));
    store(client);
    evaluate(client);
    sample(client);
    compute(client);
    multiply(client);
    clmath_close(client);
    return EXIT_SUCCESS;
}
