#include "client/common/text.h"

#include "proto/macros.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

int text_width(const char *text) {
    int width = 0;
    while (*text) {
        const struct character next = text_first_character(text);
        width += MAX(wcwidth((wchar_t)next.code), 0);
        text += next.size;
    }
    return width;
}

struct text_line text_shortened(const char *text, int cells) {
    struct text_line line = text_line(text);
    if (text_width(line.text) <= cells)
        return line;
    wchar_t wide[sizeof line.text];
    size_t head = 0, tail = mbstowcs(wide, line.text, COUNT_OF(wide));
    cells -= (int)strlen("...");
    for (int used = wcwidth(wide[0]); used <= cells / 2; used += wcwidth(wide[head]))
        head++;
    cells -= wcswidth(wide, head);
    while ((cells -= wcwidth(wide[tail - 1])) >= 0)
        tail--;
    wide[head] = L'\0';
    char *end = line.text + wcstombs(line.text, wide, sizeof line.text);
    end = stpcpy(end, "...");
    wcstombs(end, wide + tail, (size_t)(line.text + sizeof line.text - end));
    return line;
}

bool text_is_utf8(const char *text) {
    return mbstowcs(NULL, text, 0) != (size_t)-1;
}

bool text_equal_in_any_case(const char *a, const char *b) {
    while (*a && *b) {
        const struct character x = text_first_character(a), y = text_first_character(b);
        if (x.code == WEOF ? *a != *b : towlower(x.code) != towlower(y.code))
            return false;
        a += x.size;
        b += y.size;
    }
    return *a == *b;
}

bool text_ends_with(const char *path, const char *ending) {
    const size_t length = strlen(path), tail = strlen(ending);
    return length >= tail && strcasecmp(path + length - tail, ending) == 0;
}
