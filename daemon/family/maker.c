#include "daemon/family/maker.h"

node_id maker_add_input(struct maker *it, enum node_kind kind, int index, const struct rule *rule) {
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

clmath_status maker_add_data(struct maker *it, struct data_column column, node_id *out,
                             clmath_error *err) {
    CLMATH_TRY(check_room(it->family, err));
    it->made->data[it->family->data_count++] = column;
    *out = maker_add_input(it, NODE_DATA, it->family->data_count, column.rule);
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

clmath_status maker_add_parameter(struct maker *it, struct parameter own, node_id *out,
                                  clmath_error *err) {
    const int p = variant_predictor(it->variant, own.name);
    if (p > 0) {
        it->made->predictors[p] = (struct predictor){ own.name, rule_link(own.rule), own };
        it->eta[p] = maker_add_input(it, NODE_ETA, p, NULL);
        return undo_link(it, it->eta[p], own.rule, out, err);
    }
    CLMATH_TRY(check_room(it->family, err));
    const int number = it->family->parameter_count++;
    it->made->parameters[number] = own;
    *out = it->parameters[number] = maker_add_input(it, NODE_PARAMETER, number, own.rule);
    return CLMATH_OK;
}
