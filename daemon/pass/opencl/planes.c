#include "daemon/pass/opencl/planes.h"

/* The rows that a launch and the results have in common. */
struct overlap {
    const struct pass *pass;
    struct buffer *by_row;
    struct queue *queue;
    int64_t skipped, rows; /* of the launch */
    int64_t place;         /* in the results */
    const double *theta;
};

static clmath_status receive(const struct overlap *overlap, int64_t plane, int predictor,
                             const double **values, clmath_error *err) {
    const int64_t offset = plane + predictor * overlap->pass->planes.rows + overlap->skipped;
    return queue_receive(overlap->queue, overlap->by_row, (size_t)offset * sizeof(double),
                         (size_t)overlap->rows * sizeof(double), (void **)values, err);
}

/* With a step of 0, the rows are summed. */
static clmath_status take(const struct overlap *overlap, int64_t plane, double *into, int64_t step,
                          clmath_error *err) {
    const double *values;
    if (!into)
        return CLMATH_OK;
    CLMATH_TRY(receive(overlap, plane, 0, &values, err));
    for (int64_t row = 0; row < overlap->rows; row++)
        into[(overlap->place + row) * step] += values[row];
    return CLMATH_OK;
}

static clmath_status take_eta(const struct overlap *overlap, int predictor,
                              struct row_results *results, clmath_error *err) {
    const double *values;
    CLMATH_TRY(receive(overlap, overlap->pass->planes.eta, predictor, &values, err));
    memcpy(results->eta + predictor * results->count + overlap->place, values,
           (size_t)overlap->rows * sizeof *values);
    return CLMATH_OK;
}

static clmath_status take_d_x(const struct overlap *overlap, const struct design *design,
                              int predictor, struct row_results *results, clmath_error *err) {
    const struct pass *pass = overlap->pass;
    const double *beta = overlap->theta + pass->beta_slot + (int64_t)predictor * pass->dense_slots;
    const double *d_eta;
    double sum = 0;
    CLMATH_TRY(receive(overlap, pass->planes.d_eta, predictor, &d_eta, err));
    for (int64_t row = 0; row < overlap->rows; row++)
        sum += d_eta[row];
    for (int64_t k = 0; k < pass->columns; k++) {
        const double coefficient = beta[matrix_place(design->blocks->matrix, k)];
        if (design->shape.repeats_x)
            results->d_x[k] += sum * coefficient;
        else
            for (int64_t row = 0; row < overlap->rows; row++)
                results->d_x[k * results->count + overlap->place + row] += d_eta[row] * coefficient;
    }
    return CLMATH_OK;
}

clmath_status planes_read(struct row_results *results, const struct design *design,
                          const struct pass *pass, struct buffer *by_row, int64_t first,
                          const double *slots, struct queue *queue, clmath_error *err) {
    const struct shape *shape = &design->shape;
    const struct planes *planes = &pass->planes;
    const int64_t skipped = MAX(results->first - first, 0);
    const struct overlap overlap = {
        pass, by_row, queue, skipped, pass->rows - skipped, first + skipped - results->first, slots
    };
    CLMATH_TRY(take(&overlap, planes->pointwise, results->pointwise, 1, err));
    CLMATH_TRY(take(&overlap, planes->d_eta, results->d_alpha, 1, err));
    CLMATH_TRY(take(&overlap, planes->d_y, results->d_y, !results->repeats_y, err));
    for (int i = 0; i < shape->family->parameter_count; i++)
        CLMATH_TRY(take(&overlap, planes->d_parameter + i * planes->size, results->d_parameter[i],
                        1, err));
    for (int c = 0; results->eta && c < shape->predictors; c++)
        CLMATH_TRY(take_eta(&overlap, c, results, err));
    for (int c = 0; results->d_x && c < shape->predictors; c++)
        CLMATH_TRY(take_d_x(&overlap, design, c, results, err));
    return CLMATH_OK;
}
