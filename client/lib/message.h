/* A request being written. Large arrays are not copied: the message points at them, so they have
 * to stay put until it is sent. Writing cannot fail; finishing reports what went wrong. */
#pragma once

#include "proto/memory.h"

#include <clmath/client.h>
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
    clmath_error failure; /* the first; its code is CLMATH_OK until then */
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

/* False, and the message has failed, if the caller left NULL what it has to give. */
bool clmath_message_needs(struct clmath_message *message, const void *pointer, const char *what);

/* Where a check describes its failure: NULL once the message has one. */
clmath_error *clmath_message_error(struct clmath_message *message);

/* Adds an argument, whose value is to be packed next. */
msgpack_packer *clmath_message_key(struct clmath_message *message, const char *key);

/* These add an argument, unless it is NULL, false or absent. An array has to be checked. */
void clmath_message_text(struct clmath_message *message, const char *key, const char *text);
void clmath_message_integer(struct clmath_message *message, const char *key, int64_t value);
void clmath_message_flag(struct clmath_message *message, const char *key, bool value);
void clmath_message_array(struct clmath_message *message, const char *key,
                          const clmath_array *array);
void clmath_message_operand(struct clmath_message *message, const char *key,
                            const clmath_operand *operand);

/* Adds the arguments that say how a matrix is to be kept. */
void clmath_message_put_opts(struct clmath_message *message, const clmath_put_opts *opts);

/* Adds the family of this name or of this definition, exactly one of which has to be given. */
void clmath_message_family(struct clmath_message *message, const char *name,
                           const char *definition);

/* These pack a value. `what` names it in a failure. */
void clmath_message_pack_rows(struct clmath_message *message, const clmath_array *array,
                              int64_t first, int64_t count);
void clmath_message_pack_operand(struct clmath_message *message, const char *what,
                                 const clmath_operand *operand);

/* Packs a key and its value, in a map that has been opened. */
void clmath_message_pack_field(struct clmath_message *message, const char *key,
                               const clmath_operand *operand);

clmath_status clmath_message_finish(struct clmath_message *message, struct clmath_parts *out,
                                    clmath_error *err);

void clmath_parts_advance(struct clmath_parts *parts, size_t bytes);

/* Large arrays travel as pieces of whole rows. This is the most that one should have. */
int64_t clmath_piece_rows(const clmath_array *array);

static inline bool clmath_operand_is_present(const clmath_operand *operand) {
    return operand->kind != CLMATH_OPERAND_ABSENT;
}
