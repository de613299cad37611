/* Operations on views, as kernels on a queue. Long ones are cut into short launches, of which only
 * a few milliseconds' worth are queued at a time: the device never runs dry, other clients get
 * their turn, and work for one that has gone ends soon.
 *
 * The first failure is kept in `error`, and nothing is launched after it. */
#pragma once

#include "daemon/dense/toolkit.h"
#include "daemon/dense/view.h"
#include "daemon/device/queue.h"

/* Set the first five, and zero the rest. `queue` and `fault` may change between calls. */
struct launcher {
    struct toolkit *toolkit;
    struct queue *queue;
    const atomic_bool *is_abandoned;
    struct buffer *faults; /* ints; NULL where `fault` is NO_FAULT */
    int fault;

    clmath_error error;
    double queued_ns; /* since `behind` */
    struct event *behind;
};

void launcher_clear(struct launcher *launcher);

/* What becomes of a result outside its view's band. */
enum rest { LEAVE_REST, CLEAR_REST };

/* out = function(a, b). An operand may be `out` itself. Without a buffer, `out` is only checked. */
void launch_map(struct launcher *launcher, struct view out, enum rest rest, enum function function,
                double factor, struct view a, struct view b);

/* out = a, which is stored in this form. `places` is a vector, or no operand. */
void launch_widen(struct launcher *launcher, struct view out, struct view a,
                  const struct panel_form *form, struct view places);

/* The doubles of scratch that a sum needs. Only a scratch view's buffer and origin count. */
int64_t sum_scratch(int64_t rows, int64_t columns);
void launch_sum(struct launcher *launcher, struct view out, struct view a, struct view scratch);

/* kernels/dense/elements.cl describes these two. */
void launch_distances(struct launcher *launcher, struct view out, struct view a, struct view b,
                      struct view scales);
void launch_gaps(struct launcher *launcher, struct view out, int power, struct view weights,
                 struct view a, struct view b);

/* Matrix products. Operands are parts of panels, or their transposes; the result is a part of
 * panels, and overlaps neither. Bands spare the terms that are zero and the results not wanted. */

/* out = a b, for each of `layers` layers. */
void launch_product(struct launcher *launcher, struct view out, enum rest rest, struct view a,
                    struct view b, int64_t layers);

/* out = a b. If `out` has too few tiles to fill the device, the sums are cut into slices. That
 * takes this many doubles of scratch. */
int64_t product_scratch(const struct toolkit *toolkit, int64_t rows, int64_t columns,
                        int64_t terms);
void launch_sliced_product(struct launcher *launcher, struct view out, enum rest rest,
                           struct view a, struct view b, struct view scratch);

/* The factor, in place, of the lower triangle; the upper is not touched. The fault is the first row
 * without a positive pivot. */
void launch_cholesky(struct launcher *launcher, struct view a);

/* x = triangle^-1 x. The other triangle may hold anything. If the triangle and x are both lower,
 * the band of x saves two thirds of the work. */
void launch_solve(struct launcher *launcher, struct view triangle, bool is_upper, struct view x);

/* ---- For those who add operations ------------------------------------------------------------ */

struct work {
    enum tool tool;
    const char *kernel;
    struct view out, a, b, c;
    struct dense_launch launch; /* its lattices, first group and fault are filled in */
};

/* Groups that each keep a compute unit busy for about `group_ns`. */
void launch_in_pieces(struct launcher *launcher, const struct work *work, int64_t groups,
                      double group_ns);
