/* Reverse mode, as more nodes of the same graph. */
#include "daemon/dense/graph.h"

/* An adjoint has its node's rows and columns, whatever its rank. */

static void pass_on(struct graph *graph, struct node *to, struct node *share) {
    to->adjoint = to->adjoint ? graph_map(graph, ADD, 1, to->adjoint, share) : share;
}

/* So that nothing is computed for an argument that does not vary. */
#define PASS_ON(to, share)                                                                         \
    do {                                                                                           \
        if ((to)->is_varied)                                                                       \
            pass_on(graph, (to), (share));                                                         \
    } while (0)

static struct node *zeros_like(struct graph *graph, const struct node *node) {
    return graph_fill(graph, 0, node_rows(node), node_columns(node), DIAGONAL);
}

static struct node *times(struct graph *graph, struct node *a, struct node *b) {
    return graph_product(graph, WHOLE, a, b);
}

static struct node *row_sums(struct graph *graph, struct node *a) {
    return times(graph, a, graph_fill(graph, 1, node_columns(a), 1, WHOLE));
}

static struct node *column_sums(struct graph *graph, struct node *a) {
    return row_sums(graph, graph_transpose(graph, a));
}

static struct node *gather_repeats(struct graph *graph, const struct node *a, struct node *g) {
    if (node_rows(a) == 1 && node_columns(a) == 1)
        return graph_sum(graph, g);
    return node_columns(a) == 1 ? row_sums(graph, g)
                                : graph_transpose(graph, column_sums(graph, g));
}

static void through_map(struct graph *graph, struct node *node) {
    struct node *a = node->args[0], *b = node->args[1], *g = node->adjoint;
    const double f = node->factor;
    switch (node->function) {
    case SHIFT:
    case SCALE: /* only as a copy */
        PASS_ON(a, g);
        break;
    case ADD:
        PASS_ON(a, g);
        PASS_ON(b, f == 1 ? g : graph_map(graph, SCALE, f, g, NULL));
        break;
    case MULTIPLY:
        PASS_ON(a, graph_map(graph, MULTIPLY, a == b ? 2 * f : f, g, b));
        if (a != b)
            PASS_ON(b, graph_map(graph, MULTIPLY, f, g, a));
        break;
    case EXP:
        PASS_ON(a, graph_map(graph, MULTIPLY, 1, g, node));
        break;
    case LOG:
        PASS_ON(a, graph_map(graph, DIVIDE, 1, g, a));
        break;
    case EXP_QUAD:
    case MATERN_32:
    case MATERN_52:
    case EXPONENTIAL:
        PASS_ON(b, graph_map(graph, node->function, 0, a, g));
        PASS_ON(a, graph_map(graph, node->function + (EXP_QUAD_SLOPE - EXP_QUAD), 0, a,
                             graph_map(graph, MULTIPLY, 1, g, b)));
        break;
    default: /* a constant; the other functions serve only adjoints */
        break;
    }
}

static struct node *plus_transpose(struct graph *graph, struct band part, struct node *a) {
    return graph_map_part(graph, part, ADD, 1, a, graph_transpose(graph, a));
}

static void through_product(struct graph *graph, struct node *node) {
    struct node *a = node->args[0], *b = node->args[1], *g = node->adjoint;
    if (node->is_crossproduct) {
        PASS_ON(b, times(graph, b, plus_transpose(graph, WHOLE, g)));
        return;
    }
    PASS_ON(a, times(graph, g, graph_transpose(graph, b)));
    PASS_ON(b, times(graph, graph_transpose(graph, a), g));
}

/* With H taking the lower triangle and half the diagonal, S = L'^-1 H(L' g) L^-1, and the adjoint
 * is H(S + S') (Murray, 2016). The inverse makes all of that products of triangles, and need not
 * wait for g. */
static struct node *through_cholesky(struct graph *graph, struct node *factor) {
    const int64_t size = node_rows(factor);
    struct node *inverse =
        graph_solve(graph, factor, false, graph_fill(graph, 1, size, size, DIAGONAL));
    struct node *inner =
        graph_product(graph, LOWER, graph_transpose(graph, factor), factor->adjoint);
    struct node *right = times(graph, graph_map(graph, HALVE_DIAGONAL, 0, inner, NULL), inverse);
    struct node *both = times(graph, graph_transpose(graph, inverse), right);
    return graph_map(graph, HALVE_DIAGONAL, 0, plus_transpose(graph, LOWER, both), NULL);
}

static void through_solve(struct graph *graph, struct node *x) {
    struct node *triangle = x->args[0];
    struct node *d_b =
        graph_solve(graph, graph_transpose(graph, triangle), !x->is_upper, x->adjoint);
    PASS_ON(x->args[1], d_b);
    if (!triangle->is_varied)
        return;
    const struct band part = x->is_upper ? (struct band){ 0, ENDLESS } : LOWER;
    struct node *opposite = graph_map(graph, SCALE, -1, d_b, NULL);
    pass_on(graph, triangle, graph_product(graph, part, opposite, graph_transpose(graph, x)));
}

static struct node *over_square(struct graph *graph, double factor, struct node *a,
                                struct node *b) {
    return graph_map(graph, DIVIDE, factor, graph_map(graph, DIVIDE, 1, a, b), b);
}

static struct node *pull_on_points(struct graph *graph, struct node *g, struct node *a,
                                   struct node *b, struct node *scales) {
    struct node *by_column =
        graph_repeat(graph, graph_transpose(graph, scales), node_rows(a), node_columns(a));
    return over_square(graph, 2, graph_gaps(graph, 1, g, a, b), by_column);
}

static void through_distances(struct graph *graph, struct node *node) {
    struct node *a = node->args[0], *b = node->args[1], *scales = node->args[2], *g = node->adjoint;
    PASS_ON(a, pull_on_points(graph, g, a, b, scales));
    PASS_ON(b, pull_on_points(graph, graph_transpose(graph, g), b, a, scales));
    if (!scales->is_varied)
        return;
    struct node *squares = column_sums(graph, graph_gaps(graph, 2, g, a, b));
    pass_on(graph, scales,
            graph_map(graph, DIVIDE, 1, over_square(graph, -2, squares, scales), scales));
}

static void through(struct graph *graph, struct node *node) {
    struct node *a = node->args[0], *g = node->adjoint;
    switch (node->kind) {
    case NODE_TRANSPOSE:
        PASS_ON(a, graph_transpose(graph, g));
        break;
    case NODE_DIAGONAL:
        if (a->is_varied)
            a->adjoint =
                graph_add_diagonal(graph, a->adjoint ? a->adjoint : zeros_like(graph, a), g);
        break;
    case NODE_REPEAT:
        PASS_ON(a, gather_repeats(graph, a, g));
        break;
    case NODE_MAP:
        through_map(graph, node);
        break;
    case NODE_SUM:
        PASS_ON(a, graph_repeat(graph, g, node_rows(a), node_columns(a)));
        break;
    case NODE_ADD_DIAGONAL:
        PASS_ON(a, g);
        PASS_ON(node->args[1], graph_diagonal(graph, g));
        break;
    case NODE_PRODUCT:
        through_product(graph, node);
        break;
    case NODE_CHOLESKY:
        PASS_ON(a, through_cholesky(graph, node));
        break;
    case NODE_SOLVE:
        through_solve(graph, node);
        break;
    case NODE_DISTANCES:
        through_distances(graph, node);
        break;
    default:
        break;
    }
}

static bool has_varied_argument(const struct node *node) {
    for (int i = 0; i < NODE_ARGUMENTS; i++)
        if (node->args[i] && node->args[i]->is_varied)
            return true;
    return false;
}

clmath_status adjoint_build(struct graph *graph, struct node *of, struct node *weights,
                            clmath_error *err) {
    struct node *node;
    TAILQ_FOREACH (node, &graph->nodes, link)
        node->is_varied |= has_varied_argument(node);

    of->adjoint = weights;
    graph->is_adjoint = true;
    for (node = of; node; node = TAILQ_PREV(node, nodes, link)) {
        if (!node->adjoint || !has_varied_argument(node))
            continue;
        CLMATH_TRY(graph_reserve(graph, err));
        graph->step = node->step;
        through(graph, node);
    }
    graph->is_adjoint = false;
    graph->step = 0;
    return CLMATH_OK;
}
