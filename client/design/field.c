#include "client/design/field.h"

#include "client/design/memory.h"
#include "client/design/terms.h"
#include "client/design/token.h"
#include "client/table/number.h"
#include "proto/wire.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct rules {
    size_t max_levels; /* 0: it has numbers only */
    bool keeps_numbers;
    bool may_mix;     /* numbers and text */
    bool is_declared; /* so that words such as "null" are levels too */
    bool is_response;
} rules_of[] = {
    [FIELD_NUMBER] = { 0 },
    [FIELD_SLOPE] = { 0 },
    [FIELD_PREDICTOR] = { TERMS_MAX_COLUMNS, .keeps_numbers = true },
    [FIELD_FACTOR] = { TERMS_MAX_COLUMNS, .may_mix = true, .is_declared = true },
    [FIELD_GROUP] = { CLMATH_MAX_DIM, .may_mix = true },
    [FIELD_DECLARED_GROUP] = { CLMATH_MAX_DIM, .may_mix = true, .is_declared = true },
    [FIELD_PAIR] = { CLMATH_MAX_DIM },
    [FIELD_BINARY] = { CLMATH_MAX_CLASSES, .keeps_numbers = true, .is_response = true },
    [FIELD_CLASS] = { CLMATH_MAX_CLASSES, .is_response = true },
    [FIELD_DECLARED_CLASS] = { CLMATH_MAX_CLASSES, .may_mix = true, .is_declared = true,
                               .is_response = true },
};

/* How programs write a missing value, and how people may. "None" is a common level. */
static const char *const always_missing[] = { "", "NA", "NaN", "nan", "#N/A", "<NA>", "NaT", NULL };
static const char *const likely_missing[] = { "n/a", "N/A", "na",     "null", "NULL",
                                              ".",   "?",   "\u00a0", NULL };

void field_clear(struct field *field) {
    free(field->name);
    dictionary_clear(&field->values);
    levels_clear(&field->levels);
}

struct sheet_place field_place(const struct field *field, int64_t line) {
    struct sheet_place place = sheet_place_at(line, field->column, field->name);
    if (line == NO_LINE)
        snprintf(place.text, sizeof place.text, "column '%s' of all ranks",
                 text_excerpt(field->name).text);
    return place;
}

static bool is_among(const char *cell, const char *const *words) {
    while (*words && strcmp(*words, cell) != 0)
        words++;
    return *words;
}

/* #REF!, #NAME? and SPSS's #NULL!, in any language, and what #N/A is in some. */
static bool is_spreadsheet_error(const char *cell) {
    static const char *const not_available[] = { "#NV", "#N/D", "#N/B", "#I/T", "#Н/Д", NULL };
    return *cell == '#' && (strchr("!?", cell[strlen(cell) - 1]) || is_among(cell, not_available));
}

static enum number_kind kind_of(const char *cell) {
    return number_parse(cell, strlen(cell), &(struct number){ 0 });
}

/* Amounts such as $1,200 or 12% count, so that they are refused rather than made levels. TRUE and
 * FALSE count in a predictor, and are classes of a response. */
static bool is_numeric(const struct field *field, const char *cell) {
    if (field->role == FIELD_PREDICTOR && kind_of(cell) == NUMBER_OK)
        return true;
    const char *rest = cell + (*cell == '-');
    const bool is_amount =
        rest[strspn(rest, "0123456789.,'\u2019 %$\u00a3\u00a5\u20ac\u20b9\u00a0\u202f")] == '\0';
    return strpbrk(cell, "0123456789") && (is_amount || kind_of(cell) != NUMBER_TEXT);
}

/* Adds to a refusal how such a cell can be taken as a level. */
static clmath_status advise(const struct field *field, clmath_error *err) {
    if (!err || field->role == FIELD_NUMBER)
        return CLMATH_E_DATA;
    const struct text_line name = token_spelling(field->name);
    if (field->role == FIELD_SLOPE)
        return clmath_fail(err, CLMATH_E_DATA,
                           "%s; a factor as a slope is not supported, but (1 | g:%s) gives each of "
                           "its levels an effect in each group g",
                           err->message, name.text);
    if (rules_of[field->role].is_response)
        return clmath_fail(err, CLMATH_E_DATA, "%s; if it is a class, list them all with --levels",
                           err->message);
    return clmath_fail(err, CLMATH_E_DATA, "%s; if it is a level, write factor(%s)", err->message,
                       name.text);
}

static clmath_status refuse_missing(const struct field *field, const struct record *row,
                                    clmath_error *err) {
    const char *cell = record_cell(row, field->column);
    const struct sheet_place place = field_place(field, record_cell_line(row, field->column));
    if (!*cell)
        return clmath_fail(err, CLMATH_E_DATA, "%s: the cell is empty, which is a missing value",
                           place.text);
    return clmath_fail(err, CLMATH_E_DATA, "%s: '%s' is a missing value", place.text, cell);
}

static clmath_status read_number(const struct field *field, struct cells *cells,
                                 const struct record *row, double *out, clmath_error *err) {
    if (cells_number(cells, row, field->column, out, err) == CLMATH_OK)
        return CLMATH_OK;
    const char *cell = record_cell(row, field->column);
    if (is_among(cell, always_missing))
        return refuse_missing(field, row, err);
    const bool is_text = kind_of(cell) != NUMBER_OK && kind_of(cell) != NUMBER_NOT_FINITE;
    const bool is_spoilt_slope = field->role == FIELD_SLOPE && field->first.is_numeric;
    return is_text && !is_spoilt_slope ? advise(field, err) : CLMATH_E_DATA;
}

/* It blames the text, whether that came first or the number did. */
static clmath_status refuse_mixture(const struct field *field, const struct record *row,
                                    clmath_error *err) {
    const struct text_excerpt texts[] = { field->first.text,
                                          text_excerpt(record_cell(row, field->column)) };
    const int64_t lines[] = { field->first.line, record_cell_line(row, field->column) };
    const bool text = field->first.is_numeric, number = !text;
    clmath_describe(err, CLMATH_E_DATA, "%s: '%s' is not a number, unlike '%s' on line %" PRId64,
                    field_place(field, lines[text]).text, texts[text].text, texts[number].text,
                    lines[number]);
    return advise(field, err);
}

static clmath_status check_new_level(const struct field *field, const struct record *row,
                                     clmath_error *err) {
    const struct rules *rules = &rules_of[field->role];
    const char *cell = record_cell(row, field->column);
    if (is_among(cell, always_missing))
        return refuse_missing(field, row, err);
    if (!rules->is_declared && (is_among(cell, likely_missing) || is_spreadsheet_error(cell))) {
        refuse_missing(field, row, err);
        return advise(field, err);
    }
    if (!text_is_utf8(cell))
        return clmath_fail(
            err, CLMATH_E_DATA, "%s: '%s' is not UTF-8 text; save the file as \"CSV UTF-8\"",
            field_place(field, record_cell_line(row, field->column)).text, text_excerpt(cell).text);
    if (!rules->may_mix && is_numeric(field, cell) != field->first.is_numeric)
        return refuse_mixture(field, row, err);
    return CLMATH_OK;
}

static clmath_status encode(struct field *field, const struct record *row, const void *key,
                            size_t size, double *out, clmath_error *err) {
    const struct rules *rules = &rules_of[field->role];
    size_t code;
    CLMATH_TRY(dictionary_add(&field->values, key, size, &code, err));
    *out = (double)code;
    if (code < rules->max_levels)
        return CLMATH_OK;
    const bool is_in_x = rules->max_levels == TERMS_MAX_COLUMNS;
    return clmath_fail(err, CLMATH_E_LIMIT, "%s: it has more %s than the limit of %zu%s",
                       field_place(field, row->line).text,
                       rules->is_response ? "classes" : "levels", rules->max_levels,
                       is_in_x ? "; leave an id out, as in . - id, or make it a group: (1 | id)"
                               : "");
}

static clmath_status read_level(struct field *field, const struct record *row, double *out,
                                clmath_error *err) {
    const size_t known = field->values.count;
    CLMATH_TRY(encode(field, row, record_cell(row, field->column),
                      record_cell_length(row, field->column) + 1, out, err));
    return field->values.count > known ? check_new_level(field, row, err) : CLMATH_OK;
}

static void set_first_cell(struct field *field, struct first_cell first) {
    const struct rules *rules = &rules_of[field->role];
    field->first = first;
    field->has_levels = rules->max_levels > 0 && !(rules->keeps_numbers && first.is_numeric);
}

static void note_first_cell(struct field *field, const struct record *row) {
    const char *cell = record_cell(row, field->column);
    set_first_cell(field, (struct first_cell){ record_cell_line(row, field->column),
                                               is_numeric(field, cell), text_excerpt(cell) });
}

clmath_status field_follow(struct field *field, const struct first_cell *theirs, int their_rank,
                           clmath_error *err) {
    const struct rules *rules = &rules_of[field->role];
    if (!field->first.line)
        set_first_cell(field, (struct first_cell){ NO_LINE, theirs->is_numeric, theirs->text });
    if (rules->max_levels == 0 || rules->may_mix || field->role == FIELD_PAIR ||
        field->first.is_numeric == theirs->is_numeric)
        return CLMATH_OK;
    clmath_describe(err, CLMATH_E_DATA, "%s: '%s' is %s number, unlike '%s' on rank %d",
                    field_place(field, field->first.line).text, field->first.text.text,
                    field->first.is_numeric ? "a" : "not a", theirs->text.text, their_rank);
    return advise(field, err);
}

clmath_status field_read(struct field *field, struct cells *cells, const struct record *row,
                         double *values, size_t index, clmath_error *err) {
    if (!field->first.line)
        note_first_cell(field, row);
    if (!field->has_levels)
        return read_number(field, cells, row, &values[index], err);
    if (field->role != FIELD_PAIR)
        return read_level(field, row, &values[index], err);
    const double pair[] = { values[field->parts[0]], values[field->parts[1]] };
    return encode(field, row, pair, sizeof pair, &values[index], err);
}
