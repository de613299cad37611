/* Users' text in messages. Characters are those of LC_CTYPE, which programs set to C.UTF-8. */
#pragma once

#include <stdbool.h>
#include <string.h>
#include <wchar.h>

struct character {
    wint_t code; /* WEOF for a byte that starts no character */
    size_t size;
};
struct character text_first_character(const char *text);

static inline bool text_starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* The words end with NULL. */
static inline bool text_is_among(const char *text, const char *const *words) {
    while (*words && (**words != *text || strcmp(*words, text) != 0))
        words++;
    return *words;
}

static inline const char *text_plural(size_t count) {
    return count == 1 ? "" : "s";
}

/* Text that is safe on one line of a terminal: whatever does not print is written as \xNN, and
 * what does not fit ends in "...". Use these as text_excerpt(cell).text. */
struct text_excerpt {
    char text[72];
};
struct text_excerpt text_excerpt(const char *text);

struct text_line {
    char text[1024];
};
struct text_line text_line(const char *text);

/* Finds the name that was probably meant, among names that come one at a time. Set `wanted`, and
 * zero the rest. */
struct text_nearest {
    const char *wanted;
    bool found;
    size_t distance;
    struct text_excerpt name;
};
void text_nearest_offer(struct text_nearest *nearest, const char *name);
