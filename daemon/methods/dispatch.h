/* The one table of methods, and the way in to them for the server and the self-test.
 * docs/methods.md is printed from the table. */
#pragma once

#include "daemon/methods/call.h"

struct method {
    const char *name;
    const struct handler *handler;
    const char *summary;
    const struct argument *arguments;
    const char *result; /* NULL: an empty map, which the handler leaves to the dispatcher */
};

/* Ends with a NULL name. */
extern const struct method methods[];

/* The rest of *client has been filled in, or is zero. One that is refused must make no call. */
clmath_status client_arrive(struct client *client, uid_t uid, clmath_error *err);

/* Packs a result into the client's reply and calls on_answered, perhaps before it returns. A client
 * makes one call at a time, and its message lasts until then. `arguments` may be NULL. */
void client_call(struct client *client, const msgpack_object *method,
                 const msgpack_object *arguments);

/* The same, for a glm.window_grad that was posted in the window. *request is the daemon's copy. */
void client_call_posted(struct client *client, const struct clmath_window_request *request);

/* Between calls. Ends all that depended on the connection. */
void client_leave(struct client *client);
