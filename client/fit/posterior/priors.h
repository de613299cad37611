/* The prior of every parameter: what the user chose, or else a default that is scaled to the
 * data. All are on the scale of the data as given. */
#pragma once

#include "client/fit/posterior/parameters.h"

/* That of a block's row, which serves all classes. */
struct prior {
    struct density density;
    struct density usual; /* the default */
    struct bounds bounds; /* where both the block and the density allow a value */
    bool is_chosen;
    bool is_aliased; /* other coefficients can make up for any change in this one */
};

struct priors {
    const struct parameters *parameters;
    struct prior *items;
    struct prior_function {
        clmath_prior_function given;
        size_t value, count;
    } * functions;
    size_t function_count;
    double *residuals; /* the sd of what the other columns leave of each column, as far as known */
};

/* For a block's value i. The group terms' levels have none. */
static inline struct prior *priors_at(const struct priors *priors, const struct block *block,
                                      size_t i) {
    return block->role == ROLE_LEVELS ? NULL : &priors->items[block->prior + i % block->rows];
}

/* For one of a draw's values. NULL for a level, or a value that is fixed. */
struct prior *priors_of_value(const struct priors *priors, size_t value);

/* Takes the choices of the likelihood's source. Clear them even after a failure. */
clmath_status priors_init(struct priors *priors, const struct parameters *parameters,
                          const struct likelihood *likelihood, clmath_error *err);
void priors_clear(struct priors *priors);

/* Of all values but the levels. Its gradient is added to `d_values`. */
double priors_log(const struct priors *priors, const double *values, double *d_values);

/* Scales the defaults to the residuals. */
void priors_set_defaults(struct priors *priors);

/* Widens a normal or exponential default, if need be, until `value` is well within it. Returns
 * whether it had to. */
bool priors_make_room(struct prior *prior, double value);

/* As clmath_posterior_priors. */
void priors_list(const struct priors *priors, size_t most,
                 void (*line)(void *context, const char *prior, const char *label), void *context);
