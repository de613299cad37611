#include "tests/table/support.h"

#include <locale.h>
#include <stdlib.h>

int main(void) {
    setlocale(LC_CTYPE, "C.UTF-8");
    SRunner *runner = srunner_create(number_suite());
    srunner_add_suite(runner, text_suite());
    srunner_add_suite(runner, splitter_suite());
    srunner_add_suite(runner, csv_suite());
    srunner_add_suite(runner, totals_suite());
    srunner_add_suite(runner, json_suite());
    srunner_add_suite(runner, npy_suite());
    srunner_add_suite(runner, matrix_market_suite());
    srunner_run_all(runner, CK_ENV);
    const int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
