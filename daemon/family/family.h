/* The description of each family. Its row function is in kernels/families/NAME.cl, or else the
 * daemon writes one from a definition: see variant.h. */
#pragma once

#include "daemon/common.h"
#include "kernels/skeletons/pass.h"

#include <math.h>
#include <stdio.h>

enum { MOST_PREDICTORS = 16 };

/* From here on, a double no longer tells which whole number was meant. */
#define TOO_MANY 0x1p53

/* What some values have to be. */
struct rule {
    const char *must_be;
    double lower, upper; /* both are outside */
    bool is_whole;
    const char *if_finite; /* optional: what a value that is known to be finite must be */
    bool may_be_infinite;
};

extern const struct rule any_finite, from_zero;

static inline bool rule_accepts(const struct rule *rule, double value) {
    if (value > rule->lower && value < rule->upper)
        return !rule->is_whole || value == (double)(int64_t)value;
    return rule->may_be_infinite && isinf(value);
}

/* The link of a predictor for such values. */
const char *rule_link(const struct rule *rule);

/* What a block of theta is to the model. Clients choose priors and first guesses by it. */
enum role {
    ROLE_INTERCEPT,
    ROLE_COEFFICIENTS,
    ROLE_GROUP_TERM,
    ROLE_CUTS,
    ROLE_SCALE,
    ROLE_PRECISION,
    ROLE_DEGREES,
    ROLE_PROBABILITY,
    ROLE_LOG_SCALE,
    ROLE_OTHER,
};
const char *role_name(enum role role);

enum classes {
    NO_CLASSES,
    UNORDERED_CLASSES, /* each has its own predictor, and a column in all that makes one up */
    ORDERED_CLASSES,   /* cut points lie between them, in place of the intercept */
};

struct response {
    const char *kind;
    const struct rule *rule;
    enum classes classes; /* whose number bounds y */
    bool is_out_of_data;  /* the first further data column bounds y */
    /* Optional: a last data column, to do at bind time what would else be done in every pass. */
    double (*derive)(double y);
    const char *derived; /* the same in the language of definitions, where y is a */
};

struct data_column {
    const char *name;
    const struct rule *rule;
};

/* What some families take, beside the data that they need. */
enum { CENSORING, LOWER_BOUND, UPPER_BOUND, KNOWN_SE, OPTIONAL_DATA };
enum { BOUNDS = 1 << CENSORING | 1 << LOWER_BOUND | 1 << UPPER_BOUND };
extern const struct data_column optional_data[OPTIONAL_DATA];

struct parameter {
    const char *name;
    enum role role;
    const struct rule *rule;
};

struct predictor {
    const char *name, *link;
    struct parameter of; /* for all but the first */
};

/* What a family has whose row function the daemon wrote. It runs only on the device, and the
 * host adds no more than a constant_term to its lp, with or without propto. */
struct written {
    int references; /* counted on the loop */
    char *source;
    struct derivation *derivation;
    int derived_columns;
    XXH128_hash_t digest; /* of what was asked for */
    int cost;             /* roughly, in instructions a row */
    int prepared_values;  /* the doubles in its `parameters` */
    bool is_users, ignores_eta;
};

struct family {
    const char *name;
    const struct response *response;
    /* The blocks of all predictors but the first have its name in theirs. */
    const struct predictor *predictors;
    const struct parameter *parameters;
    const struct data_column *data; /* beside y */
    /* Optional: the part of a row's log density that depends on its data alone. */
    double (*constant_term)(const double *data);
    const char *constant; /* the same in the language of definitions, where the data are a and b */
    struct written *written;
    int predictor_count, parameter_count, data_count;
    int offset_count;  /* the last of the data, which belong to the later predictors */
    unsigned optional; /* a bit for each of optional_data that it takes */
    bool is_bounded;   /* its data include some of the BOUNDS, and share their names' addresses */
    bool is_defined;   /* in kernels/families.def */

    /* constant_term is the log density at the best fit, and completes the kernel's centred_lp.
     * Adding what propto drops to lp would cancel for large counts. A family that is defined may
     * say this too, if it adds the log density of a family with the same constant_term to the rest.
     */
    bool is_centred;
    bool refuses_overflow; /* an lp of -inf is a domain error, as in Stan */
};

/* Ends with a NULL name. */
extern const struct family families[];

clmath_status family_find(const char *name, const struct family **out, clmath_error *err);

/* These leave the table's own alone, and the second takes NULL. */
const struct family *family_ref(const struct family *family);
void family_unref(const struct family *family);

static inline bool family_is_users(const struct family *family) {
    return family->written && family->written->is_users;
}

/* Those that the row function gets from the row table. */
static inline int family_data_columns(const struct family *family) {
    return 1 + family->data_count +
           (family->written ? family->written->derived_columns : !!family->response->derive);
}

/* Which of those has a later predictor's offset, if the family has such offsets. */
static inline int family_later_offset(const struct family *family, int predictor) {
    return family->data_count - family->offset_count + predictor;
}

/* Of a parameter or a data column. */
struct family_name {
    char text[33];
};

/* "beta" for the first predictor, and such as "sigma_beta" for another. */
struct block_name {
    char text[44];
};
struct block_name family_block_name(const struct family *family, int predictor, const char *block);

/* Whether it is the name of a further data column; of a parameter, or a later predictor's block.
 * NULL stands for any family of the table, with any predictors. */
bool family_has_data(const struct family *family, const char *name);
bool family_has_parameter(const struct family *family, const char *name);

/* A family as one request wants it. */
struct variant {
    const struct family *base; /* NULL for a user's definition */
    char *text;                /* of that */
    /* Whether a request means something else by a name. */
    bool (*is_taken)(const char *name);

    struct family_name predictors[MOST_PREDICTORS - 1]; /* the parameters that have one */
    int predictor_count;
    bool has_offsets;  /* some of those do */
    unsigned optional; /* a bit for each of optional_data that is given */
    bool with_sigma;   /* beside se */
    bool wants_d_y;
};

/* A parameter's, from 1; or 0 if it has none. */
static inline int variant_predictor(const struct variant *variant, const char *name) {
    for (int p = 0; p < variant->predictor_count; p++)
        if (strcmp(variant->predictors[p].text, name) == 0)
            return p + 1;
    return 0;
}
