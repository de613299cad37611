/* The columns that were picked from a file, in the order in which they were asked for. */
#pragma once

#include <clmath/types.h>
#include <stdbool.h>
#include <stddef.h>

struct columns {
    size_t *indices; /* from 0 */
    size_t count;
};

clmath_status columns_allocate(struct columns *columns, size_t count, clmath_error *err);
void columns_clear(struct columns *columns);

bool columns_include(const struct columns *columns, size_t index);

/* Where a file has no names, columns go by numbers that count from 1. */
bool columns_parse_number(const char *name, size_t *index);
clmath_status columns_check_number(size_t index, size_t width, clmath_error *err);
