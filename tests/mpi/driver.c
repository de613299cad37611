/* Asks for one batch of gradients of the models called "part", through libclmath-mpi.
 * Usage: team-driver THETA_FILE RESULT_FILE [TIMEOUT [second]]    Both files may have {rank} in
 * their names. It joins the parts twice, and asks the first of those models unless told otherwise.
 * The result is lp and the gradients, and then each chain's error on a line. */
#include <clmath/mpi.h>
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_VALUES = 1 << 20, MOST_CHAINS = 64 };

static FILE *open_own(const clmath_team *team, const char *pattern, const char *mode) {
    char path[PATH_MAX];
    FILE *file =
        clmath_team_expand(team, pattern, path, sizeof path, NULL) ? NULL : fopen(path, mode);
    if (!file)
        err(2, "%s", pattern);
    return file;
}

static clmath_status ask(clmath_team *team, clmath_model *part, clmath_team_model *model,
                         char **files, clmath_error *error) {
    static double theta[MOST_VALUES], grad[MOST_VALUES], lp[MOST_CHAINS];
    static clmath_error statuses[MOST_CHAINS];
    FILE *in = open_own(team, files[0], "r"), *out = open_own(team, files[1], "w");
    const size_t values = fread(theta, sizeof *theta, MOST_VALUES, in);
    const size_t chains = values / (size_t)clmath_model_dim(part);
    const clmath_status status =
        clmath_team_grad_batch(model, chains, theta, 0, lp, grad, statuses, error);
    fwrite(lp, sizeof *lp, chains, out);
    fwrite(grad, sizeof *grad, values, out);
    for (size_t i = 0; i < chains; i++)
        fprintf(out, "%s\n", statuses[i].code == CLMATH_E_DOMAIN ? statuses[i].message : "");
    fclose(in);
    fclose(out);
    return status;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    clmath_team *team = NULL;
    clmath_client *client = NULL;
    clmath_model *part = NULL;
    clmath_team_model *first = NULL, *second = NULL;
    clmath_error error;
    if (argc < 3)
        errx(2, "two files are needed");
    const clmath_team_opts *opts =
        CLMATH_OPTS(clmath_team_opts, .timeout = argc > 3 ? strtod(argv[3], NULL) : 0);
    const bool has_failed =
        clmath_team_open(MPI_COMM_WORLD, opts, &team, &error) ||
        clmath_team_connect(team, NULL, &client, &error) ||
        clmath_team_agree(team, clmath_glm_find(client, "part", &part, &error), &error) ||
        clmath_team_join(team, part, &first, &error) ||
        clmath_team_join(team, part, &second, &error) ||
        ask(team, part, argc > 4 ? second : first, argv + 1, &error);
    if (has_failed)
        printf("%s: %s\n", clmath_status_name(error.code), error.message);
    fflush(stdout);
    if (team && clmath_team_lost_rank(team) >= 0)
        _Exit(1);

    clmath_team_model_free(first);
    clmath_team_model_free(second);
    clmath_glm_unbind(part);
    clmath_close(client);
    clmath_team_close(team);
    MPI_Finalize();
    return 0;
}
