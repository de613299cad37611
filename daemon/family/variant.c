#include "daemon/family/variant.h"

#include "daemon/family/derivative.h"
#include "daemon/family/writer.h"

#include <float.h>

/* A written family, with all that it points to. */
struct made {
    struct written written;
    struct family family;
    struct response response;
    struct predictor predictors[MOST_PREDICTORS];
    struct parameter parameters[MAX_ROW_VALUES];
    struct data_column data[MAX_ROW_VALUES];
    struct declared {
        struct block_name name;
        struct rule rule;
        char must_be[96];
    } declared[MAX_ROW_VALUES + 2 * MOST_PREDICTORS];
    int declared_count;
};

struct maker {
    const struct variant *variant;
    struct made *made;
    struct family *family;
    struct evaluator *evaluator;
    struct row_graph *graph;
    node_id y, eta[MOST_PREDICTORS], parameters[MAX_ROW_VALUES];
    struct row_outputs outputs;
};

/* ---- Inputs ---------------------------------------------------------------------------------- */

static node_id add_input(struct maker *it, enum node_kind kind, int index,
                         const struct rule *rule) {
    return row_graph_add(it->graph,
                         (struct row_node){ .rule = rule, .kind = kind, .index = (int16_t)index });
}

static clmath_status check_room(const struct family *family, clmath_error *err) {
    if (family_data_columns(family) + family->parameter_count < MAX_ROW_VALUES)
        return CLMATH_OK;
    return clmath_fail(err, CLMATH_E_LIMIT,
                       "it has more than %d data columns and constant parameters, y included",
                       MAX_ROW_VALUES);
}

static clmath_status add_data(struct maker *it, struct data_column column, node_id *out,
                              clmath_error *err) {
    CLMATH_TRY(check_room(it->family, err));
    it->made->data[it->family->data_count++] = column;
    *out = add_input(it, NODE_DATA, it->family->data_count, column.rule);
    return CLMATH_OK;
}

/* As Stan transforms a bounded parameter. */
static clmath_status undo_link(struct maker *it, node_id eta, const struct rule *rule, node_id *out,
                               clmath_error *err) {
    static const char *const inverses[2][2] = { { "a", "c - exp(a)" },
                                                { "b + exp(a)", "b + (c - b) * inv_logit(a)" } };
    return evaluate_text(it->evaluator, inverses[rule->lower > -INFINITY][rule->upper < INFINITY],
                         VALUES(eta, row_graph_number(it->graph, rule->lower),
                                row_graph_number(it->graph, rule->upper)),
                         out, err);
}

/* From 1, or 0 if it has none. */
static int predictor_of(const struct variant *variant, const char *name) {
    for (int p = 0; p < variant->predictor_count; p++)
        if (strcmp(variant->predictors[p].text, name) == 0)
            return p + 1;
    return 0;
}

static clmath_status add_parameter(struct maker *it, struct parameter own, node_id *out,
                                   clmath_error *err) {
    const int p = predictor_of(it->variant, own.name);
    if (p > 0) {
        it->made->predictors[p] = (struct predictor){ own.name, rule_link(own.rule), own };
        it->eta[p] = add_input(it, NODE_ETA, p, NULL);
        return undo_link(it, it->eta[p], own.rule, out, err);
    }
    CLMATH_TRY(check_room(it->family, err));
    const int number = it->family->parameter_count++;
    it->made->parameters[number] = own;
    *out = it->parameters[number] = add_input(it, NODE_PARAMETER, number, own.rule);
    return CLMATH_OK;
}

static clmath_status check_predictors(const struct maker *it, clmath_error *err) {
    const struct family *family = it->family;
    char known[200] = "";
    for (int i = 0; i < family->parameter_count; i++)
        list_append(known, sizeof known, family->parameters[i].name);
    for (int p = 1; p < family->predictor_count; p++)
        if (!family->predictors[p].name)
            return clmath_fail(err, CLMATH_E_INVALID,
                               "the family %s has no parameter '%s' to give a predictor; %s%s",
                               family->name, it->variant->predictors[p - 1].text,
                               known[0] ? "it has " : "none is left", known);
    return CLMATH_OK;
}

/* The skeleton adds these to their predictors. */
static clmath_status add_offsets(struct maker *it, clmath_error *err) {
    for (int p = 1; it->variant->has_offsets && p < it->family->predictor_count; p++) {
        struct block_name *name = &it->made->declared[it->made->declared_count++].name;
        snprintf(name->text, sizeof name->text, "offset of %s", it->family->predictors[p].name);
        CLMATH_TRY(
            add_data(it, (struct data_column){ name->text, &any_finite }, &(node_id){ 0 }, err));
        it->family->offset_count++;
    }
    return CLMATH_OK;
}

/* ---- A family of the table ------------------------------------------------------------------- */

static clmath_status add_optional_data(struct maker *it, node_id *nodes, clmath_error *err) {
    const struct family *base = it->variant->base;
    for (int i = 0; i < OPTIONAL_DATA; i++) {
        if (!(it->variant->optional >> i & 1))
            continue;
        if (base->optional >> i & 1) {
            CLMATH_TRY(add_data(it, optional_data[i], &nodes[i], err));
            continue;
        }
        char others[200] = "";
        for (const struct family *family = families; family->name; family++)
            if (family->optional >> i & 1)
                list_append(others, sizeof others, family->name);
        return clmath_fail(err, CLMATH_E_INVALID, "the family %s takes no %s; those that do are %s",
                           base->name, optional_data[i].name, others);
    }
    return CLMATH_OK;
}

/* Known standard errors take the place of the scale, or add to it. */
static clmath_status add_own_parameter(struct maker *it, struct parameter own, node_id se,
                                       node_id *out, clmath_error *err) {
    const struct variant *variant = it->variant;
    const bool has_se = own.role == ROLE_SCALE && variant->optional & 1 << KNOWN_SE;
    *out = se;
    if (!has_se || variant->with_sigma || predictor_of(variant, own.name))
        CLMATH_TRY(add_parameter(it, own, out, err));
    if (has_se && *out != se)
        *out = APPLY(it->graph, "hypot", se, *out);
    return CLMATH_OK;
}

static clmath_status follow_base(struct maker *it, clmath_error *err) {
    const struct family *base = it->variant->base;
    const bool is_bounded = it->variant->optional & BOUNDS;
    node_id args[MAX_ROW_VALUES] = { it->y }, *next = args + 1;
    node_id optional[OPTIONAL_DATA] = { [LOWER_BOUND] = row_graph_number(it->graph, -INFINITY),
                                        [UPPER_BOUND] = row_graph_number(it->graph, INFINITY) };
    for (int i = 0; i < base->data_count; i++)
        CLMATH_TRY(add_data(it, base->data[i], next++, err));
    CLMATH_TRY(add_optional_data(it, optional, err));
    for (int i = CENSORING; is_bounded && i <= UPPER_BOUND; i++)
        *next++ = optional[i];
    *next++ = it->eta[0];
    for (int i = 0; i < base->parameter_count; i++)
        CLMATH_TRY(add_own_parameter(it, base->parameters[i], optional[KNOWN_SE], next++, err));

    it->family->refuses_overflow = base->refuses_overflow && !is_bounded;
    if (base->is_centred)
        it->evaluator->hosts_constant = it->family->constant_term = base->constant_term;
    char name[64];
    snprintf(name, sizeof name, "%s%s", base->name, is_bounded ? "_bounded" : "");
    return evaluate_call(it->evaluator, name, args, (int)(next - args), &it->outputs.lp, err);
}

/* ---- A user's definition --------------------------------------------------------------------- */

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
    bool is_taken = it->variant->is_taken(name);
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
        return add_data(it, (struct data_column){ own->name.text, &own->rule }, out, err);
    return add_parameter(it, (struct parameter){ own->name.text, ROLE_OTHER, &own->rule }, out,
                         err);
}

static clmath_status take_line(struct maker *it, const struct statement *line, clmath_error *err) {
    struct meaning meaning = { line->name };
    const bool has_value = line->value.count > 0;
    if (!line->name)
        return lexeme_fail(line->first, err, "this value has no name; write NAME = ...");
    if (has_value && (line->is_data || line->lower.count || line->upper.count))
        return lexeme_fail(line->first, err, "data and what has bounds are given, not computed");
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
        const int p = predictor_of(it->variant, line->name);
        if (!is_used[p ? it->eta[p] : *evaluator_find(it->evaluator, line->name)])
            return lexeme_fail(line->name_at, err, "lp does not depend on this parameter");
    }
    return CLMATH_OK;
}

static clmath_status follow_definition(struct maker *it, clmath_error *err) {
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

/* ---- The whole ------------------------------------------------------------------------------- */

static clmath_status find_outputs(struct maker *it, clmath_error *err) {
    struct row_outputs *out = &it->outputs;
    const struct response *response = it->family->response;
    for (int p = 0; p < it->family->predictor_count; p++)
        CLMATH_TRY(differentiate(it->evaluator, out->lp, it->eta[p], &out->d_eta[p], err));
    for (int i = 0; i < it->family->parameter_count; i++)
        CLMATH_TRY(
            differentiate(it->evaluator, out->lp, it->parameters[i], &out->d_parameter[i], err));
    if (it->variant->wants_d_y && !response->rule->is_whole)
        CLMATH_TRY(differentiate(it->evaluator, out->lp, it->y, &out->d_y, err));
    return CLMATH_OK;
}

static void take_digest(const struct variant *variant, struct written *written) {
    const char *text = variant->text ? variant->text : "";
    const int facts[] = { (int)variant->optional, variant->with_sigma, variant->has_offsets };
    digest_add(&written->digest, text, strlen(text));
    digest_add(&written->digest, facts, sizeof facts);
    for (int p = 0; p < variant->predictor_count; p++)
        digest_add(&written->digest, variant->predictors[p].text,
                   strlen(variant->predictors[p].text));
}

static clmath_status make(const struct variant *variant, struct made *made, clmath_error *err) {
    CLMATH_CLEANUP(evaluator_freep) struct evaluator *evaluator = NULL;
    CLMATH_TRY(evaluator_new(&evaluator, err));
    struct maker it = { variant, made, &made->family, evaluator, &evaluator->graph };
    evaluator->y = it.y = add_input(&it, NODE_DATA, 0, made->response.rule);
    it.eta[0] = add_input(&it, NODE_ETA, 0, NULL);
    CLMATH_TRY(variant->base ? follow_base(&it, err) : follow_definition(&it, err));
    CLMATH_TRY(check_predictors(&it, err));
    CLMATH_TRY(add_offsets(&it, err));
    CLMATH_TRY(find_outputs(&it, err));
    take_digest(variant, &made->written);
    return write_source(it.graph, &it.outputs, it.family, &made->written, err);
}

clmath_status variant_make(const struct variant *variant, const struct family **out,
                           clmath_error *err) {
    const struct family *base = variant->base;
    if (base && base->response->classes != NO_CLASSES && variant->predictor_count > 0)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "the family %s has no parameter to give a predictor", base->name);
    struct made *made;
    CLMATH_TRY(ALLOCATE(made, 1, err));
    made->written = (struct written){ .references = 1, .is_users = !base };
    made->response = base ? *base->response : (struct response){ "real", &any_finite };
    made->response.derive = NULL; /* the graph has it */
    made->predictors[0] = base ? base->predictors[0] : (struct predictor){ "eta", "none" };
    made->family = (struct family){ base ? base->name : "definition",
                                    &made->response,
                                    made->predictors,
                                    made->parameters,
                                    made->data,
                                    .predictor_count = 1 + variant->predictor_count,
                                    .written = &made->written };
    const clmath_status status = make(variant, made, err);
    if (status == CLMATH_OK)
        *out = &made->family;
    else
        family_unref(&made->family);
    if (status != CLMATH_OK && !base && err)
        clmath_describe(err, status, "in the definition: %s", err->message);
    return status;
}
