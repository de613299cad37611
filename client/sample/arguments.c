#include "client/sample/arguments.h"

#include "client/cli/model_options.h"
#include "client/cli/program.h"
#include "client/common/text.h"
#include "proto/error.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    OPTION_MODEL = OPTION_OWN,
    OPTION_PRIOR,
    OPTION_CHAINS,
    OPTION_WARMUP,
    OPTION_DRAWS,
    OPTION_SEED,
    OPTION_ADAPT_DELTA,
    OPTION_MAX_DEPTH,
    OPTION_OUTPUT,
    OPTION_REPLACE,
    OPTION_WAIT_FOR_RESTART,
    OPTION_COUNT,
};

static const clmath_fit_opts defaults = { sizeof defaults, .chains = 4,        .warmup = 1000,
                                          .draws = 1000,   .adapt_delta = 0.8, .max_depth = 10 };

static const struct option_row rows[OPTION_COUNT] = {
    [OPTION_MODEL] = { "model", "NAME", "in place of these, a model from 'clmath-ctl model'" },
    [OPTION_PRIOR] = { "prior", "BLOCK=PRIOR",
                       "such as 'beta=normal(0,2.5)'; repeatable. Also\n"
                       "student_t, cauchy, logistic, exponential, gamma,\n"
                       "inv_gamma, lognormal, beta, uniform and flat.\n"
                       "The defaults are scaled to the data, and printed",
                       .repeatable = true },
    [OPTION_CHAINS] = { "chains", "N", "default: 4" },
    [OPTION_WARMUP] = { "warmup", "N", "each chain's iterations of warm-up; default: 1000" },
    [OPTION_DRAWS] = { "draws", "N", "each chain's draws after that; default: 1000" },
    [OPTION_SEED] = { "seed", "N", "default: a random one, which is printed" },
    [OPTION_ADAPT_DELTA] = { "adapt-delta", "P", "the acceptance rate to aim for; default: 0.8" },
    [OPTION_MAX_DEPTH] = { "max-depth", "N", "the deepest tree, of 2^N steps; default: 10" },
    [OPTION_OUTPUT] = { "output", "DIR", "save a CmdStan CSV file for each chain, and a plot" },
    [OPTION_REPLACE] = { "replace", NULL, "overwrite earlier output there" },
    [OPTION_WAIT_FOR_RESTART] = { "wait-for-restart", "SECONDS",
                                  "if the daemon is lost, wait this long for a new\n"
                                  "one, and go on" },
};

static const struct option_table table = { rows, OPTION_COUNT };

static clmath_status read_model(struct arguments *arguments, clmath_error *err) {
    const char *described = options_first_given(&arguments->options, MODEL_OPTIONS);
    arguments->model = arguments->options.given[OPTION_MODEL];
    if (arguments->model && described)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "--model names a model that is complete, so --%s has no use", described);
    if (!arguments->model && !described)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "a model is needed: give --family, --data and --formula, or --model");
    if (described)
        return model_options_read(&arguments->options, &arguments->spec, err);
    return model_options_placement(&arguments->options, &arguments->spec.placement, err);
}

static clmath_status read_priors(struct arguments *arguments, clmath_error *err) {
    arguments->priors = arguments->options.lists[OPTION_PRIOR];
    for (size_t i = 0; i < arguments->priors.count; i++)
        CLMATH_TRY(clmath_prior_check(arguments->priors.items[i], err));
    return CLMATH_OK;
}

static clmath_status read_count(const struct options *options, int id, int least, int most,
                                int *count, clmath_error *err) {
    int64_t value = *count;
    CLMATH_TRY(options_whole(options, id, least, most, &value, err));
    *count = (int)value;
    return CLMATH_OK;
}

static clmath_status read_seed(const struct options *options, uint32_t *out, clmath_error *err) {
    if (!options->given[OPTION_SEED] && getentropy(out, sizeof *out) != 0)
        return clmath_fail(err, CLMATH_E_INVALID, "cannot pick a --seed: %s", strerror(errno));
    int64_t seed = *out & INT32_MAX; /* R has no larger integers */
    CLMATH_TRY(options_whole(options, OPTION_SEED, 0, UINT32_MAX, &seed, err));
    *out = (uint32_t)seed;
    return CLMATH_OK;
}

static clmath_status read_settings(const struct options *options, clmath_fit_opts *out,
                                   clmath_error *err) {
    *out = defaults;
    CLMATH_TRY(read_count(options, OPTION_CHAINS, 1, CLMATH_MOST_CHAINS, &out->chains, err));
    CLMATH_TRY(read_count(options, OPTION_WARMUP, 0, CLMATH_MOST_ITERATIONS, &out->warmup, err));
    CLMATH_TRY(read_count(options, OPTION_DRAWS, 1, CLMATH_MOST_ITERATIONS, &out->draws, err));
    CLMATH_TRY(read_count(options, OPTION_MAX_DEPTH, 1, CLMATH_MOST_DEPTH, &out->max_depth, err));
    CLMATH_TRY(options_fraction(options, OPTION_ADAPT_DELTA, &out->adapt_delta, err));
    return read_seed(options, &out->seed, err);
}

static clmath_status read_output(struct arguments *arguments, clmath_error *err) {
    arguments->folder = arguments->options.given[OPTION_OUTPUT];
    arguments->replace = arguments->options.given[OPTION_REPLACE];
    if (arguments->folder && !*arguments->folder)
        return clmath_fail(err, CLMATH_E_INVALID, "--output has an empty name");
    if (arguments->replace && !arguments->folder)
        return clmath_fail(err, CLMATH_E_INVALID, "--replace needs --output");
    return CLMATH_OK;
}

clmath_status arguments_parse(struct arguments *arguments, int argc, char **argv,
                              clmath_error *err) {
    *arguments = (struct arguments){ 0 };
    struct options *options = &arguments->options;
    CLMATH_TRY(options_parse(options, &table, argc, argv, err));
    arguments->help = options->given[OPTION_HELP];
    arguments->version = options->given[OPTION_VERSION];
    arguments->socket = options->given[OPTION_SOCKET];
    if (arguments->help || arguments->version)
        return CLMATH_OK;
    if (options->operands.count > 0)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "'%s' belongs to no option; a value with spaces goes in quotes",
                           text_excerpt(options->operands.items[0]).text);
    CLMATH_TRY(read_model(arguments, err));
    CLMATH_TRY(read_priors(arguments, err));
    CLMATH_TRY(read_settings(options, &arguments->settings, err));
    CLMATH_TRY(
        options_seconds(options, OPTION_WAIT_FOR_RESTART, &arguments->wait_for_restart, err));
    return read_output(arguments, err);
}

void arguments_clear(struct arguments *arguments) {
    options_clear(&arguments->options);
}

static void print_section(const char *heading, option_set set) {
    printf("\n%s:\n", heading);
    options_print(&table, set);
}

void arguments_print_help(void) {
    printf("Usage: clmath-sample (MODEL | --model NAME) [OPTION]...\n"
           "Sample the posterior of a generalised linear model, on clmathd's device.\n"
           "\n" MODEL_HELP);
    print_section("The model", MODEL_OPTIONS | OPTION_BIT(OPTION_MODEL));
    print_section("The daemon", OPTION_BIT(OPTION_PLACEMENT) | OPTION_BIT(OPTION_SOCKET) |
                                    OPTION_BIT(OPTION_WAIT_FOR_RESTART));
    print_section("Sampling", OPTION_RANGE(OPTION_PRIOR, OPTION_MAX_DEPTH));
    print_section("Output", OPTION_RANGE(OPTION_OUTPUT, OPTION_REPLACE));
    print_section("Other options", OPTION_RANGE(OPTION_HELP, OPTION_VERSION));
    printf("\n"
           "Example:\n"
           "  clmath-sample --family bernoulli_logit --data votes.csv \\\n"
           "      --formula 'vote ~ age + sex + (1 | region)' --output fit\n"
           "\n"
           "Ctrl-C keeps the draws so far, and counts as a failure.\n" EXIT_STATUS_HELP);
}
