#include "client/sample/report/ranks.h"

#include "proto/macros.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* A merge sort without a branch on the data: qsort would take most of a summary's time. */
void ranks_sort(struct ranked *items, struct ranked *spare, size_t count) {
    if (count < 2)
        return;
    const size_t half = count / 2;
    ranks_sort(items, spare, half);
    ranks_sort(items + half, spare, count - half);
    memcpy(spare, items, half * sizeof *items);
    const struct ranked *left = spare, *right = items + half;
    struct ranked *out = items;
    while (left < spare + half && right < items + count) {
        const bool takes_right = right->value < left->value;
        *out++ = *(takes_right ? right : left);
        right += takes_right;
        left += !takes_right;
    }
    memcpy(out, left, (size_t)(spare + half - left) * sizeof *items);
}

double ranks_quantile(const struct ranked *sorted, size_t count, double probability) {
    if (count == 1)
        return sorted->value;
    const double rank = (double)count * probability + (1 - probability);
    const size_t above = MAX(1, MIN((size_t)rank, count - 1));
    const double share = rank - (double)above;
    return (1 - share) * sorted[above - 1].value + share * sorted[above].value;
}

void ranks_fold(const struct ranked *sorted, size_t count, struct ranked *out) {
    const double median = (sorted[(count - 1) / 2].value + sorted[count / 2].value) / 2;
    /* The farthest of those that are left is at one end or the other. */
    const struct ranked *low = sorted, *high = sorted + count - 1;
    while (count > 0) {
        const bool is_low = median - low->value >= high->value - median || low == high;
        const struct ranked *farthest = is_low ? low++ : high--;
        out[--count] = (struct ranked){ fabs(farthest->value - median), farthest->place };
    }
}

/* Newton's method, which cannot overshoot from a start between the answer and zero. */
static double lower_normal_quantile(double probability, double start) {
    double z = start, step;
    do {
        const double density = exp(-z * z / 2) / sqrt(2 * M_PI);
        step = (erfc(-z * M_SQRT1_2) / 2 - probability) / density;
        z -= step;
    } while (step > 1e-9);
    return z;
}

double *ranks_new_scores(size_t count) {
    double *scores = calloc(2 * count + 1, sizeof *scores);
    if (!scores)
        return NULL;
    for (size_t i = count; i-- > 0;) {
        const double rank = 1 + (double)i / 2;
        scores[i] = lower_normal_quantile((rank - 0.375) / ((double)count + 0.25), scores[i + 1]);
        scores[2 * (count - 1) - i] = -scores[i];
    }
    return scores;
}

void ranks_normalise(const struct ranked *sorted, size_t count, const double *scores, double *out) {
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && sorted[last + 1].value == sorted[first].value)
            last++;
        for (size_t i = first; i <= last; i++)
            out[sorted[i].place] = scores[first + last];
    }
}
