/* A model as it is asked for, before any row is read: its formulas, and what its family needs. */
#pragma once

#include "client/fit/formula/field.h"
#include "client/fit/formula/formula.h"

/* A value by row beside y, such as trials, a bound or one that a definition declares. */
struct datum {
    const char *name;   /* as the daemon calls it */
    const char *column; /* NULL for a number */
    double number;
    enum field_role role;
    bool is_implied; /* nobody gave it, so it is the column of its name */
};

/* It points into what was given. Zero it first, and clear it even after a failure. */
struct regression {
    struct pool pool;
    clmath_formula given;
    struct formula *formulas; /* the response's, and then the parameters' */
    size_t formula_count;

    /* regression_check sets these. */
    clmath_response response;
    struct datum *data;
    size_t data_count;
};

void regression_clear(struct regression *regression);

/* Finds the faults that show without a daemon. For resident matrices, set `given` instead. */
clmath_status regression_parse(const clmath_formula *given, struct regression *out,
                               clmath_error *err);

/* Gives the families among which it has to be. Release them with clmath_family_list_free. */
clmath_status regression_ask(clmath_client *client, const struct regression *regression,
                             clmath_family_info **out, clmath_error *err);

/* Finds the faults that depend on the family. If there is such a family, the response is set even
 * after a failure. */
clmath_status regression_check(struct regression *regression, const clmath_family_info *families,
                               clmath_error *err);

static inline bool regression_has_sigma(const struct regression *regression) {
    return regression->formula_count > 0 && regression->formulas->with_sigma;
}
