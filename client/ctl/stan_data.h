/* The data of a Stan program that calls a model or a stored program: its number, under its name,
 * and its sizes. */
#pragma once

#include "client/cli/output.h"

#include <clmath/dense.h>

/* The names of the sizes, as extended regular expressions. */
#define MODEL_SIZES "^([NKCJ]|J_[0-9]+)$"
#define PROGRAM_SIZES "^D$"

/* Whether a Stan program can declare a variable of this name beside the sizes. */
clmath_status stan_data_check_name(const char *name, const char *sizes, clmath_error *err);

/* These commit the output. A file that holds something else is kept, unless `replace` is set. */
clmath_status stan_data_write(struct output *output, const char *name,
                              const clmath_model_info *model, bool replace, clmath_error *err);
clmath_status stan_data_write_program(struct output *output, const char *name,
                                      const clmath_program_info *program, bool replace,
                                      clmath_error *err);

/* The line that lets a program pass this model's parameters one by one. */
void stan_data_print_declaration(const clmath_model_info *model);
