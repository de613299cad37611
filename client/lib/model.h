/* A handle on a model that the daemon holds for this client. */
#pragma once

#include "client/lib/client.h"

struct clmath_model {
    clmath_client *client;
    LIST_ENTRY(clmath_model) of_client;
    size_t references; /* the caller's own, and one for each outstanding request */
    unsigned epoch;    /* of the connection that holds it */
    clmath_model_info *info;

    TAILQ_HEAD(, clmath_request) outstanding, spare;
    unsigned quick_replies; /* in a row, as far as it matters for spinning */
};

/* Sends the glm.bind that was composed, and makes a handle from its reply. */
clmath_status clmath_model_acquire(clmath_client *client, clmath_model **out, clmath_error *err);

/* Starts a request about the model, after making sure that this connection holds it. */
clmath_status clmath_model_compose(clmath_model *model, const char *method,
                                   struct clmath_message **out, clmath_error *err);

/* Carries the model and its requests over to a new connection. A failure shows when they are used.
 */
void clmath_model_restore(clmath_model *model);

/* From a reply to glm.bind, or an entry of glm.list. Release *out with clmath_glm_list_free. */
clmath_status clmath_model_info_new(const msgpack_object *map, clmath_model_info **out,
                                    clmath_error *err);
