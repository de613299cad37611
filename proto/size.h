/* Numbers of bytes as people read them. */
#pragma once

#include <stdint.h>

/* "781.3 MiB". Use it as clmath_size_text(bytes).text. */
struct clmath_size_text {
    char text[24];
};
struct clmath_size_text clmath_size_text(uint64_t bytes);
