/* Text that comes from outside. It is read as UTF-8, which main() makes the locale's encoding. */
#pragma once

#include "proto/wire.h"

#include <msgpack.h>
#include <stdbool.h>

/* How many of the first bytes are UTF-8 without a NUL. */
size_t text_valid_prefix(const char *bytes, size_t length);

/* Whether the bytes are UTF-8 without control characters. */
bool text_is_printable(const char *bytes, size_t length);

/* Puts '?' in the place of every byte that is not. */
void text_make_printable(char *text);

/* The start of a string, for a message. Use it as quoted(object).text. */
struct quoted {
    char text[80];
};
struct quoted quoted(const msgpack_object *string);
