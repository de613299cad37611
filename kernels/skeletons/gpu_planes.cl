/* The kernels before and after a GPU skeleton that works in tiles. They meet it in the planes. */

INLINE global double *plane_line(strip s, global double *by_row, long plane) {
    return by_row + plane + s.predictor * s.pass->planes.rows + s.first;
}

GLM_KERNEL glm_shift(GLM_ARGUMENTS) {
    local double room[HAS_SPARSE ? STRIP_ROOM : 1];
    const strip s = strip_of_group(&pass, table, sparse, index, theta, scratch);
    const bool is_idle = is_among(&pass, pass.without_keys, s.predictor);
    strip_predict(s, room);
    for (int i = THREAD; i < s.rows; i += THREADS)
        plane_line(s, by_row, pass.planes.shift)[i] = is_idle ? 0 : strip_shift(s, s.first + i);
}

GLM_KERNEL glm_spread(GLM_ARGUMENTS) {
    local double room[STRIP_ROOM];
    const strip s = strip_of_group(&pass, table, sparse, index, theta, scratch);
    const int parts =
        is_among(&pass, pass.without_keys, s.predictor) ? 0 : pass.strips.backward_parts;
    for (int i = 0; i < parts; i++) {
        const global struct strip_part *part = part_of(s, pass.strips.forward_parts + i);
        load_inputs(room, plane_line(s, by_row, part->first * pass.planes.size), s.rows);
        multiply_part(s, part, room);
    }
}
