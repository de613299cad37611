/* The ranks that a launcher has started for one fit. Rank 0 samples, prints and writes. The others
 * bind their rows and then follow: they add their share to each gradient that it asks for. So the
 * draws cannot drift apart on machines whose arithmetic differs. */
#pragma once

#include "client/sample/arguments.h"
#include "client/sample/restarts.h"

#include <stdlib.h>

/* All but job_start take a NULL job for a process that is on its own. */
struct job;

/* Starts MPI if a launcher has started this process. */
clmath_status job_start(struct job **out, clmath_error *err);

bool job_is_follower(const struct job *job);

/* Fails on all ranks if `status` is a failure on any. */
clmath_status job_agree(struct job *job, clmath_status status, clmath_error *err);

/* Puts this rank's paths and communicator into the arguments, and checks that all ranks ask for one
 * model.
 */
clmath_status job_adopt(struct job *job, struct arguments *arguments, clmath_error *err);

/* Makes one model of the ranks' parts. Rank 0 then asks for its gradients, which takes a job. The
 * others call job_follow, which returns when rank 0 has settled, or at a signal that has been
 * deferred. */
clmath_status job_join(struct job *job, clmath_model *part, clmath_error *err);
clmath_status job_gradients(struct job *job, size_t count, const double *theta, double *lp,
                            double *gradients, clmath_error *refusals, clmath_error *err);
clmath_status job_follow(struct job *job, struct restarts *restarts, clmath_error *err);

/* Ends the ranks' work together, unless that has ended: a failure on any becomes that of all. */
clmath_status job_settle(struct job *job, clmath_status status, clmath_error *err);

/* Waits until rank 0 has had its say, and returns its exit status. `err` is the job's failure. */
int job_end(struct job *job, int exit_status, const clmath_error *err);

/* How to make Slurm's tasks one job, with this build. */
extern const char job_slurm_remedy[];

/* 0 if the variable is not set. */
static inline long launcher_number(const char *variable) {
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

/* Every MPI launcher speaks one of these two interfaces, and says so. */
static inline bool job_is_launched(void) {
    return getenv("PMIX_RANK") || getenv("PMI_RANK");
}
