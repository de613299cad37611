#include "client/lib/connection.h"

#include "client/common/check.h"
#include "client/common/clock.h"
#include "client/lib/reply.h"
#include "proto/address.h"
#include "proto/macros.h"
#include "proto/memory.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

/* Enough for any reply but a long list, which then allocates. */
enum { INITIAL_REPLY_BYTES = 64 << 10, INITIAL_REPLY_VALUES = 256 };

enum { REPLY_TYPE, REPLY_ID, REPLY_ERROR, REPLY_RESULT, REPLY_ITEMS };

/* ---- Finding the daemon ---------------------------------------------------------------------- */

/* Room for an upload to run ahead of the daemon. The kernel grants up to net.core.wmem_max. */
static const int send_buffer_bytes = 4 << 20;

/* A connect waits while the daemon's queue is full, and only the send timeout bounds that. */
static int connect_by(int fd, const struct sockaddr_un *address, double deadline) {
    for (;;) {
        const struct timespec left = clmath_time_left(deadline);
        const struct timeval limit = { left.tv_sec, MAX(left.tv_nsec / 1000, 1) };
        if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) < 0)
            return errno;
        if (connect(fd, (const struct sockaddr *)address, sizeof *address) == 0)
            return 0;
        if (errno != EINTR && errno != EAGAIN)
            return errno;
        if (clmath_now() >= deadline)
            return ETIMEDOUT;
    }
}

/* Returns 0 or an errno. */
static int open_socket(const struct sockaddr_un *address, double deadline, int *out) {
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno;
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &send_buffer_bytes, sizeof send_buffer_bytes);
    const int cause = connect_by(fd, address, deadline);
    if (cause)
        close(fd);
    else
        *out = fd;
    return cause;
}

static bool means_no_daemon(int cause) {
    return cause == ENOENT || cause == ECONNREFUSED;
}

static clmath_status explain(int cause, const char *path, clmath_error *err) {
    if (cause == 0)
        return CLMATH_OK;
    if (means_no_daemon(cause))
        return clmath_fail(err, CLMATH_E_CONNECTION,
                           "no daemon is listening at %s; start one with: clmathd --socket %s",
                           path, path);
    const clmath_status code = cause == EACCES      ? CLMATH_E_DENIED
                               : cause == ETIMEDOUT ? CLMATH_E_TIMEOUT
                                                    : CLMATH_E_CONNECTION;
    return clmath_fail(err, code, "cannot connect to clmathd at %s: %s", path, strerror(cause));
}

static clmath_status dial_default(double deadline, struct sockaddr_un *address, int *fd,
                                  clmath_error *err) {
    const struct sockaddr_un system_socket = { AF_UNIX, CLMATH_SYSTEM_SOCKET };
    CLMATH_TRY(clmath_user_socket(false, address, err));
    int cause = open_socket(address, deadline, fd);
    if (!means_no_daemon(cause))
        return explain(cause, address->sun_path, err);

    cause = open_socket(&system_socket, deadline, fd);
    if (means_no_daemon(cause))
        return clmath_fail(err, CLMATH_E_CONNECTION,
                           "no daemon is listening at %s or %s; start one with: clmathd",
                           address->sun_path, system_socket.sun_path);
    *address = system_socket;
    return explain(cause, address->sun_path, err);
}

static void make_absolute(struct sockaddr_un *address) {
    char folder[sizeof address->sun_path], path[2 * sizeof folder];
    if (address->sun_path[0] == '/' || !getcwd(folder, sizeof folder))
        return;
    snprintf(path, sizeof path, "%s/%s", folder, address->sun_path);
    clmath_socket_address(path, address, NULL);
}

/* *address is the socket that answered, in a form that outlasts a change of working directory where
 * that fits. The descriptor blocks, and is closed on exec. */
static clmath_status dial(const char *path, double deadline, struct sockaddr_un *address, int *fd,
                          clmath_error *err) {
    path = clmath_chosen_socket(path);
    if (!path)
        return dial_default(deadline, address, fd, err);
    CLMATH_TRY(clmath_socket_address(path, address, err));
    CLMATH_TRY(explain(open_socket(address, deadline, fd), path, err));
    make_absolute(address);
    return CLMATH_OK;
}

/* ---- Opening and ending ---------------------------------------------------------------------- */

bool clmath_connection_reserve(struct clmath_connection *connection, size_t bytes, size_t values) {
    if (values > connection->zone_values) {
        /* Clearing a zone keeps its first chunk, so that one has to hold everything. */
        msgpack_zone *zone = msgpack_zone_new(values * sizeof(msgpack_object));
        if (!zone)
            return false;
        msgpack_zone_free(connection->zone);
        connection->zone = zone;
        connection->zone_values = values;
    }
    return clmath_buffer_reserve(&connection->input, bytes);
}

bool clmath_connection_init(struct clmath_connection *connection, double timeout) {
    connection->fd = -1;
    connection->timeout = timeout;
    TAILQ_INIT(&connection->awaited);
    return clmath_message_init(&connection->message) &&
           clmath_connection_reserve(connection, INITIAL_REPLY_BYTES, INITIAL_REPLY_VALUES);
}

void clmath_window_release(struct clmath_window *window) {
    if (window->memory)
        munmap(window->memory, window->bytes);
    *window = (struct clmath_window){ 0 };
}

void clmath_connection_release(struct clmath_connection *connection) {
    clmath_window_release(&connection->window);
    clmath_closep(&connection->fd);
    clmath_message_release(&connection->message);
    clmath_buffer_release(&connection->unsent);
    clmath_buffer_release(&connection->input);
    msgpack_zone_free(connection->zone);
}

clmath_status clmath_connection_end(struct clmath_connection *connection, clmath_error *err) {
    /* Never shutdown(), which would cut off the other side of a fork too. */
    clmath_closep(&connection->fd);
    connection->fd = -1;
    if (err)
        *err = connection->failure;
    return connection->failure.code;
}

static clmath_status lose(struct clmath_connection *connection, const char *cause,
                          clmath_error *err) {
    clmath_describe(&connection->failure, CLMATH_E_CONNECTION,
                    "lost the connection to clmathd at %s: %s", connection->address.sun_path,
                    cause);
    return clmath_connection_end(connection, err);
}

static clmath_status reject(struct clmath_connection *connection, clmath_error *err) {
    clmath_describe(&connection->failure, CLMATH_E_PROTOCOL,
                    "the program at %s does not answer as clmathd does",
                    connection->address.sun_path);
    return clmath_connection_end(connection, err);
}

static double next_deadline(const struct clmath_connection *connection) {
    return clmath_now() + connection->timeout;
}

clmath_status clmath_connection_open(struct clmath_connection *connection, const char *path,
                                     clmath_error *err) {
    while (!TAILQ_EMPTY(&connection->awaited))
        clmath_connection_forget(connection, TAILQ_FIRST(&connection->awaited));
    connection->fd = -1;
    connection->stalled = false;
    connection->requests = connection->replies = 0;
    connection->unsent.size = connection->input.size = 0;
    connection->frame = (struct clmath_frame){ 0 };
    clmath_window_release(&connection->window);

    struct sockaddr_un address;
    if (dial(path, next_deadline(connection), &address, &connection->fd, &connection->failure) !=
        CLMATH_OK)
        return clmath_connection_end(connection, err);
    connection->address = address;
    return CLMATH_OK;
}

void clmath_connection_forget(struct clmath_connection *connection, struct clmath_call *call) {
    if (call->state == CLMATH_CALL_AWAITED)
        TAILQ_REMOVE(&connection->awaited, call, in_queue);
    call->state = CLMATH_CALL_IDLE;
}

void clmath_call_release(struct clmath_connection *connection, struct clmath_call *call) {
    clmath_connection_forget(connection, call);
    clmath_buffer_release(&call->reply);
}

/* ---- Receiving ------------------------------------------------------------------------------- */

static bool hand_over(struct clmath_connection *connection, const char *reply, size_t length) {
    struct clmath_call *call = TAILQ_FIRST(&connection->awaited);
    connection->stalled = false;
    connection->replies++;
    if (!call || call->serial != connection->replies)
        return true;
    call->reply.size = 0;
    if (!clmath_buffer_append(&call->reply, reply, length))
        return false;
    TAILQ_REMOVE(&connection->awaited, call, in_queue);
    call->state = CLMATH_CALL_ANSWERED;
    return true;
}

void clmath_connection_settle(struct clmath_connection *connection, struct clmath_call *call) {
    connection->replies++;
    clmath_connection_forget(connection, call);
}

/* Hands over the replies that are whole, and makes room for the rest of the next. */
static clmath_status sort_input(struct clmath_connection *connection, clmath_error *err) {
    struct clmath_buffer *input = &connection->input;
    struct clmath_frame *frame = &connection->frame;
    size_t used = 0;
    while (used < input->size) {
        if (clmath_frame_scan(frame, input->data + used, input->size - used, NULL) != CLMATH_OK ||
            connection->replies == connection->requests)
            return reject(connection, err);
        if (!frame->complete)
            break;
        if (!hand_over(connection, input->data + used, frame->length))
            return lose(connection, "this process has no memory for a reply", err);
        used += frame->length;
        *frame = (struct clmath_frame){ 0 };
    }
    clmath_buffer_drop_front(input, used);
    if (!clmath_buffer_reserve(input, MAX(frame->length, input->size + 1)))
        return lose(connection, "this process has no memory for a reply", err);
    return CLMATH_OK;
}

static ssize_t recv_with_enclosure(struct clmath_connection *connection, struct iovec room,
                                   int flags) {
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control;
    struct msghdr message = {
        .msg_iov = &room, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control
    };
    const ssize_t size = recvmsg(connection->fd, &message, flags | MSG_CMSG_CLOEXEC);
    const struct cmsghdr *header = size > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len >= CMSG_LEN(sizeof(int)))
        memcpy(connection->enclosure, CMSG_DATA(header), sizeof(int));
    return size;
}

/* One recv. CLMATH_E_BUSY, which is not described, means that nothing was there. */
static clmath_status receive(struct clmath_connection *connection, int flags, clmath_error *err) {
    struct clmath_buffer *input = &connection->input;
    if (connection->fd < 0)
        return clmath_connection_end(connection, err);
    const struct iovec room = { input->data + input->size, input->capacity - input->size };
    const ssize_t size = connection->enclosure
                             ? recv_with_enclosure(connection, room, flags)
                             : recv(connection->fd, room.iov_base, room.iov_len, flags);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return CLMATH_E_BUSY;
    if (size <= 0)
        return lose(connection, size == 0 ? "it was closed" : strerror(errno), err);
    input->size += (size_t)size;
    return sort_input(connection, err);
}

/* Sleeps until one of the events or the deadline, and takes in any input. */
static clmath_status sleep_until(struct clmath_connection *connection, short events,
                                 double deadline, clmath_error *err) {
    if (connection->fd < 0)
        return clmath_connection_end(connection, err);
    struct pollfd watch = { .fd = connection->fd, .events = events };
    const struct timespec left = clmath_time_left(deadline);
    const int ready = ppoll(&watch, 1, &left, NULL);
    if (ready < 0 && errno != EINTR)
        return lose(connection, strerror(errno), err);
    if (ready <= 0 && clmath_now() >= deadline) {
        connection->stalled = true;
        return clmath_fail(err, CLMATH_E_TIMEOUT, "clmathd at %s did not answer within %g seconds",
                           connection->address.sun_path, connection->timeout);
    }
    const clmath_status status =
        watch.revents & ~POLLOUT ? receive(connection, MSG_DONTWAIT, err) : CLMATH_OK;
    return status == CLMATH_E_BUSY ? CLMATH_OK : status;
}

static clmath_status wait_for(struct clmath_connection *connection, struct clmath_call *call,
                              clmath_error *err) {
    const double deadline = next_deadline(connection);
    while (call->state == CLMATH_CALL_AWAITED) {
        const clmath_status status = isinf(deadline)
                                         ? receive(connection, 0, err)
                                         : sleep_until(connection, POLLIN, deadline, err);
        if (status != CLMATH_OK && status != CLMATH_E_BUSY && call->state == CLMATH_CALL_AWAITED) {
            clmath_connection_forget(connection, call);
            return status;
        }
    }
    return CLMATH_OK;
}

bool clmath_connection_poll(struct clmath_connection *connection, const struct clmath_call *call) {
    while (call->state == CLMATH_CALL_AWAITED &&
           receive(connection, MSG_DONTWAIT, NULL) == CLMATH_OK)
        continue;
    return call->state != CLMATH_CALL_AWAITED || connection->fd < 0;
}

static bool is_number(const msgpack_object *object, uint64_t number) {
    return object->type == MSGPACK_OBJECT_POSITIVE_INTEGER && object->via.u64 == number;
}

static bool answers(const msgpack_object *message, const struct clmath_call *call) {
    if (message->type != MSGPACK_OBJECT_ARRAY || message->via.array.size != REPLY_ITEMS)
        return false;
    const msgpack_object *items = message->via.array.ptr;
    /* The daemon refuses with id 0 what it could not read. */
    const bool unread =
        items[REPLY_ERROR].type != MSGPACK_OBJECT_NIL && is_number(&items[REPLY_ID], 0);
    return is_number(&items[REPLY_TYPE], CLMATH_REPLY) &&
           (unread || is_number(&items[REPLY_ID], (uint32_t)call->serial));
}

clmath_status clmath_connection_finish(struct clmath_connection *connection,
                                       struct clmath_call *call, const msgpack_object **result,
                                       clmath_error *err) {
    CLMATH_TRY(wait_for(connection, call, err));
    clmath_connection_forget(connection, call);
    size_t offset = 0;
    msgpack_zone_clear(connection->zone);
    /* The newer entry points make a zone for each message. */
    const msgpack_unpack_return outcome = msgpack_unpack(
        call->reply.data, call->reply.size, &offset, connection->zone, &connection->unpacked);
    if (outcome == MSGPACK_UNPACK_NOMEM_ERROR)
        return out_of_memory(err);
    if (outcome != MSGPACK_UNPACK_SUCCESS || !answers(&connection->unpacked, call))
        return reject(connection, err);

    const msgpack_object *items = connection->unpacked.via.array.ptr;
    if (items[REPLY_ERROR].type != MSGPACK_OBJECT_NIL)
        return clmath_reply_error(&items[REPLY_ERROR], err);
    if (items[REPLY_RESULT].type != MSGPACK_OBJECT_MAP)
        return clmath_reply_lacks(err, "result");
    if (result)
        *result = &items[REPLY_RESULT];
    return CLMATH_OK;
}

/* ---- Sending --------------------------------------------------------------------------------- */

/* Reads while it waits: a daemon whose replies pile up stops taking requests. */
static clmath_status transmit(struct clmath_connection *connection, struct clmath_parts *parts,
                              double deadline, bool *begun, clmath_error *err) {
    while (parts->count > 0) {
        const struct msghdr header = { .msg_iov = parts->next,
                                       .msg_iovlen = MIN(parts->count, IOV_MAX) };
        const ssize_t sent = sendmsg(connection->fd, &header, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent >= 0) {
            *begun = true;
            clmath_parts_advance(parts, (size_t)sent);
        } else if (errno == EAGAIN) {
            CLMATH_TRY(sleep_until(connection, POLLIN | POLLOUT, deadline, err));
        } else if (errno != EINTR) {
            const int cause = errno;
            /* The daemon may have said why it hung up. */
            while (receive(connection, MSG_DONTWAIT, NULL) == CLMATH_OK)
                continue;
            return lose(connection, cause == EPIPE ? "it was closed" : strerror(cause), err);
        }
    }
    return CLMATH_OK;
}

static clmath_status flush_unsent(struct clmath_connection *connection, double deadline,
                                  clmath_error *err) {
    if (connection->fd < 0)
        return clmath_connection_end(connection, err);
    struct iovec rest = { connection->unsent.data, connection->unsent.size };
    struct clmath_parts parts = { &rest, rest.iov_len > 0 };
    bool begun;
    const clmath_status status = transmit(connection, &parts, deadline, &begun, err);
    clmath_buffer_drop_front(&connection->unsent,
                             connection->unsent.size - (parts.count ? rest.iov_len : 0));
    return status;
}

/* A copy, since the parts point into memory that the caller is about to get back. */
static void keep_unsent(struct clmath_connection *connection, struct clmath_parts parts) {
    for (size_t i = 0; i < parts.count && connection->fd >= 0; i++)
        if (!clmath_buffer_append(&connection->unsent, parts.next[i].iov_base,
                                  parts.next[i].iov_len))
            lose(connection, "this process has no memory for a request", NULL);
}

void clmath_connection_expect(struct clmath_connection *connection, struct clmath_call *call) {
    call->state = CLMATH_CALL_AWAITED;
    call->serial = ++connection->requests;
    TAILQ_INSERT_TAIL(&connection->awaited, call, in_queue);
}

struct clmath_message *clmath_connection_compose(struct clmath_connection *connection,
                                                 const char *method) {
    clmath_message_start(&connection->message, (uint32_t)(connection->requests + 1), method);
    return &connection->message;
}

clmath_status clmath_connection_send(struct clmath_connection *connection, struct clmath_call *call,
                                     clmath_error *err) {
    const double deadline = next_deadline(connection);
    struct clmath_parts parts;
    clmath_connection_forget(connection, call);
    CLMATH_TRY(clmath_message_finish(&connection->message, &parts, err));
    CLMATH_TRY(flush_unsent(connection, deadline, err));

    clmath_connection_expect(connection, call);
    bool begun = false;
    const clmath_status status = transmit(connection, &parts, deadline, &begun, err);
    /* A refusal can overtake its request, and says more than the hang-up that follows. */
    if (status == CLMATH_OK || (connection->fd < 0 && call->state == CLMATH_CALL_ANSWERED))
        return CLMATH_OK;
    clmath_connection_forget(connection, call);
    if (begun)
        keep_unsent(connection, parts);
    else
        connection->requests--;
    return status;
}

void clmath_connection_notify(struct clmath_connection *connection) {
    const bool stalled = connection->stalled;
    struct clmath_call call = { 0 };
    struct clmath_parts parts;
    if (clmath_message_finish(&connection->message, &parts, NULL) != CLMATH_OK)
        return;
    keep_unsent(connection, parts);
    clmath_connection_expect(connection, &call);
    if (flush_unsent(connection, stalled ? CLMATH_AT_ONCE : next_deadline(connection), NULL) ==
            CLMATH_OK &&
        !stalled)
        wait_for(connection, &call, NULL);
    clmath_call_release(connection, &call);
}
