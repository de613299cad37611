/* The types of number that a binary file may hold, and their conversion to doubles. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct element {
    const char *code; /* NumPy's, without the byte order: "f8" */
    size_t size;
    size_t parts; /* the doubles that it makes: 2 if it is complex */
    /* Converts `count` parts, which need no alignment. An integer that a double cannot hold
     * exactly becomes NaN. */
    void (*convert)(const char *bytes, size_t count, double *out);
};

/* NULL if the code is unknown. */
const struct element *element_find(const char *code);

bool element_is_integer(const struct element *element);

/* Turns big-endian elements into little-endian ones. */
void element_swap(const struct element *element, char *bytes, size_t count);
