#include "client/fit/formula/regression.h"

#include "client/common/check.h"
#include "client/common/locale.h"
#include "client/fit/formula/response.h"
#include "proto/wire.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define WITH_CLASSES "families whose response is binary or a class"

void regression_clear(struct regression *regression) {
    for (size_t i = 0; i < regression->formula_count; i++)
        formula_clear(&regression->formulas[i]);
    pool_clear(&regression->pool);
}

/* ---- Without a daemon ------------------------------------------------------------------------ */

static clmath_status parse_next(struct regression *regression, const char *text,
                                clmath_error *err) {
    CLMATH_TRY(clmath_check_given(text, "the formula's text", err));
    if (!text_is_utf8(text))
        return clmath_fail(err, CLMATH_E_INVALID, "the formula is not UTF-8 text");
    struct formula *formula = &regression->formulas[regression->formula_count++];
    CLMATH_TRY(formula_parse(text, formula, err));
    size_t groups = 0;
    for (const struct formula *it = regression->formulas; it <= formula; it++)
        groups += it->group_count;
    if (groups > FORMULA_MAX_GROUPS)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "the formulas have more group terms than the limit of %d",
                           FORMULA_MAX_GROUPS);
    if (formula > regression->formulas &&
        (formula->addition_count > 0 || formula->mentions->is_factor))
        return clmath_fail(err, CLMATH_E_INVALID,
                           "'%s' has a response, but only the first formula may; the others are "
                           "for parameters, as in sigma ~ a",
                           text_excerpt(text).text);
    return CLMATH_OK;
}

clmath_status regression_parse(const clmath_formula *given, struct regression *out,
                               clmath_error *err) {
    CLMATH_TRY(CLMATH_COPY_SIZED(given, &out->given, err));
    given = &out->given;
    const clmath_names later = given->parameter_formulas;
    CLMATH_TRY(clmath_check_given(given->text, "the formula's text", err));
    if (!given->definition)
        CLMATH_TRY(clmath_check_given(given->family, "the family", err));
    else if (given->family)
        return clmath_fail(err, CLMATH_E_INVALID, "give either a family or a definition");
    if (given->levels.count == 1 || given->levels.count > CLMATH_MAX_CLASSES)
        return clmath_fail(err, CLMATH_E_INVALID, "--levels has %zu, but takes 2 to %d levels",
                           given->levels.count, CLMATH_MAX_CLASSES);
    CLMATH_CLEANUP(dictionary_clear) struct dictionary levels = { 0 };
    CLMATH_TRY(levels_index(given->levels, "--levels", &levels, err));
    if (later.count >= FORMULA_MAX_COUNT)
        return clmath_fail(err, CLMATH_E_LIMIT, "there are more formulas than the limit of %d",
                           FORMULA_MAX_COUNT);
    CLMATH_TRY(ALLOCATE_IN(&out->pool, out->formulas, 1 + later.count, err));
    CLMATH_TRY(parse_next(out, given->text, err));
    for (size_t i = 0; i < later.count; i++)
        CLMATH_TRY(parse_next(out, later.items ? later.items[i] : NULL, err));
    return CLMATH_OK;
}

clmath_status clmath_formula_check(const clmath_formula *formula, clmath_error *err) {
    IN_PLAIN_LOCALE;
    CLMATH_CLEANUP(regression_clear) struct regression regression = { 0 };
    return regression_parse(formula, &regression, err);
}

/* ---- Finding the family ---------------------------------------------------------------------- */

/* Names for a message, with commas. Zero it first. */
struct listing {
    char text[280];
    bool is_full;
};

static void list(struct listing *listing, const char *name, const char *ending) {
    static const char more[] = " and more";
    const size_t length = strlen(listing->text), room = sizeof listing->text - length;
    if (listing->is_full)
        return;
    const int added =
        snprintf(listing->text + length, room, "%s%s%s", length ? ", " : "", name, ending);
    listing->is_full = (size_t)added + sizeof more > room;
    if (listing->is_full)
        memcpy(listing->text + length, more, sizeof more);
}

/* Names from other software, whose spelling would point at the wrong family. */
static const struct {
    const char *name;
    clmath_response response;
    clmath_link link;
} synonyms[] = {
    { "gaussian", CLMATH_RESPONSE_REAL, CLMATH_LINK_IDENTITY },
    { "linear", CLMATH_RESPONSE_REAL, CLMATH_LINK_IDENTITY },
    { "logistic", CLMATH_RESPONSE_BINARY, CLMATH_LINK_LOGIT },
    { "logit", CLMATH_RESPONSE_BINARY, CLMATH_LINK_LOGIT },
    { "probit", CLMATH_RESPONSE_BINARY, CLMATH_LINK_PROBIT },
    { "cumulative", CLMATH_RESPONSE_ORDERED, CLMATH_LINK_LOGIT },
    { "ordinal", CLMATH_RESPONSE_ORDERED, CLMATH_LINK_LOGIT },
    { "multinomial", CLMATH_RESPONSE_UNORDERED, CLMATH_LINK_SOFTMAX },
};

/* The first family that is what such a name means. */
static const char *in_our_words(const clmath_family_info *family, const char *name) {
    for (; family; family = family->next)
        for (size_t i = 0; family->predictor_count > 0 && i < COUNT_OF(synonyms); i++)
            if (text_equal_in_any_case(name, synonyms[i].name) &&
                family->response == synonyms[i].response &&
                family->predictors[0]->link == synonyms[i].link)
                return family->name;
    return name;
}

/* A family that contains the name wins, since people leave out the link. */
static clmath_status refuse_family(const clmath_family_info *family, const char *name,
                                   clmath_error *err) {
    const char *wanted = in_our_words(family, name);
    struct text_nearest nearest = { .wanted = wanted }, containing = nearest;
    struct listing all = { "" };
    for (; family; family = family->next) {
        text_nearest_offer(strcasestr(family->name, wanted) ? &containing : &nearest, family->name);
        list(&all, family->name, "");
    }
    return clmath_fail(err, CLMATH_E_INVALID, "there is no family '%s'; the nearest is %s (of %s)",
                       text_excerpt(name).text,
                       containing.found ? containing.name.text : nearest.name.text, all.text);
}

clmath_status regression_ask(clmath_client *client, const struct regression *regression,
                             clmath_family_info **out, clmath_error *err) {
    const char *definition = regression->given.definition;
    return definition ? clmath_family_describe(client, NULL, definition, out, err)
                      : clmath_family_list(client, out, err);
}

/* ---- Whether it suits the family ------------------------------------------------------------- */

static const char *words_for(const struct regression *regression) {
    return family_words(regression->given.family);
}

static clmath_status check_response(const struct regression *regression, clmath_error *err) {
    const clmath_response response = regression->response;
    const bool takes_numbers = response_role(response, false) == FIELD_NUMBER;
    const size_t listed = regression->given.levels.count;
    if (listed > 0 && takes_numbers)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "--levels is for " WITH_CLASSES ", and not for %s",
                           words_for(regression));
    if (listed > 2 && response == CLMATH_RESPONSE_BINARY)
        return clmath_fail(err, CLMATH_E_INVALID, "--levels has %zu, but %s takes 2 levels", listed,
                           words_for(regression));
    if (regression->formula_count == 0)
        return CLMATH_OK;
    if (takes_numbers && regression->formulas->mentions->is_factor)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "factor() around the response is for " WITH_CLASSES ", and not for %s",
                           words_for(regression));
    if (response == CLMATH_RESPONSE_UNORDERED && regression->formulas->offset)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "offset() is not supported for the categorical family, where one offset "
                           "for all classes would cancel; leave it out");
    return CLMATH_OK;
}

static clmath_status check_parameter(const struct regression *regression,
                                     const clmath_family_info *family, size_t formula,
                                     clmath_error *err) {
    const char *name = regression->formulas[formula].mentions->name;
    struct listing all = { "" };
    bool is_parameter = false, is_repeated = false;
    for (size_t i = 0; i < family->parameter_count; i++)
        if (family->parameters[i]->role != CLMATH_ROLE_CUTS) {
            is_parameter |= strcmp(family->parameters[i]->name, name) == 0;
            list(&all, family->parameters[i]->name, "");
        }
    for (size_t earlier = 1; earlier < formula; earlier++)
        is_repeated |= strcmp(regression->formulas[earlier].mentions->name, name) == 0;
    if (is_parameter && !is_repeated)
        return CLMATH_OK;
    return clmath_fail(err, CLMATH_E_INVALID,
                       "there is a %sformula for '%s', but after the first, which has the "
                       "response, %s takes %s%s",
                       is_repeated ? "second " : "", text_excerpt(name).text, words_for(regression),
                       *all.text ? "one for each of its parameters: " : "no other", all.text);
}

static bool is_among(const char *const *names, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return false;
}

static bool needs(const clmath_family_info *family, const char *datum) {
    return is_among(family->data, family->data_count, datum);
}

static bool may_have(const clmath_family_info *family, const char *datum) {
    return is_among(family->optional_data, family->optional_data_count, datum);
}

static bool has_datum(const struct regression *regression, const char *name) {
    for (size_t i = 0; i < regression->data_count; i++)
        if (strcmp(regression->data[i].name, name) == 0)
            return true;
    return false;
}

static clmath_status refuse_addition(const struct regression *regression,
                                     const clmath_family_info *family, const char *function,
                                     clmath_error *err) {
    struct listing all = { "weights()" };
    for (size_t i = 0; i < family->data_count; i++)
        list(&all, family->data[i], "()");
    const char *last = "";
    for (size_t i = 0; i < family->optional_data_count; i++) {
        const char *next = formula_function_for(family->optional_data[i]);
        if (strcmp(next, last) != 0)
            list(&all, last = next, "()");
    }
    return clmath_fail(err, CLMATH_E_INVALID,
                       "%s() is not supported for %s, which takes only %s after the response",
                       text_excerpt(function).text, words_for(regression), all.text);
}

static clmath_status add_addition(struct regression *regression, const clmath_family_info *family,
                                  const struct addition *addition, clmath_error *err) {
    /* A definition may declare data called cens. */
    const char *name = needs(family, addition->function) ? addition->function : addition->datum;
    const bool is_optional = may_have(family, name);
    if (!is_optional && !needs(family, name) && strcmp(name, "weights") != 0)
        return refuse_addition(regression, family, addition->function, err);
    if (has_datum(regression, name))
        return clmath_fail(err, CLMATH_E_INVALID, "%s is given twice", text_excerpt(name).text);
    const char *usual = is_optional ? formula_function_for(name) : "";
    const enum field_role role = strcmp(usual, "trunc") == 0  ? FIELD_BOUND
                                 : strcmp(usual, "cens") == 0 ? FIELD_CENSORING
                                                              : FIELD_NUMBER;
    if (isinf(addition->number) && role != FIELD_BOUND)
        return clmath_fail(err, CLMATH_E_INVALID, "%s() takes a finite number",
                           text_excerpt(addition->function).text);
    struct datum *datum = &regression->data[regression->data_count++];
    *datum = (struct datum){ name, addition->column ? addition->column->name : NULL,
                             addition->number, role };
    return CLMATH_OK;
}

static void add_column(struct regression *regression, const char *name, const char *column) {
    if (column)
        regression->data[regression->data_count++] = (struct datum){ name, column };
}

static clmath_status find_data(struct regression *regression, const clmath_family_info *family,
                               clmath_error *err) {
    const size_t additions = regression->formula_count ? regression->formulas->addition_count : 0;
    CLMATH_TRY(
        ALLOCATE_IN(&regression->pool, regression->data, 2 + additions + family->data_count, err));
    add_column(regression, "trials", regression->given.trials);
    add_column(regression, "weights", regression->given.weights);
    for (size_t i = 0; i < additions; i++)
        CLMATH_TRY(add_addition(regression, family, &regression->formulas->additions[i], err));
    for (size_t i = 0; i < family->data_count; i++) {
        const char *name = family->data[i];
        if (has_datum(regression, name))
            continue;
        if (!regression->given.definition)
            return clmath_fail(err, CLMATH_E_INVALID, "%s needs --%s, or a formula with y | %s(n)",
                               family->name, name, name);
        CLMATH_TRY(pool_print(&regression->pool, &name, err, "%s", name));
        regression->data[regression->data_count++] =
            (struct datum){ name, name, .is_implied = true };
    }
    return CLMATH_OK;
}

clmath_status regression_check(struct regression *regression, const clmath_family_info *families,
                               clmath_error *err) {
    const char *name = regression->given.family;
    const clmath_family_info *family = families;
    while (name && family && strcmp(family->name, name) != 0)
        family = family->next;
    if (!family)
        return refuse_family(families, words_for(regression), err);
    regression->response = family->response;
    CLMATH_TRY(check_response(regression, err));
    for (size_t i = 1; i < regression->formula_count; i++)
        CLMATH_TRY(check_parameter(regression, family, i, err));
    return find_data(regression, family, err);
}
