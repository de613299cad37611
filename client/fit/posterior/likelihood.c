#include "client/fit/posterior/likelihood.h"

#include "client/common/check.h"
#include "client/common/handles.h"
#include "client/fit/formula/communicator.h"
#include "proto/macros.h"
#include "proto/wire.h"

#include <math.h>

/* In `moments`. The rows and the weight travel with the rest, as means. */
enum { AT_ROWS, AT_WEIGHT, AT_Y, AT_X };

bool moment_is_dummy(struct moment x) {
    return x.mean > 0 && x.mean < 1 && fabs(x.sd * x.sd - x.mean * (1 - x.mean)) < 1e-9 * x.mean;
}

static clmath_status check_description(struct likelihood *likelihood, clmath_error *err) {
    const clmath_model_info *info = likelihood->info;
    bool is_whole = info->predictor_count > 0 && info->predictors && info->block_info;
    for (size_t i = 0; is_whole && i < info->block_count; i++) {
        is_whole = info->block_info[i]->lower < info->block_info[i]->upper;
        likelihood->term_count += info->block_info[i]->role == CLMATH_ROLE_GROUP;
    }
    return is_whole ? CLMATH_OK
                    : clmath_fail(err, CLMATH_E_INVALID,
                                  "the model does not describe its predictors and blocks, as when "
                                  "clmathd is of an earlier release");
}

static clmath_status read_moments(const struct likelihood *likelihood, struct moment *out,
                                  clmath_error *err) {
    CLMATH_CLEANUP(clmath_result_freep) clmath_result *result = NULL;
    clmath_moments given;
    if (likelihood->source.moments) {
        CLMATH_TRY(
            clmath_copy_sized(likelihood->source.moments, &given, sizeof given, "moments", err));
    } else {
        CLMATH_TRY(clmath_glm_moments(likelihood->source.model, &result, err));
        const clmath_array *offsets = clmath_result_array(result, "offset_means");
        given = (clmath_moments){ .weight = clmath_result_number(result, "weight"),
                                  .y_mean = clmath_result_number(result, "y_mean"),
                                  .y_sd = clmath_result_number(result, "y_sd"),
                                  .offset_mean = clmath_result_number(result, "offset_mean"),
                                  .offset_means = offsets ? offsets->data : NULL,
                                  .x_mean = clmath_result_array(result, "x_mean")->data,
                                  .x_sd = clmath_result_array(result, "x_sd")->data,
                                  .z_rms = clmath_result_array(result, "z_rms")->data };
    }
    const size_t columns = (size_t)likelihood->info->columns;
    if ((columns && !(given.x_mean && given.x_sd)) || (likelihood->term_count && !given.z_rms))
        return clmath_fail(err, CLMATH_E_INVALID, "the moments lack x_mean, x_sd or z_rms");
    out[AT_ROWS].mean = (double)likelihood->info->rows;
    out[AT_WEIGHT].mean = given.weight;
    out[AT_Y] = (struct moment){ given.y_mean, given.y_sd };
    for (size_t k = 0; k < columns; k++)
        out[AT_X + k] = (struct moment){ given.x_mean[k], given.x_sd[k] };
    for (size_t t = 0; t < likelihood->term_count; t++)
        out[AT_X + columns + t].sd = given.z_rms[t];
    struct moment *offsets = out + AT_X + columns + likelihood->term_count;
    offsets->mean = given.offset_mean;
    for (size_t p = 0; given.offset_means && p < likelihood->info->predictor_count; p++)
        offsets[p].mean = given.offset_means[p];
    return CLMATH_OK;
}

/* A column that is constant on all ranks keeps an sd of exactly 0. */
static void pool(struct moment *all, const struct moment *more, size_t count) {
    all[AT_ROWS].mean += more[AT_ROWS].mean;
    if (more[AT_WEIGHT].mean == 0)
        return;
    all[AT_WEIGHT].mean += more[AT_WEIGHT].mean;
    const double share = more[AT_WEIGHT].mean / all[AT_WEIGHT].mean, rest = 1 - share;
    for (size_t i = AT_Y; i < count; i++) {
        const double gap = more[i].mean - all[i].mean;
        const double within = hypot(sqrt(rest) * all[i].sd, sqrt(share) * more[i].sd);
        all[i] =
            (struct moment){ all[i].mean + share * gap, hypot(within, sqrt(share * rest) * gap) };
    }
}

static clmath_status pool_all(const clmath_communicator *ranks, const struct moment *own,
                              struct moment *all, size_t count, clmath_error *err) {
    const size_t bytes = count * sizeof *own;
    for (int rank = 0; rank < (ranks ? ranks->rank_count : 1); rank++) {
        clmath_offer heard = { own, bytes };
        if (ranks)
            CLMATH_TRY(communicator_hear(ranks, rank, own, bytes, &heard, err));
        if (heard.bytes != bytes)
            return clmath_fail(err, CLMATH_E_SHAPE,
                               "rank %d has another number of columns, group terms or predictors",
                               rank);
        pool(all, heard.data, count);
    }
    return CLMATH_OK;
}

clmath_status likelihood_open(struct likelihood *likelihood, const clmath_posterior_opts *source,
                              clmath_error *err) {
    *likelihood = (struct likelihood){ *source, source->description };
    if (!source->model && !(source->description && source->moments && source->gradients))
        return clmath_fail(err, CLMATH_E_INVALID,
                           "a posterior needs a model, or its description, moments and gradients");
    if (!likelihood->info)
        likelihood->info = clmath_model_describe(source->model);
    CLMATH_TRY(check_description(likelihood, err));

    const size_t columns = (size_t)likelihood->info->columns;
    const size_t count =
        AT_X + columns + likelihood->term_count + likelihood->info->predictor_count;
    CLMATH_CLEANUP(clmath_freep) struct moment *own = calloc(count, sizeof *own);
    likelihood->moments = calloc(count, sizeof *likelihood->moments);
    CLMATH_TRY(ALLOCATED(own && likelihood->moments, err));
    CLMATH_TRY(read_moments(likelihood, own, err));
    CLMATH_TRY(pool_all(source->ranks, own, likelihood->moments, count, err));
    likelihood->rows = (int64_t)likelihood->moments[AT_ROWS].mean;
    likelihood->weight = likelihood->moments[AT_WEIGHT].mean;
    likelihood->y = &likelihood->moments[AT_Y];
    likelihood->x = &likelihood->moments[AT_X];
    likelihood->z = likelihood->x + columns;
    likelihood->offsets = likelihood->z + likelihood->term_count;
    return CLMATH_OK;
}

void likelihood_clear(struct likelihood *likelihood) {
    free(likelihood->moments);
}

/* *cause gets that of a failure, or else perhaps that of the first refusal. */
static clmath_status ask(const struct likelihood *likelihood, size_t count, const double *theta,
                         double *lp, double *gradients, clmath_error *cause) {
    const clmath_posterior_opts *source = &likelihood->source;
    if (source->gradients)
        return source->gradients(source->context, count, theta, lp, gradients, cause);
    const clmath_status status =
        clmath_glm_grad_batch(source->model, count, theta, 0, lp, gradients, NULL, cause);
    return status == CLMATH_E_DOMAIN ? CLMATH_OK : status;
}

clmath_status likelihood_evaluate(const struct likelihood *likelihood, size_t count,
                                  const double *theta, double *lp, double *gradients,
                                  clmath_error *err) {
    const size_t length = (size_t)likelihood->info->dim;
    const size_t most = MAX(CLMATH_MAX_MESSAGE_BYTES / 2 / sizeof(double) / length, 1);
    for (size_t first = 0; first < count; first += most) {
        const size_t some = MIN(most, count - first), at = first * length;
        clmath_error cause = { CLMATH_OK };
        const clmath_status status =
            ask(likelihood, some, theta + at, lp + first, gradients + at, &cause);
        if (status != CLMATH_OK)
            return clmath_fail(err, status, "%s", cause.message);
    }
    return CLMATH_OK;
}

clmath_status likelihood_explain(const struct likelihood *likelihood, const double *theta,
                                 const char *summary, clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) double *gradient = NULL;
    CLMATH_TRY(ALLOCATE(gradient, (size_t)likelihood->info->dim, err));
    clmath_error cause = { CLMATH_OK };
    const clmath_status status = ask(likelihood, 1, theta, &(double){ 0 }, gradient, &cause);
    if (status != CLMATH_OK)
        return clmath_fail(err, status, "%s", cause.message);
    return clmath_fail(err, CLMATH_E_DOMAIN, "%s: %s", summary,
                       cause.code ? cause.message : "check the offset, the weights and the priors");
}
