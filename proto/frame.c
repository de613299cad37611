#include "proto/frame.h"

#include "proto/error.h"
#include "proto/macros.h"

/* What follows a value's first byte: `width` bytes that hold a count, `fixed` more bytes, and then
 * for each unit of the count either a byte or `children` values. */
struct format {
    uint8_t width, fixed, children, count;
};

enum { FIRST_LONG_FORMAT = 0xc0, NEVER_USED = 0xc1, FIRST_NEGATIVE = 0xe0 };

static const struct format long_formats[FIRST_NEGATIVE] = {
    [0xc4] = { .width = 1 }, /* bin */
    [0xc5] = { .width = 2 },
    [0xc6] = { .width = 4 },
    [0xc7] = { .width = 1, .fixed = 1 }, /* ext */
    [0xc8] = { .width = 2, .fixed = 1 },
    [0xc9] = { .width = 4, .fixed = 1 },
    [0xca] = { .fixed = 4 }, /* float */
    [0xcb] = { .fixed = 8 },
    [0xcc] = { .fixed = 1 }, /* uint */
    [0xcd] = { .fixed = 2 },
    [0xce] = { .fixed = 4 },
    [0xcf] = { .fixed = 8 },
    [0xd0] = { .fixed = 1 }, /* int */
    [0xd1] = { .fixed = 2 },
    [0xd2] = { .fixed = 4 },
    [0xd3] = { .fixed = 8 },
    [0xd4] = { .fixed = 2 }, /* fixext */
    [0xd5] = { .fixed = 3 },
    [0xd6] = { .fixed = 5 },
    [0xd7] = { .fixed = 9 },
    [0xd8] = { .fixed = 17 },
    [0xd9] = { .width = 1 }, /* str */
    [0xda] = { .width = 2 },
    [0xdb] = { .width = 4 },
    [0xdc] = { .width = 2, .children = 1 }, /* array */
    [0xdd] = { .width = 4, .children = 1 },
    [0xde] = { .width = 2, .children = 2 }, /* map */
    [0xdf] = { .width = 4, .children = 2 },
};

static struct format format_of(uint8_t first) {
    if (first < 0x80 || first >= FIRST_NEGATIVE)
        return (struct format){ 0 };
    if (first < 0x90)
        return (struct format){ .children = 2, .count = first & 0x0f };
    if (first < 0xa0)
        return (struct format){ .children = 1, .count = first & 0x0f };
    if (first < FIRST_LONG_FORMAT)
        return (struct format){ .count = first & 0x1f };
    return long_formats[first];
}

/* A failure leaves the frame as it was, so a later scan fails in the same way. */
static clmath_status count_value(struct clmath_frame *frame, struct format format, uint64_t count,
                                 clmath_error *err) {
    const uint64_t children = count * format.children;
    const size_t length =
        frame->length + 1 + format.width + format.fixed + (format.children ? 0 : count);
    /* Every value takes a byte at least. */
    const size_t values = frame->values + children, least = MAX(length, values);
    if (least > CLMATH_MAX_MESSAGE_BYTES)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "the message is too large: at least %zu bytes, and the limit is %d; "
                           "send large matrices in chunks",
                           least, CLMATH_MAX_MESSAGE_BYTES);
    if (format.children && frame->depth == CLMATH_MAX_NESTING)
        return clmath_fail(err, CLMATH_E_LIMIT, "the message is nested more than %d deep",
                           CLMATH_MAX_NESTING);

    frame->length = length;
    frame->values = values;
    if (frame->depth > 0)
        frame->missing[frame->depth - 1]--;
    if (children > 0)
        frame->missing[frame->depth++] = (uint32_t)children;
    while (frame->depth > 0 && frame->missing[frame->depth - 1] == 0)
        frame->depth--;
    return CLMATH_OK;
}

static bool lacks_values(const struct clmath_frame *frame) {
    return frame->length == 0 || frame->depth > 0;
}

clmath_status clmath_frame_scan(struct clmath_frame *frame, const void *bytes, size_t size,
                                clmath_error *err) {
    while (lacks_values(frame) && frame->length < size) {
        const uint8_t *header = (const uint8_t *)bytes + frame->length;
        if (header[0] == NEVER_USED)
            return clmath_fail(err, CLMATH_E_PROTOCOL,
                               "the message is not MessagePack: byte %zu is 0xc1", frame->length);
        const struct format format = format_of(header[0]);
        if (size - frame->length <= format.width)
            break;
        uint64_t count = format.count;
        for (int i = 1; i <= format.width; i++)
            count = count << 8 | header[i];
        CLMATH_TRY(count_value(frame, format, count, err));
    }
    frame->complete = !lacks_values(frame) && frame->length <= size;
    return CLMATH_OK;
}
