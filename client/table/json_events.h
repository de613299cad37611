/* Stan's JSON as a stream of events, with YAJL. It is JSON but for the bare words NaN, Inf and
 * Infinity, which arrive as strings, the other way in which Stan lets them be written. */
#pragma once

#include "client/table/input.h"

enum json_kind {
    JSON_SCALAR, /* a number, true, false or null */
    JSON_STRING,
    JSON_KEY,
    JSON_ARRAY,
    JSON_OBJECT,
    JSON_END, /* of an array or an object */
};

struct json_event {
    enum json_kind kind;
    int depth;        /* how many arrays and objects lie around it */
    const char *text; /* of a scalar, string or key; no NUL follows it */
    size_t length;
};

typedef clmath_status json_handler(void *context, const struct json_event *event,
                                   clmath_error *err);

/* Reads the input to its end, or until the handler fails. */
clmath_status json_read_events(struct input *input, json_handler *handler, void *context,
                               clmath_error *err);
