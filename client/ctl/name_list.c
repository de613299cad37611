#include "client/ctl/name_list.h"

#include "proto/error.h"

#include <stdlib.h>
#include <string.h>

bool name_list_has(const struct name_list *list, const char *name) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], name) == 0)
            return true;
    return false;
}

clmath_status name_list_add(struct name_list *list, const char *name, clmath_error *err) {
    if (name_list_has(list, name))
        return CLMATH_OK;
    const char **items = reallocarray(list->items, list->count + 2, sizeof *items);
    if (!items)
        return clmath_fail(err, CLMATH_E_NO_MEMORY, "no memory for a list of names");
    items[list->count++] = name;
    items[list->count] = NULL;
    list->items = items;
    return CLMATH_OK;
}

clmath_status name_list_add_all(struct name_list *list, const struct words *names,
                                clmath_error *err) {
    for (size_t i = 0; i < names->count; i++)
        CLMATH_TRY(name_list_add(list, names->items[i], err));
    return CLMATH_OK;
}

void name_list_clear(struct name_list *list) {
    free(list->items);
}
