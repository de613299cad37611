/* One piece of a stack of products, from host memory through the device and back. */
#pragma once

#include "daemon/dense/launcher.h"

/* Matrices in host memory that fill `count * rows * columns` elements, in any order. */
struct stack {
    char *data; /* not aligned */
    int64_t count, rows, columns;
    int64_t matrix_step, row_step, column_step; /* in elements */
    bool is_complex, is_conjugated;
};

size_t stack_bytes(const struct stack *stack);
struct stack stack_transpose(struct stack stack);

/* c = a b, or c += a b. An operand of one matrix serves every product. */
struct products {
    struct stack a, b, c;
    bool adds;
};

/* It looks only at the sizes and at which stacks are complex. */
uint64_t products_device_bytes(const struct products *products);

/* `buffer` has that many bytes. c is not empty, and no stack has more than 64 MiB. A product's bits
 * depend on its own sizes and values alone. */
clmath_status products_run(const struct products *products, struct launcher *launcher,
                           struct buffer *buffer, clmath_error *err);
