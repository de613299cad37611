/* Moments and spans of time, in seconds. A deadline of INFINITY never comes. */
#pragma once

#include <math.h>
#include <time.h>

#define CLMATH_AT_ONCE 0.0 /* a deadline that has always passed */

static inline double clmath_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* The time left, for a system call. It is cut to a day, so a caller has to loop. */
static inline struct timespec clmath_time_left(double deadline) {
    const double day = 86400, left = deadline - clmath_now();
    const double span = left < 0 ? 0 : left > day ? day : left;
    const time_t seconds = (time_t)span;
    return (struct timespec){ seconds, (long)(1e9 * (span - (double)seconds)) };
}
