/* The daemon is paused, so that any timeout runs out. While it runs, the library's clock is frozen,
 * so that none does, however busy the machine is. */
#include "tests/client/fixture.h"
#include "tests/client/probe.h"

#include <stdlib.h>

#define TIMEOUT_SECONDS 0.05

/* More doubles than the socket's buffer holds. */
enum { LARGE = 2 << 20 };

static clmath_client *hasty;
static clmath_model *model;

static void stall(void) {
    daemon_pause(&shared_daemon);
    pretence.clock = REAL_CLOCK;
}

static void recover(void) {
    pretence.clock = FROZEN_CLOCK;
    daemon_resume(&shared_daemon);
}

static void set_up(void) {
    recover();
    hasty = connect_to(shared_daemon.place.socket, TIMEOUT_SECONDS);
    model = bind_example(hasty, NULL);
}

static void tear_down(void) {
    clmath_glm_unbind(model);
    clmath_close(hasty);
    pretence.clock = REAL_CLOCK;
}

START_TEST(a_late_reply_is_never_taken_for_another_calls) {
    stall();
    for (int key = 1; key <= 3; key++)
        ck_assert(!gradient_is_right(model, key) && error.code == CLMATH_E_TIMEOUT);
    ck_assert_ptr_nonnull(strstr(error.message, "0.05 seconds"));
    recover();
    for (int key = 4; key <= 6; key++)
        ck_assert(gradient_is_right(model, key));
}
END_TEST

START_TEST(one_requests_timeout_does_not_harm_the_others) {
    stall();
    clmath_request *before = submit_example(model, 1), *late = submit_example(model, 2);
    clmath_request *after = submit_example(model, 3);
    ck_assert(!collects_right(late, 2) && error.code == CLMATH_E_TIMEOUT);
    recover();
    ck_assert(collects_right(after, 3) && collects_right(before, 1));
}
END_TEST

START_TEST(a_timeout_in_the_middle_of_a_message_keeps_the_connection) {
    double *values = random_doubles(LARGE);
    const clmath_glm *glm = CLMATH_OPTS(clmath_glm, .family = "normal_id",
                                        .y = clmath_inline(clmath_vector(values, LARGE)));
    clmath_result *result;
    stall();
    assert_fails(clmath_glm_eval(hasty, glm, NULL, &result, &error), CLMATH_E_TIMEOUT, "clmathd");
    free(values);
    ck_assert(!gradient_is_right(model, 1) && error.code == CLMATH_E_TIMEOUT);
    recover();
    ck_assert(gradient_is_right(model, 2));
}
END_TEST

START_TEST(an_upload_that_times_out_is_aborted_once_the_daemon_is_back) {
    double *values = random_doubles(LARGE);
    const clmath_array x = clmath_vector(values, LARGE);
    const double memory = counter("memory_used");
    clmath_upload *upload = NULL;
    if (_i)
        assert_ok(clmath_upload_begin(hasty, "x", &x, NULL, &upload, &error));
    stall();
    if (_i)
        clmath_upload_append(upload, &x, NULL);
    assert_fails(_i ? clmath_upload_commit(upload, &error)
                    : clmath_matrix_put(hasty, "x", &x, NULL, &error),
                 CLMATH_E_TIMEOUT, "clmathd");
    clmath_upload_free(upload);
    recover();

    clmath_array type;
    assert_fails(clmath_matrix_type(hasty, "x", &type, &error), CLMATH_E_NOT_FOUND, "x");
    ck_assert_double_lt(counter("memory_used"), memory + LARGE);
    assert_ok(clmath_matrix_put(hasty, "x", &x, NULL, &error));
    free(values);
}
END_TEST

START_TEST(connecting_to_a_stalled_daemon_times_out) {
    clmath_client *other;
    stall();
    assert_fails(
        clmath_connect(CLMATH_OPTS(clmath_connect_opts, .socket_path = shared_daemon.place.socket,
                                   .timeout = TIMEOUT_SECONDS),
                       &other, &error),
        CLMATH_E_TIMEOUT, shared_daemon.place.socket);
    recover();
}
END_TEST

TCase *timeout_tests(void) {
    TCase *tests = fixture_case("timeout");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_late_reply_is_never_taken_for_another_calls);
    tcase_add_test(tests, one_requests_timeout_does_not_harm_the_others);
    tcase_add_test(tests, a_timeout_in_the_middle_of_a_message_keeps_the_connection);
    tcase_add_loop_test(tests, an_upload_that_times_out_is_aborted_once_the_daemon_is_back, 0, 2);
    tcase_add_test(tests, connecting_to_a_stalled_daemon_times_out);
    return tests;
}
