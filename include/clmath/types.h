/* The errors and arrays that pass between a program and clmathd. */
#ifndef CLMATH_TYPES_H
#define CLMATH_TYPES_H

#include <stdint.h>

typedef enum {
    CLMATH_OK = 0,
    CLMATH_E_DOMAIN = 1,      /* a bad parameter value: reject the proposal and go on */
    CLMATH_E_DATA = 2,        /* a bad value in the data */
    CLMATH_E_SHAPE = 3,       /* sizes that do not fit */
    CLMATH_E_INVALID = 4,     /* an argument that is unknown, missing or of the wrong kind */
    CLMATH_E_NOT_FOUND = 5,   /* no matrix or model of that name or number */
    CLMATH_E_EXISTS = 6,      /* the name is taken */
    CLMATH_E_BUSY = 7,        /* in use */
    CLMATH_E_NO_MEMORY = 8,   /* on the device, in the daemon or in this process */
    CLMATH_E_LIMIT = 9,       /* past a stated limit */
    CLMATH_E_DENIED = 10,     /* it belongs to another user */
    CLMATH_E_DEVICE = 11,     /* OpenCL failed */
    CLMATH_E_PROTOCOL = 12,   /* a message that cannot be read */
    CLMATH_E_CONNECTION = 13, /* no daemon, or it went away */
    CLMATH_E_TIMEOUT = 14,    /* no reply in the time allowed */
} clmath_status;

typedef struct {
    clmath_status code;
    char message[508]; /* one line of UTF-8 that names the cause */
} clmath_error;

typedef enum {
    CLMATH_F64 = 0,  /* double */
    CLMATH_I32 = 1,  /* int32_t */
    CLMATH_C128 = 2, /* two doubles: real, imaginary */
    /* These only go up. The daemon takes the first for CLMATH_F64 and the others for CLMATH_I32. */
    CLMATH_F32 = 3, /* float */
    CLMATH_I8 = 4,  /* int8_t */
    CLMATH_U8 = 5,  /* uint8_t */
    CLMATH_I16 = 6, /* int16_t */
    CLMATH_U16 = 7, /* uint16_t */
} clmath_dtype;

typedef enum {
    CLMATH_COLUMN_MAJOR = 0, /* as in Stan, Eigen, R and Fortran */
    CLMATH_ROW_MAJOR = 1,    /* as in C and NumPy */
} clmath_order;

#define CLMATH_MAX_RANK 3

/* A view of contiguous values, which it does not own. Rank 0 is a number, 1 a vector and 2 a
 * matrix. Entries of shape beyond the rank are ignored. */
typedef struct {
    const void *data;
    int rank;
    clmath_dtype dtype;
    clmath_order order;
    int64_t shape[CLMATH_MAX_RANK];
} clmath_array;

#endif
