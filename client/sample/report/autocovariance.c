#include "client/sample/report/autocovariance.h"

#include <complex.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { DIRECT_LAGS = 32 };

struct autocovariance {
    size_t length;
    size_t size; /* a power of two, with room for zeros that keep lags from wrapping round */
    double complex *roots, *signal;
    double *power;

    const double *series;
    size_t count;
    bool has_all_lags; /* in `signal` */
};

struct autocovariance *autocovariance_new(size_t length) {
    size_t size = 2;
    while (size < 2 * length)
        size *= 2;
    struct autocovariance *plan = malloc(sizeof *plan);
    if (!plan)
        return NULL;
    *plan = (struct autocovariance){ .length = length,
                                     .size = size,
                                     .roots = calloc(size / 2, sizeof *plan->roots),
                                     .signal = calloc(size, sizeof *plan->signal),
                                     .power = calloc(size, sizeof *plan->power) };
    if (!plan->roots || !plan->signal || !plan->power) {
        autocovariance_free(plan);
        return NULL;
    }
    for (size_t i = 0; i < size / 2; i++)
        plan->roots[i] = cexp(-2 * M_PI * I * (double)i / (double)size);
    return plan;
}

void autocovariance_free(struct autocovariance *plan) {
    if (!plan)
        return;
    free(plan->roots);
    free(plan->signal);
    free(plan->power);
    free(plan);
}

/* This leaves the frequencies in bit-reversed order, which is how transform_back takes them. */
static void transform(const struct autocovariance *plan) {
    double complex *const end = plan->signal + plan->size;
    for (size_t half = plan->size / 2, stride = 1; half > 0; half /= 2, stride *= 2)
        for (double complex *block = plan->signal; block < end; block += 2 * half)
            for (size_t i = 0; i < half; i++) {
                const double complex a = block[i], b = block[i + half];
                block[i] = a + b;
                block[i + half] = (a - b) * plan->roots[i * stride];
            }
}

static void transform_back(const struct autocovariance *plan) {
    double complex *const end = plan->signal + plan->size;
    for (size_t half = 1, stride = plan->size / 2; stride > 0; half *= 2, stride /= 2)
        for (double complex *block = plan->signal; block < end; block += 2 * half)
            for (size_t i = 0; i < half; i++) {
                const double complex a = block[i];
                const double complex b = block[i + half] * conj(plan->roots[i * stride]);
                block[i] = a + b;
                block[i + half] = a - b;
            }
}

static void sum_all_lags(struct autocovariance *plan) {
    const size_t length = plan->length, size = plan->size;
    const double *const end = plan->series + plan->count * length;
    double complex *signal = plan->signal;
    memset(plan->power, 0, size * sizeof *plan->power);

    /* The real part of the autocovariance of a + ib is the sum of those of a and b. */
    for (const double *pair = plan->series; pair < end; pair += 2 * length) {
        for (size_t i = 0; i < size; i++)
            signal[i] = i < length ? pair[i] + I * pair[length + i] : 0;
        transform(plan);
        for (size_t i = 0; i < size; i++)
            plan->power[i] += creal(signal[i] * conj(signal[i]));
    }
    for (size_t i = 0; i < size; i++)
        signal[i] = plan->power[i] / (double)size;
    transform_back(plan);
    plan->has_all_lags = true;
}

static double sum_one_lag(const struct autocovariance *plan, size_t lag) {
    const size_t length = plan->length;
    double sum = 0;
    for (const double *a = plan->series; a < plan->series + plan->count * length; a += 2 * length) {
        const double *b = a + length;
        for (size_t i = lag; i < length; i++)
            sum += a[i] * a[i - lag] + b[i] * b[i - lag];
    }
    return sum;
}

void autocovariance_start(struct autocovariance *plan, const double *series, size_t count) {
    plan->series = series;
    plan->count = count;
    plan->has_all_lags = false;
}

double autocovariance_at(struct autocovariance *plan, size_t lag) {
    if (lag >= DIRECT_LAGS && !plan->has_all_lags)
        sum_all_lags(plan);
    const double sum = plan->has_all_lags ? creal(plan->signal[lag]) : sum_one_lag(plan, lag);
    return sum / (double)(plan->count * plan->length);
}
