/* Times the daemon as a sampler written in C sees it, and prints a line of JSON.
 * Usage: bench-client gradients MODEL CHAINS PROCESSES CALLS <THETAS   (raw doubles)
 *        bench-client upload ROWS COLUMNS F|C STEP */
#include <clmath/client.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static clmath_error error;

static void require(bool holds, const char *otherwise) {
    if (holds)
        return;
    fprintf(stderr, "bench-client: %s\n", otherwise);
    exit(EXIT_FAILURE);
}

static void must(clmath_status status) {
    require(status == CLMATH_OK, error.message);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Zeroed, and shared with the processes that are forked later. */
static void *shared(size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED, "out of memory");
    return memory;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, size_t count) {
    qsort(values, count, sizeof *values, by_value);
    return values[count / 2];
}

struct run {
    clmath_model *model;
    size_t chains, processes, calls;
    const double *theta;
    atomic_size_t *ready;
    double *stamps; /* for each process: its start, and the end of each call */
};

static void sample(const struct run *run, double *stamps) {
    double *lp = shared(run->chains * (size_t)(clmath_model_dim(run->model) + 1) * sizeof *lp);
    double *grad = lp + run->chains;
    for (size_t i = 0; i <= run->calls; i++) {
        if (run->chains == 1)
            must(clmath_glm_grad(run->model, run->theta, CLMATH_PROPTO, lp, grad, &error));
        else
            must(clmath_glm_grad_batch(run->model, run->chains, run->theta, CLMATH_PROPTO, lp, grad,
                                       NULL, &error));
        /* The first call connects, and is not timed. */
        for (*run->ready += i == 0; *run->ready < run->processes;)
            usleep(50);
        stamps[i] = now();
    }
}

static void report(const struct run *run) {
    double start = run->stamps[0], end = 0, *times = run->stamps;
    for (size_t process = 0; process < run->processes; process++) {
        const double *stamps = run->stamps + process * (run->calls + 1);
        start = stamps[0] < start ? stamps[0] : start;
        end = stamps[run->calls] > end ? stamps[run->calls] : end;
        for (size_t i = 0; i < run->calls; i++)
            *times++ = stamps[i + 1] - stamps[i];
    }
    const size_t calls = run->processes * run->calls;
    printf("{\"us\": %.1f, \"per_second\": %.1f}\n", 1e6 * median(run->stamps, calls),
           (double)(calls * run->chains) / (end - start));
}

static size_t count(const char *text) {
    const size_t value = strtoul(text, NULL, 10);
    require(value > 0, "a count has to be positive");
    return value;
}

static void time_gradients(clmath_client *client, char **arguments) {
    struct run run = { .chains = count(arguments[1]),
                       .processes = count(arguments[2]),
                       .calls = count(arguments[3]) };
    must(clmath_glm_find_number(client, (int32_t)count(arguments[0]), &run.model, &error));
    const size_t values = run.chains * (size_t)clmath_model_dim(run.model);
    double *theta = shared(values * sizeof *theta);
    require(fread(theta, sizeof *theta, values, stdin) == values, "theta is too short");
    run.theta = theta;
    run.ready = shared(sizeof *run.ready);
    run.stamps = shared(run.processes * (run.calls + 1) * sizeof *run.stamps);

    for (size_t process = 0; process < run.processes; process++) {
        const pid_t child = fork();
        require(child >= 0, "cannot fork");
        if (child == 0) {
            sample(&run, run.stamps + process * (run.calls + 1));
            _exit(EXIT_SUCCESS);
        }
    }
    for (int status; wait(&status) > 0;)
        require(status == 0, "a sampler failed");
    report(&run);
    clmath_glm_unbind(run.model);
}

static void time_upload(clmath_client *client, char **arguments) {
    enum { TRIALS = 5 };
    const size_t rows = count(arguments[0]), columns = count(arguments[1]);
    double *values = malloc(rows * columns * sizeof *values), seconds[TRIALS];
    const double step = strtod(arguments[3], NULL);
    require(values, "out of memory");
    for (size_t i = 0; i < rows * columns; i++)
        values[i] = (double)i * step;
    const clmath_array matrix =
        clmath_matrix(values, (int64_t)rows, (int64_t)columns,
                      arguments[2][0] == 'F' ? CLMATH_COLUMN_MAJOR : CLMATH_ROW_MAJOR);
    for (int trial = 0; trial < TRIALS; trial++) {
        const double start = now();
        must(clmath_matrix_put(client, "uploaded", &matrix, NULL, &error));
        seconds[trial] = now() - start;
        must(clmath_matrix_evict(client, "uploaded", false, &error));
    }
    printf("{\"bytes_per_second\": %.6g}\n",
           (double)(rows * columns * sizeof *values) / median(seconds, TRIALS));
    free(values);
}

int main(int argc, char **argv) {
    const bool is_upload = argc == 6 && strcmp(argv[1], "upload") == 0;
    require(is_upload || (argc == 6 && strcmp(argv[1], "gradients") == 0), "wrong usage");
    clmath_client *client;
    must(clmath_connect(NULL, &client, &error));
    (is_upload ? time_upload : time_gradients)(client, argv + 2);
    clmath_close(client);
    return EXIT_SUCCESS;
}
