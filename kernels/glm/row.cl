/* All that happens to a row between the two products with x. Every skeleton calls this, and it
 * alone calls the family. Without HAS_TERMS there are no weights, offsets or per-row results. */

typedef struct {
    observation seen;
    real weight, offset;
} row_inputs;

typedef struct {
    real lp, d_parameter[MAX_PARAMETERS];
} totals;

/* Predictors are numbered through the classes of one chain, then of the next. */
INLINE long predictor_slot(const struct pass *pass, int predictor, long chain_slots) {
    return predictor / PREDICTORS * chain_slots + BETA_SLOT +
           (long)(predictor % PREDICTORS) * pass->predictor_slots;
}

INLINE global double *group_partials(const struct pass *pass, global double *partials) {
    return partials + get_group_id(0) * pass->chains * pass->summed_slots;
}

/* Apart from row_visit, so that a GPU can ask for these while it waits for x. */
INLINE row_inputs row_load(const struct pass *pass, const global int *table, long row) {
    return (row_inputs){
        .seen = { load_field(pass, table, pass->y, row),
                  load_field(pass, table, pass->extra, row) },
        .weight = HAS_TERMS ? load_field(pass, table, pass->weight, row) : (real)1,
        .offset = HAS_TERMS ? load_field(pass, table, pass->offset, row) : (real)0,
    };
}

INLINE parameters chain_parameters(const struct pass *pass, const global double *theta, int chain) {
    const global double *values = theta + chain * pass->chain_slots + PARAMETER_SLOT;
    return family_prepare((real)values[0], (real)values[1]);
}

/* One row of one chain, and the buffers that it reaches. */
typedef struct {
    const struct pass *pass;
    const global int *table;
    const global double *theta;
    global double *by_row;
    long row;
    int chain;
} visit;

INLINE parameters row_parameters(visit at, real y, parameters of_chain) {
#if PARAMETERS_FROM == PER_ROW
    return family_prepare(load_field(at.pass, at.table, at.pass->parameter[0], at.row),
                          load_field(at.pass, at.table, at.pass->parameter[1], at.row));
#elif PARAMETERS_FROM == PER_CLASS
    const global double *cuts = at.theta + at.chain * at.pass->chain_slots + at.pass->cuts_slot;
    return family_prepare(gather(cuts, y - 1), gather(cuts, y));
#else
    return of_chain;
#endif
}

INLINE global double *plane_cell(visit at, long plane, int c) {
    return at.by_row + plane + (at.row * at.pass->chains + at.chain) * PREDICTORS + c;
}

INLINE void store_in_plane(visit at, long plane, int c, real value) {
    if (HAS_TERMS && plane != NOWHERE)
        scatter(value, plane_cell(at, plane, c), at.pass->chains * PREDICTORS);
}

INLINE void add_terms(visit at, real first_offset, predictors eta) {
    struct field offset = at.pass->offset;
    for (int c = 0; c < PREDICTORS; c++, offset.column += 2) {
        real sum = PREDICTOR(eta, c);
        sum += c == 0 ? first_offset : load_field(at.pass, at.table, offset, at.row);
        if (at.pass->planes.shift != NOWHERE)
            sum += gather(plane_cell(at, at.pass->planes.shift, c),
                          (real)LANE_NUMBERS * (at.pass->chains * PREDICTORS));
        PREDICTOR(eta, c) = sum;
        store_in_plane(at, at.pass->planes.eta, c, sum);
    }
}

/* A row without weight is dropped even if its terms are not finite. */
INLINE real weighted(real weight, real value) {
    return weight != 0 ? weight * value : (real)0;
}

/* Replaces x beta by the derivative of lp with respect to it, and adds to the totals. */
INLINE void row_visit(visit at, row_inputs in, parameters of_chain, predictors eta, totals *sums) {
    const struct planes *planes = &at.pass->planes;
    const truth padding = LANE_NUMBERS >= (lane_number)((int)at.pass->rows - (int)at.row);
    const real weight = padding ? (real)0 : in.weight;
    if (HAS_TERMS)
        add_terms(at, in.offset, eta);

#if PREDICTOR_PER_CLASS
    const term found = { .lp = family_classes(in.seen, eta) };
#else
    const term found =
        family_term(in.seen, PREDICTOR(eta, 0), row_parameters(at, in.seen.y, of_chain));
    PREDICTOR(eta, 0) = found.d_eta;
#endif

    for (int c = 0; c < PREDICTORS; c++) {
        PREDICTOR(eta, c) = weighted(weight, PREDICTOR(eta, c));
        store_in_plane(at, planes->d_eta, c, PREDICTOR(eta, c));
    }
    UNROLLED for (int i = 0; i < PARAMETERS; i++) {
        sums->d_parameter[i] += weighted(weight, found.d_parameter[i]);
        store_in_plane(at, planes->d_parameter[i], 0, weighted(weight, found.d_parameter[i]));
    }
    store_in_plane(at, planes->d_y, 0, weighted(weight, found.d_y));
    sums->lp += weighted(weight, found.lp);
    if (HAS_TERMS && planes->pointwise != NOWHERE) {
        const real constant_term = load_field(at.pass, at.table, at.pass->constant_term, at.row);
        store_in_plane(at, planes->pointwise, 0, weighted(weight, found.lp + constant_term));
    }
}
