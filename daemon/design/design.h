/* A family and its data: as a request gives them, and as the passes read them. */
#pragma once

#include "daemon/design/block.h"
#include "daemon/device/target.h"

struct definition {
    const struct family *family; /* a reference */
    struct operand x, sparse;
    struct operand orders[MOST_PREDICTORS]; /* the columns that each has, if not all */
    bool has_intercept[MOST_PREDICTORS];
    struct row_input *inputs; /* one for each field of the row table */
    int input_count;
    struct defined_term {
        int64_t levels;
        int predictor; /* of a group term */
    } * terms;         /* the group terms, and then the factors */
    int group_count, factor_count;
    int64_t classes;
    bool x_is_parameter; /* so a bad value is a domain error */
};

/* Names the inputs and gives them their rules. Their operands are for the caller to read. */
clmath_status definition_init(struct definition *definition, const struct family *family,
                              int group_count, int factor_count, clmath_error *err);
void definition_clear(struct definition *definition);

/* Such as "factor 2", for messages. */
struct term_name {
    char text[32];
};
struct term_name definition_term_name(const struct definition *definition, int term);

/* That of a term's levels, in the order of `terms`. Its z is the next. */
static inline int level_field(const struct family *family, int term) {
    return parameter_field(family, family->parameter_count) + 2 * term;
}

/* Once it is loaded, it stays as it is. */
struct design {
    struct account *owner;
    const struct target *target;
    uint64_t memory_limit;
    struct shape shape;
    struct layout layout;
    struct block *blocks; /* the dense one, and then those with further columns */
    int block_count;
    const struct block *sparse; /* or NULL */
    /* From 0; NULL once it is loaded, or for a predictor that has all columns in order. */
    int32_t *orders[MOST_PREDICTORS];
    unsigned without_keys; /* a bit for each predictor for which all keyed blocks are idle */
    struct row_table table;
    int64_t segment_rows; /* the least of the matrices that a pass reads */
};

#define FOR_EACH_DESIGN_BLOCK(it, design)                                                          \
    for (struct block * (it) = (design)->blocks; (it) < (design)->blocks + (design)->block_count;  \
         (it)++)

/* On the loop, with the owner, the target and the limit set. Checks all sizes, and no values. Clear
 * it even after a failure. */
clmath_status design_init(struct design *design, struct definition *definition, clmath_error *err);
void design_clear(struct design *design);

/* On the bulk worker: checks the values. Equal definitions have equal digests. */
clmath_status design_inspect(struct design *design, const struct definition *definition,
                             XXH128_hash_t *digest, struct worker *worker, clmath_error *err);

/* On the loop, and then on the bulk worker: puts the data on the device. */
clmath_status design_reserve(struct design *design, clmath_error *err);
clmath_status design_load(struct design *design, const struct definition *definition,
                          struct worker *worker, clmath_error *err);

/* Without the matrices that have names. */
uint64_t design_bytes(const struct design *design);

static inline bool design_has_keys(const struct design *design) {
    return design->block_count > 1;
}

/* Roughly what a row costs one chain, in values of x. */
int64_t design_row_work(const struct design *design);

/* Whether any work on it takes a few milliseconds at most. */
bool design_is_small(const struct design *design);

/* What all its launches have in common, on any back end. */
struct pass design_pass(const struct design *design);

/* Fills one for each factor and group term. */
void design_level_terms(const struct design *design, struct level_term *terms);
