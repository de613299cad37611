/* TABLE_OPTIONS: how to read a CSV file. */
#pragma once

#include "client/cli/options.h"
#include "client/table/table.h"

/* Sets the fields that were given, and leaves the others. */
clmath_status table_options_read(const struct options *options, struct table_options *table,
                                 clmath_error *err);
