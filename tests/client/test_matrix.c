#include "proto/array.h"
#include "proto/macros.h"
#include "tests/client/fixture.h"

#include <stdlib.h>

static const clmath_array types[] = {
    { .rank = 0 },
    { .rank = 1, .shape = { 0 } },
    { .rank = 1, .shape = { 5 }, .dtype = CLMATH_I32 },
    { .rank = 1, .shape = { 700001 } },
    { .rank = 2, .shape = { 0, 3 } },
    { .rank = 2, .shape = { 2, 0 } },
    { .rank = 2, .shape = { 9, 7 } },
    { .rank = 2, .shape = { 200003, 7 }, .dtype = CLMATH_I32 },
    { .rank = 2, .shape = { 50001, 7 }, .dtype = CLMATH_C128 },
    { .rank = 2, .shape = { 300, 2000 } },  /* more parts than one sendmsg takes */
    { .rank = 2, .shape = { 19, 100000 } }, /* columns too short to be parts */
    { .rank = 2, .shape = { 3, 600000 } },  /* a row at a time */
    { .rank = 2, .shape = { 90001, 100 } }, /* more than a message holds */
};

static const char *element(const clmath_array *array, int64_t row, int64_t column) {
    const int64_t index = array->order == CLMATH_ROW_MAJOR
                              ? row * clmath_array_columns(array) + column
                              : column * clmath_array_rows(array) + row;
    return (const char *)array->data + index * clmath_dtype_size(array->dtype);
}

static void assert_rows_of(const clmath_array *part, const clmath_array *whole, int64_t first) {
    size_t differences = 0;
    for (int64_t row = 0; row < clmath_array_rows(part); row++)
        for (int64_t column = 0; column < clmath_array_columns(part); column++)
            differences += memcmp(element(part, row, column), element(whole, first + row, column),
                                  clmath_dtype_size(part->dtype)) != 0;
    ck_assert_uint_eq(differences, 0);
}

static void assert_stored(const char *name, const clmath_array *expected, clmath_order order) {
    clmath_array got;
    assert_ok(clmath_matrix_get(client, name, order, &got, &error));
    ck_assert_int_eq(got.order, order);
    ck_assert_int_eq(got.dtype, expected->dtype);
    ck_assert_str_eq(clmath_shape_text(&got).text, clmath_shape_text(expected).text);
    assert_rows_of(&got, expected, 0);
    clmath_array_free(&got);
}

static clmath_array random_matrix(int64_t rows, int64_t columns, clmath_order order) {
    return clmath_matrix(random_doubles(rows * columns), rows, columns, order);
}

START_TEST(any_array_comes_back_the_same_in_either_order) {
    clmath_array sent = types[_i / 2], type;
    sent.order = _i % 2 ? CLMATH_ROW_MAJOR : CLMATH_COLUMN_MAJOR;
    sent.data = random_doubles(clmath_array_bytes(&sent) / sizeof(double) + 1);
    assert_ok(clmath_matrix_put(client, "x", &sent, NULL, &error));
    assert_stored("x", &sent, _i % 2 ? CLMATH_COLUMN_MAJOR : CLMATH_ROW_MAJOR);
    assert_stored("x", &sent, sent.order);

    assert_ok(clmath_matrix_type(client, "x", &type, &error));
    ck_assert_str_eq(clmath_shape_text(&type).text, clmath_shape_text(&sent).text);
    ck_assert_ptr_null(type.data);
    clmath_array_free(&sent);
}
END_TEST

START_TEST(bytes_go_up_as_they_are_and_come_back_as_i32) {
    enum { HEIGHT = 500003, WIDTH = 5, COUNT = HEIGHT * WIDTH };
    const clmath_order order = _i ? CLMATH_ROW_MAJOR : CLMATH_COLUMN_MAJOR;
    static int8_t bytes[COUNT];
    static int32_t wholes[COUNT];
    for (int i = 0; i < COUNT; i++) {
        wholes[i] = i % 251 - 128;
        bytes[i] = (int8_t)wholes[i];
    }
    const clmath_array sent = { bytes, 2, CLMATH_I8, order, { HEIGHT, WIDTH } };
    assert_ok(clmath_matrix_put(client, "x", &sent, NULL, &error));
    assert_stored("x", &(clmath_array){ wholes, 2, CLMATH_I32, order, { HEIGHT, WIDTH } }, order);
}
END_TEST

START_TEST(a_name_is_taken_over_only_on_request) {
    clmath_array old = random_matrix(2, 2, CLMATH_ROW_MAJOR);
    clmath_array new = random_matrix(_i ? 400000 : 3, 2, CLMATH_ROW_MAJOR);
    assert_ok(clmath_matrix_put(client, "größe", &old, NULL, &error));
    assert_fails(clmath_matrix_put(client, "größe", &new, NULL, &error), CLMATH_E_EXISTS, "größe");
    assert_stored("größe", &old, CLMATH_ROW_MAJOR);
    assert_ok(clmath_matrix_put(client, "größe", &new,
                                CLMATH_OPTS(clmath_put_opts, .replace = true), &error));
    assert_stored("größe", &new, CLMATH_ROW_MAJOR);
    clmath_array_free(&old);
    clmath_array_free(&new);
}
END_TEST

static void note_progress(int64_t rows, void *context) {
    int64_t *seen = context;
    ck_assert_int_gt(rows, *seen);
    *seen = rows;
}

START_TEST(progress_rises_to_the_last_row) {
    clmath_array x = random_matrix(_i ? 400000 : 3, 2, CLMATH_ROW_MAJOR);
    int64_t seen = 0;
    assert_ok(clmath_matrix_put(
        client, "x", &x, CLMATH_OPTS(clmath_put_opts, .progress = note_progress, .context = &seen),
        &error));
    ck_assert_int_eq(seen, x.shape[0]);
    clmath_array_free(&x);
}
END_TEST

START_TEST(the_list_describes_each_matrix) {
    const clmath_array x = clmath_matrix(example_x, ROWS, COLUMNS, CLMATH_ROW_MAJOR);
    const clmath_array y = clmath_int_vector(example_y, ROWS);
    clmath_matrix_info *list;
    assert_ok(clmath_matrix_list(client, &list, &error));
    ck_assert_ptr_null(list);
    assert_ok(
        clmath_matrix_put(client, "y", &y, CLMATH_OPTS(clmath_put_opts, .share = true), &error));
    assert_ok(clmath_matrix_put(client, "x", &x, CLMATH_OPTS(clmath_put_opts, .temporary = true),
                                &error));

    assert_ok(clmath_matrix_list(client, &list, &error));
    ck_assert_str_eq(list->name, "x");
    ck_assert_str_eq(clmath_shape_text(&list->type).text, "a 37 by 3 matrix");
    ck_assert_int_ge(list->bytes, sizeof example_x);
    ck_assert(list->temporary && !list->shared);
    ck_assert_str_eq(list->next->name, "y");
    ck_assert_int_eq(list->next->type.dtype, CLMATH_I32);
    ck_assert(list->next->shared && !list->next->temporary);
    ck_assert_ptr_null(list->next->next);
    clmath_matrix_list_free(list);

    assert_ok(clmath_matrix_evict(client, "x", false, &error));
    assert_fails(clmath_matrix_evict(client, "x", false, &error), CLMATH_E_NOT_FOUND, "x");
}
END_TEST

START_TEST(appended_rows_appear_at_the_commit) {
    enum { TOTAL = 200, WIDTH = 3 };
    clmath_array whole = random_matrix(TOTAL, WIDTH, CLMATH_ROW_MAJOR), type;
    clmath_upload *upload;
    assert_ok(clmath_upload_begin(client, "x", &whole, NULL, &upload, &error));
    for (int64_t first = 0, count = 0; first < TOTAL; first += count++) {
        count = MIN(count, TOTAL - first);
        const clmath_array rows = clmath_matrix((const double *)whole.data + first * WIDTH, count,
                                                WIDTH, CLMATH_ROW_MAJOR);
        assert_ok(clmath_upload_append(upload, &rows, &error));
        assert_fails(clmath_matrix_type(client, "x", &type, &error), CLMATH_E_NOT_FOUND, "x");
    }
    assert_ok(clmath_upload_commit(upload, &error));
    assert_fails(clmath_upload_commit(upload, &error), CLMATH_E_INVALID, "has been committed");
    clmath_upload_free(upload);
    assert_stored("x", &whole, CLMATH_COLUMN_MAJOR);
    clmath_array_free(&whole);
}
END_TEST

START_TEST(an_aborted_upload_leaves_no_trace) {
    const clmath_array old = clmath_vector(example_x, 9), type = clmath_vector(NULL, 100000);
    clmath_upload *upload;
    assert_ok(clmath_matrix_put(client, "x", &old, NULL, &error));
    const double memory = counter("memory_used");
    assert_ok(clmath_upload_begin(client, "x", &type, CLMATH_OPTS(clmath_put_opts, .replace = true),
                                  &upload, &error));
    assert_ok(clmath_upload_append(upload, &old, &error));
    ck_assert_double_gt(counter("memory_used"), memory);
    clmath_upload_free(upload);
    await_counter("memory_used", memory);
    assert_stored("x", &old, CLMATH_COLUMN_MAJOR);
}
END_TEST

START_TEST(the_first_failure_of_an_upload_is_the_one_reported) {
    const clmath_array type = clmath_matrix(NULL, 100, 3, CLMATH_ROW_MAJOR);
    const clmath_array narrow = clmath_matrix(example_x, 1, 2, CLMATH_ROW_MAJOR);
    clmath_upload *failed, *again;
    assert_ok(clmath_upload_begin(client, "x", &type, NULL, &failed, &error));
    for (int i = 0; i < (_i ? 20 : 1); i++)
        clmath_upload_append(failed, &narrow, NULL);
    assert_fails(clmath_upload_commit(failed, &error), CLMATH_E_SHAPE, "2");

    const clmath_array rows = clmath_vector(example_x, 4);
    assert_ok(clmath_upload_begin(client, "x", &rows, NULL, &again, &error));
    clmath_upload_free(failed);
    assert_ok(clmath_upload_append(again, &rows, &error));
    assert_ok(clmath_upload_commit(again, &error));
    clmath_upload_free(again);
}
END_TEST

START_TEST(a_matrix_above_the_memory_limit_is_refused_before_any_row_is_sent) {
    const clmath_array type = clmath_matrix(NULL, 1 << 20, 1 << 10, CLMATH_ROW_MAJOR);
    clmath_upload *upload = NULL;
    assert_fails(clmath_upload_begin(client, "x", &type, NULL, &upload, &error), CLMATH_E_NO_MEMORY,
                 "8.0 GiB");
    ck_assert_ptr_null(upload);
}
END_TEST

START_TEST(any_range_of_rows_can_be_downloaded) {
    clmath_array whole = random_matrix(300000, 5, CLMATH_COLUMN_MAJOR);
    clmath_array part = random_matrix(250001, 5, _i ? CLMATH_ROW_MAJOR : CLMATH_COLUMN_MAJOR);
    void *values = (void *)part.data;
    clmath_download *download;
    assert_ok(clmath_matrix_put(client, "x", &whole, NULL, &error));
    assert_ok(clmath_download_begin(client, "x", &download, &error));
    ck_assert_int_eq(clmath_download_type(download)->shape[0], 300000);
    assert_ok(clmath_download_rows(download, 13, 250001, part.order, values, &error));
    assert_rows_of(&part, &whole, 13);
    assert_fails(clmath_download_rows(download, 299999, 2, part.order, values, &error),
                 CLMATH_E_SHAPE, "300000 rows");
    assert_fails(clmath_download_rows(download, -1, 2, part.order, values, &error), CLMATH_E_SHAPE,
                 "-1");
    clmath_download_free(download);
    clmath_array_free(&whole);
    clmath_array_free(&part);
}
END_TEST

START_TEST(a_download_notices_a_replacement_of_any_size) {
    const clmath_array old = clmath_vector(example_x, 10);
    const clmath_array new = clmath_vector(example_x + 10, _i ? 10 : 2);
    double values[5];
    clmath_download *download;
    assert_ok(clmath_matrix_put(client, "x", &old, NULL, &error));
    assert_ok(clmath_download_begin(client, "x", &download, &error));
    assert_ok(clmath_download_rows(download, 0, 5, CLMATH_ROW_MAJOR, values, &error));
    assert_ok(clmath_matrix_put(client, "x", &new, CLMATH_OPTS(clmath_put_opts, .replace = true),
                                &error));
    assert_fails(clmath_download_rows(download, 5, 5, CLMATH_ROW_MAJOR, values, &error),
                 CLMATH_E_NOT_FOUND, "was replaced");
    clmath_download_free(download);
}
END_TEST

START_TEST(mistakes_in_an_array_are_named) {
    clmath_array x = clmath_vector(NULL, 3);
    assert_fails(clmath_matrix_put(client, "x", &x, NULL, &error), CLMATH_E_INVALID, "are NULL");
    x = clmath_vector(example_x, -3);
    assert_fails(clmath_matrix_put(client, "x", &x, NULL, &error), CLMATH_E_INVALID, "size -3");
    x = clmath_matrix(example_x, INT64_MAX, INT64_MAX, CLMATH_ROW_MAJOR);
    assert_fails(clmath_matrix_put(client, "x", &x, NULL, &error), CLMATH_E_LIMIT, "2^50");
    x = clmath_vector(example_x, 3);
    assert_fails(clmath_matrix_put(client, NULL, &x, NULL, &error), CLMATH_E_INVALID, "name");
    assert_ok(clmath_matrix_put(client, "x", &x, NULL, &error));
    assert_fails(clmath_matrix_get(client, "x", 2, &x, &error), CLMATH_E_INVALID, "order");
}
END_TEST

TCase *matrix_tests(void) {
    TCase *tests = fixture_case("matrix");
    tcase_add_loop_test(tests, any_array_comes_back_the_same_in_either_order, 0,
                        2 * COUNT_OF(types));
    tcase_add_loop_test(tests, bytes_go_up_as_they_are_and_come_back_as_i32, 0, 2);
    tcase_add_loop_test(tests, a_name_is_taken_over_only_on_request, 0, 2);
    tcase_add_loop_test(tests, progress_rises_to_the_last_row, 0, 2);
    tcase_add_test(tests, the_list_describes_each_matrix);
    tcase_add_test(tests, appended_rows_appear_at_the_commit);
    tcase_add_test(tests, an_aborted_upload_leaves_no_trace);
    tcase_add_loop_test(tests, the_first_failure_of_an_upload_is_the_one_reported, 0, 2);
    tcase_add_test(tests, a_matrix_above_the_memory_limit_is_refused_before_any_row_is_sent);
    tcase_add_loop_test(tests, any_range_of_rows_can_be_downloaded, 0, 2);
    tcase_add_loop_test(tests, a_download_notices_a_replacement_of_any_size, 0, 2);
    tcase_add_test(tests, mistakes_in_an_array_are_named);
    return tests;
}
