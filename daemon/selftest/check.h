/* The checks of the self-test: requests, and what is known of their results.
 * tests/support/known_values.py writes the table, and makes up the same arrays in NumPy. */
#pragma once

#include "daemon/common.h"

enum item_kind {
    ITEM_TEXT = 1,
    ITEM_NUMBER,
    ITEM_TRUE,
    ITEM_MAP,
    ITEM_LIST,
    ITEM_MODEL,     /* that the check has bound */
    ITEM_PLACEMENT, /* that is being checked */

    /* Arrays of values from `low` to `high`, which follow from the key. */
    ITEM_REALS,
    ITEM_COMPLEX,
    ITEM_WHOLES,   /* below `high` */
    ITEM_RISING,   /* down each column */
    ITEM_DEFINITE, /* symmetric, with the number of rows added to the diagonal */
};

/* A part of a request. */
struct item {
    enum item_kind kind;
    const char *key; /* NULL in a list */
    double low, high;
    int64_t shape[3]; /* ends at the first zero */
    const char *text;
    const struct item *items; /* end with an empty one */
};

/* A result is too long to list. So its values, in row-major order, are summed with uneven weights.
 */
struct known {
    const char *name;
    int64_t count;
    double sum, magnitude; /* of the weighted values, and of their absolute values */
};

struct exchange {
    const char *method;
    const struct item *arguments;
    const struct known *results; /* end with an empty one */
};

enum { MOST_EXCHANGES = 6 };

struct check {
    const char *name;
    bool is_placed; /* it runs once on the device, and once on the host */
    struct exchange exchanges[MOST_EXCHANGES + 1];
};

/* Ends with a NULL name. */
extern const struct check checks[];

/* Evenly spread from 0 to 1. */
static inline double scatter(uint32_t seed, uint64_t index) {
    uint64_t bits = (((uint64_t)seed << 32) + index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 31) * 0xbf58476d1ce4e5b9;
    return (double)(bits >> 32) * 0x1p-32;
}
