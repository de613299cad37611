/* The operands that linear algebra can take. `what` names one in a refusal. */
#pragma once

#include "daemon/methods/call.h"

/* Clear *out even after a failure. */
clmath_status input_read(const struct call *call, const msgpack_object *object, const char *what,
                         struct operand *out, clmath_error *err);

clmath_status input_check_type(const clmath_array *type, const char *what, clmath_error *err);

/* Refuses a matrix that spans several buffers. */
clmath_status input_check_matrix(const struct call *call, const struct matrix *matrix,
                                 const char *what, clmath_error *err);
