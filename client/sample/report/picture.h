/* summary.svg: an interval and the chains' traces for each parameter, on a scale of its own. Its
 * size is bounded, whatever the numbers of parameters, chains and draws. */
#pragma once

#include "client/sample/report/report.h"
#include "client/sample/report/summary.h"

clmath_status picture_write(const struct report_options *run, const struct summary *summary,
                            clmath_error *err);
