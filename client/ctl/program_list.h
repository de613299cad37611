/* The part of `list` that shows programs. */
#pragma once

#include <clmath/dense.h>

clmath_status program_list_print_json(const clmath_program_info *first, clmath_error *err);

/* A program has a line for each of its names. */
void program_list_print_table(const clmath_program_info *first);
