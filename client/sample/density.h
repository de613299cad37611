/* The distributions that a prior may have, with Stan's names and arguments. */
#pragma once

#include <clmath/types.h>
#include <stdbool.h>
#include <stdio.h>

enum density_kind {
    DENSITY_FLAT,
    DENSITY_NORMAL,
    DENSITY_STUDENT_T,
    DENSITY_CAUCHY,
    DENSITY_EXPONENTIAL,
    DENSITY_GAMMA,
};

struct density {
    enum density_kind kind;
    double arguments[3];
};

/* Reads text such as "student_t(3, 0, 2.5)" or "flat". */
clmath_status density_parse(const char *text, struct density *out, clmath_error *err);
void density_print(const struct density *density, FILE *stream);

bool density_equal(const struct density *a, const struct density *b);

/* Whether it allows positive values only. */
bool density_is_positive(const struct density *density);

/* The log density up to a constant. Its derivative is added to *slope. */
double density_log(const struct density *density, double x, double *slope);
