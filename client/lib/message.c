#include "client/lib/message.h"

#include "client/common/check.h"
#include "proto/array.h"
#include "proto/macros.h"
#include "proto/memory.h"
#include "proto/pack.h"
#include "proto/wire.h"

#include <endian.h>
#include <string.h>

enum {
    /* Below this, copying costs less than another part does. */
    MIN_BORROWED_BYTES = 1024,
    /* Large enough to hide the cost of a request, small enough for the daemon to find in cache. */
    PIECE_BYTES = 2 << 20,
    /* The daemon stores rows in panels of this many, and is fastest with whole ones. */
    PANEL_ROWS = 8,
};

clmath_error *clmath_message_error(struct clmath_message *message) {
    return message->failure.code == CLMATH_OK ? &message->failure : NULL;
}

bool clmath_message_needs(struct clmath_message *message, const void *pointer, const char *what) {
    clmath_check_given(pointer, what, clmath_message_error(message));
    return pointer != NULL;
}

static void append(struct clmath_message *message, struct clmath_buffer *buffer, const void *data,
                   size_t size) {
    if (!clmath_buffer_append(buffer, data, size))
        (void)out_of_memory(clmath_message_error(message));
}

static int write_packed(void *context, const char *data, size_t size) {
    struct clmath_message *message = context;
    append(message, &message->packed, data, size);
    return 0;
}

bool clmath_message_init(struct clmath_message *message) {
    msgpack_packer_init(&message->packer, message, write_packed);
    return clmath_buffer_reserve(&message->packed, 2 * MIN_BORROWED_BYTES) &&
           clmath_buffer_reserve(&message->parts, 4 * sizeof(struct iovec));
}

void clmath_message_release(struct clmath_message *message) {
    clmath_buffer_release(&message->packed);
    clmath_buffer_release(&message->parts);
}

void clmath_message_start(struct clmath_message *message, uint32_t id, const char *method) {
    message->packed.size = message->parts.size = 0;
    message->packed_in_parts = message->borrowed_bytes = 0;
    message->argument_count = 0;
    message->failure.code = CLMATH_OK;

    msgpack_packer *packer = &message->packer;
    msgpack_pack_array(packer, 4);
    msgpack_pack_int(packer, CLMATH_REQUEST);
    msgpack_pack_uint32(packer, id);
    clmath_pack_text(packer, method);
    msgpack_pack_array(packer, 1);
    /* The widest header, so that the real count can be written over it at the end. */
    msgpack_pack_map(packer, UINT32_MAX);
    message->count_offset = message->packed.size - sizeof(uint32_t);
}

msgpack_packer *clmath_message_key(struct clmath_message *message, const char *key) {
    message->argument_count++;
    clmath_pack_text(&message->packer, key);
    return &message->packer;
}

void clmath_message_text(struct clmath_message *message, const char *key, const char *text) {
    if (text)
        clmath_pack_text(clmath_message_key(message, key), text);
}

void clmath_message_integer(struct clmath_message *message, const char *key, int64_t value) {
    msgpack_pack_int64(clmath_message_key(message, key), value);
}

void clmath_message_flag(struct clmath_message *message, const char *key, bool value) {
    if (value)
        msgpack_pack_true(clmath_message_key(message, key));
}

void clmath_message_put_opts(struct clmath_message *message, const clmath_put_opts *opts) {
    clmath_message_flag(message, "replace", opts->replace);
    clmath_message_flag(message, "share", opts->share);
    clmath_message_flag(message, "temporary", opts->temporary);
}

void clmath_message_family(struct clmath_message *message, const char *name,
                           const char *definition) {
    if (!definition) {
        clmath_message_needs(message, name, "the family");
        clmath_message_text(message, "family", name);
    } else if (name) {
        clmath_describe(clmath_message_error(message), CLMATH_E_INVALID,
                        "give a family's name or a definition, not both");
    } else {
        msgpack_pack_map(clmath_message_key(message, "family"), 1);
        clmath_pack_text_field(&message->packer, "definition", definition);
    }
}

static void add_part(struct clmath_message *message, const void *data, size_t size) {
    const struct iovec part = { .iov_base = (void *)data, .iov_len = size };
    if (size > 0)
        append(message, &message->parts, &part, sizeof part);
}

static void close_packed_part(struct clmath_message *message) {
    add_part(message, NULL, message->packed.size - message->packed_in_parts);
    message->packed_in_parts = message->packed.size;
}

static void add_data(struct clmath_message *message, const void *data, size_t size) {
    if (size < MIN_BORROWED_BYTES) {
        append(message, &message->packed, data, size);
        return;
    }
    close_packed_part(message);
    add_part(message, data, size);
    message->borrowed_bytes += size;
}

static void pack_array(struct clmath_message *message, const clmath_array *array) {
    clmath_pack_array_header(&message->packer, array);
    add_data(message, array->data, clmath_array_bytes(array));
}

void clmath_message_array(struct clmath_message *message, const char *key,
                          const clmath_array *array) {
    clmath_message_key(message, key);
    pack_array(message, array);
}

static size_t bytes_of_row(const clmath_array *array) {
    size_t bytes = clmath_dtype_size(array->dtype);
    for (int i = 1; i < array->rank; i++)
        bytes *= (size_t)array->shape[i];
    return bytes;
}

int64_t clmath_piece_rows(const clmath_array *array) {
    const size_t panel_bytes = PANEL_ROWS * bytes_of_row(array);
    if (panel_bytes == 0)
        return INT64_MAX;
    if (panel_bytes > CLMATH_MAX_MESSAGE_BYTES / 2)
        return 1;
    return PANEL_ROWS * (int64_t)MAX(PIECE_BYTES / panel_bytes, 1);
}

void clmath_message_pack_rows(struct clmath_message *message, const clmath_array *array,
                              int64_t first, int64_t count) {
    const size_t row_bytes = bytes_of_row(array);
    const char *data = array->data;
    clmath_array piece = *array;
    piece.shape[0] = count;
    clmath_pack_array_header(&message->packer, &piece);
    if (clmath_array_count(&piece) == 0)
        return;
    if (array->order == CLMATH_ROW_MAJOR || count == clmath_array_rows(array)) {
        add_data(message, data + first * row_bytes, count * row_bytes);
        return;
    }
    const size_t size = clmath_dtype_size(array->dtype);
    for (size_t column = 0; column < row_bytes / size; column++)
        add_data(message, data + (column * array->shape[0] + first) * size, count * size);
}

void clmath_message_pack_operand(struct clmath_message *message, const char *what,
                                 const clmath_operand *operand) {
    clmath_error *err = clmath_message_error(message);
    switch (operand->kind) {
    case CLMATH_OPERAND_ABSENT:
        msgpack_pack_nil(&message->packer);
        return;
    case CLMATH_OPERAND_RESIDENT:
        if (operand->name)
            clmath_pack_text(&message->packer, operand->name);
        else
            clmath_describe(err, CLMATH_E_INVALID, "%s is resident, but its name is NULL", what);
        return;
    case CLMATH_OPERAND_INLINE:
        if (clmath_check_values(&operand->array, what, err) == CLMATH_OK)
            pack_array(message, &operand->array);
        return;
    case CLMATH_OPERAND_NUMBER:
        msgpack_pack_double(&message->packer, operand->number);
        return;
    }
    clmath_describe(err, CLMATH_E_INVALID, "%s is no kind of operand", what);
}

void clmath_message_operand(struct clmath_message *message, const char *key,
                            const clmath_operand *operand) {
    if (!clmath_operand_is_present(operand))
        return;
    clmath_message_key(message, key);
    clmath_message_pack_operand(message, key, operand);
}

void clmath_message_pack_field(struct clmath_message *message, const char *key,
                               const clmath_operand *operand) {
    clmath_pack_text(&message->packer, key);
    clmath_message_pack_operand(message, key, operand);
}

clmath_status clmath_message_finish(struct clmath_message *message, struct clmath_parts *out,
                                    clmath_error *err) {
    close_packed_part(message);
    if (message->failure.code != CLMATH_OK)
        return clmath_fail(err, message->failure.code, "%s", message->failure.message);
    const size_t bytes = message->packed.size + message->borrowed_bytes;
    if (bytes > CLMATH_MAX_MESSAGE_BYTES)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "the request takes %s, and the limit is %s; "
                           "upload large operands first and pass their names",
                           clmath_size_text(bytes).text,
                           clmath_size_text(CLMATH_MAX_MESSAGE_BYTES).text);

    const uint32_t count = htobe32(message->argument_count);
    memcpy(message->packed.data + message->count_offset, &count, sizeof count);

    out->next = (struct iovec *)message->parts.data;
    out->count = message->parts.size / sizeof *out->next;
    char *packed = message->packed.data;
    for (struct iovec *part = out->next; part < out->next + out->count; part++) {
        if (!part->iov_base) {
            part->iov_base = packed;
            packed += part->iov_len;
        }
    }
    return CLMATH_OK;
}

void clmath_parts_advance(struct clmath_parts *parts, size_t bytes) {
    for (; parts->count > 0 && bytes >= parts->next->iov_len; parts->next++, parts->count--)
        bytes -= parts->next->iov_len;
    if (parts->count > 0) {
        parts->next->iov_base = (char *)parts->next->iov_base + bytes;
        parts->next->iov_len -= bytes;
    }
}
