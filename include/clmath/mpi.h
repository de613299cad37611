/* libclmath-mpi: one model whose rows are split over the daemons of several ranks.
 * Build with mpicc and `pkg-config --cflags --libs clmath-mpi`.
 *
 *     clmath_team_open(MPI_COMM_WORLD, NULL, &team, &err);
 *     clmath_team_connect(team, NULL, &client, &err);
 *     clmath_team_agree(team, clmath_glm_bind(client, my_rows, NULL, &part, &err), &err);
 *     clmath_team_join(team, part, &model, &err);
 *     clmath_team_grad(model, theta, 0, &lp, grad, &err);
 *
 * A collective call is made by all ranks in the same order, and has the same outcome on all. If it
 * fails on some, all get the error of the lowest of those, as "rank 2: ...". The conventions of
 * clmath/client.h hold here too, but a forked child cannot use a team, and a team's thread has to
 * be one that may call MPI. */
#ifndef CLMATH_MPI_H
#define CLMATH_MPI_H

#include <clmath/client.h>
#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* ---- Teams ----------------------------------------------------------------------------------- */

typedef struct clmath_team clmath_team;

typedef struct {
    size_t size;
    /* A rank that keeps another waiting for this many seconds counts as lost, and calls then give
     * CLMATH_E_TIMEOUT. 0: no limit. */
    double timeout;
    /* Optional. Called while this rank waits for another, and must not use the team. After false, a
     * rank that does not answer within a moment counts as lost. When a rank dies, its launcher
     * signals the others, so give false once you have had that signal. */
    bool (*keep_waiting)(void *context);
    void *context;
} clmath_team_opts;

/* Collective, after MPI_Init. The team's messages never meet yours. Release *out with
 * clmath_team_close, before MPI_Finalize. */
clmath_status clmath_team_open(MPI_Comm ranks, const clmath_team_opts *opts, clmath_team **out,
                               clmath_error *err);
void clmath_team_close(clmath_team *team);

/* Changes this rank's `timeout`, as between loading the data and sampling. */
void clmath_team_set_timeout(clmath_team *team, double seconds);

/* The rank that was lost, or -1. After a loss every collective call fails, and MPI_Finalize
 * would hang: save what you have, and exit. */
int clmath_team_lost_rank(const clmath_team *team);

/* Collective: fails on all ranks if `status` is a failure on any, which *err then describes.
 * A rank that has failed may call this in place of whichever collective call is next. */
clmath_status clmath_team_agree(clmath_team *team, clmath_status status, clmath_error *err);

typedef struct {
    const void *data; /* aligned for any type; lasts until the team's next collective call */
    size_t bytes;
    int rank; /* -1, with NULL for the data, if no rank offered anything */
} clmath_team_offer;

/* Collective: all ranks get the bytes of the lowest rank whose `data` is not NULL, up to 1 GiB.
 * They must not be those of an earlier offer. */
clmath_status clmath_team_broadcast(clmath_team *team, const void *data, size_t bytes,
                                    clmath_team_offer *out, clmath_error *err);

/* Copies a path to the `size` bytes at `out`, with {rank} replaced by this rank's number, and
 * {local_rank} by its number among the team's ranks on its machine. */
clmath_status clmath_team_expand(const clmath_team *team, const char *pattern, char *out,
                                 size_t size, clmath_error *err);

/* Collective: clmath_connect, with the socket's path, or CLMATH_SOCKET, expanded in that way. */
clmath_status clmath_team_connect(clmath_team *team, const clmath_connect_opts *opts,
                                  clmath_client **out, clmath_error *err);

/* ---- Models ---------------------------------------------------------------------------------- */

typedef struct clmath_team_model clmath_team_model;

/* Collective: makes one model of the ranks' parts. These may have any number of rows, or none, and
 * must have one family and one layout. That their columns and levels mean the same is up to you.
 * Keep the team and the part while you use *out. Release it with clmath_team_model_free. */
clmath_status clmath_team_join(clmath_team *team, clmath_model *part, clmath_team_model **out,
                               clmath_error *err);
void clmath_team_model_free(clmath_team_model *model);

/* Of all parts together. */
int64_t clmath_team_model_rows(const clmath_team_model *model);

/* Collective: as clmath_glm_grad and clmath_glm_grad_batch, for all rows. Ranks that differ in
 * the model, theta or flags are refused. All get the same bits, since the order of the sum follows
 * from the number of ranks alone. A chain that any rank rejects is rejected on all, with the same
 * error. */
clmath_status clmath_team_grad(clmath_team_model *model, const double *theta, unsigned flags,
                               double *lp, double *grad, clmath_error *err);
clmath_status clmath_team_grad_batch(clmath_team_model *model, size_t chains, const double *theta,
                                     unsigned flags, double *lp, double *grad,
                                     clmath_error *statuses, clmath_error *err);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
