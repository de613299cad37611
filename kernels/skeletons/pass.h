/* What the host tells the GLM kernels. This file is compiled as C and as OpenCL C.
 *
 * A chain's parameters and its results lie in the same slots:
 *
 *   lp | centred lp | the family's parameters | each predictor's dense slots | its keyed slots
 *
 * The dense slots follow the places of x's columns. After them comes alpha, as the coefficient of a
 * column of ones that the kernels imagine. All other blocks lie side by side in the keyed slots,
 * where a row reaches only a few: a key counts from a predictor's first. */

#ifdef __OPENCL_VERSION__
typedef long glm_index;
#else
#pragma once
#include "kernels/panel.h"

#include <stddef.h>
#include <stdint.h>
typedef int64_t glm_index;
#endif

/* A family's data columns and parameters together. OpenCL promises 1 KiB for a kernel's arguments.
 */
#define MAX_ROW_VALUES 32

/* A launch takes longer with every byte, so a program says how many of them it is sent. */
#ifndef __OPENCL_VERSION__
#define ROW_VALUES MAX_ROW_VALUES
#define PASS_BYTES(count) (offsetof(struct pass, values) + (size_t)(count) * sizeof(struct field))
#endif

#define LP_SLOT 0
#define CENTRED_LP_SLOT 1
#define PARAMETER_SLOT 2

/* Those are summed in fours. */
#define BETA_SLOT_AFTER(parameters) ((PARAMETER_SLOT + (parameters) + 3) / 4 * 4)

#define CPU_TILE_PANELS 4

/* A CPU converts a tile's whole numbers once for both products, if they then stay in its cache. */
#define MOST_WIDENED 512

static inline int widened_columns(const struct panel_form *form) {
    const int whole = form->first[STORAGE_TYPES] - form->first[AS_I32];
    return whole < MOST_WIDENED ? whole : MOST_WIDENED;
}

#define NOWHERE (-1)

/* A column of the row table. */
struct field {
    int type; /* an enum storage, or FIELD_SAME */
    int offset;
    double value;
};
#define FIELD_SAME STORAGE_TYPES /* nothing is stored: every row has `value` */

/* A factor or a group term. Its levels are always stored. */
struct level_term {
    int offset, bytes; /* of a level in the row table */
    int key;           /* of the level 0 */
    short has_z;
    unsigned short idle; /* a bit for each predictor that has none of its coefficients */
    struct field z;
};

/* See daemon/store/sparse.h. */
struct sparse_block {
    glm_index columns_at, values_at;
    int first_row, key;
    int column_type, value_type; /* FIELD_SAME for ones */
};

/* Where per-row results start in the `by_row` buffer, or NOWHERE. A plane has a line of `rows`
 * values for each predictor of each chain. */
struct planes {
    glm_index shift; /* read: what the keyed blocks add to eta */
    glm_index d_eta;
    glm_index d_parameter; /* and so on, `size` apart */
    glm_index d_y;
    glm_index pointwise;
    glm_index eta;
    glm_index size, rows;
    glm_index first_nan; /* no plane but one word: see row_report_nan */
};

/* ---- The index of a GPU's keyed blocks: see daemon/pass/opencl/strips.h ---------------------- */

/* An entry has 16 bits: the number of an input, and whether the sum ends with it. */
#define ENDS_SUM 0x8000
#define PACK_ENTRIES 8

/* Where an input lies in local memory. Threads that go through sorted rows are a whole number of
 * packs apart, and would else all meet in one bank. */
#define INPUT_PLACE(i) ((i) ^ (((i) >> 4 ^ (i) >> 8) & 15))

/* Here and below, a place in the index counts its integers. */
struct entry_list {
    int firsts; /* the number of each thread's first sum */
    int entries, values;
    int threads, packs; /* which each of those threads has */
    int value_type;
};

/* The entries for as many inputs as local memory holds. */
struct strip_part {
    int first,
        count; /* keys on the way to eta; on the way back, `first` is the number of a plane */
    struct entry_list ones, others;
};

/* Neighbouring results that one work-group adds up, with `streams` threads for each. */
struct sum_task {
    int first, count, streams;
};

struct strips {
    int rows;
    int parts, forward_parts, backward_parts; /* where they are, and how many a strip has */
    /* The sums of each keyed slot, and then of each row, are those that `sources` lists from its
     * start to the next one's. */
    int starts, sources;
    int tasks, task_count;
    int sums; /* that each predictor has in `scratch` */
};

/* ---- One launch: some rows of a model, for some chains --------------------------------------- */

struct pass {
    glm_index rows;
    glm_index x_start, x_stride; /* a stride leads from panel to panel; 0 repeats the panel */
    glm_index table_start, table_stride;
    glm_index chain_slots;
    glm_index summed_slots; /* the first of them, of which each work-group leaves sums */
    /* Unless the tick is 0, each chain's head goes to the mailbox: see daemon/device/queue.h. An
     * alarm there, unless its slot is 0, gets the tick if a keyed slot or its sum is not finite. */
    glm_index tick, head_slots, alarm_slot;
    int beta_slot, dense_slots, keyed_slot, keyed_slots;
    int lookup_slot; /* where a row whose y is 1 looks up its values */
    int predictors;
    unsigned without_keys;   /* a bit for each of them whose keyed slots are all zeros */
    int columns;             /* dense ones */
    int first_block, blocks; /* of them, with two passes */
    int first_chain, chains;
    int level_terms;
    int groups, streams; /* that leave sums, and that add those up */
    int continues;       /* the result holds the sums of earlier rows */
    int sent_slots;      /* of theta, that come with the launch */
    int ends_with_sum;
    struct panel_form x;
    struct sparse_block sparse;
    struct strips strips;
    struct planes planes;
    struct field weight, offset, constant_term;
    struct field values[ROW_VALUES]; /* the data, and any parameters that vary by row */
};
