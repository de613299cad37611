/* Gives the expressions of definitions their meaning, as nodes of a graph. A call of a function
 * that is itself defined in the language is expanded. A name means what it did where it was
 * written, so nothing can call itself. */
#pragma once

#include "daemon/family/row_graph.h"
#include "proto/syntax.h"

enum { MOST_NAMES = 500 /* of a user's, and of our own */, MOST_PENDING = 2000 };

struct evaluator {
    struct row_graph graph;
    /* A constant term that the host adds, so that a call on `y` leaves it out; or NULL. */
    double (*hosts_constant)(const double *data);
    node_id y;

    struct syntax *preludes[2];
    struct meaning {
        const char *name;
        const struct statement *function; /* or NULL */
        node_id value;
    } names[2 * MOST_NAMES];
    int name_count, prelude_names;
    node_id pending[MOST_PENDING]; /* values that wait for their call or sign */
    int pending_count, steps;
};

/* It knows all the functions, and no value. */
clmath_status evaluator_new(struct evaluator **out, clmath_error *err);
void evaluator_free(struct evaluator *it);
DEFINE_CLEANUP(struct evaluator, evaluator_free)

/* NULL if there is no such value. */
const node_id *evaluator_find(const struct evaluator *it, const char *name);

/* The name has to outlast the evaluator. `at` is for a refusal. */
clmath_status evaluator_define(struct evaluator *it, struct meaning meaning, struct lexeme at,
                               clmath_error *err);

/* Of a user's expression, with all names so far. */
clmath_status evaluate(struct evaluator *it, struct expression expression, node_id *out,
                       clmath_error *err);

/* Of an expression of our own, in which a to d and f are these five. */
clmath_status evaluate_text(struct evaluator *it, const char *text, const node_id *values,
                            node_id *out, clmath_error *err);
#define VALUES(...) ((const node_id[MOST_ARGUMENTS + 1]){ __VA_ARGS__ })

/* Of a function of our own. */
clmath_status evaluate_call(struct evaluator *it, const char *name, const node_id *args, int count,
                            node_id *out, clmath_error *err);
