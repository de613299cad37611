#include "client/common/handles.h"
#include "client/ctl/commands.h"
#include "client/ctl/json_fields.h"
#include "client/ctl/model_list.h"
#include "client/ctl/program_list.h"
#include "client/table/text.h"
#include "proto/array.h"
#include "proto/error.h"
#include "proto/macros.h"
#include "proto/size.h"

#include <inttypes.h>
#include <string.h>

static void write_matrix(yajl_gen json, const clmath_matrix_info *matrix) {
    yajl_gen_map_open(json);
    json_text_field(json, "name", matrix->name);
    json_text_field(json, "dtype", clmath_dtype_name(matrix->type.dtype));
    json_shape_field(json, matrix->type.shape, matrix->type.rank);
    json_number_field(json, "bytes", (double)matrix->bytes);
    json_bool_field(json, "shared", matrix->shared);
    json_bool_field(json, "temporary", matrix->temporary);
    json_number_field(json, "models", (double)matrix->models);
    json_number_field(json, "programs", (double)matrix->programs);
    yajl_gen_map_close(json);
}

static clmath_status print_json(const clmath_matrix_info *first, clmath_error *err) {
    CLMATH_CLEANUP(json_closep) yajl_gen json = NULL;
    CLMATH_TRY(json_open(stdout, &json, err));
    yajl_gen_array_open(json);
    for (const clmath_matrix_info *matrix = first; matrix; matrix = matrix->next)
        write_matrix(json, matrix);
    yajl_gen_array_close(json);
    putchar('\n');
    return CLMATH_OK;
}

static struct clmath_shape_text short_shape(const clmath_array *type) {
    struct clmath_shape_text out = { "number" };
    for (int i = 0, length = 0; i < type->rank; i++)
        length += snprintf(out.text + length, sizeof out.text - (size_t)length, "%s%" PRId64,
                           i > 0 ? " x " : "", type->shape[i]);
    return out;
}

static void print_table(const clmath_matrix_info *first) {
    int name_width = (int)strlen("NAME"), shape_width = (int)strlen("SHAPE");
    for (const clmath_matrix_info *matrix = first; matrix; matrix = matrix->next) {
        name_width = MAX(name_width, text_width(text_line(matrix->name).text));
        shape_width = MAX(shape_width, (int)strlen(short_shape(&matrix->type).text));
    }
    printf("%-*s  %-*s  TYPE  %10s  MODELS\n", name_width, "NAME", shape_width, "SHAPE", "SIZE");
    for (const clmath_matrix_info *matrix = first; matrix; matrix = matrix->next) {
        const struct text_line name = text_line(matrix->name);
        printf("%s%*s  %-*s  %-4s  %10s  %6" PRId64 "%s%s%s\n", name.text,
               name_width - text_width(name.text), "", shape_width, short_shape(&matrix->type).text,
               clmath_dtype_name(matrix->type.dtype),
               clmath_size_text((uint64_t)matrix->bytes).text, matrix->models,
               matrix->shared ? "  shared" : "", matrix->temporary ? "  temporary" : "",
               matrix->programs > 0 ? "  in a program" : "");
    }
}

clmath_status read_kind(struct arguments *arguments, clmath_error *err) {
    if (arguments->options.given[OPTION_MODELS] && arguments->options.given[OPTION_PROGRAMS])
        return clmath_fail(err, CLMATH_E_INVALID, "give either --models or --programs");
    return CLMATH_OK;
}

clmath_status run_list(clmath_client *client, const struct arguments *arguments,
                       clmath_error *err) {
    const bool only_models = arguments->options.given[OPTION_MODELS];
    const bool only_programs = arguments->options.given[OPTION_PROGRAMS];
    CLMATH_CLEANUP(clmath_matrix_list_freep) clmath_matrix_info *matrices = NULL;
    CLMATH_CLEANUP(clmath_glm_list_freep) clmath_model_info *models = NULL;
    CLMATH_CLEANUP(clmath_program_list_freep) clmath_program_info *programs = NULL;
    if (!only_models && !only_programs)
        CLMATH_TRY(clmath_matrix_list(client, &matrices, err));
    if (!only_programs)
        CLMATH_TRY(clmath_glm_list(client, &models, err));
    if (!only_models)
        CLMATH_TRY(clmath_program_list(client, &programs, err));
    if (arguments->options.given[OPTION_JSON])
        return only_models     ? model_list_print_json(models, err)
               : only_programs ? program_list_print_json(programs, err)
                               : print_json(matrices, err);

    const bool shows_models = models || only_models, shows_programs = programs || only_programs;
    if (matrices || !(shows_models || shows_programs))
        print_table(matrices);
    if (matrices && shows_models)
        putchar('\n');
    if (shows_models)
        model_list_print_table(models);
    if ((matrices || models) && shows_programs)
        putchar('\n');
    if (shows_programs)
        program_list_print_table(programs);
    return CLMATH_OK;
}
