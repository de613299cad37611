#include "client/fit/formula/response.h"

enum field_role response_role(clmath_response response, bool is_declared) {
    if (response != CLMATH_RESPONSE_BINARY && !response_has_classes(response))
        return FIELD_NUMBER;
    return is_declared                          ? FIELD_DECLARED_CLASS
           : response == CLMATH_RESPONSE_BINARY ? FIELD_BINARY
                                                : FIELD_CLASS;
}

/* ---- Classes --------------------------------------------------------------------------------- */

static clmath_status follow_the_list(clmath_dataset *dataset, struct field *field,
                                     clmath_names listed, struct pool *pool, clmath_error *err) {
    CLMATH_TRY(field_match(field, dataset->mark, listed, '.', pool, err));
    return dataset_refuse_new(dataset, field, listed, "in --levels", err);
}

/* Those of a column of codes are all classes, whether or not a row has them. */
static clmath_status follow_the_order(struct field *field, struct pool *pool, clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) const char **names = NULL;
    CLMATH_TRY(ALLOCATE(names, field->order.count, err));
    for (size_t i = 0; i < field->order.count; i++)
        names[i] = dictionary_key(&field->order, i);
    return field_match(field, '.', (clmath_names){ names, field->order.count }, NO_NUMBERS, pool,
                       err);
}

static clmath_status refuse_third_word(clmath_dataset *dataset, const struct field *field,
                                       clmath_error *err) {
    const double *level = field->of_code;
    size_t second = 1, third;
    while (level[second] == level[0])
        second++;
    for (third = second; level[third] == level[0] || level[third] == level[second];)
        third++;
    int64_t line;
    CLMATH_TRY(dataset_find_line(dataset, field, third, &line, err));
    return clmath_fail(
        err, CLMATH_E_DATA, "%s: '%s' is a third value after '%s' and '%s', but %s takes two",
        field_place(field, line).text, text_excerpt(dictionary_key(&field->values, third)).text,
        field->first.text.text, text_excerpt(dictionary_key(&field->values, second)).text,
        family_words(dataset->coding->family));
}

static clmath_status take_own_classes(clmath_dataset *dataset, struct field *field,
                                      struct pool *pool, clmath_error *err) {
    const clmath_response response = dataset->coding->response;
    const clmath_names *classes = &field->variable.levels;
    const struct text_line place = field_place(field, field->first.line);
    if (response == CLMATH_RESPONSE_ORDERED && field->variable.form == FORM_TEXT &&
        !field->is_ordered)
        return clmath_fail(err, CLMATH_E_DATA,
                           "%s: text such as '%s' has no order; list the classes from lowest to "
                           "highest, as in --levels low,medium,high",
                           place.text, field->first.text.text);
    if (response == CLMATH_RESPONSE_BINARY && classes->count > 2)
        return refuse_third_word(dataset, field, err);
    if (field->order.count > 0 && (response != CLMATH_RESPONSE_BINARY || field->order.count == 2))
        CLMATH_TRY(follow_the_order(field, pool, err));
    if (classes->count == 1)
        return clmath_fail(err, CLMATH_E_DATA,
                           "%s: every row has '%s'; list all the classes with --levels", place.text,
                           field->first.text.text);
    return CLMATH_OK;
}

/* TRUE and FALSE say what they are, even where the rows have only one of them. */
bool response_take_logical(struct field *field, char mark) {
    bool is_logical = field->variable.role == FIELD_BINARY && field->has_codes && !field->in_memory;
    for (size_t code = 0; is_logical && code < field->values.count; code++)
        is_logical = level_number(dictionary_key(&field->values, code), mark, &(double){ 0 });
    for (size_t code = 0; is_logical && code < field->values.count; code++)
        level_number(dictionary_key(&field->values, code), mark, &field->of_code[code]);
    if (is_logical)
        field->variable =
            (struct variable){ field->variable.name, FIELD_BINARY, .form = FORM_PLAIN };
    return is_logical;
}

void response_number_classes(struct field *field, clmath_response response) {
    for (size_t code = 0; response == CLMATH_RESPONSE_BINARY && code < field->values.count; code++)
        field->of_code[code]--;
}

clmath_status response_settle(clmath_dataset *dataset, clmath_names listed, struct pool *pool,
                              clmath_error *err) {
    struct field *field = &dataset->fields[RESPONSE_VARIABLE];
    if (!field->has_codes || response_take_logical(field, dataset->mark))
        return CLMATH_OK;
    CLMATH_TRY(listed.count > 0 ? follow_the_list(dataset, field, listed, pool, err)
                                : take_own_classes(dataset, field, pool, err));
    response_number_classes(field, dataset->coding->response);
    return CLMATH_OK;
}
