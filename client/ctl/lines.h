/* Where `run` and `program` get their lines: from the arguments, a file or standard input. */
#pragma once

#include "client/ctl/arguments.h"

/* Parses the operands from `first` on, if there are any, into arguments->script. */
clmath_status lines_from_operands(struct arguments *arguments, size_t first, clmath_error *err);

/* The path "-" is standard input. Release *out with script_freep. */
clmath_status lines_from_file(const char *path, struct script **out, clmath_error *err);
