/* If a driver builds this, it takes the inline PTX of tensor.cl. */

kernel void tensor_trial(global double2 *values) {
    double2 first = 0, second = 0;
    const double2 mine = values[LANE];
    multiply_fragments(&first, &second, mine, transpose_fragment(mine), mine);
    values[LANE] = first + second;
}
