/* stack.plan: how a client should cut a stack. */
#include "daemon/dense/stack.h"
#include "daemon/methods/methods.h"

enum {
    /* Of a window. Fresh pages are slow, so it is large only where that spares cutting a product.
     */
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

static clmath_status plan(void *state, struct worker *worker, clmath_error *err) {
    static const char *const names[] = {
        [ROWS] = "rows", [COLUMNS] = "columns", [TERMS] = "terms"
    };
    const struct call *call = state;
    const struct device *device = call->service->engine.device;
    const uint64_t largest = device_facts(device)->max_buffer;
    const uint64_t room = MIN(stacks_room(call), largest * SHARES);

    struct cut piece = { .is_complex = argument_flag(call->arguments, "complex", false) };
    for (int i = 0; i < SIZES; i++)
        piece.sizes[i] = MIN(MAX(argument_count(call->arguments, names[i], 1), 1), MOST_BYTES);
    /* Cuts change a product's bits, so they follow what is free only when they have to. */
    const uint64_t limit = MIN(device_memory_limit(device), call->caller->account->quota.limit);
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

const struct handler handle_stack_plan = AT_ONCE(plan);
