/* The commands, and the command line as they get it. main.c has their table. */
#pragma once

#include "client/cli/model_spec.h"
#include "client/cli/options.h"
#include "client/common/json_writer.h"
#include "client/ctl/script.h"
#include "client/table/table.h"

#include <clmath/dense.h>

enum {
    OPTION_COLUMNS = OPTION_OWN,
    OPTION_KEY,
    OPTION_REPLACE,
    OPTION_SHARE,
    OPTION_FILE,
    OPTION_KEEP,
    OPTION_PRINT,
    OPTION_GRAD,
    OPTION_RETURN,
    OPTION_STAN_DATA,
    OPTION_FORCE,
    OPTION_MODELS,
    OPTION_PROGRAMS,
    OPTION_JSON,
    OPTION_PROMETHEUS,
    OPTION_TRANS_A,
    OPTION_TRANS_B,
    OPTION_COUNT,
};

struct arguments {
    struct options options;
    const struct command *command; /* NULL only with --help or --version */
    const char *const *operands;   /* those after the command, and then NULL */
    size_t operand_count;
    struct table_options table; /* the options that say how to read a file */
    struct model_spec spec;     /* those that define a model */
    struct script *script;      /* the lines among the operands, or NULL */

    clmath_trans trans_a, trans_b;
};

typedef clmath_status command_function(clmath_client *client, const struct arguments *arguments,
                                       clmath_error *err);

/* Interprets the options before the daemon is asked anything. A failure is wrong usage. */
typedef clmath_status command_reader(struct arguments *arguments, clmath_error *err);

command_reader read_upload, read_multiply, read_families, read_model, read_run, read_program;
command_function run_upload, run_download, run_multiply, run_families, run_model, run_run,
    run_program, run_list, run_evict, run_status, run_stan_flags;

/* ---- What one command borrows from another --------------------------------------------------- */

/* matrix.c. Write errors show in the stream. */
void print_stored(FILE *stream, const char *name, const clmath_array *type);
void write_npy_header(FILE *stream, const clmath_array *type);

/* list.c. A model has a line for each of its names. */
void print_model_table(const clmath_model_info *first);
void write_models(yajl_gen json, const clmath_model_info *first);
void json_predictors_field(yajl_gen json, const char *key, const clmath_predictor *const *list,
                           size_t count);

/* "1 entry", "2 entries". */
struct entries_text {
    char text[32];
};
struct entries_text entries_text(int64_t count);

/* Prints a cell of users' text, filled up to a width that widen has found. */
void print_padded(const char *text, int width);
void widen(int *width, const char *text);
