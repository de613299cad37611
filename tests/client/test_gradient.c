#include "tests/client/fixture.h"

#include <math.h>
#include <poll.h>
#include <signal.h>

START_TEST(a_gradient_matches_a_plain_loop) {
    for (int key = 0; key < 300; key++)
        ck_assert(gradient_is_right(example, key));
}
END_TEST

START_TEST(propto_leaves_out_the_constants) {
    const double theta[DIM + 1] = { [DIM] = 1 };
    double full, propto, grad[DIM + 1];
    clmath_glm glm = example_glm();
    clmath_model *normal;
    glm.family = "normal_id";
    assert_ok(clmath_glm_bind(client, &glm, NULL, &normal, &error));
    assert_ok(clmath_glm_grad(normal, theta, 0, &full, grad, &error));
    assert_ok(clmath_glm_grad(normal, theta, CLMATH_PROPTO, &propto, grad, &error));
    ck_assert_double_eq_tol(propto - full, ROWS * log(2 * M_PI) / 2, 1e-12);
    clmath_glm_unbind(normal);
}
END_TEST

START_TEST(a_model_without_parameters_needs_no_arrays) {
    clmath_glm glm = example_glm();
    clmath_model *empty;
    double lp;
    glm.x = clmath_inline(clmath_matrix(NULL, ROWS, 0, CLMATH_ROW_MAJOR));
    assert_ok(clmath_glm_bind(client, &glm, CLMATH_OPTS(clmath_bind_opts, .no_intercept = true),
                              &empty, &error));
    assert_ok(clmath_glm_grad(empty, NULL, 0, &lp, NULL, &error));
    ck_assert_double_eq_tol(lp, -ROWS * log(2), 1e-12);
    clmath_glm_unbind(empty);
}
END_TEST

START_TEST(a_bad_parameter_is_a_domain_error_with_no_density) {
    const double theta[DIM] = { 0, NAN };
    double lp = 1, grad[DIM] = { 1, 1, 1, 1 };
    assert_fails(clmath_glm_grad(example, theta, 0, &lp, grad, &error), CLMATH_E_DOMAIN, "beta");
    ck_assert(lp == -INFINITY && grad[0] == 0 && grad[DIM - 1] == 0);
    ck_assert(gradient_is_right(example, 1));
}
END_TEST

START_TEST(one_chains_failure_does_not_touch_the_others) {
    enum { CHAINS = 11, BAD = 4 };
    double theta[CHAINS * DIM], lp[CHAINS], grad[CHAINS * DIM];
    clmath_error statuses[CHAINS];
    for (int chain = 0; chain < CHAINS; chain++) {
        const struct theta one = example_theta(chain);
        memcpy(&theta[chain * DIM], one.at, sizeof one.at);
    }
    theta[BAD * DIM] = INFINITY;

    if (_i) {
        assert_fails(clmath_glm_grad_batch(example, CHAINS, theta, 0, lp, grad, NULL, &error),
                     CLMATH_E_DOMAIN, "alpha");
    } else {
        assert_ok(clmath_glm_grad_batch(example, CHAINS, theta, 0, lp, grad, statuses, &error));
        for (int chain = 0; chain < CHAINS; chain++)
            ck_assert_int_eq(statuses[chain].code, chain == BAD ? CLMATH_E_DOMAIN : CLMATH_OK);
        ck_assert_ptr_nonnull(strstr(statuses[BAD].message, "alpha"));
    }
    for (int chain = 0; chain < CHAINS; chain++)
        ck_assert(chain == BAD ? lp[chain] == -INFINITY
                               : is_example_answer(chain, lp[chain], &grad[chain * DIM]));
}
END_TEST

START_TEST(mistakes_in_a_gradient_call_are_named) {
    double theta[DIM] = { 0 }, lp, grad[DIM];
    assert_fails(clmath_glm_grad(example, NULL, 0, &lp, grad, &error), CLMATH_E_INVALID, "theta");
    assert_fails(clmath_glm_grad(example, theta, 0, &lp, NULL, &error), CLMATH_E_INVALID, "grad");
    assert_fails(clmath_glm_grad(example, theta, 6, &lp, grad, &error), CLMATH_E_INVALID, "0x6");
    assert_fails(clmath_glm_grad_batch(example, 0, theta, 0, &lp, grad, NULL, &error),
                 CLMATH_E_INVALID, "one chain");
    assert_fails(clmath_glm_grad_batch(example, SIZE_MAX, theta, 0, &lp, grad, NULL, &error),
                 CLMATH_E_LIMIT, "4 parameters");
    ck_assert(gradient_is_right(example, 1));
}
END_TEST

START_TEST(requests_are_collected_in_any_order_around_other_calls) {
    clmath_request *first = submit_example(example, 1), *dropped = submit_example(example, 2);
    clmath_request *third = submit_example(example, 3), *fourth = submit_example(example, 4);
    clmath_request_discard(dropped);
    ck_assert(collects_right(third, 3));
    ck_assert(gradient_is_right(example, 5));
    ck_assert_double_eq(counter("models"), 1);
    ck_assert(collects_right(fourth, 4));
    ck_assert(collects_right(first, 1));
}
END_TEST

START_TEST(more_requests_than_the_sockets_hold_do_not_deadlock) {
    enum { REQUESTS = 1000, CHAINS = 512 };
    static double theta[CHAINS * DIM], lp[CHAINS], grad[CHAINS * DIM];
    clmath_request *requests[REQUESTS];
    for (int key = 0; key < REQUESTS; key++) {
        const struct theta first = example_theta(key);
        memcpy(theta, first.at, sizeof first.at);
        assert_ok(clmath_glm_submit(example, CHAINS, theta, 0, &requests[key], &error));
    }
    for (int key = 0; key < REQUESTS; key++) {
        assert_ok(clmath_glm_collect(requests[key], lp, grad, NULL, &error));
        ck_assert(is_example_answer(key, lp[0], grad));
    }
}
END_TEST

START_TEST(the_descriptor_becomes_readable_when_the_reply_comes) {
    struct pollfd watch = { .fd = clmath_descriptor(client), .events = POLLIN };
    daemon_pause(&shared_daemon);
    clmath_request *request = submit_example(example, 1);
    ck_assert(!clmath_request_ready(request));
    ck_assert_int_eq(poll(&watch, 1, 0), 0);

    daemon_resume(&shared_daemon);
    do
        ck_assert_int_eq(poll(&watch, 1, -1), 1);
    while (!clmath_request_ready(request));
    daemon_pause(&shared_daemon);
    ck_assert(collects_right(request, 1));
    daemon_resume(&shared_daemon);
}
END_TEST

START_TEST(a_request_outlives_its_models_handle) {
    clmath_request *request = submit_example(example, 1);
    unbind_the_example();
    ck_assert(collects_right(request, 1));
    ck_assert_double_eq(counter("models"), 0);
}
END_TEST

START_TEST(a_daemon_that_dies_fails_the_requests_that_it_left) {
    struct daemon doomed;
    daemon_start(&doomed);
    clmath_client *other = connect_to(doomed.place.socket, 0);
    clmath_model *orphan = bind_example(other, NULL);
    clmath_request *answered = submit_example(orphan, 1);
    ck_assert(gradient_is_right(orphan, 2));
    daemon_pause(&doomed);
    clmath_request *left = submit_example(orphan, 3);
    daemon_stop(&doomed, SIGKILL);

    ck_assert(clmath_request_ready(left));
    ck_assert(!collects_right(left, 3) && error.code == CLMATH_E_CONNECTION);
    ck_assert(collects_right(answered, 1));
    clmath_glm_unbind(orphan);
    clmath_close(other);
}
END_TEST

TCase *gradient_tests(void) {
    TCase *tests = fixture_case("gradient");
    tcase_add_checked_fixture(tests, bind_the_example, unbind_the_example);
    tcase_add_test(tests, a_gradient_matches_a_plain_loop);
    tcase_add_test(tests, propto_leaves_out_the_constants);
    tcase_add_test(tests, a_model_without_parameters_needs_no_arrays);
    tcase_add_test(tests, a_bad_parameter_is_a_domain_error_with_no_density);
    tcase_add_loop_test(tests, one_chains_failure_does_not_touch_the_others, 0, 2);
    tcase_add_test(tests, mistakes_in_a_gradient_call_are_named);
    tcase_add_test(tests, requests_are_collected_in_any_order_around_other_calls);
    tcase_add_test(tests, more_requests_than_the_sockets_hold_do_not_deadlock);
    tcase_add_test(tests, the_descriptor_becomes_readable_when_the_reply_comes);
    tcase_add_test(tests, a_request_outlives_its_models_handle);
    tcase_add_test(tests, a_daemon_that_dies_fails_the_requests_that_it_left);
    return tests;
}
