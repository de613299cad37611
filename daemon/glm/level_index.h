/* The order in which per-row derivatives are summed by level, settled at bind time. It serves group
 * terms, and cut points, whose "level" has the rows of the classes on either side.
 *
 * The rows of a span are sorted by level and cut into pieces, each the work of one thread. A level
 * with several pieces goes on to another stage, which sums their sums in the same way. So no two
 * threads add to one value, and very uneven levels cost no more than even ones.
 *
 * A span's buffer holds the model's struct group_terms, the sorted rows, and each stage's pieces.
 */
#pragma once

#include "daemon/glm/plan.h"
#include "daemon/glm/row_table.h"

enum { MAX_STAGES = 7 }; /* PIECE_ENTRIES to this power exceeds any int */

struct span_index {
    struct buffer *buffer;
    int stage_count;
    struct stage stages[MAX_STAGES];
};

struct level_index {
    struct arena *arena;
    struct span_index *spans;
    int64_t scratch_rows; /* the most sums that any span carries between stages */
};

struct level_sources {
    const struct definition *definition;
    const struct shape *shape;
    const struct layout *layout;
    const struct row_table *table;
    const struct plan *plan;
};

/* On the bulk worker, once the index has an arena. */
clmath_status level_index_load(struct level_index *index, const struct level_sources *sources,
                               struct worker *worker, clmath_error *err);
void level_index_clear(struct level_index *index);
