#include "daemon/design/layout.h"

#include "proto/array.h"
#include "proto/wire.h"

/* The intercept is the coefficient of a column of ones after the last dense one. */
static void add_predictor(struct layout *layout, const struct shape *shape, int p) {
    const int by_class = shape_is_by_class(shape);
    if (shape->has_intercept[p])
        layout_add(layout,
                   (struct theta_block){
                       family_block_name(shape->family, p, "alpha"), ROLE_INTERCEPT, .predictor = p,
                       .type = { .rank = by_class, .shape = { shape->offsets } },
                       .slot = layout->beta_slot + p * layout->dense_slots + shape->dense_columns,
                       .row_step = layout->dense_slots });
    layout_add(layout,
               (struct theta_block){
                   family_block_name(shape->family, p, "beta"), ROLE_COEFFICIENTS, .predictor = p,
                   .type = { .rank = 1 + by_class,
                             .shape = { shape->coefficients[p], shape->offsets } } });
}

clmath_status layout_begin(struct layout *layout, const struct shape *shape, int design_blocks,
                           int64_t keys, clmath_error *err) {
    const struct family *family = shape->family;
    const int most = design_blocks + 2 * family->predictor_count + family->parameter_count;
    *layout = (struct layout){ .beta_slot = BETA_SLOT_AFTER(family->parameter_count),
                               .dense_slots = roundup(shape->dense_columns + 1, 2),
                               .keyed_slots = keys,
                               .has_gaps = family->predictor_count > 1 ||
                                           shape->coefficients[0] < shape->columns,
                               .offsets = shape->offsets };
    layout->keyed_slot = layout->beta_slot + shape->predictors * layout->dense_slots;
    layout->chain_slots = layout->keyed_slot + shape->predictors * keys;
    CLMATH_TRY(ALLOCATE(layout->blocks, most, err));
    for (int p = 0; p < family->predictor_count; p++)
        add_predictor(layout, shape, p);
    return CLMATH_OK;
}

const struct theta_block *layout_add(struct layout *layout, struct theta_block block) {
    block.rule = block.rule ? block.rule : &any_finite;
    block.offset = layout->dim;
    layout->dim += clmath_array_count(&block.type);
    layout->blocks[layout->count] = block;
    return &layout->blocks[layout->count++];
}

clmath_status layout_end(struct layout *layout, const struct shape *shape, clmath_error *err) {
    for (int i = 0; i < shape->family->parameter_count; i++) {
        const struct parameter *own = &shape->family->parameters[i];
        layout_add(layout, (struct theta_block){ family_block_name(shape->family, 0, own->name),
                                                 own->role, own->rule, .predictor = NOWHERE,
                                                 .number = i, .slot = PARAMETER_SLOT + i });
    }
    if (layout->dim > CLMATH_MAX_DIM)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "the model has at least %" PRId64 " parameters, and the limit is %d",
                           layout->dim, CLMATH_MAX_DIM);
    return CLMATH_OK;
}

void layout_clear(struct layout *layout) {
    free(layout->blocks);
    for (int p = 0; p < MOST_PREDICTORS; p++)
        free(layout->columns[p].runs);
    *layout = (struct layout){ 0 };
}

/* Group terms lie last, and follow beta in theta too. */
static void find_tail(struct layout *layout) {
    layout->head_slots = layout->chain_slots;
    if (layout->keyed_slot + layout->keyed_slots < layout->chain_slots)
        return;
    for (int i = layout->count - 1; i >= 0; i--) {
        const struct theta_block *block = &layout->blocks[i];
        struct column_run last = { 0, clmath_array_count(&block->type), block->slot };
        if (block->role == ROLE_COEFFICIENTS && layout->columns->count > 0)
            last = layout->columns->runs[layout->columns->count - 1];
        if (last.slot >= layout->keyed_slot && last.slot + last.count == layout->head_slots &&
            !block->complete) {
            layout->head_slots = last.slot;
            layout->tail_offset = block->offset + last.first;
        }
    }
}

/* The last dense column is never next to a keyed slot, since alpha lies between. */
clmath_status layout_place_columns(struct layout *layout, int predictor, const int32_t *slots,
                                   int64_t count, clmath_error *err) {
    struct column_runs *own = &layout->columns[predictor];
    int64_t runs = 0;
    for (int64_t k = 0; k < count; k++)
        runs += k == 0 || slots[k] != slots[k - 1] + 1;
    CLMATH_TRY(ALLOCATE(own->runs, runs, err));
    for (int64_t k = 0; k < count; k++) {
        if (k == 0 || slots[k] != slots[k - 1] + 1)
            own->runs[own->count++] =
                (struct column_run){ k, 0, slots[k],
                                     slots[k] < layout->keyed_slot ? layout->dense_slots
                                                                   : layout->keyed_slots };
        own->runs[own->count - 1].count++;
    }
    find_tail(layout);
    return CLMATH_OK;
}

static clmath_status refuse(const struct theta_block *block, int64_t index, double value,
                            const char *must_be, clmath_error *err) {
    char place[48] = "";
    const int64_t rows = clmath_array_rows(&block->type);
    if (block->type.rank == 1)
        snprintf(place, sizeof place, "[%" PRId64 "]", index + 1);
    else if (block->type.rank == 2)
        snprintf(place, sizeof place, "[%" PRId64 ", %" PRId64 "]", index % rows + 1,
                 index / rows + 1);
    return clmath_fail(err, CLMATH_E_DOMAIN, "%s%s is %s, but must be %s", block->name.text, place,
                       number_text(value).text, must_be);
}

static clmath_status check_rule(const struct theta_block *block, const double *values, int64_t step,
                                clmath_error *err) {
    const struct rule *rule = block->rule;
    const int64_t count = clmath_array_count(&block->type);
    for (int64_t i = 0; rule != &any_finite && i < count; i++)
        if (!rule_accepts(rule, values[i * step]))
            return refuse(block, i, values[i * step],
                          rule->if_finite ? rule->if_finite : rule->must_be, err);
    for (int64_t i = 1; block->increases && i < count; i++)
        if (values[i * step] <= values[(i - 1) * step])
            return refuse(block, i, values[i * step], "above the cut point before it", err);
    return CLMATH_OK;
}

clmath_status layout_check(const struct layout *layout, const double *theta, clmath_error *err) {
    FOR_EACH_BLOCK (block, layout) {
        const double *values = theta + block->offset;
        const int64_t count = clmath_array_count(&block->type);
        for (int64_t i = all_are_finite(values, count) ? count : 0; i < count; i++)
            if (!isfinite(values[i]))
                return refuse(block, i, values[i], "finite", err);
        CLMATH_TRY(check_rule(block, values, 1, err));
    }
    return CLMATH_OK;
}

void layout_fill(const struct layout *layout, double *theta) {
    FOR_EACH_BLOCK (block, layout) {
        const double lower = block->rule->lower, upper = block->rule->upper;
        const double inside =
            isfinite(lower) ? fmin(lower + 1, (lower + upper) / 2) : fmin(upper - 1, 0);
        for (int64_t i = 0; i < clmath_array_count(&block->type); i++)
            theta[block->offset + i] = block->increases ? (double)i : inside;
    }
}

/* Either theta goes to the slots, or those go to the gradient. */
struct transfer {
    const double *from;
    double *to;
    int64_t slots;
    bool is_to_slots;
};

/* A model can have a million levels, so contiguous runs are worth a memcpy. */
static void copy_run(struct transfer it, int64_t offset, int64_t slot, int64_t step,
                     int64_t count) {
    if (slot >= it.slots)
        return;
    const double *from = it.from + (it.is_to_slots ? offset : slot);
    double *to = it.to + (it.is_to_slots ? slot : offset);
    if (step == 1)
        memcpy(to, from, (size_t)count * sizeof *to);
    else
        for (int64_t i = 0; i < count; i++)
            to[it.is_to_slots ? i * step : i] = from[it.is_to_slots ? i : i * step];
}

static void copy_block(const struct layout *layout, const struct theta_block *block,
                       struct transfer transfer) {
    const int64_t rows = clmath_array_rows(&block->type);
    for (int64_t column = 0; column < clmath_array_columns(&block->type); column++) {
        const int64_t offset = block->offset + column * rows;
        if (block->role != ROLE_COEFFICIENTS) {
            copy_run(transfer, offset, block->slot + column * block->column_step, block->row_step,
                     rows);
            continue;
        }
        const int64_t predictor = (int64_t)block->predictor * layout->offsets + column;
        FOR_EACH_RUN (run, layout, block->predictor)
            copy_run(transfer, offset + run->first, run->slot + predictor * run->predictor_step, 1,
                     run->count);
    }
}

bool layout_to_slots(const struct layout *layout, const double *theta, double *slots,
                     int64_t count) {
    bool is_sound = true;
    memset(slots, 0, (size_t)(layout->has_gaps ? count : layout->keyed_slot) * sizeof *slots);
    FOR_EACH_BLOCK (it, layout) {
        copy_block(layout, it, (struct transfer){ theta, slots, count, true });
        if (it->slot < count)
            is_sound &= check_rule(it, slots + it->slot, it->row_step, NULL) == CLMATH_OK;
        if (it->complete)
            it->complete(slots + it->slot, clmath_array_rows(&it->type));
    }
    return is_sound && all_are_finite(slots, count);
}

void layout_from_slots(const struct layout *layout, const double *slots, int64_t count,
                       double *gradient) {
    FOR_EACH_BLOCK (it, layout)
        copy_block(layout, it, (struct transfer){ slots, gradient, count, false });
}
