/* CSV, .npy, JSON and Matrix Market, as clmath-ctl upload reads them. The input is a scene. What is
 * accepted has finite values for its whole shape, and text has the same ones as Windows would save
 * it. */
#include "client/table/table.h"
#include "proto/array.h"
#include "proto/memory.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scene.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

static uint64_t digest_of_sparse(const clmath_sparse *sparse) {
    const int32_t *starts = sparse->starts.data, *rows = sparse->indices.data;
    const double *values = sparse->values.data;
    REQUIRE(starts[0] == 0 && starts[sparse->columns] == sparse->indices.shape[0]);
    uint64_t digest = 1 + (uint64_t)sparse->rows;
    for (int64_t at = 0, column = 0; at < sparse->indices.shape[0]; at++) {
        while (starts[column + 1] <= at)
            column++;
        const double entry[] = { rows[at], (double)column, values ? values[at] : 1 };
        REQUIRE(rows[at] >= 0 && rows[at] < sparse->rows && isfinite(entry[2]));
        digest = XXH3_64bits_withSeed(entry, sizeof entry, digest);
    }
    return digest;
}

/* A digest of the values, or 0 if the file is refused. */
static uint64_t read_all(const struct model_spec *spec) {
    CLMATH_CLEANUP(table_clear) struct table table = { 0 };
    clmath_error err = { 0 };
    if (!fuzz_is_accepted(table_open(&table, spec->data, &spec->table, &err), &err))
        return 0;
    if (table_is_sparse(&table))
        return digest_of_sparse(&table.sparse);
    const clmath_array *whole = &table.shape;
    uint64_t digest = 1 + (uint64_t)clmath_array_columns(whole);
    int64_t rows = 0;
    while (table_has_more(&table)) {
        clmath_array block;
        if (!fuzz_is_accepted(table_next(&table, &block, &err), &err))
            return 0;
        REQUIRE(clmath_array_columns(&block) == clmath_array_columns(whole));
        for (size_t i = 0; i < clmath_array_bytes(&block) / sizeof(double); i++)
            REQUIRE(isfinite(((const double *)block.data)[i]));
        digest = XXH3_64bits_withSeed(block.data, clmath_array_bytes(&block), digest);
        rows += clmath_array_rows(&block);
    }
    REQUIRE(rows == clmath_array_rows(whole));
    return digest;
}

static bool is_unix_text(const struct scene *scene) {
    return !scene->spec.table.encoding && scene->contents[0] != '\x1f' &&
           (unsigned char)scene->contents[0] < 0x80 && !memchr(scene->contents, '\r', scene->size);
}

static void save_as_windows_does(const struct scene *scene) {
    CLMATH_CLEANUP(clmath_freep) char *text = malloc(2 * scene->size + sizeof "\ufeff");
    REQUIRE(text);
    char *end = stpcpy(text, "\ufeff");
    for (size_t i = 0; i < scene->size; i++) {
        if (scene->contents[i] == '\n')
            *end++ = '\r';
        *end++ = scene->contents[i];
    }
    scene_rewrite(scene, text, (size_t)(end - text));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLMATH_CLEANUP(scene_close) struct scene scene;
    scene_open(&scene, data, size);
    const uint64_t digest = read_all(&scene.spec);
    if (digest && is_unix_text(&scene)) {
        save_as_windows_does(&scene);
        REQUIRE(read_all(&scene.spec) == digest);
    }
    return 0;
}
