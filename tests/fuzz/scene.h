/* An input as a command's options and its file. The first line has the options, between spaces,
 * each as a letter and a value:
 *
 *     c  a column     s  the separator   h  the header's line, or 0 for none   t  trials
 *     k  the key      d  decimal mark    f  the family      l  a level         w  weights
 *     g  thousands    e  encoding, w or u  i  drop incomplete rows, whatever the value
 *
 * Formulas may follow them, each after a tab. The rest is the file. */
#pragma once

#include "client/cli/model_spec.h"

enum { SCENE_MAX_ITEMS = 16 };

struct scene {
    struct model_spec spec; /* its `data` is the file's path */
    const char *contents;
    size_t size;

    char *line, path[32];
    const char *columns[SCENE_MAX_ITEMS], *levels[SCENE_MAX_ITEMS], *formulas[SCENE_MAX_ITEMS];
    int fd;
};

void scene_open(struct scene *scene, const uint8_t *data, size_t size);
void scene_close(struct scene *scene);

/* Puts other bytes at the path. */
void scene_rewrite(const struct scene *scene, const char *bytes, size_t size);
