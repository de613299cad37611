/* All that happens to a row between the two products with x. Every skeleton calls this.
 * Without HAS_TERMS there are no weights, offsets or per-row results. */

/* One row of one chain, and the buffers that it reaches. */
typedef struct {
    const struct pass *pass;
    const global uchar *table;
    const global double *theta;
    global double *by_row;
    long row;
    int chain;
    global double *slots; /* on a CPU, the work-group's sums for the chain */
} visit;

#define BETA_SLOT BETA_SLOT_AFTER(PARAMETERS)

typedef struct {
    real data[DATA_COLUMNS];
    real weight;
    real offset, shift; /* of the first predictor */
} row_inputs;

/* The slots before beta. */
typedef struct {
    real slot[BETA_SLOT];
} totals;

/* Predictors are numbered through the classes of one chain, then of the next. */
INLINE long predictor_slot(const struct pass *pass, int predictor, long chain_slots) {
    return predictor / PREDICTORS * chain_slots + BETA_SLOT +
           (long)(predictor % PREDICTORS) * pass->dense_slots;
}

INLINE global double *group_partials(const struct pass *pass, global double *partials, long group) {
    return partials + group * pass->chains * pass->summed_slots;
}

INLINE global double *plane_cell(visit at, long plane, int c) {
    return at.by_row + plane + (at.chain * PREDICTORS + c) * at.pass->planes.rows + at.row;
}

INLINE void store_in_plane(visit at, long plane, int c, real value) {
    if (HAS_TERMS && plane != NOWHERE)
        store_doubles(value, plane_cell(at, plane, c));
}

INLINE real row_shift(visit at, int c) {
    return HAS_SHIFT ? load_doubles(plane_cell(at, at.pass->planes.shift, c)) : (real)0;
}

/* Apart from the rest, so that a GPU can ask for these while it waits for x. */
INLINE row_inputs row_request(visit at) {
    const struct pass *pass = at.pass;
    row_inputs in = {
        .shift = row_shift(at, 0),
        .offset = HAS_TERMS ? request_field(pass, at.table, pass->offset, at.row) : (real)0,
        .weight = HAS_TERMS ? request_field(pass, at.table, pass->weight, at.row) : (real)1,
    };
    UNROLLED
    for (int i = 0; i < DATA_COLUMNS; i++)
        in.data[i] = request_field(pass, at.table, pass->values[i], at.row);
    return in;
}

/* Of what was requested. */
INLINE row_inputs row_values(visit at, row_inputs in) {
    in.offset = HAS_TERMS ? field_value(at.pass->offset, at.row, in.offset) : (real)0;
    in.weight = HAS_TERMS ? field_value(at.pass->weight, at.row, in.weight) : (real)1;
    UNROLLED
    for (int i = 0; i < DATA_COLUMNS; i++)
        in.data[i] = field_value(at.pass->values[i], at.row, in.data[i]);
    return in;
}

INLINE parameters chain_parameters(const struct pass *pass, const global double *theta, int chain) {
    real given[PARAMETERS + 1];
    UNROLLED
    for (int i = 0; i < PARAMETERS; i++)
        given[i] = theta[chain * pass->chain_slots + PARAMETER_SLOT + i];
    return family_prepare(given);
}

INLINE parameters row_parameters(visit at, parameters of_chain) {
#if HAS_ROW_PARAMETERS
    real given[PARAMETERS + 1];
    UNROLLED
    for (int i = 0; i < PARAMETERS; i++)
        given[i] = load_field(at.pass, at.table, at.pass->values[DATA_COLUMNS + i], at.row);
    return family_prepare(given);
#else
    return of_chain;
#endif
}

/* The only call of the family. A sum that has overflowed part-way says nothing of the true eta, not
 * even its sign, and most families would take it for a certain outcome. Zero times such an eta is
 * NaN, and so is then lp, which the host refuses. Any other eta adds nothing. */
INLINE term row_term(visit at, row_inputs in, parameters p, predictors eta, real *d_parameter) {
    const global double *lookup = at.theta + at.chain * at.pass->chain_slots + at.pass->lookup_slot;
    real data[DATA_COLUMNS + LOOKUP_VALUES];
    UNROLLED
    for (int i = 0; i < DATA_COLUMNS; i++)
        data[i] = in.data[i];
    UNROLLED
    for (int i = 0; i < LOOKUP_VALUES; i++)
        data[DATA_COLUMNS + i] = gather(lookup + i, (in.data[0] - 1) * LOOKUP_STEP);

    real flaw = PREDICTOR(eta, 0);
    for (int c = 1; c < PREDICTORS; c++)
        flaw = fma(PREDICTOR(eta, c), (real)0, flaw);
    term found = family_term((family_row){ data, eta, d_parameter, PREDICTORS }, p);
    found.lp = fma(flaw, (real)0, found.lp);
    found.centred_lp = fma(flaw, (real)0, found.centred_lp);
    return found;
}

/* Turns x beta into eta. */
INLINE void row_add_terms(visit at, row_inputs in, predictors eta) {
    struct field offset = at.pass->offset;
    for (int c = 0; HAS_TERMS && c < PREDICTORS;
         c++, offset.offset += PANEL_ROWS * sizeof(double)) {
        real sum = PREDICTOR(eta, c);
        if (c < OFFSETS)
            sum += c == 0 ? in.offset : load_field(at.pass, at.table, offset, at.row);
        else if (LATER_OFFSETS)
            sum += in.data[LATER_OFFSETS + c - 1];
        if (HAS_SHIFT)
            sum += c == 0 ? in.shift : row_shift(at, c);
        PREDICTOR(eta, c) = sum;
        store_in_plane(at, at.pass->planes.eta, c, sum);
    }
}

/* A row without weight, or beyond the end, is dropped even if its terms are not finite. */
INLINE real weighted(visit at, row_inputs in, real value) {
    const truth exists = LANE_NUMBERS < (lane_number)((int)at.pass->rows - (int)at.row);
    return exists && in.weight != 0 ? in.weight * value : (real)0;
}

/* After a pass has failed, another finds the first row with a NaN or +inf in its lp, or else a NaN
 * in a derivative that counts. The word is the complement of twice that row, plus 1 in the second
 * case.
 */
INLINE void row_report_nan(visit at, real lp, real derivatives) {
    double lps[LANES], others[LANES];
    store_doubles(lp, lps);
    store_doubles(derivatives, others);
    for (int lane = 0; lane < LANES; lane++)
        if (!(lps[lane] < INFINITY) || (isfinite(lps[lane]) && isnan(others[lane])))
            atomic_max((global uint *)(at.by_row + at.pass->planes.first_nan),
                       ~(2 * (uint)(at.row + lane) + isfinite(lps[lane])));
}

/* Replaces x beta by the derivative of lp with respect to it, and adds to the totals. */
INLINE void row_visit(visit at, row_inputs in, parameters of_chain, predictors eta, totals *sums) {
    const struct planes *planes = &at.pass->planes;
    row_add_terms(at, in, eta);
    real d_parameter[DERIVATIVES + 1];
    const term found = row_term(at, in, row_parameters(at, of_chain), eta, d_parameter);
    if (FINDS_NAN && planes->first_nan != NOWHERE) {
        real derivatives = 0;
        for (int c = 0; c < PREDICTORS; c++)
            derivatives += fabs(PREDICTOR(eta, c));
        UNROLLED
        for (int i = 0; i < DERIVATIVES; i++)
            derivatives += fabs(d_parameter[i]);
        row_report_nan(at, weighted(at, in, found.lp), weighted(at, in, derivatives));
    }
    for (int c = 0; c < PREDICTORS; c++) {
        PREDICTOR(eta, c) = weighted(at, in, PREDICTOR(eta, c));
        store_in_plane(at, planes->d_eta, c, PREDICTOR(eta, c));
    }
    UNROLLED
    for (int i = 0; i < DERIVATIVES; i++) {
        const real derivative = weighted(at, in, d_parameter[i]);
        if (i < PARAMETERS)
            sums->slot[PARAMETER_SLOT + i] += derivative;
        else if (LANES > 1)
            add_scattered(at.slots + at.pass->lookup_slot,
                          (in.data[0] + (i - PARAMETERS - 1)) * LOOKUP_STEP, derivative);
        if (planes->d_parameter != NOWHERE)
            store_in_plane(at, planes->d_parameter + i * planes->size, 0, derivative);
    }
    store_in_plane(at, planes->d_y, 0, weighted(at, in, found.d_y));
    sums->slot[LP_SLOT] += weighted(at, in, found.lp);
    if (IS_CENTRED)
        sums->slot[CENTRED_LP_SLOT] += weighted(at, in, found.centred_lp);
    if (HAS_TERMS && planes->pointwise != NOWHERE) {
        const real constant_term = load_field(at.pass, at.table, at.pass->constant_term, at.row);
        const real lp = (IS_CENTRED ? found.centred_lp : found.lp) + constant_term;
        store_in_plane(at, planes->pointwise, 0, weighted(at, in, lp));
    }
}
