/* P(y > c) = Phi(eta - cuts[c]). The row has looked up what daemon/design/block.c prepares for its
 * class, of which only the cut points serve here. */

NO_PARAMETERS

INLINE term family_term(family_row row, parameters none) {
    const real eta = ETA(row, 0), lower = DATA(row, 1), upper = DATA(row, 4);
    const truth is_lowest = lower == -DBL_MAX, is_highest = upper == DBL_MAX;
    const truth is_above = is_highest || (!is_lowest && lower - eta > eta - upper);
    const real near = is_above ? lower - eta : eta - upper, outside = at_least(near, 0);
    const normal_interval seen =
        normal_interval_from(near, is_lowest || is_highest ? (real)INFINITY : upper - lower);
    D_ETA(row, 0) = is_above ? seen.mean : -seen.mean;
    D_PARAMETER(row, 0) = is_above ? -seen.near_density : -seen.far_density;
    D_PARAMETER(row, 1) = is_above ? seen.far_density : seen.near_density;
    return (term){ .lp = seen.log_mass - 0.5 * outside * outside };
}
