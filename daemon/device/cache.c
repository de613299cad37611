#include "daemon/device/cache.h"

#include "daemon/log.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>

/* ---- Files ----------------------------------------------------------------------------------- */

struct path {
    char text[PATH_MAX + 56];
};

enum { MOST_BYTES = 128 << 20 /* in a folder */, BLOCK_BYTES = 4096 /* which any file takes */ };

/* Calls `visit` for all that is below a folder, and for each folder there after its contents. It
 * follows no links. */
static void walk(const char *folder, void (*visit)(const FTSENT *entry, void *context),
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

/* The contents of a regular file, to be freed; or NULL. `flags` are further ones for open(). */
static void *read_file(const char *path, int flags, size_t *bytes) {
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

/* Nobody sees a part of the file. If it fails, errno says why. */
static bool write_file(const char *path, const void *data, size_t bytes) {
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

static void discard(const FTSENT *entry, void *unused) {
    remove(entry->fts_path);
}

static void remove_all(const char *path) {
    if (unlink(path) < 0 && errno == EISDIR) {
        walk(path, discard, NULL);
        rmdir(path);
    }
}

/* ---- The bound ------------------------------------------------------------------------------- */

/* PoCL has a folder for each program, within one for the first letters of its hash. */
enum { PROGRAM_LEVEL = 2 };

/* What is younger may be in the making, here or in another daemon. */
enum { SPARED_SECONDS = 60 };

struct stock {
    /* Each is a program's folder or a single file. Whoever uses one touches a file of it. */
    struct stocked {
        char *path;
        time_t used;
        off_t bytes;
    } * programs, pending;
    size_t count, room;
    off_t bytes;
};

static void take_stock(const FTSENT *entry, void *context) {
    struct stock *stock = context;
    if (entry->fts_info == FTS_NS)
        return;
    const struct stat *about = entry->fts_statp;
    const off_t bytes = roundup(MAX(about->st_size, 1), BLOCK_BYTES);
    stock->bytes += bytes;
    if (entry->fts_level < PROGRAM_LEVEL && entry->fts_info != FTS_F)
        return;
    stock->pending.bytes += bytes;
    stock->pending.used = MAX(stock->pending.used, about->st_mtime);
    if (entry->fts_level > PROGRAM_LEVEL)
        return;
    const struct stocked whole = stock->pending;
    stock->pending = (struct stocked){ 0 };
    if (stock->count == stock->room) {
        struct stocked *grown = reallocarray(stock->programs, 2 * stock->room + 64, sizeof *grown);
        if (!grown)
            return;
        stock->programs = grown;
        stock->room = 2 * stock->room + 64;
    }
    stock->programs[stock->count++] =
        (struct stocked){ strdup(entry->fts_path), whole.used, whole.bytes };
}

static int by_use(const void *a, const void *b) {
    const struct stocked *first = a, *second = b;
    return (first->used > second->used) - (first->used < second->used);
}

/* Removes the programs that were used longest ago, until the rest is within the bound. One that is
 * loaded needs no file: PoCL makes its machine code anew from what it has in memory. */
static void trim(const char *folder) {
    struct stock stock = { 0 };
    walk(folder, take_stock, &stock);
    if (!stock.programs)
        return;
    if (stock.bytes > MOST_BYTES)
        qsort(stock.programs, stock.count, sizeof *stock.programs, by_use);
    const time_t now = time(NULL);
    for (const struct stocked *it = stock.programs; it < stock.programs + stock.count; it++) {
        if (stock.bytes > MOST_BYTES && it->path && labs(now - it->used) > SPARED_SECONDS) {
            remove_all(it->path);
            stock.bytes -= it->bytes;
        }
        free(it->path);
    }
    free(stock.programs);
}

/* ---- PoCL's folder --------------------------------------------------------------------------- */

#define VARIABLE "POCL_CACHE_DIR"
#define SEAL ".seal"

enum { LONGEST_FOLDER = 700 /* PoCL's paths have 1,024 bytes */, LEAST_FREE_BYTES = 16 << 20 };

/* Reading a file for this is no use of it. */
static bool checksum(const char *path, XXH128_hash_t *out) {
    size_t bytes;
    CLMATH_CLEANUP(clmath_freep) void *data = read_file(path, O_NOATIME, &bytes);
    if (data)
        *out = XXH3_128bits(data, bytes);
    return data;
}

static struct path seal_of(const FTSENT *entry) {
    struct path out;
    snprintf(out.text, sizeof out.text, "%s" SEAL, entry->fts_path);
    return out;
}

/* The top of the folder has only PoCL's temporary files. */
static void seal(const FTSENT *entry, void *unused) {
    XXH128_hash_t sum;
    if (entry->fts_info == FTS_F && entry->fts_level > 1 && !strstr(entry->fts_name, SEAL) &&
        access(seal_of(entry).text, F_OK) < 0 && checksum(entry->fts_path, &sum))
        write_file(seal_of(entry).text, &sum, sizeof sum);
}

static bool matches_seal(const FTSENT *entry) {
    size_t bytes;
    XXH128_hash_t sum;
    CLMATH_CLEANUP(clmath_freep) void *sealed = read_file(seal_of(entry).text, 0, &bytes);
    return sealed && bytes == sizeof sum && checksum(entry->fts_path, &sum) &&
           memcmp(sealed, &sum, sizeof sum) == 0;
}

struct inspection {
    bool is_alone; /* or else what has no seal may be another daemon's work in progress */
    int failure;
};

static bool may_stay(const FTSENT *entry, bool is_alone) {
    const char *suffix = strstr(entry->fts_name, SEAL);
    if (suffix) {
        struct path sealed;
        snprintf(sealed.text, sizeof sealed.text, "%.*s",
                 (int)(entry->fts_pathlen - strlen(suffix)), entry->fts_path);
        return !is_alone || (strcmp(suffix, SEAL) == 0 && access(sealed.text, F_OK) == 0);
    }
    return access(seal_of(entry).text, F_OK) == 0 ? matches_seal(entry) : !is_alone;
}

static void inspect(const FTSENT *entry, void *context) {
    struct inspection *it = context;
    bool is_usable = true;
    if (entry->fts_info == FTS_DP) {
        if (!it->is_alone || rmdir(entry->fts_path) < 0)
            is_usable = access(entry->fts_path, R_OK | W_OK | X_OK) == 0;
    } else if (!may_stay(entry, it->is_alone)) {
        remove(seal_of(entry).text);
        is_usable = remove(entry->fts_path) == 0;
    }
    if (!is_usable && errno != ENOENT)
        it->failure = errno;
}

/* NULL if there is none. */
static const char *obstacle(const char *folder) {
    struct statvfs disk;
    if (strlen(folder) > LONGEST_FOLDER)
        return strerror(ENAMETOOLONG);
    struct path inside; /* which a file of that name lacks */
    snprintf(inside.text, sizeof inside.text, "%s/.", folder);
    if (!folder_make(folder) || access(inside.text, R_OK | W_OK) < 0 || statvfs(folder, &disk) < 0)
        return strerror(errno);
    if (disk.f_flag & ST_NOEXEC)
        return "programs may not run from there";
    if (disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize < LEAST_FREE_BYTES)
        return strerror(ENOSPC);
    return NULL;
}

static const char *take_over(struct cache *cache, const char *cache_dir) {
    if (!cache_dir[0])
        return "there is no home folder";
    snprintf(cache->of_pocl, sizeof cache->of_pocl, "%s/pocl", cache_dir);
    const char *trouble = obstacle(cache->of_pocl);
    if (trouble)
        return trouble;
    cache->lock = open(cache->of_pocl, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct inspection inspection = { .is_alone = flock(cache->lock, LOCK_EX | LOCK_NB) == 0 };
    if (!inspection.is_alone)
        flock(cache->lock, LOCK_SH);
    trim(cache->of_pocl);
    walk(cache->of_pocl, inspect, &inspection);
    flock(cache->lock, LOCK_SH);
    return inspection.failure ? strerror(inspection.failure) : NULL;
}

static bool make_temporary(struct cache *cache, const char *parent) {
    if (!parent || obstacle(parent))
        return false;
    snprintf(cache->of_pocl, sizeof cache->of_pocl, "%s/clmathd-XXXXXX", parent);
    return mkdtemp(cache->of_pocl);
}

void cache_open(struct cache *cache, const char *cache_dir) {
    *cache = (struct cache){ .lock = -1 };
    const char *chosen = getenv(VARIABLE);
    const bool is_chosen = chosen && *chosen;
    const char *trouble = is_chosen ? obstacle(chosen) : take_over(cache, cache_dir);
    if (trouble) {
        snprintf(cache->trouble, sizeof cache->trouble, "cannot use '%.200s': %s; see %s",
                 is_chosen ? chosen : cache->of_pocl, trouble,
                 is_chosen ? VARIABLE : "--cache-dir");
        cache->is_temporary =
            make_temporary(cache, getenv("TMPDIR")) || make_temporary(cache, P_tmpdir);
        if (!cache->is_temporary)
            cache->of_pocl[0] = '\0';
    }
    if (cache->of_pocl[0])
        setenv(VARIABLE, cache->of_pocl, true);
}

void cache_close(struct cache *cache) {
    cache_seal(cache);
    if (cache->is_temporary)
        remove_all(cache->of_pocl);
    clmath_closep(&cache->lock);
}

clmath_status cache_prepare(const struct cache *cache, clmath_error *err) {
    enum { LEAST_MEBIBYTES = 2 }; /* the preprocessed source takes about half of that */
    struct rlimit limit;
    if (cache->is_pocl && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
        limit.rlim_cur < (rlim_t)LEAST_MEBIBYTES << 20)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "PoCL cannot compile while clmathd's files are limited to %ju bytes; "
                           "start it with at least %d MiB (ulimit -f, or LimitFSIZE)",
                           (uintmax_t)limit.rlim_cur, LEAST_MEBIBYTES);
    if (cache->of_pocl[0])
        folder_make(cache->of_pocl);
    return CLMATH_OK;
}

void cache_seal(const struct cache *cache) {
    if (!cache->of_pocl[0])
        return;
    trim(cache->of_pocl);
    if (!cache->is_temporary)
        walk(cache->of_pocl, seal, NULL);
}

/* ---- Binaries -------------------------------------------------------------------------------- */

#define UNCACHED "compiled kernels will not outlast a restart: "

void cache_choose(struct cache *cache, bool is_pocl, const char *cache_dir) {
    cache->is_pocl = is_pocl;
    if (is_pocl && cache->trouble[0])
        log_line(LOG_WARNING, UNCACHED "%s", cache->trouble);
    if (!is_pocl && cache_dir[0])
        snprintf(cache->binaries, sizeof cache->binaries, "%s/kernels", cache_dir);
}

const char *cache_folder(const struct cache *cache) {
    if (!cache->is_pocl)
        return cache->binaries;
    return cache->trouble[0] ? "" : getenv(VARIABLE);
}

static struct path path_of(const struct cache *cache, XXH128_hash_t key) {
    struct path out;
    snprintf(out.text, sizeof out.text, "%s/%016" PRIx64 "%016" PRIx64, cache->binaries, key.high64,
             key.low64);
    return out;
}

static XXH128_hash_t checksum_of(XXH128_hash_t key, const struct binary *binary, size_t bytes) {
    digest_add(&key, binary->code, bytes);
    return key;
}

struct binary *cache_load(const struct cache *cache, XXH128_hash_t key, size_t *bytes) {
    if (!cache->binaries[0])
        return NULL;
    const struct path path = path_of(cache, key);
    CLMATH_CLEANUP(clmath_freep) struct binary *binary = read_file(path.text, 0, bytes);
    if (!binary || *bytes <= sizeof *binary)
        return NULL;
    *bytes -= sizeof *binary;
    if (!XXH128_isEqual(binary->checksum, checksum_of(key, binary, *bytes)))
        return NULL;
    utimensat(AT_FDCWD, path.text, NULL, 0);
    return CLMATH_TAKE(binary);
}

static void complain(struct cache *cache) {
    if (!atomic_flag_test_and_set(&cache->has_complained))
        log_line(LOG_WARNING, UNCACHED "cannot write in '%s': %s; see --cache-dir", cache->binaries,
                 strerror(errno));
}

bool cache_takes_binaries(struct cache *cache) {
    if (!cache->binaries[0])
        return false;
    const bool exists = folder_make(cache->binaries);
    if (!exists)
        complain(cache);
    return exists;
}

void cache_store(struct cache *cache, XXH128_hash_t key, struct binary *binary, size_t bytes) {
    binary->checksum = checksum_of(key, binary, bytes);
    if (!write_file(path_of(cache, key).text, binary, sizeof *binary + bytes))
        complain(cache);
    trim(cache->binaries);
}
