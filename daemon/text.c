#include "daemon/text.h"

#include "daemon/common.h"

#include <wchar.h>
#include <wctype.h>

enum { LAST_CODE_POINT = 0x10ffff };

static size_t prefix_without(int (*is_refused)(wint_t), const char *bytes, size_t length) {
    size_t done = 0;
    while (done < length) {
        wchar_t character;
        const size_t size = mbrtowc(&character, bytes + done, length - done, &(mbstate_t){ 0 });
        if (size > length - done || character > LAST_CODE_POINT || is_refused((wint_t)character))
            break;
        done += size;
    }
    return done;
}

static int is_nul(wint_t character) {
    return character == 0;
}

size_t text_valid_prefix(const char *bytes, size_t length) {
    return prefix_without(is_nul, bytes, length);
}

bool text_is_printable(const char *bytes, size_t length) {
    return prefix_without(iswcntrl, bytes, length) == length;
}

void text_make_printable(char *text) {
    const char *end = text + strlen(text);
    while ((text += prefix_without(iswcntrl, text, (size_t)(end - text))) < end)
        *text = '?';
}

struct quoted quoted(const msgpack_object *string) {
    struct quoted out = { "" };
    for (size_t i = 0; i < MIN(string->via.str.size, sizeof out.text - 1); i++)
        out.text[i] = (char)(string->via.str.ptr[i] ? string->via.str.ptr[i] : '?');
    return out;
}
