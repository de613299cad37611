/* The skeleton for CPUs: one work-item a group, no barriers, and vectors along a panel's rows.
 * A group takes a run of tiles, each through both products of cpu_products.cl. */

INLINE void visit_tile(visit at, parameters prepared, global real *eta, totals *sums) {
    ROLLED
    for (int p = 0; p < CPU_TILE_PANELS; p++, at.row += PANEL_ROWS) {
        if (at.row < at.pass->rows)
            row_visit(at, row_values(at, row_request(at)), prepared,
                      (predictors){ eta + p, CPU_TILE_PANELS }, sums);
        else
            for (int c = 0; c < PREDICTORS; c++)
                eta[c * CPU_TILE_PANELS + p] = 0;
    }
}

INLINE void multiply_keyed(keyed_rows rows, bool is_way_back, global double *slots) {
    rows.is_way_back = is_way_back;
    rows.slots = slots;
    if (LEVEL_TERMS)
        levels_multiply(&rows);
    if (HAS_SPARSE)
        sparse_multiply(&rows);
}

GLM_KERNEL glm_pass(GLM_ARGUMENTS) {
    const long tile_rows = CPU_TILE_PANELS * PANEL_ROWS, group = get_group_id(0);
    const long tiles = (pass.rows + tile_rows - 1) / tile_rows, groups = get_num_groups(0);
    const long eta_vectors = pass.chains * PREDICTORS * CPU_TILE_PANELS;
    global real *eta =
        (global real *)scratch + group * (eta_vectors + widened_columns(&pass.x) * CPU_TILE_PANELS);
    global double *mine = group_partials(&pass, partials, group);
    for (long slot = 0; slot < pass.chains * pass.summed_slots; slot++)
        mine[slot] = 0;

    parameters prepared[CHAINS];
    totals sums[CHAINS];
    for (int chain = 0; chain < pass.chains; chain++) {
        prepared[chain] = chain_parameters(&pass, theta, chain);
        sums[chain] = (totals){ 0 };
    }

    for (long i = tiles * group / groups; i < tiles * (group + 1) / groups; i++) {
        const long first = i * tile_rows;
        const tile t = tile_at(&pass, x, first, eta + eta_vectors);
        const keyed_rows rows = { &pass,
                                  table,
                                  sparse,
                                  (const global struct level_term *)index,
                                  first,
                                  min(tile_rows, pass.rows - first),
                                  (global double *)eta };
        tile_predict(&pass, &t, theta, eta);
        multiply_keyed(rows, false, (global double *)theta);
        for (int chain = 0; chain < pass.chains; chain++)
            visit_tile((visit){ &pass, table, theta, by_row, first, chain,
                                mine + chain * pass.summed_slots },
                       prepared[chain], eta + chain * PREDICTORS * CPU_TILE_PANELS, &sums[chain]);
        tile_accumulate(&pass, &t, eta, mine, pass.summed_slots);
        multiply_keyed(rows, true, mine);
    }

    for (int chain = 0; chain < pass.chains; chain++, mine += pass.summed_slots)
        for (int i = 0; i < BETA_SLOT; i++)
            mine[i] = sum_lanes(sums[chain].slot[i]);
}
