#include "client/cli/model_options.h"

#include "client/common/text.h"
#include "proto/error.h"

#include <stdlib.h>
#include <string.h>

#define FILE_OPTIONS                                                                               \
    (OPTION_RANGE(OPTION_DATA, OPTION_FORMULA) | OPTION_BIT(OPTION_LEVELS) | TABLE_OPTIONS)
#define RESIDENT_OPTIONS OPTION_RANGE(OPTION_X, OPTION_Y)

static clmath_status parse_header(const char *text, int64_t *line, clmath_error *err) {
    char *end;
    const bool none = strcmp(text, "none") == 0;
    *line = none ? TABLE_NO_HEADER : strtoll(text, &end, 10);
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

static clmath_status parse_thousands(const char *text, struct table_options *table,
                                     clmath_error *err) {
    if (strlen(text) != 1 || !strchr(",.' _", *text) || *text == table->decimal_mark)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "--thousands takes a comma, a point, an apostrophe, a space or '_', and "
                           "not the decimal mark");
    table->thousands = *text;
    return CLMATH_OK;
}

clmath_status table_options_read(const struct options *options, struct table_options *table,
                                 clmath_error *err) {
    const char *const *given = options->given;
    if (given[OPTION_HEADER])
        CLMATH_TRY(parse_header(given[OPTION_HEADER], &table->header_line, err));
    if (given[OPTION_SEPARATOR])
        CLMATH_TRY(parse_separator(given[OPTION_SEPARATOR], &table->separator, err));
    if (given[OPTION_DECIMAL])
        CLMATH_TRY(parse_decimal(given[OPTION_DECIMAL], &table->decimal_mark, err));
    if (given[OPTION_THOUSANDS])
        CLMATH_TRY(parse_thousands(given[OPTION_THOUSANDS], table, err));
    table->encoding = given[OPTION_ENCODING];
    table->drop_incomplete = given[OPTION_DROP_INCOMPLETE];
    table->keep_last_rows = given[OPTION_KEEP_LAST_ROWS];
    return CLMATH_OK;
}

static clmath_status check_source(const struct options *options, clmath_error *err) {
    const char *const *given = options->given;
    const char *of_file = options_first_given(options, FILE_OPTIONS);
    const char *resident = options_first_given(options, RESIDENT_OPTIONS);
    if (of_file && resident)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "--%s is for a file and --%s for resident matrices; give only one kind",
                           of_file, resident);
    if (resident && !(given[OPTION_X] && given[OPTION_Y]))
        return clmath_fail(err, CLMATH_E_INVALID, "--%s needs --%s", resident,
                           given[OPTION_X] ? "y" : "x");
    if (of_file && !(given[OPTION_DATA] && given[OPTION_FORMULA]))
        return clmath_fail(err, CLMATH_E_INVALID, "--%s needs --%s", of_file,
                           given[OPTION_DATA] ? "formula" : "data");
    return CLMATH_OK;
}

clmath_status model_options_placement(const struct options *options, clmath_placement *out,
                                      clmath_error *err) {
    const char *given = options->given[OPTION_PLACEMENT];
    for (*out = CLMATH_PLACEMENT_AUTO; clmath_placement_name(*out); ++*out)
        if (!given || strcmp(given, clmath_placement_name(*out)) == 0)
            return CLMATH_OK;
    return clmath_fail(err, CLMATH_E_INVALID, "--placement takes auto, device or host, not '%s'",
                       text_excerpt(given).text);
}

clmath_status model_options_read(struct options *options, struct model_spec *spec,
                                 clmath_error *err) {
    const char *const *given = options->given;
    CLMATH_TRY(check_source(options, err));
    CLMATH_TRY(options_split(options, OPTION_LEVELS, err));
    const struct words *formulas = &options->lists[OPTION_FORMULA];
    *spec = (struct model_spec){ .family = given[OPTION_FAMILY],
                                 .data = given[OPTION_DATA],
                                 .formula = formulas->count > 0 ? formulas->items[0] : NULL,
                                 .family_file = given[OPTION_FAMILY_FILE],
                                 .x = given[OPTION_X],
                                 .y = given[OPTION_Y],
                                 .trials = given[OPTION_TRIALS],
                                 .weights = given[OPTION_WEIGHTS],
                                 .levels = options->lists[OPTION_LEVELS].items,
                                 .level_count = options->lists[OPTION_LEVELS].count };
    if (formulas->count > 1)
        spec->parameter_formulas = (clmath_names){ formulas->items + 1, formulas->count - 1 };
    CLMATH_TRY(table_options_read(options, &spec->table, err));
    CLMATH_TRY(model_options_placement(options, &spec->placement, err));
    return model_spec_check(spec, err);
}
