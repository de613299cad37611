/* The parser and the expansion into terms, without a file. */
#include "client/fit/formula/formula.h"
#include "proto/error.h"
#include "proto/macros.h"
#include "proto/memory.h"
#include "tests/fit/formula/suites.h"

#include <stdio.h>

/* A name stands for the column of its first letter, and the dot for `dot_width` columns from a. */
static clmath_status expand(const char *text, size_t dot_width, struct terms *terms,
                            clmath_error *err) {
    CLMATH_CLEANUP(formula_clear) struct formula formula;
    CLMATH_CLEANUP(clmath_freep) size_t *named = NULL;
    CLMATH_CLEANUP(clmath_freep) size_t *dot = NULL;
    CLMATH_TRY(formula_parse(text, &formula, err));
    CLMATH_TRY(ALLOCATE(named, formula.mention_count, err));
    CLMATH_TRY(ALLOCATE(dot, dot_width, err));
    for (size_t i = 0; i < formula.mention_count; i++)
        named[i] = (unsigned char)*formula.mentions[i].name;
    for (size_t i = 0; i < dot_width; i++)
        dot[i] = 'a' + i;
    return terms_expand(&formula, named, dot, dot_width, terms, err);
}

static clmath_error refusal_of(const char *text, size_t dot_width) {
    CLMATH_CLEANUP(terms_clear) struct terms terms = { 0 };
    clmath_error err;
    ck_assert_msg(expand(text, dot_width, &terms, &err) != CLMATH_OK, "accepted: %.80s", text);
    return err;
}

static const struct {
    const char *formula, *terms;
} expansions[] = {
    { "y ~ 1", "" },
    { "y~c+a+b+a", "c a b " },
    { "y ~ a:b + c", "c ab " },
    { "y ~ b + a:b + b:a", "b ba " },
    { "y ~ a*b*c", "a b c ab ac bc abc " },
    { "y ~ (a + b)*(c + d)", "a b c d ac ad bc bd " },
    { "y ~ (a + b):(a + b)", "a b ab " },
    { "y ~ a*b:c", "a bc abc " },
    { "y ~ a*b - a", "b ab " },
    { "y ~ -a + a + -b", "a " },
    { "y ~ a + (b - a)", "a b " },
    { "y ~ . - b", "a c " },
    { "y ~ c + .", "c a b " },
    { "y ~ .:.", "a b c ab ac bc " },
    { "y ~ a +\n\toffset(o) + (1 | g) + b", "a b " },
};

START_TEST(terms_come_by_degree_and_then_as_they_arise) {
    CLMATH_CLEANUP(terms_clear) struct terms terms = { 0 };
    clmath_error err;
    ck_assert_msg(expand(expansions[_i].formula, 3, &terms, &err) == CLMATH_OK, "%s", err.message);
    char text[100] = "", *at = text;
    for (const struct term *term = terms.items; term < terms.items + terms.count; term++) {
        for (size_t i = 0; i < term->degree; i++) {
            const struct atom *atom = dictionary_key(&terms.atoms, term->atoms[i]);
            *at++ = (char)atom->column;
        }
        *at++ = ' ';
    }
    ck_assert_str_eq(text, expansions[_i].terms);
}
END_TEST

static const struct {
    const char *formula;
    bool has_intercept;
} intercepts[] = {
    { "y ~ a", true },         { "y ~ 1 + a", true },       { "y ~ 0 + a", false },
    { "y ~ a - 1", false },    { "y ~ -1 + a", false },     { "y ~ a + -1", false },
    { "y ~ 0 + a + 1", true }, { "y ~ (0 + a | g)", true }, { "y ~ 0 + (1 | g)", false },
};

START_TEST(the_last_word_on_the_intercept_counts) {
    CLMATH_CLEANUP(formula_clear) struct formula formula;
    ck_assert_int_eq(formula_parse(intercepts[_i].formula, &formula, NULL), CLMATH_OK);
    ck_assert_int_eq(formula.has_intercept, intercepts[_i].has_intercept);
}
END_TEST

START_TEST(names_may_have_dots_accents_or_backquotes) {
    const char *const names[] = { "Sepal.Length", "größe", ".x_1", "a + (b|", "2`\\", "offset" };
    const char *text = "Sepal.Length ~ größe + .x_1 + `a + (b|`:`2\\`\\\\` + offset";
    CLMATH_CLEANUP(formula_clear) struct formula formula;
    ck_assert_int_eq(formula_parse(text, &formula, NULL), CLMATH_OK);
    ck_assert_uint_eq(formula.mention_count, COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        ck_assert_str_eq(formula.mentions[i].name, names[i]);
}
END_TEST

START_TEST(group_terms_keep_their_order_slopes_and_parts) {
    CLMATH_CLEANUP(formula_clear) struct formula formula;
    ck_assert_int_eq(formula_parse("y ~ (a - 1 | g) + (1 | h:factor(k))", &formula, NULL), 0);
    const struct group_term *groups = formula.groups;
    ck_assert_uint_eq(formula.group_count, 2);
    ck_assert_str_eq(groups[0].slope->name, "a");
    ck_assert_str_eq(groups[0].parts[0].name, "g");
    ck_assert_ptr_null(groups[1].slope);
    ck_assert_uint_eq(groups[1].part_count, 2);
    ck_assert(!groups[1].parts[0].is_factor && groups[1].parts[1].is_factor);
}
END_TEST

static const struct {
    const char *formula, *data;
} additions[] = {
    { "y | trials(10) + weights(`my w`) ~ a", "trials=10 weights=my w " },
    { "y | trunc(ub = u, -1.5e-3) + cens(c) ~ a", "upper=u lower=-0.0015 censored=c " },
    { "y|trunc(-Inf,Inf)+tau(.9)~a", "lower=-inf upper=inf tau=0.9 " },
    { "y | trunc(lb = - 2, ub = inf) + tau(`2`) ~ a", "lower=-2 upper=inf tau=2 " },
    { "y | se(s, sigma = FALSE) + cens(TRUE) ~ a", "se=s censored=1 " },
    { "y | se(sigma, TRUE) ~ a", "se=sigma and sigma" },
    { "y | se(sigma = T, x = 2) ~ a", "se=2 and sigma" },
};

START_TEST(terms_after_the_response_take_their_arguments_as_in_brms) {
    CLMATH_CLEANUP(formula_clear) struct formula formula;
    clmath_error err;
    ck_assert_msg(formula_parse(additions[_i].formula, &formula, &err) == CLMATH_OK, "%s",
                  err.message);
    char text[100] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    for (const struct addition *it = formula.additions;
         it < formula.additions + formula.addition_count; it++)
        if (it->column)
            fprintf(out, "%s=%s ", it->datum, it->column->name);
        else
            fprintf(out, "%s=%g ", it->datum, it->number);
    fputs(formula.with_sigma ? "and sigma" : "", out);
    fclose(out);
    ck_assert_str_eq(text, additions[_i].data);
}
END_TEST

static const struct {
    const char *formula, *place, *cause;
} refusals[] = {
    { "", "'>>>'", "the response" },
    { "~ a", ">>>~", "the response" },
    { "y", "y>>>'", "'~'" },
    { "y + z ~ a", ">>>+", "'~'" },
    { "y ~", "~>>>'", "the formula ends" },
    { "y ~ é + * b", "character 9 of 'y ~ é + >>>* b'", "expected a column" },
    { "y ~ a ~ b", ">>>~ b", "an operator" },
    { "y ~ (a + b", "b>>>'", "')'" },
    { "y ~ a + b)", ">>>)", "an operator" },
    { "y ~ body mass", ">>>mass", "backquotes" },
    { "y ~ 2020", ">>>2020", "backquotes" },
    { "y ~ \"a\"", ">>>\"", "backquotes" },
    { "y ~ `a", ">>>`a", "never closed" },
    { "y ~ ``", ">>>``", "a column" },
    { "y ~ a\x1b", ">>>\\x1b", "found '\\x1b'" },
    { "y ~ log(a)", ">>>log", "log() is not supported" },
    { "log(y) ~ a", ">>>log", "a column of their own" },
    { "y ~ I(a^2)", ">>>I", "I() is not supported" },
    { "y ~ as.factor(a)", ">>>as", "factor(column)" },
    { "y ~ factor(a, b)", ">>>,", "one column" },
    { "y ~ offset(log(t))", ">>>log", "log()" },
    { "y ~ offset(s) + offset(t)", ">>>offset(t)", "second offset" },
    { "y ~ a:offset(t)", ">>>offset", "outside other terms" },
    { "y ~ a - offset(t)", ">>>offset", "subtracted" },
    { "cbind(s, f) ~ a", ">>>cbind", "--trials" },
    { "Surv(t, e) ~ a", ">>>Surv", "cens(c)" },
    { "y | n ~ a", ">>>n", "such as trials(n)" },
    { "y | trials(n) + ~ a", ">>>~", "such as trials(n)" },
    { "y | trials(n) | weights(w) ~ a", ">>>| weights", "joined by +" },
    { "y | trials() ~ a", ">>>)", "a column" },
    { "y | trials(n ~ a", ">>>~", "')'" },
    { "y | trials(n, m) ~ a", ">>>m", "one value" },
    { "y | cens(1 - died) ~ a", ">>>1", "a column of their own" },
    { "y | cens(!died) ~ a", ">>>!", "a column" },
    { "y | cens(c, end) ~ a", ">>>end", "interval censoring" },
    { "y | cens(y2 = end, c) ~ a", ">>>y2", "interval censoring" },
    { "y | trunc(lower = 0) ~ a", ">>>lower", "lb and ub" },
    { "y | trunc(lb = 0, lb = 1) ~ a", ">>>lb = 1", "lb and ub" },
    { "y | trunc(lb = -a) ~ a", ">>>-a", "a column or a number" },
    { "y | trunc(lb = -) ~ a", ">>>-)", "a column or a number" },
    { "y | se(sqrt(v)) ~ a", ">>>sqrt", "sqrt() is not supported" },
    { "y | se(s, sigma = 2) ~ a", ">>>2", "TRUE or FALSE" },
    { "y | se(sigma = TRUE) ~ a", ">>>se", "lacks its column" },
    { "y | weights(w, scale = TRUE) ~ a", ">>>scale", "not supported" },
    { "y ~ (a + b)^2", ">>>^", "'^' is not supported" },
    { "y ~ a/b", ">>>/", "a + a:b" },
    { "y ~ b %in% a", ">>>%", "a:b" },
    { "y ~ (0 + a)", ">>>0", "stand alone" },
    { "y ~ (1 + a | g)", ">>>(1", "(1 | g) + (0 + a | g)" },
    { "y ~ (age | `my id`)", ">>>(age", "(1 | `my id`) + (0 + age | `my id`)" },
    { "y ~ (0 + a + b | g)", ">>>(0", "(0 + a | g) + (0 + b | g)" },
    { "y ~ (1 + a || g)", ">>>||", "'||' is not supported" },
    { "y ~ (0 | g)", ">>>(0", "empty" },
    { "y ~ (0 + factor(a) | g)", ">>>factor", "(1 | g:f)" },
    { "y ~ (0 + a:b | g)", ">>>:", "interaction as a slope" },
    { "y ~ (1 | g/h)", ">>>/", "(1 | g) + (1 | g:h)" },
    { "y ~ (1 | g + h)", ">>>+", "after the group" },
    { "y ~ a + 1 | g", ">>>|", "parentheses" },
    { "y ~ a:(1 | g)", ">>>(1", "outside other terms" },
    { "y ~ (1 | g)*a", ">>>*", "interaction" },
};

START_TEST(a_refusal_points_at_the_place_and_names_the_cause) {
    const clmath_error err = refusal_of(refusals[_i].formula, 1);
    assert_contains(err.message, refusals[_i].place);
    assert_contains(err.message, refusals[_i].cause);
}
END_TEST

static const struct {
    const char *repeated;
    int count;
    size_t dot_width;
    const char *cause;
} excesses[] = {
    { "(", 33, 1, "nested deeper than the limit of 32" },
    { "(", 100000, 1, "nested deeper than the limit of 32" },
    { "a+", 70000, 1, "longer than the limit of 128 KiB" },
    { "(1|g)+", 33, 1, "more group terms than the limit of 32" },
    { "a*b*c*d*e*f*g*h*i*", 1, 1, "more columns than the limit of 8" },
    { ".*", 3, 100, "more terms than the limit of 10000" },
    { ".+", 1, 10001, "more terms than the limit of 10000" },
    { ".+", 60000, 10000, "with repeats" },
};

START_TEST(a_formula_past_a_limit_is_refused_with_that_limit) {
    CLMATH_CLEANUP(clmath_freep) char *text = malloc(200000);
    char *at = stpcpy(text, "y ~ ");
    for (int i = 0; i < excesses[_i].count; i++)
        at = stpcpy(at, excesses[_i].repeated);
    stpcpy(at, "a");
    const clmath_error err = refusal_of(text, excesses[_i].dot_width);
    assert_contains(err.message, excesses[_i].cause);
}
END_TEST

START_TEST(the_deepest_nesting_fits_on_the_stack_of_sets) {
    char text[400], *at = stpcpy(text, "y ~ ");
    for (int i = 0; i < FORMULA_MAX_NESTING; i++)
        at = stpcpy(at, "a+a*a:(");
    at = stpcpy(at, "a+a*a:b");
    for (int i = 0; i < FORMULA_MAX_NESTING; i++)
        at = stpcpy(at, ")");
    CLMATH_CLEANUP(terms_clear) struct terms terms = { 0 };
    ck_assert_int_eq(expand(text, 1, &terms, NULL), CLMATH_OK);
    ck_assert_uint_eq(terms.count, 2);
}
END_TEST

START_TEST(any_text_is_expanded_or_refused_in_one_line) {
    static const char *const pieces[] = { "a",  "b",  ".",    "+",     "+",       "-",      ":",
                                          "*",  "(",  ")",    "|",     "0",       "1",      "`",
                                          "\\", "\n", "\xc3", "(1|g)", "factor(", "offset(" };
    unsigned short seed[3] = { 1, 2, 3 };
    int accepted = 0, bad_messages = 0;
    for (int trial = 0; trial < 30000; trial++) {
        char text[100], *at = stpcpy(text, "y~");
        for (long count = nrand48(seed) % 9; count > 0; count--)
            at = stpcpy(at, pieces[(size_t)nrand48(seed) % COUNT_OF(pieces)]);
        CLMATH_CLEANUP(terms_clear) struct terms terms = { 0 };
        clmath_error err;
        if (expand(text, 3, &terms, &err) == CLMATH_OK)
            accepted++;
        else
            bad_messages += !strstr(err.message, ">>>") || strpbrk(err.message, "\n\xc3");
    }
    ck_assert_int_gt(accepted, 1000);
    ck_assert_int_eq(bad_messages, 0);
}
END_TEST

TCase *formula_tests(void) {
    TCase *tests = tcase_create("formula");
    tcase_add_loop_test(tests, terms_come_by_degree_and_then_as_they_arise, 0,
                        COUNT_OF(expansions));
    tcase_add_loop_test(tests, the_last_word_on_the_intercept_counts, 0, COUNT_OF(intercepts));
    tcase_add_test(tests, names_may_have_dots_accents_or_backquotes);
    tcase_add_test(tests, group_terms_keep_their_order_slopes_and_parts);
    tcase_add_loop_test(tests, terms_after_the_response_take_their_arguments_as_in_brms, 0,
                        COUNT_OF(additions));
    tcase_add_loop_test(tests, a_refusal_points_at_the_place_and_names_the_cause, 0,
                        COUNT_OF(refusals));
    tcase_add_loop_test(tests, a_formula_past_a_limit_is_refused_with_that_limit, 0,
                        COUNT_OF(excesses));
    tcase_add_test(tests, the_deepest_nesting_fits_on_the_stack_of_sets);
    tcase_add_test(tests, any_text_is_expanded_or_refused_in_one_line);
    return tests;
}
