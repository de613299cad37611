#include "client/lib/hold.h"

#include "proto/pack.h"

#include <string.h>

static struct clmath_message *compose(clmath_client *client, const struct clmath_hold_kind *kind,
                                      const char *method, const char *name, int32_t number) {
    if (name)
        return clmath_client_compose_for(client, method, name);
    struct clmath_message *message = clmath_client_compose(client, method);
    clmath_message_integer(message, kind->noun, number);
    return message;
}

clmath_status clmath_hold_evict(clmath_client *client, const struct clmath_hold_kind *kind,
                                const char *name, int32_t number, bool force, clmath_error *err) {
    clmath_message_flag(compose(client, kind, kind->evict, name, number), "force", force);
    return clmath_client_call(client, NULL, err);
}

struct search {
    const struct clmath_hold_kind *kind;
    const char *name;
    int32_t number;
    void *out;
};

static clmath_status search_once(clmath_client *client, void *context, clmath_error *err) {
    const struct search *search = context;
    const struct clmath_hold_kind *kind = search->kind;
    compose(client, kind, kind->bind, search->name, search->number);
    return kind->acquire(client, search->out, err);
}

clmath_status clmath_hold_find(clmath_client *client, const struct clmath_hold_kind *kind,
                               const char *name, int32_t number, void *out, clmath_error *err) {
    return clmath_await_restoring(client, search_once, &(struct search){ kind, name, number, out },
                                  err);
}

void clmath_hold_init(struct clmath_hold *hold, const struct clmath_hold_kind *kind,
                      clmath_client *client) {
    hold->kind = kind;
    hold->client = clmath_client_ref(client);
    LIST_INSERT_HEAD(&client->holds, hold, of_client);
}

/* The daemon keeps one hold and one placement for a connection, however many handles share it. */
void clmath_hold_granted(struct clmath_hold *hold, int32_t number, const char *digest,
                         clmath_placement placement) {
    hold->number = number;
    hold->digest = digest;
    hold->placement = placement;
    struct clmath_hold *other;
    LIST_FOREACH (other, &hold->client->holds, of_client) {
        if (other->kind != hold->kind || other->number != number || !other->digest ||
            strcmp(other->digest, digest) != 0)
            continue;
        other->epoch = hold->client->epoch;
        other->is_displaced = other->placement != placement;
    }
}

static bool is_held(const struct clmath_hold *hold) {
    return clmath_client_is_on(hold->client, hold->epoch);
}

static void give_up(const struct clmath_hold *hold) {
    const struct clmath_hold *other;
    LIST_FOREACH (other, &hold->client->holds, of_client)
        if (is_held(other) && other->kind == hold->kind && other->number == hold->number)
            return;
    struct clmath_connection *connection = &hold->client->connection;
    clmath_message_integer(clmath_connection_compose(connection, hold->kind->unbind),
                           hold->kind->noun, hold->number);
    clmath_connection_notify(connection);
}

void clmath_hold_release(struct clmath_hold *hold) {
    LIST_REMOVE(hold, of_client);
    if (is_held(hold))
        give_up(hold);
    clmath_client_unref(hold->client);
}

clmath_status clmath_call_bind(clmath_client *client, const msgpack_object **reply,
                               clmath_error *err) {
    const clmath_status status = clmath_client_call(client, reply, err);
    struct clmath_hold *hold;
    if (status == CLMATH_E_TIMEOUT)
        LIST_FOREACH (hold, &client->holds, of_client)
            hold->is_displaced = hold->placement != CLMATH_PLACEMENT_AUTO;
    return status;
}

clmath_status clmath_hold_place(struct clmath_hold *hold, clmath_placement placement,
                                clmath_error *err) {
    const struct clmath_hold_kind *kind = hold->kind;
    struct clmath_message *message = compose(hold->client, kind, kind->bind, NULL, hold->number);
    const msgpack_object *reply;
    if (placement != CLMATH_PLACEMENT_AUTO)
        clmath_message_text(message, "placement", clmath_placement_name(placement));
    CLMATH_TRY(clmath_call_bind(hold->client, &reply, err));
    if (!clmath_is_text(clmath_find_field(reply, "digest"), hold->digest)) {
        give_up(hold);
        return clmath_fail(err, CLMATH_E_NOT_FOUND,
                           "%s %d has gone: its number now stands for other data", kind->noun,
                           hold->number);
    }
    clmath_hold_granted(hold, hold->number, hold->digest, placement);
    return CLMATH_OK;
}

clmath_status clmath_hold_claim(struct clmath_hold *hold, clmath_error *err) {
    CLMATH_TRY(clmath_client_claim(hold->client, err));
    if (hold->epoch != hold->client->epoch || hold->is_displaced)
        return clmath_hold_place(hold, hold->placement, err);
    return CLMATH_OK;
}

clmath_status clmath_hold_compose(struct clmath_hold *hold, const char *method,
                                  struct clmath_message **out, clmath_error *err) {
    CLMATH_TRY(clmath_hold_claim(hold, err));
    *out = compose(hold->client, hold->kind, method, NULL, hold->number);
    return CLMATH_OK;
}

struct attempt {
    struct clmath_hold *hold;
    const char *method;
    clmath_packing *pack;
    const void *context;
    const msgpack_object **reply;
};

static clmath_status call_once(clmath_client *client, void *context, clmath_error *err) {
    const struct attempt *attempt = context;
    struct clmath_message *message;
    CLMATH_TRY(clmath_hold_compose(attempt->hold, attempt->method, &message, err));
    if (attempt->pack)
        attempt->pack(message, attempt->context);
    return clmath_client_call(client, attempt->reply, err);
}

clmath_status clmath_hold_call(struct clmath_hold *hold, const char *method, clmath_packing *pack,
                               const void *context, const msgpack_object **reply,
                               clmath_error *err) {
    struct attempt attempt = { hold, method, pack, context, reply };
    return clmath_retry_for(hold->client, hold, call_once, &attempt, err);
}

void clmath_hold_restore(struct clmath_hold *hold) {
    if (hold->epoch != hold->client->epoch)
        clmath_hold_place(hold, hold->placement, NULL);
}
