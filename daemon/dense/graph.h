/* A request's work as a list of nodes, each after those that it uses. Users' operations and their
 * adjoints are all made of these few kinds. A node knows the band outside which it is zero, and
 * those zeros are really stored.
 *
 * After graph_reserve, the functions that add nodes cannot fail. They expect sizes that fit. */
#pragma once

#include "daemon/dense/view.h"
#include "daemon/store/operand.h"
#include "daemon/work/worker.h"

enum node_kind {
    /* Views of their argument, which cost nothing. */
    NODE_TRANSPOSE,
    NODE_DIAGONAL,
    NODE_REPEAT,

    NODE_INPUT,
    NODE_WIDEN, /* of a resident matrix, and of the places of its columns if it has any */
    NODE_MAP,
    NODE_SUM,
    NODE_ADD_DIAGONAL,
    NODE_PRODUCT,
    NODE_CHOLESKY,
    NODE_SOLVE,
    NODE_DISTANCES,
    NODE_GAPS,

    /* These have no value. */
    NODE_CHECK,
    NODE_OUTPUT,
};

enum { NODE_ARGUMENTS = 3 };

struct node {
    enum node_kind kind;
    struct node *args[NODE_ARGUMENTS];
    struct node *owner; /* of the memory: itself, unless it is a view */
    struct view view;   /* within that memory, and without a buffer */
    int rank;
    bool is_row; /* the transpose of a vector */
    bool is_symmetric;
    bool is_crossproduct; /* a product whose first argument is a private transpose of its second */

    enum function function;
    double factor;
    bool is_upper;
    struct operand operand; /* of an input */
    struct matrix *kept;    /* where it is to be written; a reference */

    int number;            /* from 0 */
    int step;              /* the request's, from 1; or 0 */
    bool is_adjoint;       /* whether it belongs to that step's gradient */
    const char *complaint; /* for a fault; NULL if that is simply a result that is not finite */

    bool is_varied; /* whether a gradient passes through it */
    struct node *adjoint;

    TAILQ_ENTRY(node) link;
};

/* Start with graph_init. */
struct graph {
    TAILQ_HEAD(nodes, node) nodes;
    int count;
    /* What new nodes belong to. */
    int step;
    bool is_adjoint;

    struct slab *slabs;
};

void graph_init(struct graph *graph);
void graph_clear(struct graph *graph);

/* Makes room for the nodes of one operation, or of one node's adjoint. */
clmath_status graph_reserve(struct graph *graph, clmath_error *err);

static inline int64_t node_rows(const struct node *node) {
    return node->view.rows;
}

static inline int64_t node_columns(const struct node *node) {
    return node->view.columns;
}

/* Its dtype, rank and shape. */
clmath_array node_type(const struct node *node);

/* Whether its view is that of a new node of its size. */
bool node_is_plain(const struct node *node);

/* Takes over the operand, which is real and lies in one buffer or on the host. */
struct node *graph_input(struct graph *graph, struct operand *operand);

struct node *graph_transpose(struct graph *graph, struct node *a);
struct node *graph_diagonal(struct graph *graph, struct node *a);
struct node *graph_repeat(struct graph *graph, struct node *a, int64_t rows, int64_t columns);

/* `value` within the band. */
struct node *graph_fill(struct graph *graph, double value, int64_t rows, int64_t columns,
                        struct band band);

/* `b` may be NULL, and either may be a number. The second gives zeros outside `part`. */
struct node *graph_map(struct graph *graph, enum function function, double factor, struct node *a,
                       struct node *b);
struct node *graph_map_part(struct graph *graph, struct band part, enum function function,
                            double factor, struct node *a, struct node *b);

struct node *graph_sum(struct graph *graph, struct node *a);
struct node *graph_add_diagonal(struct graph *graph, struct node *a, struct node *diagonal);

/* Zeros outside `part`. */
struct node *graph_product(struct graph *graph, struct band part, struct node *a, struct node *b);

/* a' a */
struct node *graph_crossproduct(struct graph *graph, struct node *a);

/* Of the lower triangle. */
struct node *graph_cholesky(struct graph *graph, struct node *a);

/* triangle^-1 b, where the other triangle is taken as zero. */
struct node *graph_solve(struct graph *graph, struct node *triangle, bool is_upper, struct node *b);

/* As launch_distances and launch_gaps. */
struct node *graph_distances(struct graph *graph, struct node *a, struct node *b,
                             struct node *scales);
struct node *graph_gaps(struct graph *graph, int power, struct node *weights, struct node *a,
                        struct node *b);

/* A fault unless the test holds throughout `part`. The complaint is followed by the row's number
 * if it ends in a space. */
void graph_check(struct graph *graph, struct band part, enum function test, double tolerance,
                 struct node *a, struct node *b, const char *complaint);

/* Brings a value to the host, in panels. */
struct node *graph_output(struct graph *graph, struct node *a);

/* Writes a value to a matrix of its size, which lies in one buffer. */
void graph_keep(struct graph *graph, struct node *a, struct matrix *matrix);

/* Reverse mode, as more nodes. Gives each node that is marked as varied its `adjoint`: the gradient
 * by it of the sum of `of` times `weights`, element by element; or NULL, where that is zero. Once
 * for a graph. */
clmath_status adjoint_build(struct graph *graph, struct node *of, struct node *weights,
                            clmath_error *err);
