/* Never runs. It needs about as many registers as the largest kernel, so that the driver says how
 * many such threads fit in a work-group. */

#define VALUES 112

kernel void crowd_trial(global double *values, int rounds) {
    global double *mine = values + get_global_id(0) * VALUES;
    double held[VALUES];
    UNROLLED
    for (int i = 0; i < VALUES; i++)
        held[i] = mine[i];
    for (int round = 0; round < rounds; round++) {
        UNROLLED
        for (int i = 0; i < VALUES; i++)
            held[i] = fma(held[i], held[(i + 1) % VALUES], 1.0);
    }
    UNROLLED
    for (int i = 0; i < VALUES; i++)
        mine[i] = held[i];
}
