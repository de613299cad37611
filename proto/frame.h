/* Finds where a message ends, and checks what it claims before anything is allocated for it.
 * msgpack-c believes any header, so only a message that has passed here may be unpacked. */
#pragma once

#include "proto/wire.h"

#include <clmath/types.h>
#include <stdbool.h>
#include <stddef.h>

/* Zero it for each message. */
struct clmath_frame {
    /* The least length that the message can have; its length, once it is complete. */
    size_t length;
    bool complete;

    size_t values;
    int depth;
    uint32_t missing[CLMATH_MAX_NESTING]; /* the values that each open container still lacks */
};

/* Scans on through the `size` bytes that have arrived, which start where the message starts.
 * After a failure the stream cannot be followed any further. */
clmath_status clmath_frame_scan(struct clmath_frame *frame, const void *bytes, size_t size,
                                clmath_error *err);
