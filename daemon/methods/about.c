/* hello and stats. */
#include "daemon/methods/methods.h"

struct figure {
    const char *name;
    int64_t value;
};

static void pack_figures(msgpack_packer *packer, const struct figure *figures, size_t count) {
    for (size_t i = 0; i < count; i++)
        clmath_pack_integer_field(packer, figures[i].name, figures[i].value);
}

static clmath_status hello(void *state, struct worker *worker, clmath_error *err) {
    static const struct figure limits[] = {
        { "message_bytes", CLMATH_MAX_MESSAGE_BYTES },
        { "nesting", CLMATH_MAX_NESTING },
        { "name_bytes", CLMATH_MAX_NAME_BYTES },
        { "note_bytes", CLMATH_MAX_NOTE_BYTES },
        { "columns", CLMATH_MAX_COLUMNS },
        { "classes", CLMATH_MAX_CLASSES },
        { "group_terms", CLMATH_MAX_GROUP_TERMS },
        { "dim", CLMATH_MAX_DIM },
        { "batch", CLMATH_MAX_BATCH },
        { "steps", CLMATH_MAX_STEPS },
    };
    const struct call *call = state;
    msgpack_pack_map(call->result, 4);
    clmath_pack_integer_field(call->result, "protocol", CLMATH_PROTOCOL);
    clmath_pack_text_field(call->result, "version", CLMATH_VERSION);
    clmath_pack_text_field(call->result, "device", call->service->target.facts->name);
    clmath_pack_text(call->result, "limits");
    msgpack_pack_map(call->result, COUNT_OF(limits));
    pack_figures(call->result, limits, COUNT_OF(limits));
    return CLMATH_OK;
}

const struct handler handle_hello = AT_ONCE(hello);

static clmath_status stats(void *state, struct worker *worker, clmath_error *err) {
    const struct call *call = state;
    const struct service *service = call->service;
    const struct figure counters[] = {
        { "clients", service->clients },
        { "requests", service->requests },
        { "matrices", service->store.count },
        { "models", registry_count(&service->models) },
        { "programs", registry_count(&service->programs) },
        { "memory_used", (int64_t)device_memory_used(service->engine.device) },
        { "memory_limit", (int64_t)device_memory_limit(service->engine.device) },
        { "glm_gradients", service->scheduler.gradients },
        { "glm_passes", service->scheduler.passes },
    };
    msgpack_pack_map(call->result, 1 + COUNT_OF(counters));
    clmath_pack_double_field(call->result, "uptime_seconds",
                             1e-9 * (double)(uv_hrtime() - service->started_ns));
    pack_figures(call->result, counters, COUNT_OF(counters));
    return CLMATH_OK;
}

const struct handler handle_stats = AT_ONCE(stats);
