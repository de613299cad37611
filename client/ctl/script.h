/* A few lines such as `L = cholesky_decompose(add_diag(K, 0.1))`, as the steps of a computation.
 * docs/clmath-ctl.md has the language. Only the daemon knows the operations and the shapes. */
#pragma once

#include "client/fit/formula/memory.h"
#include "proto/syntax.h"

#include <clmath/dense.h>

enum {
    SCRIPT_MAX_BYTES = 4 << 20,
    SCRIPT_MAX_ARGUMENTS = 8,
    SCRIPT_MAX_VALUES = 4096, /* steps, lets and parameters together */
};

/* A value that the user has not named is called "#1", "#2" and so on. */
enum { SCRIPT_UNNAMED = SYNTAX_RESERVED };

/* What a statement gives. */
struct script_result {
    const char *name;
    const char *expression; /* as it was written, if the statement has no `NAME =`; else NULL */
};

struct script {
    clmath_step steps[SCRIPT_MAX_VALUES];
    size_t lines[SCRIPT_MAX_VALUES]; /* of the steps */
    clmath_named_operand lets[SCRIPT_MAX_VALUES];
    clmath_parameter parameters[SCRIPT_MAX_VALUES];
    struct script_result results[SCRIPT_MAX_VALUES];
    size_t step_count, let_count, parameter_count, result_count;

    struct syntax *syntax;                /* for its names and lists: the text may be gone */
    struct dictionary mentioned, defined; /* names, each with its NUL */
    struct pool pool;
};

/* It reads nothing but `text`. A script has at least one result. Release *out with script_freep. */
clmath_status script_parse(const char *text, struct script **out, clmath_error *err);
void script_freep(struct script **script);

/* Its lets and steps, with nothing to return yet. */
clmath_computation script_computation(const struct script *script);

const char *script_last_name(const struct script *script);

/* Turns the daemon's "step 2 (op, as name): " in *err into the user's line, if it is there. */
bool script_explain(const struct script *script, clmath_error *err);
