#include "client/lib/stack.h"

#include "client/common/check.h"
#include "proto/array.h"

#include <inttypes.h>
#include <string.h>

static clmath_stack_part all_of(const clmath_stack *stack) {
    return (
        clmath_stack_part){ .count = stack->count, .rows = stack->rows, .columns = stack->columns };
}

clmath_array clmath_stack_wire_type(const clmath_stack *stack, const clmath_stack_part *part) {
    const bool by_rows = stack->order == CLMATH_ROW_MAJOR;
    return (clmath_array){ .rank = 3,
                           .dtype = stack->dtype,
                           .order = CLMATH_ROW_MAJOR,
                           .shape = { part->count, by_rows ? part->rows : part->columns,
                                      by_rows ? part->columns : part->rows } };
}

static clmath_array wire_array(const clmath_stack *stack) {
    const clmath_stack_part all = all_of(stack);
    clmath_array array = clmath_stack_wire_type(stack, &all);
    array.data = stack->data;
    return array;
}

static bool is_transposed_on_wire(const clmath_stack *stack) {
    return (stack->trans != CLMATH_PLAIN) != (stack->order == CLMATH_COLUMN_MAJOR);
}

clmath_status clmath_products_compose(const struct clmath_products *products, clmath_client *client,
                                      struct clmath_message **out, clmath_error *err) {
    CLMATH_TRY(clmath_client_compose(client, "stack.multiply", out, err));
    clmath_message_flag(*out, "transpose_a", is_transposed_on_wire(products->a));
    clmath_message_flag(*out, "transpose_b", is_transposed_on_wire(products->b));
    clmath_message_flag(*out, "transpose_c", is_transposed_on_wire(&products->c));
    clmath_message_flag(*out, "conjugate_a", products->a->trans == CLMATH_CONJUGATE_TRANSPOSE);
    clmath_message_flag(*out, "conjugate_b", products->b->trans == CLMATH_CONJUGATE_TRANSPOSE);
    return CLMATH_OK;
}

static clmath_status check_stack(const clmath_stack *stack, const char *what, bool needs_data,
                                 clmath_error *err) {
    CLMATH_TRY(clmath_check_given(stack, what, err));
    CLMATH_TRY(clmath_check_order(stack->order, err));
    if (stack->dtype != CLMATH_F64 && stack->dtype != CLMATH_C128)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "the dtype of %s must be CLMATH_F64 or CLMATH_C128", what);
    if ((unsigned)stack->trans > CLMATH_CONJUGATE_TRANSPOSE)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "the trans of %s must be CLMATH_PLAIN, CLMATH_TRANSPOSE or "
                           "CLMATH_CONJUGATE_TRANSPOSE",
                           what);
    const clmath_array array = {
        stack->data, 3, stack->dtype, stack->order, { stack->count, stack->rows, stack->columns }
    };
    return (needs_data ? clmath_check_values : clmath_array_check)(&array, what, err);
}

clmath_status clmath_stack_product_type(const clmath_stack *a, const clmath_stack *b,
                                        clmath_order order, clmath_stack *out, clmath_error *err) {
    CLMATH_TRY(check_stack(a, "a", false, err));
    CLMATH_TRY(check_stack(b, "b", false, err));
    const clmath_stack c = { .dtype = a->dtype == b->dtype ? a->dtype : CLMATH_C128,
                             .order = order,
                             .count = a->count == 1 ? b->count : a->count,
                             .rows = a->trans ? a->columns : a->rows,
                             .columns = b->trans ? b->rows : b->columns };
    const int64_t a_terms = a->trans ? a->rows : a->columns;
    const int64_t b_terms = b->trans ? b->columns : b->rows;
    if (b->count != c.count && b->count != 1)
        return clmath_fail(err, CLMATH_E_SHAPE, "a has %" PRId64 " matrices, but b has %" PRId64,
                           a->count, b->count);
    if (a_terms != b_terms)
        return clmath_fail(err, CLMATH_E_SHAPE,
                           "the matrices of a%s are %" PRId64 " by %" PRId64
                           ", and do not fit those of b%s, which are %" PRId64 " by %" PRId64,
                           a->trans ? ", transposed," : "", c.rows, a_terms,
                           b->trans ? ", transposed" : "", b_terms, c.columns);
    CLMATH_TRY(check_stack(&c, "the result", false, err));
    *out = c;
    return CLMATH_OK;
}

static clmath_status check_apart(const clmath_stack *c, const clmath_stack *operand,
                                 const char *what, clmath_error *err) {
    const clmath_array written = wire_array(c), read = wire_array(operand);
    const uintptr_t from = (uintptr_t)read.data, to = (uintptr_t)written.data;
    const size_t read_bytes = clmath_array_bytes(&read), bytes = clmath_array_bytes(&written);
    if (from && to && read_bytes && bytes && from < to + bytes && to < from + read_bytes)
        return clmath_fail(err, CLMATH_E_INVALID, "the result overlaps %s", what);
    return CLMATH_OK;
}

static clmath_status check_memory(const struct clmath_products *products, clmath_error *err) {
    CLMATH_TRY(check_stack(products->a, "a", !products->opts.read, err));
    CLMATH_TRY(check_stack(products->b, "b", !products->opts.read, err));
    CLMATH_TRY(check_stack(&products->c, "the result", !products->opts.write, err));
    CLMATH_TRY(check_apart(&products->c, products->a, "a", err));
    return check_apart(&products->c, products->b, "b", err);
}

static clmath_status read_positive(const msgpack_object *plan, const char *key, int64_t *out,
                                   clmath_error *err) {
    CLMATH_TRY(clmath_reply_integer(plan, key, out, err));
    return *out > 0 ? CLMATH_OK : clmath_reply_lacks(err, key);
}

static clmath_status ask_for_plan(struct clmath_products *products, clmath_client *client,
                                  clmath_error *err) {
    struct clmath_message *message;
    const msgpack_object *plan;
    CLMATH_TRY(clmath_client_compose(client, "stack.plan", &message, err));
    clmath_message_integer(message, "count", products->whole.count);
    clmath_message_integer(message, "rows", products->whole.rows);
    clmath_message_integer(message, "terms", products->whole.terms);
    clmath_message_integer(message, "columns", products->whole.columns);
    clmath_message_flag(message, "complex", products->c.dtype == CLMATH_C128);
    CLMATH_TRY(clmath_client_call(client, &plan, err));
    CLMATH_TRY(read_positive(plan, "count", &products->piece.count, err));
    CLMATH_TRY(read_positive(plan, "rows", &products->piece.rows, err));
    CLMATH_TRY(read_positive(plan, "terms", &products->piece.terms, err));
    CLMATH_TRY(read_positive(plan, "columns", &products->piece.columns, err));
    CLMATH_TRY(read_positive(plan, "bytes", &products->window_bytes, err));
    return read_positive(plan, "lanes", &products->lanes, err);
}

/* For one piece, the socket is faster than the fresh pages of a window. */
static bool fits_one_message(const struct clmath_products *products) {
    return products->a->data && products->b->data && products->c.data &&
           memcmp(&products->piece, &products->whole, sizeof products->whole) == 0;
}

static clmath_status multiply_inline(const struct clmath_products *products, clmath_client *client,
                                     clmath_error *err) {
    const clmath_array a = wire_array(products->a), b = wire_array(products->b);
    const clmath_array c = wire_array(&products->c);
    struct clmath_message *message;
    const msgpack_object *reply;
    clmath_array answer;
    CLMATH_TRY(clmath_products_compose(products, client, &message, err));
    clmath_message_key(message, "a");
    clmath_message_pack_array(message, &a);
    clmath_message_key(message, "b");
    clmath_message_pack_array(message, &b);
    CLMATH_TRY(clmath_client_call(client, &reply, err));
    CLMATH_TRY(clmath_reply_array(reply, "c", &answer, err));
    if (clmath_array_bytes(&answer) != clmath_array_bytes(&c))
        return clmath_reply_lacks(err, "c");
    memcpy((void *)c.data, answer.data, clmath_array_bytes(&c));
    return CLMATH_OK;
}

clmath_status clmath_stack_multiply(clmath_client *client, const clmath_stack *a,
                                    const clmath_stack *b, clmath_order order, void *c,
                                    const clmath_stack_opts *opts, clmath_error *err) {
    struct clmath_products products = { .a = a, .b = b };
    CLMATH_TRY(CLMATH_COPY_SIZED(opts, &products.opts, err));
    CLMATH_TRY(clmath_stack_product_type(a, b, order, &products.c, err));
    products.c.data = c;
    CLMATH_TRY(check_memory(&products, err));
    products.whole = (struct clmath_product_sizes){ .count = products.c.count,
                                                    .rows = products.c.rows,
                                                    .terms = a->trans ? a->rows : a->columns,
                                                    .columns = products.c.columns };
    if (products.c.count * products.c.rows * products.c.columns == 0)
        return CLMATH_OK;
    CLMATH_TRY(ask_for_plan(&products, client, err));
    return fits_one_message(&products) ? multiply_inline(&products, client, err)
                                       : clmath_products_stream(&products, client, err);
}
