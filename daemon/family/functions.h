/* The functions and signs that the daemon writes into kernels. All others are defined from these,
 * in kernels/prelude.def. */
#pragma once

#include <stdbool.h>

enum { MOST_ARGUMENTS = 4, RUN_ROWS = 32 };

/* Its arguments are called a, b and c. */
struct function {
    const char *name; /* a sign is as in proto/syntax.h */
    int arity;
    int cost;         /* roughly, in instructions */
    const char *code; /* OpenCL C over `real`, which may use all of kernels/math */
    /* The derivative by each argument, in the language of definitions, where f is the function's
     * own value. NULL stands for zero. */
    const char *slopes[MOST_ARGUMENTS];
    /* Optional: the function that gives, for a, what this one does for -a. It takes this one's
     * place, since compilers do not see that the two calls have most steps in common. */
    const char *mirror;
    int line; /* of its row */
    /* It serves only in slopes, so a derivative that would pass through it is refused. */
    bool has_no_slopes;
};

/* Ends with a NULL name. */
extern const struct function functions[];

/* Computes a function on the host, from the same code, for RUN_ROWS rows. It reads three arguments
 * whatever its arity. */
struct application {
    const struct function *function;
    const double *args[3];
    double *values;
};
void function_apply(const struct application *it);
