#include "client/cli/model_spec.h"

#include "client/cli/csv_source.h"
#include "client/cli/program.h"
#include "client/common/handles.h"
#include "client/fit/formula/coder.h"
#include "client/fit/formula/response.h"
#include "proto/array.h"
#include "proto/wire.h"

#include <math.h>
#include <string.h>

enum { DOWNLOAD_ROWS = 1 << 17 };

clmath_status model_spec_check(const struct model_spec *spec, clmath_error *err) {
    const bool of_file = spec->data && spec->formula && !spec->x && !spec->y;
    const bool of_matrices = spec->x && spec->y && !spec->data && !spec->formula;
    if (!spec->family == !spec->family_file)
        return clmath_fail(err, CLMATH_E_INVALID, "a model needs either --family or --family-file");
    if (!of_file && !of_matrices)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "a model needs either --data and --formula, or --x and --y");
    if (!of_file)
        return CLMATH_OK;
    if (spec->family_file && strcmp(spec->family_file, "-") == 0 && strcmp(spec->data, "-") == 0)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "only one of --data and --family-file can be standard input");
    return clmath_formula_check(MODEL_SPEC_FORMULA(spec, spec->family_file ? "" : NULL), err);
}

/* ---- The family ------------------------------------------------------------------------------ */

clmath_status family_file_read(const char *path, char **out, clmath_error *err) {
    CLMATH_CLEANUP(input_close) struct input input;
    CLMATH_TRY(input_read_text(&input, path, CLMATH_MAX_DEFINITION_BYTES, err));
    if (!text_is_utf8(input_bytes(&input)))
        return clmath_fail(err, CLMATH_E_INVALID, "this is not UTF-8 text");
    return ALLOCATED(*out = strdup(input_bytes(&input)), err);
}

static clmath_status keep_definition(const struct model_spec *spec, struct model_rows *rows,
                                     clmath_error *err) {
    const char *path = spec->family_file;
    return path && !rows->definition
               ? table_name_the_file(path, family_file_read(path, &rows->definition, err), err)
               : CLMATH_OK;
}

/* Options for a file that do not suit the family are wrong usage, which only the daemon can tell.
 */
static clmath_status ask_family(clmath_client *client, const struct model_spec *spec,
                                const char *definition, struct regression *out, clmath_error *err) {
    CLMATH_CLEANUP(clmath_family_list_freep) clmath_family_info *families = NULL;
    if (spec->formula)
        CLMATH_TRY(regression_parse(MODEL_SPEC_FORMULA(spec, definition), out, err));
    else
        out->given = *MODEL_SPEC_FORMULA(spec, definition);
    clmath_status status = regression_ask(client, out, &families, err);
    if (definition && (status == CLMATH_E_INVALID || status == CLMATH_E_LIMIT))
        return table_name_the_file(spec->family_file, status, err);
    CLMATH_TRY(status);
    status = regression_check(out, families, err);
    if (status != CLMATH_OK && out->response != CLMATH_RESPONSE_UNKNOWN &&
        (spec->data || spec->level_count > 0))
        program_blame_usage();
    return status;
}

/* All but x and y. Unless the data are resident, each is 1. */
static clmath_status describe_glm(struct regression *regression, bool are_resident, clmath_glm *out,
                                  clmath_error *err) {
    clmath_named_operand *data;
    CLMATH_TRY(ALLOCATE_IN(&regression->pool, data, regression->data_count, err));
    for (size_t i = 0; i < regression->data_count; i++) {
        const struct datum *datum = &regression->data[i];
        data[i] = (clmath_named_operand){ datum->name, are_resident ? clmath_resident(datum->column)
                                                                    : clmath_number(1) };
    }
    *out = (clmath_glm){ sizeof *out,
                         regression->given.family,
                         .definition = regression->given.definition,
                         .data = data,
                         .data_count = regression->data_count,
                         .with_sigma = regression_has_sigma(regression) };
    return CLMATH_OK;
}

/* ---- A file ---------------------------------------------------------------------------------- */

/* The error of a broadcast is another rank's, and so not about this one's file. */
struct relay {
    const struct model_spec *spec;
    clmath_communicator communicator;
    bool has_failed;
};

static clmath_status pass_on(void *context, const void *data, size_t bytes, clmath_offer *out,
                             clmath_error *err) {
    struct relay *relay = context;
    const clmath_status status =
        communicator_broadcast(relay->spec->communicator, data, bytes, out, err);
    relay->has_failed |= status != CLMATH_OK;
    return status;
}

static const clmath_communicator *start_relay(struct relay *relay) {
    if (!relay->spec->communicator)
        return NULL;
    relay->communicator = *relay->spec->communicator;
    relay->communicator.broadcast = pass_on;
    relay->communicator.context = relay;
    return &relay->communicator;
}

void model_rows_forget(struct model_rows *rows) {
    clmath_dataset_free(rows->dataset);
    grid_clear(&rows->spool);
    *rows = (struct model_rows){ rows->coding, rows->definition };
}

void model_rows_clear(struct model_rows *rows) {
    model_rows_forget(rows);
    clmath_coding_free(rows->coding);
    free(rows->definition);
}

clmath_status model_spec_read(const struct model_spec *spec, const struct regression *regression,
                              struct model_rows *rows, clmath_error *err) {
    struct relay relay = { spec };
    struct regression relayed = *regression;
    relayed.given.communicator = start_relay(&relay);
    CLMATH_CLEANUP(csv_source_close) struct csv_source csv;
    clmath_status status =
        csv_source_open(&csv, spec->data, &spec->table, regression->formulas->mentions->name,
                        relayed.given.communicator, &rows->spool, err);
    if (status == CLMATH_OK)
        status = coder_learn(&csv.source, &relayed, &rows->dataset, &rows->coding, err);
    if (status != CLMATH_OK)
        model_rows_forget(rows);
    return relay.has_failed ? status : table_name_the_file(spec->data, status, err);
}

/* Has the daemon judge the family's arguments and the name before a large file is read. No family
 * takes a y that is NaN, so the bind gets no further than its data. */
static clmath_status try_family(clmath_client *client, const struct model_spec *spec,
                                struct regression *regression, clmath_error *err) {
    const bool has_classes = response_has_classes(regression->response);
    clmath_glm glm;
    CLMATH_TRY(describe_glm(regression, false, &glm, err));
    glm.y = clmath_number(NAN);
    glm.x = clmath_inline(clmath_matrix(NULL, 0, 0, CLMATH_ROW_MAJOR));
    const clmath_bind_opts *opts = CLMATH_OPTS(
        clmath_bind_opts, .name = spec->name, .classes = has_classes ? 2 : 0, .no_intercept = true);
    clmath_model *model;
    const clmath_status status = clmath_glm_bind(client, &glm, opts, &model, err);
    return status == CLMATH_E_DATA ? CLMATH_OK : status;
}

static void show_upload(int64_t sent, int64_t rows, void *context) {
    static const char uploading[] = "Uploading";
    struct progress *progress = context;
    if (progress->label != uploading)
        progress_next_stage(progress, uploading, (uint64_t)sent);
    if (sent < rows)
        progress_count(progress, (uint64_t)sent, (uint64_t)rows);
    else
        progress_wait(progress, "Preparing the model");
}

static clmath_status bind_rows(clmath_client *client, const struct model_spec *spec,
                               clmath_dataset *dataset, const clmath_bind_opts *bind,
                               struct progress *progress, clmath_model **out, clmath_error *err) {
    struct relay relay = { spec };
    const clmath_dataset_opts *opts =
        CLMATH_OPTS(clmath_dataset_opts, .bind = bind, .communicator = start_relay(&relay),
                    .progress = progress ? show_upload : NULL, .context = progress);
    const clmath_status status = clmath_dataset_bind(dataset, client, opts, out, err);
    return status == CLMATH_E_DATA && !relay.has_failed
               ? table_name_the_file(spec->data, status, err)
               : status;
}

/* ---- Resident matrices ----------------------------------------------------------------------- */

/* The largest value in y, within what the number of classes may be. */
static clmath_status count_classes(clmath_client *client, const char *name, int64_t *out,
                                   clmath_error *err) {
    CLMATH_CLEANUP(clmath_download_freep) clmath_download *download = NULL;
    CLMATH_CLEANUP(clmath_freep) union {
        double f64[DOWNLOAD_ROWS];
        int32_t i32[DOWNLOAD_ROWS];
    } *block = NULL;
    CLMATH_TRY(clmath_download_begin(client, name, &download, err));
    CLMATH_TRY(ALLOCATE(block, 1, err));
    const clmath_array *type = clmath_download_type(download);
    /* The daemon refuses a y of any other type. */
    const bool is_vector = type->dtype != CLMATH_C128 && clmath_array_columns(type) == 1;
    const int64_t rows = is_vector && type->rank <= 2 ? clmath_array_rows(type) : 0;
    double largest = 1;
    for (int64_t first = 0; first < rows; first += DOWNLOAD_ROWS) {
        const int64_t count = MIN(DOWNLOAD_ROWS, rows - first);
        CLMATH_TRY(clmath_download_rows(download, first, count, CLMATH_ROW_MAJOR, block, err));
        for (int64_t i = 0; i < count; i++)
            largest = fmax(largest, type->dtype == CLMATH_I32 ? block->i32[i] : block->f64[i]);
    }
    *out = (int64_t)fmin(ceil(largest), CLMATH_MAX_CLASSES);
    return CLMATH_OK;
}

clmath_status model_spec_agree(clmath_client *client, struct model_spec *spec,
                               struct model_rows *rows, clmath_error *err) {
    spec->is_part = spec->communicator;
    CLMATH_TRY(keep_definition(spec, rows, err));
    if (rows->definition)
        CLMATH_TRY(communicator_check_same(spec->communicator, "its --family-file",
                                           rows->definition, err));
    if (!spec->communicator || !spec->y)
        return CLMATH_OK;
    CLMATH_CLEANUP(regression_clear) struct regression regression = { 0 };
    CLMATH_TRY(ask_family(client, spec, rows->definition, &regression, err));
    if (response_has_classes(regression.response))
        CLMATH_TRY(count_classes(client, spec->y, &spec->classes, err));
    return communicator_reduce(spec->communicator, REDUCE_MAX, &spec->classes, err);
}

static clmath_status bind_matrices(clmath_client *client, const struct model_spec *spec,
                                   struct regression *regression, clmath_bind_opts *opts,
                                   clmath_model **out, clmath_error *err) {
    clmath_array y;
    CLMATH_TRY(clmath_matrix_type(client, spec->y, &y, err));
    if (clmath_array_rows(&y) == 0 && !spec->is_part)
        return clmath_fail(err, CLMATH_E_DATA, "'%s' has no rows", text_line(spec->y).text);
    opts->classes = spec->classes;
    if (!opts->classes && response_has_classes(regression->response))
        CLMATH_TRY(count_classes(client, spec->y, &opts->classes, err));
    clmath_glm glm;
    CLMATH_TRY(describe_glm(regression, true, &glm, err));
    glm.y = clmath_resident(spec->y);
    glm.x = clmath_resident(spec->x);
    return clmath_glm_bind(client, &glm, opts, out, err);
}

clmath_status model_spec_bind(clmath_client *client, const struct model_spec *spec,
                              struct model_rows *rows, struct progress *progress,
                              clmath_model **out, clmath_error *err) {
    clmath_bind_opts *opts =
        CLMATH_OPTS(clmath_bind_opts, .name = spec->name, .replace = spec->replace,
                    .share = spec->share, .placement = spec->placement);
    if (!rows->dataset) {
        CLMATH_CLEANUP(regression_clear) struct regression regression = { 0 };
        CLMATH_TRY(keep_definition(spec, rows, err));
        CLMATH_TRY(ask_family(client, spec, rows->definition, &regression, err));
        if (!spec->data)
            return bind_matrices(client, spec, &regression, opts, out, err);
        CLMATH_TRY(try_family(client, spec, &regression, err));
        struct model_spec shown = *spec;
        if (progress)
            shown.table.observer = progress_observer(progress);
        CLMATH_TRY(model_spec_read(&shown, &regression, rows, err));
    }
    return bind_rows(client, spec, rows->dataset, opts, progress, out, err);
}
