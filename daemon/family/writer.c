#include "daemon/family/writer.h"

#include "daemon/family/derived.h"
#include "kernels/sources.h"

/* A skeleton keeps each chain's prepared values on the chip. */
enum { MOST_PREPARED = 32, FAMILY_PREPARED = 8, PREPARE_COST = 100, CALL_COST = 250 };

/* How often a node's value changes. */
enum stage { NEVER, BY_CHAIN, BY_ROW };

struct writer {
    FILE *out;
    const struct row_graph *graph;
    const struct row_outputs *outputs;
    const struct family *family;
    bool is_output[MOST_NODES], is_derived[MOST_NODES];
    bool is_used[MOST_NODES]; /* and computed by the kernel */
    bool is_kept[MOST_NODES]; /* from family_prepare, for the rows */
};

/* ---- What is computed when ------------------------------------------------------------------- */

static void find_outputs(struct writer *it) {
    const struct row_outputs *outputs = it->outputs;
    it->is_output[outputs->lp] = it->is_output[outputs->d_y] = true;
    for (int p = 0; p < it->family->predictor_count; p++)
        it->is_output[outputs->d_eta[p]] = true;
    for (int i = 0; i < it->family->parameter_count; i++)
        it->is_output[outputs->d_parameter[i]] = true;
}

static void find_used(struct writer *it) {
    memcpy(it->is_used, it->is_output, sizeof it->is_used);
    row_graph_reach(it->graph, it->is_used, it->is_derived);
    for (int id = 0; id < it->graph->count; id++)
        it->is_used[id] &= !it->is_derived[id];
}

static clmath_status leave_to_host(struct writer *it, struct written *out, clmath_error *err) {
    const int room = MAX_ROW_VALUES - family_data_columns(it->family) - it->family->parameter_count;
    CLMATH_TRY(derivation_choose(it->graph, it->is_output, room, &out->derivation, err));
    out->derived_columns = out->derivation->count;
    for (int i = 0; i < out->derived_columns; i++)
        it->is_derived[out->derivation->nodes[i]] = true;
    find_used(it);
    return CLMATH_OK;
}

static int derived_column(const struct writer *it, int id) {
    int i = 0;
    while (it->family->written->derivation->nodes[i] != id)
        i++;
    return 1 + it->family->data_count + i;
}

/* Keeps the last values that all rows of a chain have in common, and counts their doubles. */
static int keep_common(struct writer *it, enum stage of_results) {
    uint8_t stages[MOST_NODES];
    int doubles = 0;
    for (int id = 0; id < it->graph->count; id++) {
        const struct row_node *node = &it->graph->nodes[id];
        enum stage stage = node->kind == NODE_PARAMETER                             ? BY_CHAIN
                           : node->kind == NODE_NUMBER                              ? NEVER
                           : node->kind == NODE_APPLY || node->kind == NODE_PREPARE ? NEVER
                                                                                    : BY_ROW;
        for (int i = 0; i < node->count; i++)
            if (stages[node->args[i]] != NEVER)
                stage = MAX(MAX(stage, stages[node->args[i]]), of_results);
        stages[id] = stage;
        it->is_kept[id] = it->is_output[id] && stage == BY_CHAIN;
        for (int i = 0; it->is_used[id] && stage == BY_ROW && i < node->count; i++)
            it->is_kept[node->args[i]] |= stages[node->args[i]] == BY_CHAIN;
    }
    for (int id = 0; id < it->graph->count; id++)
        doubles +=
            it->is_kept[id] * (it->graph->nodes[id].kind == NODE_PREPARE ? FAMILY_PREPARED : 1);
    return doubles;
}

static int count_cost(const struct writer *it) {
    int cost = 0;
    for (int id = 0; id < it->graph->count; id++) {
        const struct row_node *node = &it->graph->nodes[id];
        if (it->is_used[id])
            cost += node->kind == NODE_APPLY     ? node->function->cost
                    : node->kind == NODE_PREPARE ? PREPARE_COST * node->count
                    : node->kind == NODE_CALL    ? CALL_COST
                                                 : 0;
    }
    return cost;
}

/* ---- The source ------------------------------------------------------------------------------ */

static bool is_first_use(const struct writer *it, int id) {
    const struct row_node *nodes = it->graph->nodes;
    for (int earlier = 0; earlier < id; earlier++)
        if (it->is_used[earlier] && nodes[earlier].kind == nodes[id].kind &&
            nodes[earlier].function == nodes[id].function)
            return false;
    return it->is_used[id];
}

static void write_function(const struct writer *it, const struct function *function) {
    fprintf(it->out, "INLINE real function_%td(%s", function - functions,
            function->arity ? "" : "void");
    for (int i = 0; i < function->arity; i++)
        fprintf(it->out, "%sreal %c", i ? ", " : "", 'a' + i);
    fprintf(it->out, ") { return %s; }\n", function->code);
}

/* Its names become its own, so that several can stand in one program. */
static void write_called_family(const struct writer *it, const struct family *family) {
    static const char *const names[] = { "parameters", "family_prepare", "family_term" };
    char file[64];
    snprintf(file, sizeof file, "families/%s.cl", family->name);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        fprintf(it->out, "#define %s %s_%s\n", names[i], family->name, names[i]);
    fprintf(it->out, "#define family_row called_row\n%s\nDEFINE_CALLS(%s)\n#undef family_row\n",
            kernel_source(file), family->name);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        fprintf(it->out, "#undef %s\n", names[i]);
}

static void write_declaration(const struct writer *it, int id) {
    const struct row_node *node = &it->graph->nodes[id];
    if (node->kind == NODE_PREPARE)
        fprintf(it->out, "    %s_parameters v%d", node->family->name, id);
    else
        fprintf(it->out, "    %s v%d", node->kind == NODE_CALL ? "called" : "real", id);
}

static void write_arguments(const struct writer *it, const struct row_node *node, int count) {
    for (int i = 0; i < count; i++)
        if (i < node->count)
            fprintf(it->out, "%sv%d", i ? ", " : "", node->args[i]);
        else
            fprintf(it->out, "%s(real)0", i ? ", " : "");
    fputs(")", it->out);
}

static void write_value(const struct writer *it, const struct row_node *node) {
    uint64_t bits;
    switch (node->kind) {
    case NODE_NUMBER:
        memcpy(&bits, &node->number, sizeof bits);
        fprintf(it->out, "as_double(0x%" PRIx64 "UL)", bits);
        break;
    case NODE_PARAMETER:
        fprintf(it->out, "given[%d]", node->index);
        break;
    case NODE_DATA:
    case NODE_ETA:
        fprintf(it->out, "%s(row, %d)", node->kind == NODE_ETA ? "ETA" : "DATA", node->index);
        break;
    case NODE_APPLY:
        fprintf(it->out, "function_%td(", node->function - functions);
        write_arguments(it, node, node->count);
        break;
    case NODE_PREPARE:
    case NODE_CALL:
        fprintf(it->out, "%s_%s(", node->family->name,
                node->kind == NODE_CALL ? "call" : "prepare");
        write_arguments(it, node, node->kind == NODE_CALL ? node->count : 2);
        break;
    case NODE_PART:
        fprintf(it->out, "v%d.part[%d]", node->args[0], node->index);
        break;
    }
}

/* All that the wanted nodes need. */
static void write_nodes(const struct writer *it, const bool *wanted, bool is_for_rows) {
    bool is_needed[MOST_NODES], is_given[MOST_NODES];
    for (int id = 0; id < MOST_NODES; id++) {
        is_needed[id] = wanted[id];
        is_given[id] = is_for_rows && (it->is_kept[id] || it->is_derived[id]);
    }
    row_graph_reach(it->graph, is_needed, is_given);
    for (int id = 0; id < it->graph->count; id++) {
        if (!is_needed[id])
            continue;
        write_declaration(it, id);
        fputs(" = ", it->out);
        if (!is_given[id])
            write_value(it, &it->graph->nodes[id]);
        else if (it->is_kept[id])
            fprintf(it->out, "p.v%d", id);
        else
            fprintf(it->out, "DATA(row, %d)", derived_column(it, id));
        fputs(";\n", it->out);
    }
}

static void write_prepare(const struct writer *it) {
    fputs("typedef struct {\n", it->out);
    for (int id = 0; id < it->graph->count; id++)
        if (it->is_kept[id]) {
            write_declaration(it, id);
            fputs(";\n", it->out);
        }
    fputs("} parameters;\nINLINE parameters family_prepare(const real *given) {\n", it->out);
    write_nodes(it, it->is_kept, false);
    fputs("    return (parameters){", it->out);
    for (int id = 0; id < it->graph->count; id++)
        if (it->is_kept[id])
            fprintf(it->out, " v%d,", id);
    fputs(" };\n}\n", it->out);
}

static void write_term(const struct writer *it) {
    const struct row_outputs *outputs = it->outputs;
    fputs("INLINE term family_term(family_row row, parameters p) {\n", it->out);
    write_nodes(it, it->is_output, true);
    for (int p = 0; p < it->family->predictor_count; p++)
        fprintf(it->out, "    D_ETA(row, %d) = v%d;\n", p, outputs->d_eta[p]);
    for (int i = 0; i < it->family->parameter_count; i++)
        fprintf(it->out, "    D_PARAMETER(row, %d) = v%d;\n", i, outputs->d_parameter[i]);
    fprintf(it->out, "    return (term){ .lp = v%d, .d_y = v%d };\n}\n", outputs->lp, outputs->d_y);
}

clmath_status write_source(const struct row_graph *graph, const struct row_outputs *outputs,
                           const struct family *family, struct written *out, clmath_error *err) {
    struct writer it = { NULL, graph, outputs, family };
    find_outputs(&it);
    find_used(&it);
    if (graph->is_full || count_cost(&it) > MOST_COST)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "with its derivatives it has more than %d nodes, or takes more than %d "
                           "instructions a row",
                           MOST_NODES, MOST_COST);
    CLMATH_TRY(leave_to_host(&it, out, err));
    out->cost = count_cost(&it);
    out->prepared_values = keep_common(&it, BY_CHAIN);
    if (out->prepared_values > MOST_PREPARED)
        out->prepared_values = keep_common(&it, BY_ROW);

    size_t bytes;
    it.out = open_memstream(&out->source, &bytes);
    CLMATH_TRY(ALLOCATED(it.out, err));
    for (int id = 0; id < graph->count; id++) {
        const struct row_node *node = &graph->nodes[id];
        if (node->kind == NODE_APPLY && is_first_use(&it, id))
            write_function(&it, node->function);
        else if (node->kind == NODE_PREPARE && is_first_use(&it, id))
            write_called_family(&it, node->family);
    }
    if (out->prepared_values > 0)
        write_prepare(&it);
    else
        fputs("NO_PARAMETERS\n", it.out);
    write_term(&it);
    const bool is_whole = !ferror(it.out);
    return ALLOCATED(fclose(it.out) == 0 && is_whole, err);
}
