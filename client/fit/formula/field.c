#include "client/fit/formula/field.h"

#include "client/fit/formula/formula.h"
#include "client/fit/formula/lookalikes.h"
#include "proto/wire.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

const struct field_rules field_rules[] = {
    [FIELD_NUMBER] = { "number", FOR_OPERAND },
    [FIELD_SLOPE] = { "slope", FOR_OPERAND },
    [FIELD_BOUND] = { "bound", FOR_OPERAND },
    [FIELD_CENSORING] = { "censoring", FOR_OPERAND },
    [FIELD_PREDICTOR] = { "predictor", FOR_X, .keeps_numbers = true },
    [FIELD_FACTOR] = { "factor", FOR_X, .may_mix = true, .is_declared = true },
    [FIELD_GROUP] = { "group", FOR_GROUP, .may_mix = true },
    [FIELD_DECLARED_GROUP] = { "declared group", FOR_GROUP, .may_mix = true, .is_declared = true },
    [FIELD_PAIR] = { "pair", FOR_GROUP, .may_mix = true, .is_declared = true },
    [FIELD_BINARY] = { "binary", FOR_CLASS, .keeps_numbers = true },
    [FIELD_CLASS] = { "class", FOR_CLASS },
    [FIELD_DECLARED_CLASS] = { "declared class", FOR_CLASS, .may_mix = true, .is_declared = true },
};

static const size_t most_levels[] = {
    [FOR_X] = CLMATH_MAX_COLUMNS, [FOR_GROUP] = CLMATH_MAX_DIM, [FOR_CLASS] = CLMATH_MAX_CLASSES
};

void field_clear(struct field *field) {
    dictionary_clear(&field->values);
    dictionary_clear(&field->numbers);
    dictionary_clear(&field->order);
}

struct text_line field_place(const struct field *field, int64_t line) {
    const struct text_excerpt name = text_excerpt(field->variable.name);
    struct text_line place;
    if (line == NO_LINE)
        snprintf(place.text, sizeof place.text, "column '%s' of all ranks", name.text);
    else
        snprintf(place.text, sizeof place.text, "%s %" PRId64 ", column %zu (%s)",
                 field->in_memory ? "row" : "line", line, field->column + 1, name.text);
    return place;
}

clmath_status field_advise(const struct field *field, clmath_error *err) {
    if (!err || (rules_of(field)->use == FOR_OPERAND && field->variable.role != FIELD_SLOPE))
        return CLMATH_E_DATA;
    const struct text_line name = formula_spelling(field->variable.name);
    if (field->variable.role == FIELD_SLOPE)
        return clmath_fail(err, CLMATH_E_DATA,
                           "%s; a factor as a slope is not supported, but (1 | g:%s) gives each of "
                           "its levels an effect in each group g",
                           err->message, name.text);
    if (rules_of(field)->use == FOR_CLASS)
        return clmath_fail(err, CLMATH_E_DATA, "%s; if it is a class, list them all with --levels",
                           err->message);
    return clmath_fail(err, CLMATH_E_DATA, "%s; if it is a level, write factor(%s)", err->message,
                       name.text);
}

clmath_status field_refuse_quantity(const struct field *field, size_t code, int64_t line,
                                    clmath_error *err) {
    clmath_describe(
        err, CLMATH_E_DATA, "%s: '%s' looks like %s", field_place(field, line).text,
        text_excerpt(dictionary_key(&field->values, code)).text,
        field->in_memory
            ? "a number or a date, but is text; give the column as numbers"
            : "a date, a time or an amount; write a plain number, or a date as 2024-01-31");
    return field_advise(field, err);
}

/* As in R, a logical predictor is a factor that has both its levels. */
clmath_status field_start(struct field *field, struct first_cell first, clmath_error *err) {
    const struct field_rules *rules = rules_of(field);
    const bool is_logical = field->variable.role == FIELD_PREDICTOR && first.form == FORM_LOGICAL;
    field->first = first;
    field->variable.form = first.form;
    field->has_codes =
        is_logical || (rules->use != FOR_OPERAND && !(rules->keeps_numbers && first.form));
    const clmath_names both = { (const char *[]){ "FALSE", "TRUE" }, 2 };
    return is_logical ? levels_index(both, "", &field->values, err) : CLMATH_OK;
}

/* Words and numbers do not mix, since None among numbers is a missing value. */
clmath_status field_check_censoring(const struct field *field, int64_t line, const char *text,
                                    double *value, clmath_error *err) {
    static const char *const words[] = { "left", "none", "right", "interval" };
    enum { LEFT = -1, INTERVAL = 2 };
    if (field_has_censoring_words(field)) {
        *value = NAN;
        for (int code = LEFT; code <= INTERVAL; code++)
            if (text_equal_in_any_case(text, words[code - LEFT]))
                *value = code;
    }
    if (fabs(*value) == 1 || *value == 0)
        return CLMATH_OK;
    return clmath_fail(err, CLMATH_E_DATA,
                       "%s: '%s' %s; cens() takes a column of -1, 0 and 1, of the words left, none "
                       "and right, or of FALSE and TRUE, where 1 and TRUE are right-censored",
                       field_place(field, line).text, text_excerpt(text).text,
                       *value == INTERVAL ? "is interval censoring, which is not supported"
                                          : "is not a code of censoring here");
}

clmath_status field_encode(struct field *field, int64_t line, const void *key, size_t size,
                           double *out, clmath_error *err) {
    const enum field_use use = rules_of(field)->use;
    size_t code, example = NO_CODE;
    CLMATH_TRY(dictionary_add(&field->values, key, size, &code, err));
    *out = (double)code;
    if (code < most_levels[use])
        return CLMATH_OK;
    if (field->variable.role == FIELD_PREDICTOR)
        CLMATH_TRY(lookalikes_find_quantity(&field->values, &example, err));
    if (example != NO_CODE)
        return field_refuse_quantity(field, code, line, err);
    return clmath_fail(
        err, CLMATH_E_LIMIT, "%s: it has more %s than the limit of %zu%s",
        field_place(field, line).text, use == FOR_CLASS ? "classes" : "levels", most_levels[use],
        use == FOR_X ? "; leave an id out, as in . - id, or make it a group: (1 | id)" : "");
}

/* ---- From codes to levels -------------------------------------------------------------------- */

/* Long ids would round to one double, and 1,000 with a stray mark would be taken for 1. */
bool level_number(const char *text, char mark, double *out) {
    struct number number;
    const bool is_number = number_parse(text, strlen(text), &number) == NUMBER_OK;
    *out = number.value + 0.0; /* no -0, since it may become a key */
    return is_number && (!number.mark || !mark || number.mark == mark) && fabs(*out) < 0x1p53;
}

clmath_status levels_index(clmath_names levels, const char *what, struct dictionary *out,
                           clmath_error *err) {
    for (size_t i = 0; i < levels.count; i++) {
        const char *level = levels.items ? levels.items[i] : NULL;
        if (!level || !*level || !text_is_utf8(level))
            return clmath_fail(err, CLMATH_E_INVALID, "level %zu of %s is empty or not UTF-8",
                               i + 1, what);
        CLMATH_TRY(dictionary_add(out, level, strlen(level) + 1, NULL, err));
        if (out->count == i)
            return clmath_fail(err, CLMATH_E_INVALID, "%s has '%s' twice", what,
                               text_excerpt(level).text);
    }
    return CLMATH_OK;
}

struct value {
    double number; /* decides the order, and then the text does */
    const char *text;
    size_t code;
};

static int by_text(const void *a, const void *b) {
    return strcmp(((const struct value *)a)->text, ((const struct value *)b)->text);
}

static int by_number(const void *a, const void *b) {
    const double x = ((const struct value *)a)->number, y = ((const struct value *)b)->number;
    return x == y ? by_text(a, b) : x < y ? -1 : 1;
}

/* A number that has several spellings takes the first by bytes, whatever the order of the rows.
 * In memory, text is known to be text, and stays apart. */
clmath_status field_sort(struct field *field, char mark, struct pool *pool, clmath_error *err) {
    const size_t count = field->values.count;
    CLMATH_CLEANUP(clmath_freep) struct value *sorted = NULL;
    const char **names;
    CLMATH_TRY(ALLOCATE(sorted, count, err));
    CLMATH_TRY(ALLOCATE_IN(pool, names, count, err));
    bool has_order = true;
    for (size_t code = 0; code < count; code++) {
        const char *text = dictionary_key(&field->values, code);
        sorted[code] =
            (struct value){ (double)dictionary_find(&field->order, text, strlen(text) + 1), text,
                            code };
        has_order &= field->order.count > 0 || level_number(text, mark, &sorted[code].number) ||
                     (field->in_memory && field->first.form);
    }
    qsort(sorted, count, sizeof *sorted, has_order ? by_number : by_text);

    const bool merges = has_order && !field->in_memory;
    struct number lowest = { .form = field->in_memory ? field->first.form : FORM_TEXT };
    if (merges)
        number_parse(sorted->text, strlen(sorted->text), &lowest);
    size_t levels = 0;
    for (const struct value *value = sorted; value < sorted + count; value++) {
        if (value == sorted || !merges || value->number != value[-1].number)
            CLMATH_TRY(pool_print(pool, &names[levels++], err, "%s", value->text));
        field->of_code[value->code] = (double)levels;
    }
    field->variable.form = lowest.form;
    field->variable.levels = (clmath_names){ names, levels };
    return CLMATH_OK;
}

struct matcher {
    struct dictionary texts, numbers;
    size_t *level_of_number; /* from 1 */
};

static void matcher_clear(struct matcher *matcher) {
    dictionary_clear(&matcher->texts);
    dictionary_clear(&matcher->numbers);
    free(matcher->level_of_number);
}

/* Changes *level to the first that was the same number. */
static clmath_status match_number(struct matcher *matcher, const char *text, char mark,
                                  size_t *level, clmath_error *err) {
    double value;
    size_t number;
    if (mark == NO_NUMBERS || !level_number(text, mark, &value))
        return CLMATH_OK;
    CLMATH_TRY(dictionary_add(&matcher->numbers, &value, sizeof value, &number, err));
    size_t *first = &matcher->level_of_number[number];
    *level = *first = *first ? *first : *level;
    return CLMATH_OK;
}

clmath_status field_match(struct field *field, char mark, clmath_names known, char known_mark,
                          struct pool *pool, clmath_error *err) {
    CLMATH_CLEANUP(matcher_clear) struct matcher matcher = { 0 };
    const char **names;
    size_t count = 0;
    CLMATH_TRY(ALLOCATE(matcher.level_of_number, known.count + field->values.count, err));
    CLMATH_TRY(ALLOCATE_IN(pool, names, known.count + field->values.count, err));
    CLMATH_TRY(levels_index(known, "the coding", &matcher.texts, err));
    for (; count < known.count; count++) {
        CLMATH_TRY(pool_print(pool, &names[count], err, "%s", known.items[count]));
        CLMATH_TRY(match_number(&matcher, names[count], known_mark, &(size_t){ count + 1 }, err));
    }
    for (size_t code = 0; code < field->values.count; code++) {
        const char *text = dictionary_key(&field->values, code);
        size_t level = 1 + dictionary_find(&matcher.texts, text, strlen(text) + 1);
        if (level > known.count) {
            level = count + 1;
            CLMATH_TRY(match_number(&matcher, text, known_mark == NO_NUMBERS ? known_mark : mark,
                                    &level, err));
        }
        if (level > count)
            CLMATH_TRY(pool_print(pool, &names[count++], err, "%s", text));
        field->of_code[code] = (double)level;
    }
    field->variable.levels = (clmath_names){ names, count };
    return CLMATH_OK;
}

static int by_parts(const void *a, const void *b) {
    const size_t *x = a, *y = b, part = x[0] == y[0];
    return (x[part] > y[part]) - (x[part] < y[part]);
}

static void find_parts(const struct field *field, const struct field *fields, size_t code,
                       size_t out[static 2]) {
    const double *codes = dictionary_key(&field->values, code);
    for (int i = 0; i < 2; i++)
        out[i] = (size_t)field_value(&fields[field->variable.parts[i]], codes[i]) - 1;
}

clmath_status field_match_pairs(struct field *field, const struct field *fields,
                                const struct variable *known, struct pool *pool,
                                clmath_error *err) {
    enum { PAIR_BYTES = 2 * sizeof(size_t) };
    struct variable *variable = &field->variable;
    const size_t count = field->values.count, settled = known ? known->levels.count : count;
    size_t *pairs, parts[2], level;
    CLMATH_TRY(ALLOCATE_IN(pool, pairs, 2 * (known ? settled + count : count), err));
    for (size_t code = 0; !known && code < count; code++)
        find_parts(field, fields, code, &pairs[2 * code]);
    qsort(pairs, known ? 0 : count, PAIR_BYTES, by_parts);

    CLMATH_CLEANUP(dictionary_clear) struct dictionary levels = { 0 };
    for (size_t i = 0; i < settled; i++)
        CLMATH_TRY(
            dictionary_add(&levels, (known ? known->pairs : pairs) + 2 * i, PAIR_BYTES, NULL, err));
    if (known && levels.count < settled)
        return clmath_fail(err, CLMATH_E_INVALID, "the coding has a pair of levels twice");
    for (size_t code = 0; code < count; code++) {
        find_parts(field, fields, code, parts);
        CLMATH_TRY(dictionary_add(&levels, parts, PAIR_BYTES, &level, err));
        field->of_code[code] = (double)level + 1;
    }
    for (level = 0; level < levels.count; level++)
        memcpy(&pairs[2 * level], dictionary_key(&levels, level), PAIR_BYTES);
    variable->pairs = pairs;
    variable->levels.count = levels.count;
    return variable_name_pairs(variable, &fields[variable->parts[0]].variable,
                               &fields[variable->parts[1]].variable, pool, err);
}

clmath_status variable_name_pairs(struct variable *pair, const struct variable *first,
                                  const struct variable *second, struct pool *pool,
                                  clmath_error *err) {
    const char **names;
    CLMATH_TRY(ALLOCATE_IN(pool, names, pair->levels.count, err));
    for (size_t i = 0; i < pair->levels.count; i++)
        CLMATH_TRY(pool_print(pool, &names[i], err, "%s:%s",
                              first->levels.items[pair->pairs[2 * i]],
                              second->levels.items[pair->pairs[2 * i + 1]]));
    pair->levels.items = names;
    return CLMATH_OK;
}
