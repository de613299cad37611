#include "client/sample/report/autocovariance.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct autocovariance {
    size_t length;
    size_t size; /* a power of two, with room for zeros that keep lags from wrapping round */
    double complex *roots, *signal;
    double *power;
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

const double *autocovariance_mean(struct autocovariance *plan, const double *series, size_t count) {
    const size_t length = plan->length, size = plan->size;
    double complex *signal = plan->signal;
    memset(plan->power, 0, size * sizeof *plan->power);

    /* The real part of the autocovariance of a + ib is the sum of those of a and b. */
    for (const double *pair = series; pair < series + count * length; pair += 2 * length) {
        for (size_t i = 0; i < size; i++)
            signal[i] = i < length ? pair[i] + I * pair[length + i] : 0;
        transform(plan);
        for (size_t i = 0; i < size; i++)
            plan->power[i] += creal(signal[i] * conj(signal[i]));
    }
    for (size_t i = 0; i < size; i++)
        signal[i] = plan->power[i];
    transform_back(plan);
    for (size_t lag = 0; lag < length; lag++)
        plan->power[lag] = creal(signal[lag]) / ((double)size * (double)(count * length));
    return plan->power;
}
