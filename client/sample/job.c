#include "client/sample/job.h"

#include "client/cli/program.h"
#include "client/common/text.h"
#include "client/fit/formula/communicator.h"
#include "client/mpi/team.h"
#include "client/sample/interrupt.h"
#include "proto/address.h"
#include "proto/macros.h"
#include "proto/memory.h"

#include <clmath/mpi.h>
#include <limits.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    /* For a gradient. Launchers end a job whose rank has died, so this is for one that hangs. */
    PATIENCE_SECONDS = 120,
    /* Before that, a rank says nothing while its daemon starts, or checks and binds its rows. */
    LOADING_PATIENCE_SECONDS = 900,
    /* A launcher may kill rank 0 as soon as another exits, while it still has draws to save. */
    LINGER_SECONDS = 3,
};

const char job_slurm_remedy[] = "srun --mpi=pmix (srun --mpi=list has to show it), or mpirun";

struct job {
    clmath_communicator communicator;
    clmath_team *team;
    clmath_team_model *model;
    size_t dim;
    double patience;
    bool is_settled, has_failed;
    char socket[PATH_MAX], data[PATH_MAX];
};

/* The failure of a collective call is known to all, and ends their work. */
static clmath_status shared(struct job *job, clmath_status status) {
    job->has_failed |= status != CLMATH_OK;
    return status;
}

static clmath_status broadcast(void *context, const void *data, size_t size, clmath_offer *out,
                               clmath_error *err) {
    struct job *job = context;
    clmath_team_offer offer;
    CLMATH_TRY(shared(job, clmath_team_broadcast(job->team, data, size, &offer, err)));
    *out = (clmath_offer){ offer.data, offer.bytes, offer.rank };
    return CLMATH_OK;
}

static bool keep_waiting(void *context) {
    return !interrupt_has_come();
}

/* MPI's threads must not take the signals that ours holds back while it writes a file. */
static void start_mpi(void) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    MPI_Init(NULL, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Ask before MPI_Init, which may set these itself. */
static bool launcher_tells_of_others(void) {
    return getenv("PMIX_RANK") ? launcher_number("PMIX_RANK") > 0 : launcher_number("PMI_SIZE") > 1;
}

/* Under another MPI's launcher, each process takes itself for the only rank. */
static clmath_status check_launcher(const clmath_communicator *communicator, bool has_company,
                                    clmath_error *err) {
    if (communicator->rank_count == 1 && has_company)
        return clmath_fail(
            err, CLMATH_E_INVALID,
            "the launcher started several ranks, but MPI sees one; use the mpirun of "
            "the MPI that this was built with, or srun --mpi=pmix");
    return CLMATH_OK;
}

clmath_status job_start(struct job **out, clmath_error *err) {
    static struct job job = { .communicator = { sizeof job.communicator, .broadcast = broadcast,
                                                .context = &job } };
    *out = NULL;
    if (!job_is_launched())
        return CLMATH_OK;
    const bool has_company = launcher_tells_of_others();
    start_mpi();
    MPI_Comm_rank(MPI_COMM_WORLD, &job.communicator.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &job.communicator.rank_count);
    CLMATH_TRY(clmath_team_open(MPI_COMM_WORLD,
                                CLMATH_OPTS(clmath_team_opts, .keep_waiting = keep_waiting),
                                &job.team, err));
    *out = &job;
    return check_launcher(&job.communicator, has_company, err);
}

bool job_is_follower(const struct job *job) {
    return job && job->communicator.rank > 0;
}

clmath_status job_agree(struct job *job, clmath_status status, clmath_error *err) {
    return job ? shared(job, clmath_team_agree(job->team, status, err)) : status;
}

/* ---- Before sampling ------------------------------------------------------------------------- */

static void print_flag(FILE *stream, const char *flag, const char *value) {
    if (value)
        fprintf(stream, "--%s %s\n", flag, value);
}

static clmath_status check_same_model(struct job *job, const struct arguments *arguments,
                                      clmath_error *err) {
    const struct model_spec *spec = &arguments->spec;
    CLMATH_CLEANUP(clmath_freep) char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (stream) {
        fputs(arguments->help ? "--help\n" : arguments->version ? "--version\n" : "", stream);
        print_flag(stream, "family", spec->family);
        print_flag(stream, "family-file", spec->family_file ? "FILE" : NULL);
        print_flag(stream, "formula", spec->formula);
        for (size_t i = 0; i < spec->parameter_formulas.count; i++)
            print_flag(stream, "formula", spec->parameter_formulas.items[i]);
        print_flag(stream, "trials", spec->trials && !spec->data ? "NAME" : spec->trials);
        print_flag(stream, "weights", spec->weights && !spec->data ? "NAME" : spec->weights);
        for (size_t i = 0; i < spec->level_count; i++)
            print_flag(stream, "levels", spec->levels[i]);
        for (size_t i = 0; i < arguments->priors.count; i++)
            print_flag(stream, "prior", arguments->priors.items[i]);
    }
    if (!stream || fclose(stream) != 0)
        return out_of_memory(err);
    return communicator_check_same(&job->communicator, "its options", text, err);
}

static clmath_status expand(const struct job *job, const char **path, char out[static PATH_MAX],
                            clmath_error *err) {
    if (*path) {
        CLMATH_TRY(clmath_team_expand(job->team, *path, out, PATH_MAX, err));
        *path = out;
    }
    return CLMATH_OK;
}

/* With fewer ranks than files, the fit is one of part of the data. */
static void warn_of_unread_file(const struct job *job, const char *pattern) {
    const int next = job->communicator.rank_count;
    char path[PATH_MAX];
    if (rank_path_expand(pattern, next, next, path, sizeof path, NULL) == CLMATH_OK &&
        strcmp(path, pattern) != 0 && access(path, F_OK) == 0)
        warn_that("no rank reads %s, since the last is rank %d. Start a rank for each file.",
                  text_line(path).text, next - 1);
}

clmath_status job_adopt(struct job *job, struct arguments *arguments, clmath_error *err) {
    if (!job)
        return CLMATH_OK;
    job->patience = PATIENCE_SECONDS + arguments->wait_for_restart;
    clmath_team_set_timeout(job->team, LOADING_PATIENCE_SECONDS + arguments->wait_for_restart);
    if (arguments->spec.data && !job_is_follower(job))
        warn_of_unread_file(job, arguments->spec.data);
    arguments->spec.communicator = &job->communicator;
    arguments->socket = clmath_chosen_socket(arguments->socket);
    CLMATH_TRY(expand(job, &arguments->socket, job->socket, err));
    CLMATH_TRY(expand(job, &arguments->spec.data, job->data, err));
    CLMATH_TRY(check_same_model(job, arguments, err));
    return communicator_meet(&job->communicator, err);
}

/* ---- Sampling -------------------------------------------------------------------------------- */

static clmath_status add_up(struct job *job, size_t count, const double *theta, double *lp,
                            double *gradients, clmath_error *refusals, clmath_error *err) {
    return shared(
        job, clmath_team_grad_batch(job->model, count, theta, 0, lp, gradients, refusals, err));
}

clmath_status job_gradients(struct job *job, size_t count, const double *theta, double *lp,
                            double *gradients, clmath_error *refusals, clmath_error *err) {
    clmath_team_set_timeout(job->team, job->patience);
    CLMATH_TRY(broadcast(job, theta, count * job->dim * sizeof *theta, &(clmath_offer){ 0 }, err));
    return add_up(job, count, theta, lp, gradients, refusals, err);
}

clmath_status job_join(struct job *job, clmath_model *part, clmath_error *err) {
    if (!job)
        return CLMATH_OK;
    job->dim = (size_t)clmath_model_dim(part);
    return shared(job, clmath_team_join(job->team, part, &job->model, err));
}

clmath_status job_follow(struct job *job, struct restarts *restarts, clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep)
    double *theta = calloc(job->dim, CLMATH_FIT_BATCH * sizeof(double));
    CLMATH_CLEANUP(clmath_freep)
    double *gradients = calloc(job->dim, CLMATH_FIT_BATCH * sizeof(double));
    CLMATH_TRY(ALLOCATED(theta && gradients, err));
    clmath_team_set_timeout(job->team, job->patience);
    while (!interrupt_has_come()) {
        clmath_offer asked;
        CLMATH_TRY(broadcast(job, NULL, 0, &asked, err));
        job->is_settled = !asked.data;
        if (job->is_settled)
            return CLMATH_OK;
        const size_t length = asked.bytes / sizeof *theta;
        memcpy(theta, asked.data, asked.bytes);
        CLMATH_TRY(add_up(job, length / job->dim, theta, (double[CLMATH_FIT_BATCH]){ 0 }, gradients,
                          (clmath_error[CLMATH_FIT_BATCH]){ 0 }, err));
        CLMATH_TRY(restarts_review(restarts, theta, err));
    }
    return clmath_fail(err, CLMATH_E_BUSY, "interrupted");
}

/* ---- The end --------------------------------------------------------------------------------- */

clmath_status job_settle(struct job *job, clmath_status status, clmath_error *err) {
    if (!job || job->is_settled || job->has_failed)
        return status;
    job->is_settled = true;
    return status == CLMATH_OK ? broadcast(job, NULL, 0, &(clmath_offer){ 0 }, err)
                               : job_agree(job, status, err);
}

int job_end(struct job *job, int exit_status, const clmath_error *err) {
    if (!job)
        return exit_status;
    const int lost = clmath_team_lost_rank(job->team);
    if (lost == 0 && job->communicator.rank == 1)
        program_complain(err);
    if (lost >= 0) {
        sleep(job_is_follower(job) ? LINGER_SECONDS : 0);
        return EXIT_FAILURE;
    }

    /* MPI's own waits would spin while rank 0 works on its summary. */
    MPI_Request request;
    MPI_Ibcast(&exit_status, 1, MPI_INT, 0, MPI_COMM_WORLD, &request);
    for (int has_come = false; MPI_Test(&request, &has_come, MPI_STATUS_IGNORE), !has_come;)
        nanosleep(&(struct timespec){ .tv_nsec = 2000000 }, NULL);
    clmath_team_model_free(job->model);
    clmath_team_close(job->team);
    MPI_Finalize();
    return exit_status;
}
