#pragma once

#include "client/table/text.h"

#include <clmath/types.h>
#include <stdio.h>

/* One line, whatever the names and paths in the message hold. */
static inline void report_failure(const clmath_error *err) {
    fprintf(stderr, "clmath-ctl: %s\n", text_line(err->message).text);
}
