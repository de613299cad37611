/* The words and signs of a stored program or a definition, and messages that point at one. */
#pragma once

#include <clmath/types.h>
#include <stdbool.h>
#include <stddef.h>

/* The kind of any other character is its first byte, such as '+'. Every line ending is '\n'. */
enum {
    LEXEME_END = 0,
    LEXEME_NAME = 256, /* bare or in backquotes */
    LEXEME_NUMBER,     /* any word that starts as a number does */
    LEXEME_PAIR,       /* a sign of two characters */
};

struct lexeme {
    int kind;
    const char *start, *end;
    const char *line_start;
    size_t line; /* from 1 */
};

/* These pass over spaces and comments. */
struct lexeme lexeme_first(const char *text);
struct lexeme lexeme_after(struct lexeme lexeme);

bool lexeme_is(struct lexeme lexeme, const char *word);

__attribute__((format(printf, 4, 5))) void lexeme_describe(struct lexeme lexeme, clmath_error *err,
                                                           clmath_status code, const char *format,
                                                           ...);

/* These say what is wrong at the lexeme, and yield the status. */
#define lexeme_fail(lexeme, err, ...)                                                              \
    (lexeme_describe(lexeme, err, CLMATH_E_INVALID, __VA_ARGS__), CLMATH_E_INVALID)
#define lexeme_past_limit(lexeme, err, ...)                                                        \
    (lexeme_describe(lexeme, err, CLMATH_E_LIMIT, __VA_ARGS__), CLMATH_E_LIMIT)
