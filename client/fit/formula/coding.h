/* The coding as a value. The columns of x are those of R's model.matrix with treatment contrasts: a
 * term has one for each combination of its factors' levels, of which the first's vary fastest. */
#pragma once

#include "client/fit/formula/field.h"
#include "client/fit/formula/formula.h"

#define NO_VARIABLE SIZE_MAX
enum { RESPONSE_VARIABLE = 0 };

struct coded_term {
    size_t predictor;
    size_t degree;
    struct term_part {
        size_t variable;
        size_t skipped; /* 1 where a factor leaves out its first level */
        size_t width;
    } parts[FORMULA_MAX_DEGREE];
    size_t width;
};

struct clmath_coding {
    struct pool pool; /* of all that it points to */
    clmath_labels labels;
    const char *family; /* NULL for a definition, which is among the labels */
    clmath_response response;
    bool with_sigma;

    struct variable *variables; /* none if it has nothing but labels */
    size_t variable_count;
    struct coded_datum {
        const char *name; /* as the daemon calls it, such as "weights" or "lower" */
        size_t variable;  /* NO_VARIABLE for a number */
        double number;
    } * data;
    size_t data_count;

    /* One for each formula. The groups and the terms are in their order. */
    struct coded_predictor {
        const char *parameter; /* NULL for the first */
        bool has_intercept;    /* or cut points, which do its work */
        size_t offset;         /* a variable, or NO_VARIABLE */
    } predictors[FORMULA_MAX_COUNT];
    size_t predictor_count;
    struct coded_group {
        size_t level, z, predictor;
    } groups[FORMULA_MAX_GROUPS];
    size_t group_count;
    struct coded_term *terms;
    size_t term_count;
};
DEFINE_CLEANUP(clmath_coding, clmath_coding_free)

/* Derives the widths from the rest, and all labels but the texts that were given and the warnings.
 */
clmath_status coding_finish(clmath_coding *coding, clmath_error *err);

/* NULL if it has none of that name. */
const struct coded_datum *coding_datum(const clmath_coding *coding, const char *name);

/* What a message calls a family. */
static inline const char *family_words(const char *name) {
    return name ? name : "the family's definition";
}
