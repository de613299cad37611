/* Stan's JSON is an object of variables, of which one is read. A bare value will do as well. */
#include "client/table/json_value.h"
#include "client/table/readers.h"
#include "proto/cleanup.h"
#include "proto/error.h"

#include <string.h>

enum { LISTED_NAMES = 5 };

struct document {
    const char *key; /* NULL: the only variable */
    bool is_object, in_variable, found;
    struct json_value value;
    /* Without a key, a fault in the first variable matters only if no second follows. */
    clmath_error fault;

    size_t variables;
    char names[LISTED_NAMES * (sizeof(struct text_excerpt) + 2) + sizeof ", ..."];
    struct text_nearest nearest;
};

static void remember_name(struct document *document, const char *name) {
    const size_t length = strlen(document->names), index = document->variables++;
    if (index <= LISTED_NAMES)
        snprintf(document->names + length, sizeof document->names - length, "%s%s",
                 index > 0 ? ", " : "", index < LISTED_NAMES ? text_excerpt(name).text : "...");
    if (document->key)
        text_nearest_offer(&document->nearest, name);
}

static clmath_status start_variable(struct document *document, const struct json_event *key,
                                    clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) char *name = strndup(key->text, key->length);
    if (!name)
        return clmath_fail(err, CLMATH_E_NO_MEMORY, "no memory for a variable's name");
    remember_name(document, name);
    document->in_variable = document->key
                                ? strlen(name) == key->length && strcmp(name, document->key) == 0
                                : document->variables == 1;
    if (!document->in_variable)
        return CLMATH_OK;
    document->value.name = text_excerpt(name);
    if (document->found)
        return clmath_fail(err, CLMATH_E_DATA, "it holds two variables named '%s'",
                           document->value.name.text);
    document->found = true;
    return CLMATH_OK;
}

static clmath_status on_event(void *context, const struct json_event *event, clmath_error *err) {
    struct document *document = context;
    document->is_object |= event->depth == 0 && event->kind == JSON_OBJECT;
    if (!document->is_object && document->key)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "it holds a bare value, and no variables; leave out --key");
    if (!document->is_object)
        return json_value_add(&document->value, event, event->depth, err);
    if (event->depth == 1 && event->kind == JSON_KEY)
        return start_variable(document, event, err);
    if (event->depth == 0 || !document->in_variable)
        return CLMATH_OK;
    if (document->key)
        return json_value_add(&document->value, event, event->depth - 1, err);
    document->in_variable =
        json_value_add(&document->value, event, event->depth - 1, &document->fault) == CLMATH_OK;
    return CLMATH_OK;
}

static clmath_status check_variable(const struct document *document, clmath_error *err) {
    if (document->variables == 0)
        return clmath_fail(err, CLMATH_E_DATA, "it holds no variables");
    if (!document->key && document->variables > 1)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "it holds %zu variables (%s); pick one with --key", document->variables,
                           document->names);
    if (!document->found)
        return clmath_fail(
            err, CLMATH_E_NOT_FOUND, "it has no variable '%s'; the nearest is '%s' (of %s)",
            text_excerpt(document->key).text, document->nearest.name.text, document->names);
    if (document->fault.code != CLMATH_OK)
        return clmath_fail(err, document->fault.code, "%s", document->fault.message);
    return CLMATH_OK;
}

clmath_status read_json(struct input *input, const char *key, struct grid *grid,
                        clmath_error *err) {
    CLMATH_CLEANUP(spool_close) struct spool spool = { 0 };
    CLMATH_TRY(spool_open(&spool, err));
    struct document document = { .key = key,
                                 .value = { .spool = &spool, .picks = &grid->picks },
                                 .nearest = { .wanted = key } };
    CLMATH_TRY(json_read_events(input, on_event, &document, err));
    if (document.is_object)
        CLMATH_TRY(check_variable(&document, err));

    grid->element = element_find("f8");
    grid->array = document.value.array;
    grid->array.order = CLMATH_ROW_MAJOR;
    return spool_finish(&spool, &grid->fd, err);
}
