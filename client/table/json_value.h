/* Collects one JSON value as a number, a vector or a matrix, which is a list of rows. */
#pragma once

#include "client/table/columns.h"
#include "client/table/json_events.h"
#include "client/table/spool.h"
#include "client/table/text.h"

/* Set the first three fields, and zero the rest. */
struct json_value {
    struct spool *spool;
    const struct columns *picks; /* if there are any, other columns may hold anything */
    struct text_excerpt name;    /* for messages; may be empty */

    clmath_array array;
    int64_t index[2]; /* of the item in each open list, from 1 */
};

/* `depth` counts the lists around the event, within this value. */
clmath_status json_value_add(struct json_value *value, const struct json_event *event, int depth,
                             clmath_error *err);
