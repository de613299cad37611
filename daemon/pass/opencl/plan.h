/* How the device runs passes over a design: in what tiles and spans of rows, by how many
 * work-groups, and for how many chains. This fixes the order of summation, so it follows from the
 * device and the design alone. */
#pragma once

#include "daemon/pass/opencl/tiling.h"
#include "daemon/pass/pass.h"

/* How a GPU takes the keyed blocks: see strips.h. All zeros where it has none. */
struct strip_plan {
    int threads, rows;
    int room;          /* the inputs that local memory holds */
    int forward_parts; /* none where a row reads the sparse block as it is stored */
};

struct plan {
    struct tiling tiling, rest;
    struct strip_plan strips;
    int chains, groups;
    int streams;          /* that add up the groups' sums */
    int64_t summed_slots; /* of which each group leaves sums */
    int64_t span_rows;    /* a power of two */
    int64_t plane_rows;   /* of the longest span, padded */
    int plane_count;
    struct planes planes;          /* their numbers */
    const struct block *sorted_by; /* see sorted_rows.h; or NULL */
    bool sums_keys;                /* by strips */
};

/* In a work-group of the kernel that adds up. */
int sum_threads(const struct target *target);

struct plan plan_make(const struct design *design, enum purpose purpose, unsigned wants);

/* Whether a plan for batches would take more chains in a pass than one for gradients. */
bool plan_has_wider(const struct design *design);

/* The predictors in a block of the program that serves this many chains. */
int plan_width(const struct plan *plan, const struct tiling *tiling, const struct shape *shape,
               int chains);

/* How many such blocks a pass for this many chains has. */
int plan_predictor_blocks(const struct plan *plan, const struct tiling *tiling,
                          const struct shape *shape, int chains);

/* The work-groups that share out the rows, for each block. */
int plan_groups(const struct plan *plan, const struct shape *shape, int64_t rows, int chains);

enum { MOST_SENT_SLOTS = 256 };

/* The most slots of theta that a launch of that program takes with it, or 0. */
int plan_sent_slots(const struct plan *plan, const struct design *design, int chains);

/* Whether the last group of the pass can add up the sums, and then whether that is quicker. */
bool plan_may_end_with_sum(const struct plan *plan, const struct design *design);
bool plan_ends_with_sum(const struct plan *plan, const struct design *design, int chains);

static inline int plan_most_columns(const struct plan *plan) {
    return MAX(plan->tiling.columns, plan->rest.columns);
}

/* Of both tilings. */
int64_t plan_column_blocks(const struct plan *plan, const struct shape *shape);

/* How many doubles the skeleton needs in `partials`, and in `scratch`. */
int64_t plan_partials(const struct plan *plan, const struct design *design, int chains);
int64_t plan_scratch(const struct plan *plan, const struct design *design);
