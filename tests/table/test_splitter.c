#include "client/table/splitter.h"
#include "proto/cleanup.h"
#include "tests/table/support.h"

#include <stdio.h>
#include <string.h>

enum { TRIALS = 3000 };

static struct outcome cells_of(const char *line, const char *last_cell, char separator) {
    struct outcome out = { "" };
    char text[40];
    const int length = snprintf(text, sizeof text, "%s%c%s", line, separator, last_cell);
    struct input input = { .buffer = text, .end = (size_t)length, .ended = true };
    CLMATH_CLEANUP(splitter_clear) struct splitter splitter;
    splitter_init(&splitter, &input, separator, 0);
    const struct record *record;
    if (splitter_next(&splitter, &record, NULL) != CLMATH_OK)
        return (struct outcome){ "refused" };
    char *at = out.text;
    for (size_t column = 0; column + 1 < record->count; column++)
        at = stpcpy(stpcpy(at, record_cell(record, column)), "|");
    return out;
}

/* The doubled quote in the last cell sends a line to libcsv. */
START_TEST(a_line_that_is_cut_has_the_cells_that_libcsv_gives) {
    const char separator = ",\t "[_i];
    uint64_t seed = 1;
    for (int trial = 0; trial < TRIALS; trial++) {
        char line[12] = "";
        for (size_t i = next_random(&seed) % sizeof line; i-- > 0;)
            line[i] = "a,\t \""[next_random(&seed) % 5];
        const struct outcome plain = cells_of(line, "z", separator);
        if (strcmp(plain.text, "refused") == 0)
            continue; /* by libcsv itself; the last cell would close an open quote */
        const struct outcome quoted = cells_of(line, "\"z\"\"\"", separator);
        ck_assert_str_eq(plain.text, quoted.text);
    }
}
END_TEST

Suite *splitter_suite(void) {
    TCase *tests = tcase_create("splitter");
    tcase_add_loop_test(tests, a_line_that_is_cut_has_the_cells_that_libcsv_gives, 0, 3);
    return suite_of("splitter", tests);
}
