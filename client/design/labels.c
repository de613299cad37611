#include "client/design/labels.h"

#include "client/design/memory.h"

#include <stdarg.h>
#include <stdio.h>

clmath_status names_allocate(struct names *names, size_t count, clmath_error *err) {
    CLMATH_TRY(ALLOCATE(names->items, count, err));
    names->count = count;
    return CLMATH_OK;
}

clmath_status names_copy(const struct names *names, struct names *out, clmath_error *err) {
    CLMATH_TRY(names_allocate(out, names->count, err));
    for (size_t i = 0; i < names->count; i++)
        CLMATH_TRY(name_print(&out->items[i], err, "%s", names->items[i]));
    return CLMATH_OK;
}

void names_clear(struct names *names) {
    for (size_t i = 0; i < names->count; i++)
        free(names->items[i]);
    free(names->items);
    *names = (struct names){ 0 };
}

clmath_status name_print(char **out, clmath_error *err, const char *format, ...) {
    char *name;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&name, format, arguments);
    va_end(arguments);
    if (length < 0)
        return out_of_memory(err);
    *out = name;
    return CLMATH_OK;
}

void labels_clear(struct labels *labels) {
    free(labels->formula);
    names_clear(&labels->warnings);
    names_clear(&labels->columns);
    names_clear(&labels->classes);
    names_clear(&labels->factors);
    names_clear(&labels->references);
    for (size_t t = 0; t < labels->term_count; t++) {
        free(labels->terms[t].group);
        free(labels->terms[t].slope);
        names_clear(&labels->terms[t].levels);
    }
    free(labels->terms);
    *labels = (struct labels){ 0 };
}

void labels_print_warnings(const struct labels *labels) {
    for (size_t i = 0; i < labels->warnings.count; i++)
        fprintf(stderr, "warning: %s\n", labels->warnings.items[i]);
}
