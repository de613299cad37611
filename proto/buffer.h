/* Bytes that only ever gain room, so that work of the same size allocates once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct clmath_buffer {
    char *data;
    size_t size, capacity;
};

/* These two are false if memory is short, and then change nothing. */
bool clmath_buffer_reserve(struct clmath_buffer *buffer, size_t capacity);
bool clmath_buffer_append(struct clmath_buffer *buffer, const void *data, size_t size);

void clmath_buffer_drop_front(struct clmath_buffer *buffer, size_t size);
void clmath_buffer_release(struct clmath_buffer *buffer);
