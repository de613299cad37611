#include "tests/client/fixture.h"

#include <stdlib.h>

static size_t count_matrices(void) {
    clmath_matrix_info *all, *uploads;
    size_t count = 0;
    assert_ok(clmath_matrix_list(client, &all, &error));
    assert_ok(clmath_upload_list(client, &uploads, &error));
    ck_assert_ptr_null(uploads);
    for (const clmath_matrix_info *it = all; it; it = it->next)
        count++;
    clmath_matrix_list_free(all);
    return count;
}

static void assert_dense(const char *name, clmath_order order, const double *expected,
                         size_t bytes) {
    clmath_array got;
    assert_ok(clmath_matrix_get(client, name, order, &got, &error));
    ck_assert_uint_eq((size_t)(got.shape[0] * got.shape[1]) * sizeof(double), bytes);
    ck_assert(memcmp(got.data, expected, bytes) == 0);
    clmath_array_free(&got);
}

START_TEST(repeats_add_up_by_rows_and_by_columns) {
    const clmath_order order = _i ? CLMATH_ROW_MAJOR : CLMATH_COLUMN_MAJOR;
    const int32_t starts[] = { 0, 3, 3 };
    const uint8_t indices[] = { 2, 0, 2 };
    const float values[] = { 1, 5, 3 };
    clmath_sparse matrix = *CLMATH_OPTS(clmath_sparse, .rows = _i ? 2 : 3, .columns = _i ? 3 : 2,
                                        .order = order, .starts = clmath_int_vector(starts, 3),
                                        .indices = { indices, 1, CLMATH_U8, .shape = { 3 } });
    assert_ok(clmath_sparse_put(client, "counts", &matrix, NULL, &error));
    assert_dense("counts", order, (double[]){ 1, 0, 2, 0, 0, 0 }, sizeof(double[6]));

    matrix.values = (clmath_array){ values, 1, CLMATH_F32, .shape = { 3 } };
    assert_ok(clmath_sparse_put(client, "sums", &matrix, NULL, &error));
    assert_dense("sums", order, (double[]){ 5, 0, 4, 0, 0, 0 }, sizeof(double[6]));
}
END_TEST

START_TEST(the_list_tells_sparse_matrices_by_their_entries) {
    const int32_t starts[] = { 0, 0 };
    const clmath_array dense = clmath_int_vector(starts, 2);
    const clmath_sparse *empty =
        CLMATH_OPTS(clmath_sparse, .rows = 7, .columns = 1, .starts = dense,
                    .indices = clmath_int_vector(NULL, 0));
    assert_ok(clmath_matrix_put(client, "a", &dense, NULL, &error));
    assert_ok(clmath_sparse_put(client, "b", empty,
                                CLMATH_OPTS(clmath_put_opts, .share = true, .temporary = true),
                                &error));
    clmath_matrix_info *all;
    assert_ok(clmath_matrix_list(client, &all, &error));
    ck_assert_int_eq(all->entries, -1);
    ck_assert_int_eq(all->next->entries, 0);
    ck_assert(all->next->shared && all->next->temporary);
    clmath_matrix_list_free(all);
}
END_TEST

/* Each of its vectors takes several pieces. Row i has one entry, in column i % 3. */
enum { TALL = 600000 };
static int32_t tall_starts[TALL + 1], tall_indices[TALL];
static double tall_values[TALL], tall_dense[TALL * 3];

static clmath_sparse tall_matrix(void) {
    for (int32_t row = 0; row < TALL; row++) {
        tall_starts[row + 1] = row + 1;
        tall_indices[row] = row % 3;
        tall_dense[3 * row + row % 3] = tall_values[row] = 0.1 + row;
    }
    return *CLMATH_OPTS(clmath_sparse, .rows = TALL, .columns = 3, .order = CLMATH_ROW_MAJOR,
                        .starts = clmath_int_vector(tall_starts, TALL + 1),
                        .indices = clmath_int_vector(tall_indices, TALL),
                        .values = clmath_vector(tall_values, TALL));
}

static void note_progress(int64_t rows, void *context) {
    int64_t *latest = context;
    ck_assert_int_ge(rows, *latest);
    *latest = rows;
}

START_TEST(a_large_matrix_leaves_no_temporaries) {
    const clmath_sparse matrix = tall_matrix();
    int64_t rows = 0;
    const clmath_put_opts *opts =
        CLMATH_OPTS(clmath_put_opts, .progress = note_progress, .context = &rows);
    assert_ok(clmath_sparse_put(client, "x", &matrix, opts, &error));
    ck_assert_int_eq(rows, TALL);
    ck_assert_uint_eq(count_matrices(), 1);
    assert_dense("x", CLMATH_ROW_MAJOR, tall_dense, sizeof tall_dense);
}
END_TEST

START_TEST(only_a_sparse_matrix_comes_back_compressed) {
    const clmath_sparse sent = tall_matrix();
    clmath_sparse *got;
    assert_ok(clmath_sparse_put(client, "x", &sent, NULL, &error));
    assert_ok(clmath_sparse_get(client, "x", &got, &error));
    ck_assert(got->rows == TALL && got->columns == 3 && got->order == CLMATH_ROW_MAJOR);
    ck_assert(memcmp(got->starts.data, tall_starts, sizeof tall_starts) == 0);
    ck_assert(memcmp(got->indices.data, tall_indices, sizeof tall_indices) == 0);
    ck_assert(memcmp(got->values.data, sent.values.data, sizeof tall_values) == 0);
    clmath_sparse_free(got);

    assert_ok(clmath_matrix_put(client, "y", &sent.starts, NULL, &error));
    assert_fails(clmath_sparse_get(client, "y", &got, &error), CLMATH_E_INVALID, "not sparse");
}
END_TEST

START_TEST(a_large_matrix_that_is_refused_leaves_nothing) {
    const clmath_sparse matrix = tall_matrix();
    tall_indices[TALL - 1] = 3;
    assert_fails(clmath_sparse_put(client, "x", &matrix, NULL, &error), CLMATH_E_DATA,
                 "indices[599999] is 3");
    ck_assert_uint_eq(count_matrices(), 0);
    ck_assert_double_eq(counter("memory_used"), 0);
}
END_TEST

START_TEST(what_the_caller_left_out_is_named) {
    clmath_sparse matrix = tall_matrix();
    assert_fails(clmath_sparse_put(client, "x", NULL, NULL, &error), CLMATH_E_INVALID, "matrix");
    assert_fails(clmath_sparse_put(client, NULL, &matrix, NULL, &error), CLMATH_E_INVALID, "name");
    matrix.values.data = NULL;
    assert_fails(clmath_sparse_put(client, "x", &matrix, NULL, &error), CLMATH_E_INVALID, "values");
    matrix.starts = (clmath_array){ 0 };
    assert_fails(clmath_sparse_put(client, "x", &matrix, NULL, &error), CLMATH_E_INVALID, "starts");
}
END_TEST

TCase *sparse_tests(void) {
    TCase *tests = fixture_case("sparse");
    tcase_add_loop_test(tests, repeats_add_up_by_rows_and_by_columns, 0, 2);
    tcase_add_test(tests, the_list_tells_sparse_matrices_by_their_entries);
    tcase_add_test(tests, a_large_matrix_leaves_no_temporaries);
    tcase_add_test(tests, only_a_sparse_matrix_comes_back_compressed);
    tcase_add_test(tests, a_large_matrix_that_is_refused_leaves_nothing);
    tcase_add_test(tests, what_the_caller_left_out_is_named);
    return tests;
}
