/* One logistic regression whose rows are split over the ranks, climbed by gradient ascent.
 *
 *     mpicc mpi_gradient.c $(pkg-config --cflags --libs clmath-mpi) -lm -o mpi_gradient
 *     CLMATH_SOCKET='/run/clmath/clmath-{local_rank}.sock' mpirun -n 4 ./mpi_gradient */
#include <clmath/mpi.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 20000, STEPS = 100 };

/* Each rank makes up rows of its own, with alpha = -0.5 and beta = 1. */
static clmath_status bind_part(clmath_client *client, int rank, clmath_model **out,
                               clmath_error *err) {
    static double x[ROWS], y[ROWS];
    srand48(rank);
    for (int i = 0; i < ROWS; i++) {
        x[i] = 4 * drand48() - 2;
        y[i] = drand48() < 1 / (1 + exp(0.5 - x[i]));
    }
    const clmath_glm *glm = CLMATH_OPTS(
        clmath_glm, .family = "bernoulli_logit", .y = clmath_inline(clmath_vector(y, ROWS)),
        .x = clmath_inline(clmath_matrix(x, ROWS, 1, CLMATH_ROW_MAJOR)));
    return clmath_glm_bind(client, glm, NULL, out, err);
}

/* All ranks get the same gradients, so their thetas stay the same. */
static clmath_status climb(clmath_team_model *model, double theta[2], clmath_error *err) {
    clmath_status status = CLMATH_OK;
    for (int step = 0; step < STEPS && status == CLMATH_OK; step++) {
        double lp, grad[2] = { 0 };
        status = clmath_team_grad(model, theta, CLMATH_PROPTO, &lp, grad, err);
        for (int k = 0; k < 2; k++)
            theta[k] += 3 * grad[k] / (double)clmath_team_model_rows(model);
    }
    return status;
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    clmath_team *team = NULL;
    clmath_client *client = NULL;
    clmath_model *part = NULL;
    clmath_team_model *model = NULL;
    clmath_error err;
    double theta[2] = { 0 };
    const bool has_failed = clmath_team_open(MPI_COMM_WORLD, NULL, &team, &err) ||
                            clmath_team_connect(team, NULL, &client, &err) ||
                            clmath_team_agree(team, bind_part(client, rank, &part, &err), &err) ||
                            clmath_team_join(team, part, &model, &err) || climb(model, theta, &err);
    if (rank == 0 && has_failed)
        fprintf(stderr, "%s\n", err.message);
    else if (rank == 0)
        printf("alpha = %.3f, beta = %.3f\n", theta[0], theta[1]);

    clmath_team_model_free(model);
    clmath_glm_unbind(part);
    clmath_close(client);
    clmath_team_close(team);
    MPI_Finalize();
    return has_failed;
}
