/* Device buffers that share one lifetime, and their place in the budgets of the device and of a
 * user. */
#pragma once

#include "daemon/work/account.h"

struct arena;

/* Reserves `bytes` at once, so that what cannot fit is refused before any of it is allocated.
 * `what` names the need in a refusal. */
clmath_status arena_new(struct account *owner, uint64_t bytes, const char *what, struct arena **out,
                        clmath_error *err);

/* For one without buffers. If it cannot grow, it is left with nothing. */
clmath_status arena_resize(struct arena *arena, uint64_t bytes, clmath_error *err);

/* What it has reserved. Not while a worker allocates from it. NULL has none. */
uint64_t arena_bytes(const struct arena *arena);

/* For memory that a like request will soon want again: arena_free leaves its buffers as spares. */
void arena_recycle(struct arena *arena);

/* For memory that the host writes in full before anything reads it. */
void arena_skip_zeroing(struct arena *arena);

/* On a worker. Reserves more if it has to. No bytes give a NULL buffer. A buffer starts as zeros,
 * or with values that its owner has left in a spare. */
clmath_status arena_allocate(struct arena *arena, struct worker *worker, size_t bytes,
                             struct buffer **out, clmath_error *err);

/* On the loop. The budget is free at once; the bulk worker frees the buffers before it starts on
 * any later job. */
void arena_free(struct arena *arena);
