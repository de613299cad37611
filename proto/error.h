/* A failure is described once, where it starts, and passed up. */
#pragma once

#include <clmath/types.h>
#include <stddef.h>

/* Fills *err, unless it is NULL. The format's arguments may point into *err. */
__attribute__((format(printf, 3, 4))) void clmath_describe(clmath_error *err, clmath_status code,
                                                           const char *format, ...);

/* Describes a failure and yields its code. A macro, so that analysers see that it is not OK. */
#define clmath_fail(err, code, ...) (clmath_describe((err), (code), __VA_ARGS__), (code))

/* Returns from the calling function if the call fails. */
#define CLMATH_TRY(call)                                                                           \
    do {                                                                                           \
        const clmath_status tried_ = (call);                                                       \
        if (tried_ != CLMATH_OK)                                                                   \
            return tried_;                                                                         \
    } while (0)

/* The code's name on the wire, such as "not_found". */
const char *clmath_code_name(clmath_status code);

/* A name that this release does not know is CLMATH_E_PROTOCOL. */
clmath_status clmath_code_from_name(const char *name, size_t length);
