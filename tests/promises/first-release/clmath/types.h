/* A copy of the first release's header. It never changes. */

#ifndef CLMATH_TYPES_H
#define CLMATH_TYPES_H

#include <stdint.h>

typedef enum {
    CLMATH_OK = 0,
    CLMATH_E_DOMAIN = 1,
    CLMATH_E_DATA = 2,
    CLMATH_E_SHAPE = 3,
    CLMATH_E_INVALID = 4,
    CLMATH_E_NOT_FOUND = 5,
    CLMATH_E_EXISTS = 6,
    CLMATH_E_BUSY = 7,
    CLMATH_E_NO_MEMORY = 8,
    CLMATH_E_LIMIT = 9,
    CLMATH_E_DENIED = 10,
    CLMATH_E_DEVICE = 11,
    CLMATH_E_PROTOCOL = 12,
    CLMATH_E_CONNECTION = 13,
    CLMATH_E_TIMEOUT = 14,
} clmath_status;

typedef struct {
    clmath_status code;
    char message[508];
} clmath_error;

typedef enum {
    CLMATH_F64 = 0,
    CLMATH_I32 = 1,
    CLMATH_C128 = 2,
} clmath_dtype;

typedef enum {
    CLMATH_COLUMN_MAJOR = 0,
    CLMATH_ROW_MAJOR = 1,
} clmath_order;

#define CLMATH_MAX_RANK 3

typedef struct {
    const void *data;
    int rank;
    clmath_dtype dtype;
    clmath_order order;
    int64_t shape[CLMATH_MAX_RANK];
} clmath_array;

#endif
