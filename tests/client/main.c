#include "tests/client/fixture.h"

#include <err.h>
#include <signal.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc != 3)
        errx(2, "usage: test-client CLMATHD KERNEL_CACHE");
    daemon_program = argv[1];
    setenv("POCL_CACHE_DIR", argv[2], false);
    signal(SIGPIPE, SIG_DFL); /* so that one from the library would end its test */
    daemon_start(&shared_daemon);

    Suite *suite = suite_create("client");
    suite_add_tcase(suite, connection_tests());
    suite_add_tcase(suite, matrix_tests());
    suite_add_tcase(suite, sparse_tests());
    suite_add_tcase(suite, glm_tests());
    suite_add_tcase(suite, gradient_tests());
    suite_add_tcase(suite, terms_tests());
    suite_add_tcase(suite, predictor_tests());
    suite_add_tcase(suite, run_tests());
    suite_add_tcase(suite, program_tests());
    suite_add_tcase(suite, stack_tests());
    suite_add_tcase(suite, cost_tests());
    suite_add_tcase(suite, timeout_tests());
    suite_add_tcase(suite, fork_tests());
    suite_add_tcase(suite, placement_tests());
    suite_add_tcase(suite, reconnection_tests());
    suite_add_tcase(suite, restart_tests());
    suite_add_tcase(suite, window_tests());
    suite_add_tcase(suite, wire_tests());

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    const int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    if (!daemon_stop(&shared_daemon, SIGTERM))
        errx(1, "clmathd did not exit with status 0");
    return failures > 0;
}
