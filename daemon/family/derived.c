#include "daemon/family/derived.h"

/* A GPU reads a double in the time of so many instructions. */
enum { LEAST_COST = 35, NOT_OF_DATA = -1 };

/* What each node takes from the data on, or at least LEAST_COST. */
static void find_costs(const struct row_graph *graph, int *costs) {
    for (int id = 0; id < graph->count; id++) {
        const struct row_node *node = &graph->nodes[id];
        costs[id] = node->kind == NODE_APPLY                               ? node->function->cost
                    : node->kind == NODE_NUMBER || node->kind == NODE_DATA ? 0
                                                                           : NOT_OF_DATA;
        for (int i = 0; i < node->count && costs[id] != NOT_OF_DATA; i++) {
            const int own = costs[node->args[i]];
            costs[id] = own == NOT_OF_DATA ? own : MIN(costs[id] + own, LEAST_COST);
        }
    }
}

/* From the outputs back, so that each column stands for as much as it can. */
static int choose_nodes(const struct row_graph *graph, const bool *is_output, int most,
                        node_id *chosen) {
    int costs[MOST_NODES] = { 0 }, count = 0;
    bool is_needed[MOST_NODES];
    find_costs(graph, costs);
    memcpy(is_needed, is_output, sizeof is_needed);
    for (node_id id = (node_id)(graph->count - 1); id >= 0 && count < most; id--)
        if (is_needed[id] && costs[id] >= LEAST_COST)
            chosen[count++] = id;
        else
            for (int i = 0; is_needed[id] && i < graph->nodes[id].count; i++)
                is_needed[graph->nodes[id].args[i]] = true;
    return count;
}

clmath_status derivation_choose(const struct row_graph *graph, const bool *is_output, int most,
                                struct derivation **out, clmath_error *err) {
    struct derivation *it = *out =
        calloc(1, sizeof *it + (size_t)graph->count * sizeof *graph->nodes);
    CLMATH_TRY(ALLOCATED(it, err));
    it->count = choose_nodes(graph, is_output, MIN(most, MOST_DERIVED), it->nodes);

    bool is_step[MOST_NODES] = { false };
    node_id places[MOST_NODES] = { 0 };
    for (int i = 0; i < it->count; i++)
        is_step[it->nodes[i]] = true;
    row_graph_reach(graph, is_step, NULL);
    for (int id = 0; id < graph->count; id++) {
        if (!is_step[id])
            continue;
        struct row_node step = graph->nodes[id];
        for (int i = 0; i < step.count; i++)
            step.args[i] = places[step.args[i]];
        places[id] = (node_id)it->step_count;
        it->steps[it->step_count++] = step;
    }
    for (int i = 0; i < it->count; i++)
        it->results[i] = places[it->nodes[i]];
    return CLMATH_OK;
}

typedef double run[RUN_ROWS];

static void take_steps(const struct derivation *it, const double *data, int rows, int64_t stride,
                       run *values) {
    for (int s = 0; s < it->step_count; s++) {
        const struct row_node *step = &it->steps[s];
        if (step->kind == NODE_APPLY)
            function_apply(&(struct application){
                step->function,
                { values[step->args[0]], values[step->args[1]], values[step->args[2]] },
                values[s] });
        else
            for (int row = 0; row < rows; row++)
                values[s][row] =
                    step->kind == NODE_DATA ? data[step->index * stride + row] : step->number;
    }
}

clmath_status derivation_run(const struct derivation *it, const double *data, int64_t rows,
                             int64_t stride, double *derived, clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) run *values = NULL;
    CLMATH_TRY(ALLOCATE(values, it->step_count, err));
    for (int64_t first = 0; first < rows; first += RUN_ROWS) {
        const int count = (int)MIN(RUN_ROWS, rows - first);
        take_steps(it, data + first, count, stride, values);
        for (int i = 0; i < it->count; i++)
            memcpy(derived + i * stride + first, values[it->results[i]],
                   (size_t)count * sizeof *derived);
    }
    return CLMATH_OK;
}
