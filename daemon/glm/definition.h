/* A model as a request gives it, and the sizes that follow from that. */
#pragma once

#include "daemon/glm/family.h"
#include "daemon/store/operand.h"

struct group_definition {
    struct operand level, z;
    int64_t levels;
};

struct definition {
    const struct family *family;
    struct operand y, x, trials, weights, offset;
    struct group_definition *groups;
    int group_count;
    int64_t classes;
    bool has_intercept;

    /* For a single evaluation. Parameters that have a value for each row are treated like data. */
    struct operand row_alpha, row_parameters[MAX_PARAMETERS];
    bool wants_d_x, wants_d_y;
};

struct shape {
    const struct family *family;
    int64_t rows, columns;
    int classes;    /* 0 for a family without */
    int predictors; /* of a row */
    int group_count;
    bool repeats_x, has_intercept;
    bool has_terms; /* anything in eta beyond alpha + x beta, or weights */
    bool has_row_parameters;
};

void definition_clear(struct definition *definition);

/* Checks all sizes, and no values. */
clmath_status definition_shape(const struct definition *definition, struct shape *out,
                               clmath_error *err);

/* "level of group term 2", for messages. */
struct term_name {
    char text[48];
};
struct term_name term_name(const char *operand, int term);
