/* families: what the daemon's families take, or what a definition does. */
#include "client/common/handles.h"
#include "client/common/text.h"
#include "client/ctl/commands.h"
#include "proto/memory.h"

#include <string.h>

/* ---- As JSON --------------------------------------------------------------------------------- */

static clmath_status print_json(const clmath_family_info *first, clmath_error *err) {
    CLMATH_CLEANUP(json_closep) yajl_gen json = NULL;
    CLMATH_TRY(json_open(stdout, &json, err));
    yajl_gen_array_open(json);
    for (const clmath_family_info *it = first; it; it = it->next) {
        yajl_gen_map_open(json);
        json_text_field(json, "name", it->name);
        json_text_field(json, "response", clmath_response_name(it->response));
        json_texts_field(json, "further_data", it->data, it->data_count);
        json_texts_field(json, "optional_data", it->optional_data, it->optional_data_count);
        json_predictors_field(json, "predictors", it->predictors, it->predictor_count);
        json_predictors_field(json, "parameters", it->parameters, it->parameter_count);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
    putchar('\n');
    return CLMATH_OK;
}

/* ---- As a table ------------------------------------------------------------------------------ */

static const char *response_of(const clmath_family_info *family) {
    const char *name = clmath_response_name(family->response);
    return name ? name : "-";
}

/* Its parameters, and then its data. Those that are optional stand in brackets. */
static void print_inputs(const clmath_family_info *family) {
    const char *separator = "  ";
    for (size_t i = 0; i < family->parameter_count; i++, separator = ", ")
        printf("%s%s", separator, text_line(family->parameters[i]->name).text);
    separator = family->parameter_count > 0 ? "; data " : "  data ";
    for (size_t i = 0; i < family->data_count; i++, separator = ", ")
        printf("%s%s", separator, text_line(family->data[i]).text);
    for (size_t i = 0; i < family->optional_data_count; i++, separator = ", ")
        printf("%s[%s]", separator, text_line(family->optional_data[i]).text);
}

static void print_table(const clmath_family_info *first) {
    int name_width = (int)strlen("FAMILY"), response_width = (int)strlen("RESPONSE");
    for (const clmath_family_info *it = first; it; it = it->next) {
        widen(&name_width, it->name);
        widen(&response_width, response_of(it));
    }
    printf("%-*s  %-*s  TAKES\n", name_width, "FAMILY", response_width, "RESPONSE");
    for (const clmath_family_info *it = first; it; it = it->next) {
        const bool takes_more = it->parameter_count + it->data_count + it->optional_data_count > 0;
        print_padded(it->name, name_width);
        printf("  %-*s", takes_more ? response_width : 0, response_of(it));
        print_inputs(it);
        putchar('\n');
    }
}

/* ---- The command ----------------------------------------------------------------------------- */

clmath_status read_families(struct arguments *arguments, clmath_error *err) {
    const char *const *given = arguments->options.given;
    if (given[OPTION_FAMILY] && given[OPTION_FAMILY_FILE])
        return clmath_fail(err, CLMATH_E_INVALID, "give either --family or --family-file");
    return CLMATH_OK;
}

static clmath_status describe_file(clmath_client *client, const char *path,
                                   clmath_family_info **out, clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) char *definition = NULL;
    CLMATH_TRY(family_file_read(path, &definition, err));
    return clmath_family_describe(client, NULL, definition, out, err);
}

static clmath_status ask(clmath_client *client, const struct options *options,
                         clmath_family_info **out, clmath_error *err) {
    const char *name = options->given[OPTION_FAMILY], *path = options->given[OPTION_FAMILY_FILE];
    if (path)
        return table_name_the_file(path, describe_file(client, path, out, err), err);
    return name ? clmath_family_describe(client, name, NULL, out, err)
                : clmath_family_list(client, out, err);
}

clmath_status run_families(clmath_client *client, const struct arguments *arguments,
                           clmath_error *err) {
    CLMATH_CLEANUP(clmath_family_list_freep) clmath_family_info *families = NULL;
    CLMATH_TRY(ask(client, &arguments->options, &families, err));
    if (arguments->options.given[OPTION_JSON])
        return print_json(families, err);
    print_table(families);
    return CLMATH_OK;
}
