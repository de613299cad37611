#include "daemon/glm/row_results.h"

unsigned row_results_wants(const struct row_results *results) {
    return (results->d_alpha || results->d_x ? WANT_D_ETA : 0) |
           (results->d_parameter[0] || results->d_parameter[1] ? WANT_D_PARAMETERS : 0) |
           (results->d_y ? WANT_D_Y : 0) | (results->pointwise ? WANT_POINTWISE : 0) |
           (results->eta ? WANT_ETA : 0);
}

/* The rows that a launch and the results have in common. */
struct overlap {
    const struct launch *launch;
    struct queue *queue;
    int64_t skipped, rows; /* of the launch */
    int64_t place;         /* in the results */
    int predictors;
};

static clmath_status receive(const struct overlap *overlap, int64_t plane, const double **values,
                             clmath_error *err) {
    const size_t offset = (size_t)(plane + overlap->skipped * overlap->predictors);
    const size_t count = (size_t)(overlap->rows * overlap->predictors);
    return queue_receive(overlap->queue, overlap->launch->by_row, offset * sizeof(double),
                         count * sizeof(double), (void **)values, err);
}

/* With a step of 0, the rows are summed. */
static clmath_status take(const struct overlap *overlap, int64_t plane, double *into, int64_t step,
                          clmath_error *err) {
    const double *values;
    if (!into)
        return CLMATH_OK;
    CLMATH_TRY(receive(overlap, plane, &values, err));
    for (int64_t row = 0; row < overlap->rows; row++)
        into[(overlap->place + row) * step] += values[row * overlap->predictors];
    return CLMATH_OK;
}

static clmath_status take_eta(const struct overlap *overlap, struct row_results *results,
                              clmath_error *err) {
    const double *values;
    CLMATH_TRY(receive(overlap, overlap->launch->pass.planes.eta, &values, err));
    for (int64_t row = 0; row < overlap->rows; row++)
        for (int c = 0; c < overlap->predictors; c++)
            results->eta[c * results->count + overlap->place + row] = *values++;
    return CLMATH_OK;
}

static void add_to_repeated_d_x(const struct overlap *overlap, const double *d_eta,
                                const double *beta, int64_t columns, double *d_x) {
    double sum = 0;
    for (int64_t row = 0; row < overlap->rows; row++)
        sum += d_eta[row * overlap->predictors];
    for (int64_t k = 0; k < columns; k++)
        d_x[k] += sum * beta[k];
}

static clmath_status take_d_x(const struct overlap *overlap, const struct shape *shape,
                              struct row_results *results, clmath_error *err) {
    const double *d_eta;
    CLMATH_TRY(receive(overlap, overlap->launch->pass.planes.d_eta, &d_eta, err));
    for (int c = 0; c < overlap->predictors; c++) {
        const double *beta = results->beta + c * shape->columns;
        if (shape->repeats_x)
            add_to_repeated_d_x(overlap, d_eta + c, beta, shape->columns, results->d_x);
        else
            for (int64_t k = 0; k < shape->columns; k++) {
                double *column = results->d_x + k * results->count + overlap->place;
                for (int64_t row = 0; row < overlap->rows; row++)
                    column[row] += d_eta[row * overlap->predictors + c] * beta[k];
            }
    }
    return CLMATH_OK;
}

clmath_status row_results_take(struct row_results *results, const struct shape *shape,
                               const struct launch *launch, int64_t first, struct queue *queue,
                               clmath_error *err) {
    const struct planes *planes = &launch->pass.planes;
    const int64_t skipped = MAX(results->first - first, 0);
    const struct overlap overlap = { launch,
                                     queue,
                                     skipped,
                                     launch->pass.rows - skipped,
                                     first + skipped - results->first,
                                     shape->predictors };
    CLMATH_TRY(take(&overlap, planes->pointwise, results->pointwise, 1, err));
    CLMATH_TRY(take(&overlap, planes->d_eta, results->d_alpha, 1, err));
    CLMATH_TRY(take(&overlap, planes->d_y, results->d_y, !results->repeats_y, err));
    for (int i = 0; i < MAX_PARAMETERS; i++)
        CLMATH_TRY(take(&overlap, planes->d_parameter[i], results->d_parameter[i], 1, err));
    if (results->eta)
        CLMATH_TRY(take_eta(&overlap, results, err));
    return results->d_x ? take_d_x(&overlap, shape, results, err) : CLMATH_OK;
}

void row_results_clear(struct row_results *results) {
    double *arrays[] = { results->pointwise,     results->eta, results->d_alpha,
                         results->d_x,           results->d_y, results->d_parameter[0],
                         results->d_parameter[1] };
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
    *results = (struct row_results){ 0 };
}
