#include "client/cli/model_options.h"
#include "client/cli/program.h"
#include "client/common/handles.h"
#include "client/common/json_writer.h"
#include "client/common/text.h"
#include "client/ctl/commands.h"
#include "client/ctl/stan_data.h"
#include "proto/error.h"
#include "proto/macros.h"
#include "proto/memory.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_SHOWN_NAMES = 100 };

clmath_status read_model(struct arguments *arguments, clmath_error *err) {
    struct options *options = &arguments->options;
    const char *path = options->given[OPTION_STAN_DATA];
    if (path && strcmp(path, "-") == 0 && options->given[OPTION_JSON])
        return clmath_fail(err, CLMATH_E_INVALID, "give either --json or --stan-data -");
    if (path)
        CLMATH_TRY(stan_data_check_name(arguments->operands[0], MODEL_SIZES, err));
    if (options_first_given(options, MODEL_OPTIONS))
        return model_options_read(options, &arguments->spec, err);
    const char *stray =
        options_first_given(options, OPTION_BIT(OPTION_PLACEMENT) | OPTION_BIT(OPTION_SHARE));
    if (stray)
        return clmath_fail(err, CLMATH_E_INVALID, "--%s needs --family and the model's data",
                           stray);
    return CLMATH_OK;
}

static clmath_status bind_new(clmath_client *client, const struct arguments *arguments,
                              clmath_model **out, struct model_rows *rows, clmath_error *err) {
    CLMATH_CLEANUP(progress_finish) struct progress progress = progress_start("Reading");
    struct model_spec spec = arguments->spec;
    spec.name = arguments->operands[0];
    spec.replace = arguments->options.given[OPTION_REPLACE];
    spec.share = arguments->options.given[OPTION_SHARE];
    const clmath_status status = model_spec_bind(client, &spec, rows, &progress, out, err);
    if (status == CLMATH_E_EXISTS && !spec.replace)
        return clmath_fail(err, status, "another model is named '%s'; give --replace to replace it",
                           spec.name);
    return status;
}

static clmath_status find_bound(clmath_client *client, const char *name, clmath_model **out,
                                struct model_rows *rows, clmath_error *err) {
    const clmath_status status = clmath_glm_find(client, name, out, err);
    if (status == CLMATH_E_NOT_FOUND)
        return clmath_fail(err, status, "%s; to bind one, give --family and its data",
                           err->message);
    CLMATH_TRY(status);
    return clmath_coding_of_model(*out, &rows->coding, err);
}

static void print_numbered(const clmath_names *names, size_t first) {
    const size_t shown = MIN(names->count, MAX_SHOWN_NAMES);
    for (size_t i = 0; i < shown; i++)
        printf("  %zu: %s\n", first + i, text_line(names->items[i]).text);
    if (shown < names->count)
        printf("  and %zu more, which --json lists\n", names->count - shown);
}

/* The labels run through all the predictors. */
static void print_columns(const clmath_model_info *model, clmath_names left) {
    for (size_t i = 0; i < model->block_count; i++) {
        const int64_t predictor = model->block_info[i]->predictor;
        if (model->block_info[i]->role != CLMATH_ROLE_COEFFICIENTS)
            continue;
        const int64_t count = model->layout[i].shape[0];
        const struct text_line name = text_line(model->predictors[predictor]->name);
        if (predictor > 0)
            printf("Columns of %s: K_%s = %" PRId64 "\n", name.text, name.text, count);
        else
            printf("Columns: K = %" PRId64 "\n", count);
        if (left.count < (size_t)count || left.count == 0)
            continue;
        print_numbered(&(clmath_names){ left.items, (size_t)count }, 1);
        left = (clmath_names){ left.items + count, left.count - (size_t)count };
    }
}

static void print_terms(const clmath_model_info *model, const clmath_labels *labels) {
    for (size_t i = 0; i < model->block_count; i++) {
        if (model->block_info[i]->role != CLMATH_ROLE_GROUP)
            continue;
        const size_t t = (size_t)model->block_info[i]->term;
        printf("Group term %zu: J_%zu = %" PRId64 " levels", t + 1, t + 1,
               model->layout[i].shape[0]);
        if (t < labels->term_count)
            printf(" of %s", text_line(labels->terms[t].group).text);
        if (t < labels->term_count && labels->terms[t].slope)
            printf(", with the slope of %s", text_line(labels->terms[t].slope).text);
        const int64_t predictor = model->block_info[i]->predictor;
        if (predictor > 0)
            printf(", for %s", text_line(model->predictors[predictor]->name).text);
        putchar('\n');
    }
}

static void print_model(const char *name, const clmath_model_info *model,
                        const clmath_labels *labels) {
    const int64_t classes = model->classes;
    printf("Model '%s' is number %" PRId32 ": %s\n", text_line(name).text, model->number,
           model->family);
    if (labels->formula)
        printf("Formula: %s\n", text_line(labels->formula).text);
    for (size_t i = 0; i < labels->parameter_formulas.count; i++)
        printf("Formula: %s\n", text_line(labels->parameter_formulas.items[i]).text);
    printf("Rows: N = %" PRId64 "\n", model->rows);
    print_columns(model, labels->columns);
    if (classes > 0)
        printf("Classes: C = %" PRId64 "\n", classes);
    else if (labels->classes.count > 0)
        printf("Response:\n");
    print_numbered(&labels->classes, classes > 0 ? 1 : 0);
    for (size_t i = 0; i < labels->factors.count; i++)
        printf("Reference level of %s: %s\n", text_line(labels->factors.items[i]).text,
               text_line(labels->references.items[i]).text);
    print_terms(model, labels);
    stan_data_print_declaration(model);
    printf("Placement: %s\n", clmath_placement_name(model->placement));
}

static clmath_status print_json(const clmath_model_info *model, const clmath_labels *labels,
                                clmath_error *err) {
    CLMATH_CLEANUP(json_closep) yajl_gen json = NULL;
    CLMATH_TRY(json_open(stdout, &json, err));
    yajl_gen_map_open(json);
    json_number_field(json, "model", model->number);
    json_texts_field(json, "column_names", labels->columns.items, labels->columns.count);
    json_texts_field(json, "class_names", labels->classes.items, labels->classes.count);
    yajl_gen_map_close(json);
    putchar('\n');
    return CLMATH_OK;
}

clmath_status run_model(clmath_client *client, const struct arguments *arguments,
                        clmath_error *err) {
    const char *name = arguments->operands[0], *path = arguments->options.given[OPTION_STAN_DATA];
    CLMATH_CLEANUP(output_close) struct output output = { 0 };
    CLMATH_CLEANUP(model_rows_clear) struct model_rows rows = { 0 };
    CLMATH_CLEANUP(clmath_glm_unbindp) clmath_model *model = NULL;

    /* First, so that a bad path fails before a large file is uploaded. */
    if (path)
        CLMATH_TRY(output_open(&output, path, err));
    CLMATH_TRY(options_first_given(&arguments->options, MODEL_OPTIONS)
                   ? bind_new(client, arguments, &model, &rows, err)
                   : find_bound(client, name, &model, &rows, err));
    const clmath_labels *labels = clmath_coding_labels(rows.coding);
    warn_of_each(&labels->warnings);
    const clmath_model_info *info = clmath_model_describe(model);
    if (path)
        CLMATH_TRY(
            stan_data_write(&output, name, info, arguments->options.given[OPTION_REPLACE], err));
    if (arguments->options.given[OPTION_JSON])
        return print_json(info, labels, err);
    if (output.stream != stdout)
        print_model(name, info, labels);
    return CLMATH_OK;
}
