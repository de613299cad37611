/* The types that real values are stored in. A type holds a double only if it gives back the same
 * bits, so no integer type holds -0.0. Encoded values need not be aligned. */
#pragma once

#include "kernels/panel.h"

#include <clmath/types.h>
#include <stdbool.h>

struct storage_type {
    const char *name; /* in OpenCL C */
    clmath_dtype dtype;
    void (*encode)(const double *from, int64_t count, void *to);
    void (*decode)(const void *from, int64_t count, double *to);
};

extern const struct storage_type storage_types[STORAGE_TYPES];

/* For a real dtype. */
enum storage storage_of_dtype(clmath_dtype dtype);

/* A bit for each type. AS_F64 is in every set. */
typedef uint8_t storage_set;
enum { ONLY_DOUBLES = 1 << AS_F64, ANY_STORAGE = (1 << STORAGE_TYPES) - 1 };

/* Those of the set that hold all these values. Start with ANY_STORAGE. */
storage_set storage_narrow_down(storage_set set, const double *values, int64_t count);

/* A set of all types for each column. Free the array. */
clmath_status storage_sets_new(int64_t columns, storage_set **out, clmath_error *err);

/* Narrows down each column's set by its values in `count` panels of doubles. */
void storage_sets_narrow_down(storage_set *sets, int64_t columns, const double *panels,
                              int64_t count);

/* The smallest. Unsigned comes before signed, and AS_F32 before AS_I32. */
enum storage storage_best(storage_set set);

/* The type has to hold the values. The two places do not overlap. */
static inline void storage_encode(enum storage type, const double *from, int64_t count, void *to) {
    storage_types[type].encode(from, count, to);
}

static inline void storage_decode(enum storage type, const void *from, int64_t count, double *to) {
    storage_types[type].decode(from, count, to);
}

/* The form of a panel with so many columns of each type. */
struct panel_form panel_form_of(const int counts[STORAGE_TYPES]);

static inline int64_t wide_row_bytes(int64_t columns) {
    return columns * (int64_t)sizeof(double);
}

static inline bool panel_form_is_all(const struct panel_form *form, enum storage type) {
    return form->first[type + 1] - form->first[type] == form->first[STORAGE_TYPES];
}

/* That of the column at a place. */
static inline enum storage panel_form_type(const struct panel_form *form, int place) {
    enum storage type = AS_F64;
    while (type < STORAGE_TYPES - 1 && place >= form->first[type + 1])
        type++;
    return type;
}
