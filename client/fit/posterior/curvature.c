/* The widths come from the Hessian's diagonal. Once they are divided out, few eigenvalues are far
 * from 1: they belong to collinear columns, or to an intercept that a group term could stand in
 * for. The Lanczos iteration finds just those, from products with the Hessian, which is never
 * formed.
 *
 * Between kinks the Hessian may be 0, and says nothing of the posterior. So where there may be any,
 * a difference spans a whole width, and is repeated until it gives the width that it took. */
#include "client/fit/posterior/curvature.h"

#include "client/fit/sampler/random.h"
#include "client/fit/sampler/vector.h"
#include "proto/macros.h"
#include "proto/memory.h"

#include <float.h>
#include <math.h>

#define NUDGE 0.01 /* in widths */

/* Differences cannot tell a lesser curvature from 0. The next measurement takes a longer step. */
#define LEAST_CURVATURE 1e-6

/* A width above the first may come from the differences' error, and hide a far greater one, so it
 * is measured again. One above the second is that of rounding. */
#define ROUGH 100
#define FLAT 1e11

/* Across kinks, a width is trusted once a measurement changes it by less than the first factor, and
 * one stretch changes it by at most the second. */
#define SETTLED 1.5
#define LONGEST_STRETCH 10.0

enum {
    FIRST_BASIS = 32,
    LARGEST_BASIS = 512,
    FEW_STRETCHES = 6,
    MOST_PASSES = 24,
    LONG_VECTOR = 4096,     /* beyond it, a mild eigenvalue is cheaper to sample than to undo */
    BASIS_VALUES = 1 << 25, /* bounds the memory, where there are very many levels */
    CHEAP_VALUES = 1 << 16, /* a stretch of this size costs less than the socket does */
};

static const struct limits {
    double agreement; /* the factor within which an axis's curvatures are taken to agree */
    size_t basis;
} limits_of[] = {
    [EFFORT_THOROUGH] = { 1.25, LARGEST_BASIS },
    [EFFORT_BRIEF] = { 3, FIRST_BASIS },
};

static double step_along(const struct posterior *posterior, const double *direction) {
    double longest = 0;
    for (size_t k = 0; posterior_may_have_kinks(posterior) && k < posterior->dim; k++)
        longest = fmax(longest, fabs(direction[k]));
    if (longest > 0)
        return 1 / longest;
    const double length = sqrt(vector_dot(direction, direction, posterior->dim));
    return length > 0 ? NUDGE / length : NUDGE;
}

clmath_status curvature_multiply(struct posterior *posterior, size_t count,
                                 const double *directions, double *products, clmath_error *err) {
    const size_t dim = posterior->dim;
    CLMATH_CLEANUP(clmath_freep) double *positions = vector_new(4 * count * dim);
    CLMATH_TRY(ALLOCATED(positions, err));
    double *gradients = positions + 2 * count * dim, lp[CLMATH_FIT_BATCH], steps[CURVATURE_BATCH];
    for (size_t i = 0; i < count; i++) {
        const double *direction = directions + i * dim;
        steps[i] = step_along(posterior, direction);
        vector_scale(positions + i * dim, steps[i], direction, dim);
        vector_scale(positions + (count + i) * dim, -steps[i], direction, dim);
    }
    CLMATH_TRY(posterior_evaluate(posterior, 2 * count, positions, lp, gradients, err));

    for (size_t i = 0; i < count; i++) {
        /* So long a step may leave the model's domain. The other side then stands alone. */
        const int sides = !isinf(lp[i]) + !isinf(lp[count + i]);
        const double factor =
            sides > !posterior_may_have_kinks(posterior) ? 1.0 / sides / steps[i] : NAN;
        vector_scale(products + i * dim, factor, gradients + (count + i) * dim, dim);
        vector_add(products + i * dim, -factor, gradients + i * dim, dim);
    }
    return CLMATH_OK;
}

/* Away from the mode a curvature may be negative, and still gives the scale. */
static double width_for(double curvature) {
    if (!isfinite(curvature))
        return sqrt(LEAST_CURVATURE);
    return 1 / sqrt(fmax(fabs(curvature), LEAST_CURVATURE));
}

/* ---- The diagonal ---------------------------------------------------------------------------- */

/* An axis alone takes two gradients. But most pairs of a factor's or a sparse matrix's columns have
 * next to nothing to do with each other, so many axes can share a direction. An axis is settled if
 * it shows the same curvature in several random companies. The others go on in smaller ones. */

enum { MOST_MEASURED_ALONE = 256, FIRST_DIRECTIONS = 8, COMPANIES = 3 };

bool curvature_is_costly(const struct posterior *posterior) {
    size_t count = 0;
    FOR_EACH_BLOCK (block, posterior->parameters)
        count += block->role == ROLE_BETA ? block->count : 0;
    return count > MOST_MEASURED_ALONE;
}

struct axis {
    size_t coordinate;
    double sign;
    double curvatures[COMPANIES];
};

/* Axis i has a part in direction i % `count`. */
static clmath_status measure_axes(struct posterior *posterior, struct axis *axes, size_t axis_count,
                                  size_t count, int company, clmath_error *err) {
    const size_t dim = posterior->dim, most = CURVATURE_BATCH;
    CLMATH_CLEANUP(clmath_freep) double *directions = vector_new(2 * most * dim);
    CLMATH_TRY(ALLOCATED(directions, err));
    double *products = directions + most * dim;
    for (size_t first = 0; first < count; first += most) {
        const size_t some = MIN(most, count - first);
        for (size_t d = 0; d < some; d++)
            for (size_t i = first + d; i < axis_count; i += count)
                directions[d * dim + axes[i].coordinate] = axes[i].sign;
        CLMATH_TRY(curvature_multiply(posterior, some, directions, products, err));
        for (size_t d = 0; d < some; d++)
            for (size_t i = first + d; i < axis_count; i += count) {
                const size_t at = d * dim + axes[i].coordinate;
                axes[i].curvatures[company] = axes[i].sign * products[at];
                directions[at] = 0;
            }
    }
    return CLMATH_OK;
}

static void shuffle(struct axis *axes, size_t count, struct random *random) {
    for (size_t i = 0; i < count; i++) {
        struct axis *other = &axes[(size_t)(random_uniform(random) * (double)(i + 1))];
        const struct axis axis = axes[i];
        axes[i] = *other;
        *other = axis;
        other->sign = random_uniform(random) < 0.5 ? -1 : 1;
    }
}

static bool is_settled(const struct axis *axis, double agreement) {
    for (int i = 0; i < COMPANIES; i++)
        for (int j = 0; j < COMPANIES; j++)
            if (!(axis->curvatures[i] < agreement * axis->curvatures[j]))
                return false;
    return true;
}

static void set_width(struct posterior *posterior, const struct axis *axis, int companies,
                      bool *is_flat) {
    double curvature = 0;
    for (int i = 0; i < companies; i++)
        curvature += axis->curvatures[i] / companies;
    posterior->widths[axis->coordinate] *= width_for(curvature);
    *is_flat |= fabs(curvature) < LEAST_CURVATURE;
}

static clmath_status fit_widths(struct posterior *posterior, const struct block *block,
                                double agreement, bool *is_flat, clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) struct axis *axes = NULL;
    CLMATH_TRY(ALLOCATE(axes, block->count, err));
    size_t left = block->count;
    for (size_t i = 0; i < left; i++)
        axes[i] = (struct axis){ block->coordinate + i, 1 };

    struct random random = random_start(0, 0);
    for (size_t count = FIRST_DIRECTIONS;
         block->count > MOST_MEASURED_ALONE && 4 * count * COMPANIES < left; count *= 4) {
        for (int company = 0; company < COMPANIES; company++) {
            shuffle(axes, left, &random);
            CLMATH_TRY(measure_axes(posterior, axes, left, count, company, err));
        }
        const size_t measured = left;
        left = 0;
        for (size_t i = 0; i < measured; i++)
            if (is_settled(&axes[i], agreement))
                set_width(posterior, &axes[i], COMPANIES, is_flat);
            else
                axes[left++] = axes[i];
    }
    CLMATH_TRY(measure_axes(posterior, axes, left, left, 0, err));
    for (size_t i = 0; i < left; i++)
        set_width(posterior, &axes[i], 1, is_flat);
    return CLMATH_OK;
}

/* Each width's moves are halved whenever they turn, so that they close in as a bisection does. */
static clmath_status settle_widths(struct posterior *posterior, const struct block *block,
                                   double agreement, bool *is_flat, clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) struct {
        double width, move, longest; /* the moves are of its logarithm */
    } *last = NULL;
    CLMATH_TRY(ALLOCATE(last, block->count + 1, err));
    double *widths = posterior->widths + block->coordinate;
    bool is_settled = false, was_flat = false;
    for (int pass = 0; !is_settled && pass < MOST_PASSES; pass++) {
        for (size_t i = 0; i < block->count; i++)
            last[i].width = widths[i];
        was_flat = false;
        CLMATH_TRY(fit_widths(posterior, block, agreement, &was_flat, err));
        is_settled = true;
        for (size_t i = 0; i < block->count; i++) {
            const double move = log(widths[i] / last[i].width);
            if (pass == 0 || move * last[i].move < 0)
                last[i].longest = pass == 0 ? log(ROUGH) : fmax(fabs(last[i].move) / 2, 0.1);
            last[i].move = copysign(fmin(fabs(move), last[i].longest), move);
            widths[i] = last[i].width * exp(last[i].move);
            is_settled &= fabs(last[i].move) < log(SETTLED);
        }
    }
    *is_flat |= was_flat && !is_settled;
    return CLMATH_OK;
}

clmath_status curvature_fit_widths(struct posterior *posterior, enum effort effort, bool *is_flat,
                                   clmath_error *err) {
    posterior_drop_stretches(posterior);
    *is_flat = false;
    FOR_EACH_BLOCK (block, posterior->parameters)
        if (block->role != ROLE_LEVELS) /* those have a width of 1 by design */
            CLMATH_TRY((posterior_may_have_kinks(posterior) ? settle_widths : fit_widths)(
                posterior, block, limits_of[effort].agreement, is_flat, err));
    return CLMATH_OK;
}

/* ---- Eigenvalues of a tridiagonal matrix, by shifted QR steps -------------------------------- */

/* An eigenvalue takes two or three. */
enum { MOST_STEPS = 60 };

static bool splits_after(size_t i, const double *diagonal, const double *beside) {
    return fabs(beside[i]) <= DBL_EPSILON * (fabs(diagonal[i]) + fabs(diagonal[i + 1]));
}

/* The eigenvalue of the last 2 by 2 block that is nearer to its corner. */
static double wilkinson_shift(double above, double beside, double corner) {
    const double half = (above - corner) / 2;
    return corner - beside * beside / (half + copysign(hypot(half, beside), half));
}

/* Rotates the shifted first column of rows `first` to `last` onto the diagonal. That leaves a bulge
 * outside the band, which each further rotation moves down a row. */
static void qr_step(size_t n, size_t first, size_t last, double *diagonal, double *beside,
                    double *vectors) {
    double kept =
        diagonal[first] - wilkinson_shift(diagonal[last - 1], beside[last - 1], diagonal[last]);
    double bulge = beside[first];
    for (size_t i = first; i < last; i++) {
        const double length = hypot(kept, bulge);
        const double c = length > 0 ? kept / length : 1, s = length > 0 ? bulge / length : 0;
        if (i > first)
            beside[i - 1] = length;

        const double turned = s * (diagonal[i + 1] - diagonal[i]) + 2 * c * beside[i];
        diagonal[i] += s * turned;
        diagonal[i + 1] -= s * turned;
        kept = beside[i] = c * turned - beside[i];
        if (i + 1 < last) {
            bulge = s * beside[i + 1];
            beside[i + 1] *= c;
        }

        for (double *upper = vectors + i * n; upper < vectors + (i + 1) * n; upper++) {
            const double a = upper[0], b = upper[n];
            upper[0] = c * a + s * b;
            upper[n] = c * b - s * a;
        }
    }
}

void tridiagonal_solve(size_t n, double *diagonal, double *beside, double *vectors) {
    memset(vectors, 0, n * n * sizeof *vectors);
    for (size_t i = 0; i < n; i++)
        vectors[i * n + i] = 1;

    for (size_t last = n; last-- > 1;)
        for (int steps = 0; steps < MOST_STEPS && !splits_after(last - 1, diagonal, beside);
             steps++) {
            size_t first = last - 1;
            while (first > 0 && !splits_after(first - 1, diagonal, beside))
                first--;
            qr_step(n, first, last, diagonal, beside, vectors);
        }
}

/* ---- Lanczos --------------------------------------------------------------------------------- */

/* In an orthonormal basis of `size` vectors, the Hessian is tridiagonal. One more vector waits. */
struct lanczos {
    size_t dim, size, largest;
    double *basis;
    double diagonal[LARGEST_BASIS], beside[LARGEST_BASIS];
    double eigenvalues[LARGEST_BASIS], *eigenvectors;
    double *overlaps; /* optional: row i has those of product i with the basis up to vector i + 1 */
    struct random random;
};

static void lanczos_clear(struct lanczos *lanczos) {
    free(lanczos->basis);
    free(lanczos->eigenvectors);
    free(lanczos->overlaps);
}

/* Takes the basis's vectors from `first` on out of the waiting one, and gives the length left. */
static double subtract_basis(struct lanczos *lanczos, size_t first) {
    const size_t dim = lanczos->dim;
    double *next = lanczos->basis + lanczos->size * dim;
    for (const double *known = lanczos->basis + first * dim; known < next; known += dim)
        vector_add(next, -vector_dot(known, next, dim), known, dim);
    return sqrt(vector_dot(next, next, dim));
}

/* Makes the waiting vector orthogonal to the basis, and gives the length that was left. But for
 * errors, it overlaps only the last two. Once is not enough where most of the rest cancels. */
static double orthonormalise(struct lanczos *lanczos) {
    const size_t dim = lanczos->dim;
    double *next = lanczos->basis + lanczos->size * dim;
    const double before = subtract_basis(lanczos, lanczos->size - MIN(lanczos->size, 2));
    double length = subtract_basis(lanczos, 0);
    if (length < M_SQRT1_2 * before)
        length = subtract_basis(lanczos, 0);
    vector_scale(next, 1 / length, next, dim);
    return length;
}

static clmath_status lanczos_init(struct lanczos *lanczos, size_t dim, size_t basis,
                                  uint32_t stream, clmath_error *err) {
    const size_t largest = MIN(MIN(dim, basis), MAX(BASIS_VALUES / dim, FIRST_BASIS));
    *lanczos = (struct lanczos){ .dim = dim,
                                 .largest = largest,
                                 .basis = vector_new((largest + 1) * dim),
                                 .eigenvectors = vector_new(largest * largest),
                                 .random = random_start(0, stream) };
    return ALLOCATED(lanczos->basis && lanczos->eigenvectors, err);
}

static void start_afresh(struct lanczos *lanczos) {
    for (size_t k = 0; k < lanczos->dim; k++)
        lanczos->basis[lanczos->size * lanczos->dim + k] = random_normal(&lanczos->random);
    orthonormalise(lanczos);
}

static double *waiting_vector(const struct lanczos *lanczos) {
    return lanczos->basis + lanczos->size * lanczos->dim;
}

/* The waiting vector joins the basis, and its product, which follows it, gives the next. */
static void take_product(struct lanczos *lanczos) {
    const size_t last = lanczos->size, dim = lanczos->dim;
    const double *product = waiting_vector(lanczos) + dim;
    lanczos->diagonal[last] = vector_dot(product - dim, product, dim);
    if (!isfinite(lanczos->diagonal[last])) {
        lanczos->largest = last;
        return;
    }
    for (size_t i = 0; lanczos->overlaps && i <= last; i++)
        lanczos->overlaps[last * LARGEST_BASIS + i] =
            vector_dot(lanczos->basis + i * dim, product, dim);
    lanczos->size++;
    lanczos->beside[last] = orthonormalise(lanczos);
    if (!(lanczos->beside[last] > LEAST_CURVATURE * LEAST_CURVATURE))
        start_afresh(lanczos); /* the Hessian maps the basis onto itself */
}

static void find_eigenvalues(struct lanczos *lanczos) {
    double beside[LARGEST_BASIS];
    vector_copy(beside, lanczos->beside, lanczos->size);
    vector_copy(lanczos->eigenvalues, lanczos->diagonal, lanczos->size);
    tridiagonal_solve(lanczos->size, lanczos->eigenvalues, beside, lanczos->eigenvectors);
}

static clmath_status extend(struct lanczos *lanczos, struct posterior *posterior, size_t size,
                            clmath_error *err) {
    while (lanczos->size < MIN(size, lanczos->largest)) {
        double *vector = waiting_vector(lanczos);
        CLMATH_TRY(curvature_multiply(posterior, 1, vector, vector + lanczos->dim, err));
        take_product(lanczos);
    }
    find_eigenvalues(lanczos);
    return CLMATH_OK;
}

/* Across kinks, products are not linear in their directions, which hides the small eigenvalues. But
 * a gradient is a sum over rows, so no product has much of a direction that moves no row much. The
 * singular vectors of the products show that. They take the place of the eigenvectors, and are
 * found as those of the sum of the products' outer products. */
static clmath_status find_singular_values(struct lanczos *lanczos, clmath_error *err) {
    const size_t size = lanczos->size;
    CLMATH_CLEANUP(lanczos_clear) struct lanczos squares;
    CLMATH_TRY(lanczos_init(&squares, size, size, 0, err));
    for (size_t i = 0; i + 1 < size; i++)
        lanczos->overlaps[i * LARGEST_BASIS + i + 1] = lanczos->beside[i];
    start_afresh(&squares);
    while (squares.size < squares.largest) {
        double *vector = waiting_vector(&squares);
        for (const double *row = lanczos->overlaps; row < lanczos->overlaps + size * LARGEST_BASIS;
             row += LARGEST_BASIS)
            vector_add(vector + size, vector_dot(row, vector, size), row, size);
        take_product(&squares);
    }
    find_eigenvalues(&squares);
    memset(lanczos->eigenvectors, 0, size * size * sizeof *lanczos->eigenvectors);
    for (size_t i = 0; i < size; i++) {
        lanczos->eigenvalues[i] = i < squares.size ? sqrt(fabs(squares.eigenvalues[i])) : 1;
        for (size_t j = 0; i < squares.size && j < squares.size; j++)
            vector_add(lanczos->eigenvectors + i * size, squares.eigenvectors[i * squares.size + j],
                       squares.basis + j * size, size);
    }
    return CLMATH_OK;
}

static bool is_outside(double eigenvalue, double factor) {
    return fabs(eigenvalue) > factor || fabs(eigenvalue) < 1 / factor;
}

static size_t count_outside(const struct lanczos *lanczos, double factor) {
    size_t count = 0;
    for (size_t i = 0; i < lanczos->size; i++)
        count += is_outside(lanczos->eigenvalues[i], factor);
    return count;
}

/* Whether the Hessian has more such eigenvalues than the largest basis holds, so that undoing some
 * is of no use. The first vector was random, so its share in them is about their share of all. */
static bool are_too_many(const struct lanczos *lanczos, double factor) {
    double share = 0;
    for (size_t i = 0; i < lanczos->size; i++)
        if (is_outside(lanczos->eigenvalues[i], factor))
            share += pow(lanczos->eigenvectors[i * lanczos->size], 2);
    return lanczos->largest < lanczos->dim &&
           share * (double)lanczos->dim > (double)lanczos->largest;
}

/* A singular value has the products' noise in it, so its direction is measured again. */
static clmath_status confirm_width(struct posterior *posterior, const double *direction,
                                   double *width, clmath_error *err) {
    double *product = posterior->d_values;
    CLMATH_TRY(curvature_multiply(posterior, 1, direction, product, err));
    *width = width_for(vector_dot(direction, product, posterior->dim));
    *width = fmin(fmax(*width, 1 / LONGEST_STRETCH), LONGEST_STRETCH);
    return CLMATH_OK;
}

static clmath_status make_stretch(struct posterior *posterior, const struct lanczos *lanczos,
                                  struct stretch *stretch, double *widest, clmath_error *err) {
    *widest = 1;
    const size_t dim = lanczos->dim, size = lanczos->size;
    const double tolerated = dim * size <= CHEAP_VALUES ? 1.25 : 3;
    const size_t rank = count_outside(lanczos, tolerated);
    stretch->directions = vector_new(rank * dim);
    stretch->gains = vector_new(rank);
    CLMATH_TRY(ALLOCATED(stretch->directions && stretch->gains, err));
    for (size_t i = 0, made = 0; i < size; i++) {
        if (!is_outside(lanczos->eigenvalues[i], tolerated))
            continue;
        double *direction = stretch->directions + made * dim;
        for (size_t j = 0; j < size; j++)
            vector_add(direction, lanczos->eigenvectors[i * size + j], lanczos->basis + j * dim,
                       dim);
        double width = width_for(lanczos->eigenvalues[i]);
        if (posterior_may_have_kinks(posterior)) {
            CLMATH_TRY(confirm_width(posterior, direction, &width, err));
            *widest = fmax(*widest, 1 / width);
        }
        stretch->gains[made++] = width - 1;
        *widest = fmax(*widest, width);
    }
    stretch->rank = rank;
    return CLMATH_OK;
}

/* The basis doubles for as long as it keeps turning up eigenvalues that are far from 1. Those of
 * a cluster, as of factors that are nested, turn up only one by one. Among many coefficients there
 * is always another, so each has to be worth what it adds to every gradient. */
static bool is_worth_doubling(const struct lanczos *lanczos, bool is_costly, size_t *extremes) {
    const bool is_long = is_costly && lanczos->dim > LONG_VECTOR;
    const double mild = 4, extreme = is_long ? 300 : 30;
    const size_t before = *extremes;
    *extremes = count_outside(lanczos, extreme);
    if (*extremes > before + 1 && !(is_costly && are_too_many(lanczos, extreme)))
        return true;
    return count_outside(lanczos, mild) > lanczos->size / 8 && !is_long &&
           !(is_costly && are_too_many(lanczos, mild));
}

static clmath_status fit_stretch(struct posterior *posterior, size_t index, size_t basis,
                                 double *widest, clmath_error *err) {
    CLMATH_CLEANUP(lanczos_clear) struct lanczos lanczos;
    CLMATH_TRY(lanczos_init(&lanczos, posterior->dim, basis, (uint32_t)index, err));
    if (posterior_may_have_kinks(posterior))
        CLMATH_TRY(ALLOCATE(lanczos.overlaps, lanczos.largest * LARGEST_BASIS, err));
    start_afresh(&lanczos);
    const bool is_costly = curvature_is_costly(posterior);
    size_t extremes = 0;
    do
        CLMATH_TRY(extend(&lanczos, posterior, MAX(2 * lanczos.size, FIRST_BASIS), err));
    while (lanczos.size < lanczos.largest && is_worth_doubling(&lanczos, is_costly, &extremes));
    posterior->is_unresolved = is_costly && are_too_many(&lanczos, ROUGH * ROUGH);
    if (lanczos.overlaps && lanczos.size > 0)
        CLMATH_TRY(find_singular_values(&lanczos, err));
    return make_stretch(posterior, &lanczos, &posterior->stretches[index], widest, err);
}

clmath_status curvature_spread(struct posterior *posterior, double *position, clmath_error *err) {
    const size_t dim = posterior->dim;
    CLMATH_CLEANUP(lanczos_clear) struct lanczos lanczos;
    CLMATH_TRY(lanczos_init(&lanczos, dim, FIRST_BASIS, 0, err));
    vector_copy(lanczos.basis, position, dim);
    const double length = orthonormalise(&lanczos);
    CLMATH_TRY(extend(&lanczos, posterior, FIRST_BASIS, err));
    for (size_t i = 0; i < lanczos.size; i++) {
        const double *vector = lanczos.eigenvectors + i * lanczos.size;
        const double move = length * vector[0] * (width_for(lanczos.eigenvalues[i]) - 1);
        for (size_t j = 0; j < lanczos.size; j++)
            vector_add(position, move * vector[j], lanczos.basis + j * dim, dim);
    }
    return CLMATH_OK;
}

static bool has_flat_coefficients(const struct posterior *posterior) {
    FOR_EACH_BLOCK (block, posterior->parameters)
        for (size_t row = 0; block->role == ROLE_BETA && row < block->rows; row++)
            if (priors_at(posterior->priors, block, row)->density.kind == DENSITY_FLAT)
                return true;
    return false;
}

clmath_status curvature_fit(struct posterior *posterior, enum effort effort, bool *is_flat,
                            clmath_error *err) {
    CLMATH_TRY(curvature_fit_widths(posterior, effort, is_flat, err));

    /* Among many coefficients, each stretch may find other wide directions than the last. */
    const bool has_kinks = posterior_may_have_kinks(posterior);
    const bool may_be_flat = !curvature_is_costly(posterior) || has_flat_coefficients(posterior);
    const size_t most = may_be_flat && !has_kinks ? FEW_STRETCHES : MOST_STRETCHES;
    const double trusted = has_kinks ? SETTLED * SETTLED : ROUGH;
    const double flat = has_kinks ? pow(LONGEST_STRETCH, MOST_STRETCHES) : FLAT;
    double widest = INFINITY, in_all = 1;
    for (size_t index = 0;
         widest > trusted && in_all < flat && !posterior->is_unresolved && index < most; index++) {
        CLMATH_TRY(fit_stretch(posterior, index, limits_of[effort].basis, &widest, err));
        in_all *= may_be_flat ? widest : 1;
    }
    *is_flat |= may_be_flat && (widest > ROUGH || in_all >= flat);
    return CLMATH_OK;
}
