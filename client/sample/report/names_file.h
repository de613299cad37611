/* names.json: what the numbered columns stand for. */
#pragma once

#include "client/sample/report/catalogue.h"
#include "client/sample/report/report.h"

clmath_status names_file_write(const struct report_options *run, const struct catalogue *catalogue,
                               clmath_error *err);
