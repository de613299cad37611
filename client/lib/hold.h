/* What the handles on models and programs have in common. */
#pragma once

#include "client/lib/client.h"

/* Sends the bind that was composed. One that times out may yet move any model that is held. */
clmath_status clmath_call_bind(clmath_client *client, const msgpack_object **reply,
                               clmath_error *err);

/* Takes hold of what has this name or, if that is NULL, this number. */
clmath_status clmath_hold_find(clmath_client *client, const struct clmath_hold_kind *kind,
                               const char *name, int32_t number, void *out, clmath_error *err);

/* Likewise by name or number. */
clmath_status clmath_hold_evict(clmath_client *client, const struct clmath_hold_kind *kind,
                                const char *name, int32_t number, bool force, clmath_error *err);

/* For a zeroed hold, which keeps the client until it is released. */
void clmath_hold_init(struct clmath_hold *hold, const struct clmath_hold_kind *kind,
                      clmath_client *client);
void clmath_hold_release(struct clmath_hold *hold);

/* Notes what the daemon has just granted. The digest has to outlast the hold. */
void clmath_hold_granted(struct clmath_hold *hold, int32_t number, const char *digest,
                         clmath_placement placement);

clmath_status clmath_hold_place(struct clmath_hold *hold, clmath_placement placement,
                                clmath_error *err);

/* Takes it again, if it was held on an earlier connection. */
void clmath_hold_restore(struct clmath_hold *hold);

/* Claims the connection, and makes sure that it holds this. */
clmath_status clmath_hold_claim(struct clmath_hold *hold, clmath_error *err);

/* The same, and starts a request about what is held. */
clmath_status clmath_hold_compose(struct clmath_hold *hold, const char *method,
                                  struct clmath_message **out, clmath_error *err);

/* Adds a request's further arguments. It is called again after a restart. */
typedef void clmath_packing(struct clmath_message *message, const void *context);

/* A whole call about what is held, which outlasts a restart. `pack` may be NULL. */
clmath_status clmath_hold_call(struct clmath_hold *hold, const char *method, clmath_packing *pack,
                               const void *context, const msgpack_object **reply,
                               clmath_error *err);
