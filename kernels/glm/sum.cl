/* Adds up the work-groups' partial sums, always in the same order. A group of this kernel takes
 * SUM_SLOTS neighbouring slots, with SUM_STREAMS threads for each. */

GLM_KERNEL(SUM_SLOTS *SUM_STREAMS) glm_sum(GLM_ARGUMENTS) {
    local double streams[SUM_STREAMS][SUM_SLOTS];
    const int lane = get_local_id(0) % SUM_SLOTS, stream = get_local_id(0) / SUM_SLOTS;
    const long chain = get_group_id(1), group_stride = pass.chains * pass.summed_slots;

    for (long first = get_group_id(0) * SUM_SLOTS; first < pass.summed_slots;
         first += get_num_groups(0) * SUM_SLOTS) {
        const long slot = min(first + lane, pass.summed_slots - 1);
        double sum = 0;
        _Pragma("unroll 8") for (int group = stream; group < pass.groups; group += SUM_STREAMS)
            sum += partials[group * group_stride + chain * pass.summed_slots + slot];
        streams[stream][lane] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (stream == 0 && slot == first + lane) {
            global double *total = &result[chain * pass.chain_slots + slot];
            for (int other = 1; other < SUM_STREAMS; other++)
                sum += streams[other][lane];
            *total = pass.continues ? *total + sum : sum;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
