#include "tests/table/support.h"

#include "client/common/number.h"
#include "proto/array.h"
#include "proto/error.h"
#include "proto/memory.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static int file_with(const void *bytes, size_t size) {
    const int fd = memfd_create("table", 0);
    ck_assert_int_eq(write(fd, bytes, size), size);
    return fd;
}

static int pipe_with(const void *bytes, size_t size) {
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    ck_assert_int_eq(write(ends[1], bytes, size), size);
    close(ends[1]);
    return ends[0];
}

/* Takes the descriptor. */
static clmath_status open_descriptor(int fd, const struct table_options *options, struct table *out,
                                     clmath_error *err) {
    static char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", fd);
    const clmath_status status = table_open(out, path, options, err);
    close(fd);
    return status;
}

struct table open_table(const void *bytes, size_t size, const struct table_options *options) {
    struct table table;
    clmath_error err = { 0 };
    const clmath_status status = open_descriptor(file_with(bytes, size), options, &table, &err);
    ck_assert_msg(status == CLMATH_OK, "%s", err.message);
    return table;
}

static void print_block(FILE *out, const clmath_array *block) {
    const int64_t rows = clmath_array_rows(block), columns = clmath_array_columns(block);
    for (int64_t row = 0; row < rows && row < (int64_t)sizeof(struct outcome); row++) {
        fprintf(out, "%s%s", row > 0 ? " " : "", block->rank == 2 ? "(" : "");
        for (int64_t column = 0; column < columns; column++) {
            const int64_t at =
                block->order == CLMATH_ROW_MAJOR ? row * columns + column : column * rows + row;
            fprintf(out, "%s%s", column > 0 ? " " : "",
                    number_format(((const double *)block->data)[at]).text);
        }
        fputs(block->rank == 2 ? ")" : "", out);
    }
}

/* As a dense one would be. */
static void print_sparse(FILE *out, const clmath_sparse *sparse) {
    const int32_t *starts = sparse->starts.data, *rows = sparse->indices.data;
    const double *values = sparse->values.data;
    double dense[64] = { 0 };
    ck_assert_int_le(sparse->rows * sparse->columns, COUNT_OF(dense));
    for (int64_t column = 0; column < sparse->columns; column++)
        for (int32_t at = starts[column]; at < starts[column + 1]; at++)
            dense[column * sparse->rows + rows[at]] += values ? values[at] : 1;
    const clmath_array block = clmath_matrix(dense, sparse->rows, sparse->columns, sparse->order);
    fputs("sparse ", out);
    print_block(out, &block);
}

static clmath_status print_table(FILE *out, int fd, const struct table_options *options,
                                 clmath_error *err) {
    CLMATH_CLEANUP(table_clear) struct table table = { 0 };
    CLMATH_TRY(open_descriptor(fd, options, &table, err));
    if (table_is_sparse(&table))
        print_sparse(out, &table.sparse);
    fputs(table.shape.rank > 0 ? "[" : "", out);
    while (table_has_more(&table)) {
        clmath_array block;
        CLMATH_TRY(table_next(&table, &block, err));
        print_block(out, &block);
    }
    fputs(table.shape.rank > 0 ? "]" : "", out);
    fputs(table.warning.text, out);
    return CLMATH_OK;
}

static struct outcome read_descriptor(int fd, const struct table_options *options) {
    struct outcome outcome = { "" };
    clmath_error err;
    FILE *out = fmemopen(outcome.text, sizeof outcome.text - 1, "w");
    const clmath_status status = print_table(out, fd, options, &err);
    fclose(out);
    if (status != CLMATH_OK)
        snprintf(outcome.text, sizeof outcome.text, "refused%s", strchr(err.message, ':'));
    return outcome;
}

struct outcome outcome_of(const void *bytes, size_t size, const struct table_options *options) {
    const struct outcome from_file = read_descriptor(file_with(bytes, size), options);
    if (size <= PIPE_BUF) {
        const struct outcome from_pipe = read_descriptor(pipe_with(bytes, size), options);
        ck_assert_str_eq(from_pipe.text, from_file.text);
    }
    ck_assert_ptr_null(strchr(from_file.text, '\n'));
    return from_file;
}

void assert_reads(const struct example *example) {
    const struct outcome outcome =
        outcome_of(example->contents, strlen(example->contents), &example->options);
    ck_assert_str_eq(outcome.text, example->expected);
}

void assert_refused(struct outcome outcome, const char *cause) {
    ck_assert_msg(strstr(outcome.text, "refused") == outcome.text && strstr(outcome.text, cause),
                  "expected a refusal with \"%s\", but got: %s", cause, outcome.text);
}

void assert_refuses(const struct example *example) {
    assert_refused(outcome_of(example->contents, strlen(example->contents), &example->options),
                   example->expected);
}

uint64_t next_random(uint64_t *state) {
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

Suite *suite_of(const char *name, TCase *tests) {
    Suite *suite = suite_create(name);
    tcase_set_timeout(tests, 120); /* only a hang takes so long, even under a sanitizer */
    suite_add_tcase(suite, tests);
    return suite;
}
