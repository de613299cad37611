#include "daemon/common.h"
#include "daemon/store/panels.h"
#include "proto/array.h"
#include "tests/unit/suites.h"

enum { MOST_ROWS = 40, MOST_COLUMNS = 5, ROOM = 2 * MOST_ROWS * MOST_COLUMNS * 16 + 1 };

/* Some rows of an array, and their place among panels. */
struct trial {
    clmath_array array;
    int64_t first, count, panel_row;
};

static void scramble(char *bytes) {
    for (int i = 0; i < ROOM; i++)
        bytes[i] = (char)random_below(256);
}

/* The data are not aligned, like those of a message. */
static struct trial random_trial(const char *room) {
    struct trial it = {
        .array = { .dtype = (clmath_dtype)ONE_OF(CLMATH_F64, CLMATH_I32, CLMATH_C128, CLMATH_U8,
                                                 CLMATH_I16),
                   .order = ONE_OF(CLMATH_COLUMN_MAJOR, CLMATH_ROW_MAJOR),
                   .rank = (int)ONE_OF(0, 1, 2, 2, 2),
                   .shape = { random_below(MOST_ROWS), random_below(MOST_COLUMNS + 1) },
                   .data = room + 1 },
        .panel_row = random_below(3 * PANEL_ROWS),
    };
    it.first = random_below(clmath_array_rows(&it.array));
    it.count = random_below(clmath_array_rows(&it.array) - it.first + 1);
    return it;
}

static void copy_one_by_one(const struct trial *it, char *data, char *panels, bool into_panels) {
    const int64_t rows = clmath_array_rows(&it->array), columns = clmath_array_columns(&it->array);
    const size_t size = clmath_dtype_size(it->array.dtype);
    for (int64_t i = 0; i < it->count; i++)
        for (int64_t column = 0; column < columns; column++) {
            const int64_t row = it->first + i;
            const int64_t index =
                it->array.order == CLMATH_ROW_MAJOR ? row * columns + column : column * rows + row;
            char *in_array = data + size * index;
            char *in_panel = panels + size * panel_index(it->panel_row + i, column, columns);
            memcpy(into_panels ? in_panel : in_array, into_panels ? in_array : in_panel, size);
        }
}

START_TEST(a_panel_holds_eight_rows_column_by_column) {
    const int32_t rows[9][2] = { { 1, -1 }, { 2, -2 }, [7] = { 8, -8 }, { 9, -9 } };
    const int32_t expected[32] = { 1, 2, [7] = 8, -1, -2, [15] = -8, 9, [24] = -9 };
    const clmath_array array = {
        .dtype = CLMATH_I32, .order = CLMATH_ROW_MAJOR, .rank = 2, .shape = { 9, 2 }, .data = rows
    };
    int32_t panels[32] = { 0 };
    panels_pack(&array, 0, 9, panels, 0);
    ck_assert_mem_eq(panels, expected, sizeof expected);
}
END_TEST

START_TEST(packing_writes_the_chosen_rows_and_nothing_else) {
    char room[ROOM], panels[ROOM], expected[ROOM];
    scramble(room);
    for (int trial = 0; trial < 3000; trial++) {
        const struct trial it = random_trial(room);
        memcpy(expected, memset(panels, '.', ROOM), ROOM);
        copy_one_by_one(&it, room + 1, expected, true);
        panels_pack(&it.array, it.first, it.count, panels, it.panel_row);
        ck_assert_msg(memcmp(panels, expected, ROOM) == 0, "trial %d differs", trial);
    }
}
END_TEST

START_TEST(unpacking_writes_the_chosen_rows_and_nothing_else) {
    char room[ROOM], panels[ROOM], expected[ROOM];
    scramble(panels);
    for (int trial = 0; trial < 3000; trial++) {
        memcpy(expected, memset(room, '.', ROOM), ROOM);
        const struct trial it = random_trial(room);
        copy_one_by_one(&it, expected + 1, panels, false);
        panels_unpack(panels, it.panel_row, &it.array, it.first, it.count);
        ck_assert_msg(memcmp(room, expected, ROOM) == 0, "trial %d differs", trial);
    }
}
END_TEST

START_TEST(indices_go_beyond_32_bits) {
    ck_assert_int_eq(panel_index(4000000001, 2, 3), 12000000017);
}
END_TEST

void add_panel_tests(TCase *tests) {
    tcase_add_test(tests, a_panel_holds_eight_rows_column_by_column);
    tcase_add_test(tests, packing_writes_the_chosen_rows_and_nothing_else);
    tcase_add_test(tests, unpacking_writes_the_chosen_rows_and_nothing_else);
    tcase_add_test(tests, indices_go_beyond_32_bits);
}
