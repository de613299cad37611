#include "client/common/number.h"

#include "proto/macros.h"

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    MAX_DIGITS = 19,      /* any number of this many fits in 64 bits */
    MAX_EXPONENT = 99999, /* far beyond a double's, however many digits precede it */
    MAX_LENGTH = 1100,    /* more than any double takes when it is written out in full */
};

#define EXACT_INTEGERS ((uint64_t)1 << 53)
#define MINUS_SIGN "\u2212"

static const double exact_powers[] = { 1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22 };

static const struct {
    const char *word;
    enum number_kind kind;
    double value;
} words[] = {
    { "true", NUMBER_OK, 1 },
    { "false", NUMBER_OK, 0 },
    { "na", NUMBER_MISSING, 0 },
    { "n/a", NUMBER_MISSING, 0 },
    { "#n/a", NUMBER_MISSING, 0 },
    { "null", NUMBER_MISSING, 0 },
    { "none", NUMBER_MISSING, 0 },
    { "nan", NUMBER_NOT_FINITE, NAN },
    { "inf", NUMBER_NOT_FINITE, INFINITY },
    { "infinity", NUMBER_NOT_FINITE, INFINITY },
};

/* Excel saves FALSE and TRUE in its own language, and always in capitals. */
static const char *const truth_values[][2] = {
    { "FALSCH", "WAHR" },      { "FAUX", "VRAI" },    { "FALSO", "VERDADERO" }, { "FALSO", "VERO" },
    { "FALSO", "VERDADEIRO" }, { "ONWAAR", "WAAR" },  { "FALSKT", "SANT" },     { "USANN", "SANN" },
    { "EPÄTOSI", "TOSI" },     { "FAŁSZ", "PRAWDA" }, { "NEPRAVDA", "PRAVDA" }, { "HAMIS", "IGAZ" },
    { "YANLIŞ", "DOĞRU" },     { "ЛОЖЬ", "ИСТИНА" },
};

const char *const number_form_names[] = { "text", "a number", "TRUE or FALSE", "a percentage",
                                          "a date" };

struct scanner {
    const char *at, *end;
};

/* A number without its sign: digits times a power of ten. */
struct decimal {
    uint64_t digits; /* meaningless beyond MAX_DIGITS */
    int whole_count, fraction_count;
    int exponent;
    char mark;
    bool has_exponent;
};

static bool take(struct scanner *scanner, char one, char other) {
    if (scanner->at == scanner->end || (*scanner->at != one && *scanner->at != other))
        return false;
    scanner->at++;
    return true;
}

/* Yields whether the sign is a minus. */
static inline bool take_sign(struct scanner *scanner) {
    if (take(scanner, '-', '+'))
        return scanner->at[-1] == '-';
    const size_t size = strlen(MINUS_SIGN);
    if ((size_t)(scanner->end - scanner->at) < size || memcmp(scanner->at, MINUS_SIGN, size) != 0)
        return false;
    scanner->at += size;
    return true;
}

static int take_digits(struct scanner *scanner, uint64_t *digits) {
    const char *const first = scanner->at, *at = first;
    uint64_t value = *digits;
    for (; at < scanner->end && *at >= '0' && *at <= '9'; at++)
        value = 10 * value + (uint64_t)(*at - '0');
    *digits = value;
    scanner->at = at;
    return (int)(at - first);
}

static bool take_exponent(struct scanner *scanner, int *out) {
    const bool negative = take(scanner, '-', '+') && scanner->at[-1] == '-';
    uint64_t size = 0;
    const int count = take_digits(scanner, &size);
    *out = (negative ? -1 : 1) * (int)MIN(size, MAX_EXPONENT);
    return count > 0 && count <= MAX_DIGITS;
}

static bool scan_decimal(struct scanner scanner, struct decimal *out) {
    out->whole_count = take_digits(&scanner, &out->digits);
    if (take(&scanner, '.', ',')) {
        out->mark = scanner.at[-1];
        out->fraction_count = take_digits(&scanner, &out->digits);
    }
    out->has_exponent = take(&scanner, 'e', 'E');
    if (out->has_exponent && !take_exponent(&scanner, &out->exponent))
        return false;
    return out->whole_count + out->fraction_count > 0 && scanner.at == scanner.end;
}

static double convert_slowly(struct scanner text, const struct decimal *decimal) {
    char copy[MAX_LENGTH + 1];
    *(char *)mempcpy(copy, text.at, (size_t)(text.end - text.at)) = '\0';
    if (decimal->mark)
        copy[decimal->whole_count] = '.';
    return strtod(copy, NULL);
}

/* With 64 bits of precision, all 19 digits are exact. Rounding twice then errs only if the first
 * rounding lands halfway between two doubles, which the 11 bits that are cut off show. */
static bool convert_widely(uint64_t digits, int power, double *out) {
    if (LDBL_MANT_DIG != 64)
        return false;
    const long double scale = exact_powers[abs(power)];
    const long double wide = power < 0 ? digits / scale : digits * scale;
    *out = (double)wide;
    uint64_t significand;
    memcpy(&significand, &wide, sizeof significand);
    return (significand & 0x7ff) != 0x400;
}

/* Where the digits and the power of ten are both exact as doubles, one operation rounds correctly
 * (Clinger, 1990). That covers most data, at several times the speed of strtod. */
static enum number_kind convert(struct scanner text, const struct decimal *decimal, double *out) {
    const bool fits = decimal->whole_count + decimal->fraction_count <= MAX_DIGITS;
    const double digits = (double)decimal->digits;
    const bool is_integer = !decimal->mark && !decimal->has_exponent;
    if (fits && is_integer) {
        *out = digits;
        return (uint64_t)digits == decimal->digits ? NUMBER_OK : NUMBER_INEXACT;
    }
    const int power = decimal->exponent - decimal->fraction_count;
    const bool is_short = fits && abs(power) < (int)COUNT_OF(exact_powers);
    if (is_short && decimal->digits <= EXACT_INTEGERS)
        *out = power < 0 ? digits / exact_powers[-power] : digits * exact_powers[power];
    else if (!is_short || !convert_widely(decimal->digits, power, out))
        *out = convert_slowly(text, decimal);
    /* Of integers with one more digit, `digits` is right for those that fit in 64 bits. */
    if (is_integer && *out <= 0x1p64 && (uint64_t)fmod(*out, 0x1p64) != decimal->digits)
        return NUMBER_INEXACT;
    return isfinite(*out) ? NUMBER_OK : NUMBER_TOO_LARGE;
}

static enum number_kind parse_word(struct scanner text, bool has_sign, double *out) {
    const size_t length = (size_t)(text.end - text.at);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strlen(words[i].word) != length || strncasecmp(words[i].word, text.at, length) != 0)
            continue;
        *out = words[i].value;
        return has_sign && words[i].kind != NUMBER_NOT_FINITE ? NUMBER_TEXT : words[i].kind;
    }
    for (size_t i = 0; i < 2 * COUNT_OF(truth_values) && !has_sign; i++) {
        const char *word = truth_values[i / 2][i % 2];
        if (*word == *text.at && strlen(word) == length && memcmp(word, text.at, length) == 0) {
            *out = (double)(i % 2);
            return NUMBER_OK;
        }
    }
    return NUMBER_TEXT;
}

enum number_kind number_parse(const char *text, size_t length, struct number *out) {
    *out = (struct number){ 0 };
    if (length == 0 || length > MAX_LENGTH)
        return length == 0 ? NUMBER_EMPTY : NUMBER_TEXT;
    struct scanner rest = { text, text + length };
    const bool negative = take_sign(&rest);
    struct decimal decimal = { 0 };
    if (!scan_decimal(rest, &decimal)) {
        const enum number_kind kind = parse_word(rest, rest.at != text, &out->value);
        out->value = negative ? -out->value : out->value;
        out->form = kind == NUMBER_OK ? FORM_LOGICAL : FORM_TEXT;
        return kind;
    }

    const enum number_kind kind = convert(rest, &decimal, &out->value);
    out->value = copysign(out->value, 0.5 - negative);
    out->form = FORM_PLAIN;
    out->mark = decimal.mark;
    out->may_be_grouped = decimal.fraction_count == 3 && !decimal.has_exponent &&
                          decimal.whole_count >= 1 && decimal.whole_count <= 3 && *rest.at != '0';
    return kind;
}

/* pandas adds midnight to a date. Any other time leaves the unit and the zone open. */
static bool parse_date(const char *text, struct number *out) {
    struct tm date = { 0 };
    const char *rest =
        strspn(text, "0123456789-") == 10 && text[4] == '-' ? strptime(text, "%F", &date) : NULL;
    if (rest != text + 10 ||
        (*rest && (!strchr(" T", *rest) || rest[1 + strspn(rest + 1, "0:.Z")])))
        return false;
    const int day = date.tm_mday;
    *out = (struct number){ (double)timegm(&date) / (24 * 60 * 60), FORM_DATE };
    return date.tm_mday == day;
}

/* The size of the space or apostrophe at `text`, or else 0. */
static size_t space_size(const char *text) {
    static const char *const spaces[] = { " ", "'", "\u00a0", "\u202f", "\u2019" };
    for (size_t i = 0; i < COUNT_OF(spaces); i++)
        if (*text == *spaces[i] && strncmp(text, spaces[i], strlen(spaces[i])) == 0)
            return strlen(spaces[i]);
    return 0;
}

/* Takes the separators out of 1,674,306.5 or India's 16,74,306, and yields their first byte. It
 * leaves a single point or comma, unless that is `thousands` or the other mark follows. */
static char ungroup(char *text, size_t length, char thousands) {
    struct scanner rest = { text, text + length };
    take_sign(&rest);
    const bool is_padded = *rest.at == '0';
    int digits = take_digits(&rest, &(uint64_t){ 0 }), groups = 0;
    const char sign = *rest.at;
    const size_t size = number_other_mark(sign) || sign == thousands ? 1 : space_size(rest.at);
    char *to = text + (rest.at - text);
    if (!sign || size == 0 || is_padded || digits < 1 || digits > 3)
        return '\0';
    const char *const first = rest.at;
    for (; strncmp(rest.at, first, size) == 0 &&
           (!groups || digits == 3 || (digits == 2 && sign == ','));
         groups++) {
        rest.at += size;
        digits = take_digits(&rest, &(uint64_t){ 0 });
    }
    const bool is_clear = groups > 1 || !number_other_mark(sign) || sign == thousands || *rest.at;
    if (digits != 3 || !is_clear ||
        (*rest.at && (!number_other_mark(*rest.at) || *rest.at == sign)))
        return '\0';
    for (const char *at = first; at <= rest.end; at++)
        if (at >= rest.at || (*at >= '0' && *at <= '9'))
            *to++ = *at;
    return sign;
}

enum number_kind number_parse_formatted(const char *text, size_t length, char thousands,
                                        struct number *out) {
    char plain[64] = "";
    if (length + sizeof "e-2" > sizeof plain)
        return NUMBER_TEXT;
    if (parse_date(text, out))
        return NUMBER_OK;
    const bool is_percent = text[length - 1] == '%';
    length -= is_percent;
    for (size_t size = 1; is_percent && size <= MIN(length, 3); size++)
        length -= space_size(text + length - size) == size ? size : 0;
    memcpy(plain, text, length);
    const char sign = ungroup(plain, length, thousands);
    length = strlen(plain);
    enum number_kind kind = number_parse(plain, length, out);
    if (is_percent) {
        /* Dividing by 100 would round twice. */
        struct number share;
        memcpy(plain + length, "e-2", sizeof "e-2");
        kind = out->form == FORM_PLAIN ? number_parse(plain, strlen(plain), &share) : NUMBER_TEXT;
        out->value = kind == NUMBER_OK ? share.value : 0;
    }
    out->form = kind == NUMBER_TEXT ? FORM_TEXT : is_percent ? FORM_PERCENT : FORM_PLAIN;
    out->thousands = sign;
    out->mark = number_other_mark(sign) ? number_other_mark(sign) : out->mark;
    out->may_be_grouped &= !sign;
    return kind;
}

const char *number_complaint(enum number_kind kind) {
    static const char *const complaints[] = {
        [NUMBER_EMPTY] = "is a missing value",
        [NUMBER_MISSING] = "is a missing value",
        [NUMBER_NOT_FINITE] = "is not a finite number",
        [NUMBER_TOO_LARGE] = "is too large for a double",
        [NUMBER_INEXACT] = "is an integer that a double cannot hold exactly",
    };
    return kind == NUMBER_OK || kind == NUMBER_TEXT ? "is not a number" : complaints[kind];
}

struct number_text number_format(double value) {
    if (isnan(value))
        return (struct number_text){ "NaN" };
    if (isinf(value))
        return value < 0 ? (struct number_text){ "-Inf" } : (struct number_text){ "Inf" };
    struct number_text out;
    for (int digits = 15; digits <= 17; digits++) {
        const int length = snprintf(out.text, sizeof out.text, "%.*g", digits, value);
        struct number back;
        if (digits < 17 && number_parse(out.text, (size_t)length, &back) == NUMBER_OK &&
            back.value == value)
            break;
    }
    return out;
}
