/* What the daemon says of itself: hello, stats and user.list. */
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
    const struct call *call = state;
    const struct figure limits[] = {
        { "message_bytes", CLMATH_MAX_MESSAGE_BYTES },
        { "nesting", CLMATH_MAX_NESTING },
        { "name_bytes", CLMATH_MAX_NAME_BYTES },
        { "note_bytes", CLMATH_MAX_NOTE_BYTES },
        { "columns", CLMATH_MAX_COLUMNS },
        { "entries", CLMATH_MAX_ENTRIES },
        { "classes", CLMATH_MAX_CLASSES },
        { "group_terms", CLMATH_MAX_GROUP_TERMS },
        { "dim", CLMATH_MAX_DIM },
        { "batch", CLMATH_MAX_BATCH },
        { "steps", CLMATH_MAX_STEPS },
        { "connections", call->service->max_clients_of_user },
        { "unsent_bytes", CLMATH_MAX_UNSENT_BYTES },
        { "pipelined_bytes", CLMATH_MAX_PIPELINED_BYTES },
        { "message_memory", (int64_t)call->service->accounts.for_messages },
        { "uploads", CLMATH_MAX_UPLOADS },
        { "matrices", CLMATH_MAX_MATRICES },
        { "holds", CLMATH_MAX_HOLDS },
    };
    msgpack_pack_map(call->result, 5);
    clmath_pack_integer_field(call->result, "protocol", CLMATH_PROTOCOL);
    clmath_pack_text_field(call->result, "version", CLMATH_VERSION);
    clmath_pack_text_field(call->result, "device", call->service->target.facts->name);
    clmath_pack_text_field(call->result, "user", call->caller->account->name);
    clmath_pack_text(call->result, "limits");
    msgpack_pack_map(call->result, COUNT_OF(limits));
    pack_figures(call->result, limits, COUNT_OF(limits));
    return CLMATH_OK;
}

const struct handler handle_hello = { AT_ONCE(hello) };

static clmath_status stats(void *state, struct worker *worker, clmath_error *err) {
    const struct call *call = state;
    const struct service *service = call->service;
    const struct figure counters[] = {
        { "clients", service->clients },
        { "requests", service->requests },
        { "matrices", store_count(&service->store) },
        { "models", registry_count(&service->registries[MODELS]) },
        { "programs", registry_count(&service->registries[PROGRAMS]) },
        { "memory_used", (int64_t)device_memory(service->engine.device)->used },
        { "memory_limit", (int64_t)device_memory(service->engine.device)->limit },
        { "host_memory_used", (int64_t)service->accounts.host.used },
        { "host_memory_limit", (int64_t)service->accounts.host.limit },
        { "glm_gradients", service->scheduler.meter.total.gradients },
        { "glm_passes", service->scheduler.meter.total.passes },
    };
    const struct rates rates = meter_rates(&service->scheduler.meter, uv_hrtime());
    msgpack_pack_map(call->result, 3 + COUNT_OF(counters));
    clmath_pack_double_field(call->result, "gradients_per_second", rates.gradients_per_second);
    clmath_pack_double_field(call->result, "chains_per_pass", rates.chains_per_pass);
    clmath_pack_double_field(call->result, "uptime_seconds",
                             1e-9 * (double)(uv_hrtime() - service->started_ns));
    pack_figures(call->result, counters, COUNT_OF(counters));
    return CLMATH_OK;
}

const struct handler handle_stats = { AT_ONCE(stats) };

static bool is_present(const struct account *account) {
    return account->clients > 0 || account->matrices > 0 || account->quota.used > 0;
}

static void pack_user(const struct call *call, const struct account *account) {
    const uint64_t on_host = account->on_host, in_all = account->quota.used;
    const struct figure figures[] = {
        { "uid", account->uid },
        { "clients", account->clients },
        { "matrices", account->matrices },
        { "models", account->holdings[MODELS].binding_count },
        { "programs", account->holdings[PROGRAMS].binding_count },
        { "memory_used", (int64_t)(in_all - on_host) },
        { "host_memory_used", (int64_t)on_host },
        { "quota", (int64_t)account->quota.limit },
    };
    const size_t count = COUNT_OF(figures) - (account->quota.limit == NO_QUOTA);
    msgpack_pack_map(call->result, 1 + count);
    clmath_pack_text_field(call->result, "name", account->name);
    pack_figures(call->result, figures, count);
}

static clmath_status list_users(void *state, struct worker *worker, clmath_error *err) {
    const struct call *call = state;
    size_t count = 0;
    const struct account *account;
    STAILQ_FOREACH (account, &call->service->accounts.all, link)
        count += is_present(account);
    msgpack_pack_map(call->result, 1);
    pack_list_field(call->result, "users", count);
    STAILQ_FOREACH (account, &call->service->accounts.all, link)
        if (is_present(account))
            pack_user(call, account);
    return CLMATH_OK;
}

const struct handler handle_user_list = { AT_ONCE(list_users) };
