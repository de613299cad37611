#pragma once

#include "daemon/methods/service.h"
#include "daemon/server/socket_file.h"

/* Serves clients until the descriptor is readable, and then until the work that was accepted is
 * done. If the device is lost, it answers what is pending and fails. */
clmath_status server_run(struct service *service, const struct socket_file *file,
                         int stop_descriptor, clmath_error *err);
