#include "client/sample/report/names_file.h"

#include "client/cli/json.h"
#include "client/sample/report/folder.h"
#include "client/table/text.h"
#include "proto/cleanup.h"
#include "proto/error.h"

/* JSON cannot hold bytes that are not UTF-8, so such a name is given as the table shows it. */
static void add_name(yajl_gen json, const char *name) {
    if (name)
        json_text(json, text_is_utf8(name) ? name : text_line(name).text);
    else
        yajl_gen_null(json);
}

static void add_field(yajl_gen json, const char *key, const char *name) {
    add_name(json, key);
    add_name(json, name);
}

static void add_list(yajl_gen json, const char *key, const struct names *names) {
    json_text(json, key);
    yajl_gen_array_open(json);
    for (size_t i = 0; i < names->count; i++)
        add_name(json, names->items[i]);
    yajl_gen_array_close(json);
}

static void add_references(yajl_gen json, const struct labels *labels) {
    json_text(json, "references");
    yajl_gen_map_open(json);
    for (size_t i = 0; i < labels->factors.count && i < labels->references.count; i++)
        add_field(json, labels->factors.items[i], labels->references.items[i]);
    yajl_gen_map_close(json);
}

static void add_terms(yajl_gen json, const struct labels *labels) {
    json_text(json, "groups");
    yajl_gen_array_open(json);
    for (size_t i = 0; i < labels->term_count; i++) {
        yajl_gen_map_open(json);
        add_field(json, "group", labels->terms[i].group);
        add_field(json, "slope", labels->terms[i].slope);
        add_list(json, "levels", &labels->terms[i].levels);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}

static void add_parameters(yajl_gen json, const struct catalogue *catalogue) {
    json_text(json, "parameters");
    yajl_gen_map_open(json);
    for (size_t i = 0; i < catalogue->count; i++) {
        const struct parameter *parameter = &catalogue->items[i];
        add_field(json, parameter->name, *parameter->label ? parameter->label : NULL);
    }
    yajl_gen_map_close(json);
}

static clmath_status print(const struct report_options *run, const struct catalogue *catalogue,
                           FILE *stream, clmath_error *err) {
    const struct labels *labels = run->labels;
    CLMATH_CLEANUP(json_closep) yajl_gen json = NULL;
    CLMATH_TRY(json_open(stream, &json, err));
    yajl_gen_config(json, yajl_gen_beautify, 1);
    yajl_gen_map_open(json);
    add_field(json, "family", run->model->family);
    add_field(json, "formula", labels->formula);
    add_parameters(json, catalogue);
    add_list(json, "columns", &labels->columns);
    add_list(json, "classes", &labels->classes);
    add_references(json, labels);
    add_terms(json, labels);
    yajl_gen_map_close(json);
    return CLMATH_OK;
}

clmath_status names_file_write(const struct report_options *run, const struct catalogue *catalogue,
                               clmath_error *err) {
    CLMATH_CLEANUP(new_file_discard) struct new_file file = { 0 };
    CLMATH_TRY(new_file_open(&file, run->folder, NAMES_FILE, err));
    CLMATH_TRY(print(run, catalogue, file.stream, err));
    return new_file_keep(&file, err);
}
