#include "client/ctl/arguments.h"

#include "client/ctl/commands.h"
#include "client/table/layout.h"
#include "client/table/text.h"
#include "proto/error.h"

#include <csv.h>
#include <getopt.h>
#include <string.h>

/* What getopt_long returns for an operand, and for the first of our options. */
enum { OPERAND = 1, FIRST_OPTION = 256 };

const struct option_row option_rows[OPTION_COUNT] = {
    [OPTION_COLUMNS] = { "columns", "A,B,C", "these columns, in this order: names, else numbers" },
    [OPTION_KEY] = { "key", "NAME", "the variable to take from a JSON file" },
    [OPTION_REPLACE] = { "replace", NULL, "take over the name if it is in use" },
    [OPTION_SHARE] = { "share", NULL, "let other users read the matrix" },
    [OPTION_HEADER] = { "header", "LINE", "the line of a CSV file's header, or 'none'" },
    [OPTION_SEPARATOR] = { "separator", "CHAR", "what separates its cells: a character, or 'tab'" },
    [OPTION_DECIMAL] = { "decimal", "CHAR", "its decimal mark: '.' or ','" },
    [OPTION_FORCE] = { "force", NULL, "also end the models that use the matrix" },
    [OPTION_JSON] = { "json", NULL, "print JSON" },
    [OPTION_SOCKET] = { "socket", "PATH", "default: $CLMATH_SOCKET, the user's, the system's" },
    [OPTION_HELP] = { "help", NULL, "show this help" },
    [OPTION_VERSION] = { "version", NULL, "show the version" },
};

static clmath_status refuse_unknown_option(const char *word, clmath_error *err) {
    struct text_nearest nearest = { .wanted = word + strspn(word, "-") };
    for (size_t id = 0; id < OPTION_COUNT; id++)
        text_nearest_offer(&nearest, option_rows[id].name);
    return clmath_fail(err, CLMATH_E_INVALID, "unknown option '%s'; the nearest is --%s",
                       text_excerpt(word).text, nearest.name.text);
}

static clmath_status add_operand(struct arguments *arguments, const char *word, clmath_error *err) {
    if (!arguments->command)
        return command_find(word, &arguments->command, err);
    arguments->operands[arguments->operand_count++] = word;
    return CLMATH_OK;
}

static clmath_status set_option(struct arguments *arguments, int id, const char *value,
                                clmath_error *err) {
    if (value && arguments->options[id])
        return clmath_fail(err, CLMATH_E_INVALID, "--%s is given twice", option_rows[id].name);
    arguments->options[id] = value ? value : "";
    return CLMATH_OK;
}

/* `word` is the one that getopt_long has just read. */
static clmath_status take_word(struct arguments *arguments, int code, const char *word,
                               clmath_error *err) {
    if (code == OPERAND)
        return add_operand(arguments, word, err);
    if (code == 'h')
        return set_option(arguments, OPTION_HELP, NULL, err);
    if (code >= FIRST_OPTION)
        return set_option(arguments, code - FIRST_OPTION, optarg, err);
    if (optopt < FIRST_OPTION)
        return refuse_unknown_option(word, err);
    return clmath_fail(err, CLMATH_E_INVALID, "--%s %s", option_rows[optopt - FIRST_OPTION].name,
                       code == ':' ? "needs a value" : "takes no value");
}

static clmath_status take_words(struct arguments *arguments, int argc, char **argv,
                                clmath_error *err) {
    struct option options[OPTION_COUNT + 1] = { 0 };
    for (int id = 0; id < OPTION_COUNT; id++)
        options[id] =
            (struct option){ .name = option_rows[id].name,
                             .has_arg = option_rows[id].value ? required_argument : no_argument,
                             .val = FIRST_OPTION + id };
    for (;;) {
        const char *word = argv[optind];
        const int code = getopt_long(argc, argv, "-:h", options, NULL);
        if (code == -1)
            break;
        CLMATH_TRY(take_word(arguments, code, word, err));
    }
    for (int i = optind; i < argc; i++)
        CLMATH_TRY(add_operand(arguments, argv[i], err));
    return CLMATH_OK;
}

static clmath_status check_command(const struct arguments *arguments, clmath_error *err) {
    const struct command *command = arguments->command;
    if (!command)
        return clmath_fail(err, CLMATH_E_INVALID, "a command is needed");
    for (int id = 0; id < OPTION_COUNT; id++)
        if (arguments->options[id] && !((command->options | COMMON_OPTIONS) & OPTION_BIT(id)))
            return clmath_fail(err, CLMATH_E_INVALID, "%s has no option --%s", command->name,
                               option_rows[id].name);
    if (arguments->operand_count < command->least_operands)
        return clmath_fail(err, CLMATH_E_INVALID, "%s needs %s", command->name, command->operands);
    if (arguments->operand_count > command->most_operands)
        return clmath_fail(err, CLMATH_E_INVALID, "%s has no use for '%s'", command->name,
                           text_excerpt(arguments->operands[command->most_operands]).text);
    return CLMATH_OK;
}

static void on_column_name(void *text, size_t length, void *context) {
    struct arguments *arguments = context;
    arguments->column_names[arguments->table.column_count++] = strndup(text, length);
}

/* The list is a line of CSV, so a name with a comma goes in quotes. */
static clmath_status parse_columns(struct arguments *arguments, const char *list,
                                   clmath_error *err) {
    arguments->column_names = calloc(strlen(list) + 1, sizeof *arguments->column_names);
    if (!arguments->column_names)
        return clmath_fail(err, CLMATH_E_NO_MEMORY, "no memory for --columns");
    arguments->table.columns = (const char *const *)arguments->column_names;
    struct csv_parser parser;
    csv_init(&parser, 0);
    csv_parse(&parser, list, strlen(list), on_column_name, NULL, arguments);
    csv_fini(&parser, on_column_name, NULL, arguments);
    csv_free(&parser);

    bool all_named = arguments->table.column_count > 0;
    for (size_t i = 0; i < arguments->table.column_count; i++)
        all_named &= arguments->column_names[i] && *arguments->column_names[i];
    if (!all_named)
        return clmath_fail(err, CLMATH_E_INVALID, "--columns has an empty name");
    return CLMATH_OK;
}

static clmath_status parse_header(const char *text, int64_t *line, clmath_error *err) {
    char *end;
    const bool none = strcmp(text, "none") == 0;
    *line = none ? LAYOUT_NO_HEADER : strtoll(text, &end, 10);
    if (!none && (*line < 1 || *end))
        return clmath_fail(err, CLMATH_E_INVALID, "--header takes a line number from 1, or 'none'");
    return CLMATH_OK;
}

static clmath_status parse_separator(const char *text, char *separator, clmath_error *err) {
    if (strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0)
        text = "\t";
    if (strlen(text) != 1 || strchr("\"\r\n", *text))
        return clmath_fail(err, CLMATH_E_INVALID,
                           "--separator takes one ASCII character other than a quote, or 'tab'");
    *separator = *text;
    return CLMATH_OK;
}

static clmath_status parse_decimal(const char *text, char *mark, clmath_error *err) {
    if (strcmp(text, ".") != 0 && strcmp(text, ",") != 0)
        return clmath_fail(err, CLMATH_E_INVALID, "--decimal takes '.' or ','");
    *mark = *text;
    return CLMATH_OK;
}

static clmath_status parse_table_options(struct arguments *arguments, clmath_error *err) {
    const char *const *given = arguments->options;
    struct table_options *table = &arguments->table;
    table->key = given[OPTION_KEY];
    if (given[OPTION_COLUMNS])
        CLMATH_TRY(parse_columns(arguments, given[OPTION_COLUMNS], err));
    if (given[OPTION_HEADER])
        CLMATH_TRY(parse_header(given[OPTION_HEADER], &table->header_line, err));
    if (given[OPTION_SEPARATOR])
        CLMATH_TRY(parse_separator(given[OPTION_SEPARATOR], &table->separator, err));
    if (given[OPTION_DECIMAL])
        CLMATH_TRY(parse_decimal(given[OPTION_DECIMAL], &table->decimal_mark, err));
    return CLMATH_OK;
}

clmath_status arguments_parse(struct arguments *arguments, int argc, char **argv,
                              clmath_error *err) {
    *arguments = (struct arguments){ .operands = calloc((size_t)argc, sizeof(const char *)) };
    if (!arguments->operands)
        return clmath_fail(err, CLMATH_E_NO_MEMORY, "no memory for the arguments");
    CLMATH_TRY(take_words(arguments, argc, argv, err));
    if (arguments->options[OPTION_HELP] || arguments->options[OPTION_VERSION])
        return CLMATH_OK;
    CLMATH_TRY(check_command(arguments, err));
    return parse_table_options(arguments, err);
}

void arguments_clear(struct arguments *arguments) {
    for (size_t i = 0; i < arguments->table.column_count; i++)
        free(arguments->column_names[i]);
    free(arguments->column_names);
    free(arguments->operands);
}
