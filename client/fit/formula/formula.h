/* A formula as it was written. What its names and its dot stand for depends on the data.
 *
 *     formula  = variable ["|" addition {"+" addition}] "~" [sign] summand {sign summand}
 *     addition = name "(" argument {"," argument} ")"
 *     argument = [name "="] (name | [sign] number)
 *     summand  = "0" | "1" | "offset(" name ")" | "(" effect "|" variable {":" variable} ")"
 *              | product
 *     product  = crossing {"*" crossing}
 *     crossing = atom {":" atom}
 *     atom     = variable | "." | "(" [sign] product {sign product} ")"
 *     variable = name | "factor(" name ")" */
#pragma once

#include "client/common/text.h"
#include "client/fit/formula/memory.h"

enum {
    FORMULA_MAX_BYTES = 128 << 10,
    FORMULA_MAX_COUNT = 32, /* in one model, which also shares the limit of group terms */
    FORMULA_MAX_NESTING = 32,
    FORMULA_MAX_GROUPS = 32,
    FORMULA_MAX_TERMS = 10000,
    FORMULA_MAX_DEGREE = 8, /* the variables in one interaction */
};

enum mention_role { AS_RESPONSE, AS_ADDITION, AS_PREDICTOR, AS_OFFSET, AS_SLOPE, AS_GROUP };

/* One place where a column is named. */
struct mention {
    const char *name;
    enum mention_role role;
    bool is_factor; /* it stands in factor() */
};

/* The terms of x, as a program in postfix for a stack of sets of terms. */
struct step {
    enum step_kind {
        PUSH_NOTHING,
        PUSH_VARIABLE,
        PUSH_DOT,
        ADD,      /* + */
        REMOVE,   /* - */
        INTERACT, /* : */
        CROSS,    /* * */
    } kind;
    const struct mention *variable;
};

struct group_term {
    const struct mention *slope; /* NULL for a varying intercept */
    const struct mention *parts; /* g and h in (1 | g:h) */
    size_t part_count;
};

/* A value by row that stands after the response: y | trunc(lb = 0, ub = limit) has two. */
struct addition {
    const char *function;
    const char *datum;            /* as the daemon calls it, such as "lower" */
    const struct mention *column; /* NULL for a number */
    double number;
};

struct formula {
    struct mention *mentions; /* the first is the response, or else a parameter of the family */
    size_t mention_count;
    struct addition *additions;
    size_t addition_count;
    bool with_sigma; /* as in se(s, sigma = TRUE) */
    struct step *steps;
    size_t step_count;
    struct group_term groups[FORMULA_MAX_GROUPS];
    size_t group_count;
    const struct mention *offset; /* or NULL */
    bool has_intercept;
    char *names;
};

/* Clear the formula even after a failure. */
clmath_status formula_parse(const char *text, struct formula *out, clmath_error *err);
void formula_clear(struct formula *formula);

/* The function that gives a datum after the response, such as "trunc" for "lower". */
const char *formula_function_for(const char *datum);

/* A column's name as a formula has to spell it, for a message. */
struct text_line formula_spelling(const char *name);

/* ---- The terms of x that it stands for, in R's order: by degree, and then as they arise ------ */

/* A column as a term names it: as it is, or in factor(). */
struct atom {
    uint32_t column;
    uint32_t is_factor; /* no bool, since padding would be hashed */
};

/* Atoms are numbered as the formula first names them. A term's are in that order, and the
 * entries beyond its degree are zero. */
struct term {
    uint32_t degree;
    uint32_t atoms[FORMULA_MAX_DEGREE];
};

struct terms {
    struct term *items;
    size_t count;
    struct dictionary atoms; /* of struct atom, also those that no term is left with */
};

/* `named` has the column of each of the formula's mentions, and `dot` those that '.' stands for.
 * Clear the terms even after a failure. */
clmath_status terms_expand(const struct formula *formula, const size_t *named, const size_t *dot,
                           size_t dot_count, struct terms *out, clmath_error *err);
void terms_clear(struct terms *terms);

/* Whether the rest of a term, without its atom at `place`, is empty or lies within an earlier
 * term. A factor then leaves out its first level. */
bool terms_have_margin(const struct terms *terms, size_t term, size_t place);
