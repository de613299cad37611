/* `real` is one row's double on a GPU, and a panel's eight on a CPU. Code over it chooses with ?:
 * and never with `if`, and writes constants beside ?: as (real)0. */

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
/* The same request gives the same bits, so only the source decides what is fused. */
#pragma OPENCL FP_CONTRACT OFF

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("unroll")
#define PRAGMA(text) _Pragma(#text)
#define UNROLL(times) PRAGMA(unroll times)
#define ROLLED UNROLL(1)
#define VALUE_STRIDE 1 /* see family.cl */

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

/* The words of skeletons/cpu_products.cl. */
typedef real vector;
#define VECTOR_ROWS 8
#define vector_of(value) ((vector)(value))
#define load_vector(from) convert_double8(vload8(0, from))
#define multiply_add fma
typedef ulong8 vector_bits;
#define vector_from_bits as_double8
#define BYTE_SHIFTS ((vector_bits)(0, 8, 16, 24, 0, 8, 16, 24))
#define spread_word(from) ((uint8)(*(const global uint *)(from)))
#define spread_words(from) as_ulong8((uint16)(spread_word(from), spread_word((from) + 4)))

INLINE double sum_lanes(vector value) {
    const double4 four = value.lo + value.hi;
    const double2 two = four.lo + four.hi;
    return two.x + two.y;
}

/* sum_lanes of each, in a third of the instructions. */
INLINE void add_four_sums(const vector *v, global double *to) {
    const real first = (real)(v[0].lo, v[1].lo) + (real)(v[0].hi, v[1].hi);
    const real second = (real)(v[2].lo, v[3].lo) + (real)(v[2].hi, v[3].hi);
    const real twos = (real)(first.s0145, second.s0145) + (real)(first.s2367, second.s2367);
    vstore4(vload4(0, to) + (twos.even + twos.odd), 0, to);
}

#endif

INLINE real gather(const global double *from, real index) {
    double lanes[LANES];
    store_doubles(index, lanes);
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = from[(long)lanes[lane]];
    return load_doubles(lanes);
}

/* For memory that no other work-item has. */
INLINE void add_scattered(global double *to, real index, real value) {
    double places[LANES], values[LANES];
    store_doubles(index, places);
    store_doubles(value, values);
    for (int lane = 0; lane < LANES; lane++)
        to[(long)places[lane]] += values[lane];
}
