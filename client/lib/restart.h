/* Waiting for a daemon that has gone to come back. */
#pragma once

#include "client/lib/hold.h"

/* clmath_retry, for work on what is held. `hold` may be NULL. */
clmath_status clmath_retry_for(clmath_client *client, const struct clmath_hold *hold,
                               clmath_work *work, void *context, clmath_error *err);

/* These two repeat their work for as long as wait_for_start says. */
clmath_status clmath_await_daemon(clmath_client *client, const clmath_connect_opts *opts,
                                  clmath_work *meet, void *context, clmath_error *err);
clmath_status clmath_await_restoring(clmath_client *client, clmath_work *find, void *context,
                                     clmath_error *err);
