#include "daemon/dense/graph.h"

#include "proto/array.h"

#include <assert.h>

enum { SLAB_NODES = 128, RESERVED_NODES = 32 };

struct slab {
    struct slab *earlier;
    int count;
    struct node nodes[SLAB_NODES];
};

void graph_init(struct graph *graph) {
    *graph = (struct graph){ .nodes = TAILQ_HEAD_INITIALIZER(graph->nodes) };
}

void graph_clear(struct graph *graph) {
    struct node *node;
    TAILQ_FOREACH (node, &graph->nodes, link) {
        operand_clear(&node->operand);
        matrix_unref(node->kept);
    }
    for (struct slab *slab = graph->slabs, *earlier; slab; slab = earlier) {
        earlier = slab->earlier;
        free(slab);
    }
    graph_init(graph);
}

clmath_status graph_reserve(struct graph *graph, clmath_error *err) {
    if (graph->slabs && graph->slabs->count + RESERVED_NODES <= SLAB_NODES)
        return CLMATH_OK;
    struct slab *slab = malloc(sizeof *slab);
    CLMATH_TRY(ALLOCATED(slab, err));
    slab->earlier = graph->slabs;
    slab->count = 0;
    graph->slabs = slab;
    return CLMATH_OK;
}

static struct node *add_node(struct graph *graph, struct node like) {
    assert(graph->slabs->count < SLAB_NODES);
    struct node *node = &graph->slabs->nodes[graph->slabs->count++];
    *node = like;
    node->owner = like.kind < NODE_INPUT ? like.args[0]->owner : node;
    node->number = graph->count++;
    node->step = graph->step;
    node->is_adjoint = graph->is_adjoint;
    TAILQ_INSERT_TAIL(&graph->nodes, node, link);
    return node;
}

static struct view fresh(int64_t rows, int64_t columns, struct band band) {
    return view_with_band(view_panels(NULL, 0, rows, columns), band);
}

static struct band band_of(const struct node *node) {
    return view_band(node->view);
}

static struct band common_band(struct band a, struct band b) {
    return (struct band){ MAX(a.lowest, b.lowest), MIN(a.highest, b.highest) };
}

static struct band joint_band(struct band a, struct band b) {
    return (struct band){ MIN(a.lowest, b.lowest), MAX(a.highest, b.highest) };
}

clmath_array node_type(const struct node *node) {
    return (clmath_array){ .rank = node->rank, .shape = { node_rows(node), node_columns(node) } };
}

static bool has_axes_of(struct view view, struct view other) {
    return memcmp(&view.lattice.down, &other.lattice.down, sizeof(struct axis)) == 0 &&
           memcmp(&view.lattice.across, &other.lattice.across, sizeof(struct axis)) == 0;
}

bool node_is_plain(const struct node *node) {
    return has_axes_of(node->view, node->owner->view) &&
           node_rows(node) == node_rows(node->owner) &&
           node_columns(node) == node_columns(node->owner);
}

static struct node *copy_of(struct graph *graph, struct node *a) {
    return graph_map(graph, SCALE, 1, a, NULL);
}

/* In an order that products can read. */
static struct node *in_panels(struct graph *graph, struct node *a) {
    const struct view stored = a->owner->view;
    const bool will_do =
        has_axes_of(a->view, stored) || has_axes_of(a->view, view_transpose(stored));
    return will_do ? a : copy_of(graph, a);
}

static struct node *add_input(struct graph *graph, struct operand operand) {
    const clmath_array *array = &operand.array;
    return add_node(graph, (struct node){ NODE_INPUT, .rank = array->rank, .operand = operand,
                                          .view = fresh(clmath_array_rows(array),
                                                        clmath_array_columns(array), WHOLE) });
}

struct node *graph_input(struct graph *graph, struct operand *operand) {
    const struct matrix *matrix = operand->matrix;
    struct node *node = add_input(graph, *operand), *places = NULL;
    *operand = (struct operand){ 0 };
    if (!matrix || matrix_is_wide(matrix))
        return node;
    const clmath_array list = { matrix->places, 1, CLMATH_I32, .shape = { node_columns(node) } };
    if (matrix->places)
        places = add_input(graph, (struct operand){ true, list });
    return add_node(
        graph,
        (struct node){ NODE_WIDEN, { node, places }, .view = node->view, .rank = node->rank });
}

struct node *graph_transpose(struct graph *graph, struct node *a) {
    return add_node(graph, (struct node){ NODE_TRANSPOSE,
                                          { a },
                                          .view = view_transpose(a->view),
                                          .rank = a->rank == 0 ? 0
                                                  : a->is_row  ? 1
                                                               : 2,
                                          .is_row = a->rank == 1,
                                          .is_symmetric = a->is_symmetric });
}

struct node *graph_diagonal(struct graph *graph, struct node *a) {
    return add_node(
        graph, (struct node){ NODE_DIAGONAL, { a }, .view = view_diagonal(a->view), .rank = 1 });
}

struct node *graph_repeat(struct graph *graph, struct node *a, int64_t rows, int64_t columns) {
    return add_node(graph, (struct node){ NODE_REPEAT,
                                          { a },
                                          .rank = 2,
                                          .view = view_repeat(a->view, rows, columns),
                                          .is_symmetric = a->rank == 0 });
}

struct node *graph_fill(struct graph *graph, double value, int64_t rows, int64_t columns,
                        struct band band) {
    return add_node(graph, (struct node){ NODE_MAP, .view = fresh(rows, columns, band), .rank = 2,
                                          .is_symmetric = band.lowest == -band.highest,
                                          .function = FILL, .factor = value });
}

/* Where a function keeps its arguments' zeros. */
static struct band band_of_map(enum function function, const struct node *a, const struct node *b) {
    switch (function) {
    case SCALE:
    case DIVIDE:
    case HALVE_DIAGONAL:
        return band_of(a);
    case ADD:
        return joint_band(band_of(a), band_of(b));
    case MULTIPLY:
        return common_band(band_of(a), band_of(b));
    default:
        return b ? band_of(b) : WHOLE;
    }
}

struct node *graph_map_part(struct graph *graph, struct band part, enum function function,
                            double factor, struct node *a, struct node *b) {
    const struct node *model = b && b->rank > a->rank ? b : a;
    const int64_t rows = node_rows(model), columns = node_columns(model);
    if (a->rank == 0 && model->rank > 0)
        a = graph_repeat(graph, a, rows, columns);
    if (b && b->rank == 0 && model->rank > 0)
        b = graph_repeat(graph, b, rows, columns);
    const struct band band = common_band(part, band_of_map(function, a, b));
    return add_node(graph,
                    (struct node){ NODE_MAP,
                                   { a, b },
                                   .view = fresh(rows, columns, band),
                                   .rank = model->rank,
                                   .is_row = model->is_row,
                                   .is_symmetric = a->is_symmetric && (!b || b->is_symmetric) &&
                                                   band.lowest == -band.highest,
                                   .function = function,
                                   .factor = factor });
}

struct node *graph_map(struct graph *graph, enum function function, double factor, struct node *a,
                       struct node *b) {
    return graph_map_part(graph, WHOLE, function, factor, a, b);
}

struct node *graph_sum(struct graph *graph, struct node *a) {
    return add_node(graph, (struct node){ NODE_SUM, { a }, .view = fresh(1, 1, WHOLE) });
}

struct node *graph_add_diagonal(struct graph *graph, struct node *a, struct node *diagonal) {
    const struct band band = joint_band(band_of(a), DIAGONAL);
    return add_node(graph, (struct node){ NODE_ADD_DIAGONAL,
                                          { a, diagonal },
                                          .rank = 2,
                                          .view = fresh(node_rows(a), node_columns(a), band),
                                          .is_symmetric = a->is_symmetric });
}

struct node *graph_product(struct graph *graph, struct band part, struct node *a, struct node *b) {
    const struct band reach = { band_of(a).lowest + band_of(b).lowest,
                                band_of(a).highest + band_of(b).highest };
    struct node *left = in_panels(graph, a), *right = in_panels(graph, b);
    return add_node(graph, (struct node){ NODE_PRODUCT,
                                          { left, right },
                                          .view = fresh(node_rows(a), node_columns(b),
                                                        common_band(part, reach)),
                                          .rank = b->rank != 1 ? 2
                                                  : a->is_row  ? 0
                                                               : 1,
                                          .is_row = a->is_row && b->rank != 1 });
}

struct node *graph_crossproduct(struct graph *graph, struct node *a) {
    a = in_panels(graph, a);
    struct node *product = graph_product(graph, WHOLE, graph_transpose(graph, a), a);
    product->rank = 2;
    product->is_row = false;
    product->is_symmetric = product->is_crossproduct = true;
    return product;
}

struct node *graph_cholesky(struct graph *graph, struct node *a) {
    return add_node(graph, (struct node){ NODE_CHOLESKY,
                                          { a },
                                          .rank = 2,
                                          .view = fresh(node_rows(a), node_rows(a), LOWER),
                                          .complaint = "the matrix is not positive definite, as "
                                                       "first shows in row " });
}

struct node *graph_solve(struct graph *graph, struct node *triangle, bool is_upper,
                         struct node *b) {
    const struct band band = { -ENDLESS, is_upper ? ENDLESS : band_of(b).highest };
    triangle = in_panels(graph, triangle);
    return add_node(graph, (struct node){ NODE_SOLVE,
                                          { triangle, b },
                                          .rank = MAX(b->rank, 1),
                                          .view = fresh(node_rows(b), node_columns(b), band),
                                          .is_upper = is_upper,
                                          .complaint = "the result is not finite: the triangle is "
                                                       "singular, or too nearly so" });
}

struct node *graph_distances(struct graph *graph, struct node *a, struct node *b,
                             struct node *scales) {
    return add_node(graph, (struct node){ NODE_DISTANCES,
                                          { a, b, scales },
                                          .rank = 2,
                                          .view = fresh(node_rows(a), node_rows(b), WHOLE),
                                          .is_symmetric = a == b });
}

struct node *graph_gaps(struct graph *graph, int power, struct node *weights, struct node *a,
                        struct node *b) {
    return add_node(graph, (struct node){ NODE_GAPS,
                                          { weights, a, b },
                                          .rank = 2,
                                          .factor = power,
                                          .view = fresh(node_rows(a), node_columns(a), WHOLE) });
}

void graph_check(struct graph *graph, struct band part, enum function test, double tolerance,
                 struct node *a, struct node *b, const char *complaint) {
    add_node(graph, (struct node){ NODE_CHECK,
                                   { a, b },
                                   .view = fresh(node_rows(a), node_columns(a), part),
                                   .function = test,
                                   .factor = tolerance,
                                   .complaint = complaint });
}

struct node *graph_output(struct graph *graph, struct node *a) {
    a = node_is_plain(a) ? a : copy_of(graph, a);
    return add_node(graph, (struct node){ NODE_OUTPUT, { a }, .view = a->view });
}

void graph_keep(struct graph *graph, struct node *a, struct matrix *matrix) {
    const bool is_free = node_is_plain(a) && a->owner->kind != NODE_INPUT && !a->owner->kept;
    (is_free ? a->owner : copy_of(graph, a))->kept = matrix_ref(matrix);
}
