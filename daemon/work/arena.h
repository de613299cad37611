/* Device buffers that share one lifetime, and their place in the device's budget. */
#pragma once

#include "daemon/work/engine.h"

struct arena;

/* Reserves `bytes` at once, so that what cannot fit is refused before any of it is allocated.
 * `what` names the need in a refusal. */
clmath_status arena_new(struct engine *engine, uint64_t bytes, const char *what, struct arena **out,
                        clmath_error *err);

/* For memory that a like request will soon want again: arena_free leaves its buffers as spares. */
void arena_recycle(struct arena *arena);

/* On a worker. Reserves more if it has to. No bytes give a NULL buffer. */
clmath_status arena_allocate(struct arena *arena, struct worker *worker, size_t bytes,
                             struct buffer **out, clmath_error *err);

/* On the loop. The budget is free at once; the bulk worker frees the buffers before it starts on
 * any later job. */
void arena_free(struct arena *arena);
