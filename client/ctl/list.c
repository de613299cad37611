/* list and evict: the matrices, models and programs that the daemon holds. */
#include "client/cli/program.h"
#include "client/common/handles.h"
#include "client/common/text.h"
#include "client/ctl/commands.h"
#include "proto/array.h"
#include "proto/macros.h"
#include "proto/memory.h"

#include <inttypes.h>
#include <string.h>

/* ---- As JSON --------------------------------------------------------------------------------- */

static void json_shape_field(yajl_gen json, const int64_t *shape, int rank) {
    json_open_list(json, "shape");
    for (int i = 0; i < rank; i++)
        yajl_gen_integer(json, shape[i]);
    yajl_gen_array_close(json);
}

static void write_meaning(yajl_gen json, const clmath_block_info *block) {
    json_text_field(json, "role", clmath_role_name(block->role));
    json_number_field(json, "lower", block->lower);
    json_number_field(json, "upper", block->upper);
    json_bool_field(json, "by_class", block->by_class);
    if (block->predictor >= 0)
        json_number_field(json, "predictor", (double)block->predictor);
    if (block->term >= 0)
        json_number_field(json, "term", (double)block->term);
}

/* Only a model's blocks have `info`. */
static void json_blocks_field(yajl_gen json, const char *key, const clmath_block *blocks,
                              size_t count, bool with_offsets,
                              const clmath_block_info *const *info) {
    json_open_list(json, key);
    for (size_t i = 0; i < count; i++) {
        yajl_gen_map_open(json);
        json_text_field(json, "name", blocks[i].name);
        if (with_offsets)
            json_number_field(json, "offset", (double)blocks[i].offset);
        json_shape_field(json, blocks[i].shape, blocks[i].rank);
        if (info)
            write_meaning(json, info[i]);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}

void json_predictors_field(yajl_gen json, const char *key, const clmath_predictor *const *list,
                           size_t count) {
    json_open_list(json, key);
    for (size_t i = 0; i < count; i++) {
        yajl_gen_map_open(json);
        json_text_field(json, "name", list[i]->name);
        json_text_field(json, "link", clmath_link_name(list[i]->link));
        if (list[i]->role != CLMATH_ROLE_UNKNOWN) {
            json_text_field(json, "role", clmath_role_name(list[i]->role));
            json_number_field(json, "lower", list[i]->lower);
            json_number_field(json, "upper", list[i]->upper);
        }
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}

static void write_matrices(yajl_gen json, const clmath_matrix_info *first) {
    yajl_gen_array_open(json);
    for (const clmath_matrix_info *matrix = first; matrix; matrix = matrix->next) {
        yajl_gen_map_open(json);
        json_text_field(json, "name", matrix->name);
        json_text_field(json, "dtype", clmath_dtype_name(matrix->type.dtype));
        json_shape_field(json, matrix->type.shape, matrix->type.rank);
        if (matrix->entries >= 0)
            json_number_field(json, "entries", (double)matrix->entries);
        json_number_field(json, "bytes", (double)matrix->bytes);
        json_bool_field(json, "shared", matrix->shared);
        json_bool_field(json, "temporary", matrix->temporary);
        json_number_field(json, "models", (double)matrix->models);
        json_number_field(json, "programs", (double)matrix->programs);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}

void write_models(yajl_gen json, const clmath_model_info *first) {
    yajl_gen_array_open(json);
    for (const clmath_model_info *model = first; model; model = model->next) {
        yajl_gen_map_open(json);
        json_texts_field(json, "names", model->names, model->name_count);
        json_number_field(json, "model", model->number);
        json_text_field(json, "digest", model->digest);
        json_text_field(json, "owner", model->owner);
        json_bool_field(json, "shared", model->shared);
        json_number_field(json, "bytes", (double)model->bytes);
        json_text_field(json, "placement", clmath_placement_name(model->placement));
        json_text_field(json, "family", model->family);
        json_text_field(json, "response", clmath_response_name(model->response));
        json_predictors_field(json, "predictors", model->predictors, model->predictor_count);
        json_number_field(json, "classes", (double)model->classes);
        json_number_field(json, "rows", (double)model->rows);
        json_number_field(json, "columns", (double)model->columns);
        json_number_field(json, "dim", (double)model->dim);
        json_blocks_field(json, "layout", model->layout, model->block_count, true,
                          model->block_info);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}

static void write_programs(yajl_gen json, const clmath_program_info *first) {
    yajl_gen_array_open(json);
    for (const clmath_program_info *program = first; program; program = program->next) {
        yajl_gen_map_open(json);
        json_texts_field(json, "names", program->names, program->name_count);
        json_number_field(json, "program", program->number);
        json_text_field(json, "digest", program->digest);
        json_text_field(json, "owner", program->owner);
        json_bool_field(json, "shared", program->shared);
        json_number_field(json, "bytes", (double)program->bytes);
        json_number_field(json, "dim", (double)program->dim);
        json_blocks_field(json, "layout", program->layout, program->block_count, true, NULL);
        json_blocks_field(json, "outputs", program->outputs, program->output_count, false, NULL);
        if (program->density)
            json_text_field(json, "density", program->density);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}

/* ---- As tables ------------------------------------------------------------------------------- */

void widen(int *width, const char *text) {
    *width = MAX(*width, text_width(text_line(text).text));
}

void print_padded(const char *text, int width) {
    const struct text_line line = text_line(text);
    printf("%s%*s", line.text, width - text_width(line.text), "");
}

static struct clmath_shape_text short_shape(const clmath_array *type) {
    struct clmath_shape_text out = { "number" };
    for (int i = 0, length = 0; i < type->rank; i++)
        length += snprintf(out.text + length, sizeof out.text - (size_t)length, "%s%" PRId64,
                           i > 0 ? " x " : "", type->shape[i]);
    return out;
}

struct entries_text entries_text(int64_t count) {
    struct entries_text out;
    snprintf(out.text, sizeof out.text, "%" PRId64 " %s", count, count == 1 ? "entry" : "entries");
    return out;
}

static void print_matrix_table(const char *heading, const clmath_matrix_info *first) {
    int name_width = (int)strlen(heading), shape_width = (int)strlen("SHAPE");
    for (const clmath_matrix_info *matrix = first; matrix; matrix = matrix->next) {
        widen(&name_width, matrix->name);
        widen(&shape_width, short_shape(&matrix->type).text);
    }
    printf("%-*s  %-*s  TYPE  %10s  MODELS\n", name_width, heading, shape_width, "SHAPE", "SIZE");
    for (const clmath_matrix_info *matrix = first; matrix; matrix = matrix->next) {
        print_padded(matrix->name, name_width);
        printf("  %-*s  %-4s  %10s  %6" PRId64 "%s%s%s", shape_width,
               short_shape(&matrix->type).text, clmath_dtype_name(matrix->type.dtype),
               clmath_size_text((uint64_t)matrix->bytes).text, matrix->models,
               matrix->shared ? "  shared" : "", matrix->temporary ? "  temporary" : "",
               matrix->programs > 0 ? "  in a program" : "");
        if (matrix->entries >= 0)
            printf("  sparse, %s", entries_text(matrix->entries).text);
        putchar('\n');
    }
}

void print_model_table(const clmath_model_info *first) {
    int name_width = (int)strlen("MODEL"), family_width = (int)strlen("FAMILY");
    for (const clmath_model_info *model = first; model; model = model->next) {
        widen(&family_width, model->family);
        for (size_t i = 0; i < model->name_count; i++)
            widen(&name_width, model->names[i]);
    }
    printf("%-*s  %10s  %-*s  %10s  %7s  %10s  %10s  PLACEMENT\n", name_width, "MODEL", "NUMBER",
           family_width, "FAMILY", "ROWS", "COLUMNS", "PARAMETERS", "SIZE");
    for (const clmath_model_info *model = first; model; model = model->next)
        for (size_t i = 0; i < MAX(model->name_count, 1); i++) {
            print_padded(model->name_count ? model->names[i] : "-", name_width);
            printf("  %10" PRId32 "  %-*s  %10" PRId64 "  %7" PRId64 "  %10" PRId64
                   "  %10s  %s%s\n",
                   model->number, family_width, model->family, model->rows, model->columns,
                   model->dim, clmath_size_text((uint64_t)model->bytes).text,
                   clmath_placement_name(model->placement), model->shared ? "  shared" : "");
        }
}

static void print_program_table(const clmath_program_info *first) {
    int name_width = (int)strlen("PROGRAM");
    for (const clmath_program_info *program = first; program; program = program->next)
        for (size_t i = 0; i < program->name_count; i++)
            widen(&name_width, program->names[i]);
    printf("%-*s  %10s  %10s  PARAMETERS\n", name_width, "PROGRAM", "NUMBER", "SIZE");
    for (const clmath_program_info *program = first; program; program = program->next)
        for (size_t i = 0; i < MAX(program->name_count, 1); i++) {
            print_padded(program->name_count ? program->names[i] : "-", name_width);
            printf("  %10" PRId32 "  %10s", program->number,
                   clmath_size_text((uint64_t)program->bytes).text);
            for (size_t k = 0; k < program->block_count; k++)
                printf("%s %s", k > 0 ? "," : " ", text_line(program->layout[k].name).text);
            puts(program->shared ? "  (shared)" : "");
        }
}

/* ---- Listing --------------------------------------------------------------------------------- */

/* One array, of the kind that was asked for. */
static clmath_status print_json(const struct options *options, const clmath_matrix_info *matrices,
                                const clmath_model_info *models,
                                const clmath_program_info *programs, clmath_error *err) {
    CLMATH_CLEANUP(json_closep) yajl_gen json = NULL;
    CLMATH_TRY(json_open(stdout, &json, err));
    if (options->given[OPTION_MODELS])
        write_models(json, models);
    else if (options->given[OPTION_PROGRAMS])
        write_programs(json, programs);
    else
        write_matrices(json, matrices);
    putchar('\n');
    return CLMATH_OK;
}

static bool is_confined(const struct options *options) {
    return options->given[OPTION_MODELS] || options->given[OPTION_PROGRAMS];
}

clmath_status run_list(clmath_client *client, const struct arguments *arguments,
                       clmath_error *err) {
    const struct options *options = &arguments->options;
    CLMATH_CLEANUP(clmath_matrix_list_freep) clmath_matrix_info *matrices = NULL, *uploads = NULL;
    CLMATH_CLEANUP(clmath_glm_list_freep) clmath_model_info *models = NULL;
    CLMATH_CLEANUP(clmath_program_list_freep) clmath_program_info *programs = NULL;
    if (!is_confined(options))
        CLMATH_TRY(clmath_matrix_list(client, &matrices, err));
    if (!options->given[OPTION_PROGRAMS])
        CLMATH_TRY(clmath_glm_list(client, &models, err));
    if (!options->given[OPTION_MODELS])
        CLMATH_TRY(clmath_program_list(client, &programs, err));
    if (options->given[OPTION_JSON])
        return print_json(options, matrices, models, programs, err);
    if (!is_confined(options))
        CLMATH_TRY(clmath_upload_list(client, &uploads, err));

    const bool shows_models = models || options->given[OPTION_MODELS];
    const bool shows_programs = programs || options->given[OPTION_PROGRAMS];
    if (matrices || !(shows_models || shows_programs))
        print_matrix_table("NAME", matrices);
    if (matrices && shows_models)
        putchar('\n');
    if (shows_models)
        print_model_table(models);
    if ((matrices || models) && shows_programs)
        putchar('\n');
    if (shows_programs)
        print_program_table(programs);
    if (uploads) {
        putchar('\n');
        print_matrix_table("UPLOADING", uploads);
    }
    return CLMATH_OK;
}

/* ---- Evicting -------------------------------------------------------------------------------- */

static const struct kind {
    int option;
    clmath_status (*by_name)(clmath_client *, const char *, clmath_error *);
    clmath_status (*by_number)(clmath_client *, int32_t, clmath_error *);
    clmath_status (*by_force)(clmath_client *, const char *, int32_t, clmath_error *);
} kinds[] = {
    { OPTION_MODELS, clmath_glm_evict, clmath_glm_evict_number, clmath_glm_evict_by_force },
    { OPTION_PROGRAMS, clmath_program_evict, clmath_program_evict_number,
      clmath_program_evict_by_force },
};

/* A model or else a program, by the name or, if that is NULL, the number. */
static clmath_status evict_bound(clmath_client *client, const char *name, int32_t number,
                                 const struct options *options, clmath_error *err) {
    clmath_status status = CLMATH_E_NOT_FOUND;
    for (size_t i = 0; i < COUNT_OF(kinds) && status == CLMATH_E_NOT_FOUND; i++) {
        if (is_confined(options) && !options->given[kinds[i].option])
            continue;
        if (options->given[OPTION_FORCE])
            status = kinds[i].by_force(client, name, number, err);
        else
            status = name ? kinds[i].by_name(client, name, err)
                          : kinds[i].by_number(client, number, err);
    }
    return status;
}

/* One name may have several bearers. It means a matrix, else a model, else a program, and only then
 * a number. */
static clmath_status evict(clmath_client *client, const char *name, const struct options *options,
                           clmath_error *err) {
    const bool force = options->given[OPTION_FORCE];
    clmath_status status = CLMATH_E_NOT_FOUND;
    if (!is_confined(options))
        status = clmath_matrix_evict(client, name, force, err);
    if (status == CLMATH_E_NOT_FOUND)
        status = evict_bound(client, name, 0, options, err);
    char *end;
    const intmax_t number = strtoimax(name, &end, 10);
    if (status == CLMATH_E_NOT_FOUND && !*end && number > 0 && number <= INT32_MAX)
        status = evict_bound(client, NULL, (int32_t)number, options, err);

    if (status == CLMATH_E_BUSY && !force)
        return clmath_fail(err, status, "%s; give --force for that", err->message);
    if (status == CLMATH_E_NOT_FOUND && !is_confined(options))
        return clmath_fail(err, status, "there is no matrix, model or program named '%s'", name);
    return status;
}

/* Goes on after a failure, as rm does. The last failure is the caller's to report. */
clmath_status run_evict(clmath_client *client, const struct arguments *arguments,
                        clmath_error *err) {
    clmath_status status = CLMATH_OK;
    for (size_t i = 0; i < arguments->operand_count && status != CLMATH_E_CONNECTION; i++) {
        clmath_error failure;
        if (evict(client, arguments->operands[i], &arguments->options, &failure) == CLMATH_OK)
            continue;
        if (status != CLMATH_OK)
            program_complain(err);
        *err = failure;
        status = failure.code;
    }
    return status;
}
