#include "proto/buffer.h"

#include "proto/macros.h"

#include <stdlib.h>
#include <string.h>

bool clmath_buffer_reserve(struct clmath_buffer *buffer, size_t capacity) {
    if (capacity <= buffer->capacity)
        return true;
    capacity = MAX(capacity, buffer->capacity + buffer->capacity / 2);
    char *data = realloc(buffer->data, capacity);
    if (!data)
        return false;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

bool clmath_buffer_append(struct clmath_buffer *buffer, const void *data, size_t size) {
    if (size == 0)
        return true;
    if (!clmath_buffer_reserve(buffer, buffer->size + size))
        return false;
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    return true;
}

void clmath_buffer_drop_front(struct clmath_buffer *buffer, size_t size) {
    if (size == 0)
        return;
    buffer->size -= size;
    memmove(buffer->data, buffer->data + size, buffer->size);
}

void clmath_buffer_release(struct clmath_buffer *buffer) {
    free(buffer->data);
    *buffer = (struct clmath_buffer){ 0 };
}
