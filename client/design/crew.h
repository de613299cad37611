/* The processes that read a model's rows between them. A crew of NULL is one process alone, for
 * which all of these succeed at once.
 *
 * All make the same calls in the same order. One that fails just returns: whoever made the crew
 * then tells the others, whose call fails with that error. */
#pragma once

#include <clmath/types.h>
#include <stdbool.h>
#include <stddef.h>

/* It lasts until the crew's next call. `data` is NULL if nobody spoke. */
struct heard {
    const void *data;
    size_t size;
    int rank;
};

struct crew {
    int rank, size;
    /* All hear the lowest rank whose `data` is not NULL. */
    clmath_status (*broadcast)(struct crew *crew, const void *data, size_t size, struct heard *out,
                               clmath_error *err);
    bool has_failed;  /* a broadcast has: its error is not this rank's to add to */
    double next_word; /* when crew_keep_up is to speak again */
};

static inline clmath_status crew_hear(struct crew *crew, int speaker, const void *data, size_t size,
                                      struct heard *out, clmath_error *err) {
    return crew->broadcast(crew, crew->rank == speaker ? data : NULL, size, out, err);
}

/* Long work calls the first as often as it likes, and so soon learns of another's failure. It ends
 * with the second, which waits for all. */
clmath_status crew_keep_up(struct crew *crew, clmath_error *err);
clmath_status crew_meet(struct crew *crew, clmath_error *err);

/* Leaves the sum, and the greatest, of all ranks' values. */
clmath_status crew_add(struct crew *crew, int64_t *value, clmath_error *err);
clmath_status crew_most(struct crew *crew, int64_t *value, clmath_error *err);

/* How many ranks have this key, how many of those come before this one, and which is the first. */
struct share {
    int count, place, first;
};
#define WHOLE_SHARE ((struct share){ .count = 1 })
clmath_status crew_find_alike(struct crew *crew, const void *key, size_t size, struct share *out,
                              clmath_error *err);

/* Ranks that name the same file share out its rows. One path on several machines may be several.
 * *digest is of the file's size and both its ends. */
clmath_status crew_share_file(struct crew *crew, const char *path, struct share *out,
                              uint64_t *digest, clmath_error *err);

/* Once all have read their files, and `digest` also covers every row: fails unless each row counts
 * once. */
clmath_status crew_check_shares(struct crew *crew, struct share share, uint64_t digest,
                                bool has_rows, clmath_error *err);

/* Fails on a rank whose text is not that of rank 0, and shows where they part. */
clmath_status crew_check_same(struct crew *crew, const char *what, const char *text,
                              clmath_error *err);
