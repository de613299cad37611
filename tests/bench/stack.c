/* Times products conj(A)^T B of random complex matrices, from this program's memory and back, and
 * prints a line of JSON for each trial.
 * Usage: bench-stack COUNT SIZE TRIALS [THREADS] */
#include <clmath/dense.h>
#include <complex.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Untouched memory, with the advice that NumPy gives for its large arrays. */
static double complex *allocate(size_t bytes) {
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        err(EXIT_FAILURE, "cannot allocate %zu bytes", bytes);
    madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

/* From -1 to 1, by Knuth's linear congruence. */
static double next_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (double)(*state >> 11) * 0x1p-52 - 1;
}

static const double complex *random_values(size_t bytes, uint64_t *state) {
    double *parts = (double *)allocate(bytes);
    for (size_t i = 0; i < bytes / sizeof *parts; i++)
        parts[i] = next_random(state);
    return (double complex *)parts;
}

/* One element of every product. */
static void check(const clmath_stack *a, const clmath_stack *b, const double complex *c) {
    const double complex *left = a->data, *right = b->data;
    const int64_t n = a->rows;
    for (int64_t product = 0; product < a->count; product++) {
        const int64_t start = product * n * n, row = product * 7 % n, column = product * 13 % n;
        double complex sum = 0;
        for (int64_t term = 0; term < n; term++)
            sum += conj(left[start + term * n + row]) * right[start + term * n + column];
        if (!(cabs(c[start + row * n + column] - sum) <= 1e-14 * (double)n))
            errx(EXIT_FAILURE, "product %lld is wrong", (long long)product + 1);
    }
}

int main(int argc, char **argv) {
    if (argc != 4 && argc != 5)
        errx(2, "usage: bench-stack COUNT SIZE TRIALS [THREADS]");
    const int64_t count = strtol(argv[1], NULL, 10), n = strtol(argv[2], NULL, 10);
    const size_t bytes = (size_t)(count * n * n) * sizeof(double complex);
    const clmath_stack_opts *opts =
        CLMATH_OPTS(clmath_stack_opts, .threads = argc == 5 ? strtoul(argv[4], NULL, 10) : 0);
    uint64_t state = 1;
    clmath_stack a = { NULL, count, n, n, CLMATH_C128, CLMATH_ROW_MAJOR }, b = a;
    a.trans = CLMATH_CONJUGATE_TRANSPOSE;
    a.data = random_values(bytes, &state);
    b.data = random_values(bytes, &state);

    clmath_client *client;
    clmath_error error;
    if (clmath_connect(NULL, &client, &error) != CLMATH_OK)
        errx(EXIT_FAILURE, "%s", error.message);
    for (long trials = strtol(argv[3], NULL, 10); trials > 0; trials--) {
        const double start = now();
        double complex *c = allocate(bytes);
        if (clmath_stack_multiply(client, &a, &b, CLMATH_ROW_MAJOR, c, opts, &error) != CLMATH_OK)
            errx(EXIT_FAILURE, "%s", error.message);
        printf("{\"seconds\": %.6f}\n", now() - start);
        check(&a, &b, c);
        munmap(c, bytes);
    }
    clmath_close(client);
    return EXIT_SUCCESS;
}
