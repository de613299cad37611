#include "client/lib/operand.h"

#include "client/common/check.h"
#include "proto/pack.h"

clmath_status clmath_message_pack_operand(struct clmath_message *message, const char *what,
                                          const clmath_operand *operand, clmath_error *err) {
    switch (operand->kind) {
    case CLMATH_OPERAND_ABSENT:
        msgpack_pack_nil(&message->packer);
        return CLMATH_OK;
    case CLMATH_OPERAND_RESIDENT:
        if (!operand->name)
            return clmath_fail(err, CLMATH_E_INVALID, "%s is resident, but its name is NULL", what);
        clmath_pack_text(&message->packer, operand->name);
        return CLMATH_OK;
    case CLMATH_OPERAND_INLINE:
        CLMATH_TRY(clmath_check_values(&operand->array, what, err));
        clmath_message_pack_array(message, &operand->array);
        return CLMATH_OK;
    case CLMATH_OPERAND_NUMBER:
        msgpack_pack_double(&message->packer, operand->number);
        return CLMATH_OK;
    }
    return clmath_fail(err, CLMATH_E_INVALID, "%s is no kind of operand", what);
}

clmath_status clmath_message_operand(struct clmath_message *message, const char *key,
                                     const clmath_operand *operand, clmath_error *err) {
    if (!clmath_operand_is_present(operand))
        return CLMATH_OK;
    clmath_message_key(message, key);
    return clmath_message_pack_operand(message, key, operand, err);
}

clmath_status clmath_message_pack_field(struct clmath_message *message, const char *key,
                                        const clmath_operand *operand, clmath_error *err) {
    clmath_pack_text(&message->packer, key);
    return clmath_message_pack_operand(message, key, operand, err);
}
