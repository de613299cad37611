#include "tests/unit/suites.h"

#include <stdlib.h>

static void seed(void) {
    srand48(1);
}

int64_t random_below(int64_t bound) {
    return (int64_t)(drand48() * (double)bound);
}

static Suite *suite_of(const char *name, void (*add_tests)(TCase *tests)) {
    Suite *suite = suite_create(name);
    TCase *tests = tcase_create(name);
    tcase_set_timeout(tests, 120); /* only a hang takes so long, even under a sanitizer */
    tcase_add_checked_fixture(tests, seed, NULL);
    add_tests(tests);
    suite_add_tcase(suite, tests);
    return suite;
}

int main(void) {
    SRunner *runner = srunner_create(suite_of("frame", add_frame_tests));
    srunner_add_suite(runner, suite_of("compiler", add_compiler_tests));
    srunner_add_suite(runner, suite_of("hashmap", add_hashmap_tests));
    srunner_add_suite(runner, suite_of("host_memory", add_host_memory_tests));
    srunner_add_suite(runner, suite_of("panels", add_panel_tests));
    srunner_add_suite(runner, suite_of("plan", add_plan_tests));
    srunner_add_suite(runner, suite_of("storage", add_storage_tests));
    srunner_add_suite(runner, suite_of("syntax", add_syntax_tests));
    srunner_run_all(runner, CK_ENV);
    const int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
