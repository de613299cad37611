#include "client/sample/levels.h"

#include <math.h>
#include <stdbool.h>

void levels_reset(struct levels *levels) {
    for (size_t j = 0; j < levels->count; j++)
        levels->information[j] = levels->pull[j] = 0;
    levels->power = 0;
    levels->knee = levels->bend = 1;
}

static double softplus(double t) {
    return fmax(t, 0) + log1p(exp(-fabs(t)));
}

static double sd_at(const struct levels *levels, struct levels_scales scales) {
    return levels->knee * expm1(levels->bend * softplus(scales.t));
}

static double gain_at(const struct levels *levels, struct levels_scales scales) {
    return exp(levels->power * (scales.log_spread - levels->log_spread));
}

double levels_to_values(const struct levels *levels, struct levels_scales scales, const double *z,
                        double *u) {
    const double gain = gain_at(levels, scales), sd = sd_at(levels, scales), prior = 1 / (sd * sd);
    for (size_t j = 0; j < levels->count; j++) {
        const double variance = 1 / (gain * levels->information[j] + prior);
        u[j] = gain * levels->pull[j] * variance + sqrt(variance) * z[j];
    }
    return sd;
}

double levels_pull_back(const struct levels *levels, struct levels_scales scales, const double *z,
                        const double *d_u, double d_sd, double *d_z,
                        struct levels_scales *d_scales) {
    const double gain = gain_at(levels, scales), sd = sd_at(levels, scales), prior = 1 / (sd * sd);
    double lp = 0, d_log_sd = 0, d_log_gain = 0;
    for (size_t j = 0; j < levels->count; j++) {
        const double information = gain * levels->information[j];
        const double variance = 1 / (information + prior), width = sqrt(variance);
        const double mean = gain * levels->pull[j] * variance, u = mean + width * z[j];
        lp += (log(variance * prior) - u * u * prior) / 2;

        const double slope = d_u[j] - u * prior;
        const double d_precision = -variance * (slope * (mean + width * z[j] / 2) + 0.5);
        d_z[j] = slope * width;
        d_log_sd += prior * (u * u - 2 * d_precision) - 1;
        d_log_gain += d_precision * information + slope * mean;
    }

    /* The sd grows with t at the rate (knee + sd) bend logistic(t). */
    const double logistic = exp(-softplus(-scales.t)), rate = levels->bend * logistic;
    d_scales->t = (d_sd + d_log_sd / sd) * (levels->knee + sd) * rate + rate + (1 - logistic);
    d_scales->log_spread = levels->power * d_log_gain;
    return lp + log((levels->knee + sd) * rate);
}

double levels_anchor(struct levels *levels, const double *u, double sd, double log_spread) {
    double sum = 0, squares = 0;
    for (size_t j = 0; j < levels->count; j++) {
        levels->pull[j] = u[j] * (levels->information[j] + 1 / (sd * sd));
        sum += levels->information[j];
        squares += levels->information[j] * levels->information[j];
    }
    levels->log_spread = log_spread;
    /* A move of the intercept is made up for by all u together. Where that takes z further than its
     * own spread does, a width that followed the family's spread would bend this long ridge. */
    const double count = (double)levels->count, ridge = sum * sd * sd / count;
    levels->power *= fmin(2 * count / ridge, 1);
    /* The data cannot tell an sd below squares^(-1/4) from 0. The tail starts at half of that. */
    const bool is_informed = isnormal(squares);
    levels->knee = is_informed ? sqrt(sum / squares) : 1;
    levels->bend = is_informed ? pow(squares, -0.25) / 2 / levels->knee : 1;

    const double softened = log1p(sd / levels->knee) / levels->bend;
    return softened + log(-expm1(-softened));
}
