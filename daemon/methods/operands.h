/* Operands in a message. `what` names one in a refusal, and NULL leaves it absent. */
#pragma once

#include "daemon/methods/call.h"

clmath_status operand_read(const struct call *call, const msgpack_object *object, const char *what,
                           struct operand *out, clmath_error *err);

/* Reads a field of a map, and refuses complex numbers. */
clmath_status operand_read_real(const struct call *call, const msgpack_object *map,
                                const char *name, const char *what, struct operand *out,
                                clmath_error *err);

/* The same, but it alone lets a sparse matrix through. */
clmath_status operand_read_real_or_sparse(const struct call *call, const msgpack_object *map,
                                          const char *name, const char *what, struct operand *out,
                                          clmath_error *err);

/* Reads the arguments `first` and `count` as a range among `rows` rows, which `whose` has. */
clmath_status range_read(const struct call *call, int64_t rows, const char *whose, int64_t *first,
                         int64_t *count, clmath_error *err);

/* Reads how a matrix is to be kept, but not its name. */
struct listing listing_read(const msgpack_object *arguments);
