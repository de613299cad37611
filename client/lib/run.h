/* Puts a computation on the wire, to run it once or to store it. Operations are the daemon's
 * business: nothing here knows one from another. */
#pragma once

#include "client/lib/message.h"

#include <clmath/dense.h>

/* Adds the arguments `let`, `steps`, `return` and `grad`. */
clmath_status clmath_message_computation(struct clmath_message *message,
                                         const clmath_computation *computation, clmath_error *err);
