#include "client/sample/levels.h"

#include <math.h>

static double gain_at(const struct levels *levels, struct levels_scales scales) {
    return exp(levels->power * (scales.log_spread - levels->log_spread));
}

void levels_to_values(const struct levels *levels, struct levels_scales scales, const double *z,
                      double *u) {
    const double gain = gain_at(levels, scales), prior = exp(-2 * scales.log_sd);
    for (size_t j = 0; j < levels->count; j++) {
        const double variance = 1 / (gain * levels->information[j] + prior);
        u[j] = gain * levels->pull[j] * variance + sqrt(variance) * z[j];
    }
}

double levels_pull_back(const struct levels *levels, struct levels_scales scales, const double *z,
                        const double *d_u, double *d_z, struct levels_scales *d_scales) {
    const double gain = gain_at(levels, scales), prior = exp(-2 * scales.log_sd);
    double lp = 0, d_log_sd = 0, d_log_gain = 0;
    for (size_t j = 0; j < levels->count; j++) {
        const double information = gain * levels->information[j];
        const double variance = 1 / (information + prior), sd = sqrt(variance);
        const double mean = gain * levels->pull[j] * variance, u = mean + sd * z[j];
        lp += (log(variance * prior) - u * u * prior) / 2;

        const double slope = d_u[j] - u * prior;
        const double d_precision = -variance * (slope * (mean + sd * z[j] / 2) + 0.5);
        d_z[j] = slope * sd;
        d_log_sd += prior * (u * u - 2 * d_precision) - 1;
        d_log_gain += d_precision * information + slope * mean;
    }
    *d_scales = (struct levels_scales){ d_log_sd, levels->power * d_log_gain };
    return lp;
}

void levels_anchor(struct levels *levels, struct levels_scales scales, const double *u) {
    const double prior = exp(-2 * scales.log_sd);
    levels->log_spread = scales.log_spread;
    for (size_t j = 0; j < levels->count; j++)
        levels->pull[j] = u[j] * (levels->information[j] + prior);
}
