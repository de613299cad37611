#include "daemon/methods/run_script.h"

#include "daemon/dense/adjoint.h"
#include "daemon/dense/operations.h"
#include "daemon/methods/operands.h"
#include "daemon/methods/text.h"
#include "proto/size.h"

/* The items of a list, which may be absent. */
#define FOR_EACH_ITEM(item, list)                                                                  \
    for (const msgpack_object *(item) = (list) ? (list)->via.array.ptr : NULL;                     \
         (item) && (item) < (list)->via.array.ptr + (list)->via.array.size; (item)++)

static clmath_status check_length(uint32_t length, const char *what, clmath_error *err) {
    if (length > CLMATH_MAX_STEPS)
        return clmath_fail(err, CLMATH_E_LIMIT, "%s has %u entries, and the limit is %d", what,
                           length, CLMATH_MAX_STEPS);
    return CLMATH_OK;
}

static clmath_status read_list(const msgpack_object *map, const char *name,
                               const msgpack_object **out, clmath_error *err) {
    *out = argument(map, name);
    return *out ? check_length((*out)->via.array.size, name, err) : CLMATH_OK;
}

/* ---- Names ----------------------------------------------------------------------------------- */

static struct named_value *lookup(const struct script *script, const char *name) {
    for (size_t i = script->count; i-- > 0;)
        if (strcmp(script->values[i].name, name) == 0)
            return &script->values[i];
    return NULL;
}

/* Earlier pointers to values go stale. */
static clmath_status add_value(struct script *script, const char *name, struct named_value value,
                               clmath_error *err) {
    const struct named_value *earlier = lookup(script, name);
    if (earlier && earlier->is_defined)
        return clmath_fail(err, CLMATH_E_INVALID, "the name '%s' is defined twice", name);
    if (script->count == script->capacity) {
        const size_t capacity = 2 * script->capacity + 16;
        struct named_value *values = reallocarray(script->values, capacity, sizeof *values);
        if (!values)
            return out_of_memory(err);
        script->values = values;
        script->capacity = capacity;
    }
    value.name = strdup(name);
    if (!value.name)
        return out_of_memory(err);
    script->values[script->count++] = value;
    return CLMATH_OK;
}

static clmath_status define(struct script *script, const char *name, struct node *node,
                            clmath_error *err) {
    const struct named_value value = { .node = node, .type = node_type(node), .is_defined = true };
    return add_value(script, name, value, err);
}

static clmath_status check_one_buffer(const struct script *script, const struct matrix *matrix,
                                      const char *what, clmath_error *err) {
    if (!matrix || clmath_array_rows(&matrix->type) <= matrix->segment_rows)
        return CLMATH_OK;
    return clmath_fail(err, CLMATH_E_LIMIT,
                       "%s takes %s, but linear algebra is limited to the device's largest buffer, "
                       "of %s",
                       what, clmath_size_text(clmath_array_bytes(&matrix->type)).text,
                       clmath_size_text(script->call->service->target.facts->max_buffer).text);
}

static clmath_status read_input(struct script *script, const msgpack_object *object,
                                const char *what, struct node **out, clmath_error *err) {
    CLMATH_CLEANUP(operand_clear) struct operand operand = { 0 };
    CLMATH_TRY(operand_read(script->call, object, what, &operand, err));
    if (operand.array.dtype == CLMATH_C128)
        return clmath_fail(err, CLMATH_E_INVALID, "%s is complex, but must be real", what);
    if (operand.array.rank > 2)
        return clmath_fail(err, CLMATH_E_SHAPE, "%s is %s, but may have at most 2 dimensions", what,
                           clmath_shape_text(&operand.array).text);
    CLMATH_TRY(check_one_buffer(script, operand.matrix, what, err));
    CLMATH_TRY(graph_reserve(&script->graph, err));
    *out = graph_input(&script->graph, &operand);
    return CLMATH_OK;
}

/* An earlier value, or else a resident matrix. `what` says where the name stands. */
static clmath_status resolve(struct script *script, const msgpack_object *string, const char *what,
                             struct named_value **out, clmath_error *err) {
    struct text name;
    CLMATH_TRY(text_read(string, what, &name, err));
    *out = lookup(script, name.text);
    if (*out)
        return CLMATH_OK;

    struct node *node;
    char described[sizeof name.text + 2];
    snprintf(described, sizeof described, "'%s'", name.text);
    const clmath_status status = read_input(script, string, described, &node, err);
    if (status == CLMATH_E_NOT_FOUND)
        return clmath_fail(err, status,
                           "%s is '%s', which names no earlier value and no resident matrix", what,
                           name.text);
    CLMATH_TRY(status);
    CLMATH_TRY(add_value(script, name.text,
                         (struct named_value){ .node = node, .type = node_type(node) }, err));
    *out = &script->values[script->count - 1];
    return CLMATH_OK;
}

static clmath_status read_operand(struct script *script, const msgpack_object *object,
                                  const char *what, struct node **out, clmath_error *err) {
    if (object->type != MSGPACK_OBJECT_STR)
        return read_input(script, object, what, out, err);
    struct named_value *value;
    CLMATH_TRY(resolve(script, object, what, &value, err));
    *out = value->node;
    return CLMATH_OK;
}

/* ---- The parts of a request ------------------------------------------------------------------ */

/* A map has no order, so a name in it always means a resident matrix. */
static clmath_status read_lets(struct script *script, clmath_error *err) {
    const msgpack_object *lets = argument(script->arguments, "let");
    CLMATH_TRY(check_length(lets ? lets->via.map.size : 0, "let", err));
    for (uint32_t i = 0; lets && i < lets->via.map.size; i++) {
        const msgpack_object_kv *let = &lets->via.map.ptr[i];
        struct text name;
        struct node *node;
        CLMATH_TRY(name_read(&let->key, "a name in let", &name, err));
        CLMATH_TRY(read_input(script, &let->val, name.text, &node, err));
        CLMATH_TRY(define(script, name.text, node, err));
    }
    return CLMATH_OK;
}

static clmath_status find_operation(const char *name, const struct operation **out,
                                    clmath_error *err) {
    *out = operation_find(name);
    if (*out)
        return CLMATH_OK;
    char known[400] = "";
    for (const struct operation *operation = operations; operation->name; operation++)
        list_append(known, sizeof known, operation->name);
    return clmath_fail(err, CLMATH_E_INVALID, "there is no such operation; there are %s", known);
}

static clmath_status read_step(struct script *script, const msgpack_object *step,
                               clmath_error *err) {
    static const struct argument described[] = {
        { "op", ARG_TEXT, REQUIRED },
        { "args", ARG_LIST, REQUIRED },
        { "as", ARG_NAME, REQUIRED },
        { 0 },
    };
    const struct operation *operation;
    CLMATH_TRY(arguments_check(described, step, "a step", err));
    CLMATH_TRY(find_operation(argument_text(step, "op").text, &operation, err));

    const msgpack_object_array *items = &argument(step, "args")->via.array;
    struct node *args[MOST_OPERANDS], *result;
    for (uint32_t i = 0; i < MIN(items->size, operation->most); i++) {
        char what[32];
        snprintf(what, sizeof what, "operand %u", i + 1);
        CLMATH_TRY(read_operand(script, &items->ptr[i], what, &args[i], err));
    }
    CLMATH_TRY(operation_apply(operation, &script->graph, args, items->size, &result, err));
    return define(script, argument_text(step, "as").text, result, err);
}

static clmath_status read_steps(struct script *script, clmath_error *err) {
    const msgpack_object *steps;
    CLMATH_TRY(read_list(script->arguments, "steps", &steps, err));
    FOR_EACH_ITEM (step, steps) {
        script->graph.step++;
        CLMATH_TRY(script_blame(script, script->graph.step, read_step(script, step, err), err));
    }
    script->graph.step = 0;
    return CLMATH_OK;
}

static clmath_status read_weights(struct script *script, const msgpack_object *grad,
                                  const struct node *of, struct node **out, clmath_error *err) {
    const clmath_array type = node_type(of);
    const msgpack_object *given = argument(grad, "adjoint");
    if (!given && clmath_array_count(&type) != 1)
        return clmath_fail(err, CLMATH_E_SHAPE, "'%s' is %s, so its gradient needs an adjoint",
                           argument_text(grad, "of").text, clmath_shape_text(&type).text);
    if (!given) {
        CLMATH_TRY(graph_reserve(&script->graph, err));
        *out = graph_fill(&script->graph, 1, 1, 1, WHOLE);
        return CLMATH_OK;
    }
    CLMATH_TRY(read_operand(script, given, "the adjoint", out, err));
    const clmath_array its = node_type(*out);
    if (node_rows(*out) != node_rows(of) || node_columns(*out) != node_columns(of))
        return clmath_fail(err, CLMATH_E_SHAPE, "the adjoint is %s, but '%s' is %s",
                           clmath_shape_text(&its).text, argument_text(grad, "of").text,
                           clmath_shape_text(&type).text);
    return CLMATH_OK;
}

static clmath_status define_gradient(struct script *script, size_t index, clmath_error *err) {
    const struct named_value by = script->values[index];
    char name[sizeof(struct text) + 2];
    snprintf(name, sizeof name, "d_%s", by.name);
    CLMATH_TRY(graph_reserve(&script->graph, err));
    struct node *node = by.node->adjoint ? by.node->adjoint
                                         : graph_fill(&script->graph, 0, node_rows(by.node),
                                                      node_columns(by.node), WHOLE);
    const struct named_value gradient = {
        .node = node, .type = by.type, .is_defined = true, .is_gradient = true
    };
    return add_value(script, name, gradient, err);
}

static clmath_status read_grad(struct script *script, clmath_error *err) {
    static const struct argument described[] = {
        { "of", ARG_TEXT, REQUIRED },
        { "adjoint", ARG_OPERAND },
        { "wrt", ARG_LIST, REQUIRED },
        { 0 },
    };
    const msgpack_object *grad = argument(script->arguments, "grad"), *wrt;
    if (!grad)
        return CLMATH_OK;
    struct node *of, *weights;
    CLMATH_TRY(arguments_check(described, grad, "grad", err));
    CLMATH_TRY(read_list(grad, "wrt", &wrt, err));
    CLMATH_TRY(read_operand(script, argument(grad, "of"), "of", &of, err));
    CLMATH_TRY(read_weights(script, grad, of, &weights, err));
    FOR_EACH_ITEM (name, wrt) {
        struct named_value *value;
        CLMATH_TRY(resolve(script, name, "a name in wrt", &value, err));
        value->is_wrt = value->node->is_varied = true;
    }
    CLMATH_TRY(adjoint_build(&script->graph, of, weights, err));
    for (size_t i = 0; i < script->count; i++)
        if (script->values[i].is_wrt)
            CLMATH_TRY(define_gradient(script, i, err));
    return CLMATH_OK;
}

struct listing script_listing(const struct script *script, const struct named_value *value) {
    struct listing listing = listing_read(script->arguments);
    snprintf(listing.name, sizeof listing.name, "%s", value->name);
    return listing;
}

static clmath_status keep(struct script *script, const msgpack_object *string, clmath_error *err) {
    const struct call *call = script->call;
    struct text name;
    struct named_value *value;
    CLMATH_TRY(name_read(string, "a name in keep", &name, err));
    CLMATH_TRY(resolve(script, string, "a name in keep", &value, err));
    if (value->kept)
        return CLMATH_OK;
    const struct listing listing = script_listing(script, value);
    CLMATH_TRY(store_admit(&call->service->store, call->caller, &listing, err));

    char what[sizeof listing.name + 16];
    snprintf(what, sizeof what, "the matrix '%s'", listing.name);
    CLMATH_TRY(graph_reserve(&script->graph, err));
    CLMATH_TRY(matrix_new(call->task.engine, &value->type, what, &value->kept, err));
    arena_recycle(value->kept->arena);
    graph_keep(&script->graph, value->node, value->kept);
    return check_one_buffer(script, value->kept, what, err);
}

static clmath_status give_back(struct script *script, struct named_value *value, uint64_t *bytes,
                               clmath_error *err) {
    if (value->output)
        return CLMATH_OK;
    *bytes += clmath_array_bytes(&value->type);
    CLMATH_TRY(reply_check_size(*bytes, "keep the large values, and fetch them in pieces", err));
    CLMATH_TRY(graph_reserve(&script->graph, err));
    value->output = graph_output(&script->graph, value->node);
    return CLMATH_OK;
}

static clmath_status read_results(struct script *script, clmath_error *err) {
    const msgpack_object *kept, *returned;
    uint64_t bytes = 0;
    CLMATH_TRY(read_list(script->arguments, "keep", &kept, err));
    CLMATH_TRY(read_list(script->arguments, "return", &returned, err));
    FOR_EACH_ITEM (name, kept)
        CLMATH_TRY(keep(script, name, err));
    FOR_EACH_ITEM (name, returned) {
        struct named_value *value;
        CLMATH_TRY(resolve(script, name, "a name in return", &value, err));
        CLMATH_TRY(give_back(script, value, &bytes, err));
    }
    for (struct named_value *value = script->values; value < script->values + script->count;
         value++)
        if (value->is_gradient && !value->kept)
            CLMATH_TRY(give_back(script, value, &bytes, err));

    const struct named_value *clash = lookup(script, "profile");
    if (clash && clash->output && argument_flag(script->arguments, "profile", false))
        return clmath_fail(err, CLMATH_E_INVALID,
                           "the profile needs the name 'profile' for itself");
    return CLMATH_OK;
}

clmath_status script_read(struct script *script, const struct call *call,
                          const msgpack_object *arguments, clmath_error *err) {
    *script = (struct script){ call, arguments };
    graph_init(&script->graph);
    CLMATH_TRY(read_lets(script, err));
    CLMATH_TRY(read_steps(script, err));
    CLMATH_TRY(read_grad(script, err));
    return read_results(script, err);
}

void script_clear(struct script *script) {
    for (size_t i = 0; i < script->count; i++) {
        free(script->values[i].name);
        matrix_unref(script->values[i].kept);
    }
    free(script->values);
    graph_clear(&script->graph);
}

clmath_status script_blame(const struct script *script, int step, clmath_status status,
                           clmath_error *err) {
    if (status == CLMATH_OK || step == 0)
        return status;
    const msgpack_object *it = &argument(script->arguments, "steps")->via.array.ptr[step - 1];
    const msgpack_object *op = argument(it, "op"), *as = argument(it, "as");
    if (!op || !as || op->type != MSGPACK_OBJECT_STR || as->type != MSGPACK_OBJECT_STR)
        return clmath_fail(err, status, "step %d: %s", step, err->message);
    return clmath_fail(err, status, "step %d (%s, as %s): %s", step, quoted(op).text,
                       quoted(as).text, err->message);
}

struct text script_name_of(const struct script *script, const struct node *input) {
    struct text out = { "an operand" };
    for (size_t i = script->count; i-- > 0;)
        if (script->values[i].node == input)
            snprintf(out.text, sizeof out.text, "'%s'", script->values[i].name);
    return out;
}
