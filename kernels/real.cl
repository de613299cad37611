/* `real` is one row's double on a GPU, and a panel's eight on a CPU. Code over it chooses with ?:
 * and never with `if`, and writes constants beside ?: as (real)0. */

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
/* The same request gives the same bits, so only the source decides what is fused. */
#pragma OPENCL FP_CONTRACT OFF

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

#if LANES == 1

typedef double real;
typedef int truth;
typedef int lane_number;

#define LANE_NUMBERS 0
#define bits_of as_ulong
#define real_from_bits as_double
#define load_doubles(from) (*(from))
#define load_integers(from) ((double)*(from))
#define store_doubles(value, to) (*(to) = (value))

#else

typedef double8 real;
typedef long8 truth;
typedef double lane_number;

#define LANE_NUMBERS ((real)(0, 1, 2, 3, 4, 5, 6, 7))
#define bits_of as_ulong8
#define real_from_bits as_double8
#define load_doubles(from) vload8(0, from)
#define load_integers(from) convert_double8(vload8(0, from))
#define store_doubles(value, to) vstore8(value, 0, to)

#endif

INLINE real gather(const global double *from, real index) {
    double lanes[LANES];
    store_doubles(index, lanes);
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = from[(long)lanes[lane]];
    return load_doubles(lanes);
}

INLINE real load_strided(const global double *from, int stride) {
    double lanes[LANES];
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = from[lane * stride];
    return load_doubles(lanes);
}

INLINE void store_strided(real value, global double *to, int stride) {
    double lanes[LANES];
    store_doubles(value, lanes);
    for (int lane = 0; lane < LANES; lane++)
        to[lane * stride] = lanes[lane];
}
