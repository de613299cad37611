/* A request being written. Large arrays are not copied: the message points at them, so they have
 * to stay put until it is sent. Writing cannot fail; finishing reports what went wrong. */
#pragma once

#include "proto/buffer.h"

#include <clmath/types.h>
#include <msgpack.h>
#include <sys/uio.h>

struct clmath_message {
    msgpack_packer packer;
    struct clmath_buffer packed;
    /* struct iovec. Until the message is finished, a NULL base stands for the next packed bytes. */
    struct clmath_buffer parts;
    size_t packed_in_parts;
    size_t borrowed_bytes;
    size_t count_offset;
    uint32_t argument_count;
    bool out_of_memory;
};

/* What remains to be sent. */
struct clmath_parts {
    struct iovec *next;
    size_t count;
};

/* Makes enough room for any gradient request. The message must not move afterwards. */
bool clmath_message_init(struct clmath_message *message);
void clmath_message_release(struct clmath_message *message);

void clmath_message_start(struct clmath_message *message, uint32_t id, const char *method);

/* Adds an argument, whose value is to be packed next. */
msgpack_packer *clmath_message_key(struct clmath_message *message, const char *key);

void clmath_message_text(struct clmath_message *message, const char *key, const char *text);
void clmath_message_integer(struct clmath_message *message, const char *key, int64_t value);

/* Adds the argument only if it is true. */
void clmath_message_flag(struct clmath_message *message, const char *key, bool value);

/* These pack a value: a checked array, or some of its rows. */
void clmath_message_pack_array(struct clmath_message *message, const clmath_array *array);
void clmath_message_pack_rows(struct clmath_message *message, const clmath_array *array,
                              int64_t first, int64_t count);

clmath_status clmath_message_finish(struct clmath_message *message, struct clmath_parts *out,
                                    clmath_error *err);

void clmath_parts_advance(struct clmath_parts *parts, size_t bytes);
