/* What a family, as the daemon describes it, makes of the response. */
#pragma once

#include "client/fit/formula/dataset.h"

static inline bool response_has_classes(clmath_response response) {
    return response == CLMATH_RESPONSE_UNORDERED || response == CLMATH_RESPONSE_ORDERED;
}

/* `is_declared`: it stands in factor(), or its classes are listed. */
enum field_role response_role(clmath_response response, bool is_declared);

/* Gives a sorted response its classes, which are those listed if any are. */
clmath_status response_settle(clmath_dataset *dataset, clmath_names listed, struct pool *pool,
                              clmath_error *err);

/* If a binary response's words are TRUE and FALSE, makes it one of numbers. */
bool response_take_logical(struct field *field, char mark);

/* Makes the field's levels the values that y has. */
void response_number_classes(struct field *field, clmath_response response);
