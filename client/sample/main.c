/* clmath-sample: from a CSV file to a posterior. It binds a model, hands that to libclmath-fit, and
 * prints and saves what comes back.
 *
 * Until sampling starts there is nothing to lose, so a signal gives back the output folder and ends
 * the program. From then on, every way out leads through report_finish. */
#include "client/cli/program.h"
#include "client/common/clock.h"
#include "client/common/text.h"
#include "client/sample/arguments.h"
#include "client/sample/description.h"
#include "client/sample/interrupt.h"
#include "client/sample/job.h"
#include "client/sample/remote.h"
#include "client/sample/report/report.h"
#include "client/sample/slurm.h"
#include "proto/memory.h"

#include <inttypes.h>

struct run {
    const struct arguments *arguments;
    struct job *job;
    struct folder folder;
    struct remote remote;
    struct restarts restarts;
    clmath_posterior *posterior;
    clmath_fit *fit;
    struct report report;
    struct progress progress;
    double loading_seconds;
};

static void run_clear(struct run *run) {
    report_clear(&run->report);
    clmath_fit_free(run->fit);
    clmath_posterior_free(run->posterior);
    restarts_clear(&run->restarts);
    remote_close(&run->remote);
    interrupt_tidy_with(NULL, NULL);
    folder_release(&run->folder);
}

static void release_folder(void *folder) {
    folder_release(folder);
}

static clmath_status gradients(void *context, size_t count, const double *theta, double *lp,
                               double *grad, clmath_error *err) {
    struct run *run = context;
    clmath_error refusals[CLMATH_FIT_BATCH];
    CLMATH_TRY(run->job ? job_gradients(run->job, count, theta, lp, grad, refusals, err)
                        : clmath_glm_grad_batch(run->remote.model, count, theta, 0, lp, grad,
                                                refusals, err));
    if (refusals->code != CLMATH_OK)
        *err = *refusals;
    return restarts_review(&run->restarts, theta, err);
}

static clmath_status open_posterior(struct run *run, clmath_error *err) {
    const struct arguments *arguments = run->arguments;
    CLMATH_TRY(remote_open(&run->remote, arguments, err));
    CLMATH_TRY(restarts_open(&run->restarts, &run->remote, arguments, err));
    CLMATH_TRY(job_join(run->job, run->remote.model, err));
    const clmath_posterior_opts *opts =
        CLMATH_OPTS(clmath_posterior_opts, .model = run->remote.model, .labels = run->remote.labels,
                    .priors = arguments->priors.items, .prior_count = arguments->priors.count,
                    .gradients = gradients, .context = run, .ranks = arguments->spec.communicator);
    return clmath_posterior_new(opts, &run->posterior, err);
}

/* With nobody to read the summary, only files are worth going on for. */
static clmath_status flush(const struct run *run, clmath_error *err) {
    const clmath_status shown = program_flush(err);
    return run->arguments->folder ? CLMATH_OK : shown;
}

static clmath_status announce_sampling(struct run *run, clmath_error *err) {
    progress_finish(&run->progress);
    run->progress = progress_start("");
    remote_clear_notice(&run->remote);
    describe_sampling(run->report.fit);
    if (run->arguments->spec.data)
        describe("Time", "%.2f s to read and upload", run->loading_seconds);
    return flush(run, err);
}

static clmath_status on_progress(void *context, int done, int total, clmath_error *err) {
    struct run *run = context;
    const int warmup = run->arguments->settings.warmup;
    if (done == 0)
        return announce_sampling(run, err);
    /* The pace of one stage says little about the next. */
    if (done == 1 || done == warmup + 1)
        progress_next_stage(&run->progress, done > warmup ? "Sampling" : "Warm-up ", done);
    progress_count(&run->progress, done, total);
    return CLMATH_OK;
}

static clmath_status on_draw(void *context, int chain, const clmath_draw *draw, clmath_error *err) {
    struct run *run = context;
    return report_drew(&run->report, chain, draw, err);
}

static bool is_interrupted(void *context) {
    return interrupt_has_come();
}

static clmath_status prepare(struct run *run, clmath_error *err) {
    const struct arguments *arguments = run->arguments;
    struct remote *remote = &run->remote;
    struct folder *folder = arguments->folder ? &run->folder : NULL;
    if (folder) {
        interrupt_tidy_with(release_folder, folder);
        CLMATH_TRY(folder_claim(folder, err));
    }
    const double started = clmath_now();
    CLMATH_TRY(open_posterior(run, err));
    run->loading_seconds = clmath_now() - started;

    clmath_fit_opts opts = arguments->settings;
    opts.warmup = opts.warmup ? opts.warmup : CLMATH_NO_WARMUP;
    opts.progress = on_progress;
    opts.drew = on_draw;
    opts.cancelled = is_interrupted;
    opts.context = run;
    CLMATH_TRY(clmath_fit_new(run->posterior, &opts, &run->fit, err));
    CLMATH_TRY(report_open(&run->report, run->fit, remote->labels, folder, err));
    interrupt_defer();

    remote_clear_notice(remote);
    describe_model(clmath_posterior_describe(run->posterior), remote->labels);
    if (arguments->spec.communicator)
        describe("Ranks", "%d", arguments->spec.communicator->rank_count);
    return flush(run, err);
}

static int64_t draws_wanted(const struct run *run) {
    return (int64_t)run->arguments->settings.chains * run->arguments->settings.draws;
}

/* Adds to the cause in *err how far the run came. */
static clmath_status fall_short(const struct run *run, clmath_status code, clmath_error *err) {
    const int64_t draws = run->report.fit->draw_count;
    if (draws == 0)
        return clmath_fail(err, code, "%s (before the first draw)", err->message);
    return clmath_fail(err, code, "%s (after %" PRId64 " of %" PRId64 " draws)", err->message,
                       draws, draws_wanted(run));
}

static clmath_status sample(struct run *run, clmath_error *err) {
    const double started = clmath_now();
    run->progress = progress_start("");
    progress_wait(&run->progress, "Finding the mode");
    const clmath_status status = clmath_fit_run(run->fit, err);
    progress_finish(&run->progress);
    remote_clear_notice(&run->remote);
    CLMATH_TRY(status);
    if (run->report.fit->draw_count < draws_wanted(run))
        return clmath_fail(err, CLMATH_E_INVALID, "interrupted");
    const char *restart = restarts_verdict(&run->restarts);
    if (restart)
        describe("Restart", "%s", restart);
    describe("Time", "%.2f s to sample, with the warm-up", clmath_now() - started);
    return CLMATH_OK;
}

static clmath_status summarise(struct run *run, clmath_error *err) {
    if (run->report.fit->draw_count > 0)
        putchar('\n');
    CLMATH_TRY(report_finish(&run->report, run->fit, err));
    if (run->arguments->folder && run->report.fit->draw_count > 0)
        printf("\nSaved in %s\n", text_line(run->arguments->folder).text);
    return CLMATH_OK;
}

static clmath_status lead(struct run *run, clmath_error *err) {
    const clmath_communicator *communicator = run->arguments->spec.communicator;
    if (!communicator || communicator->rank_count == 1)
        CLMATH_TRY(slurm_check_alone(err));
    CLMATH_TRY(prepare(run, err));
    const clmath_status sampled = job_settle(run->job, sample(run, err), err);
    /* After a failure, its cause is the one line on standard error. */
    if (sampled != CLMATH_OK)
        warning_redirect(stdout);
    CLMATH_TRY(summarise(run, err));
    return sampled == CLMATH_OK ? CLMATH_OK : fall_short(run, sampled, err);
}

static clmath_status follow(struct run *run, clmath_error *err) {
    CLMATH_TRY(open_posterior(run, err));
    interrupt_defer();
    return job_follow(run->job, &run->restarts, err);
}

static clmath_status act(struct job *job, struct arguments *arguments, clmath_error *err) {
    CLMATH_TRY(job_adopt(job, arguments, err));
    if (!arguments->help && !arguments->version) {
        CLMATH_CLEANUP(run_clear)
        struct run run = { arguments, job, FOLDER(arguments->folder, arguments->replace) };
        return job_is_follower(job) ? follow(&run, err) : lead(&run, err);
    }
    if (job_is_follower(job))
        return CLMATH_OK;
    if (arguments->help)
        arguments_print_help();
    else
        program_print_version();
    return CLMATH_OK;
}

int main(int argc, char **argv) {
    program_start("clmath-sample");
    /* A write that fails must not take the draws with it. */
    signal(SIGPIPE, SIG_IGN);

    clmath_error err;
    struct job *job;
    if (job_start(&job, &err) != CLMATH_OK)
        return job_end(job, program_finish(err.code, &err), &err);
    CLMATH_CLEANUP(arguments_clear) struct arguments arguments = { 0 };
    const clmath_status usage = job_agree(job, arguments_parse(&arguments, argc, argv, &err), &err);
    const clmath_status status =
        usage != CLMATH_OK ? usage : job_settle(job, act(job, &arguments, &err), &err);
    const int exit_status = job_is_follower(job) ? EXIT_SUCCESS /* rank 0's counts */
                            : usage != CLMATH_OK ? program_refuse(NULL, &err)
                                                 : program_finish(status, &err);
    return job_end(job, exit_status, &err);
}
