/* One client's socket. Its requests are served one after another, so each sees the effects of those
 * before it. A client that does not read its replies is in the end not read from either. */
#pragma once

#include "daemon/methods/service.h"

struct connection;
LIST_HEAD(connections, connection);

/* A connection leaves the list by itself, when it ends. */
void connection_accept(uv_stream_t *listener, struct service *service, struct connections *list);

/* They take no more requests, and end once those that have arrived are answered. */
void connections_wind_up(struct connections *list);

/* Ends those whose replies have not moved since this was last called, and drops long work. */
void connections_drop_stalled(struct connections *list);
