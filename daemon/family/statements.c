#include "daemon/family/statements.h"

#include "proto/excerpt.h"

#include <float.h>

/* It becomes an argument of requests, and a column of the draws. */
static clmath_status check_name(const struct maker *it, const struct statement *line,
                                clmath_error *err) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    static const char *const endings[] = { "_alpha", "_beta", "__" };
    const char *name = line->name;
    const size_t length = strlen(name);
    if (length >= sizeof(struct family_name) || strspn(name, letters) < length || *name < 'A' ||
        *name == '_')
        return lexeme_fail(line->name_at, err,
                           "a declared name has up to %zu letters, digits and _, and starts with a "
                           "letter",
                           sizeof(struct family_name) - 1);
    static const char *const axes_of_draws[] = { "chain", "draw", NULL };
    bool is_taken =
        it->variant->is_taken(name) || (!line->is_data && text_is_among(name, axes_of_draws));
    for (int p = 1; p < it->family->predictor_count; p++)
        for (size_t i = 0; i < COUNT_OF(endings); i++)
            is_taken |= text_starts_with(name, it->variant->predictors[p - 1].text) &&
                        strcmp(name + strlen(it->variant->predictors[p - 1].text), endings[i]) == 0;
    for (size_t i = 0; !line->is_data && i < COUNT_OF(endings); i++)
        is_taken |= length > strlen(endings[i]) &&
                    strcmp(name + length - strlen(endings[i]), endings[i]) == 0;
    if (is_taken)
        return lexeme_fail(line->name_at, err,
                           "models use this name for something else; choose another");
    return CLMATH_OK;
}

static clmath_status read_bound(struct maker *it, struct expression bound, double *out,
                                clmath_error *err) {
    node_id value;
    if (bound.count == 0)
        return CLMATH_OK;
    CLMATH_TRY(evaluate(it->evaluator, bound, &value, err));
    if (it->graph->nodes[value].kind != NODE_NUMBER || isnan(it->graph->nodes[value].number))
        return lexeme_fail(bound.items[bound.count - 1].at, err,
                           "a bound is a number, or a function of numbers");
    *out = it->graph->nodes[value].number;
    return CLMATH_OK;
}

static void word_rule(struct declared *out, const struct statement *line) {
    const struct rule *rule = &out->rule;
    char lower[48] = "", upper[48] = "";
    if (isfinite(rule->lower))
        snprintf(lower, sizeof lower, ", %s %s", line->is_data ? "at least" : "above",
                 number_text(rule->lower).text);
    if (isfinite(rule->upper))
        snprintf(upper, sizeof upper, ", %s %s", line->is_data ? "at most" : "below",
                 number_text(rule->upper).text);
    snprintf(out->must_be, sizeof out->must_be, "%s%.38s%.38s",
             rule->is_whole ? "a whole number" : "finite", lower, upper);
}

/* Data may lie on their bounds, and parameters may not. */
static clmath_status read_rule(struct maker *it, const struct statement *line, struct declared *out,
                               clmath_error *err) {
    struct rule *rule = &out->rule;
    *rule = (struct rule){ out->must_be, -INFINITY, INFINITY, line->type == TYPE_INT };
    if (line->type != TYPE_REAL && !(line->type == TYPE_INT && line->is_data))
        return lexeme_fail(line->first, err, "a parameter is real, and data are real or int");
    CLMATH_TRY(read_bound(it, line->lower, &rule->lower, err));
    CLMATH_TRY(read_bound(it, line->upper, &rule->upper, err));
    word_rule(out, line);
    if (line->is_data) {
        rule->lower = rule->is_whole ? fmax(ceil(rule->lower) - 1, -TOO_MANY)
                                     : nextafter(rule->lower, -INFINITY);
        rule->upper = rule->is_whole ? fmin(floor(rule->upper) + 1, TOO_MANY)
                                     : nextafter(rule->upper, INFINITY);
    }
    if ((rule->is_whole ? rule->lower + 1 : nextafter(rule->lower, INFINITY)) >= rule->upper)
        return lexeme_fail(line->first, err, "no value lies between these bounds");
    return CLMATH_OK;
}

static const char *response_kind(const struct rule *rule) {
    if (rule->is_whole)
        return rule->lower < -1 ? "integer" : rule->upper <= 2 ? "binary" : "count";
    if (rule_accepts(rule, -DBL_MIN) || rule->upper <= 0)
        return "real";
    return rule->upper <= nextafter(1, 2) ? "proportion_or_zero" : "positive_or_zero";
}

static clmath_status declare_y(struct maker *it, const struct statement *line,
                               const struct rule *rule, clmath_error *err) {
    struct response *response = &it->made->response;
    if (!line->is_data || response->rule != &any_finite)
        return lexeme_fail(line->first, err, "y is given; it may be declared once, as data");
    *response = (struct response){ response_kind(rule), rule };
    it->graph->nodes[it->y].rule = rule;
    return CLMATH_OK;
}

static clmath_status declare(struct maker *it, const struct statement *line, node_id *out,
                             clmath_error *err) {
    struct declared *own = &it->made->declared[it->made->declared_count++];
    CLMATH_TRY(read_rule(it, line, own, err));
    if (strcmp(line->name, "y") == 0)
        return declare_y(it, line, &own->rule, err);
    if (evaluator_find(it->evaluator, line->name))
        return lexeme_fail(line->name_at, err, "this name is defined already");
    CLMATH_TRY(check_name(it, line, err));
    snprintf(own->name.text, sizeof own->name.text, "%s", line->name);
    if (line->is_data)
        return maker_add_data(it, (struct data_column){ own->name.text, &own->rule }, out, err);
    return maker_add_parameter(it, (struct parameter){ own->name.text, ROLE_OTHER, &own->rule },
                               out, err);
}

static clmath_status take_line(struct maker *it, const struct statement *line, clmath_error *err) {
    struct meaning meaning = { line->name };
    const bool has_value = line->value.count > 0;
    if (!line->name)
        return lexeme_fail(line->first, err, "this value has no name; write NAME = ...");
    if (has_value && (line->is_data || line->lower.count || line->upper.count))
        return lexeme_fail(line->first, err, "data and what has bounds are given, not computed");
    if (has_value && line->type == TYPE_INT)
        return lexeme_fail(line->first, err, "only data are int; to round a value, use floor");
    if (line->type == TYPE_VECTOR || line->type == TYPE_MATRIX)
        return lexeme_fail(line->first, err, "a row's log density has numbers, and no vectors");
    if (line->kind != STATEMENT_FUNCTION &&
        (strcmp(line->name, "eta") == 0 || (has_value && strcmp(line->name, "y") == 0)))
        return lexeme_fail(line->name_at, err, "the model gives y and eta; choose another name");
    if (line->kind == STATEMENT_FUNCTION)
        meaning.function = line;
    else if (has_value)
        CLMATH_TRY(evaluate(it->evaluator, line->value, &meaning.value, err));
    else
        CLMATH_TRY(declare(it, line, &meaning.value, err));
    if (!has_value && strcmp(line->name, "y") == 0)
        return CLMATH_OK;
    return evaluator_define(it->evaluator, meaning, line->name_at, err);
}

static clmath_status check_use(struct maker *it, const struct syntax *syntax, clmath_error *err) {
    bool is_used[MOST_NODES] = { false };
    is_used[it->outputs.lp] = true;
    row_graph_reach(it->graph, is_used, NULL);
    it->made->written.ignores_eta = !is_used[it->eta[0]];
    for (const struct statement *line = syntax->statements;
         line < syntax->statements + syntax->count; line++) {
        if (line->kind != STATEMENT_DECLARATION || line->is_data || line->value.count > 0)
            continue;
        const int p = variant_predictor(it->variant, line->name);
        if (!is_used[p ? it->eta[p] : *evaluator_find(it->evaluator, line->name)])
            return lexeme_fail(line->name_at, err, "lp does not depend on this parameter");
    }
    return CLMATH_OK;
}

clmath_status follow_definition(struct maker *it, clmath_error *err) {
    struct evaluator *evaluator = it->evaluator;
    CLMATH_CLEANUP(syntax_freep) struct syntax *syntax = NULL;
    CLMATH_TRY(syntax_parse(it->variant->text, &syntax, err));
    CLMATH_TRY(
        evaluator_define(evaluator, (struct meaning){ "y", .value = it->y }, syntax->end, err));
    CLMATH_TRY(evaluator_define(evaluator, (struct meaning){ "eta", .value = it->eta[0] },
                                syntax->end, err));
    for (size_t i = 0; i < syntax->count; i++)
        CLMATH_TRY(take_line(it, &syntax->statements[i], err));
    const node_id *lp = evaluator_find(evaluator, "lp");
    if (!lp)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "it has no lp; give the row's log density as lp = ...");
    it->outputs.lp = *lp;
    return it->graph->is_full ? CLMATH_OK : check_use(it, syntax, err);
}
