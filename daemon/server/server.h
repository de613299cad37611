#pragma once

#include "daemon/methods/service.h"
#include "daemon/server/socket_file.h"

/* Serves clients until SIGTERM or SIGINT, and then until the work that was accepted is done. If the
 * device is lost, it answers what is pending and fails. */
clmath_status server_run(struct service *service, const struct socket_file *file,
                         clmath_error *err);
