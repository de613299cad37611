/* Adds up partial sums, always in the same order. A task is some neighbouring slots, with a number
 * of streams for each: a stream adds every so many parts, and a tree adds the streams. */

/* A thread asks for this many values before it waits for any. Past the end it asks for values that
 * are there, and drops them. */
#define SUMS_IN_FLIGHT 8

typedef struct {
    global double *result;
    global long2 *mailbox;
} outlet;

INLINE void deliver(const struct pass *pass, outlet to, long chain, long slot, double sum) {
    chain += pass->first_chain;
    if (pass->tick && slot < pass->head_slots) {
        to.mailbox[chain * pass->head_slots + slot] =
            (long2)(as_long(sum), as_long(sum) ^ pass->tick);
        return;
    }
    global double *place = &to.result[chain * pass->chain_slots + slot];
    *place = pass->continues ? *place + sum : sum;
}

/* The first THREADS / streams threads get the sums of their lanes. */
INLINE double sum_streams(local double *room, double sum, int stream, int streams, int lane) {
    const int lanes = THREADS / streams;
    barrier(CLK_LOCAL_MEM_FENCE);
    room[stream * lanes + lane] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    ROLLED
    for (int distance = THREADS / 2; distance >= lanes; distance /= 2) {
        if (THREAD < distance)
            room[THREAD] += room[THREAD + distance];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return room[THREAD];
}

/* Each work-group of the pass has left the summed slots of one chain after another. */
INLINE int dense_tasks(const struct pass *pass) {
    return CEILING((uint)pass->summed_slots * pass->chains, THREADS / max(pass->streams, 1));
}

INLINE void sum_dense(const struct pass *pass, int task, const volatile global double *partials,
                      local double *room, outlet to) {
    const int lanes = THREADS / pass->streams, lane = THREAD % lanes, stream = THREAD / lanes;
    const uint slots = pass->summed_slots, all = slots * pass->chains, mine = task * lanes + lane;
    partials += min(mine, all - 1);
    double sum = 0;
    for (int group = stream; group < pass->groups; group += SUMS_IN_FLIGHT * pass->streams) {
        double parts[SUMS_IN_FLIGHT];
        UNROLLED
        for (int i = 0; i < SUMS_IN_FLIGHT; i++)
            parts[i] = partials[(ulong)min(group + i * pass->streams, pass->groups - 1) * all];
        UNROLLED
        for (int i = 0; i < SUMS_IN_FLIGHT; i++)
            sum += group + i * pass->streams < pass->groups ? parts[i] : 0;
    }
    sum = sum_streams(room, sum, stream, pass->streams, lane);
    if (stream == 0 && mine < all)
        deliver(pass, to, mine / slots, mine % slots, sum);
}

/* OpenCL 1.2 does not promise that one work-group sees what another has written. These do. */
INLINE void fence_device(void) {
#if TENSOR
    __asm__ volatile("fence.acq_rel.gpu;" ::: "memory");
#else
    mem_fence(CLK_GLOBAL_MEM_FENCE);
#endif
}

/* Counts the groups that have left their sums, and clears the count for the next launch. */
INLINE bool is_last_to_arrive(global int *count, local int *room) {
    barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
    if (THREAD == 0) {
        fence_device();
        *room = atomic_inc(count) == get_num_groups(0) - 1;
        if (*room)
            *count = 0;
        fence_device();
    }
    barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
    return *room;
}
