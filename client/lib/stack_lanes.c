/* A stack streams through several lanes. Each is a thread with a connection and a window of memory
 * that it shares with the daemon: it fills the window, calls, and drains it. So while one lane
 * copies, the pieces of the others are on their way up, in the product, or on their way down. */
#include "client/common/check.h"
#include "client/common/stack_runs.h"
#include "client/lib/stack.h"
#include "proto/array.h"
#include "proto/cleanup.h"
#include "proto/macros.h"
#include "proto/pack.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

enum { MOST_LANES = 64 };

struct stream {
    const struct clmath_products *products;
    clmath_connect_opts daemon;
    int64_t blocks; /* of the result */
    _Atomic int64_t next_block;
    atomic_bool has_failed;
    clmath_error failure; /* the first */
};

struct lane {
    const struct clmath_products *products;
    clmath_client *client;
    char *window;
};

static void lane_close(struct lane *lane) {
    if (lane->window)
        munmap(lane->window, (size_t)lane->products->window_bytes);
    clmath_close(lane->client);
}

static clmath_status open_window(struct lane *lane, clmath_error *err) {
    struct clmath_message *message;
    CLMATH_CLEANUP(clmath_closep) int descriptor = -1;
    CLMATH_TRY(clmath_client_compose(lane->client, "stack.window", &message, err));
    clmath_message_integer(message, "bytes", lane->products->window_bytes);
    lane->client->link.enclosure = &descriptor;
    const clmath_status status = clmath_client_call(lane->client, NULL, err);
    lane->client->link.enclosure = NULL;
    CLMATH_TRY(status);
    if (descriptor < 0)
        return clmath_fail(err, CLMATH_E_CONNECTION,
                           "the descriptor of a window did not arrive: this process has too many "
                           "open files, or the socket is forwarded");
    void *window = mmap(NULL, (size_t)lane->products->window_bytes, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_POPULATE, descriptor, 0);
    if (window == MAP_FAILED)
        return clmath_out_of_memory(err, "a window");
    lane->window = window;
    return CLMATH_OK;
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
    const clmath_array type = clmath_stack_wire_type(stack, &part);
    const size_t bytes = clmath_array_bytes(&type);
    if (*offset + bytes > (size_t)lane->products->window_bytes)
        return clmath_reply_lacks(err, "bytes");
    if (stack->data)
        copy_part(stack, &part, lane->window + *offset, true);
    else if (bytes > 0)
        CLMATH_TRY(opts->read(stack, &part, lane->window + *offset, opts->context, err));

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
static clmath_status multiply_piece(const struct lane *lane, const clmath_stack_part *block,
                                    int64_t term, clmath_error *err) {
    const struct clmath_products *products = lane->products;
    const clmath_array result = clmath_stack_wire_type(&products->c, block);
    size_t offset = clmath_array_bytes(&result);
    clmath_stack_part of_a = *block, of_b = *block;
    of_a.column = of_b.row = term;
    of_a.columns = of_b.rows = MIN(products->piece.terms, products->whole.terms - term);

    struct clmath_message *message;
    CLMATH_TRY(clmath_products_compose(products, lane->client, &message, err));
    CLMATH_TRY(add_operand(lane, message, "a", products->a, of_a, &offset, err));
    CLMATH_TRY(add_operand(lane, message, "b", products->b, of_b, &offset, err));
    clmath_message_integer(message, "into", 0);
    clmath_message_flag(message, "add", term > 0);
    return clmath_client_call(lane->client, NULL, err);
}

static clmath_stack_part block_at(const struct clmath_products *products, int64_t index) {
    const struct clmath_product_sizes *whole = &products->whole, *piece = &products->piece;
    const int64_t across = howmany(whole->columns, piece->columns);
    const int64_t down = howmany(whole->rows, piece->rows);
    clmath_stack_part block = { .first = index / across / down * piece->count,
                                .row = index / across % down * piece->rows,
                                .column = index % across * piece->columns };
    block.count = MIN(piece->count, whole->count - block.first);
    block.rows = MIN(piece->rows, whole->rows - block.row);
    block.columns = MIN(piece->columns, whole->columns - block.column);
    return block;
}

static clmath_status take_blocks(struct stream *stream, clmath_error *err) {
    const struct clmath_products *products = stream->products;
    CLMATH_CLEANUP(lane_close) struct lane lane = { .products = products };
    CLMATH_TRY(clmath_connect(&stream->daemon, &lane.client, err));
    CLMATH_TRY(open_window(&lane, err));
    for (int64_t index; (index = stream->next_block++) < stream->blocks;) {
        const clmath_stack_part block = block_at(products, index);
        for (int64_t term = 0; term < MAX(products->whole.terms, 1);
             term += products->piece.terms) {
            if (stream->has_failed)
                return CLMATH_OK;
            CLMATH_TRY(multiply_piece(&lane, &block, term, err));
        }
        if (products->c.data)
            copy_part(&products->c, &block, lane.window, false);
        else
            CLMATH_TRY(products->opts.write(&block, lane.window, products->opts.context, err));
    }
    return CLMATH_OK;
}

static void *run_lane(void *context) {
    struct stream *stream = context;
    clmath_error error = { .message = "the stack was stopped by its read or write function" };
    error.code = take_blocks(stream, &error);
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
    return MIN(MIN(lanes, MOST_LANES), stream->blocks);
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

clmath_status clmath_products_stream(const struct clmath_products *products,
                                     const clmath_client *client, clmath_error *err) {
    const struct clmath_product_sizes *whole = &products->whole, *piece = &products->piece;
    struct stream stream = {
        .products = products,
        .daemon = { .size = sizeof stream.daemon,
                    .socket_path = clmath_socket_path(client),
                    .timeout = isinf(client->link.timeout) ? 0 : client->link.timeout },
        .blocks = howmany(whole->count, piece->count) * howmany(whole->rows, piece->rows) *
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
