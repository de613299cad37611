#include "proto/memory.h"
#include "proto/syntax.h"
#include "tests/unit/suites.h"

#include <stdio.h>

static void print_expression(FILE *out, const char *label, struct expression expression) {
    for (size_t i = 0; i < expression.count; i++) {
        const struct item *item = &expression.items[i];
        fputs(i == 0 ? label : " ", out);
        if (item->kind == ITEM_NUMBER)
            fprintf(out, "%g", item->number);
        else
            fputs(item->kind == ITEM_LIST ? "list" : item->name, out);
        if (item->kind == ITEM_CALL || item->count == 1)
            fprintf(out, "/%d", item->count);
    }
}

/* The statements with their items in postfix order, or else the message. */
static char *reading_of(const char *text) {
    static const char *const types[] = { "real ", "vector ", "matrix ", "int " };
    CLMATH_CLEANUP(syntax_freep) struct syntax *syntax = NULL;
    clmath_error err;
    if (syntax_parse(text, &syntax, &err) != CLMATH_OK)
        return strdup(err.message);
    char *reading;
    size_t length;
    FILE *out = open_memstream(&reading, &length);
    for (size_t i = 0; i < syntax->count; i++) {
        const struct statement *it = &syntax->statements[i];
        fprintf(out, "%s%s%s%s", i > 0 ? "; " : "", it->is_data ? "data " : "",
                it->kind == STATEMENT_DECLARATION ? types[it->type] : "", it->name ? it->name : "");
        fputs(it->kind == STATEMENT_FUNCTION ? " of" : "", out);
        print_expression(out, " ", it->arguments);
        print_expression(out, " from ", it->lower);
        print_expression(out, " to ", it->upper);
        print_expression(out, it->name ? " is " : "", it->value);
    }
    fclose(out);
    return reading;
}

static const char *const readings[][2] = {
    { "a - b - c * d / e .* f", "a b - c d * e / f .* -" },
    { "a || b && c == d < e + f", "a b c d e f + < == && ||" },
    { "a + b >= c != d && e || f", "a b + c >= d != e && f ||" },
    { "-a^b^-c' * !+d", "a b c '/1 -/1 ^ ^ -/1 d +/1 !/1 *" },
    { "a ? b ? c : d : e || f ? g : h", "a b c d ?: e f || g h ?: ?:" },
    { "z = a\n  ? b # why\n\n  : c\nd", "z is a b c ?:; d" },
    { "z =\n a &&\n b ?\n c :\n d", "z is a b && c d ?:" },
    { "f(y | a, pi()) + g(a || b)", "y a pi/0 f/3 a b || g/1 +" },
    { "f(y | a) = y*a; g() = 1", "f of y a is y a *; g of is 1" },
    { "a == 1", "a 1 ==" },
    { "2.*x + .5 + 1e-3 + 1.", "2 x .* 0.5 + 0.001 + 1 +" },
    { "real<lower=0, upper=2*pi()> a, b", "real a from 0 to 2 pi/0 *; real b from 0 to 2 pi/0 *" },
    { "data int<upper=(1>0),lower=-1>n", "data int n from 1 -/1 to 1 0 >" },
    { "vector<lower=0>[3] v", "vector v from 0" },
    { "real z = 1, w", "real z is 1; real w" },
    { "data = int * real", "data is int real *" },
    { "\xef\xbb\xbf// a\r\n`a b` = [1, 2]\r\n\r\nc;;", "a b is list; c" },
    { "", "" },
};

START_TEST(a_text_is_read_with_stans_precedence) {
    CLMATH_CLEANUP(clmath_freep) char *reading = reading_of(readings[_i][0]);
    ck_assert_str_eq(reading, readings[_i][1]);
}
END_TEST

static const char *const mistakes[][3] = {
    { "a ? b", "line 1, at its end", "':'" },
    { "a\r\n+ b", "line 2, character 1", "continue" },
    { "a & b", "character 3", "operator" },
    { "f(a, 1) = a", "character 6", "name" },
    { "a + b = 1", "character 7", "before '='" },
    { "data tau", "character 6", "type" },
    { "data real", "at its end", "column's name" },
    { "real<offset=1> a", "character 6", "lower" },
    { "real<lower=0, lower=1> a", "character 15", "already" },
    { "real<lower=0 a", "character 14", "'>'" },
    { "0x10", "character 1", "not a number" },
    { "1e", "character 1", "not a number" },
    { "1.2.3", "character 1", "not a number" },
    { "9007199254740993", "character 1", "exactly" },
    { "18446744073709551615", "character 1", "exactly" },
};

START_TEST(a_mistake_is_pointed_at) {
    CLMATH_CLEANUP(clmath_freep) char *message = reading_of(mistakes[_i][0]);
    ck_assert_msg(strstr(message, mistakes[_i][1]) && strstr(message, mistakes[_i][2]), "%s",
                  message);
}
END_TEST

static const char *const repeats[][2] = {
    { "(", "64 deep" },  { "-", "64 deep" },    { "a^", "64 deep" }, { "a?", "64 deep" },
    { "f(", "64 deep" }, { "a+", "65536" },     { "a;", "65536" },   { "a?a:", "65536" },
    { "[];", "65536" },  { "int a;", "65536" },
};

START_TEST(whatever_repeats_meets_a_limit) {
    enum { TIMES = 100000 };
    CLMATH_CLEANUP(clmath_freep) char *text = malloc(TIMES * strlen(repeats[_i][0]) + 1);
    char *end = text;
    for (int i = 0; i < TIMES; i++)
        end = stpcpy(end, repeats[_i][0]);
    CLMATH_CLEANUP(clmath_freep) char *message = reading_of(text);
    ck_assert_msg(strstr(message, repeats[_i][1]), "%.200s", message);
}
END_TEST

void add_syntax_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_text_is_read_with_stans_precedence, 0, COUNT_OF(readings));
    tcase_add_loop_test(tests, a_mistake_is_pointed_at, 0, COUNT_OF(mistakes));
    tcase_add_loop_test(tests, whatever_repeats_meets_a_limit, 0, COUNT_OF(repeats));
}
