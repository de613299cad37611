/* Recursive descent, a function for each rule. What R or lme4 would take and we cannot fit is
 * refused by name. */
#include "client/fit/formula/formula.h"

#include "client/common/number.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A sign's kind is its character, such as '+', or '.' for a dot that stands alone. */
enum {
    TOKEN_END = 0,
    TOKEN_NAME = 256, /* bare or in backquotes */
    TOKEN_NUMBER,     /* any word that starts with a digit */
    TOKEN_OPEN_QUOTE, /* a backquote without its partner */
};

struct token {
    int kind;
    const char *start, *end;
};

enum { CONTEXT_BYTES = 32 };

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_in_word(char c) {
    const bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c & 0x80);
    return is_letter || is_digit(c) || c == '.' || c == '_';
}

static bool is_escape(const char *at) {
    return at[0] == '\\' && (at[1] == '`' || at[1] == '\\');
}

static struct token quoted_name(const char *start) {
    const char *at = start + 1;
    while (*at && *at != '`')
        at += 1 + is_escape(at);
    return *at ? (struct token){ TOKEN_NAME, start, at + 1 }
               : (struct token){ TOKEN_OPEN_QUOTE, start, at };
}

static struct token token_at(const char *text) {
    const char *const start = text + strspn(text, " \t\r\n"), *end = start;
    if (*start == '`')
        return quoted_name(start);
    while (is_in_word(*end))
        end++;
    if (end == start || (*start == '.' && end == start + 1))
        return (struct token){ *start, start, start + (*start != '\0') };
    return (struct token){ is_digit(*start) ? TOKEN_NUMBER : TOKEN_NAME, start, end };
}

static bool token_is(struct token token, const char *word) {
    const size_t length = (size_t)(token.end - token.start);
    return strlen(word) == length && memcmp(token.start, word, length) == 0;
}

/* Writes a name without its backquotes, and returns what follows its NUL. */
static char *token_copy_name(struct token token, char *out) {
    const bool is_quoted = *token.start == '`';
    for (const char *at = token.start + is_quoted; at < token.end - is_quoted; at++) {
        at += is_escape(at);
        *out++ = *at;
    }
    *out++ = '\0';
    return out;
}

static struct text_excerpt excerpt(const char *start, const char *end) {
    char text[2 * sizeof(struct text_excerpt)];
    snprintf(text, sizeof text, "%.*s", (int)(end - start), start);
    return text_excerpt(text);
}

static struct text_excerpt token_excerpt(struct token token) {
    return excerpt(token.start, token.end);
}

struct text_line formula_spelling(const char *name) {
    const struct token token = token_at(name);
    const char *quote = token.kind == TOKEN_NAME && token_is(token, name) ? "" : "`";
    struct text_line out;
    snprintf(out.text, sizeof out.text, "%s%s%s", quote, text_excerpt(name).text, quote);
    return out;
}

static bool continues_character(char byte) {
    return (byte & 0xc0) == 0x80;
}

__attribute__((format(printf, 4, 5))) static void token_describe(const char *formula,
                                                                 struct token token,
                                                                 clmath_error *err,
                                                                 const char *format, ...) {
    char cause[sizeof err->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);

    size_t character = 1;
    for (const char *at = formula; at < token.start; at++)
        character += !continues_character(*at);
    const char *from = token.start - MIN(token.start - formula, CONTEXT_BYTES);
    const char *to = token.start + strnlen(token.start, CONTEXT_BYTES);
    while (from < token.start && continues_character(*from))
        from++;
    while (continues_character(*to))
        to++;
    clmath_describe(err, CLMATH_E_INVALID, "the formula, at character %zu of '%s%s>>>%s%s': %s",
                    character, from > formula ? "..." : "", excerpt(from, token.start).text,
                    excerpt(token.start, to).text, *to ? "..." : "", cause);
}

/* ---- The parser ------------------------------------------------------------------------------ */

struct parser {
    const char *text;
    struct token token; /* the next one */
    int depth;
    struct formula *formula;
    char *free_names;
};

#define refuse_at(parser, place, err, ...)                                                         \
    (token_describe((parser)->text, (place), (err), __VA_ARGS__), CLMATH_E_INVALID)
#define refuse(parser, err, ...) refuse_at((parser), (parser)->token, (err), __VA_ARGS__)

#define USE_FACTOR "write factor(column)"
#define USE_BACKQUOTES "put a column's name in `backquotes`"
#define STANDS_ALONE "stands outside other terms and parentheses, after a +"

static const struct {
    const char *name, *remedy;
} known_calls[] = {
    { "as.factor", USE_FACTOR },
    { "C", USE_FACTOR },
    { "ordered", USE_FACTOR },
    { "cbind", "write successes | trials(n), or give --trials" },
    { "Surv", "write time | cens(c), where c is 1 for a time that is censored" },
    { "offset", "an offset " STANDS_ALONE },
    { "factor", "this place takes the name of a numeric column" },
};

static const struct {
    int kind;
    const char *cause;
} known_signs[] = {
    { '^', "'^' is not supported; write out interactions with * and :, and give a power a column "
           "of its own" },
    { '/', "'/' is not supported; for a/b write a + a:b, and for (1 | g/h) write (1 | g) + "
           "(1 | g:h)" },
    { '%', "operators such as %in% are not supported; for b %in% a write a:b" },
    { '|', "a group term has parentheses of its own, as in (1 | g), and " STANDS_ALONE },
    { '"', "quotes are not supported; " USE_BACKQUOTES },
    { '\'', "quotes are not supported; " USE_BACKQUOTES },
    { TOKEN_OPEN_QUOTE, "this backquote is never closed" },
};

static struct token after(struct token token) {
    return token_at(token.end);
}

static void advance(struct parser *parser) {
    parser->token = after(parser->token);
}

static bool take(struct parser *parser, int kind) {
    const bool is_next = parser->token.kind == kind;
    if (is_next)
        advance(parser);
    return is_next;
}

static bool at_call(const struct parser *parser) {
    return parser->token.kind == TOKEN_NAME && after(parser->token).kind == '(';
}

static bool take_call(struct parser *parser, const char *function) {
    return at_call(parser) && token_is(parser->token, function) && take(parser, TOKEN_NAME) &&
           take(parser, '(');
}

/* Takes "+", "-" or "+ -". */
static bool take_sign(struct parser *parser, bool *is_minus) {
    const bool has_plus = take(parser, '+');
    *is_minus = take(parser, '-');
    return has_plus || *is_minus;
}

static bool at_intercept(const struct parser *parser) {
    return token_is(parser->token, "0") || token_is(parser->token, "1");
}

/* Yields whether there is an intercept: "- 1" says what "+ 0" does. */
static bool take_intercept(struct parser *parser, bool is_minus) {
    const bool is_one = token_is(parser->token, "1");
    advance(parser);
    return is_one != is_minus;
}

static clmath_status refuse_token(const struct parser *parser, const char *expected,
                                  clmath_error *err) {
    for (size_t i = 0; i < COUNT_OF(known_signs); i++)
        if (parser->token.kind == known_signs[i].kind)
            return refuse(parser, err, "%s", known_signs[i].cause);
    if (parser->token.kind == TOKEN_END)
        return refuse(parser, err, "expected %s, but the formula ends", expected);
    return refuse(parser, err, "expected %s, but found '%s'", expected,
                  token_excerpt(parser->token).text);
}

static clmath_status expect(struct parser *parser, int kind, const char *expected,
                            clmath_error *err) {
    return take(parser, kind) ? CLMATH_OK : refuse_token(parser, expected, err);
}

static clmath_status refuse_call(const struct parser *parser, clmath_error *err) {
    const char *remedy = "give its values a column of their own in the file";
    for (size_t i = 0; i < COUNT_OF(known_calls); i++)
        if (token_is(parser->token, known_calls[i].name))
            remedy = known_calls[i].remedy;
    return refuse(parser, err, "%s() is not supported here; %s", token_excerpt(parser->token).text,
                  remedy);
}

static struct mention *last_mention(const struct parser *parser) {
    return &parser->formula->mentions[parser->formula->mention_count - 1];
}

static clmath_status parse_name(struct parser *parser, enum mention_role role, clmath_error *err) {
    if (at_call(parser))
        return refuse_call(parser, err);
    if (parser->token.kind == TOKEN_NUMBER)
        return refuse(parser, err,
                      "expected a column, but found '%s'; 0 and 1 stand alone, and a name that "
                      "starts with a digit needs `backquotes`",
                      token_excerpt(parser->token).text);
    if (parser->token.kind != TOKEN_NAME || token_is(parser->token, "``"))
        return refuse_token(parser, "a column", err);
    parser->formula->mention_count++;
    *last_mention(parser) = (struct mention){ parser->free_names, role };
    parser->free_names = token_copy_name(parser->token, parser->free_names);
    advance(parser);
    return CLMATH_OK;
}

static clmath_status parse_variable(struct parser *parser, enum mention_role role,
                                    clmath_error *err) {
    const bool is_factor = take_call(parser, "factor");
    CLMATH_TRY(parse_name(parser, role, err));
    last_mention(parser)->is_factor = is_factor;
    return is_factor ? expect(parser, ')', "')' after the one column of factor()", err) : CLMATH_OK;
}

static void emit(struct parser *parser, enum step_kind kind) {
    struct formula *formula = parser->formula;
    formula->steps[formula->step_count++] =
        (struct step){ kind, kind == PUSH_VARIABLE ? last_mention(parser) : NULL };
}

/* Whether the next token opens parentheses that hold a bar. */
static bool at_group(const struct parser *parser) {
    struct token token = parser->token;
    for (int depth = token.kind == '('; depth > 0 && token.kind != TOKEN_END;) {
        token = after(token);
        depth += (token.kind == '(') - (token.kind == ')');
        if (token.kind == '|' && depth == 1)
            return true;
    }
    return false;
}

typedef clmath_status rule(struct parser *parser, bool is_minus, clmath_error *err);
static rule parse_signed_product;

static clmath_status parse_sum(struct parser *parser, rule *parse_item, clmath_error *err) {
    bool is_minus;
    take_sign(parser, &is_minus);
    do
        CLMATH_TRY(parse_item(parser, is_minus, err));
    while (take_sign(parser, &is_minus));
    return CLMATH_OK;
}

static clmath_status parse_parentheses(struct parser *parser, clmath_error *err) {
    if (at_group(parser))
        return refuse(parser, err, "a group term " STANDS_ALONE);
    if (++parser->depth > FORMULA_MAX_NESTING)
        return refuse(parser, err, "parentheses are nested deeper than the limit of %d",
                      FORMULA_MAX_NESTING);
    advance(parser);
    emit(parser, PUSH_NOTHING);
    CLMATH_TRY(parse_sum(parser, parse_signed_product, err));
    parser->depth--;
    return expect(parser, ')', "an operator or ')'", err);
}

static clmath_status parse_atom(struct parser *parser, clmath_error *err) {
    if (parser->token.kind == '(')
        return parse_parentheses(parser, err);
    const bool is_dot = take(parser, '.');
    if (!is_dot)
        CLMATH_TRY(parse_variable(parser, AS_PREDICTOR, err));
    emit(parser, is_dot ? PUSH_DOT : PUSH_VARIABLE);
    return CLMATH_OK;
}

static clmath_status parse_crossing(struct parser *parser, clmath_error *err) {
    CLMATH_TRY(parse_atom(parser, err));
    while (take(parser, ':')) {
        CLMATH_TRY(parse_atom(parser, err));
        emit(parser, INTERACT);
    }
    return CLMATH_OK;
}

static clmath_status parse_signed_product(struct parser *parser, bool is_minus, clmath_error *err) {
    CLMATH_TRY(parse_crossing(parser, err));
    while (take(parser, '*')) {
        CLMATH_TRY(parse_crossing(parser, err));
        emit(parser, CROSS);
    }
    emit(parser, is_minus ? REMOVE : ADD);
    return CLMATH_OK;
}

static clmath_status parse_offset(struct parser *parser, clmath_error *err) {
    if (parser->formula->offset)
        return refuse(parser, err, "a second offset() is not supported; add them up in one column");
    take_call(parser, "offset");
    CLMATH_TRY(parse_name(parser, AS_OFFSET, err));
    parser->formula->offset = last_mention(parser);
    return expect(parser, ')', "')' after the one column of offset()", err);
}

/* What stands before a group term's bar. */
struct effect {
    bool has_intercept;
    size_t slope_count;
};

static clmath_status parse_effect(struct parser *parser, struct effect *out, clmath_error *err) {
    *out = (struct effect){ .has_intercept = true };
    bool is_minus;
    take_sign(parser, &is_minus);
    do {
        if (at_intercept(parser)) {
            out->has_intercept = take_intercept(parser, is_minus);
            continue;
        }
        if (is_minus)
            return refuse_token(parser, "1 after a group term's '-'", err);
        if (at_call(parser) && token_is(parser->token, "factor"))
            return refuse(parser, err,
                          "a factor as a slope is not supported; for an effect of each of its "
                          "levels in each group, write (1 | g:f)");
        CLMATH_TRY(parse_name(parser, AS_SLOPE, err));
        out->slope_count++;
    } while (take_sign(parser, &is_minus));

    if (parser->token.kind == ':' || parser->token.kind == '*')
        return refuse(parser, err,
                      "an interaction as a slope is not supported; give the product a column of "
                      "its own in the file");
    if (parser->token.kind == '|' && after(parser->token).kind == '|')
        return refuse(parser, err,
                      "'||' is not supported; for (a || g) write (1 | g) + (0 + a | g)");
    return expect(parser, '|', "'|'", err);
}

static clmath_status check_effect(const struct parser *parser, struct token start,
                                  struct effect effect, const struct group_term *group,
                                  clmath_error *err) {
    const size_t count = effect.has_intercept + effect.slope_count;
    if (count == 1)
        return CLMATH_OK;
    if (count == 0)
        return refuse_at(parser, start, err, "the group term is empty; write (1 | g)");
    const struct text_line name = formula_spelling(group->parts->name);
    const char *more = group->part_count > 1 ? ":..." : "";
    return refuse_at(parser, start, err,
                     "correlated group effects are not supported; for independent ones, give each "
                     "a term: (%s%s | %s%s) + (0 + %s | %s%s)",
                     effect.has_intercept ? "1" : "0 + ",
                     effect.has_intercept ? "" : formula_spelling(group->slope[-1].name).text,
                     name.text, more, formula_spelling(group->slope->name).text, name.text, more);
}

static clmath_status parse_group(struct parser *parser, clmath_error *err) {
    struct formula *formula = parser->formula;
    if (formula->group_count == FORMULA_MAX_GROUPS)
        return refuse(parser, err, "there are more group terms than the limit of %d",
                      FORMULA_MAX_GROUPS);
    const struct token start = parser->token;
    advance(parser);
    struct effect effect;
    CLMATH_TRY(parse_effect(parser, &effect, err));

    struct group_term *group = &formula->groups[formula->group_count++];
    group->slope = effect.slope_count > 0 ? last_mention(parser) : NULL;
    group->parts = last_mention(parser) + 1;
    do {
        if (++group->part_count > FORMULA_MAX_DEGREE)
            return refuse(parser, err, "the group has more columns than the limit of %d",
                          FORMULA_MAX_DEGREE);
        CLMATH_TRY(parse_variable(parser, AS_GROUP, err));
    } while (take(parser, ':'));
    CLMATH_TRY(expect(parser, ')', "':' or ')' after the group", err));
    return check_effect(parser, start, effect, group, err);
}

static clmath_status parse_summand(struct parser *parser, bool is_minus, clmath_error *err) {
    const bool is_offset = at_call(parser) && token_is(parser->token, "offset");
    if (at_intercept(parser))
        parser->formula->has_intercept = take_intercept(parser, is_minus);
    else if (!is_offset && !at_group(parser))
        return parse_signed_product(parser, is_minus, err);
    else if (is_minus)
        return refuse(parser, err, "an offset or a group term cannot be subtracted");
    else
        CLMATH_TRY(is_offset ? parse_offset(parser, err) : parse_group(parser, err));
    if (parser->token.kind == ':' || parser->token.kind == '*')
        return refuse(parser, err, "0, 1, offsets and group terms cannot be in an interaction");
    return CLMATH_OK;
}

/* ---- What stands after the response ---------------------------------------------------------- */

/* The arguments are those of brms. Any other function gives the datum of its own name. */
static const struct addition_function {
    const char *name;
    struct argument {
        const char *name, *datum;
        const char *refusal; /* if there is no datum; with neither, it is se()'s flag */
    } arguments[2];
} addition_functions[] = {
    { "cens", { { "x", "censored" }, { "y2", .refusal = "interval censoring is not supported" } } },
    { "trunc", { { "lb", "lower" }, { "ub", "upper" } } },
    { "se", { { "x", "se" }, { "sigma" } } },
    { "weights",
      { { "x", "weights" },
        { "scale", .refusal = "scaling is not supported; scale the weights in the file" } } },
};

const char *formula_function_for(const char *datum) {
    for (size_t i = 0; i < 2 * COUNT_OF(addition_functions); i++) {
        const char *its = addition_functions[i / 2].arguments[i % 2].datum;
        if (its && strcmp(its, datum) == 0)
            return addition_functions[i / 2].name;
    }
    return datum;
}

/* Reads the text itself, since 1e-3 is several tokens. Words are spelt as in R, so that columns may
 * have the other spellings. */
static bool take_number(struct parser *parser, double *out) {
    const struct token token = { .start = parser->token.start,
                                 parser->token.start + strcspn(parser->token.start, ",) \t\r\n") };
    struct number number;
    const bool is_number =
        number_parse(token.start, (size_t)(token.end - token.start), &number) == NUMBER_OK &&
        number.form == FORM_PLAIN;
    if (!is_number && !token_is(token, "Inf") && !token_is(token, "TRUE") &&
        !token_is(token, "FALSE"))
        return false;
    *out = number.value;
    parser->token = after(token);
    return true;
}

static clmath_status parse_value(struct parser *parser, struct addition *out, clmath_error *err) {
    const struct token start = parser->token;
    bool is_minus;
    const bool has_sign = take_sign(parser, &is_minus);
    const bool is_number = take_number(parser, &out->number);
    if (is_number) {
        out->number = is_minus ? -out->number : out->number;
    } else if (!has_sign) {
        CLMATH_TRY(parse_name(parser, AS_ADDITION, err));
        out->column = last_mention(parser);
    }
    const int next = parser->token.kind;
    if ((is_number || out->column) && (next == ',' || next == ')' || next == '~'))
        return CLMATH_OK;
    return refuse_at(parser, start, err,
                     "%s() takes a column or a number; give other values a column of their own in "
                     "the file",
                     text_excerpt(out->function).text);
}

static clmath_status parse_sigma(struct parser *parser, clmath_error *err) {
    parser->formula->with_sigma = token_is(parser->token, "TRUE") || token_is(parser->token, "T");
    if (!parser->formula->with_sigma && !token_is(parser->token, "FALSE") &&
        !token_is(parser->token, "F"))
        return refuse_token(parser, "TRUE or FALSE for sigma", err);
    advance(parser);
    return CLMATH_OK;
}

/* By its name, or else the first that is not among the bits of `given`. */
static clmath_status find_argument(struct parser *parser, const struct addition_function *function,
                                   unsigned given, size_t *place, clmath_error *err) {
    const struct argument *arguments = function->arguments;
    const size_t count = arguments[1].name ? 2 : 1;
    const bool is_named = parser->token.kind == TOKEN_NAME && after(parser->token).kind == '=';
    for (*place = 0; *place < count; ++*place)
        if (!(given >> *place & 1) &&
            (!is_named || token_is(parser->token, arguments[*place].name)))
            break;
    if (*place == count)
        return refuse(parser, err, "%s() takes %s%s%s", text_excerpt(function->name).text,
                      count > 1 ? arguments[0].name : "one value", count > 1 ? " and " : "",
                      count > 1 ? arguments[1].name : "");
    if (arguments[*place].refusal)
        return refuse(parser, err, "%s", arguments[*place].refusal);
    if (is_named)
        parser->token = after(after(parser->token));
    return CLMATH_OK;
}

static clmath_status parse_addition(struct parser *parser, clmath_error *err) {
    struct formula *formula = parser->formula;
    if (!at_call(parser))
        return refuse_token(parser, "a term such as trials(n) or cens(c)", err);
    const struct token start = parser->token;
    const char *name = parser->free_names;
    parser->free_names = token_copy_name(start, parser->free_names);
    parser->token = after(after(start));
    struct addition_function function = { name, { { "x", name } } };
    for (size_t i = 0; i < COUNT_OF(addition_functions); i++)
        if (strcmp(addition_functions[i].name, name) == 0)
            function = addition_functions[i];

    const size_t before = formula->addition_count;
    unsigned given = 0;
    do {
        size_t place;
        CLMATH_TRY(find_argument(parser, &function, given, &place, err));
        given |= 1u << place;
        struct addition *addition = &formula->additions[formula->addition_count];
        *addition = (struct addition){ name, function.arguments[place].datum };
        formula->addition_count += addition->datum != NULL;
        CLMATH_TRY(addition->datum ? parse_value(parser, addition, err) : parse_sigma(parser, err));
    } while (take(parser, ','));
    if (formula->addition_count == before)
        return refuse_at(parser, start, err, "%s() lacks its column", function.name);
    return expect(parser, ')', "')'", err);
}

/* ---- The whole ------------------------------------------------------------------------------- */

static clmath_status parse_formula(struct parser *parser, clmath_error *err) {
    if (parser->token.kind == '~' || parser->token.kind == TOKEN_END)
        return refuse_token(parser, "the response, as in y ~ a + b", err);
    CLMATH_TRY(parse_variable(parser, AS_RESPONSE, err));
    for (int sign = '|'; take(parser, sign); sign = '+')
        CLMATH_TRY(parse_addition(parser, err));
    if (parser->token.kind == '|')
        return refuse(parser, err, "terms after the response are joined by +");
    CLMATH_TRY(expect(parser, '~', "'~' after the response", err));
    emit(parser, PUSH_NOTHING);
    CLMATH_TRY(parse_sum(parser, parse_summand, err));
    if (parser->token.kind == TOKEN_NAME)
        return refuse(parser, err,
                      "expected an operator, but found '%s'; a name with spaces needs `backquotes`",
                      token_excerpt(parser->token).text);
    return expect(parser, TOKEN_END, "an operator", err);
}

clmath_status formula_parse(const char *text, struct formula *out, clmath_error *err) {
    *out = (struct formula){ .has_intercept = true };
    const size_t length = strlen(text);
    if (length > FORMULA_MAX_BYTES)
        return clmath_fail(err, CLMATH_E_LIMIT, "the formula is longer than the limit of %d KiB",
                           FORMULA_MAX_BYTES >> 10);
    /* A byte gives at most one mention, two steps, and two bytes of the names. An addition takes
     * two bytes or more. */
    CLMATH_TRY(ALLOCATE(out->additions, length / 2, err));
    CLMATH_TRY(ALLOCATE(out->mentions, length, err));
    CLMATH_TRY(ALLOCATE(out->steps, 2 * length, err));
    CLMATH_TRY(ALLOCATE(out->names, 2 * length, err));
    struct parser parser = { text, token_at(text), .formula = out, .free_names = out->names };
    return parse_formula(&parser, err);
}

void formula_clear(struct formula *formula) {
    free(formula->mentions);
    free(formula->additions);
    free(formula->steps);
    free(formula->names);
}
