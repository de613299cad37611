#include "daemon/methods/run_input.h"

#include "daemon/methods/operands.h"
#include "proto/size.h"

clmath_status input_check_type(const clmath_array *type, const char *what, clmath_error *err) {
    if (type->dtype == CLMATH_C128)
        return clmath_fail(err, CLMATH_E_INVALID, "%s is complex, but must be real", what);
    if (type->rank > 2)
        return clmath_fail(err, CLMATH_E_SHAPE, "%s is %s, but may have at most 2 dimensions", what,
                           clmath_shape_text(type).text);
    return CLMATH_OK;
}

clmath_status input_check_matrix(const struct call *call, const struct matrix *matrix,
                                 const char *what, clmath_error *err) {
    if (clmath_array_rows(&matrix->type) <= matrix->segment_rows)
        return CLMATH_OK;
    return clmath_fail(err, CLMATH_E_NO_MEMORY,
                       "%s takes %s, but linear algebra is limited to the device's largest buffer, "
                       "of %s",
                       what, clmath_size_text(clmath_array_bytes(&matrix->type)).text,
                       clmath_size_text(call->service->target.facts->max_buffer).text);
}

clmath_status input_read(const struct call *call, const msgpack_object *object, const char *what,
                         struct operand *out, clmath_error *err) {
    CLMATH_TRY(operand_read(call, object, what, out, err));
    CLMATH_TRY(input_check_type(&out->array, what, err));
    return out->matrix ? input_check_matrix(call, out->matrix, what, err) : CLMATH_OK;
}
