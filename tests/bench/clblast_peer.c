/* Prints the median time of CLBlast's product of two resident N by N matrices of doubles, on the
 * first device of the first platform.
 * Usage: clblast_peer N */
#define CL_TARGET_OPENCL_VERSION 120

#include <clblast_c.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { WARM_UP = 2, REPEATS = 7, SPOTS = 64, LARGEST_ORDER = 1 << 15, EXIT_USAGE = 2 };

struct matrix {
    double *values; /* column-major */
    cl_mem buffer;
};

struct rig {
    size_t n;
    cl_context context;
    cl_command_queue queue;
    struct matrix a, b, c;
};

#define CHECK(call) check((call), #call)

static void check(int code, const char *what) {
    if (code == CL_SUCCESS)
        return;
    fprintf(stderr, "clblast_peer: %s failed with %d\n", what, code);
    exit(EXIT_FAILURE);
}

static void open_device(struct rig *rig) {
    cl_platform_id platform;
    cl_device_id device;
    cl_int code;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    rig->context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    check(code, "clCreateContext");
    rig->queue = clCreateCommandQueue(rig->context, device, 0, &code);
    check(code, "clCreateCommandQueue");
}

static struct matrix random_matrix(const struct rig *rig) {
    const size_t count = rig->n * rig->n;
    double *values = malloc(count * sizeof *values);
    check(values ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY, "malloc");
    for (size_t i = 0; i < count; i++)
        values[i] = 2 * drand48() - 1;
    cl_int code;
    cl_mem buffer =
        clCreateBuffer(rig->context, CL_MEM_COPY_HOST_PTR, count * sizeof *values, values, &code);
    check(code, "clCreateBuffer");
    return (struct matrix){ values, buffer };
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

static int ascending(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median_microseconds(struct rig *rig) {
    const size_t n = rig->n;
    /* Given no scratch buffer, CLBlast would allocate one in every call. */
    size_t scratch_bytes;
    CHECK(CLBlastDGemmTempBufferSize(CLBlastLayoutColMajor, CLBlastTransposeNo, CLBlastTransposeNo,
                                     n, n, n, 0, n, 0, n, 0, n, &rig->queue, &scratch_bytes));
    cl_int code;
    cl_mem scratch = clCreateBuffer(rig->context, 0, scratch_bytes + 1, NULL, &code);
    check(code, "clCreateBuffer");

    double times[WARM_UP + REPEATS];
    for (int i = 0; i < WARM_UP + REPEATS; i++) {
        const double start = microseconds();
        CHECK(CLBlastDgemmWithTempBuffer(CLBlastLayoutColMajor, CLBlastTransposeNo,
                                         CLBlastTransposeNo, n, n, n, 1, rig->a.buffer, 0, n,
                                         rig->b.buffer, 0, n, 0, rig->c.buffer, 0, n, &rig->queue,
                                         NULL, scratch));
        CHECK(clFinish(rig->queue));
        times[i] = microseconds() - start;
    }
    CHECK(clReleaseMemObject(scratch));
    qsort(times + WARM_UP, REPEATS, sizeof *times, ascending);
    return times[WARM_UP + REPEATS / 2];
}

static bool product_is_right(const struct rig *rig) {
    const size_t n = rig->n;
    CHECK(clEnqueueReadBuffer(rig->queue, rig->c.buffer, CL_TRUE, 0, n * n * sizeof(double),
                              rig->c.values, 0, NULL, NULL));
    for (int spot = 0; spot < SPOTS; spot++) {
        const size_t row = (size_t)lrand48() % n, column = (size_t)lrand48() % n;
        double sum = 0;
        for (size_t k = 0; k < n; k++)
            sum += rig->a.values[row + k * n] * rig->b.values[k + column * n];
        if (!(fabs(rig->c.values[row + column * n] - sum) <= 1e-13 * (double)n))
            return false;
    }
    return true;
}

int main(int argc, char **argv) {
    char *end = NULL;
    const long n = argc == 2 ? strtol(argv[1], &end, 10) : 0;
    if (n < 1 || n > LARGEST_ORDER || *end) {
        fprintf(stderr, "usage: clblast_peer N, from 1 to %d\n", LARGEST_ORDER);
        return EXIT_USAGE;
    }

    static struct rig rig;
    rig.n = (size_t)n;
    open_device(&rig);
    rig.a = random_matrix(&rig);
    rig.b = random_matrix(&rig);
    rig.c = random_matrix(&rig);
    const double median = median_microseconds(&rig);
    if (!product_is_right(&rig)) {
        fputs("clblast_peer: the product is wrong\n", stderr);
        return EXIT_FAILURE;
    }
    printf("{\"peer\": \"clblast\", \"n\": %ld, \"multiply_us\": %.1f}\n", n, median);
    return EXIT_SUCCESS;
}
