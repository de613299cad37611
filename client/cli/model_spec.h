/* From what the command line says of a model to a model that is bound: a file and a formula, or
 * resident matrices. */
#pragma once

#include "client/cli/progress.h"
#include "client/fit/formula/regression.h"
#include "client/table/table.h"

/* Either `data` and `formula`, or `x` and `y`. */
struct model_spec {
    const char *family; /* or else the file */
    const char *data, *formula;
    clmath_names parameter_formulas;
    const char *family_file;
    const char *x, *y;
    const char *trials, *weights; /* columns of `data`, or else resident matrices */
    const char *const *levels;    /* the response's, in order */
    size_t level_count;
    struct table_options table; /* how to read `data`; its columns and key are not used */

    const char *name; /* for the model; may be NULL */
    bool replace, share;
    clmath_placement placement;

    const clmath_communicator *communicator; /* whose ranks each bind a part; may be NULL */
    /* model_spec_agree sets these. */
    bool is_part;
    int64_t classes; /* of a resident y */
};

#define MODEL_SPEC_FORMULA(spec, text)                                                             \
    CLMATH_OPTS(clmath_formula, (spec)->formula, (spec)->family, (spec)->trials, (spec)->weights,  \
                { (spec)->levels, (spec)->level_count },                                           \
                .parameter_formulas = (spec)->parameter_formulas, .definition = (text))

/* Finds the faults that show without the file or a daemon. They are wrong usage. */
clmath_status model_spec_check(const struct model_spec *spec, clmath_error *err);

/* Gives the text of a definition, which the caller frees. */
clmath_status family_file_read(const char *path, char **out, clmath_error *err);

/* What was read, kept so that a model can be bound again without the files. Zero it first, and do
 * not move it. */
struct model_rows {
    clmath_coding *coding; /* NULL for resident matrices */
    char *definition;      /* from `family_file` */
    clmath_dataset *dataset;
    struct grid spool;
};

/* The first keeps the coding and the definition. */
void model_rows_forget(struct model_rows *rows);
void model_rows_clear(struct model_rows *rows);

/* Settles what the ranks have to agree on before any binds. */
clmath_status model_spec_agree(clmath_client *client, struct model_spec *spec,
                               struct model_rows *rows, clmath_error *err);

/* The part of model_spec_bind that reads the file, and needs no daemon. */
clmath_status model_spec_read(const struct model_spec *spec, const struct regression *regression,
                              struct model_rows *rows, clmath_error *err);

/* Pass the same rows each time: the files are read only once. `progress` may be NULL. */
clmath_status model_spec_bind(clmath_client *client, const struct model_spec *spec,
                              struct model_rows *rows, struct progress *progress,
                              clmath_model **out, clmath_error *err);
