/* Puts a caller's operands on the wire. */
#pragma once

#include "client/lib/message.h"

#include <clmath/client.h>

static inline bool clmath_operand_is_present(const clmath_operand *operand) {
    return operand->kind != CLMATH_OPERAND_ABSENT;
}

/* Packs a value, which `what` names in messages. */
clmath_status clmath_message_pack_operand(struct clmath_message *message, const char *what,
                                          const clmath_operand *operand, clmath_error *err);

/* Packs a key and its value, in a map that has been opened. */
clmath_status clmath_message_pack_field(struct clmath_message *message, const char *key,
                                        const clmath_operand *operand, clmath_error *err);

/* Adds an argument, unless the operand is absent. */
clmath_status clmath_message_operand(struct clmath_message *message, const char *key,
                                     const clmath_operand *operand, clmath_error *err);
