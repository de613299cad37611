/* The products of two stacks of matrices, in the pieces that the daemon asks for. */
#include "client/common/check.h"
#include "client/common/stack_runs.h"
#include "client/lib/window.h"
#include "proto/array.h"
#include "proto/macros.h"
#include "proto/memory.h"
#include "proto/pack.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

/* `count` products, each of a matrix of rows by terms and one of terms by columns. */
struct product_sizes {
    int64_t count, rows, terms, columns;
};

struct products {
    const clmath_stack *a, *b;
    clmath_stack c;
    clmath_stack_opts opts;
    struct product_sizes whole, piece;
    int64_t window_bytes, lanes;
};

/* The part as the wire has it: row-major, so that a column-major matrix is its transpose. */
static clmath_array wire_type(const clmath_stack *stack, const clmath_stack_part *part) {
    const bool by_rows = stack->order == CLMATH_ROW_MAJOR;
    return (clmath_array){ .rank = 3,
                           .dtype = stack->dtype,
                           .order = CLMATH_ROW_MAJOR,
                           .shape = { part->count, by_rows ? part->rows : part->columns,
                                      by_rows ? part->columns : part->rows } };
}

static clmath_array wire_array(const clmath_stack *stack) {
    const clmath_stack_part all = { .count = stack->count,
                                    .rows = stack->rows,
                                    .columns = stack->columns };
    clmath_array array = wire_type(stack, &all);
    array.data = stack->data;
    return array;
}

static bool is_transposed_on_wire(const clmath_stack *stack) {
    return (stack->trans != CLMATH_PLAIN) != (stack->order == CLMATH_COLUMN_MAJOR);
}

/* With the flags that say how to read the stacks. */
static struct clmath_message *compose(const struct products *products, clmath_client *client) {
    struct clmath_message *message = clmath_client_compose(client, "stack.multiply");
    clmath_message_flag(message, "transpose_a", is_transposed_on_wire(products->a));
    clmath_message_flag(message, "transpose_b", is_transposed_on_wire(products->b));
    clmath_message_flag(message, "transpose_c", is_transposed_on_wire(&products->c));
    clmath_message_flag(message, "conjugate_a", products->a->trans == CLMATH_CONJUGATE_TRANSPOSE);
    clmath_message_flag(message, "conjugate_b", products->b->trans == CLMATH_CONJUGATE_TRANSPOSE);
    return message;
}

/* ---- Checks ---------------------------------------------------------------------------------- */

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

static clmath_status check_memory(const struct products *products, clmath_error *err) {
    CLMATH_TRY(check_stack(products->a, "a", !products->opts.read, err));
    CLMATH_TRY(check_stack(products->b, "b", !products->opts.read, err));
    CLMATH_TRY(check_stack(&products->c, "the result", !products->opts.write, err));
    CLMATH_TRY(check_apart(&products->c, products->a, "a", err));
    return check_apart(&products->c, products->b, "b", err);
}

/* ---- Lanes ----------------------------------------------------------------------------------- */

/* A stack streams through several lanes. Each is a thread with a connection and a window of memory
 * that it shares with the daemon: it fills the window, calls, and drains it. So while one lane
 * copies, the pieces of the others are on their way up, in the product, or on their way down. */
enum { MOST_LANES = 64 };

struct stream {
    const struct products *products;
    clmath_connect_opts daemon;
    int64_t tiles; /* of the result */
    _Atomic int64_t next_tile;
    atomic_bool has_failed;
    clmath_error failure; /* the first */
};

struct lane {
    const struct products *products;
    clmath_client *client;
    struct clmath_window window;
};

static void lane_close(struct lane *lane) {
    clmath_window_release(&lane->window);
    clmath_close(lane->client);
}

static void copy_part(const clmath_stack *stack, const clmath_stack_part *part, char *window,
                      bool to_window) {
    const struct clmath_runs runs = clmath_runs_of(stack, part);
    const size_t size = clmath_dtype_size(stack->dtype), bytes = (size_t)runs.length * size;
    for (int64_t run = 0; run < runs.count; run++, window += bytes) {
        char *own = (char *)stack->data + (size_t)clmath_run_start(&runs, run) * size;
        memcpy(to_window ? window : own, to_window ? own : window, bytes);
    }
}

/* From a part of the matrices as they are multiplied, to that of the stack as it is stored. */
static clmath_stack_part as_stored(const clmath_stack *stack, clmath_stack_part part) {
    if (stack->count == 1) {
        part.first = 0;
        part.count = 1;
    }
    if (stack->trans == CLMATH_PLAIN)
        return part;
    return (clmath_stack_part){ part.first,   part.count, part.column,
                                part.columns, part.row,   part.rows };
}

/* Puts an operand into the window at *offset, which it advances, and describes it in the message.
 */
static clmath_status add_operand(const struct lane *lane, struct clmath_message *message,
                                 const char *key, const clmath_stack *stack, clmath_stack_part part,
                                 size_t *offset, clmath_error *err) {
    const clmath_stack_opts *opts = &lane->products->opts;
    part = as_stored(stack, part);
    const clmath_array type = wire_type(stack, &part);
    const size_t bytes = clmath_array_bytes(&type);
    if (*offset + bytes > (size_t)lane->products->window_bytes)
        return clmath_reply_lacks(err, "bytes");
    if (stack->data)
        copy_part(stack, &part, lane->window.memory + *offset, true);
    else if (bytes > 0)
        CLMATH_TRY(opts->read(stack, &part, lane->window.memory + *offset, opts->context, err));

    msgpack_packer *packer = clmath_message_key(message, key);
    msgpack_pack_map(packer, 3);
    clmath_pack_text_field(packer, "dtype", clmath_dtype_name(type.dtype));
    clmath_pack_integer_field(packer, "offset", (int64_t)*offset);
    clmath_pack_text(packer, "shape");
    clmath_pack_shape(packer, &type);
    *offset += bytes;
    return CLMATH_OK;
}

/* The result lies at the start of the window, where the daemon adds up the pieces of its sums. */
static clmath_status multiply_piece(const struct lane *lane, const clmath_stack_part *tile,
                                    int64_t term, clmath_error *err) {
    const struct products *products = lane->products;
    const clmath_array result = wire_type(&products->c, tile);
    size_t offset = clmath_array_bytes(&result);
    clmath_stack_part of_a = *tile, of_b = *tile;
    of_a.column = of_b.row = term;
    of_a.columns = of_b.rows = MIN(products->piece.terms, products->whole.terms - term);

    struct clmath_message *message = compose(products, lane->client);
    CLMATH_TRY(add_operand(lane, message, "a", products->a, of_a, &offset, err));
    CLMATH_TRY(add_operand(lane, message, "b", products->b, of_b, &offset, err));
    clmath_message_integer(message, "into", 0);
    clmath_message_flag(message, "add", term > 0);
    return clmath_client_call(lane->client, NULL, err);
}

static clmath_stack_part tile_at(const struct products *products, int64_t index) {
    const struct product_sizes *whole = &products->whole, *piece = &products->piece;
    const int64_t across = howmany(whole->columns, piece->columns);
    const int64_t down = howmany(whole->rows, piece->rows);
    clmath_stack_part tile = { .first = index / across / down * piece->count,
                               .row = index / across % down * piece->rows,
                               .column = index % across * piece->columns };
    tile.count = MIN(piece->count, whole->count - tile.first);
    tile.rows = MIN(piece->rows, whole->rows - tile.row);
    tile.columns = MIN(piece->columns, whole->columns - tile.column);
    return tile;
}

static clmath_status take_tiles(struct stream *stream, clmath_error *err) {
    const struct products *products = stream->products;
    CLMATH_CLEANUP(lane_close) struct lane lane = { .products = products };
    CLMATH_TRY(clmath_connect(&stream->daemon, &lane.client, err));
    CLMATH_TRY(clmath_window_open(lane.client, "stack.window", (size_t)products->window_bytes,
                                  &lane.window, err));
    for (int64_t index; (index = stream->next_tile++) < stream->tiles;) {
        const clmath_stack_part tile = tile_at(products, index);
        for (int64_t term = 0; term < MAX(products->whole.terms, 1);
             term += products->piece.terms) {
            if (stream->has_failed)
                return CLMATH_OK;
            CLMATH_TRY(multiply_piece(&lane, &tile, term, err));
        }
        if (products->c.data)
            copy_part(&products->c, &tile, lane.window.memory, false);
        else
            CLMATH_TRY(
                products->opts.write(&tile, lane.window.memory, products->opts.context, err));
    }
    return CLMATH_OK;
}

static void *run_lane(void *context) {
    struct stream *stream = context;
    clmath_error error = { .message = "the stack was stopped by its read or write function" };
    error.code = take_tiles(stream, &error);
    if (error.code != CLMATH_OK && !atomic_exchange(&stream->has_failed, true))
        stream->failure = error;
    return NULL;
}

static int64_t count_lanes(const struct stream *stream) {
    cpu_set_t cpus;
    int64_t lanes = stream->products->lanes;
    if (stream->products->opts.threads)
        lanes = (int64_t)MIN(stream->products->opts.threads, MOST_LANES);
    else if (sched_getaffinity(0, sizeof cpus, &cpus) == 0)
        lanes = MIN(lanes, MAX(CPU_COUNT(&cpus), 2));
    return MIN(MIN(lanes, MOST_LANES), stream->tiles);
}

/* As many as will start. Signals are left to the program's own threads. */
static int64_t start_lanes(struct stream *stream, pthread_t *threads, int64_t wanted) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int64_t started = 0;
    while (started < wanted && pthread_create(&threads[started], NULL, run_lane, stream) == 0)
        started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static clmath_status multiply_in_lanes(const struct products *products, const clmath_client *client,
                                       clmath_error *err) {
    const struct product_sizes *whole = &products->whole, *piece = &products->piece;
    struct stream stream = {
        .products = products,
        .daemon = { .size = sizeof stream.daemon,
                    .socket_path = clmath_socket_path(client),
                    .timeout = isinf(client->connection.timeout) ? 0 : client->connection.timeout },
        .tiles = howmany(whole->count, piece->count) * howmany(whole->rows, piece->rows) *
                 howmany(whole->columns, piece->columns),
    };
    pthread_t threads[MOST_LANES];
    const int64_t others = start_lanes(&stream, threads, count_lanes(&stream) - 1);
    run_lane(&stream);
    for (int64_t i = 0; i < others; i++)
        pthread_join(threads[i], NULL);
    if (stream.has_failed && err)
        *err = stream.failure;
    return stream.failure.code;
}

/* ---- Multiplying ----------------------------------------------------------------------------- */

static clmath_status read_positive(const msgpack_object *reply, const char *key, int64_t *out,
                                   clmath_error *err) {
    CLMATH_TRY(clmath_reply_integer(reply, key, out, err));
    return *out > 0 ? CLMATH_OK : clmath_reply_lacks(err, key);
}

static clmath_status ask_for_pieces(struct products *products, clmath_client *client,
                                    clmath_error *err) {
    const msgpack_object *reply;
    struct clmath_message *message = clmath_client_compose(client, "stack.plan");
    clmath_message_integer(message, "count", products->whole.count);
    clmath_message_integer(message, "rows", products->whole.rows);
    clmath_message_integer(message, "terms", products->whole.terms);
    clmath_message_integer(message, "columns", products->whole.columns);
    clmath_message_flag(message, "complex", products->c.dtype == CLMATH_C128);
    CLMATH_TRY(clmath_client_call(client, &reply, err));
    CLMATH_TRY(read_positive(reply, "count", &products->piece.count, err));
    CLMATH_TRY(read_positive(reply, "rows", &products->piece.rows, err));
    CLMATH_TRY(read_positive(reply, "terms", &products->piece.terms, err));
    CLMATH_TRY(read_positive(reply, "columns", &products->piece.columns, err));
    CLMATH_TRY(read_positive(reply, "bytes", &products->window_bytes, err));
    return read_positive(reply, "lanes", &products->lanes, err);
}

/* For one piece, the socket is faster than the fresh pages of a window. */
static bool fits_one_message(const struct products *products) {
    return products->a->data && products->b->data && products->c.data &&
           memcmp(&products->piece, &products->whole, sizeof products->whole) == 0;
}

static clmath_status multiply_inline(const struct products *products, clmath_client *client,
                                     clmath_error *err) {
    const clmath_array a = wire_array(products->a), b = wire_array(products->b);
    const clmath_array c = wire_array(&products->c);
    const msgpack_object *reply;
    clmath_array answer;
    struct clmath_message *message = compose(products, client);
    clmath_message_array(message, "a", &a);
    clmath_message_array(message, "b", &b);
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
    struct products products = { .a = a, .b = b };
    CLMATH_TRY(CLMATH_COPY_SIZED(opts, &products.opts, err));
    CLMATH_TRY(clmath_stack_product_type(a, b, order, &products.c, err));
    products.c.data = c;
    CLMATH_TRY(check_memory(&products, err));
    products.whole = (struct product_sizes){ .count = products.c.count,
                                             .rows = products.c.rows,
                                             .terms = a->trans ? a->rows : a->columns,
                                             .columns = products.c.columns };
    if (products.c.count * products.c.rows * products.c.columns == 0)
        return CLMATH_OK;
    CLMATH_TRY(ask_for_pieces(&products, client, err));
    return fits_one_message(&products) ? multiply_inline(&products, client, err)
                                       : multiply_in_lanes(&products, client, err);
}
