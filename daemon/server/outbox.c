#include "daemon/server/outbox.h"

#include "proto/wire.h"

#include <sys/socket.h>

struct parcel {
    uv_write_t write;
    struct outbox *outbox;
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
    struct outbox *outbox = parcel->outbox;
    outbox->held -= weight_of(parcel);
    buffering_change(outbox->buffering, weight_of(parcel), 0);
    clmath_buffer_release(&parcel->bytes);
    free(parcel);
    outbox->on_written(outbox, status < 0);
}

/* The parcel takes over the reply's memory. */
static bool send_later(struct outbox *outbox, struct reply *reply, size_t first) {
    struct parcel *parcel = malloc(sizeof *parcel);
    const uv_buf_t rest = rest_of(reply, first);
    if (!parcel || uv_write(&parcel->write, outbox->stream, &rest, 1, on_written) < 0) {
        free(parcel);
        return false;
    }
    parcel->outbox = outbox;
    parcel->bytes = reply->bytes;
    reply->bytes = (struct clmath_buffer){ 0 };
    outbox->held += weight_of(parcel);
    buffering_change(outbox->buffering, parcel->bytes.capacity, weight_of(parcel));
    return true;
}

static bool send_from(struct outbox *outbox, struct reply *reply, size_t first) {
    const uv_buf_t rest = rest_of(reply, first);
    const int sent = uv_try_write(outbox->stream, &rest, 1);
    if (sent < 0 && sent != UV_EAGAIN)
        return false;
    if (sent != (int)rest.len)
        return send_later(outbox, reply, first + (size_t)MAX(sent, 0));
    if (reply->bytes.capacity > buffering_worth_keeping(outbox->buffering))
        reply_clear(reply);
    return true;
}

/* libuv passes only its own handles, so this cannot wait in its line. */
static bool send_first_byte_with(int enclosure, const struct outbox *outbox,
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
    int descriptor;
    return outbox->held == 0 && uv_fileno((uv_handle_t *)outbox->stream, &descriptor) == 0 &&
           sendmsg(descriptor, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
}

bool outbox_send(struct outbox *outbox, struct reply *reply, int enclosure,
                 const clmath_error *failure) {
    static const clmath_error unread = {
        CLMATH_E_BUSY, "a descriptor cannot be sent while earlier replies are unread"
    };
    size_t sent = 0;
    if (enclosure >= 0 && !failure && reply->fault == CLMATH_OK) {
        sent = send_first_byte_with(enclosure, outbox, reply);
        failure = sent ? NULL : &unread;
    }
    return reply_end(reply, failure) && send_from(outbox, reply, sent);
}

bool outbox_is_full(const struct outbox *outbox) {
    return outbox->held >= CLMATH_MAX_UNSENT_BYTES ||
           !buffering_admits(outbox->buffering, outbox->held);
}

bool outbox_is_stalled(struct outbox *outbox) {
    const size_t before = outbox->unsent_seen;
    outbox->unsent_seen = uv_stream_get_write_queue_size(outbox->stream);
    return before > 0 && outbox->unsent_seen == before;
}
