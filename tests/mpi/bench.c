/* Times the models called "part" as one. Usage: bench-team CHAINS CALLS
 * Prints the medians of a collective gradient, and of what the collective adds to a rank's own:
 * in the library, and with the broadcast of theta that clmath-sample makes first. */
#include "client/common/clock.h"
#include "client/mpi/model.h"
#include "proto/error.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_VALUES = 1 << 16, MOST_CALLS = 1 << 15, SUMS = 20001 };

enum step { WHOLE, SUM, BROADCAST_AND_SUM };

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static clmath_status time_step(clmath_team_model *model, enum step step, size_t chains, int calls,
                               double *us, clmath_error *err) {
    static double theta[MOST_VALUES], grad[MOST_VALUES], lp[MOST_VALUES], times[MOST_CALLS];
    if (chains * model->dim > MOST_VALUES || calls < 1 || calls > MOST_CALLS)
        return clmath_fail(err, CLMATH_E_LIMIT, "too many values or calls");
    for (size_t i = 0; i < chains * model->dim; i++)
        theta[i] = 0.01 * (double)(i % 7);
    for (int call = 0; call < calls; call++) {
        const double start = clmath_now();
        if (step == BROADCAST_AND_SUM)
            CLMATH_TRY(clmath_team_broadcast(model->team, model->team->rank ? NULL : theta,
                                             chains * model->dim * sizeof *theta,
                                             &(clmath_team_offer){ 0 }, err));
        CLMATH_TRY(step == WHOLE
                       ? clmath_team_grad_batch(model, chains, theta, 0, lp, grad, NULL, err)
                       : team_model_sum(model, chains, theta, 0, lp, grad, err));
        times[call] = 1e6 * (clmath_now() - start);
        for (size_t i = 0; i < chains * model->dim; i++)
            lp[i % chains] = grad[i] = 1;
    }
    qsort(times, (size_t)calls, sizeof *times, by_value);
    *us = times[calls / 2];
    return CLMATH_OK;
}

static clmath_status measure(size_t chains, int calls, clmath_error *err) {
    clmath_team *team;
    clmath_client *client;
    clmath_model *part;
    clmath_team_model *model;
    CLMATH_TRY(clmath_team_open(MPI_COMM_WORLD, NULL, &team, err));
    CLMATH_TRY(clmath_team_connect(team, NULL, &client, err));
    CLMATH_TRY(clmath_team_agree(team, clmath_glm_find(client, "part", &part, err), err));
    CLMATH_TRY(clmath_team_join(team, part, &model, err));
    double us[3];
    for (enum step step = WHOLE; step <= BROADCAST_AND_SUM; step++)
        CLMATH_TRY(time_step(model, step, chains, step == WHOLE ? calls : SUMS, &us[step], err));
    if (team->rank == 0)
        printf("{\"us\": %.3f, \"sum_us\": %.3f, \"step_us\": %.3f}\n", us[0], us[1], us[2]);
    return CLMATH_OK;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    clmath_error error = { CLMATH_E_INVALID, "usage: bench-team CHAINS CALLS" };
    if (argc != 3 ||
        measure(strtoul(argv[1], NULL, 10), (int)strtol(argv[2], NULL, 10), &error) != CLMATH_OK) {
        fprintf(stderr, "%s\n", error.message);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    MPI_Finalize();
    return EXIT_SUCCESS;
}
