#include "daemon/family/derivative.h"

struct walk {
    struct evaluator *evaluator;
    struct row_graph *graph;
    bool is_known[MOST_NODES];
    node_id derivatives[MOST_NODES];
};

static clmath_status derive(struct walk *walk, node_id of, node_id *out, clmath_error *err);

/* A step of the chain rule. What does not move, or does not count, adds nothing, even where the
 * other factor is infinite. */
static node_id add_product(struct row_graph *graph, node_id sum, node_id slope, node_id change) {
    const bool is_plain =
        graph->nodes[slope].kind == NODE_NUMBER || graph->nodes[change].kind == NODE_NUMBER;
    if (slope == ZERO_NODE)
        return sum;
    node_id product = APPLY(graph, "*", slope, change);
    if (!is_plain) {
        const node_id vanishes = APPLY(graph, "||", APPLY(graph, "==", slope, ZERO_NODE),
                                       APPLY(graph, "==", change, ZERO_NODE));
        product = APPLY(graph, "?:", vanishes, ZERO_NODE, product);
    }
    return APPLY(graph, "+", sum, product);
}

static clmath_status through_function(struct walk *walk, node_id of, node_id *out,
                                      clmath_error *err) {
    const struct row_node *node = &walk->graph->nodes[of];
    const struct function *function = node->function;
    for (int i = 0; i < node->count; i++) {
        node_id change = ZERO_NODE, slope;
        if (function->slopes[i] || function->has_no_slopes)
            CLMATH_TRY(derive(walk, node->args[i], &change, err));
        if (change == ZERO_NODE)
            continue;
        if (function->has_no_slopes)
            return clmath_fail(err, CLMATH_E_INVALID,
                               "%s has no derivative, so its arguments must be data",
                               function->name);
        CLMATH_TRY(evaluate_text(
            walk->evaluator, function->slopes[i],
            VALUES(node->args[0], node->args[1], node->args[2], node->args[3], of), &slope, err));
        *out = add_product(walk->graph, *out, slope, change);
    }
    return CLMATH_OK;
}

static clmath_status through_choice(struct walk *walk, const node_id *args, node_id *out,
                                    clmath_error *err) {
    node_id if_so, if_not;
    CLMATH_TRY(derive(walk, args[1], &if_so, err));
    CLMATH_TRY(derive(walk, args[2], &if_not, err));
    *out = APPLY(walk->graph, "?:", args[0], if_so, if_not);
    return CLMATH_OK;
}

static clmath_status add_part(struct walk *walk, node_id call, int part, node_id argument,
                              node_id *sum, clmath_error *err) {
    node_id change;
    CLMATH_TRY(derive(walk, argument, &change, err));
    const struct row_node slope = { .args = { call }, NODE_PART, 1, (int16_t)part };
    if (change != ZERO_NODE)
        *sum = add_product(walk->graph, *sum, row_graph_add(walk->graph, slope), change);
    return CLMATH_OK;
}

/* A row function's d_y covers what is derived from y. */
static clmath_status through_family(struct walk *walk, node_id id, node_id *out,
                                    clmath_error *err) {
    const struct row_node *call = &walk->graph->nodes[id];
    const struct row_node *prepare = &walk->graph->nodes[call->args[CALL_PREPARED]];
    CLMATH_TRY(add_part(walk, id, PART_D_Y, call->args[CALL_Y], out, err));
    if (call->family->data_count > 0)
        CLMATH_TRY(add_part(walk, id, PART_D_Y, call->args[CALL_DATA], out, err));
    if (call->family->response->rule->is_whole && *out != ZERO_NODE)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "%s has no derivative by its counts, so those must be data",
                           call->family->name);
    CLMATH_TRY(add_part(walk, id, PART_D_ETA, call->args[CALL_ETA], out, err));
    for (int i = 0; i < prepare->count; i++)
        CLMATH_TRY(add_part(walk, id, PART_D_PARAMETER + i, prepare->args[i], out, err));
    return CLMATH_OK;
}

static clmath_status derive(struct walk *walk, node_id of, node_id *out, clmath_error *err) {
    const struct row_node *node = &walk->graph->nodes[of];
    node_id *derivative = &walk->derivatives[of];
    if (!walk->is_known[of] && row_graph_is(walk->graph, of, "?:", 3))
        CLMATH_TRY(through_choice(walk, node->args, derivative, err));
    else if (!walk->is_known[of] && node->kind == NODE_APPLY)
        CLMATH_TRY(through_function(walk, of, derivative, err));
    else if (!walk->is_known[of] && node->kind == NODE_PART)
        CLMATH_TRY(through_family(walk, node->args[0], derivative, err));
    walk->is_known[of] = true;
    *out = *derivative;
    return CLMATH_OK;
}

clmath_status differentiate(struct evaluator *evaluator, node_id of, node_id by, node_id *out,
                            clmath_error *err) {
    struct walk walk = { evaluator, &evaluator->graph };
    walk.is_known[by] = true;
    walk.derivatives[by] = ONE_NODE;
    return derive(&walk, of, out, err);
}
