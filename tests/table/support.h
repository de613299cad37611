/* Reads a file's contents through the table reader, and gives the outcome as text. */
#pragma once

#include "client/table/table.h"

#include <check.h>

Suite *number_suite(void), *text_suite(void), *splitter_suite(void);
Suite *csv_suite(void), *json_suite(void), *npy_suite(void), *totals_suite(void);
Suite *matrix_market_suite(void);

/* Fills in table_options.columns and its count. */
#define COLUMNS(...)                                                                               \
    .columns = (const char *const[]){ __VA_ARGS__ },                                               \
    .column_count = sizeof((const char *const[]){ __VA_ARGS__ }) / sizeof(const char *)

struct example {
    const char *contents;
    const char *expected; /* the values, or a part of the message */
    struct table_options options;
};

/* Values read as "7", "[1 2]" or "[(1 2) (3 4)]", followed by any warning, or as "sparse (1 0)".
 * A failure reads as "refused: " and its message. */
struct outcome {
    char text[1024];
};

/* Checks that a pipe and a file give the same outcome. */
struct outcome outcome_of(const void *bytes, size_t size, const struct table_options *options);

void assert_reads(const struct example *example);
void assert_refused(struct outcome outcome, const char *cause);
void assert_refuses(const struct example *example);

/* Opens the bytes as a file, which has to succeed. */
struct table open_table(const void *bytes, size_t size, const struct table_options *options);

/* A seeded generator: splitmix64. */
uint64_t next_random(uint64_t *state);

Suite *suite_of(const char *name, TCase *tests);
