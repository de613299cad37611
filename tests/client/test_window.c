/* Gradients that go through a window, with daemons that watch its head and daemons that do not. */
#include "proto/macros.h"
#include "tests/client/fixture.h"
#include "tests/client/probe.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WARM_UP = 20 };

static const struct {
    const char *spin, *placement;
} kinds[] = { { "yes", "host" }, { "yes", "device" }, { "no", "host" } };

static struct daemon own;
static clmath_client *hot;
static clmath_model *model;

static int windows(pid_t pid) {
    char text[512];
    snprintf(text, sizeof text, "/proc/%d/maps", pid);
    FILE *maps = fopen(text, "r");
    ck_assert_ptr_nonnull(maps);
    int count = 0;
    while (fgets(text, sizeof text, maps))
        count += strstr(text, "clmath-window") != NULL;
    fclose(maps);
    return count;
}

static bool gradients_are_right(int first, int count) {
    bool are_right = true;
    for (int key = first; key < first + count; key++)
        are_right &= gradient_is_right(model, key);
    return are_right;
}

static void start(int kind, clmath_connect_opts opts) {
    daemon_spin = kinds[kind].spin;
    daemon_placement = kinds[kind].placement;
    daemon_start(&own);
    pretence.cpus = 8;
    opts.size = sizeof opts;
    opts.socket_path = own.place.socket;
    assert_ok(clmath_connect(&opts, &hot, &error));
    model = bind_example(hot, "example");
    ck_assert(gradients_are_right(0, WARM_UP));
    ck_assert_int_eq(windows(getpid()), !opts.no_spin);
}

static void stop(void) {
    clmath_glm_unbind(model);
    clmath_close(hot);
    ck_assert_int_eq(windows(getpid()), 0);
    ck_assert(daemon_stop(&own, SIGTERM));
}

START_TEST(a_gradient_makes_no_system_call_while_both_sides_spin) {
    start(0, (clmath_connect_opts){ 0 });
    /* On a busy machine, either side may be held up for longer than the other spins. */
    for (int key = 0, silent = 0; silent < 10; key++) {
        probe_reset_counts();
        const bool is_right = gradient_is_right(model, key);
        const struct counts seen = counts;
        ck_assert(is_right);
        silent += seen.sends + seen.glances + seen.sleeping_receives + seen.polls == 0;
        ck_assert_uint_eq(seen.allocations, 0);
    }
    stop();
}
END_TEST

START_TEST(no_request_is_lost_whenever_either_side_falls_asleep) {
    start(_i, (clmath_connect_opts){ 0 });
    for (int key = 0; key < 600; key += 6) {
        usleep((useconds_t)(1200 + key));
        ck_assert(gradients_are_right(key, 5));
        pretence.clock = RACING_CLOCK;
        ck_assert(gradient_is_right(model, key + 5));
        pretence.clock = REAL_CLOCK;
    }
    stop();
}
END_TEST

START_TEST(a_window_gives_the_sockets_bits_and_statuses) {
    enum { MOST = 100 };
    static struct answer {
        double lp[MOST], grad[MOST * DIM];
        clmath_error statuses[MOST];
    } sent, shared;
    start(_i, (clmath_connect_opts){ 0 });
    for (size_t round = 0; round < 60; round++) {
        const size_t chains = round < 20 ? 1 + round % 9 : MOST - round % 2;
        const unsigned flags = round % 2 ? CLMATH_PROPTO : 0;
        double *theta = random_doubles(chains * DIM);
        theta[(chains - 1) * DIM] = round % 3 ? 0 : NAN;
        clmath_request *request;
        assert_ok(clmath_glm_submit(model, chains, theta, flags, &request, &error));
        assert_ok(clmath_glm_collect(request, sent.lp, sent.grad, sent.statuses, &error));
        ck_assert(gradient_is_right(model, 0));
        assert_ok(clmath_glm_grad_batch(model, chains, theta, flags, shared.lp, shared.grad,
                                        shared.statuses, &error));
        ck_assert_mem_eq(shared.lp, sent.lp, sizeof sent.lp);
        ck_assert_mem_eq(shared.grad, sent.grad, sizeof sent.grad);
        for (size_t i = 0; i < chains; i++) {
            ck_assert_int_eq(shared.statuses[i].code, sent.statuses[i].code);
            ck_assert_str_eq(shared.statuses[i].message, sent.statuses[i].message);
        }
        ck_assert_int_eq(shared.statuses[chains - 1].code, round % 3 ? CLMATH_OK : CLMATH_E_DOMAIN);
        free(theta);
    }
    stop();
}
END_TEST

START_TEST(outstanding_requests_mix_with_those_in_the_window) {
    start(_i, (clmath_connect_opts){ 0 });
    for (int key = 0; key < 100; key += 10) {
        clmath_request *early = submit_example(model, key), *dropped = submit_example(model, 0);
        clmath_request_discard(dropped);
        ck_assert(gradients_are_right(key + 1, 9));
        ck_assert(collects_right(early, key));
    }
    stop();
}
END_TEST

START_TEST(an_eviction_by_force_reaches_a_hot_client) {
    start(_i, (clmath_connect_opts){ 0 });
    clmath_client *other = connect_to(own.place.socket, 0);
    assert_ok(clmath_glm_evict_by_force(other, "example", 0, &error));
    ck_assert(!gradient_is_right(model, 0));
    assert_fails(error.code, CLMATH_E_NOT_FOUND, "evicted by force");
    clmath_close(other);
    stop();
}
END_TEST

START_TEST(a_request_that_timed_out_does_not_touch_the_next) {
    start(_i, (clmath_connect_opts){ .timeout = 2 });
    daemon_pause(&own);
    ck_assert(!gradient_is_right(model, 1) && error.code == CLMATH_E_TIMEOUT);
    daemon_resume(&own);
    ck_assert(gradients_are_right(2, WARM_UP));
    stop();
}
END_TEST

START_TEST(a_child_gets_a_window_of_its_own) {
    start(_i, (clmath_connect_opts){ 0 });
    const pid_t child = fork();
    if (child == 0)
        _exit(!gradients_are_right(1000, 100));
    ck_assert(gradients_are_right(0, 100));
    int status;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    while (windows(own.pid) > 1)
        usleep(2000);
    stop();
}
END_TEST

START_TEST(a_daemon_that_has_died_is_noticed) {
    start(_i, (clmath_connect_opts){ 0 });
    daemon_crash(&own);
    ck_assert(!gradient_is_right(model, 1) && error.code == CLMATH_E_CONNECTION);
    daemon_revive(&own);
    stop();
}
END_TEST

START_TEST(a_hot_client_does_not_keep_a_daemon_from_stopping) {
    start(_i, (clmath_connect_opts){ 0 });
    kill(own.pid, SIGTERM);
    while (gradient_is_right(model, 1))
        continue;
    ck_assert_int_eq(error.code, CLMATH_E_CONNECTION);
    stop();
}
END_TEST

static clmath_status bind_again(clmath_client *owner, void *context, clmath_error *err) {
    clmath_glm_unbind(bind_example(owner, "example"));
    return CLMATH_OK;
}

START_TEST(a_hot_client_outlives_a_restart) {
    start(_i, (clmath_connect_opts){ .wait_for_restart = 60, .restore = bind_again });
    daemon_crash(&own);
    daemon_revive(&own);
    ck_assert(gradients_are_right(0, WARM_UP));
    ck_assert_int_eq(windows(own.pid), 1);
    stop();
}
END_TEST

START_TEST(a_client_that_does_not_spin_uses_a_window_only_for_a_long_theta) {
    enum { CHAINS = 1000 };
    static double theta[CHAINS * DIM], lp[CHAINS], grad[CHAINS * DIM];
    start(2, (clmath_connect_opts){ .no_spin = true });
    for (int key = 0; key < WARM_UP; key++) {
        const struct theta last = example_theta(key);
        memcpy(&theta[(CHAINS - 1) * DIM], last.at, sizeof last.at);
        assert_ok(clmath_glm_grad_batch(model, CHAINS, theta, 0, lp, grad, NULL, &error));
        ck_assert(is_example_answer(key, lp[CHAINS - 1], &grad[(CHAINS - 1) * DIM]));
    }
    ck_assert_int_eq(windows(getpid()), 1);
    stop();
}
END_TEST

TCase *window_tests(void) {
    const TTest *const for_every_kind[] = {
        no_request_is_lost_whenever_either_side_falls_asleep,
        a_window_gives_the_sockets_bits_and_statuses,
        outstanding_requests_mix_with_those_in_the_window,
        a_child_gets_a_window_of_its_own,
    };
    TCase *tests = fixture_case("window");
    for (size_t i = 0; i < COUNT_OF(for_every_kind); i++)
        tcase_add_loop_test(tests, for_every_kind[i], 0, COUNT_OF(kinds));
    tcase_add_test(tests, a_gradient_makes_no_system_call_while_both_sides_spin);
    tcase_add_test(tests, an_eviction_by_force_reaches_a_hot_client);
    tcase_add_test(tests, a_request_that_timed_out_does_not_touch_the_next);
    tcase_add_test(tests, a_daemon_that_has_died_is_noticed);
    tcase_add_test(tests, a_hot_client_does_not_keep_a_daemon_from_stopping);
    tcase_add_test(tests, a_hot_client_outlives_a_restart);
    tcase_add_test(tests, a_client_that_does_not_spin_uses_a_window_only_for_a_long_theta);
    return tests;
}
