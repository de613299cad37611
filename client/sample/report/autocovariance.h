/* The mean autocovariance of some series. The first lags, which are all that a chain that mixes
 * needs, are summed directly. The rest come from one Fourier transform. */
#pragma once

#include <stddef.h>

struct autocovariance;

/* For series of `length` values. NULL if memory is short. */
struct autocovariance *autocovariance_new(size_t length);
void autocovariance_free(struct autocovariance *plan);

/* Takes an even number of centred series, which lie one after another and have to stay. */
void autocovariance_start(struct autocovariance *plan, const double *series, size_t count);

double autocovariance_at(struct autocovariance *plan, size_t lag);
