#include "client/cli/options.h"

#include "client/common/text.h"
#include "proto/macros.h"
#include "proto/memory.h"

#include <csv.h>
#include <getopt.h>
#include <inttypes.h>
#include <string.h>

/* What getopt_long returns for an operand, and for the first of our options. */
enum { OPERAND = 1, FIRST_OPTION = 256 };

enum { HELP_INDENT = 24 };

static const struct option_row shared_rows[OPTION_OWN] = {
    [OPTION_FAMILY] = { "family", "FAMILY",
                        "one of those that 'clmath-ctl families' lists,\n"
                        "such as normal_id or bernoulli_logit" },
    [OPTION_FAMILY_FILE] = { "family-file", "FILE",
                             "in place of --family, a definition of your own" },
    [OPTION_DATA] = { "data", "FILE", "a CSV file, or - for standard input" },
    [OPTION_FORMULA] = { "formula", "TEXT",
                         "such as 'y | cens(e) ~ a + b*c + offset(d) + (1 | g)'.\n"
                         "Repeat it for a parameter, as in 'sigma ~ a'",
                         .repeatable = true },
    [OPTION_X] = { "x", "NAME", "a resident matrix of predictors" },
    [OPTION_Y] = { "y", "NAME", "a resident response" },
    [OPTION_TRIALS] = { "trials", "COLUMN", "the binomial's trials; with --x, a resident vector" },
    [OPTION_WEIGHTS] = { "weights", "COLUMN", "each row's weight; with --x, a resident vector" },
    [OPTION_LEVELS] = { "levels", "A,B,C", "the response's classes, in order" },
    [OPTION_HEADER] = { "header", "LINE", "the line of a CSV file's header, or 'none'" },
    [OPTION_SEPARATOR] = { "separator", "CHAR", "what separates its cells: a character, or 'tab'" },
    [OPTION_DECIMAL] = { "decimal", "CHAR", "its decimal mark: '.' or ','" },
    [OPTION_THOUSANDS] = { "thousands", "CHAR", "what separates thousands in its numbers" },
    [OPTION_ENCODING] = { "encoding", "NAME", "such as windows-1252 or utf-16; default: UTF-8" },
    [OPTION_DROP_INCOMPLETE] = { "drop-incomplete", NULL,
                                 "leave out rows that lack a value that is used" },
    [OPTION_KEEP_LAST_ROWS] = { "keep-last-rows", NULL,
                                "they are data, though they look like totals" },
    [OPTION_PLACEMENT] = { "placement", "WHERE",
                           "auto, device or host, for gradients; default: auto" },
    [OPTION_SOCKET] = { "socket", "PATH", "default: $CLMATH_SOCKET, the user's, the system's" },
    [OPTION_HELP] = { "help", NULL, "show this help" },
    [OPTION_VERSION] = { "version", NULL, "show the version" },
};

static const struct option_row *row_of(const struct option_table *table, int id) {
    return id < OPTION_OWN ? &shared_rows[id] : &table->rows[id];
}

static clmath_status words_add(struct words *words, const char *text, size_t length,
                               clmath_error *err) {
    const char **items = reallocarray(words->items, words->count + 2, sizeof *items);
    if (items)
        words->items = items;
    CLMATH_TRY(ALLOCATED(items && (items[words->count] = strndup(text, length)), err));
    items[++words->count] = NULL;
    return CLMATH_OK;
}

bool words_have(const struct words *words, const char *word) {
    for (size_t i = 0; i < words->count; i++)
        if (strcmp(words->items[i], word) == 0)
            return true;
    return false;
}

clmath_status words_include(struct words *words, const char *word, clmath_error *err) {
    return words_have(words, word) ? CLMATH_OK : words_add(words, word, strlen(word), err);
}

void words_clear(struct words *words) {
    for (size_t i = 0; i < words->count; i++)
        free((void *)words->items[i]);
    free(words->items);
}

static clmath_status refuse_unknown(const struct option_table *table, const char *word,
                                    clmath_error *err) {
    struct text_nearest nearest = { .wanted = word + strspn(word, "-") };
    struct text_nearest completion = nearest;
    for (int id = 0; id < table->count; id++) {
        const char *name = row_of(table, id)->name;
        text_nearest_offer(text_starts_with(name, nearest.wanted) ? &completion : &nearest, name);
    }
    return clmath_fail(err, CLMATH_E_INVALID, "unknown option '%s'; the nearest is --%s",
                       text_excerpt(word).text,
                       completion.found ? completion.name.text : nearest.name.text);
}

static clmath_status set_option(struct options *options, int id, const char *value,
                                clmath_error *err) {
    const struct option_row *row = row_of(options->table, id);
    if (value && row->repeatable)
        CLMATH_TRY(words_add(&options->lists[id], value, strlen(value), err));
    else if (value && options->given[id])
        return clmath_fail(err, CLMATH_E_INVALID, "--%s is given twice", row->name);
    options->given[id] = value ? value : "";
    return CLMATH_OK;
}

/* `word` is the one that getopt_long has just read. */
static clmath_status take_word(struct options *options, int code, const char *word,
                               clmath_error *err) {
    if (code == OPERAND)
        return words_add(&options->operands, word, strlen(word), err);
    if (code == 'h')
        return set_option(options, OPTION_HELP, NULL, err);
    if (code >= FIRST_OPTION)
        return set_option(options, code - FIRST_OPTION, optarg, err);
    if (optopt < FIRST_OPTION)
        return refuse_unknown(options->table, word, err);
    return clmath_fail(err, CLMATH_E_INVALID, "--%s %s",
                       row_of(options->table, optopt - FIRST_OPTION)->name,
                       code == ':' ? "needs a value" : "takes no value");
}

clmath_status options_parse(struct options *options, const struct option_table *table, int argc,
                            char **argv, clmath_error *err) {
    *options = (struct options){ .table = table };
    struct option known[OPTION_LIMIT + 1] = { 0 };
    for (int id = 0; id < table->count; id++) {
        const struct option_row *row = row_of(table, id);
        known[id] = (struct option){ .name = row->name,
                                     .has_arg = row->value ? required_argument : no_argument,
                                     .val = FIRST_OPTION + id };
    }
    for (;;) {
        const char *word = argv[optind];
        const int code = getopt_long(argc, argv, "-:h", known, NULL);
        if (code == -1)
            break;
        CLMATH_TRY(take_word(options, code, word, err));
    }
    for (int i = optind; i < argc; i++)
        CLMATH_TRY(take_word(options, OPERAND, argv[i], err));
    return CLMATH_OK;
}

void options_clear(struct options *options) {
    for (int id = 0; id < OPTION_LIMIT; id++)
        words_clear(&options->lists[id]);
    words_clear(&options->operands);
}

const char *options_first_given(const struct options *options, option_set set) {
    for (int id = 0; id < options->table->count; id++)
        if (options->given[id] && (set & OPTION_BIT(id)))
            return row_of(options->table, id)->name;
    return NULL;
}

clmath_status options_whole(const struct options *options, int id, int64_t least, int64_t most,
                            int64_t *out, clmath_error *err) {
    const char *text = options->given[id];
    if (!text)
        return CLMATH_OK;
    char *end;
    const int64_t value = strtoll(text, &end, 10);
    if (end == text || *end || value < least || value > most)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                           row_of(options->table, id)->name, least, most, text_excerpt(text).text);
    *out = value;
    return CLMATH_OK;
}

clmath_status options_fraction(const struct options *options, int id, double *out,
                               clmath_error *err) {
    const char *text = options->given[id];
    if (!text)
        return CLMATH_OK;
    char *end;
    const double value = strtod(text, &end);
    if (*end || !(value > 0 && value < 1))
        return clmath_fail(err, CLMATH_E_INVALID,
                           "--%s takes a number above 0 and below 1, not '%s'",
                           row_of(options->table, id)->name, text_excerpt(text).text);
    *out = value;
    return CLMATH_OK;
}

clmath_status options_seconds(const struct options *options, int id, double *out,
                              clmath_error *err) {
    const char *text = options->given[id];
    if (!text)
        return CLMATH_OK;
    char *end;
    const double value = strtod(text, &end);
    if (end == text || *end || !(value >= 0))
        return clmath_fail(err, CLMATH_E_INVALID, "--%s takes a number of seconds, not '%s'",
                           row_of(options->table, id)->name, text_excerpt(text).text);
    *out = value;
    return CLMATH_OK;
}

struct splitting {
    struct words *words;
    bool any_empty;
    clmath_status status;
    clmath_error *err;
};

static void on_cell(void *text, size_t length, void *context) {
    struct splitting *splitting = context;
    splitting->any_empty |= length == 0;
    if (length > 0 && splitting->status == CLMATH_OK)
        splitting->status = words_add(splitting->words, text, length, splitting->err);
}

clmath_status options_split(struct options *options, int id, clmath_error *err) {
    const char *list = options->given[id];
    if (!list)
        return CLMATH_OK;
    struct splitting splitting = { .words = &options->lists[id], .err = err };
    struct csv_parser parser;
    csv_init(&parser, 0);
    csv_parse(&parser, list, strlen(list), on_cell, NULL, &splitting);
    csv_fini(&parser, on_cell, NULL, &splitting);
    csv_free(&parser);
    CLMATH_TRY(splitting.status);
    if (splitting.any_empty || splitting.words->count == 0)
        return clmath_fail(err, CLMATH_E_INVALID, "--%s has an empty name",
                           row_of(options->table, id)->name);
    return CLMATH_OK;
}

void options_print_entry(const char *prefix, const char *name, const char *value,
                         const char *help) {
    const int width =
        printf("  %s%s%s%s", prefix, name, value && *value ? " " : "", value ? value : "");
    printf("%*s", MAX(HELP_INDENT - width, 2), "");
    for (const char *end; (end = strchr(help, '\n')); help = end + 1)
        printf("%.*s\n%*s", (int)(end - help), help, HELP_INDENT, "");
    printf("%s\n", help);
}

void options_print(const struct option_table *table, option_set set) {
    for (int id = 0; id < table->count; id++) {
        const struct option_row *row = row_of(table, id);
        if (set & OPTION_BIT(id))
            options_print_entry("--", row->name, row->value, row->help);
    }
}
