/* Gram-Schmidt on the intercept and the columns, in the inner product X' W X of a model without
 * effects. Products with that matrix are differences of gradients, so they are those of all ranks.
 * The matrix itself would lose the digits that matter: where most of a column cancels, what is left
 * is scaled up and measured again, which resolves it down to the rounding of the data. */
#include "client/fit/posterior/collinearity.h"

#include "client/fit/sampler/vector.h"
#include "proto/memory.h"

#include <math.h>

/* A combination of columns that is this much smaller than its parts is taken for 0. */
#define ROUNDING 1e-10

/* One measurement is trusted to keep this share of a squared length, and to tell that from 0. */
#define TRUSTED 0.1
#define RESOLVED 1e-4

/* These keep the log density concave in a predictor: a scale of so many units, where the tails are
 * heavy; so rare a second source of zeros; and so low a precision, if it is the one to be moved. */
#define WIDE_SCALE 1e3
#define RARE 1e-100
#define LOW_PRECISION 1e-3

enum {
    MOST_MEASUREMENTS = 12,
    MOST_COLUMNS = 2048, /* the work grows with their cube, so a wider predictor is not measured */
};

/* A direction has the intercept's change first, and then the columns' coefficients. */
struct basis {
    struct posterior *posterior;
    const struct predictor *predictor;
    size_t length, rank;
    double *centre; /* theta */
    double *direction, *product;
    double *sizes;       /* each column's root mean square */
    double *information; /* in a direction that has only that column, at a size of 1 */
    double *variances;   /* the diagonal of the inverse of X' W X, over the columns that count */
    double *vectors;     /* orthonormal. That of column k ends at k, and is zeros if k is aliased */
};

static double *vector_of(const struct basis *basis, size_t k) {
    return basis->vectors + k * (k + 1) / 2;
}

/* For a parameter of the family, while another's predictor is measured. A positive response's
 * precision may be a power of it. */
static double concave_value(const struct posterior *posterior, clmath_role meaning) {
    const struct parameters *parameters = posterior->parameters;
    const clmath_response response = posterior->likelihood->info->response;
    const double unit = parameters->predictors->unit;
    switch (meaning) {
    case CLMATH_ROLE_SCALE:
        return parameters_have(parameters, CLMATH_ROLE_DEGREES) ? WIDE_SCALE * unit : unit;
    case CLMATH_ROLE_LOG_SCALE:
        return unit;
    case CLMATH_ROLE_PROBABILITY:
        return RARE;
    default:
        return response == CLMATH_RESPONSE_POSITIVE || response == CLMATH_RESPONSE_POSITIVE_OR_ZERO
                   ? 1
                   : WIDE_SCALE;
    }
}

static double place_intercept(const struct basis *basis, const struct predictor *predictor) {
    const struct posterior *posterior = basis->posterior;
    const size_t number = (size_t)(predictor - posterior->parameters->predictors);
    const clmath_role meaning = predictor->given->role;
    const bool is_precision = meaning == CLMATH_ROLE_PRECISION || meaning == CLMATH_ROLE_DEGREES;
    if (number == 0 || (predictor == basis->predictor && !is_precision))
        return predictor->centre;
    return log(predictor == basis->predictor ? LOW_PRECISION : concave_value(posterior, meaning)) -
           posterior->likelihood->offsets[number].mean;
}

static void place_centre(const struct basis *basis) {
    const struct parameters *parameters = basis->posterior->parameters;
    FOR_EACH_BLOCK (block, parameters) {
        for (size_t i = 0; i < block->count && block->role != ROLE_SD; i++) {
            double *value = &basis->centre[block->value + i];
            if (block->role == ROLE_ALPHA)
                *value = place_intercept(basis, block->predictor);
            else if (block->role == ROLE_CUTS)
                *value = parameters_even_cut(parameters, i);
            else if (block->role == ROLE_OWN)
                *value = bounds_inside(block->bounds,
                                       concave_value(basis->posterior, block->meaning), RARE);
        }
    }
}

static void step(const struct basis *basis, double length, double *theta) {
    const struct predictor *predictor = basis->predictor;
    vector_copy(theta, basis->centre, basis->posterior->parameters->theta_length);
    vector_add(theta + predictor->beta->value, length, basis->direction + 1, basis->length - 1);
    if (predictor->alpha)
        theta[predictor->alpha->value] += length * basis->direction[0];
    for (size_t i = 0; predictor->cuts && i < predictor->cuts->count; i++)
        theta[predictor->cuts->value + i] -= length * basis->direction[0];
}

static void add_gradient(const struct basis *basis, double factor, const double *d_theta) {
    const struct predictor *predictor = basis->predictor;
    vector_add(basis->product + 1, factor, d_theta + predictor->beta->value, basis->length - 1);
    if (predictor->alpha)
        basis->product[0] += factor * d_theta[predictor->alpha->value];
    for (size_t i = 0; predictor->cuts && i < predictor->cuts->count; i++)
        basis->product[0] -= factor * d_theta[predictor->cuts->value + i];
}

/* The direction moves the predictor by about 1. The nudge is small even if one row takes all of it,
 * and is not lost in the predictor's rounding. */
static clmath_status multiply(struct basis *basis, clmath_error *err) {
    const struct predictor *predictor = basis->predictor;
    struct posterior *posterior = basis->posterior;
    const double rows = (double)posterior->likelihood->rows;
    const double nudge =
        hypot(predictor->unit * fmin(1e-3, 0.1 / sqrt(rows)), 1e-9 * predictor->centre);
    double lp[2];
    step(basis, nudge, posterior->theta);
    step(basis, -nudge, posterior->theta + posterior->parameters->theta_length);
    CLMATH_TRY(posterior_evaluate_likelihood(posterior, 2, lp, err));
    memset(basis->product, 0, basis->length * sizeof *basis->product);
    add_gradient(basis, -0.5 / nudge, posterior->d_theta);
    add_gradient(basis, 0.5 / nudge, posterior->d_theta + posterior->parameters->theta_length);
    if (!isfinite(lp[0] + lp[1]))
        vector_scale(basis->product, NAN, basis->product, basis->length);
    return CLMATH_OK;
}

/* Returns the squared length that it took away. */
static double subtract_earlier(struct basis *basis, size_t k) {
    double explained = 0;
    for (size_t j = 0; j < k; j++) {
        const double overlap = vector_dot(vector_of(basis, j), basis->product, j + 1);
        vector_add(basis->direction, -overlap, vector_of(basis, j), j + 1);
        explained += overlap * overlap;
    }
    return explained;
}

static void accept(struct basis *basis, size_t k, double squared_length) {
    double *vector = vector_of(basis, k);
    vector_scale(vector, 1 / sqrt(squared_length), basis->direction, k + 1);
    for (size_t j = 0; j <= k; j++)
        basis->variances[j] += vector[j] * vector[j];
    basis->rank++;
}

/* Returns whether a prior bounds the coefficient. */
static bool mark(struct priors *priors, const struct predictor *predictor, size_t k) {
    const struct block *block = k > 0             ? predictor->beta
                                : predictor->cuts ? predictor->cuts
                                                  : predictor->alpha;
    const size_t first = k > 0 ? k - 1 : 0, end = k > 0 ? k : block ? block->rows : 0;
    bool is_bounded = false;
    for (size_t row = first; row < end; row++) {
        struct prior *prior = priors_at(priors, block, row);
        prior->is_aliased = true;
        is_bounded |= prior->density.kind != DENSITY_FLAT;
    }
    return is_bounded;
}

/* The direction changes no row, so the data say nothing of any coefficient that has a part in it.
 * Errors of measurement leave the others a part of less than their standard error. */
static clmath_status mark_direction(const struct basis *basis, size_t k, clmath_error *err) {
    struct priors *priors = basis->posterior->priors;
    bool is_bounded = mark(priors, basis->predictor, k);
    for (size_t j = 0; j < k; j++)
        if (fabs(basis->direction[j]) > 10 * sqrt(basis->variances[j] * basis->information[k]))
            is_bounded |= mark(priors, basis->predictor, j);
    if (!is_bounded)
        return clmath_fail(err, CLMATH_E_DOMAIN,
                           "the posterior is flat in some direction, since other columns give that "
                           "of %s.%zu exactly: drop it, or choose priors that are not flat",
                           basis->predictor->beta->name, k);
    return CLMATH_OK;
}

static double size_of_parts(const struct basis *basis, size_t k) {
    double size = 0;
    for (size_t j = 0; j <= k; j++)
        size += fabs(basis->direction[j]) * basis->sizes[j];
    return size;
}

static clmath_status add_column(struct basis *basis, size_t k, clmath_error *err) {
    memset(basis->direction, 0, basis->length * sizeof *basis->direction);
    basis->direction[k] = 1 / basis->sizes[k];
    bool is_longest = false;
    for (int i = 0; i < MOST_MEASUREMENTS; i++) {
        CLMATH_TRY(multiply(basis, err));
        const double whole = vector_dot(basis->direction, basis->product, k + 1);
        if (i == 0)
            basis->information[k] = whole;
        const double unit = basis->information[k];
        if (!isnormal(unit) || unit < 0)
            return CLMATH_OK; /* an offset has saturated its rows: nothing can be learnt here */

        const double rest = whole - subtract_earlier(basis, k);
        if (rest > TRUSTED * fmax(whole, unit)) {
            accept(basis, k, rest);
            return CLMATH_OK;
        }
        if (is_longest && fabs(whole) < unit)
            return mark_direction(basis, k, err);
        if (!(rest > -fmax(whole, unit)))
            return CLMATH_OK; /* the log density is not concave here */
        const double wanted = sqrt(unit / fmax(rest, RESOLVED * fmax(whole, unit)));
        const double most = 1 / (ROUNDING * size_of_parts(basis, k));
        is_longest = wanted >= most;
        vector_scale(basis->direction, fmin(wanted, most), basis->direction, k + 1);
    }
    return CLMATH_OK;
}

/* Columns explain each other by chance too, and more so the fewer rows there are to spare. With
 * none, as in a table of counts, only rows that each determine their own predictor are trusted. */
static void give_residuals(const struct basis *basis) {
    const double rows = (double)basis->posterior->likelihood->rows;
    const double spare = rows - (double)basis->rank;
    const struct predictor *predictor = basis->predictor;
    double *residuals = basis->posterior->priors->residuals + predictor->column;
    const bool has_rows = (double)(predictor->beta->rows + !!predictor->alpha) <= rows;
    for (size_t k = 1; k < basis->length; k++) {
        if (spare <= 0 && !(has_rows && basis->information[k] > rows))
            continue;
        const double share = 1 / (basis->variances[k] * basis->information[k]);
        const double residual = sqrt(share * rows / (spare + 1));
        if (residual < residuals[k - 1])
            residuals[k - 1] = residual;
    }
}

clmath_status collinearity_measure(struct posterior *posterior, const struct predictor *predictor,
                                   const double *theta, clmath_error *err) {
    const struct parameters *parameters = posterior->parameters;
    const size_t length = 1 + predictor->beta->rows;
    const struct moment *x = posterior->likelihood->x + predictor->column;
    for (size_t k = 1; k < length; k++)
        if (x[k - 1].mean == 0 && x[k - 1].sd == 0)
            mark(posterior->priors, predictor, k);
    if (length == 1 || predictor->beta->rows > MOST_COLUMNS)
        return CLMATH_OK;

    CLMATH_CLEANUP(clmath_freep)
    double *room = vector_new(5 * length + parameters->theta_length + length * (length + 1) / 2);
    CLMATH_TRY(ALLOCATED(room, err));
    struct basis basis = { .posterior = posterior,
                           .predictor = predictor,
                           .length = length,
                           .direction = room,
                           .product = room + length,
                           .sizes = room + 2 * length,
                           .information = room + 3 * length,
                           .variances = room + 4 * length,
                           .centre = room + 5 * length,
                           .vectors = room + 5 * length + parameters->theta_length };
    if (theta)
        vector_copy(basis.centre, theta, parameters->theta_length);
    else
        place_centre(&basis);
    for (size_t k = 0; k < length; k++) {
        basis.sizes[k] = k == 0 ? 1 : hypot(x[k - 1].mean, x[k - 1].sd);
        if (basis.sizes[k] > 0)
            CLMATH_TRY(add_column(&basis, k, err));
    }
    give_residuals(&basis);
    return CLMATH_OK;
}
