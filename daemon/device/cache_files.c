#include "daemon/device/cache_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

enum { MOST_BYTES = 128 << 20 }; /* in a folder */

void cache_walk(const char *folder, void (*visit)(const FTSENT *entry, void *context),
                void *context) {
    FTS *tree = fts_open((char *[]){ (char *)folder, NULL },
                         FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!tree)
        return;
    for (const FTSENT *entry; (entry = fts_read(tree));)
        if (entry->fts_level > 0 && entry->fts_info != FTS_D)
            visit(entry, context);
    fts_close(tree);
}

void *cache_read(const char *path, int flags, size_t *bytes) {
    CLMATH_CLEANUP(clmath_closep)
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW | flags);
    struct stat about;
    if (file < 0 || fstat(file, &about) < 0 || !S_ISREG(about.st_mode) ||
        about.st_size > MOST_BYTES)
        return NULL;
    *bytes = (size_t)about.st_size;
    CLMATH_CLEANUP(clmath_freep) void *data = malloc(*bytes + 1);
    return data && read(file, data, *bytes) == about.st_size ? CLMATH_TAKE(data) : NULL;
}

bool cache_write(const char *path, const void *data, size_t bytes) {
    char draft[PATH_MAX + 8];
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    CLMATH_CLEANUP(clmath_closep) const int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0)
        return false;
    errno = ENOSPC; /* which a short write does not say */
    if (write(file, data, bytes) == (ssize_t)bytes && rename(draft, path) == 0)
        return true;
    const int cause = errno;
    unlink(draft);
    errno = cause;
    return false;
}

struct stock {
    struct stocked {
        char *path;
        time_t used;
        off_t bytes;
    } * files;
    size_t count, room;
    off_t bytes;
};

static void take_stock(const FTSENT *entry, void *context) {
    struct stock *stock = context;
    if (entry->fts_info != FTS_F)
        return;
    if (stock->count == stock->room) {
        struct stocked *grown = reallocarray(stock->files, 2 * stock->room + 64, sizeof *grown);
        if (!grown)
            return;
        stock->files = grown;
        stock->room = 2 * stock->room + 64;
    }
    const struct stat *about = entry->fts_statp;
    stock->files[stock->count++] =
        (struct stocked){ strdup(entry->fts_path), MAX(about->st_atime, about->st_mtime),
                          about->st_size };
    stock->bytes += about->st_size;
}

static int by_use(const void *a, const void *b) {
    const struct stocked *first = a, *second = b;
    return (first->used > second->used) - (first->used < second->used);
}

void cache_trim(const char *folder) {
    struct stock stock = { 0 };
    cache_walk(folder, take_stock, &stock);
    if (!stock.files)
        return;
    if (stock.bytes > MOST_BYTES)
        qsort(stock.files, stock.count, sizeof *stock.files, by_use);
    for (size_t i = 0; i < stock.count; i++) {
        const struct stocked *file = &stock.files[i];
        if (stock.bytes > MOST_BYTES && file->path && unlink(file->path) == 0)
            stock.bytes -= file->bytes;
        free(file->path);
    }
    free(stock.files);
}
