/* A row's log density as a graph. Equal nodes are one node, and each comes after its arguments. */
#pragma once

#include "daemon/family/family.h"
#include "daemon/family/functions.h"

enum { MOST_NODES = 4000 };

/* A node's number. */
typedef int16_t node_id;
enum { ZERO_NODE, ONE_NODE };

enum node_kind {
    NODE_NUMBER,
    NODE_PARAMETER, /* these three are inputs, and have an index */
    NODE_DATA,
    NODE_ETA,
    NODE_APPLY,   /* a function */
    NODE_PREPARE, /* a family's parameters */
    NODE_CALL, /* a family's row function, of y, its other data column, eta and what is prepared */
    NODE_PART, /* one result of a call */
};

/* As in kernels/calls.cl. */
enum { PART_LP, PART_CENTRED_LP, PART_D_Y, PART_D_ETA, PART_D_PARAMETER };
enum { CALL_Y, CALL_DATA, CALL_ETA, CALL_PREPARED };

/* It has no padding, so that nodes compare as bytes. */
struct row_node {
    union {
        double number;
        const struct rule *rule; /* that an input is known to obey, or NULL */
        const struct function *function;
        const struct family *family;
    };
    node_id args[MOST_ARGUMENTS];
    enum node_kind kind;
    int16_t count, index;
};

struct row_graph {
    struct row_node nodes[MOST_NODES];
    int count;
    bool is_full; /* so a node has been lost, and the graph is of no use */
    node_id by_hash[4 * MOST_NODES];
};

void row_graph_init(struct row_graph *graph);
node_id row_graph_add(struct row_graph *graph, struct row_node node);
node_id row_graph_number(struct row_graph *graph, double number);

/* NULL if there is none of that name and arity. */
const struct function *function_find(const char *name, int arity);

/* Gives a simpler node where one is as exact, or more so. */
node_id row_graph_apply(struct row_graph *graph, const struct function *function,
                        const node_id *args);

/* For a function that is known to exist. */
#define APPLY(graph, name, ...)                                                                    \
    row_graph_apply(graph, function_find(name, COUNT_OF(((node_id[]){ __VA_ARGS__ }))),            \
                    (node_id[]){ __VA_ARGS__ })

bool row_graph_is(const struct row_graph *graph, node_id id, const char *name, int arity);

/* Marks all that the marked nodes follow from, but does not look behind those that are `given`,
 * which is optional. */
void row_graph_reach(const struct row_graph *graph, bool *marks, const bool *given);
