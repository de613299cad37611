/* A written family in the making: its description, and the graph's input for each part of that. */
#pragma once

#include "daemon/family/evaluator.h"
#include "daemon/family/writer.h"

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

node_id maker_add_input(struct maker *it, enum node_kind kind, int index, const struct rule *rule);
clmath_status maker_add_data(struct maker *it, struct data_column column, node_id *out,
                             clmath_error *err);

/* *out is its value on the natural scale, whether or not it has a predictor. */
clmath_status maker_add_parameter(struct maker *it, struct parameter own, node_id *out,
                                  clmath_error *err);
