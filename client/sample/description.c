#include "client/sample/description.h"

#include "client/cli/program.h"
#include "client/common/text.h"

#include <inttypes.h>
#include <stdarg.h>

#define HEADING "%-11s"

enum { MOST_PRIORS_OF_A_BLOCK = 12 };

void describe(const char *heading, const char *format, ...) {
    printf(HEADING, heading);
    va_list facts;
    va_start(facts, format);
    vprintf(format, facts);
    va_end(facts);
    putchar('\n');
}

static void describe_classes(clmath_response kind, const clmath_names *classes) {
    if (classes->count == 0)
        return;
    const size_t first = kind == CLMATH_RESPONSE_BINARY ? 0 : 1;
    printf(HEADING, "Classes");
    for (size_t c = 0; c < classes->count; c++)
        printf("%s%zu = %s", c > 0 ? ", " : "", first + c, text_line(classes->items[c]).text);
    puts(kind == CLMATH_RESPONSE_UNORDERED ? "; class 1 is fixed at zero" : "");
}

static void describe_term(const clmath_block *block, const clmath_term_labels *term) {
    printf(HEADING "%s", "Group term", block->name);
    if (term && term->slope)
        printf(" = (0 + %s | %s)", text_line(term->slope).text, text_line(term->group).text);
    else if (term)
        printf(" = (1 | %s)", text_line(term->group).text);
    printf(", %" PRId64 " level%s\n", block->shape[0], text_plural(block->shape[0]));
}

static void describe_terms(const clmath_model_info *model, const clmath_labels *labels) {
    for (size_t i = 0; i < model->block_count; i++) {
        const size_t t = (size_t)model->block_info[i]->term;
        if (model->block_info[i]->role == CLMATH_ROLE_GROUP)
            describe_term(&model->layout[i], t < labels->term_count ? &labels->terms[t] : NULL);
    }
}

void describe_model(const clmath_posterior_info *posterior, const clmath_labels *labels) {
    const clmath_model_info *info = posterior->model;
    warn_of_each(&labels->warnings);
    describe("Family", "%s", info->family);
    if (labels->formula)
        describe("Formula", "%s", text_line(labels->formula).text);
    for (size_t i = 0; i < labels->parameter_formulas.count; i++)
        describe("Formula", "%s", text_line(labels->parameter_formulas.items[i]).text);
    describe("Data", "%" PRId64 " row%s, %" PRId64 " column%s of predictors", posterior->rows,
             text_plural(posterior->rows), info->columns, text_plural(info->columns));
    describe_classes(info->response, &labels->classes);
    for (size_t f = 0; f < labels->factors.count; f++)
        describe("Reference", "%s = %s", text_line(labels->factors.items[f]).text,
                 text_line(labels->references.items[f]).text);
    describe_terms(info, labels);
    describe("Placement", "%s", clmath_placement_name(info->placement));
}

static void describe_prior(void *context, const char *prior, const char *label) {
    describe("Prior", label ? "%s  for %s" : "%s", prior, text_excerpt(label ? label : "").text);
}

void describe_sampling(const clmath_fit_info *fit) {
    const clmath_fit_opts *settings = fit->opts;
    clmath_posterior_priors(fit->posterior, MOST_PRIORS_OF_A_BLOCK, describe_prior, NULL);
    describe("Chains", "%d, with %d draw%s after a warm-up of %d", settings->chains,
             settings->draws, text_plural(settings->draws), settings->warmup);
    describe("Seed", "%" PRIu32, settings->seed);
}
