#include "daemon/family/row_graph.h"

_Static_assert(sizeof(struct row_node) == 24, "a node has no padding");

node_id row_graph_add(struct row_graph *graph, struct row_node node) {
    size_t at = XXH3_64bits(&node, sizeof node) % COUNT_OF(graph->by_hash);
    for (; graph->by_hash[at]; at = (at + 1) % COUNT_OF(graph->by_hash))
        /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-exp42-c,cert-flp37-c) */
        if (memcmp(&graph->nodes[graph->by_hash[at] - 1], &node, sizeof node) == 0)
            return (node_id)(graph->by_hash[at] - 1);
    graph->is_full |= graph->count == MOST_NODES;
    if (graph->is_full)
        return ZERO_NODE;
    graph->nodes[graph->count++] = node;
    graph->by_hash[at] = (node_id)graph->count;
    return (node_id)(graph->count - 1);
}

node_id row_graph_number(struct row_graph *graph, double number) {
    return row_graph_add(graph, (struct row_node){ .number = number });
}

void row_graph_init(struct row_graph *graph) {
    row_graph_number(graph, 0);
    row_graph_number(graph, 1);
}

static bool is_called(const struct function *function, const char *name, int arity) {
    return function->arity == arity && *function->name == *name &&
           strcmp(function->name, name) == 0;
}

const struct function *function_find(const char *name, int arity) {
    for (const struct function *function = functions; function->name; function++)
        if (is_called(function, name, arity))
            return function;
    return NULL;
}

bool row_graph_is(const struct row_graph *graph, node_id id, const char *name, int arity) {
    const struct row_node *node = &graph->nodes[id];
    return node->kind == NODE_APPLY && is_called(node->function, name, arity);
}

void row_graph_reach(const struct row_graph *graph, bool *marks, const bool *given) {
    for (int id = graph->count - 1; id >= 0; id--)
        for (int i = 0; marks[id] && !(given && given[id]) && i < graph->nodes[id].count; i++)
            marks[graph->nodes[id].args[i]] = true;
}

/* ---- Simplifying ----------------------------------------------------------------------------- */

enum { NO_NODE = -1 };

static node_id fold(struct row_graph *graph, const struct function *function, const node_id *args) {
    double given[MOST_ARGUMENTS][RUN_ROWS] = { 0 }, values[RUN_ROWS];
    for (int i = 0; i < function->arity; i++) {
        if (graph->nodes[args[i]].kind != NODE_NUMBER)
            return NO_NODE;
        given[i][0] = graph->nodes[args[i]].number;
    }
    function_apply(&(struct application){ function, { given[0], given[1], given[2] }, values });
    return row_graph_number(graph, values[0]);
}

static node_id inner(const struct row_graph *graph, node_id id) {
    return graph->nodes[id].args[0];
}

static node_id drop_identities(struct row_graph *graph, const struct function *function,
                               const node_id *args) {
    const node_id a = args[0], b = args[1];
    const bool adds = is_called(function, "+", 2), multiplies = is_called(function, "*", 2);
    if (is_called(function, "?:", 3) && (graph->nodes[a].kind == NODE_NUMBER || b == args[2]))
        return args[graph->nodes[a].kind == NODE_NUMBER && graph->nodes[a].number == 0 ? 2 : 1];
    if ((adds && a == ZERO_NODE) || (multiplies && a == ONE_NODE))
        return b;
    if (((adds || is_called(function, "-", 2)) && b == ZERO_NODE) ||
        ((multiplies || is_called(function, "/", 2) || is_called(function, "^", 2)) &&
         b == ONE_NODE))
        return a;
    if (is_called(function, "-", 1) && row_graph_is(graph, a, "-", 1))
        return inner(graph, a);
    if (function->mirror && row_graph_is(graph, a, "-", 1))
        return APPLY(graph, function->mirror, inner(graph, a));
    if (is_called(function, "^", 2) && graph->nodes[b].kind == NODE_NUMBER &&
        graph->nodes[b].number == 2)
        return APPLY(graph, "square", a);
    return NO_NODE;
}

/* The compiler would see this too, but not through a column that the host has derived. */
static node_id short_circuit(struct row_graph *graph, const struct function *function,
                             const node_id *args) {
    const bool is_or = is_called(function, "||", 2);
    for (int i = 0; (is_or || is_called(function, "&&", 2)) && i < 2; i++) {
        const struct row_node *side = &graph->nodes[args[i]];
        if (side->kind == NODE_NUMBER && (side->number != 0) == is_or)
            return is_or ? ONE_NODE : ZERO_NODE;
    }
    return NO_NODE;
}

/* A parameter that has a predictor keeps its tails through these. */
static node_id undo_links(struct row_graph *graph, const struct function *function,
                          const node_id *args) {
    static const struct {
        const char *name, *log;
    } chances[] = { { "inv_logit", "log_inv_logit" },
                    { "inv_logit_complement", "log1m_inv_logit" },
                    { "Phi", "std_normal_lcdf" } };
    const node_id a = args[0], b = args[1];
    if (is_called(function, "log", 1) && row_graph_is(graph, a, "exp", 1))
        return inner(graph, a);
    const struct rule *rule = graph->nodes[a].kind == NODE_PARAMETER ? graph->nodes[a].rule : NULL;
    if (is_called(function, "is_certain", 1) && rule && rule->lower >= 0 && rule->upper <= 1)
        return ZERO_NODE;
    for (size_t i = 0; i < COUNT_OF(chances); i++) {
        const char *chance = chances[i].name;
        if (is_called(function, "is_certain", 1) && row_graph_is(graph, a, chance, 1))
            return ZERO_NODE;
        if (is_called(function, "log", 1) && row_graph_is(graph, a, chance, 1))
            return APPLY(graph, chances[i].log, inner(graph, a));
        if (is_called(function, "-", 2) && a == ONE_NODE && row_graph_is(graph, b, chance, 1))
            return APPLY(graph, chance, APPLY(graph, "-", inner(graph, b)));
        if (is_called(function, "log1p", 1) && row_graph_is(graph, a, "-", 1) &&
            row_graph_is(graph, inner(graph, a), chance, 1))
            return APPLY(graph, "log", APPLY(graph, "-", ONE_NODE, inner(graph, a)));
    }
    return NO_NODE;
}

/* The other term of a sum with 1. */
static node_id added_to_one(const struct row_graph *graph, node_id id) {
    const node_id *terms = graph->nodes[id].args;
    if (!row_graph_is(graph, id, "+", 2) || (terms[0] != ONE_NODE && terms[1] != ONE_NODE))
        return NO_NODE;
    return terms[terms[0] == ONE_NODE];
}

/* The textbook's ways to write the logistic and its logarithm overflow, and take longer. */
static node_id find_logistic(struct row_graph *graph, const struct function *function,
                             const node_id *args) {
    const bool divides = is_called(function, "/", 2);
    node_id odds = is_called(function, "log1p", 1) ? args[0] : NO_NODE;
    if (divides || is_called(function, "log", 1))
        odds = added_to_one(graph, args[divides]);
    if (odds == NO_NODE || !row_graph_is(graph, odds, "exp", 1))
        return NO_NODE;
    const node_id x = inner(graph, odds);
    if (!divides)
        return APPLY(graph, "-", APPLY(graph, "log1m_inv_logit", x));
    return args[0] == odds ? APPLY(graph, "inv_logit", x)
                           : APPLY(graph, "*", args[0], APPLY(graph, "inv_logit_complement", x));
}

node_id row_graph_apply(struct row_graph *graph, const struct function *function,
                        const node_id *args) {
    static node_id (*const ways[])(struct row_graph *, const struct function *,
                                   const node_id *) = { fold, drop_identities, short_circuit,
                                                        undo_links, find_logistic };
    struct row_node node = { .function = function,
                             .kind = NODE_APPLY,
                             .count = (int16_t)function->arity };
    memcpy(node.args, args, (size_t)node.count * sizeof *args);
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        const node_id simpler = ways[i](graph, function, node.args);
        if (simpler != NO_NODE)
            return simpler;
    }
    return row_graph_add(graph, node);
}
