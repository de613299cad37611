/* Memory that a connection shares with the daemon, and requests for gradients that go through it.
 */
#pragma once

#include "client/lib/client.h"
#include "proto/window.h"

/* Calls a method that makes a window, and maps that. Release *out with clmath_window_release. */
clmath_status clmath_window_open(clmath_client *client, const char *method, size_t bytes,
                                 struct clmath_window *out, clmath_error *err);

/* For a claimed connection. *out is its window for gradients, if that has this many bytes and is
 * free, and otherwise NULL. Where that is worth it, one is asked for; a refusal is no failure. */
clmath_status clmath_window_find(clmath_client *client, size_t bytes, char **out,
                                 clmath_error *err);

/* Asks for the gradients at the thetas in that window, and watches it until `spin_until` at most.
 * The call is idle if they are all there, and otherwise has a reply to finish. Ignores the id. */
clmath_status clmath_window_ask(struct clmath_connection *connection,
                                struct clmath_window_request request, double spin_until,
                                struct clmath_call *call, clmath_error *err);
