#include "tests/fuzz/scene.h"

#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* It takes only what the command line would let through. */
static void take_option(struct scene *scene, char letter, const char *value) {
    struct model_spec *spec = &scene->spec;
    struct table_options *table = &spec->table;
    if (letter == 'c' && table->column_count < SCENE_MAX_ITEMS)
        scene->columns[table->column_count++] = value;
    else if (letter == 'l' && spec->level_count < SCENE_MAX_ITEMS)
        scene->levels[spec->level_count++] = value;
    else if (letter == 'k')
        table->key = value;
    else if (letter == 's' && !strchr("\"\r", *value))
        table->separator = *value;
    else if (letter == 'd')
        table->decimal_mark = *value == ',' ? ',' : '.';
    else if (letter == 'g' && strchr(",.'_", *value))
        table->thousands = *value;
    else if (letter == 'e')
        table->encoding = *value == 'w' ? "windows-1252" : "utf-16";
    else if (letter == 'i')
        table->drop_incomplete = true;
    else if (letter == 'h')
        table->header_line = *value & 7 ? *value & 7 : TABLE_NO_HEADER;
    else if (letter == 'f')
        spec->family = value;
    else if (letter == 't')
        spec->trials = value;
    else if (letter == 'w')
        spec->weights = value;
}

void scene_open(struct scene *scene, const uint8_t *data, size_t size) {
    const uint8_t *ending = memchr(data, '\n', size);
    const size_t length = ending ? (size_t)(ending - data) : size, start = length + !!ending;
    *scene = (struct scene){ .spec = { .family = "normal_id",
                                       .data = scene->path,
                                       .levels = scene->levels,
                                       .table.columns = scene->columns },
                             .contents = (const char *)data + start,
                             .size = size - start,
                             .line = fuzz_text(data, length),
                             .fd = memfd_create("scene", MFD_CLOEXEC) };
    char *rest = scene->line, *options = strsep(&rest, "\t");
    scene->spec.formula = rest ? strsep(&rest, "\t") : "y ~ .";
    clmath_names *later = &scene->spec.parameter_formulas;
    later->items = scene->formulas;
    while (rest && later->count < SCENE_MAX_ITEMS)
        scene->formulas[later->count++] = strsep(&rest, "\t");
    for (const char *word; (word = strsep(&options, " "));)
        if (strlen(word) > 1)
            take_option(scene, word[0], word + 1);
    snprintf(scene->path, sizeof scene->path, "/dev/fd/%d", scene->fd);
    scene_rewrite(scene, scene->contents, scene->size);
}

void scene_close(struct scene *scene) {
    close(scene->fd);
    free(scene->line);
}

void scene_rewrite(const struct scene *scene, const char *bytes, size_t size) {
    REQUIRE(ftruncate(scene->fd, 0) == 0 && pwrite(scene->fd, bytes, size, 0) == (ssize_t)size);
}
