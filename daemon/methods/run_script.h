/* What a `run` asks for, read into a graph, with the names of its values. All on the loop. */
#pragma once

#include "daemon/dense/graph.h"
#include "daemon/methods/call.h"

struct named_value {
    char *name;
    struct node *node;
    clmath_array type;
    bool is_defined; /* by the request, rather than resident */
    bool is_wrt, is_gradient;
    struct node *output; /* if it is returned */
    struct matrix *kept; /* if it is kept; a reference */
};

struct script {
    const struct call *call;
    const msgpack_object *arguments;
    struct graph graph;
    struct named_value *values; /* the latest of a name counts */
    size_t count, capacity;
};

/* Clear it even after a failure. */
clmath_status script_read(struct script *script, const struct call *call,
                          const msgpack_object *arguments, clmath_error *err);
void script_clear(struct script *script);

/* How a value is to be kept. */
struct listing script_listing(const struct script *script, const struct named_value *value);

/* Puts the step that a failure belongs to, if any, before its message. Any thread. */
clmath_status script_blame(const struct script *script, int step, clmath_status status,
                           clmath_error *err);

/* For messages: the name of an input in quotes, or "an operand". Any thread. */
struct text script_name_of(const struct script *script, const struct node *input);
