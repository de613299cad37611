/* The text of CmdStan's files, as far as its readers look. None of it is the user's text, since
 * readers search the comments for words such as "fixed_param". */
#pragma once

#include "client/sample/report/catalogue.h"
#include "client/sample/report/report.h"

/* What a chain's files say besides its draws. */
struct chain_facts {
    const struct report_options *run;
    const struct catalogue *catalogue;
    int chain;
    int length; /* the draws that readers will find */
    double step_size;
    double *inverse_metric;
    size_t dim;
    double warmup_seconds, sampling_seconds;
};

/* All that precedes the draws. Its size is the same for every `length`. */
void cmdstan_print_head(const struct chain_facts *facts, FILE *stream);

void cmdstan_print_draw(const struct chain_facts *facts, const struct draw *draw, FILE *stream);

/* What follows them, with `surplus` further draws as comments. */
void cmdstan_print_foot(const struct chain_facts *facts, const struct draw *surplus, int count,
                        FILE *stream);

/* The two JSON files. CmdStanPy 2 reads these in place of the comments. */
void cmdstan_print_config(const struct chain_facts *facts, FILE *stream);
void cmdstan_print_metric(const struct chain_facts *facts, FILE *stream);
