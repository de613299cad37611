/* Cleanup that is declared beside the variable, so that any early return is safe. */
#pragma once

#include <stdlib.h>
#include <unistd.h>

#define CLMATH_CLEANUP(function) __attribute__((cleanup(function)))

/* Yields the pointer and clears the variable: the receiver owns it now. */
#define CLMATH_TAKE(pointer)                                                                       \
    __extension__({                                                                                \
        __typeof__(pointer) taken_ = (pointer);                                                    \
        (pointer) = NULL;                                                                          \
        taken_;                                                                                    \
    })

static inline void clmath_freep(void *pointer) {
    free(*(void **)pointer);
}

static inline void clmath_closep(const int *fd) {
    if (*fd >= 0)
        close(*fd);
}
