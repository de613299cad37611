/* Takes the place of job.c where there is no MPI. There is then never a job. */
#include "client/sample/job.h"
#include "proto/error.h"

const char job_slurm_remedy[] = "build clmath again with -Dmpi=enabled and use srun --mpi=pmix";

clmath_status job_start(struct job **out, clmath_error *err) {
    *out = NULL;
    if (job_is_launched())
        return clmath_fail(err, CLMATH_E_INVALID,
                           "this was built without MPI, so each rank would fit the whole model; "
                           "build it again with -Dmpi=enabled, or start it without a launcher");
    return CLMATH_OK;
}

bool job_is_follower(const struct job *job) {
    return false;
}

clmath_status job_agree(struct job *job, clmath_status status, clmath_error *err) {
    return status;
}

clmath_status job_adopt(struct job *job, struct arguments *arguments, clmath_error *err) {
    return CLMATH_OK;
}

clmath_status job_join(struct job *job, clmath_model *part, clmath_error *err) {
    return CLMATH_OK;
}

clmath_status job_gradients(struct job *job, size_t count, const double *theta, double *lp,
                            double *gradients, clmath_error *refusals, clmath_error *err) {
    return clmath_fail(err, CLMATH_E_INVALID, "this was built without MPI");
}

clmath_status job_follow(struct job *job, struct restarts *restarts, clmath_error *err) {
    return CLMATH_OK;
}

clmath_status job_settle(struct job *job, clmath_status status, clmath_error *err) {
    return status;
}

int job_end(struct job *job, int exit_status, const clmath_error *err) {
    return exit_status;
}
