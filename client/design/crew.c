#include "client/design/crew.h"

#include "client/common/clock.h"
#include "client/table/text.h"
#include "proto/cleanup.h"
#include "proto/error.h"
#include "proto/macros.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#define SECONDS_BETWEEN_WORDS 0.25

clmath_status crew_keep_up(struct crew *crew, clmath_error *err) {
    if (!crew || clmath_now() < crew->next_word)
        return CLMATH_OK;
    CLMATH_TRY(crew->broadcast(crew, "", 0, &(struct heard){ 0 }, err));
    crew->next_word = clmath_now() + SECONDS_BETWEEN_WORDS;
    return CLMATH_OK;
}

clmath_status crew_meet(struct crew *crew, clmath_error *err) {
    for (struct heard busy = { crew }; busy.data;)
        CLMATH_TRY(crew->broadcast(crew, NULL, 0, &busy, err));
    return CLMATH_OK;
}

static clmath_status fold(struct crew *crew, int64_t *value, bool adds, clmath_error *err) {
    const int64_t own = *value;
    for (int rank = 0; crew && rank < crew->size; rank++) {
        struct heard heard;
        CLMATH_TRY(crew_hear(crew, rank, &own, sizeof own, &heard, err));
        const int64_t theirs = *(const int64_t *)heard.data;
        *value = rank == 0 ? theirs : adds ? *value + theirs : MAX(*value, theirs);
    }
    return CLMATH_OK;
}

clmath_status crew_add(struct crew *crew, int64_t *value, clmath_error *err) {
    return fold(crew, value, true, err);
}

clmath_status crew_most(struct crew *crew, int64_t *value, clmath_error *err) {
    return fold(crew, value, false, err);
}

clmath_status crew_find_alike(struct crew *crew, const void *key, size_t size, struct share *out,
                              clmath_error *err) {
    *out = (struct share){ .count = !crew };
    for (int rank = 0; crew && rank < crew->size; rank++) {
        struct heard heard;
        CLMATH_TRY(crew_hear(crew, rank, key, size, &heard, err));
        if (heard.size != size || memcmp(heard.data, key, size) != 0)
            continue;
        out->first = out->count++ == 0 ? rank : out->first;
        out->place += rank < crew->rank;
    }
    return CLMATH_OK;
}

struct identity {
    uint64_t path, contents;
};

/* Reading the file will tell if it cannot be opened. */
static clmath_status identify_file(const char *path, struct identity *out, clmath_error *err) {
    struct stat facts;
    const bool exists = stat(path, &facts) == 0;
    if (strcmp(path, "-") == 0 || (exists && !S_ISREG(facts.st_mode) && !S_ISDIR(facts.st_mode)))
        return clmath_fail(err, CLMATH_E_INVALID,
                           "several ranks cannot share '%s': --data has to be a file",
                           text_line(path).text);
    CLMATH_CLEANUP(clmath_freep) char *real = realpath(path, NULL);
    if (!real || !exists)
        return CLMATH_OK;
    CLMATH_CLEANUP(clmath_closep) const int fd = open(path, O_RDONLY | O_CLOEXEC);
    *out = (struct identity){ XXH3_64bits(real, strlen(real)), (uint64_t)facts.st_size };
    char end[1 << 16];
    for (int is_last = 0; is_last <= 1; is_last++) {
        const off_t offset = is_last ? MAX(facts.st_size - (off_t)sizeof end, 0) : 0;
        const ssize_t bytes = pread(fd, end, sizeof end, offset);
        out->contents = XXH3_64bits_withSeed(end, (size_t)MAX(bytes, 0), out->contents);
    }
    return CLMATH_OK;
}

clmath_status crew_share_file(struct crew *crew, const char *path, struct share *out,
                              uint64_t *digest, clmath_error *err) {
    struct identity identity = { 0 };
    if (crew && crew->size > 1)
        CLMATH_TRY(identify_file(path, &identity, err));
    *digest = identity.contents;
    return crew_find_alike(crew, &identity, sizeof identity, out, err);
}

clmath_status crew_check_shares(struct crew *crew, struct share share, uint64_t digest,
                                bool has_rows, clmath_error *err) {
    struct share copies, sharers;
    const uint64_t key[] = { digest, (uint64_t)share.first };
    CLMATH_TRY(crew_find_alike(crew, &digest, sizeof digest, &copies, err));
    CLMATH_TRY(crew_find_alike(crew, key, sizeof key, &sharers, err));
    if (sharers.first != share.first)
        return clmath_fail(err, CLMATH_E_DATA,
                           "rank %d reads other rows under this name; ranks that share a file need "
                           "the same contents, and the same options for reading them",
                           share.first);
    if (copies.first != share.first && has_rows)
        return clmath_fail(err, CLMATH_E_DATA,
                           "it is a copy of rank %d's file, whose rows would count twice; give all "
                           "ranks one path, or each a part of its own",
                           copies.first);
    return CLMATH_OK;
}

clmath_status crew_check_same(struct crew *crew, const char *what, const char *text,
                              clmath_error *err) {
    if (!crew)
        return CLMATH_OK;
    struct heard heard;
    CLMATH_TRY(crew_hear(crew, 0, text, strlen(text) + 1, &heard, err));
    const char *first = heard.data;
    size_t word = 0, at = 0;
    for (; text[at] && text[at] == first[at]; at++)
        word = strchr(",\n", text[at]) ? at + 1 : word;
    if (text[at] == first[at])
        return CLMATH_OK;
    return clmath_fail(err, CLMATH_E_SHAPE, "it has '%s' in %s, where rank 0 has '%s'",
                       text_excerpt(text + word).text, what, text_excerpt(first + word).text);
}
