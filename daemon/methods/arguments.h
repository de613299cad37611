/* A map of arguments is checked once against its description, and can then be read without care.
 * An argument that is nil counts as absent. */
#pragma once

#include "daemon/common.h"
#include "proto/wire.h"

#include <msgpack.h>

enum argument_kind {
    ARG_FLAG,
    ARG_COUNT,     /* a whole number from 0 */
    ARG_TEXT,      /* such as a family, or the name of something that exists */
    ARG_NAME,      /* for something new */
    ARG_LONG_TEXT, /* whose length and contents are for the method to check */
    ARG_LIST,
    ARG_MAP,
    ARG_VALUE,   /* an array, a number or a plain list */
    ARG_OPERAND, /* a value, or the name of a resident matrix */
    ARG_STACK,   /* an array, or its place in a window */
    ARG_FAMILY,  /* a name, or a map with a definition */
    /* Operands, under a name that any family has for one of these, or a definition may have. */
    ARG_FAMILY_DATA,
    ARG_PARAMETER,
};

enum presence { OPTIONAL, REQUIRED };

struct argument {
    const char *name;
    enum argument_kind kind;
    enum presence presence;
    const char *meaning;
};

/* "a whole number from 0", for messages and the manual. */
const char *argument_kind_text(enum argument_kind kind);

/* `described` ends with a NULL name. `map` may be NULL. `owner` is whose arguments they are. */
clmath_status arguments_check(const struct argument *described, const msgpack_object *map,
                              const char *owner, clmath_error *err);

/* NULL if it is absent. */
const msgpack_object *argument(const msgpack_object *map, const char *name);

bool argument_flag(const msgpack_object *map, const char *name, bool otherwise);
int64_t argument_count(const msgpack_object *map, const char *name, int64_t otherwise);

/* Empty if it is absent. There is room for a user's name before a matrix's. */
struct text {
    char text[2 * CLMATH_MAX_NAME_BYTES];
};
struct text argument_text(const msgpack_object *map, const char *name);

/* The same for a string anywhere in a message. `what` names it in a refusal. */
clmath_status text_read(const msgpack_object *string, const char *what, struct text *out,
                        clmath_error *err);

/* For the name of something new. */
clmath_status name_read(const msgpack_object *string, const char *what, struct text *out,
                        clmath_error *err);
