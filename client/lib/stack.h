/* The products of two stacks, as stack.c checks and plans them and stack_lanes.c streams them. */
#pragma once

#include "client/lib/client.h"

#include <clmath/dense.h>

/* `count` products, each of a matrix of rows by terms and one of terms by columns. */
struct clmath_product_sizes {
    int64_t count, rows, terms, columns;
};

struct clmath_products {
    const clmath_stack *a, *b;
    clmath_stack c;
    clmath_stack_opts opts;
    struct clmath_product_sizes whole, piece;
    int64_t window_bytes, lanes;
};

/* The part as the wire has it: row-major, so that a column-major matrix is its transpose. */
clmath_array clmath_stack_wire_type(const clmath_stack *stack, const clmath_stack_part *part);

/* Starts a request of stack.multiply, with the flags that say how to read the stacks. */
clmath_status clmath_products_compose(const struct clmath_products *products, clmath_client *client,
                                      struct clmath_message **out, clmath_error *err);

/* Uses connections of its own to the client's daemon. */
clmath_status clmath_products_stream(const struct clmath_products *products,
                                     const clmath_client *client, clmath_error *err);
