/* If a driver builds this, it takes the inline PTX of tensor.cl. */

kernel void tensor_trial(global double2 *values) {
    local double2 copies[32];
    start_copy(&copies[LANE], &values[LANE]);
    finish_copies();
    const double2 mine = copies[LANE];
    double2 first = 0, second = 0;
    multiply_fragments(&first, &second, mine, transpose_fragment(mine), mine);
    values[LANE] = first + second;
}
