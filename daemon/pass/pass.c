#include "daemon/pass/pass.h"

unsigned row_results_wants(const struct row_results *results) {
    unsigned wants = (results->d_alpha || results->d_x ? WANT_D_ETA : 0) |
                     (results->d_y ? WANT_D_Y : 0) | (results->pointwise ? WANT_POINTWISE : 0) |
                     (results->eta ? WANT_ETA : 0);
    for (int i = 0; i < MAX_ROW_VALUES; i++)
        wants |= results->d_parameter[i] ? WANT_D_PARAMETERS : 0;
    return wants;
}

void runner_free(struct runner *runner) {
    if (runner)
        runner->backend->close(runner);
}

int64_t runner_buffer_budget(const struct design *design) {
    const uint64_t at_most = MIN(design->target->facts->max_buffer, design->memory_limit / 16);
    return (int64_t)MIN(at_most, 256 << 20);
}

int runner_fit_chains(const struct design *design, int wanted) {
    const int64_t chain_bytes = design->layout.chain_slots * (int64_t)sizeof(double);
    return (int)MAX(MIN(wanted, runner_buffer_budget(design) / chain_bytes), 1);
}

static clmath_status judge_lp(const struct family *family, double lp, clmath_error *err) {
    if (isfinite(lp) || (lp == -INFINITY && !family->refuses_overflow))
        return CLMATH_OK;
    return clmath_fail(
        err, CLMATH_E_DOMAIN,
        "the log density overflows at these parameters: the predictor or a residual is too large");
}

/* Where lp is -inf, infinite derivatives meet zeros of x. */
static void zero_nans(double *values, int64_t count) {
    for (int64_t i = 0; values && i < count; i++)
        values[i] = isnan(values[i]) ? 0 : values[i];
}

static clmath_status judge(const struct design *design, const struct chain *chain) {
    const int64_t dim = design->layout.dim;
    CLMATH_TRY(judge_lp(design->shape.family, *chain->lp, chain->status));
    if (all_are_finite(chain->gradient, dim))
        return CLMATH_OK;
    if (*chain->lp == -INFINITY)
        zero_nans(chain->gradient, dim);
    for (int64_t i = 0; i < dim; i++)
        if (isnan(chain->gradient[i]))
            return clmath_fail(chain->status, CLMATH_E_DOMAIN,
                               "the gradient overflows at these parameters");
    return CLMATH_OK;
}

static void reject(const struct design *design, const struct chain *chain) {
    *chain->lp = -INFINITY;
    memset(chain->gradient, 0, (size_t)design->layout.dim * sizeof(double));
}

static void unpack(const struct design *design, const double *slots, int64_t count,
                   const struct chain *chain) {
    const struct family *family = design->shape.family;
    const int slot = family->is_centred ? CENTRED_LP_SLOT : LP_SLOT;
    *chain->lp =
        chain->propto && !family->written ? slots[LP_SLOT] : slots[slot] + design->table.constant;
    layout_from_slots(&design->layout, slots, count, chain->gradient);
}

static void deliver(const struct design *design, const double *slots, const struct chain *chain) {
    unpack(design, slots, design->layout.chain_slots, chain);
    if (judge(design, chain) != CLMATH_OK)
        reject(design, chain);
}

static clmath_status refuse_nan(struct nan_place place, clmath_error *err) {
    return clmath_fail(err, CLMATH_E_DOMAIN, "%s in row %" PRId64 " at these parameters",
                       place.is_in_derivative ? "a derivative of the log density is NaN"
                                              : "the log density is NaN or +inf",
                       place.row);
}

static clmath_status name_the_row(struct runner *runner, const double *theta, clmath_error *failure,
                                  struct worker *worker, clmath_error *err) {
    const struct layout *layout = &runner->design->layout;
    struct nan_place place = { 0 };
    double *slots;
    CLMATH_TRY(runner->backend->stage(runner, 1, &slots, worker, err));
    layout_to_slots(layout, theta, slots, layout->chain_slots);
    CLMATH_TRY(runner->backend->find_nan(runner, slots, &place, worker, err));
    if (place.row > 0)
        refuse_nan(place, failure);
    return CLMATH_OK;
}

/* Where a user's family fails, its author needs the row. That takes a further pass, and a theta
 * that the gradient may have replaced by then. */
static clmath_status deliver_all(struct runner *runner, const double *slots,
                                 const struct chain *const *chains, int count,
                                 struct worker *worker, clmath_error *err) {
    const struct design *design = runner->design;
    const int64_t each = design->layout.chain_slots, dim = design->layout.dim;
    CLMATH_CLEANUP(clmath_freep) double *thetas = NULL;
    if (family_is_users(design->shape.family) && !all_are_finite(slots, count * each))
        CLMATH_TRY(ALLOCATE(thetas, count * dim, err));
    for (int i = 0; i < count; i++) {
        if (thetas)
            memcpy(thetas + i * dim, chains[i]->theta, (size_t)dim * sizeof *thetas);
        deliver(design, slots + i * each, chains[i]);
    }
    for (int i = 0; thetas && i < count; i++)
        if (chains[i]->status->code != CLMATH_OK)
            CLMATH_TRY(name_the_row(runner, thetas + i * dim, chains[i]->status, worker, err));
    return CLMATH_OK;
}

/* Results by row are no part of the gradient, which has been judged. */
static void judge_rows(const struct shape *shape, struct row_results *by_row,
                       const struct chain *chain) {
    const int64_t of_y = by_row->repeats_y ? 1 : by_row->count;
    if (*chain->lp == -INFINITY) {
        zero_nans(by_row->d_x, (shape->repeats_x ? 1 : by_row->count) * shape->dense_columns);
        zero_nans(by_row->d_y, of_y);
        for (int i = 0; i < shape->family->parameter_count; i++)
            zero_nans(by_row->d_parameter[i], by_row->count);
        return;
    }
    for (int64_t row = 0; family_is_users(shape->family) && row < by_row->count; row++)
        if ((by_row->d_y && row < of_y && isnan(by_row->d_y[row])) ||
            (by_row->d_alpha && isnan(by_row->d_alpha[row]))) {
            refuse_nan((struct nan_place){ row + 1, true }, chain->status);
            return;
        }
}

/* It succeeds only where there is nothing to judge. */
static clmath_status try_with_tails(struct runner *runner, const struct chain *chains, int count,
                                    bool *is_done, struct worker *worker, clmath_error *err) {
    const struct layout *layout = &runner->design->layout;
    const int64_t head = layout->head_slots;
    double *heads;
    const double *slots;
    CLMATH_TRY(runner->backend->stage(runner, count, &heads, worker, err));
    for (int i = 0; i < count; i++)
        if (!layout_to_slots(layout, chains[i].theta, heads + i * head, head))
            return CLMATH_OK;
    CLMATH_TRY(runner->backend->run_with_tails(runner, heads, chains, count, &slots, worker, err));
    *is_done = slots && all_are_finite(slots, count * head);
    for (int i = 0; *is_done && i < count; i++) {
        unpack(runner->design, slots + i * head, head, &chains[i]);
        chains[i].status->code = CLMATH_OK;
        *is_done = isfinite(*chains[i].lp);
    }
    return CLMATH_OK;
}

/* It is the copy that is checked, since a client may still be able to change theta. */
static clmath_status take_theta(const struct layout *layout, const struct chain *chain,
                                double *slots) {
    if (layout_to_slots(layout, chain->theta, slots, layout->chain_slots))
        return CLMATH_OK;
    layout_from_slots(layout, slots, layout->chain_slots, chain->gradient);
    return layout_check(layout, chain->gradient, chain->status);
}

clmath_status pass_chains(struct runner *runner, const struct chain *chains, int count,
                          struct row_results *by_row, bool *has_read_x, struct worker *worker,
                          clmath_error *err) {
    const struct design *design = runner->design;
    const struct chain *sound[MAX_CHAINS];
    double *thetas;
    int sound_count = 0;
    *has_read_x = false;
    if (runner->backend->takes_tails && runner->backend->takes_tails(runner, chains, count, worker))
        CLMATH_TRY(try_with_tails(runner, chains, count, has_read_x, worker, err));
    if (*has_read_x)
        return CLMATH_OK;
    CLMATH_TRY(runner->backend->stage(runner, count, &thetas, worker, err));
    for (const struct chain *chain = chains; chain < chains + count; chain++) {
        chain->status->code =
            take_theta(&design->layout, chain, thetas + sound_count * design->layout.chain_slots);
        if (chain->status->code != CLMATH_OK) {
            reject(design, chain);
            continue;
        }
        *has_read_x = true;
        sound[sound_count++] = chain;
    }
    if (sound_count == 0)
        return CLMATH_OK;

    const double *slots;
    CLMATH_TRY(runner->backend->run(runner, thetas, sound_count, by_row, &slots, worker, err));
    CLMATH_TRY(deliver_all(runner, slots, sound, sound_count, worker, err));
    if (by_row)
        judge_rows(&design->shape, by_row, chains);
    return CLMATH_OK;
}

clmath_status pass_rows(struct runner *runner, const double *theta, struct row_results *results,
                        struct worker *worker, clmath_error *err) {
    const struct shape *shape = &runner->design->shape;
    CLMATH_TRY(layout_check(&runner->design->layout, theta, err));
    if (results->count == 0)
        return CLMATH_OK;
    double *slots;
    CLMATH_TRY(runner->backend->stage(runner, 1, &slots, worker, err));
    layout_to_slots(&runner->design->layout, theta, slots, runner->design->layout.chain_slots);
    CLMATH_TRY(runner->backend->run(runner, slots, 1, results, NULL, worker, err));

    for (int64_t row = 0; results->pointwise && row < results->count; row++) {
        if (family_is_users(shape->family) && !(results->pointwise[row] < INFINITY))
            return refuse_nan((struct nan_place){ results->first + row + 1 }, err);
        CLMATH_TRY(judge_lp(shape->family, results->pointwise[row], err));
    }
    for (int64_t i = 0; results->eta && i < results->count * shape->predictors; i++)
        if (!isfinite(results->eta[i]))
            return clmath_fail(err, CLMATH_E_DOMAIN, "the predictor overflows in row %" PRId64,
                               results->first + i % results->count + 1);
    return CLMATH_OK;
}
