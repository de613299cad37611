#include "client/lib/hold.h"

#include "proto/error.h"
#include "proto/pack.h"

clmath_status clmath_compose_for_number(clmath_client *client, const struct clmath_hold_kind *kind,
                                        const char *method, int32_t number,
                                        struct clmath_message **out, clmath_error *err) {
    CLMATH_TRY(clmath_client_compose(client, method, out, err));
    clmath_message_integer(*out, kind->noun, number);
    return CLMATH_OK;
}

void clmath_hold_init(struct clmath_hold *hold, const struct clmath_hold_kind *kind,
                      clmath_client *client) {
    hold->kind = kind;
    hold->client = clmath_client_ref(client);
    LIST_INSERT_HEAD(&client->holds, hold, of_client);
}

void clmath_hold_granted(struct clmath_hold *hold, int32_t number, const char *digest) {
    hold->epoch = hold->client->epoch;
    hold->number = number;
    hold->digest = digest;
}

static bool is_held(const struct clmath_hold *hold) {
    return clmath_client_is_on(hold->client, hold->epoch);
}

/* The daemon keeps one hold for a connection, however many handles share it. */
static void give_up(const struct clmath_hold *hold) {
    const struct clmath_hold *other;
    LIST_FOREACH (other, &hold->client->holds, of_client)
        if (is_held(other) && other->kind == hold->kind && other->number == hold->number)
            return;
    struct clmath_link *link = &hold->client->link;
    clmath_message_integer(clmath_link_compose(link, hold->kind->unbind), hold->kind->noun,
                           hold->number);
    clmath_link_notify(link);
}

void clmath_hold_release(struct clmath_hold *hold) {
    LIST_REMOVE(hold, of_client);
    if (is_held(hold))
        give_up(hold);
    clmath_client_unref(hold->client);
}

static clmath_status take_again(struct clmath_hold *hold, clmath_error *err) {
    const struct clmath_hold_kind *kind = hold->kind;
    struct clmath_message *message;
    const msgpack_object *reply;
    CLMATH_TRY(
        clmath_compose_for_number(hold->client, kind, kind->bind, hold->number, &message, err));
    CLMATH_TRY(clmath_client_call(hold->client, &reply, err));
    if (!clmath_is_text(clmath_find_field(reply, "digest"), hold->digest))
        return clmath_fail(err, CLMATH_E_NOT_FOUND,
                           "%s %d has gone: its number now stands for other data", kind->noun,
                           hold->number);
    hold->epoch = hold->client->epoch;
    return CLMATH_OK;
}

clmath_status clmath_hold_compose(struct clmath_hold *hold, const char *method,
                                  struct clmath_message **out, clmath_error *err) {
    CLMATH_TRY(clmath_client_claim(hold->client, err));
    if (hold->epoch != hold->client->epoch)
        CLMATH_TRY(take_again(hold, err));
    return clmath_compose_for_number(hold->client, hold->kind, method, hold->number, out, err);
}

void clmath_hold_restore(struct clmath_hold *hold) {
    take_again(hold, NULL);
    if (hold->kind->on_restored)
        hold->kind->on_restored(hold);
}
