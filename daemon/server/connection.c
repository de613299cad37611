#include "daemon/server/connection.h"

#include "daemon/methods/dispatch.h"
#include "daemon/methods/window.h"
#include "daemon/server/hot.h"
#include "daemon/server/inbox.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

/* Clients that are refused, and kept until they have sent a request to refuse. */
enum { MOST_TURNED_AWAY = 64 };

struct connection {
    uv_pipe_t pipe;
    struct client client;
    struct inbox inbox;
    struct hot hot;
    size_t inbox_counted; /* in the client's buffering */
    size_t held;          /* the memory of the replies that wait */
    size_t unsent_seen;   /* by replies_are_stalled */
    bool is_reading, is_watched, is_serving, is_in_call;
    bool has_sent_all; /* the client */
    bool is_lost;      /* no further request will be served */
    bool has_left, is_closed;
    clmath_error refusal; /* of the whole connection */
    struct connections *list;
    LIST_ENTRY(connection) link;
};

static void hang_up(struct connection *connection);
static void serve(struct connection *connection);

static uv_stream_t *stream_of(struct connection *connection) {
    return (uv_stream_t *)&connection->pipe;
}

/* -1 once it is closing. */
static int descriptor_of(struct connection *connection) {
    int descriptor = -1;
    uv_fileno((uv_handle_t *)&connection->pipe, &descriptor);
    return descriptor;
}

static bool is_closing(struct connection *connection) {
    return uv_is_closing((uv_handle_t *)&connection->pipe);
}

/* ---- Replies --------------------------------------------------------------------------------- */

/* What the socket does not take at once waits, and still counts in the client's buffering. */
struct parcel {
    uv_write_t write;
    struct connection *connection;
    struct clmath_buffer bytes;
};

static size_t weight_of(const struct parcel *parcel) {
    return sizeof *parcel + parcel->bytes.capacity;
}

static uv_buf_t rest_of(const struct reply *reply, size_t first) {
    return uv_buf_init(reply->bytes.data + first, (unsigned)(reply->bytes.size - first));
}

static void on_written(uv_write_t *write, int status) {
    struct parcel *parcel = CONTAINER_OF(write, struct parcel, write);
    struct connection *connection = parcel->connection;
    connection->held -= weight_of(parcel);
    buffering_change(&connection->client.buffering, weight_of(parcel), 0);
    clmath_buffer_release(&parcel->bytes);
    free(parcel);
    if (status < 0)
        hang_up(connection);
    serve(connection);
}

/* The parcel takes over the reply's memory. */
static bool send_later(struct connection *connection, struct reply *reply, size_t first) {
    struct parcel *parcel = malloc(sizeof *parcel);
    const uv_buf_t rest = rest_of(reply, first);
    if (!parcel || uv_write(&parcel->write, stream_of(connection), &rest, 1, on_written) < 0) {
        free(parcel);
        return false;
    }
    parcel->connection = connection;
    parcel->bytes = reply->bytes;
    reply->bytes = (struct clmath_buffer){ 0 };
    connection->held += weight_of(parcel);
    buffering_change(&connection->client.buffering, parcel->bytes.capacity, weight_of(parcel));
    return true;
}

static bool send_from(struct connection *connection, struct reply *reply, size_t first) {
    const uv_buf_t rest = rest_of(reply, first);
    const int sent = uv_try_write(stream_of(connection), &rest, 1);
    if (sent < 0 && sent != UV_EAGAIN)
        return false;
    if (sent != (int)rest.len)
        return send_later(connection, reply, first + (size_t)MAX(sent, 0));
    if (reply->bytes.capacity > buffering_worth_keeping(&connection->client.buffering))
        reply_clear(reply);
    return true;
}

/* libuv passes only its own handles, so this cannot wait in its queue. */
static bool send_first_byte_with(int enclosure, struct connection *connection,
                                 const struct reply *reply) {
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = { .bytes = { 0 } };
    control.header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(int)),
                                       .cmsg_level = SOL_SOCKET,
                                       .cmsg_type = SCM_RIGHTS };
    memcpy(CMSG_DATA(&control.header), &enclosure, sizeof(int));
    const struct msghdr message = { .msg_iov = &(struct iovec){ reply->bytes.data, 1 },
                                    .msg_iovlen = 1,
                                    .msg_control = &control,
                                    .msg_controllen = sizeof control };
    return connection->held == 0 &&
           sendmsg(descriptor_of(connection), &message, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

/* Whether so much waits that no further request should be served. */
static bool is_backed_up(const struct connection *connection) {
    return connection->held >= CLMATH_MAX_UNSENT_BYTES ||
           !buffering_admits(&connection->client.buffering, connection->held);
}

/* Whether replies wait, and have not moved since this was last asked. */
static bool replies_are_stalled(struct connection *connection) {
    const size_t before = connection->unsent_seen;
    connection->unsent_seen = uv_stream_get_write_queue_size(stream_of(connection));
    return before > 0 && connection->unsent_seen == before;
}

/* ---- Requests -------------------------------------------------------------------------------- */

static void count_inbox(struct connection *connection, size_t bytes) {
    buffering_change(&connection->client.buffering, connection->inbox_counted, bytes);
    connection->inbox_counted = bytes;
}

/* What the client held goes at once, so that the next request from another finds it gone. */
static void wind_down(struct connection *connection) {
    if (!is_closing(connection) || connection->is_in_call)
        return;
    if (!connection->has_left)
        client_leave(&connection->client);
    connection->has_left = true;
    if (!connection->is_closed)
        return;
    LIST_REMOVE(connection, link);
    connection->list->turned_away -= connection->refusal.code != CLMATH_OK;
    inbox_clear(&connection->inbox);
    count_inbox(connection, 0);
    free(connection);
}

static void on_closed(uv_handle_t *handle) {
    struct connection *connection = CONTAINER_OF(handle, struct connection, pipe);
    connection->is_closed = true;
    wind_down(connection);
}

static void hang_up(struct connection *connection) {
    connection->is_lost = true;
    connection->client.is_abandoned = true;
    hot_close(&connection->hot);
    if (is_closing(connection))
        return;
    if (connection->is_watched)
        epoll_ctl(connection->list->hang_ups, EPOLL_CTL_DEL, descriptor_of(connection), NULL);
    uv_close((uv_handle_t *)&connection->pipe, on_closed);
    wind_down(connection);
}

/* Ends the reply and sends it, together with the client's enclosure if there is one. */
static void answer(struct connection *connection, const clmath_error *failure) {
    static const clmath_error unread = {
        CLMATH_E_BUSY, "a descriptor cannot be sent while earlier replies are unread"
    };
    struct reply *reply = &connection->client.reply;
    CLMATH_CLEANUP(clmath_closep) const int enclosure = connection->client.enclosure;
    connection->client.enclosure = -1;
    size_t sent = 0;
    if (enclosure >= 0 && !failure && reply->fault == CLMATH_OK) {
        sent = send_first_byte_with(enclosure, connection, reply);
        failure = sent ? NULL : &unread;
    }
    if (is_closing(connection) || !reply_end(reply, failure) || !send_from(connection, reply, sent))
        hang_up(connection);
    engine_expect_input(connection->hot.engine);
}

/* Where the next request may be posted, if anywhere. It must not overtake a message. */
static struct clmath_window_head *head_for_next(const struct connection *connection) {
    const struct client *client = &connection->client;
    const bool stays_hot = client->outcome != NOT_IN_WINDOW && !connection->is_lost &&
                           !connection->has_sent_all && inbox_size(&connection->inbox) == 0;
    return stays_hot ? (struct clmath_window_head *)client->glm_window->mapping.memory : NULL;
}

static void on_answered(struct client *client, const clmath_error *failure) {
    struct connection *connection = CONTAINER_OF(client, struct connection, client);
    if (hot_answer(&connection->hot, client->outcome == ALL_IN_WINDOW, head_for_next(connection)))
        answer(connection, failure);
    inbox_release(&connection->inbox);
    inbox_trim(&connection->inbox, buffering_worth_keeping(&client->buffering));
    connection->is_in_call = false;
    serve(connection);
    wind_down(connection);
}

static clmath_status begin_request(struct connection *connection, clmath_error *err) {
    msgpack_object message;
    CLMATH_TRY(inbox_take(&connection->inbox, &message, err));
    const bool is_list_of_four =
        message.type == MSGPACK_OBJECT_ARRAY && message.via.array.size == 4;
    const msgpack_object *items = is_list_of_four ? message.via.array.ptr : NULL;
    if (!items || items[0].type != MSGPACK_OBJECT_POSITIVE_INTEGER ||
        items[0].via.u64 != CLMATH_REQUEST || items[1].type != MSGPACK_OBJECT_POSITIVE_INTEGER ||
        items[1].via.u64 > UINT32_MAX || items[2].type != MSGPACK_OBJECT_STR ||
        items[3].type != MSGPACK_OBJECT_ARRAY || items[3].via.array.size > 1)
        return clmath_fail(
            err, CLMATH_E_PROTOCOL,
            "the message is no MessagePack-RPC request: [0, id, method, [arguments]]");

    connection->is_in_call = true;
    reply_begin(&connection->client.reply, (uint32_t)items[1].via.u64);
    client_call(&connection->client, &items[2],
                items[3].via.array.size ? items[3].via.array.ptr : NULL);
    return CLMATH_OK;
}

/* A client posts only when it awaits no reply, so a posted request comes before any message. */
static bool begin_posted_request(struct connection *connection) {
    if (connection->inbox.frame.complete || connection->has_sent_all)
        hot_close(&connection->hot);
    const struct clmath_window_request *request = hot_take(&connection->hot);
    if (!request)
        return false;
    connection->is_in_call = true;
    reply_begin(&connection->client.reply, request->id);
    client_call_posted(&connection->client, request);
    return true;
}

static void on_posted(struct hot *hot) {
    serve(CONTAINER_OF(hot, struct connection, hot));
}

static bool is_ready_for_more(const struct connection *connection) {
    return !connection->is_lost && !connection->is_in_call && !is_backed_up(connection);
}

static clmath_status check_limits(const struct connection *connection, clmath_error *err) {
    const struct inbox *inbox = &connection->inbox;
    if (connection->refusal.code != CLMATH_OK &&
        (inbox_size(inbox) > 0 || connection->list->turned_away > MOST_TURNED_AWAY))
        return clmath_fail(err, connection->refusal.code, "%s", connection->refusal.message);
    if (inbox->frame.complete &&
        inbox_size(inbox) - inbox->frame.length > CLMATH_MAX_PIPELINED_BYTES)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "more than the limit of %d bytes of requests are pipelined behind "
                           "unread replies; read replies while you send",
                           CLMATH_MAX_PIPELINED_BYTES);
    if (!buffering_admits(&connection->client.buffering, inbox_wanted(inbox)))
        return buffering_refuse(&connection->client.buffering, err);
    return CLMATH_OK;
}

static clmath_status take_requests(struct connection *connection, uint32_t *id, clmath_error *err) {
    struct inbox *inbox = &connection->inbox;
    for (;;) {
        *id = inbox_request_id(inbox);
        CLMATH_TRY(inbox_scan(inbox, err));
        CLMATH_TRY(check_limits(connection, err));
        if (!is_ready_for_more(connection))
            return CLMATH_OK;
        if (begin_posted_request(connection))
            continue;
        if (!inbox->frame.complete)
            break;
        CLMATH_TRY(begin_request(connection, err));
    }
    if (connection->has_sent_all && inbox_size(inbox) > 0)
        return clmath_fail(err, CLMATH_E_PROTOCOL, "the message was cut off after %zu bytes",
                           inbox_size(inbox));
    connection->is_lost = connection->has_sent_all;
    return CLMATH_OK;
}

static void on_room_wanted(uv_handle_t *handle, size_t suggested, uv_buf_t *room) {
    *room = inbox_room(&CONTAINER_OF(handle, struct connection, pipe)->inbox);
}

/* A client that has only shut down its sending side still reads. */
static void note_end_of_input(struct connection *connection) {
    struct pollfd peer = { .fd = descriptor_of(connection) };
    connection->has_sent_all = true;
    if (poll(&peer, 1, 0) > 0 && (peer.revents & POLLHUP))
        connection->client.is_abandoned = true;
}

static void on_read(uv_stream_t *stream, ssize_t bytes, const uv_buf_t *room) {
    struct connection *connection = CONTAINER_OF(stream, struct connection, pipe);
    if (bytes >= 0)
        inbox_received(&connection->inbox, (size_t)bytes);
    else if (bytes == UV_EOF)
        note_end_of_input(connection);
    else
        hang_up(connection);
    serve(connection);
}

/* A client that its unread replies hold up is read ahead, or it could never finish writing and turn
 * to them. */
static bool wants_input(const struct connection *connection) {
    return !connection->is_lost && !connection->has_sent_all &&
           (is_backed_up(connection) || !inbox_is_full(&connection->inbox));
}

static void on_hang_ups(uv_poll_t *poll, int status, int events) {
    const struct connections *list = CONTAINER_OF(poll, struct connections, hang_ups_poll);
    for (struct epoll_event event; epoll_wait(list->hang_ups, &event, 1, 0) > 0;)
        ((struct connection *)event.data.ptr)->client.is_abandoned = true;
}

static void watch_for_hang_up(struct connection *connection) {
    struct epoll_event event = { EPOLLHUP | EPOLLONESHOT, { .ptr = connection } };
    if (!connection->is_watched)
        connection->is_watched = epoll_ctl(connection->list->hang_ups, EPOLL_CTL_ADD,
                                           descriptor_of(connection), &event) == 0;
}

static void set_reading(struct connection *connection, bool wanted) {
    if (wanted && !connection->is_reading)
        uv_read_start(stream_of(connection), on_room_wanted, on_read);
    else if (!wanted && connection->is_reading)
        uv_read_stop(stream_of(connection));
    connection->is_reading = wanted;
    if (!wanted)
        watch_for_hang_up(connection);
}

/* A client that polls to write learns of the shutdown only once the socket has room. */
static void refuse_input(struct connection *connection) {
    const int descriptor = descriptor_of(connection);
    char unwanted[16 << 10];
    shutdown(descriptor, SHUT_RD);
    while (recv(descriptor, unwanted, sizeof unwanted, MSG_DONTWAIT) > 0)
        continue;
}

/* Does whatever can be done now. Every event ends here. */
static void serve(struct connection *connection) {
    if (connection->is_serving || is_closing(connection))
        return;
    uint32_t id;
    clmath_error error;
    connection->is_serving = true;
    const bool is_sound =
        connection->is_lost || take_requests(connection, &id, &error) == CLMATH_OK;
    connection->is_serving = false;
    count_inbox(connection, inbox_held(&connection->inbox));

    /* A bad message is answered in its turn, and is the last. */
    if (!is_sound && !connection->is_in_call && !connection->is_lost) {
        connection->is_lost = true;
        reply_begin(&connection->client.reply, id);
        answer(connection, &error);
        refuse_input(connection);
    }
    if (connection->is_lost && connection->held == 0)
        hang_up(connection);
    if (!is_closing(connection))
        set_reading(connection, is_sound && wants_input(connection));
}

static bool identify(struct connection *connection) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(descriptor_of(connection), SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return false;
    if (client_arrive(&connection->client, peer.uid, &connection->refusal) != CLMATH_OK)
        connection->list->turned_away++;
    return true;
}

bool connection_accept(uv_stream_t *listener, struct service *service, struct connections *list) {
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection)
        return false;
    connection->client =
        (struct client){ .service = service, .enclosure = -1, .on_answered = on_answered };
    connection->hot = (struct hot){ &service->engine, on_posted };
    connection->list = list;
    LIST_INSERT_HEAD(&list->all, connection, link);
    uv_pipe_init(listener->loop, &connection->pipe, false);
    if (uv_accept(listener, stream_of(connection)) < 0 || !identify(connection))
        hang_up(connection);
    serve(connection);
    return true;
}

clmath_status connections_start(struct connections *list, uv_loop_t *loop, clmath_error *err) {
    *list = (struct connections){ .hang_ups = epoll_create1(EPOLL_CLOEXEC) };
    if (list->hang_ups < 0)
        return clmath_fail(err, CLMATH_E_NO_MEMORY, "cannot watch clients: %s", strerror(errno));
    uv_poll_init(loop, &list->hang_ups_poll, list->hang_ups);
    uv_poll_start(&list->hang_ups_poll, UV_READABLE, on_hang_ups);
    return CLMATH_OK;
}

void connections_stop(struct connections *list) {
    uv_close((uv_handle_t *)&list->hang_ups_poll, NULL);
    close(list->hang_ups);
}

void connections_wind_up(struct connections *list) {
    struct connection *connection;
    LIST_FOREACH (connection, &list->all, link)
        shutdown(descriptor_of(connection), SHUT_RD);
}

void connections_drop_stalled(struct connections *list) {
    struct connection *connection;
    LIST_FOREACH (connection, &list->all, link) {
        if (replies_are_stalled(connection))
            hang_up(connection);
        connection->client.is_abandoned = true;
    }
}
