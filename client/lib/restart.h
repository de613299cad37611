/* Waiting for a daemon that has gone to come back. */
#pragma once

#include "client/lib/hold.h"

/* clmath_retry, for work on what is held. `hold` may be NULL. */
clmath_status clmath_retry_for(clmath_client *client, const struct clmath_hold *hold,
                               clmath_work *work, void *context, clmath_error *err);
