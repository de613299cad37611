/* What a call costs, counted in allocations and system calls. Check's assertions allocate, so none
 * stands between resetting the counts and copying them. */
#include "proto/macros.h"
#include "tests/client/fixture.h"
#include "tests/client/probe.h"

#include <math.h>
#include <stdlib.h>

enum { CALLS = 20 };

static struct counts count_gradients(clmath_model *model) {
    int right = 0;
    probe_reset_counts();
    for (int key = 0; key < CALLS; key++)
        right += gradient_is_right(model, key);
    const struct counts seen = counts;
    ck_assert_int_eq(right, CALLS);
    return seen;
}

START_TEST(the_probe_sees_allocations) {
    clmath_result *stats;
    probe_reset_counts();
    const clmath_status status = clmath_stats(client, &stats, &error);
    const struct counts seen = counts;
    assert_ok(status);
    ck_assert_uint_gt(seen.allocations, 0);
    clmath_result_free(stats);
}
END_TEST

START_TEST(not_even_a_first_or_a_failed_gradient_allocates) {
    const int64_t widths[] = { 1, 126, 127, 20000 }, columns = widths[_i];
    double *x = random_doubles(columns), *theta = random_doubles(columns + 1);
    double *grad = random_doubles(columns + 1), lp;
    clmath_model *model;
    assert_ok(clmath_glm_bind(
        client,
        CLMATH_OPTS(clmath_glm, .family = "bernoulli_logit", .y = clmath_number(1),
                    .x = clmath_inline(clmath_matrix(x, 1, columns, CLMATH_ROW_MAJOR))),
        NULL, &model, &error));

    int as_expected = 0;
    probe_reset_counts();
    for (int i = 0; i < CALLS; i++) {
        theta[0] = i % 2 ? NAN : 0;
        as_expected += clmath_glm_grad(model, theta, CLMATH_PROPTO, &lp, grad, &error) ==
                       (i % 2 ? CLMATH_E_DOMAIN : CLMATH_OK);
    }
    const struct counts seen = counts;
    ck_assert_int_eq(as_expected, CALLS);
    ck_assert_uint_eq(seen.allocations, 0);
    clmath_glm_unbind(model);
    free(x);
    free(theta);
    free(grad);
}
END_TEST

START_TEST(batches_and_outstanding_requests_allocate_only_the_first_time) {
    enum { CHAINS = 500, OUTSTANDING = 3 };
    static double theta[CHAINS * DIM], lp[CHAINS], grad[CHAINS * DIM];
    static clmath_error statuses[CHAINS];
    clmath_model *model = bind_example(client, NULL);
    int failures = 0;
    for (int round = 0; round < 3; round++) {
        clmath_request *requests[OUTSTANDING];
        if (round == 1)
            probe_reset_counts();
        for (int i = 0; i < CHAINS; i++)
            theta[i * DIM] = round == 2 ? NAN : 0;
        for (int i = 0; i < OUTSTANDING; i++)
            if (clmath_glm_submit(model, CHAINS, theta, 0, &requests[i], &error) != CLMATH_OK)
                ck_abort_msg("%s", error.message);
        for (int i = 0; i < OUTSTANDING; i++)
            failures += clmath_glm_collect(requests[i], lp, grad, statuses, &error) != CLMATH_OK;
    }
    const struct counts seen = counts;
    ck_assert_int_eq(failures, 0);
    ck_assert_int_eq(statuses[CHAINS - 1].code, CLMATH_E_DOMAIN);
    ck_assert_uint_eq(seen.allocations, 0);
    clmath_glm_unbind(model);
}
END_TEST

static const struct {
    int cpus, clock;
    bool no_spin, spins;
} machines[] = {
    { .cpus = 3, .clock = FROZEN_CLOCK, .spins = true },
    { .cpus = 2, .clock = FROZEN_CLOCK },
    { .cpus = 3, .clock = RACING_CLOCK },
    { .cpus = 3, .clock = FROZEN_CLOCK, .no_spin = true },
};

START_TEST(a_gradient_is_one_send_and_one_receive_unless_spinning_pays) {
    clmath_client *other;
    pretence.cpus = machines[_i].cpus;
    assert_ok(
        clmath_connect(CLMATH_OPTS(clmath_connect_opts, .socket_path = shared_daemon.place.socket,
                                   .no_spin = machines[_i].no_spin),
                       &other, &error));
    clmath_model *model = bind_example(other, NULL);
    pretence.clock = machines[_i].clock;
    count_gradients(model);
    const struct counts seen = count_gradients(model);
    pretence.clock = REAL_CLOCK;

    ck_assert_uint_eq(seen.sends, CALLS);
    ck_assert_uint_eq(seen.polls, 0);
    ck_assert_uint_eq(seen.sleeping_receives, machines[_i].spins ? 0 : CALLS);
    ck_assert_int_eq(seen.glances > 0, machines[_i].spins);
    clmath_glm_unbind(model);
    clmath_close(other);
}
END_TEST

START_TEST(one_slow_reply_ends_the_spinning) {
    pretence.cpus = 8;
    clmath_client *other = connect_to(shared_daemon.place.socket, 0);
    clmath_model *model = bind_example(other, NULL);
    pretence.clock = FROZEN_CLOCK;
    count_gradients(model);
    pretence.clock = RACING_CLOCK;
    const struct counts seen = count_gradients(model);
    pretence.clock = REAL_CLOCK;

    ck_assert_uint_eq(seen.glances, 1);
    clmath_glm_unbind(model);
    clmath_close(other);
}
END_TEST

START_TEST(an_upload_is_sent_straight_from_the_callers_memory) {
    enum { HEIGHT = 20000, WIDTH = 100 };
    double *values = random_doubles(HEIGHT * WIDTH);
    const clmath_array x =
        clmath_matrix(values, HEIGHT, WIDTH, _i ? CLMATH_ROW_MAJOR : CLMATH_COLUMN_MAJOR);
    pretence.watched = values;
    pretence.watched_bytes = sizeof(double[HEIGHT][WIDTH]);
    probe_reset_counts();
    assert_ok(clmath_matrix_put(client, "x", &x, NULL, &error));
    ck_assert_uint_eq(counts.bytes_sent_from_watched, pretence.watched_bytes);
    free(values);
}
END_TEST

TCase *cost_tests(void) {
    TCase *tests = fixture_case("cost");
    tcase_add_test(tests, the_probe_sees_allocations);
    tcase_add_loop_test(tests, not_even_a_first_or_a_failed_gradient_allocates, 0, 4);
    tcase_add_test(tests, batches_and_outstanding_requests_allocate_only_the_first_time);
    tcase_add_loop_test(tests, a_gradient_is_one_send_and_one_receive_unless_spinning_pays, 0,
                        COUNT_OF(machines));
    tcase_add_test(tests, one_slow_reply_ends_the_spinning);
    tcase_add_loop_test(tests, an_upload_is_sent_straight_from_the_callers_memory, 0, 2);
    return tests;
}
