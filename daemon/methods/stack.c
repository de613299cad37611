/* The methods for stacks of products. */
#include "daemon/dense/stack.h"
#include "daemon/methods/methods.h"
#include "daemon/methods/window.h"

/* ---- The window ------------------------------------------------------------------------------ */

static clmath_status open_window(void *state, struct worker *worker, clmath_error *err) {
    const struct call *call = state;
    const int64_t bytes = argument_count(call->arguments, "bytes", 0);
    if (bytes == 0 || bytes > CLMATH_MAX_MESSAGE_BYTES)
        return clmath_fail(err, CLMATH_E_LIMIT, "a window has from 1 byte to %s, not %" PRId64,
                           clmath_size_text(CLMATH_MAX_MESSAGE_BYTES).text, bytes);
    return window_open(call->client, &call->client->stack_window, (size_t)bytes, err);
}

const struct handler handle_stack_window = { AT_ONCE(open_window) };

/* Points the array's data at its place, if that is inside. */
static clmath_status place_in_window(const struct call *call, int64_t offset, const char *what,
                                     clmath_array *array, clmath_error *err) {
    const struct window *window = call->client->stack_window;
    const size_t bytes = clmath_array_bytes(array);
    if (!window)
        return clmath_fail(err, CLMATH_E_NOT_FOUND,
                           "%s lies in a window, but this connection has none; call stack.window",
                           what);
    if (offset % (int64_t)sizeof(double) != 0)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "%s starts at byte %" PRId64 " of the window, which is no multiple of 8",
                           what, offset);
    if (bytes > window->mapping.bytes || (uint64_t)offset > window->mapping.bytes - bytes)
        return clmath_fail(err, CLMATH_E_SHAPE,
                           "%s takes %zu bytes from byte %" PRId64 " on, but the window has %zu",
                           what, bytes, offset, window->mapping.bytes);
    array->data = window->mapping.memory + offset;
    return CLMATH_OK;
}

/* ---- A piece --------------------------------------------------------------------------------- */

/* stack.multiply: one piece of a stack. It holds device memory only while it runs, and waits for
 * other pieces rather than be refused for the memory that they hold. */
struct stack_call {
    struct call call;
    struct products products;
    uint64_t bytes; /* on the device */
    struct arena *arena;
    TAILQ_ENTRY(stack_call) link;
};

static struct stack stack_of(const clmath_array *array) {
    struct stack it = { .data = (char *)array->data,
                        .count = array->rank == 3 ? array->shape[0] : 1,
                        .rows = array->shape[array->rank - 2],
                        .columns = array->shape[array->rank - 1],
                        .is_complex = array->dtype == CLMATH_C128 };
    const bool by_rows = array->order == CLMATH_ROW_MAJOR;
    it.matrix_step = by_rows ? it.rows * it.columns : 1;
    it.row_step = by_rows ? it.columns : it.count;
    it.column_step = by_rows ? 1 : it.count * it.rows;
    return it;
}

static clmath_status read_array(const struct call *call, const char *name, clmath_array *out,
                                clmath_error *err) {
    const msgpack_object *object = argument(call->arguments, name);
    const msgpack_object *place = clmath_find_field(object, "offset");
    if (!place)
        return clmath_unpack_array(object, name, out, err);
    int64_t offset;
    if (object->via.map.size != 3 || !clmath_unpack_integer(place, &offset) || offset < 0)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "in a window, %s must be a map of dtype, shape and offset, which is a "
                           "whole number from 0",
                           name);
    CLMATH_TRY(clmath_unpack_array_type(object, name, out, err));
    out->order = CLMATH_ROW_MAJOR;
    return place_in_window(call, offset, name, out, err);
}

/* Raises *rank to that of the operand. */
static clmath_status read_operand(const struct call *call, const char *name, const char *transpose,
                                  const char *conjugate, struct stack *out, int *rank,
                                  clmath_error *err) {
    clmath_array array;
    CLMATH_TRY(read_array(call, name, &array, err));
    if (array.dtype != CLMATH_F64 && array.dtype != CLMATH_C128)
        return clmath_fail(err, CLMATH_E_INVALID, "the dtype of %s must be f64 or c128", name);
    if (array.rank < 2)
        return clmath_fail(err, CLMATH_E_SHAPE, "%s is %s, and must be a matrix or a stack of them",
                           name, clmath_shape_text(&array).text);
    *rank = MAX(*rank, array.rank);
    *out = stack_of(&array);
    out->is_conjugated = argument_flag(call->arguments, conjugate, false);
    if (argument_flag(call->arguments, transpose, false))
        *out = stack_transpose(*out);
    return CLMATH_OK;
}

static clmath_status check_fit(const struct stack *a, const struct stack *b, clmath_error *err) {
    if (a->count != b->count && a->count != 1 && b->count != 1)
        return clmath_fail(err, CLMATH_E_SHAPE, "a has %" PRId64 " matrices, but b has %" PRId64,
                           a->count, b->count);
    if (a->columns != b->rows)
        return clmath_fail(err, CLMATH_E_SHAPE,
                           "as they are multiplied, the matrices of a are %" PRId64 " by %" PRId64
                           ", and do not fit those of b, which are %" PRId64 " by %" PRId64,
                           a->rows, a->columns, b->rows, b->columns);
    return CLMATH_OK;
}

/* In the window, or else in the reply. */
static clmath_status place_result(const struct call *call, clmath_array *c, clmath_error *err) {
    CLMATH_TRY(clmath_array_check(c, "the result", err));
    if (argument(call->arguments, "into")) {
        CLMATH_TRY(place_in_window(call, argument_count(call->arguments, "into", 0), "the result",
                                   c, err));
        msgpack_pack_map(call->result, 0);
        return CLMATH_OK;
    }
    if (argument_flag(call->arguments, "add", false))
        return clmath_fail(err, CLMATH_E_INVALID, "add needs into, a place in the window");
    CLMATH_TRY(reply_check_size(clmath_array_bytes(c), "cut the stack as stack.plan says", err));
    msgpack_pack_map(call->result, 1);
    clmath_pack_text(call->result, "c");
    return reply_reserve_array(&call->client->reply, c, err);
}

static clmath_status read_request(void *state, struct worker *worker, clmath_error *err) {
    struct stack_call *it = state;
    const struct call *call = &it->call;
    struct stack *a = &it->products.a, *b = &it->products.b;
    clmath_array c = { .order = CLMATH_ROW_MAJOR };
    CLMATH_TRY(read_operand(call, "a", "transpose_a", "conjugate_a", a, &c.rank, err));
    CLMATH_TRY(read_operand(call, "b", "transpose_b", "conjugate_b", b, &c.rank, err));
    CLMATH_TRY(check_fit(a, b, err));

    const bool is_transposed = argument_flag(call->arguments, "transpose_c", false);
    c.dtype = a->is_complex || b->is_complex ? CLMATH_C128 : CLMATH_F64;
    c.shape[0] = a->count == 1 ? b->count : a->count;
    c.shape[c.rank - 2] = is_transposed ? b->columns : a->rows;
    c.shape[c.rank - 1] = is_transposed ? a->rows : b->columns;
    CLMATH_TRY(place_result(call, &c, err));
    it->products.c = is_transposed ? stack_transpose(stack_of(&c)) : stack_of(&c);
    it->products.adds = argument_flag(call->arguments, "add", false);
    it->bytes = clmath_array_count(&c) > 0 ? products_device_bytes(&it->products) : 0;
    return CLMATH_OK;
}

static bool is_empty(const void *state) {
    return ((const struct stack_call *)state)->bytes == 0;
}

/* ---- Taking turns for the device's memory ---------------------------------------------------- */

/* The device's memory that is free for the caller, or that only stacks hold. */
static uint64_t stacks_room(const struct call *call) {
    struct device *device = call->service->engine.device;
    const struct account *account = call->caller->account;
    const uint64_t on_device = budget_room(device_memory(device));
    return MIN(on_device + call->service->stacks.bytes,
               budget_room(&account->quota) + account->stack_bytes);
}

/* Half of the room is left for other work, unless a piece is on its own. */
static bool may_start(const struct stack_call *it) {
    const struct service *service = it->call.service;
    const uint64_t held = service->stacks.bytes;
    return held == 0 || held + it->bytes <= stacks_room(&it->call) / 2;
}

static void admit(struct service *service) {
    for (struct stack_call *it; (it = TAILQ_FIRST(&service->stacks.waiting)) && may_start(it);) {
        TAILQ_REMOVE(&service->stacks.waiting, it, link);
        task_resume(&it->call.task, NULL);
    }
}

static bool need_not_wait(const void *state) {
    const struct stack_call *it = state;
    return is_empty(it) || (TAILQ_EMPTY(&it->call.service->stacks.waiting) && may_start(it));
}

static clmath_status wait_for_room(void *state, struct worker *worker, clmath_error *err) {
    struct stack_call *it = state;
    TAILQ_INSERT_TAIL(&it->call.service->stacks.waiting, it, link);
    return CLMATH_OK;
}

static clmath_status reserve(void *state, struct worker *worker, clmath_error *err) {
    struct stack_call *it = state;
    struct service *service = it->call.service;
    CLMATH_TRY(
        arena_new(it->call.caller->account, it->bytes, "a piece of a stack", &it->arena, err));
    arena_recycle(it->arena);
    service->stacks.bytes += it->bytes;
    it->call.caller->account->stack_bytes += it->bytes;
    return CLMATH_OK;
}

static void release(void *state) {
    const struct stack_call *it = state;
    if (!it->arena)
        return;
    arena_free(it->arena);
    it->call.service->stacks.bytes -= it->bytes;
    it->call.caller->account->stack_bytes -= it->bytes;
    admit(it->call.service);
}

/* ---- The work -------------------------------------------------------------------------------- */

static clmath_status multiply(void *state, struct worker *worker, clmath_error *err) {
    const struct stack_call *it = state;
    CLMATH_CLEANUP(launcher_clear)
    struct launcher launcher = { .toolkit = &it->call.service->toolkit,
                                 .queue = worker_queue(worker),
                                 .is_abandoned = &it->call.client->is_abandoned,
                                 .fault = NO_FAULT };
    struct buffer *buffer;
    CLMATH_TRY(arena_allocate(it->arena, worker, it->bytes, &buffer, err));
    return products_run(&it->products, &launcher, buffer, err);
}

const struct handler handle_stack_multiply = {
    STEPS({ ON_LOOP, read_request }, { HANDED_OVER, wait_for_room, need_not_wait },
          { ON_LOOP, reserve, is_empty }, { ON_DENSE, multiply, is_empty }),
    sizeof(struct stack_call), release
};

/* ---- How a client should cut a stack --------------------------------------------------------- */

enum {
    /* Of a window. Fresh pages are slow, so it is large only to spare cutting a product. */
    USUAL_BYTES = 8 << 20,
    MOST_BYTES = 32 << 20,
    ALL_WINDOWS_BYTES = 256 << 20,
    /* A lane spends half of its time in the client. */
    MOST_LANES = 2 * DENSE_WORKERS,
    /* Of the device's memory. Stacks take up to half, so four pieces can be under way. */
    SHARES = 8,
};

enum { ROWS, COLUMNS, TERMS, SIZES };

struct cut {
    int64_t sizes[SIZES];
    bool is_complex;
};

static struct products one_product(const struct cut *piece) {
    const int64_t *sizes = piece->sizes;
    return (struct products){
        .a = { NULL, 1, sizes[ROWS], sizes[TERMS], .is_complex = piece->is_complex },
        .b = { NULL, 1, sizes[TERMS], sizes[COLUMNS], .is_complex = piece->is_complex },
        .c = { NULL, 1, sizes[ROWS], sizes[COLUMNS], .is_complex = piece->is_complex },
    };
}

static uint64_t host_bytes(const struct cut *piece) {
    const struct products it = one_product(piece);
    return stack_bytes(&it.a) + stack_bytes(&it.b) + stack_bytes(&it.c);
}

static uint64_t device_bytes(const struct cut *piece) {
    const struct products it = one_product(piece);
    return products_device_bytes(&it);
}

/* Blocks that are nearest to cubes send each value the fewest times. */
static void cut_to_fit(struct cut *piece, uint64_t on_device) {
    while (host_bytes(piece) > MOST_BYTES || device_bytes(piece) > on_device) {
        int64_t *longest = piece->sizes;
        for (int i = 1; i < SIZES; i++)
            longest = piece->sizes[i] > *longest ? &piece->sizes[i] : longest;
        if (*longest == 1)
            return;
        *longest = howmany(*longest, 2);
    }
}

static clmath_status advise_cut(void *state, struct worker *worker, clmath_error *err) {
    static const char *const names[] = {
        [ROWS] = "rows", [COLUMNS] = "columns", [TERMS] = "terms"
    };
    const struct call *call = state;
    struct device *device = call->service->engine.device;
    const uint64_t largest = device_facts(device)->max_buffer;
    const uint64_t room = MIN(stacks_room(call), largest * SHARES);

    struct cut piece = { .is_complex = argument_flag(call->arguments, "complex", false) };
    for (int i = 0; i < SIZES; i++)
        piece.sizes[i] = MIN(MAX(argument_count(call->arguments, names[i], 1), 1), MOST_BYTES);
    /* Cuts change a product's bits, so they follow what is free only when they have to. */
    const uint64_t limit = MIN(device_memory(device)->limit, call->caller->account->quota.limit);
    cut_to_fit(&piece, MIN(limit / SHARES, largest));
    cut_to_fit(&piece, room);
    bool is_whole = true;
    for (int i = 0; i < SIZES; i++)
        is_whole &= piece.sizes[i] >= argument_count(call->arguments, names[i], 1);
    const uint64_t fit =
        MIN(USUAL_BYTES / host_bytes(&piece), room / SHARES / device_bytes(&piece));
    const int64_t count =
        is_whole ? MAX(MIN((int64_t)fit, argument_count(call->arguments, "count", 1)), 1) : 1;
    const int64_t bytes = count * (int64_t)host_bytes(&piece);

    msgpack_pack_map(call->result, 3 + SIZES);
    clmath_pack_integer_field(call->result, "count", count);
    for (int i = 0; i < SIZES; i++)
        clmath_pack_integer_field(call->result, names[i], piece.sizes[i]);
    clmath_pack_integer_field(call->result, "bytes", bytes);
    clmath_pack_integer_field(call->result, "lanes", MIN(ALL_WINDOWS_BYTES / bytes, MOST_LANES));
    return CLMATH_OK;
}

const struct handler handle_stack_plan = { AT_ONCE(advise_cut) };
