/* A matrix whose rows arrive in pieces. It ends in the form that its values give it, however they
 * were cut and whatever memory was free, and the host keeps none of them.
 *
 * Rows are written in the narrowest form that holds all so far, and are moved to a wider one when
 * later rows need it. If there is memory for the matrix as it was declared, that is set aside at
 * the start, so it cannot run out later. */
#pragma once

#include "daemon/store/matrix.h"
#include "proto/wire.h"

/* Starts as zeros. */
struct intake {
    struct account *owner;
    clmath_array type; /* as declared, without data */
    char what[CLMATH_MAX_NAME_BYTES + 16];
    int64_t rows;          /* so far */
    struct matrix *matrix; /* that holds them; NULL before the first */

    storage_set *sets;      /* the types that hold each column so far; NULL if it is complex */
    storage_set allowed;    /* the types that it may use until its last rows come */
    struct arena *reserve;  /* not allocated yet */
    bool is_assured;        /* the reserve is enough for any values of its dtype */
    int64_t rows_moved;     /* in all */
    struct matrix *vacated; /* for intake_tidy */
};

/* These four are for the loop. Clear it even after a failure. */
clmath_status intake_begin(struct intake *it, struct account *owner, const clmath_array *type,
                           const char *name, clmath_error *err);
void intake_clear(struct intake *it);

/* After rows are written, frees the memory that is no longer needed. */
void intake_tidy(struct intake *it);

/* The memory that it holds. */
uint64_t intake_bytes(const struct intake *it);

/* On the bulk worker, for each piece in turn. The first checks it and looks at its values, and says
 * whether earlier rows have to move, which takes long. */
clmath_status intake_look(struct intake *it, const clmath_array *rows, bool *moves,
                          clmath_error *err);
clmath_status intake_write(struct intake *it, const clmath_array *rows, struct worker *worker,
                           clmath_error *err);
