/* A run of the sampler, under a progress bar, that feeds a report. */
#pragma once

#include "client/sample/report/report.h"

/* As sampler_run. `stop` is that of a sampler_observer. */
clmath_status watch_run(const struct likelihood *likelihood, const struct priors *priors,
                        const struct sampler_settings *settings, struct report *report,
                        const volatile sig_atomic_t *stop, clmath_error *err);
