/* Adds some rows to the moments of `pass.columns` neighbouring columns of one type, from `field`
 * on. They lie in `values`, which is x or the row table. A work-item follows one cell of a panel
 * through a run of panels, so neighbours read neighbouring values, and keeps its moments from
 * launch to launch. */

GLM_KERNEL glm_moments(const struct pass pass, const struct field field,
                       const global uchar *restrict values, const global uchar *restrict table,
                       global struct moments *restrict partials) {
    const int item = get_global_id(0), cells = max(pass.columns, 1) * PANEL_ROWS;
    const int cell = item % cells, first = item / cells * RUN_PANELS;
    const int lane = cell % PANEL_ROWS;
    const int end = min(first + RUN_PANELS, (int)(pass.rows - lane + PANEL_ROWS - 1) / PANEL_ROWS);
    if (first >= end)
        return;

    struct moments so_far = partials[item];
    for (long panel = first; panel < end; panel++) {
        const global uchar *columns = values + pass.x_start + panel * pass.x_stride + field.offset;
        const double value =
            field.type == FIELD_SAME ? field.value : read_stored(field.type, columns, cell);
        const double weight = load_field(&pass, table, pass.weight, panel * PANEL_ROWS + lane);
        so_far = moments_join(so_far, (struct moments){ weight, value, 0, 0 });
    }
    partials[item] = so_far;
}
