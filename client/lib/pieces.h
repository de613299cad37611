/* Large arrays travel as pieces: blocks of whole rows. */
#pragma once

#include <clmath/types.h>
#include <stddef.h>

size_t clmath_row_bytes(const clmath_array *array);

/* The most rows that a piece of this array should have. */
int64_t clmath_piece_rows(const clmath_array *array);

/* Gives an array of checked shape its data, which clmath_array_free releases. */
clmath_status clmath_array_allocate(clmath_array *array, clmath_error *err);

/* Copies a piece of a reply, which has to be `count` rows like those of `whole`, to row `at` on. */
clmath_status clmath_place_piece(const clmath_array *piece, int64_t count, clmath_array *whole,
                                 int64_t at, clmath_error *err);
