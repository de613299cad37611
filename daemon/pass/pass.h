/* Passes over a design. A back end runs them, and what is right or refused is the same for all. */
#pragma once

#include "daemon/design/design.h"
#include "daemon/device/buffer.h"
#include "daemon/work/task.h"

/* The most chains that have the bits that they would have alone, and the most in any pass. */
enum { SHARED_CHAINS = 8, MAX_CHAINS = 64 };

enum purpose {
    FOR_GRADIENTS,
    FOR_BATCHES, /* of more than SHARED_CHAINS */
    FOR_ROWS,
    FOR_EVALUATION,
    PURPOSES,
};

/* Results by row, as a set. */
enum {
    WANT_D_ETA = 1 << 0,
    WANT_D_PARAMETERS = 1 << 1,
    WANT_D_Y = 1 << 2,
    WANT_POINTWISE = 1 << 3,
    WANT_ETA = 1 << 4,
};

/* Each array is column-major and starts as zeros, or is NULL if it is not wanted. */
struct row_results {
    int64_t first, count; /* the rows that the arrays cover */
    double *pointwise, *eta, *d_alpha, *d_parameter[MAX_ROW_VALUES];
    double *d_x; /* one row, if x is repeated */
    double *d_y; /* one value, if y is */
    bool repeats_y;
};

unsigned row_results_wants(const struct row_results *results);

/* One chain's part in a pass. If it fails, its lp is -inf and its gradient zero. */
struct chain {
    const double *theta;
    double *gradient; /* may be where theta is */
    double *lp;
    clmath_error *status;
    bool propto;
    struct mapping *window; /* that has theta and the gradient, or NULL */
};

/* What a back end keeps for passes over a design, for one purpose. It begins the back end's own. */
struct runner {
    const struct backend *backend;
    const struct design *design;
    int chains;        /* the most in a pass */
    int64_t span_rows; /* after which a pass lets brief jobs through */
};

struct nan_place {
    int64_t row; /* from 1; or 0 if there is none */
    bool is_in_derivative;
};

struct backend {
    enum place place; /* of its passes */
    /* So a runner takes long to load, and is worth freeing once nobody holds it. */
    bool copies_data;

    /* On the loop. */
    clmath_status (*open)(const struct design *design, enum purpose purpose, unsigned wants,
                          struct runner **out, clmath_error *err);
    void (*close)(struct runner *runner);
    uint64_t (*bytes)(const struct runner *runner);
    /* Optional: whether a runner for batches would take more chains than one for gradients. */
    bool (*takes_batches)(const struct design *design);

    /* On the bulk worker, once the design is loaded. */
    clmath_status (*load)(struct runner *runner, struct worker *worker, clmath_error *err);

    /* Optional. It starts with the programs that others have had compiled, and gets the rest one at
     * a time. */
    bool (*is_compiled)(const struct runner *runner);
    clmath_status (*compile_next)(struct runner *runner, struct worker *worker, clmath_error *err);

    /* Lends room for the slots of this many chains' thetas. */
    clmath_status (*stage)(struct runner *runner, int chains, double **thetas,
                           struct worker *worker, clmath_error *err);
    /* *slots gets the results of one chain after another, and lasts until the next pass. Only the
     * device gives results by row, for one chain. Without `slots`, it reads only their rows. */
    clmath_status (*run)(struct runner *runner, const double *thetas, int chains,
                         struct row_results *by_row, const double **slots, struct worker *worker,
                         clmath_error *err);

    /* Where it runs users' families: another pass, for one staged theta. */
    clmath_status (*find_nan)(struct runner *runner, const double *theta, struct nan_place *out,
                              struct worker *worker, clmath_error *err);

    /* Optional: a quicker way for a long theta, whose tail the host does not copy. The chains'
     * heads are staged, and *slots gets those of the results. It is NULL if any tail was not
     * finite. */
    bool (*takes_tails)(struct runner *runner, const struct chain *chains, int count,
                        struct worker *worker);
    clmath_status (*run_with_tails)(struct runner *runner, const double *heads,
                                    const struct chain *chains, int count, const double **slots,
                                    struct worker *worker, clmath_error *err);
};

extern const struct backend opencl_backend, host_backend;

void runner_free(struct runner *runner);

/* Of the buffers for a runner's chains, the most that any one should take. */
int64_t runner_buffer_budget(const struct design *design);

/* As many of `wanted` as that leaves room for, and at least one. */
int runner_fit_chains(const struct design *design, int wanted);

/* One read of x for up to the runner's chains. A failure of one is in its status alone. `by_row` is
 * optional, for a single chain. Nothing is read if every theta is refused. */
clmath_status pass_chains(struct runner *runner, const struct chain *chains, int count,
                          struct row_results *by_row, bool *has_read_x, struct worker *worker,
                          clmath_error *err);

/* Reads only the rows that the results cover. */
clmath_status pass_rows(struct runner *runner, const double *theta, struct row_results *results,
                        struct worker *worker, clmath_error *err);
