/* libclmath-fit, first half: from a formula and columns of data to a model that is bound, and to
 * its coding, which knows what the model's numbers stand for and codes new rows in the same way.
 * clmath/fit.h includes this. docs/formulas.md has the notation.
 *
 *     const clmath_column columns[] = { { "visits", CLMATH_NUMBERS, visits },
 *                                       { "clinic", CLMATH_TEXT, clinics } };
 *     data = CLMATH_OPTS(clmath_data, .columns = columns, .column_count = 2, .rows = n);
 *     formula = CLMATH_OPTS(clmath_formula, .text = "visits ~ clinic", .family = "poisson_log");
 *     clmath_dataset_read(client, formula, data, &dataset, &coding, &err);
 *     clmath_dataset_bind(dataset, client, NULL, &model, &err);
 *
 * The rules at the top of clmath/client.h hold here too. Text is UTF-8, whatever the locale.
 * Messages count rows and columns from 1, and call options as the programs do, as in --levels. */
#ifndef CLMATH_CODING_H
#define CLMATH_CODING_H

#include <clmath/client.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* ---- Columns in memory ----------------------------------------------------------------------- */

typedef struct {
    const char *const *items;
    size_t count;
} clmath_names;

typedef enum {
    CLMATH_NUMBERS = 0,  /* double; NaN is missing */
    CLMATH_LOGICALS = 1, /* int32_t, 0 or 1; a negative one is missing, as R's NA is */
    /* const char *; NULL and "" are missing. Unlike a file's cells, it is never trimmed or parsed.
     * Its levels are sorted. A predictor that looks like numbers or dates needs factor(a). */
    CLMATH_TEXT = 2,
    /* int32_t, which counts the column's levels from 0; a negative one is missing. The levels keep
     * their order. Those that no row has are left out, unless they are the response's classes. */
    CLMATH_CODES = 3,
    CLMATH_ORDERED_CODES = 4, /* the same, from lowest to highest, as an ordered response needs */
} clmath_column_type;

typedef struct {
    const char *name;
    clmath_column_type type;
    const void *values;
    clmath_names levels; /* of codes */
} clmath_column;

/* Only the columns that the formula uses are read. */
typedef struct {
    size_t size;
    const clmath_column *columns;
    size_t column_count;
    bool drop_incomplete; /* leave out rows with a missing value, which are else refused */
    int64_t rows;
} clmath_data;

/* ---- Rows that are spread over processes ----------------------------------------------------- */

typedef struct {
    const void *data; /* NULL if no rank offered any */
    size_t bytes;
    int rank;
} clmath_offer;

/* All ranks make the same calls in the same order. A rank whose call fails just returns, and it is
 * then for you to make the others' `broadcast` fail with that error. */
typedef struct {
    size_t size;
    int rank, rank_count;
    /* Gives all ranks the offer of the lowest one whose `data` is not NULL. It has to be aligned as
     * by malloc, and to last until the next call. */
    clmath_status (*broadcast)(void *context, const void *data, size_t bytes, clmath_offer *out,
                               clmath_error *err);
    void *context;
} clmath_communicator;

/* ---- From a formula to a model --------------------------------------------------------------- */

typedef struct {
    size_t size;
    const char *text; /* such as "y ~ age*sex + (1 | school)" */
    const char *family;
    const char *trials, *weights; /* columns' names; optional */
    clmath_names levels;          /* the response's classes, in order; optional */
    /* Optional. Each rank has a part of the rows, or none, and all get the same coding. */
    const clmath_communicator *communicator;
    clmath_names parameter_formulas; /* such as "sigma ~ age"; optional */
    /* In place of `family`: the text of one of your own. Its data are the columns of their names,
     * unless the formula gives them, as in "y | tau(0.9) ~ age". */
    const char *definition;
} clmath_formula;

/* Finds the faults that show without data or a daemon, such as those of syntax. */
clmath_status clmath_formula_check(const clmath_formula *formula, clmath_error *err);

/* What was learnt from the data: levels, references, classes and terms. It never changes, and
 * threads may share it. */
typedef struct clmath_coding clmath_coding;

/* Coded rows, at 8 bytes for each value that is used. Keep its coding for as long as you use it. */
typedef struct clmath_dataset clmath_dataset;

/* Learns the coding of the data. The daemon is only asked what the family is. Release both. */
clmath_status clmath_dataset_read(clmath_client *client, const clmath_formula *formula,
                                  const clmath_data *data, clmath_dataset **dataset,
                                  clmath_coding **coding, clmath_error *err);
void clmath_dataset_free(clmath_dataset *dataset);
void clmath_coding_free(clmath_coding *coding);

typedef struct {
    size_t size;
    /* Its name, placement and sharing; the coding sets the rest. A name keeps the labels as its
     * note. */
    const clmath_bind_opts *bind;
    const clmath_communicator *communicator; /* if the ranks bind their parts together */
    void (*progress)(int64_t rows_sent, int64_t rows, void *context);
    void *context;
} clmath_dataset_opts;

/* Uploads the rows, with factors as their codes, and binds their model, as often as you like. The
 * matrices have no names, and end with the model. It is here that values outside the family's
 * range, and negative weights, are refused. After a failure nothing is left on the daemon. */
clmath_status clmath_dataset_bind(clmath_dataset *dataset, clmath_client *client,
                                  const clmath_dataset_opts *opts, clmath_model **out,
                                  clmath_error *err);

/* ---- Labels: what a model's numbers stand for ------------------------------------------------ */

typedef struct {
    const char *group;
    const char *slope; /* NULL for a varying intercept */
    clmath_names levels;
} clmath_term_labels;

/* Only the library makes these, and later releases may add fields. */
typedef struct {
    size_t size;
    const char *formula;
    /* Of beta and then of each later predictor, such as "age", "region[north]" or "age:income". */
    clmath_names columns;
    clmath_names classes; /* of a response that has classes, or is two words for 0 and 1 */
    clmath_names factors, references; /* the factors that leave a level out, and those levels */
    const clmath_term_labels *terms;
    size_t term_count;
    clmath_names warnings; /* about the data; they are not saved */
    clmath_names parameter_formulas;
    const char *definition; /* of the family, or NULL */
} clmath_labels;

/* They last as long as the coding. Those of NULL are empty. */
const clmath_labels *clmath_coding_labels(const clmath_coding *coding);

/* ---- Saving ---------------------------------------------------------------------------------- */

/* Gives JSON with a "version", which every later release loads. Release *out with free. */
clmath_status clmath_coding_save(const clmath_coding *coding, char **out, clmath_error *err);

/* It also takes a named model's note and a fit's names.json. These give a coding that has only
 * labels, and cannot be applied. Any other text is CLMATH_E_INVALID. */
clmath_status clmath_coding_load(const char *json, clmath_coding **out, clmath_error *err);

/* The same for a model's note. *out is NULL if it has none, or one of another program's. */
clmath_status clmath_coding_of_model(const clmath_model *model, clmath_coding **out,
                                     clmath_error *err);

/* ---- New rows -------------------------------------------------------------------------------- */

/* A flag: read none of the response, its censoring and the weights. Such rows cannot be bound. */
#define CLMATH_NO_RESPONSE 1u

/* Codes rows as the coding's own were. It finds columns and levels by name, in any order. A column
 * that is missing is CLMATH_E_NOT_FOUND. A new level of a factor or of the response is
 * CLMATH_E_DATA, and so is a column of another type. But text may spell levels that were numbers,
 * and numbers serve where a file had dates or percentages. */
clmath_status clmath_coding_apply(const clmath_coding *coding, const clmath_data *data,
                                  unsigned flags, clmath_dataset **out, clmath_error *err);

/* The levels that a group term, counted from 0, has in these rows and not in the coding. They are
 * numbered on from the coding's, as they first occur, and last as long as the dataset. */
clmath_names clmath_dataset_new_levels(const clmath_dataset *dataset, size_t term);

/* Without those that were dropped, or are other ranks'. */
int64_t clmath_dataset_rows(const clmath_dataset *dataset);

/* The operands of clmath_glm and of clmath_group. */
typedef enum {
    CLMATH_VALUES_X = 0,
    CLMATH_VALUES_Y = 1,
    CLMATH_VALUES_TRIALS = 2,
    CLMATH_VALUES_WEIGHTS = 3,
    CLMATH_VALUES_OFFSET = 4, /* of the predictor `term`, which counts the formulas from 0 */
    CLMATH_VALUES_LEVEL = 5,  /* of the group term `term`, as is the next */
    CLMATH_VALUES_Z = 6,
} clmath_values;

/* Writes `count` rows from row `first` (counted from 0); those of x row-major, with a value for
 * each of the labels' columns. CLMATH_E_NOT_FOUND if the dataset has no such operand. */
clmath_status clmath_dataset_values(clmath_dataset *dataset, clmath_values what, size_t term,
                                    int64_t first, int64_t count, double *out, clmath_error *err);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
