#include "proto/excerpt.h"

#include "proto/macros.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <wctype.h>

enum { MAX_COMPARED_BYTES = 128 };

struct character text_first_character(const char *text) {
    wchar_t code;
    const size_t size = mbrtowc(&code, text, strnlen(text, MB_CUR_MAX), &(mbstate_t){ 0 });
    if (size == 0 || size > MB_CUR_MAX)
        return (struct character){ WEOF, 1 };
    return (struct character){ (wint_t)code, size };
}

static void escape(const char *text, char *out, size_t capacity) {
    const char *const limit = out + capacity - sizeof "\\xNN...";
    while (*text && out <= limit) {
        const struct character next = text_first_character(text);
        if (iswprint(next.code)) {
            out = mempcpy(out, text, next.size);
            text += next.size;
        } else {
            out += snprintf(out, sizeof "\\xNN", "\\x%02x", (unsigned char)*text++);
        }
    }
    snprintf(out, sizeof "...", "%s", *text ? "..." : "");
}

struct text_excerpt text_excerpt(const char *text) {
    struct text_excerpt out;
    escape(text, out.text, sizeof out.text);
    return out;
}

struct text_line text_line(const char *text) {
    struct text_line out;
    escape(text, out.text, sizeof out.text);
    return out;
}

/* Levenshtein's, by bytes and without regard to letter case. */
static size_t edit_distance(const char *a, const char *b) {
    const size_t rows = strnlen(a, MAX_COMPARED_BYTES), columns = strnlen(b, MAX_COMPARED_BYTES);
    size_t cost[MAX_COMPARED_BYTES + 1];
    for (size_t j = 0; j <= columns; j++)
        cost[j] = j;
    for (size_t i = 0; i < rows; i++) {
        size_t diagonal = cost[0]++;
        for (size_t j = 0; j < columns; j++) {
            const bool differ = tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]);
            const size_t replaced = diagonal + differ;
            diagonal = cost[j + 1];
            cost[j + 1] = MIN(replaced, MIN(cost[j], diagonal) + 1);
        }
    }
    return cost[columns];
}

void text_nearest_offer(struct text_nearest *nearest, const char *name) {
    const size_t distance = edit_distance(nearest->wanted, name);
    if (nearest->found && distance >= nearest->distance)
        return;
    nearest->found = true;
    nearest->distance = distance;
    nearest->name = text_excerpt(name);
}
