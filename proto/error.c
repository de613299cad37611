#include "proto/error.h"

#include "proto/macros.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const code_names[] = {
    [CLMATH_OK] = "ok",
    [CLMATH_E_DOMAIN] = "domain",
    [CLMATH_E_DATA] = "data",
    [CLMATH_E_SHAPE] = "shape",
    [CLMATH_E_INVALID] = "invalid",
    [CLMATH_E_NOT_FOUND] = "not_found",
    [CLMATH_E_EXISTS] = "exists",
    [CLMATH_E_BUSY] = "busy",
    [CLMATH_E_NO_MEMORY] = "no_memory",
    [CLMATH_E_LIMIT] = "limit",
    [CLMATH_E_DENIED] = "denied",
    [CLMATH_E_DEVICE] = "device",
    [CLMATH_E_PROTOCOL] = "protocol",
    [CLMATH_E_CONNECTION] = "connection",
    [CLMATH_E_TIMEOUT] = "timeout",
};

void clmath_describe(clmath_error *err, clmath_status code, const char *format, ...) {
    if (!err)
        return;
    clmath_error described = { .code = code };
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(described.message, sizeof described.message, format, arguments);
    va_end(arguments);
    *err = described;
}

const char *clmath_code_name(clmath_status code) {
    return (size_t)code < COUNT_OF(code_names) ? code_names[code] : "unknown";
}

clmath_status clmath_code_from_name(const char *name, size_t length) {
    for (size_t code = CLMATH_E_DOMAIN; code < COUNT_OF(code_names); code++)
        if (strlen(code_names[code]) == length && memcmp(code_names[code], name, length) == 0)
            return (clmath_status)code;
    return CLMATH_E_PROTOCOL;
}
