#pragma once // TUNE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static inline const char *tune_text(const char *name) {
    static _Thread_local char value[256];
    char key[64];
    const char *path = getenv("TUNE_FILE"), *found = NULL;
    FILE *file = path ? fopen(path, "r") : NULL;
    while (file && !found && fscanf(file, "%63s %255[^\n]", key, value) == 2)
        if (strcmp(key, name) == 0)
            found = value;
    if (file)
        fclose(file);
    return found;
}
static inline int tune(const char *name, int otherwise) {
    const char *text = tune_text(name);
    return text ? atoi(text) : otherwise;
}
