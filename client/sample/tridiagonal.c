#include "client/sample/tridiagonal.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

/* An eigenvalue takes two or three. */
enum { MOST_STEPS = 60 };

static bool splits_after(size_t i, const double *diagonal, const double *beside) {
    return fabs(beside[i]) <= DBL_EPSILON * (fabs(diagonal[i]) + fabs(diagonal[i + 1]));
}

/* The eigenvalue of the last 2 by 2 block that is nearer to its corner. */
static double wilkinson_shift(double above, double beside, double corner) {
    const double half = (above - corner) / 2;
    return corner - beside * beside / (half + copysign(hypot(half, beside), half));
}

/* Rotates the shifted first column of rows `first` to `last` onto the diagonal. That leaves a bulge
 * outside the band, which each further rotation moves down a row. */
static void step(size_t n, size_t first, size_t last, double *diagonal, double *beside,
                 double *vectors) {
    double kept =
        diagonal[first] - wilkinson_shift(diagonal[last - 1], beside[last - 1], diagonal[last]);
    double bulge = beside[first];
    for (size_t i = first; i < last; i++) {
        const double length = hypot(kept, bulge);
        const double c = length > 0 ? kept / length : 1, s = length > 0 ? bulge / length : 0;
        if (i > first)
            beside[i - 1] = length;

        const double turned = s * (diagonal[i + 1] - diagonal[i]) + 2 * c * beside[i];
        diagonal[i] += s * turned;
        diagonal[i + 1] -= s * turned;
        kept = beside[i] = c * turned - beside[i];
        if (i + 1 < last) {
            bulge = s * beside[i + 1];
            beside[i + 1] *= c;
        }

        for (double *upper = vectors + i * n; upper < vectors + (i + 1) * n; upper++) {
            const double a = upper[0], b = upper[n];
            upper[0] = c * a + s * b;
            upper[n] = c * b - s * a;
        }
    }
}

void tridiagonal_solve(size_t n, double *diagonal, double *beside, double *vectors) {
    memset(vectors, 0, n * n * sizeof *vectors);
    for (size_t i = 0; i < n; i++)
        vectors[i * n + i] = 1;

    for (size_t last = n; last-- > 1;)
        for (int steps = 0; steps < MOST_STEPS && !splits_after(last - 1, diagonal, beside);
             steps++) {
            size_t first = last - 1;
            while (first > 0 && !splits_after(first - 1, diagonal, beside))
                first--;
            step(n, first, last, diagonal, beside, vectors);
        }
}
