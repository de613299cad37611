/* Files that may be lost or damaged at any time, and that other daemons use at the same time. */
#pragma once

#include "daemon/common.h"

#include <fts.h>

/* Calls `visit` for all that is below a folder, and for each folder there after its contents. It
 * follows no links. */
void cache_walk(const char *folder, void (*visit)(const FTSENT *entry, void *context),
                void *context);

/* The contents of a regular file, to be freed; or NULL. `flags` are further ones for open(). */
void *cache_read(const char *path, int flags, size_t *bytes);

/* Nobody sees a part of the file. If it fails, errno says why. */
bool cache_write(const char *path, const void *data, size_t bytes);

/* Removes the files that were used longest ago, until the rest is within the bound. */
void cache_trim(const char *folder);
