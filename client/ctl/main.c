/* clmath-ctl: the daemon's matrices and models from the shell. It reaches the daemon only through
 * the public client library. The arguments are checked, and the help printed, from two tables. */
#include "client/cli/model_options.h"
#include "client/cli/program.h"
#include "client/common/text.h"
#include "client/ctl/commands.h"
#include "proto/macros.h"
#include "proto/memory.h"

#include <stdio.h>
#include <string.h>

static const struct option_row rows[OPTION_COUNT] = {
    [OPTION_COLUMNS] = { "columns", "A,B,C", "these columns, in this order: names, else numbers" },
    [OPTION_KEY] = { "key", "NAME", "the variable to take from a JSON file" },
    [OPTION_REPLACE] = { "replace", NULL, "take over the name if it is in use" },
    [OPTION_SHARE] = { "share", NULL, "let other users use it, as USER/NAME" },
    [OPTION_FILE] = { "file", "FILE", "read the lines from here; - is standard input" },
    [OPTION_KEEP] = { "keep", "A,B,C", "store these results" },
    [OPTION_PRINT] = { "print", "A,B,C", "print these results" },
    [OPTION_GRAD] = { "grad", "A,B,C", "print the last line's value, and its gradient by these" },
    [OPTION_RETURN] = { "return", "A,B,C", "further results for a call to give" },
    [OPTION_STAN_DATA] = { "stan-data", "FILE", "write its number and sizes, for Stan" },
    [OPTION_FORCE] = { "force", NULL, "also end the runs, models and programs that use it" },
    [OPTION_MODELS] = { "models", NULL, "only models" },
    [OPTION_PROGRAMS] = { "programs", NULL, "only programs" },
    [OPTION_TRANS_A] = { "trans-a", "N|T|C", "A as it is, transposed, or also conjugated" },
    [OPTION_TRANS_B] = { "trans-b", "N|T|C", "the same for B" },
    [OPTION_JSON] = { "json", NULL, "print JSON" },
    [OPTION_PROMETHEUS] = { "prometheus", NULL, "print metrics in Prometheus's text format" },
};

static const struct option_table ctl_options = { rows, OPTION_COUNT };

struct command {
    const char *name;
    const char *operands; /* as the help shows them */
    size_t least_operands, most_operands;
    option_set options; /* beyond COMMON_OPTIONS */
    const char *summary, *details;
    command_reader *read; /* may be NULL */
    command_function *run;
    bool needs_no_daemon; /* its client is NULL */
};

#define LINES_HELP                                                                                 \
    "A line is NAME = EXPRESSION, or a bare expression, of resident matrices, numbers,\n"          \
    "[1, 2], [[1, 2], [3, 4]], Stan's operators + - * .* ' and its functions, such as\n"           \
    "cholesky_decompose. Unusual names go in `backquotes`, and # starts a comment.\n"

static const struct command commands[] = {
    { .name = "upload",
      .operands = "NAME FILE",
      .least_operands = 2,
      .most_operands = 2,
      .options = OPTION_BIT(OPTION_COLUMNS) | OPTION_BIT(OPTION_KEY) | OPTION_BIT(OPTION_REPLACE) |
                 OPTION_BIT(OPTION_SHARE) | TABLE_OPTIONS,
      .summary = "Store a CSV, .npy, Stan JSON or Matrix Market file.",
      .details = "FILE may be a pipe, or - for standard input. A CSV file's header, separator and\n"
                 "decimal mark are found from its contents, unless you name them. If any value\n"
                 "that is used is missing or is not a finite number, nothing is stored.\n"
                 "Matrix Market's coordinates give a sparse matrix, which can be a model's --x.\n"
                 "\n"
                 "Examples:\n"
                 "  clmath-ctl upload x survey.csv --columns age,income\n"
                 "  clmath-ctl upload y data.json --key y\n"
                 "  clmath-ctl upload x words.mtx.gz\n"
                 "  zcat big.csv.gz | clmath-ctl upload x - --replace\n",
      .read = read_upload,
      .run = run_upload },
    { .name = "download",
      .operands = "NAME [FILE]",
      .least_operands = 1,
      .most_operands = 2,
      .summary = "Print a matrix as CSV, or save it.",
      .details = "FILE is written as NumPy's format if it ends in .npy, as Stan's JSON if it ends\n"
                 "in .json, as Matrix Market's coordinates if it ends in .mtx, and otherwise as\n"
                 "CSV without a header. Each holds the same doubles. An existing file is replaced\n"
                 "only once the download is complete.\n",
      .run = run_download },
    { .name = "families",
      .operands = "",
      .options = OPTION_RANGE(OPTION_FAMILY, OPTION_FAMILY_FILE) | OPTION_BIT(OPTION_JSON),
      .summary = "Show the families, or check a definition.",
      .details = "Each has its kind of response, its parameters and its further data. Data in\n"
                 "[brackets] are optional. --json also gives links and bounds.\n",
      .read = read_families,
      .run = run_families },
    { .name = "model",
      .operands = "NAME [MODEL]",
      .least_operands = 1,
      .most_operands = 1,
      .options = MODEL_OPTIONS | OPTION_BIT(OPTION_PLACEMENT) | OPTION_BIT(OPTION_STAN_DATA) |
                 OPTION_BIT(OPTION_REPLACE) | OPTION_BIT(OPTION_SHARE) | OPTION_BIT(OPTION_JSON),
      .summary = "Bind a model, which lasts until it is evicted.",
      .details =
          MODEL_HELP "Without MODEL, it shows the one that has this name. --replace also lets\n"
                     "--stan-data overwrite a file that holds something else. --json prints its\n"
                     "number and the names of all its columns and classes.\n"
                     "\n"
                     "Example:\n"
                     "  clmath-ctl model votes --family bernoulli_logit --data poll.csv \\\n"
                     "      --formula 'vote ~ age + (1 | state)' --stan-data votes.json\n",
      .read = read_model,
      .run = run_model },
    { .name = "multiply",
      .operands = "A B RESULT",
      .least_operands = 3,
      .most_operands = 3,
      .options = OPTION_BIT(OPTION_TRANS_A) | OPTION_BIT(OPTION_TRANS_B),
      .summary = "Multiply stacks of matrices in .npy files.",
      .details = "A and B are real or complex, of any size, and have the shape (count, rows,\n"
                 "columns). A single matrix serves every product. RESULT is a .npy file, which\n"
                 "appears only once it is complete.\n"
                 "\n"
                 "Example:\n"
                 "  clmath-ctl multiply a.npy b.npy c.npy --trans-a C\n",
      .read = read_multiply,
      .run = run_multiply },
    { .name = "run",
      .operands = "[LINES]",
      .most_operands = SIZE_MAX,
      .options = OPTION_RANGE(OPTION_FILE, OPTION_GRAD) | OPTION_BIT(OPTION_REPLACE) |
                 OPTION_BIT(OPTION_SHARE),
      .summary = "Compute with matrices on the device.",
      .details = LINES_HELP
      "Without LINES or --file, they come from standard input. A bare expression is\n"
      "printed. Named results are stored, unless --keep, --print or --grad is given.\n"
      "\n"
      "Examples:\n"
      "  clmath-ctl run 'L = cholesky_decompose(add_diag(K, 0.1))'\n"
      "  clmath-ctl run \"r = y - X * [0.5, 2]; r' * r\" --keep r\n"
      "  clmath-ctl run 's = 2; sum(exp(s * X))' --grad s\n",
      .read = read_run,
      .run = run_run },
    { .name = "program",
      .operands = "NAME [LINES]",
      .least_operands = 1,
      .most_operands = SIZE_MAX,
      .options = OPTION_BIT(OPTION_FILE) | OPTION_BIT(OPTION_RETURN) |
                 OPTION_BIT(OPTION_STAN_DATA) | OPTION_BIT(OPTION_REPLACE) |
                 OPTION_BIT(OPTION_SHARE),
      .summary = "Store a computation, to be called with parameters.",
      .details =
          LINES_HELP "Parameters are declared as in Stan: real a, b; vector[3] v; matrix[2, 3] M.\n"
                     "A call gives the last line's value and, if that is a number, its gradient.\n"
                     "Without LINES or --file, it shows the program that has this name.\n"
                     "\n"
                     "Example:\n"
                     "  clmath-ctl program gp --stan-data gp.json 'real sigma, rho, noise' \\\n"
                     "      'K = add_diag(gp_exp_quad_cov(x, sigma, rho), square(noise))' \\\n"
                     "      'lp = multi_normal_cholesky_lpdf(y | 0, cholesky_decompose(K))'\n",
      .read = read_program,
      .run = run_program },
    { .name = "list",
      .operands = "",
      .options = OPTION_BIT(OPTION_JSON) | OPTION_RANGE(OPTION_MODELS, OPTION_PROGRAMS),
      .summary = "Show the daemon's matrices, models and programs.",
      .details = "--json prints an array of the matrices, or of the models or programs if asked.\n",
      .run = run_list },
    { .name = "evict",
      .operands = "NAME...",
      .least_operands = 1,
      .most_operands = SIZE_MAX,
      .options = OPTION_BIT(OPTION_FORCE) | OPTION_RANGE(OPTION_MODELS, OPTION_PROGRAMS),
      .summary = "Remove matrices, or the names of models and programs.",
      .details = "A name that is unknown or in use is reported, and the others are still freed.\n"
                 "It means a matrix, else a model, else a program, unless an option says which.\n"
                 "A model or a program may also be given by its number. Runs that hold it go on,\n"
                 "and it ends with the last of them, unless --force ends them at once.\n",
      .run = run_evict },
    { .name = "status",
      .operands = "",
      .options = OPTION_RANGE(OPTION_JSON, OPTION_PROMETHEUS),
      .summary = "Show the device, its users and models, and the load.",
      .details = "The rates are those of the last 10 seconds. Memory is shown for every user, but\n"
                 "only your own models and the shared ones are listed.\n",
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

static clmath_status command_find(const char *name, const struct command **out, clmath_error *err) {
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
           "Manage the matrices, models and programs that clmathd keeps on its device.\n"
           "\n"
           "Commands:\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        options_print_entry("", commands[i].name, commands[i].operands, commands[i].summary);
    print_options(0);
    printf("\n"
           "'clmath-ctl COMMAND --help' shows a command's own options.\n" EXIT_STATUS_HELP);
}

static void command_print_help(const struct command *command) {
    printf("Usage: clmath-ctl %s%s%s [OPTION]...\n%s\n", command->name,
           *command->operands ? " " : "", command->operands, command->summary);
    printf("\n%s", command->details);
    print_options(command->options);
}

static clmath_status take_command(struct arguments *arguments, clmath_error *err) {
    const struct words *words = &arguments->options.operands;
    if (words->count == 0)
        return CLMATH_OK;
    arguments->operands = words->items + 1;
    arguments->operand_count = words->count - 1;
    return command_find(words->items[0], &arguments->command, err);
}

static clmath_status check_command(const struct arguments *arguments, clmath_error *err) {
    const struct command *command = arguments->command;
    if (!command)
        return clmath_fail(err, CLMATH_E_INVALID, "a command is needed");
    const char *stray =
        options_first_given(&arguments->options, ~(command->options | COMMON_OPTIONS));
    if (stray)
        return clmath_fail(err, CLMATH_E_INVALID, "%s has no option --%s", command->name, stray);
    if (arguments->operand_count < command->least_operands)
        return clmath_fail(err, CLMATH_E_INVALID, "%s needs %s", command->name, command->operands);
    if (arguments->operand_count > command->most_operands)
        return clmath_fail(err, CLMATH_E_INVALID, "%s has no use for '%s'", command->name,
                           text_excerpt(arguments->operands[command->most_operands]).text);
    const char *const *given = arguments->options.given;
    if (given[OPTION_MODELS] && given[OPTION_PROGRAMS])
        return clmath_fail(err, CLMATH_E_INVALID, "give either --models or --programs");
    if (given[OPTION_JSON] && given[OPTION_PROMETHEUS])
        return clmath_fail(err, CLMATH_E_INVALID, "give either --json or --prometheus");
    return CLMATH_OK;
}

/* Options may come before or after the command. A failure is wrong usage. */
static clmath_status arguments_parse(struct arguments *arguments, int argc, char **argv,
                                     clmath_error *err) {
    struct options *options = &arguments->options;
    const clmath_status parsed = options_parse(options, &ctl_options, argc, argv, err);
    /* Even after a failure, so that the complaint can point to the command's own help. */
    CLMATH_TRY(take_command(arguments, err));
    CLMATH_TRY(parsed);
    if (options->given[OPTION_HELP] || options->given[OPTION_VERSION])
        return CLMATH_OK;
    CLMATH_TRY(check_command(arguments, err));
    return arguments->command->read ? arguments->command->read(arguments, err) : CLMATH_OK;
}

static void arguments_clear(struct arguments *arguments) {
    options_clear(&arguments->options);
    script_freep(&arguments->script);
}

static clmath_status run_command(const struct arguments *arguments, clmath_error *err) {
    const char *path = arguments->options.given[OPTION_SOCKET];
    clmath_client *client = NULL;
    if (!arguments->command->needs_no_daemon)
        CLMATH_TRY(
            clmath_connect(CLMATH_OPTS(clmath_connect_opts, .socket_path = path), &client, err));
    const clmath_status status = arguments->command->run(client, arguments, err);
    clmath_close(client);
    return status;
}

static clmath_status run(const struct arguments *arguments, clmath_error *err) {
    if (arguments->options.given[OPTION_HELP] && arguments->command)
        command_print_help(arguments->command);
    else if (arguments->options.given[OPTION_HELP])
        print_overview();
    else if (arguments->options.given[OPTION_VERSION])
        program_print_version();
    else
        CLMATH_TRY(run_command(arguments, err));
    return CLMATH_OK;
}

int main(int argc, char **argv) {
    program_start("clmath-ctl");
    clmath_error err;
    CLMATH_CLEANUP(arguments_clear) struct arguments arguments = { 0 };
    if (arguments_parse(&arguments, argc, argv, &err) != CLMATH_OK)
        return program_refuse(arguments.command ? arguments.command->name : NULL, &err);
    return program_finish(run(&arguments, &err), &err);
}
