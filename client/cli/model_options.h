/* The options that say how to read a file, and those that define a model: a family, and either a
 * file and a formula or resident matrices. */
#pragma once

#include "client/cli/model_spec.h"
#include "client/cli/options.h"

#define MODEL_HELP                                                                                 \
    "MODEL is (--family FAMILY | --family-file FILE), and either --data FILE with one\n"           \
    "or more of --formula TEXT, or --x NAME --y NAME.\n"

/* TABLE_OPTIONS. Leaves the fields that are no such option, and those of an absent one at zero. */
clmath_status table_options_read(const struct options *options, struct table_options *table,
                                 clmath_error *err);

/* MODEL_OPTIONS. Leaves the name, `replace` and `share` at zero. The spec points into the options.
 */
clmath_status model_options_read(struct options *options, struct model_spec *spec,
                                 clmath_error *err);

/* OPTION_PLACEMENT alone, for a model that is bound already. */
clmath_status model_options_placement(const struct options *options, clmath_placement *out,
                                      clmath_error *err);
