/* The words of OpenCL C and of real.cl, so that the host can compile the kernels' sources. A `real`
 * is one row's double, as on a GPU, and since the mathematics never branches the compiler can
 * vectorise a loop over rows. */
#pragma once

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <sys/types.h>

typedef double real;
typedef int truth;

union word {
    double real;
    uint64_t bits;
};

#define ulong uint64_t
#define as_ulong(value) ((union word){ .real = (value) }.bits)
#define bits_of as_ulong
#define real_from_bits(value) ((union word){ .bits = (value) }.real)

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 8")
#define PRAGMA(text) _Pragma(#text)
#define UNROLL(times) PRAGMA(GCC unroll times)
#define constant const
#define global

/* Defines `name`, which runs the inline function `body` with the widest vectors that the processor
 * has. Lanes never mix, so all versions that have a fused multiply-add give the same bits. */
#ifdef __x86_64__
#define WITH_BEST_VECTORS(name, body, type)                                                        \
    __attribute__((target("avx512dq,fma"))) static void body##_512(__typeof__(type) *it) {         \
        body(it);                                                                                  \
    }                                                                                              \
    __attribute__((target("avx2,fma"))) static void body##_256(__typeof__(type) *it) {             \
        body(it);                                                                                  \
    }                                                                                              \
    void name(__typeof__(type) *it) {                                                              \
        if (__builtin_cpu_supports("avx512dq"))                                                    \
            body##_512(it);                                                                        \
        else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))                  \
            body##_256(it);                                                                        \
        else                                                                                       \
            body(it);                                                                              \
    }
#else
#define WITH_BEST_VECTORS(name, body, type)                                                        \
    void name(__typeof__(type) *it) {                                                              \
        body(it);                                                                                  \
    }
#endif
