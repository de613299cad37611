#include "daemon/methods/script.h"

#include "daemon/methods/operands.h"
#include "daemon/text.h"

/* The items of a list, which may be absent. */
#define FOR_EACH_ITEM(item, list)                                                                  \
    for (const msgpack_object *(item) = (list) ? (list)->via.array.ptr : NULL;                     \
         (item) && (item) < (list)->via.array.ptr + (list)->via.array.size; (item)++)

struct reader {
    struct script *script;
    const struct call *call;
    clmath_error *err;
};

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

/* ---- Inputs ---------------------------------------------------------------------------------- */

static clmath_status input_check_type(const clmath_array *type, const char *what,
                                      clmath_error *err) {
    if (type->dtype == CLMATH_C128)
        return clmath_fail(err, CLMATH_E_INVALID, "%s is complex, but must be real", what);
    if (type->rank > 2)
        return clmath_fail(err, CLMATH_E_SHAPE, "%s is %s, but may have at most 2 dimensions", what,
                           clmath_shape_text(type).text);
    return CLMATH_OK;
}

clmath_status input_check_matrix(const struct call *call, const struct matrix *matrix,
                                 const char *what, clmath_error *err) {
    if (clmath_array_rows(&matrix->type) <= matrix->segment_rows)
        return CLMATH_OK;
    const uint64_t bytes = (uint64_t)clmath_array_count(&matrix->type) * sizeof(double);
    return clmath_fail(
        err, CLMATH_E_NO_MEMORY,
        "%s takes %s as doubles, but linear algebra is limited to the device's largest buffer, "
        "of %s",
        what, clmath_size_text(bytes).text,
        clmath_size_text(call->service->target.facts->max_buffer).text);
}

clmath_status input_read(const struct call *call, const msgpack_object *object, const char *what,
                         struct operand *out, clmath_error *err) {
    CLMATH_TRY(operand_read(call, object, what, out, err));
    CLMATH_TRY(input_check_type(&out->array, what, err));
    return out->matrix ? input_check_matrix(call, out->matrix, what, err) : CLMATH_OK;
}

/* ---- Values ---------------------------------------------------------------------------------- */

static size_t bucket_of(const char *name) {
    return XXH3_64bits(name, strlen(name)) % NAME_BUCKETS;
}

static void index_name(struct script *script, int index) {
    struct value *value = &script->values[index];
    int *bucket = &script->buckets[bucket_of(value->name)];
    value->next_in_bucket = *bucket;
    *bucket = index + 1;
}

/* Adds a value, whose operand is filled in afterwards. Earlier pointers to values go stale. */
static clmath_status add(const struct reader *it, const char *name, struct value value) {
    struct script *script = it->script;
    const int earlier = name ? script_find(script, name) : NO_VALUE;
    if (earlier != NO_VALUE && script->values[earlier].kind != VALUE_RESIDENT)
        return clmath_fail(it->err, CLMATH_E_INVALID, "the name '%s' is defined twice", name);
    if (script->count == script->capacity) {
        const int capacity = 2 * script->capacity + 16;
        struct value *values = reallocarray(script->values, (size_t)capacity, sizeof *values);
        CLMATH_TRY(ALLOCATED(values, it->err));
        script->values = values;
        script->capacity = capacity;
    }
    if (name && !(value.name = strdup(name)))
        return out_of_memory(it->err);
    script->values[script->count++] = value;
    if (name)
        index_name(script, script->count - 1);
    return CLMATH_OK;
}

static clmath_status add_input(const struct reader *it, enum value_kind kind, const char *name,
                               const msgpack_object *object, const char *what, int *out) {
    *out = it->script->count;
    CLMATH_TRY(add(it, name, (struct value){ kind }));
    return input_read(it->call, object, what, &it->script->values[*out].operand, it->err);
}

/* An earlier value, or else a resident matrix. `what` says where the name stands. */
static clmath_status resolve(const struct reader *it, const msgpack_object *string,
                             const char *what, int *out) {
    struct text name;
    CLMATH_TRY(text_read(string, what, &name, it->err));
    *out = script_find(it->script, name.text);
    if (*out != NO_VALUE)
        return CLMATH_OK;
    const struct text described = value_text(&(struct value){ .name = name.text });
    const clmath_status status =
        add_input(it, VALUE_RESIDENT, name.text, string, described.text, out);
    if (status == CLMATH_E_NOT_FOUND)
        return clmath_fail(it->err, status,
                           "%s is '%s', which names no earlier value and no resident matrix", what,
                           name.text);
    return status;
}

static clmath_status read_operand(const struct reader *it, const msgpack_object *object,
                                  const char *what, int *out) {
    if (object->type == MSGPACK_OBJECT_STR)
        return resolve(it, object, what, out);
    return add_input(it, VALUE_DATA, NULL, object, what, out);
}

/* ---- The parts of a request ------------------------------------------------------------------ */

static clmath_status read_parameter(const struct reader *it, const msgpack_object *declaration) {
    static const struct argument described[] = {
        { "name", ARG_NAME, REQUIRED },
        { "shape", ARG_LIST, REQUIRED },
        { 0 },
    };
    char what[32];
    struct value value = { VALUE_PARAMETER };
    snprintf(what, sizeof what, "parameter %d", ++it->script->parameter_count);
    CLMATH_TRY(arguments_check(described, declaration, what, it->err));
    CLMATH_TRY(clmath_unpack_shape(declaration, CLMATH_F64, what, &value.operand.array, it->err));
    CLMATH_TRY(input_check_type(&value.operand.array, what, it->err));
    return add(it, argument_text(declaration, "name").text, value);
}

static clmath_status read_parameters(const struct reader *it) {
    const msgpack_object *declarations;
    CLMATH_TRY(read_list(it->call->arguments, "parameters", &declarations, it->err));
    FOR_EACH_ITEM (declaration, declarations)
        CLMATH_TRY(read_parameter(it, declaration));
    return CLMATH_OK;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct value *)a)->name, ((const struct value *)b)->name);
}

static void sort_lets(struct script *script, size_t count) {
    qsort(script->values + script->parameter_count, count, sizeof(struct value), by_name);
    memset(script->buckets, 0, sizeof script->buckets);
    for (int i = 0; i < script->count; i++)
        index_name(script, i);
}

/* A map has no order. So a name in it always means a resident matrix, and the values are sorted. */
static clmath_status read_lets(const struct reader *it) {
    const msgpack_object *lets = argument(it->call->arguments, "let");
    const uint32_t count = lets ? lets->via.map.size : 0;
    CLMATH_TRY(check_length(count, "let", it->err));
    for (uint32_t i = 0; i < count; i++) {
        const msgpack_object_kv *let = &lets->via.map.ptr[i];
        struct text name;
        int index;
        CLMATH_TRY(name_read(&let->key, "a name in let", &name, it->err));
        CLMATH_TRY(add_input(it, VALUE_DATA, name.text, &let->val, name.text, &index));
    }
    if (count > 1)
        sort_lets(it->script, count);
    return CLMATH_OK;
}

static clmath_status read_step(const struct reader *it, const msgpack_object *step, int number) {
    static const struct argument described[] = {
        { "op", ARG_TEXT, REQUIRED },
        { "args", ARG_LIST, REQUIRED },
        { "as", ARG_NAME, REQUIRED },
        { 0 },
    };
    struct value result = { VALUE_RESULT, .step = number };
    CLMATH_TRY(arguments_check(described, step, "a step", it->err));
    CLMATH_TRY(operation_find(argument_text(step, "op").text, &result.operation, it->err));

    const msgpack_object_array *items = &argument(step, "args")->via.array;
    result.arg_count = items->size;
    for (size_t i = 0; i < MIN(result.arg_count, result.operation->most); i++) {
        char what[32];
        snprintf(what, sizeof what, "operand %zu", i + 1);
        CLMATH_TRY(read_operand(it, &items->ptr[i], what, &result.args[i]));
    }
    return add(it, argument_text(step, "as").text, result);
}

static clmath_status blame(int step, const char *op, const char *as, clmath_error *err) {
    return clmath_fail(err, err->code, "step %d (%s, as %.79s): %s", step, op, as, err->message);
}

static clmath_status blame_unread(int number, const msgpack_object *step, clmath_error *err) {
    const msgpack_object *op = argument(step, "op"), *as = argument(step, "as");
    if (!op || !as || op->type != MSGPACK_OBJECT_STR || as->type != MSGPACK_OBJECT_STR)
        return clmath_fail(err, err->code, "step %d: %s", number, err->message);
    return blame(number, quoted(op).text, quoted(as).text, err);
}

static clmath_status read_steps(const struct reader *it) {
    const msgpack_object *steps;
    int number = 0;
    CLMATH_TRY(read_list(it->call->arguments, "steps", &steps, it->err));
    FOR_EACH_ITEM (step, steps)
        if (read_step(it, step, ++number) != CLMATH_OK)
            return blame_unread(number, step, it->err);
    return CLMATH_OK;
}

static clmath_status add_gradient(const struct reader *it, int by) {
    char name[sizeof(struct text) + 2];
    snprintf(name, sizeof name, "d_%s", it->script->values[by].name);
    const int earlier = script_find(it->script, name);
    if (earlier != NO_VALUE && it->script->values[earlier].kind == VALUE_GRADIENT)
        return CLMATH_OK;
    return add(it, name, (struct value){ VALUE_GRADIENT, .arg_count = 1, .args = { by } });
}

static clmath_status read_wrt(const struct reader *it, const msgpack_object *grad) {
    const msgpack_object *wrt;
    int by[CLMATH_MAX_STEPS], count = 0;
    CLMATH_TRY(read_list(grad, "wrt", &wrt, it->err));
    FOR_EACH_ITEM (name, wrt)
        CLMATH_TRY(resolve(it, name, "a name in wrt", &by[count++]));
    for (; !wrt && count < it->script->parameter_count; count++)
        by[count] = count;
    for (int i = 0; i < count; i++)
        CLMATH_TRY(add_gradient(it, by[i]));
    return CLMATH_OK;
}

static clmath_status read_grad(const struct reader *it) {
    const struct argument described[] = {
        { "of", ARG_TEXT, REQUIRED },
        { "adjoint", ARG_OPERAND },
        { "wrt", ARG_LIST, it->script->use == TO_RUN ? REQUIRED : OPTIONAL },
        { 0 },
    };
    struct script *script = it->script;
    const msgpack_object *grad = argument(it->call->arguments, "grad");
    if (!grad)
        return CLMATH_OK;
    CLMATH_TRY(arguments_check(described, grad, "grad", it->err));
    CLMATH_TRY(resolve(it, argument(grad, "of"), "of", &script->of));
    if (argument(grad, "adjoint"))
        CLMATH_TRY(read_operand(it, argument(grad, "adjoint"), "the adjoint", &script->adjoint));
    else if (it->script->use == TO_STORE)
        script->values[script->of].is_returned = true;
    return read_wrt(it, grad);
}

static clmath_status read_results(const struct reader *it) {
    const msgpack_object *kept, *returned;
    struct text text;
    int index;
    CLMATH_TRY(read_list(it->call->arguments, "keep", &kept, it->err));
    CLMATH_TRY(read_list(it->call->arguments, "return", &returned, it->err));
    FOR_EACH_ITEM (name, kept) {
        CLMATH_TRY(name_read(name, "a name in keep", &text, it->err));
        CLMATH_TRY(resolve(it, name, "a name in keep", &index));
        it->script->values[index].is_kept = true;
    }
    FOR_EACH_ITEM (name, returned) {
        CLMATH_TRY(resolve(it, name, "a name in return", &index));
        it->script->values[index].is_returned = true;
    }
    FOR_EACH_VALUE (value, it->script)
        value->is_returned |= value->kind == VALUE_GRADIENT && !value->is_kept;
    return CLMATH_OK;
}

clmath_status script_read(struct script *script, const struct call *call, enum script_use use,
                          clmath_error *err) {
    const struct reader reader = { script, call, err };
    *script = (struct script){ use, .of = NO_VALUE, .adjoint = NO_VALUE };
    CLMATH_TRY(read_parameters(&reader));
    CLMATH_TRY(read_lets(&reader));
    CLMATH_TRY(read_steps(&reader));
    CLMATH_TRY(read_grad(&reader));
    return read_results(&reader);
}

/* ---- Afterwards ------------------------------------------------------------------------------ */

void script_clear(struct script *script) {
    FOR_EACH_VALUE (value, script) {
        free(value->name);
        operand_clear(&value->operand);
    }
    free(script->values);
}

int script_find(const struct script *script, const char *name) {
    int i = script->buckets[bucket_of(name)] - 1;
    while (i != NO_VALUE && strcmp(script->values[i].name, name) != 0)
        i = script->values[i].next_in_bucket - 1;
    return i;
}

clmath_status script_blame(const struct script *script, int step, clmath_status status,
                           clmath_error *err) {
    if (status == CLMATH_OK || step == 0)
        return status;
    const struct value *result = script->values;
    while (result->step != step)
        result++;
    return blame(step, result->operation->name, result->name, err);
}

static int first_step_with(const struct script *script, int input) {
    FOR_EACH_VALUE (value, script)
        for (size_t i = 0; i < value->arg_count; i++)
            if (value->args[i] == input)
                return value->step;
    return 0;
}

clmath_status script_survey(const struct script *script, int input, const struct operand *operand,
                            struct worker *worker, struct survey *out, clmath_error *err) {
    CLMATH_TRY(operand_survey(operand, worker, out, err));
    if (out->bad_row < 0)
        return CLMATH_OK;
    char place[64] = "";
    if (operand->array.rank > 0)
        snprintf(place, sizeof place, " in row %" PRId64 ", column %" PRId64, out->bad_row + 1,
                 out->bad_column + 1);
    clmath_describe(err, CLMATH_E_DOMAIN, "%s is %s%s, but must be finite",
                    value_text(&script->values[input]).text, number_text(out->bad_value).text,
                    place);
    return script_blame(script, first_step_with(script, input), CLMATH_E_DOMAIN, err);
}

struct text value_text(const struct value *value) {
    struct text out = { "an operand" };
    if (value->name)
        snprintf(out.text, sizeof out.text, "'%.500s'", value->name);
    return out;
}
