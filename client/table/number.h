/* One number as text, in both directions, without the loss of a bit. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum number_kind {
    NUMBER_OK,
    NUMBER_EMPTY,
    NUMBER_MISSING,    /* NA and its like */
    NUMBER_NOT_FINITE, /* NaN or an infinity */
    NUMBER_TOO_LARGE,
    NUMBER_INEXACT, /* a 64-bit integer that a double would round */
    NUMBER_TEXT,
};

struct number {
    double value;
    char mark;           /* the decimal mark that was used: '.', ',' or none */
    bool may_be_grouped; /* as in 1,234 or 1.234, where the mark could separate thousands */
};

/* Reads a decimal number with either mark, or TRUE or FALSE. */
enum number_kind number_parse(const char *text, size_t length, struct number *out);

/* What is wrong, to follow the quoted text in a message: "is not a number". */
const char *number_complaint(enum number_kind kind);

/* The fewest digits, from 15 up, that read back as the same double; else NaN, Inf or -Inf. */
struct number_text {
    char text[32];
};
struct number_text number_format(double value);
