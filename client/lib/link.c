#include "client/lib/link.h"

#include "client/common/check.h"
#include "client/common/clock.h"
#include "client/lib/dial.h"
#include "proto/cleanup.h"
#include "proto/macros.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#define INITIAL_INPUT_BYTES (64 << 10)

bool clmath_link_init(struct clmath_link *link, double timeout) {
    link->fd = -1;
    link->timeout = timeout;
    TAILQ_INIT(&link->awaited);
    return clmath_message_init(&link->message) &&
           clmath_buffer_reserve(&link->input, INITIAL_INPUT_BYTES);
}

void clmath_link_release(struct clmath_link *link) {
    clmath_closep(&link->fd);
    clmath_message_release(&link->message);
    clmath_buffer_release(&link->unsent);
    clmath_buffer_release(&link->input);
}

clmath_status clmath_link_end(struct clmath_link *link, clmath_error *err) {
    /* Never shutdown(), which would cut off the other side of a fork too. */
    clmath_closep(&link->fd);
    link->fd = -1;
    if (err)
        *err = link->failure;
    return link->failure.code;
}

static clmath_status lose(struct clmath_link *link, const char *cause, clmath_error *err) {
    clmath_describe(&link->failure, CLMATH_E_CONNECTION, "lost the connection to clmathd at %s: %s",
                    link->address.sun_path, cause);
    return clmath_link_end(link, err);
}

clmath_status clmath_link_reject(struct clmath_link *link, clmath_error *err) {
    clmath_describe(&link->failure, CLMATH_E_PROTOCOL,
                    "the program at %s does not answer as clmathd does", link->address.sun_path);
    return clmath_link_end(link, err);
}

static double next_deadline(const struct clmath_link *link) {
    return clmath_now() + link->timeout;
}

clmath_status clmath_link_open(struct clmath_link *link, const char *path, clmath_error *err) {
    while (!TAILQ_EMPTY(&link->awaited))
        clmath_link_forget(link, TAILQ_FIRST(&link->awaited));
    link->fd = -1;
    link->stalled = false;
    link->requests = link->replies = 0;
    link->unsent.size = link->input.size = 0;
    link->frame = (struct clmath_frame){ 0 };

    struct sockaddr_un address;
    if (clmath_dial(path, next_deadline(link), &address, &link->fd, &link->failure) != CLMATH_OK)
        return clmath_link_end(link, err);
    link->address = address;
    return CLMATH_OK;
}

void clmath_link_forget(struct clmath_link *link, struct clmath_call *call) {
    if (call->state == CLMATH_CALL_AWAITED)
        TAILQ_REMOVE(&link->awaited, call, in_line);
    call->state = CLMATH_CALL_IDLE;
}

void clmath_call_release(struct clmath_link *link, struct clmath_call *call) {
    clmath_link_forget(link, call);
    clmath_buffer_release(&call->reply);
}

/* ---- Receiving ---- */

static bool hand_over(struct clmath_link *link, const char *reply, size_t length) {
    struct clmath_call *call = TAILQ_FIRST(&link->awaited);
    link->stalled = false;
    link->replies++;
    if (!call || call->serial != link->replies)
        return true;
    call->reply.size = 0;
    if (!clmath_buffer_append(&call->reply, reply, length))
        return false;
    TAILQ_REMOVE(&link->awaited, call, in_line);
    call->state = CLMATH_CALL_ANSWERED;
    return true;
}

/* Hands over the replies that are whole, and makes room for the rest of the next. */
static clmath_status sort_input(struct clmath_link *link, clmath_error *err) {
    struct clmath_buffer *input = &link->input;
    struct clmath_frame *frame = &link->frame;
    size_t used = 0;
    while (used < input->size) {
        if (clmath_frame_scan(frame, input->data + used, input->size - used, NULL) != CLMATH_OK ||
            link->replies == link->requests)
            return clmath_link_reject(link, err);
        if (!frame->complete)
            break;
        if (!hand_over(link, input->data + used, frame->length))
            return lose(link, "this process has no memory for a reply", err);
        used += frame->length;
        *frame = (struct clmath_frame){ 0 };
    }
    clmath_buffer_drop_front(input, used);
    if (!clmath_buffer_reserve(input, MAX(frame->length, input->size + 1)))
        return lose(link, "this process has no memory for a reply", err);
    return CLMATH_OK;
}

static ssize_t recv_with_enclosure(struct clmath_link *link, struct iovec room, int flags) {
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control;
    struct msghdr message = {
        .msg_iov = &room, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control
    };
    const ssize_t size = recvmsg(link->fd, &message, flags | MSG_CMSG_CLOEXEC);
    const struct cmsghdr *header = size > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len >= CMSG_LEN(sizeof(int)))
        memcpy(link->enclosure, CMSG_DATA(header), sizeof(int));
    return size;
}

/* One recv. CLMATH_E_BUSY, which is not described, means that nothing was there. */
static clmath_status receive(struct clmath_link *link, int flags, clmath_error *err) {
    struct clmath_buffer *input = &link->input;
    if (link->fd < 0)
        return clmath_link_end(link, err);
    const struct iovec room = { input->data + input->size, input->capacity - input->size };
    const ssize_t size = link->enclosure ? recv_with_enclosure(link, room, flags)
                                         : recv(link->fd, room.iov_base, room.iov_len, flags);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return CLMATH_E_BUSY;
    if (size <= 0)
        return lose(link, size == 0 ? "it was closed" : strerror(errno), err);
    input->size += (size_t)size;
    return sort_input(link, err);
}

/* Sleeps until one of the events or the deadline, and takes in any input. */
static clmath_status sleep_until(struct clmath_link *link, short events, double deadline,
                                 clmath_error *err) {
    if (link->fd < 0)
        return clmath_link_end(link, err);
    struct pollfd watch = { .fd = link->fd, .events = events };
    const struct timespec left = clmath_time_left(deadline);
    const int ready = ppoll(&watch, 1, &left, NULL);
    if (ready < 0 && errno != EINTR)
        return lose(link, strerror(errno), err);
    if (ready <= 0 && clmath_now() >= deadline) {
        link->stalled = true;
        return clmath_fail(err, CLMATH_E_TIMEOUT, "clmathd at %s did not answer within %g seconds",
                           link->address.sun_path, link->timeout);
    }
    const clmath_status status =
        watch.revents & ~POLLOUT ? receive(link, MSG_DONTWAIT, err) : CLMATH_OK;
    return status == CLMATH_E_BUSY ? CLMATH_OK : status;
}

clmath_status clmath_link_wait(struct clmath_link *link, struct clmath_call *call,
                               clmath_error *err) {
    const double deadline = next_deadline(link);
    while (call->state == CLMATH_CALL_AWAITED) {
        const clmath_status status =
            isinf(deadline) ? receive(link, 0, err) : sleep_until(link, POLLIN, deadline, err);
        if (status != CLMATH_OK && status != CLMATH_E_BUSY && call->state == CLMATH_CALL_AWAITED) {
            clmath_link_forget(link, call);
            return status;
        }
    }
    return CLMATH_OK;
}

bool clmath_link_poll(struct clmath_link *link, const struct clmath_call *call) {
    while (call->state == CLMATH_CALL_AWAITED && receive(link, MSG_DONTWAIT, NULL) == CLMATH_OK)
        continue;
    return call->state != CLMATH_CALL_AWAITED || link->fd < 0;
}

/* ---- Sending ---- */

/* Reads while it waits: a daemon whose replies pile up stops taking requests. */
static clmath_status transmit(struct clmath_link *link, struct clmath_parts *parts, double deadline,
                              bool *begun, clmath_error *err) {
    while (parts->count > 0) {
        const struct msghdr header = { .msg_iov = parts->next,
                                       .msg_iovlen = MIN(parts->count, IOV_MAX) };
        const ssize_t sent = sendmsg(link->fd, &header, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent >= 0) {
            *begun = true;
            clmath_parts_advance(parts, (size_t)sent);
        } else if (errno == EAGAIN) {
            CLMATH_TRY(sleep_until(link, POLLIN | POLLOUT, deadline, err));
        } else if (errno != EINTR) {
            const int cause = errno;
            /* The daemon may have said why it hung up. */
            while (receive(link, MSG_DONTWAIT, NULL) == CLMATH_OK)
                continue;
            return lose(link, cause == EPIPE ? "it was closed" : strerror(cause), err);
        }
    }
    return CLMATH_OK;
}

static clmath_status flush_unsent(struct clmath_link *link, double deadline, clmath_error *err) {
    if (link->fd < 0)
        return clmath_link_end(link, err);
    struct iovec rest = { link->unsent.data, link->unsent.size };
    struct clmath_parts parts = { &rest, rest.iov_len > 0 };
    bool begun;
    const clmath_status status = transmit(link, &parts, deadline, &begun, err);
    clmath_buffer_drop_front(&link->unsent, link->unsent.size - (parts.count ? rest.iov_len : 0));
    return status;
}

/* A copy, since the parts point into memory that the caller is about to get back. */
static void keep_unsent(struct clmath_link *link, struct clmath_parts parts) {
    for (size_t i = 0; i < parts.count && link->fd >= 0; i++)
        if (!clmath_buffer_append(&link->unsent, parts.next[i].iov_base, parts.next[i].iov_len))
            lose(link, "this process has no memory for a request", NULL);
}

static void await(struct clmath_link *link, struct clmath_call *call) {
    call->state = CLMATH_CALL_AWAITED;
    call->serial = ++link->requests;
    TAILQ_INSERT_TAIL(&link->awaited, call, in_line);
}

struct clmath_message *clmath_link_compose(struct clmath_link *link, const char *method) {
    clmath_message_start(&link->message, (uint32_t)(link->requests + 1), method);
    return &link->message;
}

clmath_status clmath_link_send(struct clmath_link *link, struct clmath_call *call,
                               clmath_error *err) {
    const double deadline = next_deadline(link);
    struct clmath_parts parts;
    clmath_link_forget(link, call);
    CLMATH_TRY(clmath_message_finish(&link->message, &parts, err));
    CLMATH_TRY(flush_unsent(link, deadline, err));

    await(link, call);
    bool begun = false;
    const clmath_status status = transmit(link, &parts, deadline, &begun, err);
    /* A refusal can overtake its request, and says more than the hang-up that follows. */
    if (status == CLMATH_OK || (link->fd < 0 && call->state == CLMATH_CALL_ANSWERED))
        return CLMATH_OK;
    clmath_link_forget(link, call);
    if (begun)
        keep_unsent(link, parts);
    else
        link->requests--;
    return status;
}

void clmath_link_notify(struct clmath_link *link) {
    const bool stalled = link->stalled;
    struct clmath_call call = { 0 };
    struct clmath_parts parts;
    if (clmath_message_finish(&link->message, &parts, NULL) != CLMATH_OK)
        return;
    keep_unsent(link, parts);
    await(link, &call);
    if (flush_unsent(link, stalled ? CLMATH_AT_ONCE : next_deadline(link), NULL) == CLMATH_OK &&
        !stalled)
        clmath_link_wait(link, &call, NULL);
    clmath_call_release(link, &call);
}
