#include "proto/lexer.h"

#include "proto/error.h"
#include "proto/excerpt.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define DIGITS "0123456789"
#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

static bool is_one_of(char byte, const char *set) {
    return byte && strchr(set, byte);
}

static const char *end_of_line(const char *at) {
    return at + strcspn(at, "\r\n");
}

/* It takes in all of "1.2.3" or "2x", so that the complaint is about the whole. */
static const char *end_of_number(const char *at) {
    for (at++;; at++) {
        const bool is_exponent_sign = is_one_of(*at, "+-") && is_one_of(at[-1], "eE");
        if (text_starts_with(at, ".*") || !(is_one_of(*at, WORD ".") || is_exponent_sign))
            return at;
    }
}

static int scan(const char *at, const char **end) {
    if (is_one_of(at[*at == '.'], DIGITS)) {
        *end = end_of_number(at);
        return LEXEME_NUMBER;
    }
    if (is_one_of(*at, WORD)) {
        *end = at + strspn(at, WORD);
        return LEXEME_NAME;
    }
    if (*at == '`') {
        const char *partner = at + 1 + strcspn(at + 1, "`\r\n");
        *end = partner + (*partner == '`');
        return *partner == '`' ? LEXEME_NAME : '`';
    }
    if (text_starts_with(at, "\r\n")) {
        *end = at + 2;
        return '\n';
    }
    if ((is_one_of(*at, "<>=!") && at[1] == '=') || (is_one_of(*at, "&|") && at[1] == *at) ||
        text_starts_with(at, ".*")) {
        *end = at + 2;
        return LEXEME_PAIR;
    }
    *end = at + (*at != '\0');
    return *at == '\r' ? '\n' : (unsigned char)*at;
}

struct lexeme lexeme_after(struct lexeme lexeme) {
    if (lexeme.kind == '\n') {
        lexeme.line++;
        lexeme.line_start = lexeme.end;
    }
    lexeme.start = lexeme.end + strspn(lexeme.end, " \t");
    if (*lexeme.start == '#' || text_starts_with(lexeme.start, "//"))
        lexeme.start = end_of_line(lexeme.start);
    lexeme.kind = scan(lexeme.start, &lexeme.end);
    return lexeme;
}

struct lexeme lexeme_first(const char *text) {
    if (text_starts_with(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    return lexeme_after((struct lexeme){ .kind = '\n', .end = text });
}

bool lexeme_is(struct lexeme lexeme, const char *word) {
    return *lexeme.start == *word && (size_t)(lexeme.end - lexeme.start) == strlen(word) &&
           text_starts_with(lexeme.start, word);
}

void lexeme_describe(struct lexeme lexeme, clmath_error *err, clmath_status code,
                     const char *format, ...) {
    char cause[sizeof err->message], rest[2 * sizeof(struct text_excerpt)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);

    size_t character = 1;
    for (const char *at = lexeme.line_start; at < lexeme.start; at++)
        character += (*at & 0xc0) != 0x80;
    snprintf(rest, sizeof rest, "%.*s", (int)(end_of_line(lexeme.start) - lexeme.start),
             lexeme.start);
    if (*rest)
        clmath_describe(err, code, "line %zu, character %zu, at \"%s\": %s", lexeme.line, character,
                        text_excerpt(rest).text, cause);
    else
        clmath_describe(err, code, "line %zu, at its end: %s", lexeme.line, cause);
}
