#include "client/sample/report/estimates.h"

#include "client/sample/report/autocovariance.h"
#include "client/sample/report/ranks.h"

#include <math.h>
#include <stdlib.h>

static const size_t NOWHERE = SIZE_MAX;

/* Chains are split in halves, which leave out the middle draw of an odd number. */
struct estimator {
    size_t length, count;             /* draws in a chain, and in all */
    size_t halves, half, split_count; /* their number, their length and the product */
    struct ranked *sorted, *spare;
    double *scores;
    double *series; /* the halves, transformed for the statistic at hand */
    struct autocovariance *autocovariance;
};

struct estimator *estimator_new(struct extent extent) {
    struct estimator *it = calloc(1, sizeof *it);
    if (!it)
        return NULL;
    it->length = extent.length;
    it->count = extent.chains * it->length;
    it->halves = 2 * (size_t)extent.chains;
    it->half = it->length / 2;
    it->split_count = it->halves * it->half;
    it->sorted = calloc(it->count, sizeof *it->sorted);
    it->spare = calloc(it->count, sizeof *it->spare);
    it->series = calloc(it->count, sizeof *it->series);
    it->scores = ranks_new_scores(it->split_count);
    it->autocovariance = autocovariance_new(it->half);
    if (it->sorted && it->spare && it->series && it->scores && it->autocovariance)
        return it;
    estimator_freep(&it);
    return NULL;
}

void estimator_freep(struct estimator **estimator) {
    struct estimator *it = *estimator;
    if (!it)
        return;
    free(it->sorted);
    free(it->spare);
    free(it->series);
    free(it->scores);
    autocovariance_free(it->autocovariance);
    free(it);
}

/* Subtracts the mean, which it returns. Equal values give exact zeros. */
static double centre(double *values, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i] - values[0];
    const double mean = values[0] + sum / (double)count;
    for (size_t i = 0; i < count; i++)
        values[i] -= mean;
    return mean;
}

static double sum_of_squares(const double *values, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i] * values[i];
    return sum;
}

struct variances {
    double within, pooled;
};

/* Leaves each half centred. */
static struct variances analyse_series(const struct estimator *it) {
    double grand_mean = 0, between = 0;
    for (size_t i = 0; i < it->halves; i++) {
        const double mean = centre(it->series + i * it->half, it->half);
        const double change = mean - grand_mean;
        grand_mean += change / (double)(i + 1);
        between += change * (mean - grand_mean);
    }
    const double squares = sum_of_squares(it->series, it->split_count);
    return (struct variances){
        .within = squares / (double)(it->split_count - it->halves),
        .pooled = squares / (double)it->split_count + between / (double)(it->halves - 1),
    };
}

static double rhat(struct variances variances) {
    return sqrt(variances.pooled / variances.within);
}

static double correlation(const struct estimator *it, struct variances variances, size_t lag) {
    return 1 - (variances.within - autocovariance_at(it->autocovariance, lag)) / variances.pooled;
}

/* Geyer's initial monotone sequence: it sums pairs of correlations while they are positive. */
static double effective_size(const struct estimator *it, struct variances variances) {
    const double count = (double)it->split_count;
    if (variances.pooled == 0)
        return count;
    autocovariance_start(it->autocovariance, it->series, it->halves);
    double even = 1, odd = correlation(it, variances, 1);
    double sum = 0, pair = INFINITY;
    for (size_t lag = 2; lag + 2 < it->half && even + odd > 0; lag += 2) {
        pair = fmin(pair, even + odd);
        sum += pair;
        even = correlation(it, variances, lag);
        odd = correlation(it, variances, lag + 1);
    }
    /* Half a pair more steadies the estimate for antithetic chains, as does the bound. */
    const double last = even > 0 || even + odd >= 0 ? even : 0;
    return count / fmax(2 * sum - 1 + last, 1 / log10(count));
}

static double quantile_effective_size(const struct estimator *it, double quantile) {
    for (size_t i = 0; i < it->split_count; i++)
        it->series[it->sorted[i].place] = it->sorted[i].value <= quantile;
    return effective_size(it, analyse_series(it));
}

static void diagnose(const struct estimator *it, struct estimates *out) {
    for (size_t i = 0, kept = 0; i < it->count; i++)
        if (it->sorted[i].place != NOWHERE)
            it->sorted[kept++] = it->sorted[i];

    ranks_normalise(it->sorted, it->split_count, it->scores, it->series);
    const struct variances bulk = analyse_series(it);
    out->ess_bulk = effective_size(it, bulk);

    ranks_fold(it->sorted, it->split_count, it->spare);
    ranks_normalise(it->spare, it->split_count, it->scores, it->series);
    out->rhat = fmax(rhat(bulk), rhat(analyse_series(it)));

    const double lower_tail = quantile_effective_size(it, out->q5);
    out->ess_tail = fmin(lower_tail, quantile_effective_size(it, out->q95));
}

static void sort(const struct estimator *it, const double *values) {
    const bool is_odd = it->length % 2;
    size_t place = 0;
    for (size_t first = 0; first < it->count; first += it->length)
        for (size_t i = 0; i < it->length; i++)
            it->sorted[first + i] =
                (struct ranked){ values[first + i], is_odd && i == it->half ? NOWHERE : place++ };
    ranks_sort(it->sorted, it->spare, it->count);
}

/* In units of the range, so that no square overflows or vanishes. */
static void find_moments(const struct estimator *it, const double *values, struct estimates *out) {
    const double unit = out->most > out->least ? out->most - out->least : 1;
    for (size_t i = 0; i < it->count; i++)
        it->series[i] = (values[i] - out->median) / unit;
    out->mean = out->median + unit * centre(it->series, it->count);
    out->sd = unit * sqrt(sum_of_squares(it->series, it->count) / (double)(it->count - 1));
}

struct estimates estimator_run(struct estimator *estimator, const double *values) {
    const struct ranked *sorted = estimator->sorted;
    const size_t count = estimator->count;
    sort(estimator, values);
    struct estimates out = {
        .least = sorted[0].value,
        .q5 = ranks_quantile(sorted, count, 0.05),
        .q25 = ranks_quantile(sorted, count, 0.25),
        .median = ranks_quantile(sorted, count, 0.5),
        .q75 = ranks_quantile(sorted, count, 0.75),
        .q95 = ranks_quantile(sorted, count, 0.95),
        .most = sorted[count - 1].value,
        .rhat = NAN,
        .ess_bulk = NAN,
        .ess_tail = NAN,
    };
    find_moments(estimator, values, &out);
    if (estimator->length >= FEWEST_TO_DIAGNOSE)
        diagnose(estimator, &out);
    return out;
}
