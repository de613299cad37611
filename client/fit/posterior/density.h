/* The distributions that a prior may have, with Stan's names and arguments. */
#pragma once

#include "client/common/number.h"

#include <clmath/types.h>
#include <math.h>
#include <stdbool.h>

/* Open, and perhaps infinite. */
struct bounds {
    double lower, upper;
};

/* How many are finite. */
static inline int bounds_count(struct bounds bounds) {
    return !isinf(bounds.lower) + !isinf(bounds.upper);
}

struct density {
    enum density_kind {
        DENSITY_NORMAL,
        DENSITY_STUDENT_T,
        DENSITY_CAUCHY,
        DENSITY_LOGISTIC,
        DENSITY_EXPONENTIAL,
        DENSITY_GAMMA,
        DENSITY_INV_GAMMA,
        DENSITY_LOGNORMAL,
        DENSITY_BETA,
        DENSITY_UNIFORM,
        DENSITY_FLAT,
        /* The rest cannot be chosen by name. */
        DENSITY_FUNCTION, /* flat in itself: one of the caller's functions covers it */
        DENSITY_ANY_SIZE, /* the log of the distance from its argument is a very wide normal */
    } kind;
    double arguments[3];
};

/* In the plain locale. */
clmath_status density_parse(const char *text, struct density *out, clmath_error *err);

struct density_text {
    char text[16 + 3 * sizeof(struct number_text)];
};

struct density_text density_format(const struct density *density);

bool density_equal(const struct density *a, const struct density *b);

/* The log density up to a constant. Its derivative is added to *slope. */
double density_log(const struct density *density, double x, double *slope);

struct bounds density_support(const struct density *density);

/* Those of a distribution over all real numbers, and else 0. */
double density_location(const struct density *density);
double density_scale(const struct density *density);
