#include "daemon/server/hot.h"

void hot_close(struct hot *hot) {
    if (hot->state != HOT_OPEN)
        return;
    uint32_t seen = hot->head->state;
    const bool is_empty =
        seen == CLMATH_WINDOW_OPEN &&
        atomic_compare_exchange_strong(&hot->head->state, &seen, CLMATH_WINDOW_CLOSED);
    hot->state = is_empty ? HOT_CLOSED : HOT_POSTED;
    engine_unwatch(hot->engine, &hot->watch);
}

static void look(struct watch *watch, uint64_t now_ns) {
    struct hot *hot = CONTAINER_OF(watch, struct hot, watch);
    if (hot->head->state != CLMATH_WINDOW_OPEN || now_ns >= hot->open_until)
        hot_close(hot);
    if (hot->state == HOT_POSTED)
        hot->on_posted(hot);
}

const struct clmath_window_request *hot_take(struct hot *hot) {
    if (hot->state != HOT_POSTED)
        return NULL;
    hot->state = HOT_TAKEN;
    hot->request = hot->head->request;
    return &hot->request;
}

bool hot_answer(struct hot *hot, bool says_nothing, struct clmath_window_head *next) {
    const bool opens = next && hot->engine->lingers;
    const uint32_t state = opens ? CLMATH_WINDOW_OPEN : CLMATH_WINDOW_CLOSED;
    bool is_seen = false;
    if (hot->state == HOT_TAKEN) {
        atomic_store_explicit(&hot->head->has_reply, !says_nothing, memory_order_relaxed);
        is_seen = atomic_exchange(&hot->head->state, state) == CLMATH_WINDOW_AWAITED;
    } else if (opens) {
        next->state = state;
    }
    hot->state = opens ? HOT_OPEN : HOT_CLOSED;
    hot->head = next;
    if (opens) {
        hot->open_until = uv_hrtime() + LINGER_NS;
        engine_watch(hot->engine, &hot->watch, look);
    }
    return !(is_seen && says_nothing);
}
