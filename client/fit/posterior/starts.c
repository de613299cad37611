/* A start has no effects, and so only a few unknowns: each predictor's level, and each constant.
 * They are drawn at random, which also parts a mixture's components, around a guess at what their
 * units are. Some starts then try each unknown in turn at every size, as a rate or a threshold
 * needs whose units are those of a column of data. */
#include "client/fit/posterior/starts.h"

#include "client/fit/sampler/random.h"
#include "client/fit/sampler/vector.h"
#include "proto/macros.h"
#include "proto/memory.h"

#include <math.h>

enum { MOST_DRAWS = 64, MOST_SWEEPS = 4, SIZES = 37, MOST_CANDIDATES = 2 * SIZES + 16 };

/* A scan ignores a lesser gain. */
#define GAIN 0.1

static const struct plan {
    enum { LIKE_Y, LIKE_LOG_Y, LIKE_ONE } units;
    bool scans;
} plans[MOST_STARTS] = {
    { LIKE_Y, true },  { LIKE_LOG_Y, true },  { LIKE_Y, false }, { LIKE_ONE, true },
    { LIKE_Y, false }, { LIKE_LOG_Y, false }, { LIKE_Y, true },  { LIKE_ONE, false },
    { LIKE_Y, false }, { LIKE_LOG_Y, true },  { LIKE_Y, false }, { LIKE_Y, true },
};

/* ---- Unknowns -------------------------------------------------------------------------------- */

struct unknown {
    const struct block *block; /* a constant, an intercept, or coefficients in place of one */
    struct bounds bounds;      /* of the quantity; the number is then a logarithm or a logit */
    double offset;
};

static bool is_unknown(const struct block *block) {
    return block->role == ROLE_OWN || block->role == ROLE_ALPHA ||
           (block->role == ROLE_BETA && block->count > 0 && !block->predictor->alpha);
}

size_t starts_count_unknowns(const struct parameters *parameters) {
    size_t count = 0;
    FOR_EACH_BLOCK (block, parameters)
        count += is_unknown(block);
    return count;
}

static struct unknown unknown_of(const struct posterior *posterior, const struct block *block) {
    const struct bounds bounds = priors_at(posterior->priors, block, 0)->bounds;
    const size_t number = (size_t)(block->predictor - posterior->parameters->predictors);
    if (block->role == ROLE_OWN || bounds_count(bounds) > 0)
        return (struct unknown){ block, bounds };
    const clmath_predictor *given = block->predictor->given;
    return (struct unknown){ block,
                             number > 0 ? (struct bounds){ given->lower, given->upper } : bounds,
                             posterior->likelihood->offsets[number].mean };
}

/* Coefficients give the level exactly if their columns are all of a factor's dummies. */
static void set_unknown(const struct posterior *posterior, struct unknown it, double number,
                        double *point) {
    const struct block *block = it.block;
    if (block->role != ROLE_BETA) {
        point[block->coordinate] = number - it.offset;
        return;
    }
    const struct moment *x = posterior->likelihood->x + block->predictor->column;
    double total = 0;
    for (size_t k = 0; k < block->rows; k++) {
        const double unit = posterior->parameters->x_unit[parameters_column(block, k)];
        point[block->coordinate + k] = x[k].mean / unit / unit;
        total += point[block->coordinate + k] * x[k].mean;
    }
    for (size_t k = 0; k < block->rows; k++)
        point[block->coordinate + k] =
            bounds_count(priors_at(posterior->priors, block, k)->bounds)
                ? number
                : point[block->coordinate + k] * (number - it.offset) / fmax(total, 1);
}

/* The number that puts it this far from its one bound. */
static double at_distance(struct unknown it, double distance) {
    return isfinite(it.bounds.lower) ? log(distance) : -log(distance);
}

/* ---- Drawing --------------------------------------------------------------------------------- */

static struct moment guess_units(const struct likelihood *likelihood, struct plan plan) {
    const struct moment y = *likelihood->y;
    if (plan.units == LIKE_Y)
        return (struct moment){ y.mean, y.sd > 0 ? y.sd : 1 };
    return (struct moment){ plan.units == LIKE_LOG_Y && y.mean > 0 ? log(y.mean) : 0, 1 };
}

/* `wildness` is the sd of the logarithm of a factor on every size. */
static double draw_number(struct unknown it, struct moment units, double wildness,
                          struct random *random) {
    const double size = exp(wildness * random_normal(random)), z = random_normal(random);
    switch (bounds_count(it.bounds)) {
    case 0:
        return units.mean + units.sd * size * z;
    case 1:
        return at_distance(it, units.sd * size * exp(z / 4));
    default:
        return z * (1 + wildness) / 2;
    }
}

/* Each draw that the model refuses makes the next wilder. */
static clmath_status draw(struct posterior *posterior, int number, double *lp, double *gradient,
                          clmath_error *err) {
    const struct moment units = guess_units(posterior->likelihood, plans[number]);
    for (int i = 0; i <= MOST_DRAWS; i++) {
        const int attempt = i % MOST_DRAWS; /* the first is the one to explain */
        struct random random = random_start((uint32_t)number, (uint32_t)attempt);
        FOR_EACH_BLOCK (block, posterior->parameters) {
            if (!is_unknown(block))
                continue;
            const struct unknown it = unknown_of(posterior, block);
            set_unknown(posterior, it, draw_number(it, units, attempt / 8.0, &random),
                        posterior->origin);
        }
        CLMATH_TRY(posterior_evaluate_points(posterior, 1, posterior->origin, lp, gradient, err));
        if (isfinite(*lp))
            return CLMATH_OK;
    }
    return likelihood_explain(posterior->likelihood, posterior->theta,
                              "the posterior is zero at every start that was tried", err);
}

/* ---- Scanning -------------------------------------------------------------------------------- */

/* Half decades around 1, and whatever the response or a prior suggests. Returns their count. */
static size_t list_candidates(const struct posterior *posterior, struct unknown it, double *out) {
    const struct moment y = *posterior->likelihood->y;
    size_t count = 0;
    for (int i = 0; i < SIZES; i++) {
        const double step = i - (SIZES - 1) / 2.0, size = pow(10, step / 2);
        out[count++] = bounds_count(it.bounds) == 0   ? size
                       : bounds_count(it.bounds) == 1 ? log(size)
                                                      : step / 2;
        if (bounds_count(it.bounds) == 0)
            out[count++] = -size;
    }
    if (bounds_count(it.bounds) == 1) {
        for (int power = -2; power <= 2; power++)
            out[count++] = power * log(y.sd);
        out[count++] = at_distance(it, fabs(y.mean));
    } else if (bounds_count(it.bounds) == 0) {
        for (int sds = -3; sds <= 3; sds++)
            out[count++] = y.mean + sds * y.sd;
        out[count++] = 0;
        out[count++] = log(y.mean);
        out[count++] = 1 / y.mean;
        out[count++] =
            it.offset + density_location(&priors_at(posterior->priors, it.block, 0)->density);
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (isfinite(out[i]))
            out[kept++] = out[i];
    return kept;
}

/* `room` is for a batch of points and their gradients. */
static clmath_status scan(struct posterior *posterior, struct unknown it, double *best,
                          double *room, clmath_error *err) {
    const size_t dim = posterior->dim;
    double candidates[MOST_CANDIDATES], lp[CLMATH_FIT_BATCH];
    const size_t count = list_candidates(posterior, it, candidates);
    for (size_t first = 0; first < count; first += CLMATH_FIT_BATCH) {
        const size_t some = MIN(count - first, CLMATH_FIT_BATCH);
        for (size_t i = 0; i < some; i++) {
            vector_copy(room + i * dim, posterior->origin, dim);
            set_unknown(posterior, it, candidates[first + i], room + i * dim);
        }
        CLMATH_TRY(posterior_evaluate_points(posterior, some, room, lp, room + some * dim, err));
        for (size_t i = 0; i < some; i++) {
            if (lp[i] > *best + GAIN) {
                *best = lp[i];
                vector_copy(posterior->origin, room + i * dim, dim);
            }
        }
    }
    return CLMATH_OK;
}

clmath_status starts_place(struct posterior *posterior, int number, clmath_error *err) {
    const struct parameters *parameters = posterior->parameters;
    CLMATH_CLEANUP(clmath_freep) double *room = NULL;
    CLMATH_TRY(ALLOCATE(room, posterior->dim * 2 * CLMATH_FIT_BATCH, err));
    double lp, before = -INFINITY;
    CLMATH_TRY(draw(posterior, number, &lp, room, err));
    for (int sweep = 0; plans[number].scans && sweep < MOST_SWEEPS && lp > before; sweep++) {
        before = lp;
        /* Each start begins its sweeps at another unknown. */
        for (size_t i = 0; i < parameters->block_count; i++) {
            const struct block *block =
                &parameters->blocks[(i + (size_t)number) % parameters->block_count];
            if (is_unknown(block))
                CLMATH_TRY(scan(posterior, unknown_of(posterior, block), &lp, room, err));
        }
    }
    return CLMATH_OK;
}
