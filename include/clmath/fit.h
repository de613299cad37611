/* libclmath-fit: from a model to its posterior's draws, summaries and diagnostics.
 * Build with `pkg-config --cflags --libs clmath-fit`. clmath/coding.h binds a model from columns in
 * memory and a formula; any other bound model serves as well.
 *
 *     clmath_posterior_new(CLMATH_OPTS(clmath_posterior_opts, .model = model), &posterior, &err);
 *     clmath_fit_new(posterior, CLMATH_OPTS(clmath_fit_opts, .seed = 1), &fit, &err);
 *     clmath_fit_run(fit, &err);
 *     clmath_fit_summarise(fit, &summary, &err);
 *
 * The conventions of clmath/client.h hold, but for what is said here about memory and threads. The
 * library prints nothing, opens no path, catches no signal and has no global state. Its numbers and
 * texts are the same in any locale, and its draws are those of clmath-sample for the same seed.
 * Messages call a setting what clmath-sample does, such as --adapt-delta.
 *
 * Callbacks run in the thread that made the call. One that fails fills *err, which is never NULL,
 * and the call ends with that failure. */
#ifndef CLMATH_FIT_H
#define CLMATH_FIT_H

#include <clmath/client.h>
#include <clmath/coding.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* ---- Priors ---------------------------------------------------------------------------------- */

/* Checks the form of a prior such as "beta=normal(0,2.5)" or "sd.2=exponential(1)". There are also
 * student_t, cauchy, logistic, gamma, inv_gamma, lognormal, beta, uniform and flat, with Stan's
 * arguments. A value stays where both its own bounds and the distribution allow it. */
clmath_status clmath_prior_check(const char *prior, clmath_error *err);

/* The log density of such a `distribution`, less its constant, and the derivative, at each of
 * `count` values. `arguments` has three places for each value, of which the first are read. */
clmath_status clmath_prior_evaluate(const char *distribution, size_t count, const double *arguments,
                                    const double *values, double *lp, double *slopes,
                                    clmath_error *err);

/* A prior of your own. */
typedef struct {
    const char *name;    /* a block, as "beta" or "sd", or one of its rows, as "sd.2" */
    double lower, upper; /* where it is not zero; either may be infinite */
    /* Of `count` values: column-major, and without a class that is fixed. It adds its gradient to
     * `gradient`. A result that is not finite rejects the point. */
    double (*log_density)(void *context, size_t count, const double *values, double *gradient);
    void *context;
} clmath_prior_function;

/* ---- Posteriors ------------------------------------------------------------------------------ */

/* A model with its priors, as a density over points of any real numbers. The model's values are
 * theta, and then each group term's sd: a term's levels are normal(0, sd). Where each class has
 * coefficients of its own, those of the first are fixed at 0. */
typedef struct clmath_posterior clmath_posterior;

/* What clmath_glm_moments gives. Columns run through one block of coefficients after another. */
typedef struct {
    size_t size;
    double weight, y_mean, y_sd, offset_mean;
    const double *x_mean, *x_sd, *z_rms;
    const double *offset_means; /* NULL: the first is offset_mean, and any others are 0 */
} clmath_moments;

/* The most points that `gradients` is asked for at once. */
#define CLMATH_FIT_BATCH 8

/* The model, its description, the labels and every context have to outlast the posterior. */
typedef struct {
    size_t size;
    /* The source of whichever of `description`, `moments` and `gradients` is NULL. */
    clmath_model *model;
    /* Optional names for columns, classes and levels. They go by position, and may end early. */
    const clmath_labels *labels;

    /* Texts as above, of which later ones win, and then functions, which must not overlap. All
     * other priors are defaults that are scaled to the data. */
    const char *const *priors;
    size_t prior_count;
    const clmath_prior_function *prior_functions;
    size_t prior_function_count;

    /* If you fill one in yourself, it needs rows, columns, classes, dim, the layout with its
     * block_info, and the predictors. */
    const clmath_model_info *description;
    const clmath_moments *moments;
    /* As clmath_glm_grad_batch without flags: a point that the model refuses has lp = -inf and a
     * zero gradient, and is no failure. *err may then get the cause, with which the user is told if
     * no start is found. */
    clmath_status (*gradients)(void *context, size_t count, const double *theta, double *lp,
                               double *grad, clmath_error *err);
    void *context;
    /* For a model that is one rank's part, as under MPI, where `gradients` gives the sum of all
     * parts. All ranks make a posterior at the same time, and pool their moments. */
    const clmath_communicator *ranks;
} clmath_posterior_opts;

/* Asks for no gradient yet. Release *out with clmath_posterior_free. */
clmath_status clmath_posterior_new(const clmath_posterior_opts *opts, clmath_posterior **out,
                                   clmath_error *err);
void clmath_posterior_free(clmath_posterior *posterior);

/* One of the values, under its name in the output. */
typedef struct {
    const char *name;  /* such as "beta.2", "u.1.17" or "sd.1" */
    const char *label; /* the user's own words for it, unescaped; "" if there are none */
    size_t value;      /* its place among the values */
    clmath_role role;  /* of its block; CLMATH_ROLE_SCALE for a term's sd */
    bool is_fixed;
    /* These count from 1, and are 0 where they do not apply. Only a level has a term. */
    int64_t term, row, class_number;
} clmath_variable;

/* Only the library makes these, and later releases may add fields. */
typedef struct {
    size_t size;
    const clmath_model_info *model;
    int64_t rows;       /* of all ranks together */
    size_t dim;         /* of a point */
    size_t value_count; /* and of variables */
    size_t term_count;
    const clmath_variable *variables; /* in theta's order, but with the sds and levels last */
} clmath_posterior_info;

/* It lasts as long as the posterior. */
const clmath_posterior_info *clmath_posterior_describe(const clmath_posterior *posterior);

/* Fits the default priors to the data, finds the mode, and changes the points' coordinates so that
 * the posterior is near a standard normal. That takes some hundreds of gradients, once, and needs
 * no seed. CLMATH_E_DOMAIN says why there is no mode. After any failure the posterior can still be
 * used, as it can before this call, in coordinates that only the data's moments have scaled. */
clmath_status clmath_posterior_prepare(clmath_posterior *posterior, clmath_error *err);

/* The next four change nothing. Any number of threads may call them at once, as far as `gradients`
 * and your priors allow that. A model's handle does not: give each thread a client and a handle of
 * its own within `gradients`, and their calls then share the daemon's passes. */

/* The log density, up to a constant, and its gradient at `count` points that lie one after another.
 * Where the model refuses a point, or anything is not finite, lp is -inf and the gradient zero. */
clmath_status clmath_posterior_evaluate(const clmath_posterior *posterior, size_t count,
                                        const double *points, double *lp, double *grad,
                                        clmath_error *err);

clmath_status clmath_posterior_values(const clmath_posterior *posterior, const double *point,
                                      double *values, clmath_error *err);

/* A point for a chain to start from. These lie further apart than the posterior is wide. */
clmath_status clmath_posterior_start(const clmath_posterior *posterior, uint32_t seed,
                                     uint32_t chain, double *point, clmath_error *err);

/* Gives each prior in the form that `priors` takes, with the label of its column or term, or NULL.
 * Past `most` for one block, a last line counts the rest. Defaults are final once it is prepared.
 */
void clmath_posterior_priors(const clmath_posterior *posterior, size_t most,
                             void (*line)(void *context, const char *prior, const char *label),
                             void *context);

/* ---- Fits ------------------------------------------------------------------------------------ */

/* Chains of NUTS, which share every pass over the data. */
typedef struct clmath_fit clmath_fit;

typedef struct {
    double lp, accept_stat, step_size, energy;
    int depth, leapfrogs;
    bool divergent;
    const double *values;
} clmath_draw;

#define CLMATH_NO_WARMUP (-1)

/* A chain's iterations, and a tree's leapfrog steps, have to fit in an int. */
#define CLMATH_MOST_CHAINS 1024
#define CLMATH_MOST_ITERATIONS 1000000000
#define CLMATH_MOST_DEPTH 30

/* Chains count from 0. Each callback is optional. */
typedef struct {
    size_t size;
    int chains;         /* 4 by default */
    int warmup, draws;  /* each chain's; 1,000 by default */
    int max_depth;      /* of a tree; 10 by default */
    double adapt_delta; /* the acceptance rate to aim for; 0.8 by default */
    uint32_t seed;      /* a chain's draws depend on this and its number alone */

    /* With 0 once the posterior is prepared, and then with each iteration of the slowest chain. */
    clmath_status (*progress)(void *context, int done, int total, clmath_error *err);
    /* Each draw after the warm-up, which is kept if this succeeds. */
    clmath_status (*drew)(void *context, int chain, const clmath_draw *draw, clmath_error *err);
    /* Each of the summary's warnings, when that is made. */
    void (*warning)(void *context, const char *text);
    /* Asked before each batch of gradients. True ends the run, as a success with fewer draws. */
    bool (*cancelled)(void *context);
    void *context;
} clmath_fit_opts;

/* Reserves the memory for all draws. Keep the posterior while you use *out, and release that with
 * clmath_fit_free. */
clmath_status clmath_fit_new(clmath_posterior *posterior, const clmath_fit_opts *opts,
                             clmath_fit **out, clmath_error *err);
void clmath_fit_free(clmath_fit *fit);

/* Prepares the posterior and samples it, once. However it ends, the draws so far are kept. */
clmath_status clmath_fit_run(clmath_fit *fit, clmath_error *err);

typedef struct {
    const clmath_draw *draws; /* their values lie one after another, from those of the first */
    int count;
    /* What the warm-up found. The metric has `dim` entries, and is for the prepared points. */
    double step_size;
    const double *inverse_metric;
    double warmup_seconds, sampling_seconds;
} clmath_chain;

/* Only the library makes these, and later releases may add fields. */
typedef struct {
    size_t size;
    const clmath_posterior *posterior;
    const clmath_fit_opts *opts; /* with the defaults filled in, and a warmup of 0 for none */
    const clmath_chain *chains;
    int64_t draw_count; /* of all chains */
    /* What a summary uses: the chains that have draws, up to the length of the shortest. */
    int common_chains, common_length;
} clmath_fit_info;

/* It lasts as long as the fit, and follows it. A callback may read it. */
const clmath_fit_info *clmath_fit_describe(const clmath_fit *fit);

/* R-hat and ESS are the rank-normalised ones of split chains, and NaN with too few draws. */
typedef struct {
    const clmath_variable *variable;
    double mean, sd;
    double least, q5, q25, median, q75, q95, most;
    double rhat, ess_bulk, ess_tail;
    bool is_aliased; /* other coefficients can make up for it, so its prior decides it */
} clmath_estimate;

/* What a warning expects a table to mark such an estimate with. */
#define CLMATH_ALIASED "(aliased)"

/* Only the library makes these, and later releases may add fields. */
typedef struct {
    size_t size;
    const clmath_estimate *estimates; /* of each variable that is not fixed */
    size_t count;
    double rhat_limit, ess_limit; /* the highest and the lowest that are no cause for concern */
    const char *const *warnings;  /* reasons to doubt the draws, a line each, with the remedy */
    size_t warning_count;
} clmath_summary;

/* Of the draws so far, of which there has to be one. *out lasts until the next call, or the end of
 * the fit. */
clmath_status clmath_fit_summarise(clmath_fit *fit, const clmath_summary **out, clmath_error *err);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
