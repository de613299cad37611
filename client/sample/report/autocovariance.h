/* Autocovariances at all lags by Fourier transform, so that a chain that is stuck costs no more
 * than one that mixes. */
#pragma once

#include <stddef.h>

struct autocovariance;

/* For series of `length` values. NULL if memory is short. */
struct autocovariance *autocovariance_new(size_t length);
void autocovariance_free(struct autocovariance *plan);

/* The mean over an even number of centred series, which lie one after another. The result has an
 * entry for each lag, and lasts until the next call. */
const double *autocovariance_mean(struct autocovariance *plan, const double *series, size_t count);
