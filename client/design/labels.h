/* What a model's columns, classes and levels were called in its file. A named model carries them
 * as JSON in its note. All are empty for a model of resident matrices. */
#pragma once

#include <clmath/types.h>
#include <stddef.h>
#include <yajl/yajl_gen.h>

struct names {
    char **items;
    size_t count;
};

/* Makes room for `count` names, which are NULL until they are set. */
clmath_status names_allocate(struct names *names, size_t count, clmath_error *err);
clmath_status names_copy(const struct names *names, struct names *out, clmath_error *err);
void names_clear(struct names *names);

/* Prints a name into memory of its own, which the caller frees. */
__attribute__((format(printf, 3, 4))) clmath_status name_print(char **out, clmath_error *err,
                                                               const char *format, ...);

struct term_labels {
    char *group;
    char *slope; /* NULL for a varying intercept */
    struct names levels;
};

/* Zero it first. */
struct labels {
    char *formula;
    struct names columns; /* of x, such as "age", "region[north]" or "age:income" */
    struct names classes; /* of a response that has classes, or is two words for 0 and 1 */
    struct names factors, references; /* the factors that leave a level out, and those levels */
    struct term_labels *terms;
    size_t term_count;
    struct names warnings; /* about the file; no part of the JSON */
};

void labels_clear(struct labels *labels);

/* To standard error. */
void labels_print_warnings(const struct labels *labels);

/* Adds them to an object that is open. */
void labels_write_fields(yajl_gen json, const struct labels *labels);

/* The caller frees *out. */
clmath_status labels_to_json(const struct labels *labels, char **out, clmath_error *err);

/* A note that is NULL, or that another program wrote, gives empty labels. */
clmath_status labels_from_json(const char *note, struct labels *out, clmath_error *err);
