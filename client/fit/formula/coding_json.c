/* A saved coding has its terms written out, so that it does not depend on how a later release
 * expands formulas. Its labels follow from them. What version 1 means must never change:
 *
 * { "version": 1, "formula": "y | trunc(0) ~ f + (1 | f:h)", "parameter_formulas": ["sigma ~ 1"],
 *   "family": "normal_id", "response": 1, "with_sigma": false,
 *   "variables": [{ "name": "y", "role": "number", "form": "number", "levels": [] }, ...
 *                 { "name": "f:h", "role": "pair", "parts": [1, 2], "pairs": [0, 0, 1, 0] }],
 *   "data": [{ "name": "lower", "variable": null, "number": "0" }],
 *   "predictors": [{ "parameter": null, "intercept": true, "offset": null,
 *                    "groups": [{ "level": 3, "z": null }],
 *                    "terms": [[{ "variable": 4, "skips_first": true }]] }, ...] }
 *
 * "response" is a clmath_response. The first variable is y, and all indices count from 0. A datum's
 * number is text, since it may be Inf. With a "definition", the family is null. As in the labels,
 * that and "parameter_formulas" are absent where there are none. */
#include "client/fit/formula/coding_json.h"

#include "client/common/json_writer.h"
#include "client/common/locale.h"
#include "client/fit/formula/coding.h"

#include <limits.h>
#include <math.h>
#include <string.h>
#include <yajl/yajl_tree.h>

enum { VERSION = 1, MAX_DEPTH = 8 };

static const char *const form_names[] = { [FORM_TEXT] = "text",
                                          [FORM_PLAIN] = "number",
                                          [FORM_LOGICAL] = "logical",
                                          [FORM_PERCENT] = "percentage",
                                          [FORM_DATE] = "date" };

static void write_names(yajl_gen json, const char *key, clmath_names names) {
    json_texts_field(json, key, names.items, names.count);
}

static void write_texts(yajl_gen json, const clmath_labels *labels) {
    json_text_field(json, "formula", labels->formula);
    if (labels->parameter_formulas.count > 0)
        write_names(json, "parameter_formulas", labels->parameter_formulas);
    if (labels->definition)
        json_text_field(json, "definition", labels->definition);
}

void labels_write_fields(yajl_gen json, const clmath_labels *labels) {
    write_texts(json, labels);
    write_names(json, "columns", labels->columns);
    write_names(json, "classes", labels->classes);
    json_open_object(json, "references");
    for (size_t i = 0; i < labels->factors.count; i++)
        json_text_field(json, labels->factors.items[i], labels->references.items[i]);
    yajl_gen_map_close(json);
    json_open_list(json, "groups");
    for (size_t t = 0; t < labels->term_count; t++) {
        yajl_gen_map_open(json);
        json_text_field(json, "group", labels->terms[t].group);
        json_text_field(json, "slope", labels->terms[t].slope);
        write_names(json, "levels", labels->terms[t].levels);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}

static void write_index(yajl_gen json, const char *key, size_t index) {
    json_number_field(json, key, index == NO_VARIABLE ? NAN : (double)index);
}

static void write_indices(yajl_gen json, const char *key, const size_t *indices, size_t count) {
    json_open_list(json, key);
    for (size_t i = 0; i < count; i++)
        yajl_gen_integer(json, (long long)indices[i]);
    yajl_gen_array_close(json);
}

static void write_variable(yajl_gen json, const struct variable *variable) {
    yajl_gen_map_open(json);
    json_text_field(json, "name", variable->name);
    json_text_field(json, "role", field_rules[variable->role].name);
    if (variable->role == FIELD_PAIR) {
        write_indices(json, "parts", variable->parts, 2);
        write_indices(json, "pairs", variable->pairs, 2 * variable->levels.count);
    } else {
        json_text_field(json, "form", form_names[variable->form]);
        write_names(json, "levels", variable->levels);
    }
    yajl_gen_map_close(json);
}

static void write_term(yajl_gen json, const struct coded_term *term) {
    yajl_gen_array_open(json);
    for (size_t i = 0; i < term->degree; i++) {
        yajl_gen_map_open(json);
        write_index(json, "variable", term->parts[i].variable);
        json_bool_field(json, "skips_first", term->parts[i].skipped);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}

static void write_datum(yajl_gen json, const struct coded_datum *datum) {
    yajl_gen_map_open(json);
    json_text_field(json, "name", datum->name);
    write_index(json, "variable", datum->variable);
    if (datum->variable == NO_VARIABLE)
        json_text_field(json, "number", number_format(datum->number).text);
    yajl_gen_map_close(json);
}

static void write_predictor(yajl_gen json, const clmath_coding *coding, size_t p) {
    yajl_gen_map_open(json);
    json_text_field(json, "parameter", coding->predictors[p].parameter);
    json_bool_field(json, "intercept", coding->predictors[p].has_intercept);
    write_index(json, "offset", coding->predictors[p].offset);
    json_open_list(json, "groups");
    for (size_t t = 0; t < coding->group_count; t++) {
        if (coding->groups[t].predictor != p)
            continue;
        yajl_gen_map_open(json);
        write_index(json, "level", coding->groups[t].level);
        write_index(json, "z", coding->groups[t].z);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
    json_open_list(json, "terms");
    for (size_t t = 0; t < coding->term_count; t++)
        if (coding->terms[t].predictor == p)
            write_term(json, &coding->terms[t]);
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);
}

static void write_coding(yajl_gen json, const clmath_coding *coding) {
    write_index(json, "version", VERSION);
    write_texts(json, &coding->labels);
    json_text_field(json, "family", coding->family);
    write_index(json, "response", coding->response);
    json_bool_field(json, "with_sigma", coding->with_sigma);
    json_open_list(json, "variables");
    for (size_t i = 0; i < coding->variable_count; i++)
        write_variable(json, &coding->variables[i]);
    yajl_gen_array_close(json);
    json_open_list(json, "data");
    for (size_t i = 0; i < coding->data_count; i++)
        write_datum(json, &coding->data[i]);
    yajl_gen_array_close(json);
    json_open_list(json, "predictors");
    for (size_t p = 0; p < coding->predictor_count; p++)
        write_predictor(json, coding, p);
    yajl_gen_array_close(json);
}

clmath_status clmath_coding_save(const clmath_coding *coding, char **out, clmath_error *err) {
    IN_PLAIN_LOCALE;
    CLMATH_CLEANUP(json_closep) yajl_gen json = yajl_gen_alloc(NULL);
    CLMATH_TRY(ALLOCATED(json, err));
    yajl_gen_config(json, yajl_gen_beautify, 1);
    yajl_gen_config(json, yajl_gen_indent_string, "  ");
    yajl_gen_map_open(json);
    if (coding && coding->variable_count > 0)
        write_coding(json, coding);
    else
        labels_write_fields(json, clmath_coding_labels(coding));
    yajl_gen_map_close(json);
    const unsigned char *text;
    size_t length;
    yajl_gen_get_buf(json, &text, &length);
    char *copy = strndup((const char *)text, length);
    CLMATH_TRY(ALLOCATED(copy, err));
    *out = copy;
    return CLMATH_OK;
}

clmath_status labels_to_json(const clmath_labels *labels, char **out, clmath_error *err) {
    return clmath_coding_save(&(clmath_coding){ .labels = *labels }, out, err);
}

/* ---- Loading --------------------------------------------------------------------------------- */

/* The first failure stays, and reading goes on with harmless values: empty text and lists, and 0.
 */
struct loader {
    clmath_coding *coding;
    clmath_status status;
    clmath_error *err;
};

static bool require(struct loader *loader, bool holds, const char *key) {
    if (!holds && loader->status == CLMATH_OK)
        loader->status = clmath_fail(loader->err, CLMATH_E_INVALID,
                                     "the coding is damaged: '%s' is missing or wrong", key);
    return holds;
}

static void *allocate(struct loader *loader, size_t count, size_t size) {
    void *items = pool_allocate(&loader->coding->pool, count, size);
    loader->status = items ? loader->status : out_of_memory(loader->err);
    return items;
}

static yajl_val member(yajl_val object, const char *key) {
    return yajl_tree_get(object, (const char *[]){ key, NULL }, yajl_t_any);
}

struct list {
    yajl_val *items;
    size_t count;
};

static struct list as_list(struct loader *loader, yajl_val value, const char *key, size_t most) {
    const bool is_list = YAJL_IS_ARRAY(value) && value->u.array.len <= most;
    require(loader, is_list, key);
    return is_list ? (struct list){ value->u.array.values, value->u.array.len }
                   : (struct list){ 0 };
}

static const char *copy_text(struct loader *loader, const char *text, const char *key) {
    const char *copy = "";
    if (require(loader, text, key) && loader->status == CLMATH_OK)
        loader->status = pool_print(&loader->coding->pool, &copy, loader->err, "%s", text);
    return copy;
}

static size_t as_index(struct loader *loader, yajl_val value, const char *key, size_t count) {
    const size_t index = YAJL_IS_INTEGER(value) ? (size_t)value->u.number.i : count;
    return require(loader, index < count, key) ? index : 0;
}

static struct list read_list(struct loader *loader, yajl_val object, const char *key) {
    return as_list(loader, member(object, key), key, SIZE_MAX);
}

static const char *read_text(struct loader *loader, yajl_val object, const char *key,
                             bool may_be_null) {
    yajl_val value = member(object, key);
    return may_be_null && YAJL_IS_NULL(value) ? NULL
                                              : copy_text(loader, YAJL_GET_STRING(value), key);
}

static bool read_bool(struct loader *loader, yajl_val object, const char *key) {
    yajl_val value = member(object, key);
    return require(loader, YAJL_IS_TRUE(value) || YAJL_IS_FALSE(value), key) && YAJL_IS_TRUE(value);
}

static clmath_names as_names(struct loader *loader, struct list list, const char *key) {
    const char **names = allocate(loader, list.count, sizeof *names);
    for (size_t i = 0; names && i < list.count; i++)
        names[i] = copy_text(loader, YAJL_GET_STRING(list.items[i]), key);
    return (clmath_names){ names, names ? list.count : 0 };
}

static clmath_names read_names(struct loader *loader, yajl_val object, const char *key) {
    return as_names(loader, read_list(loader, object, key), key);
}

static void read_texts(struct loader *loader, yajl_val tree) {
    clmath_labels *labels = &loader->coding->labels;
    *labels = (clmath_labels){ sizeof *labels, read_text(loader, tree, "formula", true) };
    if (member(tree, "parameter_formulas"))
        labels->parameter_formulas = read_names(loader, tree, "parameter_formulas");
    if (member(tree, "definition"))
        labels->definition = read_text(loader, tree, "definition", false);
}

static void read_labels(struct loader *loader, yajl_val tree) {
    clmath_labels *labels = &loader->coding->labels;
    read_texts(loader, tree);
    labels->columns = read_names(loader, tree, "columns");
    labels->classes = read_names(loader, tree, "classes");
    const struct list groups = read_list(loader, tree, "groups");
    clmath_term_labels *terms = allocate(loader, groups.count, sizeof *terms);
    for (size_t t = 0; terms && t < groups.count; t++)
        terms[labels->term_count++] =
            (clmath_term_labels){ read_text(loader, groups.items[t], "group", false),
                                  read_text(loader, groups.items[t], "slope", true),
                                  read_names(loader, groups.items[t], "levels") };
    labels->terms = terms;

    yajl_val map = member(tree, "references");
    if (!require(loader, YAJL_IS_OBJECT(map), "references"))
        return;
    const size_t count = map->u.object.len;
    const char **factors = allocate(loader, count, sizeof *factors);
    for (size_t i = 0; factors && i < count; i++)
        factors[i] = copy_text(loader, map->u.object.keys[i], "references");
    labels->factors = (clmath_names){ factors, count };
    labels->references =
        as_names(loader, (struct list){ map->u.object.values, count }, "references");
}

/* One of the variables so far, which has to be of this use. */
static size_t as_variable(struct loader *loader, yajl_val value, const char *key,
                          enum field_use use) {
    const size_t index = as_index(loader, value, key, loader->coding->variable_count);
    require(loader, field_rules[loader->coding->variables[index].role].use == use, key);
    return index;
}

static size_t read_operand(struct loader *loader, yajl_val object, const char *key) {
    yajl_val value = member(object, key);
    return YAJL_IS_NULL(value) ? NO_VARIABLE : as_variable(loader, value, key, FOR_OPERAND);
}

static void read_pair(struct loader *loader, yajl_val object, struct variable *pair) {
    const struct list parts = read_list(loader, object, "parts"),
                      levels = read_list(loader, object, "pairs");
    size_t *pairs = allocate(loader, levels.count, sizeof *pairs);
    if (!pairs || !require(loader, parts.count == 2 && levels.count % 2 == 0, "pairs"))
        return;
    const struct variable *of_part[2];
    for (size_t i = 0; i < 2; i++) {
        pair->parts[i] = as_variable(loader, parts.items[i], "parts", FOR_GROUP);
        of_part[i] = &loader->coding->variables[pair->parts[i]];
    }
    for (size_t i = 0; i < levels.count; i++)
        pairs[i] = as_index(loader, levels.items[i], "pairs", of_part[i % 2]->levels.count);
    pair->pairs = pairs;
    pair->levels.count = levels.count / 2;
    if (loader->status == CLMATH_OK)
        loader->status =
            variable_name_pairs(pair, of_part[0], of_part[1], &loader->coding->pool, loader->err);
}

static void read_variable(struct loader *loader, yajl_val object, struct variable *variable) {
    variable->name = read_text(loader, object, "name", false);
    const char *role = read_text(loader, object, "role", false);
    while (variable->role + 1 < FIELD_ROLE_COUNT &&
           strcmp(field_rules[variable->role].name, role) != 0)
        variable->role++;
    require(loader, strcmp(field_rules[variable->role].name, role) == 0, "role");
    if (variable->role == FIELD_PAIR) {
        read_pair(loader, object, variable);
        return;
    }
    const char *form = read_text(loader, object, "form", false);
    while (variable->form + 1 < COUNT_OF(form_names) &&
           strcmp(form_names[variable->form], form) != 0)
        variable->form++;
    require(loader, strcmp(form_names[variable->form], form) == 0, "form");
    variable->levels = read_names(loader, object, "levels");
}

static void read_term(struct loader *loader, yajl_val value, struct coded_term *term) {
    const struct list parts = as_list(loader, value, "terms", FORMULA_MAX_DEGREE);
    term->degree = parts.count;
    require(loader, parts.count > 0, "terms");
    for (size_t i = 0; i < parts.count; i++) {
        struct term_part *part = &term->parts[i];
        part->variable = as_variable(loader, member(parts.items[i], "variable"), "variable", FOR_X);
        for (size_t j = 0; j < i; j++)
            require(loader, term->parts[j].variable != part->variable, "variable");
        part->skipped = read_bool(loader, parts.items[i], "skips_first");
        require(loader,
                !part->skipped || loader->coding->variables[part->variable].levels.count > 1,
                "skips_first");
    }
}

static void read_datum(struct loader *loader, yajl_val object, struct coded_datum *datum) {
    datum->name = read_text(loader, object, "name", false);
    datum->variable = read_operand(loader, object, "variable");
    if (datum->variable != NO_VARIABLE)
        return;
    const char *text = read_text(loader, object, "number", false);
    struct number number;
    const enum number_kind kind = number_parse(text, strlen(text), &number);
    require(loader, kind == NUMBER_OK || isinf(number.value), "number");
    datum->number = number.value;
}

static struct list read_terms(struct loader *loader, yajl_val predictor) {
    return as_list(loader, member(predictor, "terms"), "terms", FORMULA_MAX_TERMS);
}

static void read_predictor(struct loader *loader, yajl_val object) {
    clmath_coding *coding = loader->coding;
    const size_t p = coding->predictor_count++;
    coding->predictors[p].parameter = read_text(loader, object, "parameter", p == 0);
    coding->predictors[p].has_intercept = read_bool(loader, object, "intercept");
    coding->predictors[p].offset = read_operand(loader, object, "offset");
    const struct list groups = as_list(loader, member(object, "groups"), "groups",
                                       FORMULA_MAX_GROUPS - coding->group_count);
    for (size_t t = 0; t < groups.count; t++)
        coding->groups[coding->group_count++] =
            (struct coded_group){ as_variable(loader, member(groups.items[t], "level"), "level",
                                              FOR_GROUP),
                                  read_operand(loader, groups.items[t], "z"), p };
    const struct list terms = read_terms(loader, object);
    for (size_t t = 0; t < terms.count; t++) {
        coding->terms[coding->term_count].predictor = p;
        read_term(loader, terms.items[t], &coding->terms[coding->term_count++]);
    }
}

static void read_coding(struct loader *loader, yajl_val tree) {
    clmath_coding *coding = loader->coding;
    read_texts(loader, tree);
    coding->family = read_text(loader, tree, "family", coding->labels.definition);
    coding->response =
        (clmath_response)as_index(loader, member(tree, "response"), "response", INT_MAX);
    coding->with_sigma = read_bool(loader, tree, "with_sigma");
    const struct list variables = read_list(loader, tree, "variables"),
                      data = read_list(loader, tree, "data"),
                      predictors = as_list(loader, member(tree, "predictors"), "predictors",
                                           FORMULA_MAX_COUNT);
    size_t terms = 0;
    for (size_t p = 0; p < predictors.count; p++)
        terms += read_terms(loader, predictors.items[p]).count;
    coding->variables = allocate(loader, variables.count, sizeof *coding->variables);
    coding->data = allocate(loader, data.count, sizeof *coding->data);
    coding->terms = allocate(loader, terms, sizeof *coding->terms);
    if (loader->status != CLMATH_OK || !require(loader, variables.count > 0, "variables") ||
        !require(loader, predictors.count > 0, "predictors"))
        return;
    for (size_t i = 0; i < variables.count; coding->variable_count = ++i) {
        read_variable(loader, variables.items[i], &coding->variables[i]);
        const enum field_role role = coding->variables[i].role;
        require(loader,
                role == FIELD_NUMBER ||
                    (field_rules[role].use == FOR_CLASS) == (i == RESPONSE_VARIABLE),
                "role");
    }
    for (size_t i = 0; i < data.count; coding->data_count = ++i)
        read_datum(loader, data.items[i], &coding->data[i]);
    for (size_t p = 0; p < predictors.count; p++)
        read_predictor(loader, predictors.items[p]);
    if (loader->status == CLMATH_OK)
        loader->status = coding_finish(coding, loader->err);
}

/* YAJL frees a tree by recursion, and a note may hold anything. */
static bool is_shallow(const char *json) {
    bool in_text = false;
    for (int64_t depth = 0; *json && depth <= MAX_DEPTH; json++) {
        in_text ^= *json == '"';
        depth += in_text ? 0 : (*json == '[' || *json == '{') - (*json == ']' || *json == '}');
        json += *json == '\\' && json[1];
    }
    return !*json;
}

DEFINE_CLEANUP(struct yajl_val_s, yajl_tree_free)

clmath_status clmath_coding_load(const char *json, clmath_coding **out, clmath_error *err) {
    IN_PLAIN_LOCALE;
    CLMATH_CLEANUP(yajl_tree_freep)
    yajl_val tree = json && is_shallow(json) ? yajl_tree_parse(json, NULL, 0) : NULL;
    if (!YAJL_IS_OBJECT(tree))
        return clmath_fail(err, CLMATH_E_INVALID, "the coding is damaged: it is no JSON object");
    yajl_val version = member(tree, "version");
    if (YAJL_IS_INTEGER(version) && version->u.number.i > VERSION)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "the coding has version %lld, from a later release; this one reads %d",
                           version->u.number.i, VERSION);
    CLMATH_CLEANUP(clmath_coding_freep) clmath_coding *coding = NULL;
    CLMATH_TRY(ALLOCATE(coding, 1, err));
    struct loader loader = { coding, .err = err };
    if (!version)
        read_labels(&loader, tree);
    else if (require(&loader, YAJL_IS_INTEGER(version) && version->u.number.i == VERSION,
                     "version"))
        read_coding(&loader, tree);
    CLMATH_TRY(loader.status);
    *out = CLMATH_TAKE(coding);
    return CLMATH_OK;
}

clmath_status clmath_coding_of_model(const clmath_model *model, clmath_coding **out,
                                     clmath_error *err) {
    clmath_coding *coding = NULL;
    if (clmath_coding_load(clmath_model_describe(model)->note, &coding, NULL) == CLMATH_E_NO_MEMORY)
        return out_of_memory(err);
    *out = coding;
    return CLMATH_OK;
}
