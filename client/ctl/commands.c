#include "client/ctl/commands.h"

#include "client/cli/model_options.h"
#include "client/cli/program.h"
#include "client/table/text.h"
#include "proto/error.h"
#include "proto/macros.h"

#include <stdio.h>
#include <string.h>

static const struct command commands[] = {
    { .name = "upload",
      .operands = "NAME FILE",
      .least_operands = 2,
      .most_operands = 2,
      .options = OPTION_BIT(OPTION_COLUMNS) | OPTION_BIT(OPTION_KEY) | OPTION_BIT(OPTION_REPLACE) |
                 OPTION_BIT(OPTION_SHARE) | TABLE_OPTIONS,
      .summary = "Store a CSV, .npy or Stan JSON file as a matrix.",
      .details = "FILE may be a pipe, or - for standard input. A CSV file's header, separator and\n"
                 "decimal mark are found from its contents, unless you name them. If any value\n"
                 "that is used is missing or is not a finite number, nothing is stored.\n"
                 "\n"
                 "Examples:\n"
                 "  clmath-ctl upload x survey.csv --columns age,income\n"
                 "  clmath-ctl upload y data.json --key y\n"
                 "  zcat big.csv.gz | clmath-ctl upload x - --replace\n",
      .read = read_upload,
      .run = run_upload },
    { .name = "download",
      .operands = "NAME [FILE]",
      .least_operands = 1,
      .most_operands = 2,
      .summary = "Print a matrix as CSV, or save it.",
      .details = "FILE is written as NumPy's format if it ends in .npy, as Stan's JSON if it ends\n"
                 "in .json, and otherwise as CSV without a header. Each holds the same doubles.\n"
                 "An existing file is replaced only once the download is complete.\n",
      .run = run_download },
    { .name = "model",
      .operands = "NAME [MODEL]",
      .least_operands = 1,
      .most_operands = 1,
      .options = MODEL_OPTIONS | OPTION_BIT(OPTION_STAN_DATA) | OPTION_BIT(OPTION_REPLACE),
      .summary = "Bind a model, which lasts until it is evicted.",
      .details =
          MODEL_HELP "Without MODEL, it shows the one that has this name. --replace also lets\n"
                     "--stan-data overwrite a file that holds something else.\n"
                     "\n"
                     "Example:\n"
                     "  clmath-ctl model votes --family bernoulli_logit --data poll.csv \\\n"
                     "      --formula 'vote ~ age + (1 | state)' --stan-data votes.json\n",
      .read = read_model,
      .run = run_model },
    { .name = "list",
      .operands = "",
      .options = OPTION_BIT(OPTION_JSON) | OPTION_BIT(OPTION_MODELS),
      .summary = "Show the matrices and models that the daemon holds.",
      .details = "--json prints an array of the matrices or, with --models, of the models.\n",
      .run = run_list },
    { .name = "evict",
      .operands = "NAME...",
      .least_operands = 1,
      .most_operands = SIZE_MAX,
      .options = OPTION_BIT(OPTION_FORCE) | OPTION_BIT(OPTION_MODELS),
      .summary = "Free matrices, or end models.",
      .details =
          "A name that is unknown or in use is reported, and the others are still freed.\n"
          "One that a matrix and a model both have means the matrix, unless with --models.\n",
      .run = run_evict },
    { .name = "status",
      .operands = "",
      .options = OPTION_BIT(OPTION_JSON),
      .summary = "Show the daemon's device, memory and counters.",
      .run = run_status },
    { .name = "stan-flags",
      .operands = "",
      .options = OPTION_BIT(OPTION_JSON),
      .summary = "Print the settings that build a Stan program.",
      .details = "They go in CmdStan's make/local, or on make's command line. With --json they\n"
                 "are the arguments for CmdStanPy or CmdStanR.\n"
                 "\n"
                 "Example:\n"
                 "  make -C \"$CMDSTAN\" $(clmath-ctl stan-flags) \"$PWD/votes\"\n",
      .run = run_stan_flags,
      .needs_no_daemon = true },
};

clmath_status command_find(const char *name, const struct command **out, clmath_error *err) {
    struct text_nearest nearest = { .wanted = name };
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(commands[i].name, name) == 0) {
            *out = &commands[i];
            return CLMATH_OK;
        }
        text_nearest_offer(&nearest, commands[i].name);
    }
    return clmath_fail(err, CLMATH_E_INVALID, "unknown command '%s'; the nearest is %s",
                       text_excerpt(name).text, nearest.name.text);
}

static void print_options(option_set own) {
    printf("\nOptions:\n");
    options_print(&ctl_options, own);
    options_print(&ctl_options, COMMON_OPTIONS);
}

static void print_overview(void) {
    printf("Usage: clmath-ctl COMMAND [OPTION]...\n"
           "Manage the matrices and models that clmathd keeps on its device.\n"
           "\n"
           "Commands:\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        options_print_entry("", commands[i].name, commands[i].operands, commands[i].summary);
    print_options(0);
    printf("\n"
           "'clmath-ctl COMMAND --help' shows a command's own options.\n" EXIT_STATUS_HELP);
}

void command_print_help(const struct command *command) {
    if (!command) {
        print_overview();
        return;
    }
    printf("Usage: clmath-ctl %s%s%s [OPTION]...\n%s\n", command->name,
           *command->operands ? " " : "", command->operands, command->summary);
    if (command->details)
        printf("\n%s", command->details);
    print_options(command->options);
}
