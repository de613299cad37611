/* Distinct names, in the form that a computation takes. They are not copied. */
#pragma once

#include "client/cli/options.h"

/* Zero it first. */
struct name_list {
    const char **items; /* NULL while it is empty, and else it ends with NULL */
    size_t count;
};

bool name_list_has(const struct name_list *list, const char *name);

/* These pass over a name that is there already. */
clmath_status name_list_add(struct name_list *list, const char *name, clmath_error *err);
clmath_status name_list_add_all(struct name_list *list, const struct words *names,
                                clmath_error *err);

void name_list_clear(struct name_list *list);
