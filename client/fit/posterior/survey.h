/* Learns from the data what a family's description would tell: the sizes of its parameters. */
#pragma once

#include "client/fit/posterior/posterior.h"

/* Gives the parameters their centres and units, the priors their defaults, and the posterior a
 * start near its mode. */
clmath_status survey_run(struct posterior *posterior, clmath_error *err);
