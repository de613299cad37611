/* The last kernel of a launch. Its work-groups stride over the tasks of the summed slots, and then
 * over those that the index has for each predictor's keyed slots. */

INLINE void sum_keyed(const struct pass *pass, const global int *index, int number, int predictor,
                      const global double *theta, const global double *sums, local double *room,
                      outlet to) {
    const struct sum_task task =
        ((const global struct sum_task *)(index + pass->strips.tasks))[number];
    const int lane = THREAD / task.streams, stream = THREAD % task.streams;
    const global int *starts = index + pass->strips.starts + task.first;
    const global int *sources = index + pass->strips.sources;
    const bool has_sums = lane < task.count && !is_among(pass, pass->without_keys, predictor);
    const int end = has_sums ? starts[lane + 1] : 0;
    const long slot = keyed_slot(pass, predictor) + task.first + min(THREAD, task.count - 1);
    const double coefficient = theta[pass->first_chain * pass->chain_slots + slot];
    sums += (long)predictor * pass->strips.sums;
    double sum = 0;
    for (int at = starts[min(lane, task.count)] + stream; at < end;
         at += SUMS_IN_FLIGHT * task.streams) {
        double parts[SUMS_IN_FLIGHT];
        UNROLLED
        for (int i = 0; i < SUMS_IN_FLIGHT; i++)
            parts[i] = at + i * task.streams < end ? sums[sources[at + i * task.streams]] : 0;
        UNROLLED
        for (int i = 0; i < SUMS_IN_FLIGHT; i++)
            sum += parts[i];
    }
    sum = sum_streams(room, sum, stream, task.streams, lane);
    const int chain = predictor / pass->predictors;
    if (THREAD < task.count)
        deliver(pass, to, chain, slot - chain * pass->chain_slots, sum);
    if (THREAD < task.count && pass->alarm_slot > 0 && !(isfinite(sum) && isfinite(coefficient)))
        to.mailbox[pass->alarm_slot] = pass->tick;
}

GLM_KERNEL glm_sum(GLM_ARGUMENTS) {
    local double room[THREADS];
    const outlet to = { result, mailbox };
    const int dense = dense_tasks(&pass), width = pass.chains * pass.predictors;
    int task = get_group_id(0);
    for (; task < dense; task += get_num_groups(0))
        sum_dense(&pass, task, partials, room, to);
    for (task -= dense; task < pass.strips.task_count * width; task += get_num_groups(0))
        sum_keyed(&pass, index, task / width, task % width, theta, scratch, room, to);
}
