#pragma once

#include <stdbool.h>

/* Makes a private folder and those above it, unless they exist. If it fails, errno says why. */
bool folder_make(const char *path);
