#pragma once

#include "daemon/methods/service.h"

#include <sys/un.h>

/* Serves clients until SIGTERM or SIGINT, and then until the work that was accepted is done. */
clmath_status server_run(struct service *service, const struct sockaddr_un *address,
                         clmath_error *err);
