/* Carries out a check as a client would, but without a socket. */
#pragma once

#include "daemon/methods/service.h"
#include "daemon/selftest/check.h"

/* Turns the loop until it is over. *worst becomes the largest error, as a share of its result's
 * magnitude. */
clmath_status examine(struct service *service, const struct check *check, enum placement placement,
                      double *worst, clmath_error *err);
