/* NVIDIA's double-precision tensor instructions, as inline PTX. TENSOR is the compute capability.
 *
 * A warp holds an 8 by 8 fragment as one double2 a lane: lane 4 i + j has the entries 2 j and
 * 2 j + 1 of line i. */

#define LANE ((int)(get_local_id(0) % 32))

/* c += a b', for two fragments of a and c. Both a and b have the summed index along their lines. */
INLINE void multiply_fragments(double2 *c0, double2 *c1, double2 a0, double2 a1, double2 b) {
    double c00 = (*c0).x, c01 = (*c0).y, c10 = (*c1).x, c11 = (*c1).y;
#if TENSOR >= 9
    __asm__ volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 "
                     "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+d"(c00), "+d"(c01), "+d"(c10), "+d"(c11)
                     : "d"(a0.x), "d"(a1.x), "d"(a0.y), "d"(a1.y), "d"(b.x), "d"(b.y));
#else
#define MMA(first, second, left, right)                                                            \
    __asm__ volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 "                            \
                     "{%0, %1}, {%2}, {%3}, {%0, %1};"                                             \
                     : "+d"(first), "+d"(second)                                                   \
                     : "d"(left), "d"(right))
    MMA(c00, c01, a0.x, b.x);
    MMA(c10, c11, a1.x, b.x);
    MMA(c00, c01, a0.y, b.y);
    MMA(c10, c11, a1.y, b.y);
#endif
    *c0 = (double2)(c00, c01);
    *c1 = (double2)(c10, c11);
}

INLINE double from_lane(double value, int lane) {
    const int2 mine = as_int2(value);
    int low, high;
    __asm__ volatile("shfl.sync.idx.b32 %0, %1, %2, 31, -1;" : "=r"(low) : "r"(mine.x), "r"(lane));
    __asm__ volatile("shfl.sync.idx.b32 %0, %1, %2, 31, -1;" : "=r"(high) : "r"(mine.y), "r"(lane));
    return as_double((int2)(low, high));
}

INLINE void meet_in_warp(void) {
    __asm__ volatile("bar.warp.sync -1;" ::: "memory");
}

/* A copy that takes no register, and that nothing waits for before await_copies. */
INLINE void start_copy(local double2 *to, const global double2 *from) {
    __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((uint)(size_t)to), "l"(from)
                     : "memory");
}

INLINE void start_short_copy(local uchar *to, const global uchar *from) {
    __asm__ volatile("cp.async.ca.shared.global [%0], [%1], 8;" ::"r"((uint)(size_t)to), "l"(from)
                     : "memory");
}

/* The same for the first `bytes` of 16, with zeros for the rest. */
INLINE void start_partial_copy(local double2 *to, const global double *from, int bytes) {
    __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"((uint)(size_t)to),
                     "l"(from), "r"(bytes)
                     : "memory");
}

/* Makes a batch of the thread's copies so far. await_copies waits for all but the last few. */
INLINE void close_copies(void) {
    __asm__ volatile("cp.async.commit_group;" ::: "memory");
}
#define await_copies(but) __asm__ volatile("cp.async.wait_group %0;" ::"n"(but) : "memory")
