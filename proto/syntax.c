/* The parser descends recursively, and adds each item as its operands end. */
#include "proto/syntax.h"

#include "proto/excerpt.h"
#include "proto/memory.h"
#include "proto/wire.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <string.h>

/* The text's length bounds all that it can hold, so nothing grows and nothing moves. */
struct storage {
    struct syntax syntax;
    struct statement *statements;
    struct item *items;
    clmath_array *lists;
    double *numbers;
    char *names;
};

struct parser {
    struct storage unused; /* where the free part of each array starts */
    locale_t plain;
    struct lexeme next;
    const char *taken_end; /* of the lexeme before */
    int open_brackets;     /* within them, line endings are spaces */
    int nesting;
    int size; /* in items and statements */
    clmath_error *err;
};

/* ---- Lexemes, names and items ---------------------------------------------------------------- */

static struct lexeme past_line_endings(struct lexeme lexeme) {
    while (lexeme.kind == '\n')
        lexeme = lexeme_after(lexeme);
    return lexeme;
}

static struct lexeme take(struct parser *parser) {
    const struct lexeme taken = parser->next, after = lexeme_after(taken);
    const struct lexeme further = past_line_endings(after);
    const bool goes_on = parser->open_brackets > 0 || further.kind == '?' || further.kind == ':';
    parser->taken_end = taken.end;
    parser->next = goes_on ? further : after;
    return taken;
}

static bool take_if(struct parser *parser, int kind) {
    if (parser->next.kind != kind)
        return false;
    take(parser);
    return true;
}

/* Habits from other languages, and what to write here. */
static const char *const hints[][2] = {
    { "`", "this backquote is not closed" },        { "**", "a power is written with ^" },
    { "/*", "a comment starts with // or #" },      { "./", "divide with /" },
    { "+=", "a name gets its value once, with =" }, { "~", "write a log density as lp = ..." },
};

/* The same for a line's first word. */
static const char *const line_hints[][2] = {
    { "if", "choose with condition ? a : b" },
    { "for", "there are no loops" },
    { "return", "a value is given as NAME = ..." },
    { "target", "write a log density as lp = ..." },
};

static const char *hint_at(struct lexeme at) {
    const struct lexeme first = lexeme_first(at.line_start);
    for (size_t i = 0; i < COUNT_OF(line_hints); i++)
        if (lexeme_is(first, line_hints[i][0]))
            return line_hints[i][1];
    if (at.kind == '(' && lexeme_is(first, "real"))
        return "a function is defined without types, as f(a, b) = ...";
    for (size_t i = 0; i < COUNT_OF(hints); i++) {
        const char *habit = hints[i][0];
        const bool is_within = habit[1] && at.start > at.line_start;
        if (at.kind != LEXEME_NAME && (text_starts_with(at.start, habit) ||
                                       (is_within && text_starts_with(at.start - 1, habit))))
            return hints[i][1];
    }
    if (at.kind == '.' || (at.kind >= 0x80 && at.kind < LEXEME_NAME))
        return "signs are ASCII, and a name with such a character goes in backquotes";
    return NULL;
}

static clmath_status refuse(const struct parser *parser, const char *wanted) {
    const char *hint = hint_at(parser->next);
    return lexeme_fail(parser->next, parser->err, "expected %s%s%s", wanted, hint ? "; " : "",
                       hint ? hint : "");
}

static clmath_status expect(struct parser *parser, int kind, const char *wanted) {
    return take_if(parser, kind) ? CLMATH_OK : refuse(parser, wanted);
}

/* Takes the next lexeme, which is a bracket. */
static void open_bracket(struct parser *parser) {
    parser->open_brackets++;
    take(parser);
}

static clmath_status close_bracket(struct parser *parser, int bracket, const char *wanted) {
    parser->open_brackets--;
    return expect(parser, bracket, wanted);
}

static const char *keep_text(struct parser *parser, const char *text, size_t length) {
    char *copy = parser->unused.names;
    *(char *)mempcpy(copy, text, length) = '\0';
    parser->unused.names += length + 1;
    return copy;
}

static clmath_status parse_name(struct parser *parser, struct lexeme *at, const char **out) {
    *at = take(parser);
    const size_t quote = *at->start == '`', length = (size_t)(at->end - at->start) - 2 * quote;
    if (length == 0 || length > CLMATH_MAX_NAME_BYTES || at->start[quote] == SYNTAX_RESERVED)
        return lexeme_fail(*at, parser->err, "a name has 1 to %d bytes, and the first is not %c",
                           CLMATH_MAX_NAME_BYTES, SYNTAX_RESERVED);
    *out = keep_text(parser, at->start + quote, length);
    return CLMATH_OK;
}

static clmath_status count_one_more(struct parser *parser, struct lexeme at) {
    if (parser->size++ < SYNTAX_MAX_ITEMS)
        return CLMATH_OK;
    return lexeme_past_limit(at, parser->err, "there may be at most %d names, numbers and signs",
                             SYNTAX_MAX_ITEMS);
}

static clmath_status add_item(struct parser *parser, struct item item) {
    CLMATH_TRY(count_one_more(parser, item.at));
    *parser->unused.items++ = item;
    return CLMATH_OK;
}

static clmath_status add_sign(struct parser *parser, struct lexeme at, int count) {
    const char *name = count == 3 ? "?:" : keep_text(parser, at.start, (size_t)(at.end - at.start));
    return add_item(parser, (struct item){ ITEM_SIGN, count, at, name });
}

/* ---- Literals -------------------------------------------------------------------------------- */

/* Numbers, vectors such as [1, 2], and matrices such as [[1, 2], [3, 4]], which list their rows. */

static bool consists_of(struct lexeme word, const char *characters) {
    const char *at = word.start;
    while (at < word.end && strchr(characters, *at))
        at++;
    return at == word.end;
}

static bool is_rounded_integer(struct lexeme word, double value) {
    errno = 0;
    const uint64_t whole = strtoull(word.start, NULL, 10);
    return consists_of(word, "0123456789") && errno == 0 &&
           (value == 0x1p64 || (uint64_t)value != whole);
}

static clmath_status parse_number(struct parser *parser, double *out) {
    const struct lexeme word = parser->next;
    CLMATH_TRY(expect(parser, LEXEME_NUMBER, "a number"));
    char *end;
    *out = strtod_l(word.start, &end, parser->plain);
    if (end < word.end || !consists_of(word, "0123456789.eE+-"))
        return lexeme_fail(word, parser->err, "this is not a number");
    if (isinf(*out))
        return lexeme_fail(word, parser->err, "this is too large for a double");
    if (*out >= 0x1p53 && is_rounded_integer(word, *out))
        return lexeme_fail(word, parser->err,
                           "this is an integer that a double cannot hold exactly");
    return CLMATH_OK;
}

/* What follows a row's opening bracket. */
static clmath_status parse_row(struct parser *parser, int64_t *length) {
    *length = 0;
    while (parser->next.kind != ']') {
        const bool is_negative = take_if(parser, '-');
        double value = 0;
        CLMATH_TRY(parse_number(parser, &value));
        *parser->unused.numbers++ = is_negative ? -value : value;
        ++*length;
        if (!take_if(parser, ','))
            break;
    }
    return close_bracket(parser, ']', "',' or ']'");
}

static clmath_status parse_rows(struct parser *parser, clmath_array *out) {
    const double *values = parser->unused.numbers;
    int64_t rows = 0, columns = 0, length;
    while (parser->next.kind == '[') {
        const struct lexeme row = parser->next;
        open_bracket(parser);
        CLMATH_TRY(parse_row(parser, &length));
        if (rows++ > 0 && length != columns)
            return lexeme_fail(row, parser->err,
                               "this row has length %" PRId64 ", and the first has %" PRId64,
                               length, columns);
        columns = length;
        if (!take_if(parser, ','))
            break;
    }
    *out = (clmath_array){ values, 2, CLMATH_F64, CLMATH_ROW_MAJOR, { rows, columns } };
    return close_bracket(parser, ']', "']', or a comma and another row");
}

static clmath_status parse_list(struct parser *parser) {
    CLMATH_TRY(add_item(
        parser, (struct item){ ITEM_LIST, .at = parser->next, .list = parser->unused.lists }));
    clmath_array *list = parser->unused.lists++;
    open_bracket(parser);
    if (parser->next.kind == '[')
        return parse_rows(parser, list);
    *list = (clmath_array){ parser->unused.numbers, 1, CLMATH_F64, CLMATH_COLUMN_MAJOR };
    CLMATH_TRY(parse_row(parser, &list->shape[0]));
    /* Stan's lists are rows, so its users write [1, 2]' for a column. */
    if (parser->next.kind == '\'')
        return lexeme_fail(parser->next, parser->err,
                           "[1, 2] is a column already; for a row, write transpose([1, 2])");
    return CLMATH_OK;
}

/* ---- Expressions ----------------------------------------------------------------------------- */

/*   expression  {operation "?" expression ":"} operation
 *   operation   factor {SIGN factor}
 *   factor      ("-" | "+" | "!") factor | primary {"'"} ["^" factor]
 *   primary     NUMBER | list | NAME | NAME "(" [arguments] ")" | "(" expression ")" */

enum precedence { NO_SIGN, OR, AND, EQUALITY, ORDER, SUM, PRODUCT };

static const struct {
    const char *sign;
    enum precedence precedence;
} signs[] = {
    { "||", OR },     { "&&", AND },    { "==", EQUALITY }, { "!=", EQUALITY }, { "<", ORDER },
    { ">", ORDER },   { "<=", ORDER },  { ">=", ORDER },    { "+", SUM },       { "-", SUM },
    { "*", PRODUCT }, { "/", PRODUCT }, { ".*", PRODUCT },
};

static enum precedence precedence_of(struct lexeme lexeme) {
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (lexeme_is(lexeme, signs[i].sign))
            return signs[i].precedence;
    return NO_SIGN;
}

typedef clmath_status rule(struct parser *parser);
static rule parse_expression, parse_factor;

/* Every recursion passes through here. An operand may be on the line after its operator. */
static clmath_status descend(struct parser *parser, rule *parse) {
    parser->next = past_line_endings(parser->next);
    if (parser->nesting++ == SYNTAX_MAX_NESTING)
        return lexeme_past_limit(parser->next, parser->err, "this is nested more than %d deep",
                                 SYNTAX_MAX_NESTING);
    CLMATH_TRY(parse(parser));
    parser->nesting--;
    return CLMATH_OK;
}

static clmath_status parse_arguments(struct parser *parser, int *count) {
    open_bracket(parser);
    if (parser->next.kind != ')') {
        do {
            CLMATH_TRY(parse_expression(parser));
            ++*count;
        } while (take_if(parser, ',') || (*count == 1 && take_if(parser, '|')));
    }
    return close_bracket(parser, ')', "an operator, ',' or ')'");
}

static clmath_status parse_primary(struct parser *parser) {
    struct item item = { .at = parser->next };
    switch (parser->next.kind) {
    case LEXEME_NAME:
        CLMATH_TRY(parse_name(parser, &item.at, &item.name));
        item.kind = parser->next.kind == '(' ? ITEM_CALL : ITEM_NAME;
        if (item.kind == ITEM_CALL)
            CLMATH_TRY(parse_arguments(parser, &item.count));
        return add_item(parser, item);
    case LEXEME_NUMBER:
        item.kind = ITEM_NUMBER;
        CLMATH_TRY(parse_number(parser, &item.number));
        return add_item(parser, item);
    case '[':
        return parse_list(parser);
    case '(':
        open_bracket(parser);
        CLMATH_TRY(parse_expression(parser));
        return close_bracket(parser, ')', "an operator or ')'");
    default:
        return refuse(parser, "a name, a number, '(' or '['");
    }
}

static clmath_status parse_factor(struct parser *parser) {
    struct lexeme sign = parser->next;
    if (take_if(parser, '-') || take_if(parser, '+') || take_if(parser, '!')) {
        CLMATH_TRY(descend(parser, parse_factor));
        return add_sign(parser, sign, 1);
    }
    CLMATH_TRY(parse_primary(parser));
    while (parser->next.kind == '\'')
        CLMATH_TRY(add_sign(parser, take(parser), 1));
    if (parser->next.kind != '^')
        return CLMATH_OK;
    sign = take(parser);
    CLMATH_TRY(descend(parser, parse_factor));
    return add_sign(parser, sign, 2);
}

/* Of the signs that bind more tightly than `outer`. */
static clmath_status parse_operation(struct parser *parser, enum precedence outer) {
    CLMATH_TRY(descend(parser, parse_factor));
    for (enum precedence inner; (inner = precedence_of(parser->next)) > outer;) {
        const struct lexeme sign = take(parser);
        CLMATH_TRY(parse_operation(parser, inner));
        CLMATH_TRY(add_sign(parser, sign, 2));
        /* It would compare a 0 or a 1, which nobody means. */
        if (inner == ORDER && precedence_of(parser->next) == ORDER)
            return lexeme_fail(parser->next, parser->err,
                               "comparisons do not chain; write a < b && b < c");
    }
    return CLMATH_OK;
}

/* A list of cases is read in a loop, since its writer sees no nesting in it. */
static clmath_status parse_expression(struct parser *parser) {
    CLMATH_TRY(parse_operation(parser, NO_SIGN));
    const struct lexeme first_mark = parser->next;
    int cases = 0;
    for (; take_if(parser, '?'); cases++) {
        CLMATH_TRY(descend(parser, parse_expression));
        CLMATH_TRY(expect(parser, ':', "an operator, or ':' and the value for the other case"));
        CLMATH_TRY(parse_operation(parser, NO_SIGN));
    }
    for (; cases > 0; cases--)
        CLMATH_TRY(add_sign(parser, first_mark, 3));
    return CLMATH_OK;
}

/* As in Stan, it ends before any comparison, so that its closing '>' is none. */
static clmath_status parse_bound(struct parser *parser) {
    return parse_operation(parser, ORDER);
}

static clmath_status parse_into(struct parser *parser, rule *parse, struct expression *out) {
    out->items = parser->unused.items;
    CLMATH_TRY(parse(parser));
    out->count = (size_t)(parser->unused.items - out->items);
    return CLMATH_OK;
}

/* ---- Statements, between line endings or ";" ------------------------------------------------- */

static const char *const type_names[] = {
    [TYPE_REAL] = "real",
    [TYPE_VECTOR] = "vector",
    [TYPE_MATRIX] = "matrix",
    [TYPE_INT] = "int",
};

static clmath_status add_statement(struct parser *parser, struct statement statement) {
    CLMATH_TRY(count_one_more(parser, statement.name_at));
    statement.end = parser->taken_end;
    *parser->unused.statements++ = statement;
    return CLMATH_OK;
}

static int type_named(struct lexeme word) {
    for (int type = 0; type < (int)COUNT_OF(type_names); type++)
        if (lexeme_is(word, type_names[type]))
            return type;
    return -1;
}

/* No word is reserved: a matrix may be called `data` or `vector`. */
static bool starts_declaration(struct lexeme first) {
    const int second = lexeme_after(first).kind;
    if (lexeme_is(first, "data"))
        return second == LEXEME_NAME;
    return type_named(first) >= 0 && (second == LEXEME_NAME || second == '[' || second == '<');
}

static clmath_status parse_bounds(struct parser *parser, struct statement *it) {
    open_bracket(parser);
    do {
        struct expression *bound = lexeme_is(parser->next, "lower")   ? &it->lower
                                   : lexeme_is(parser->next, "upper") ? &it->upper
                                                                      : NULL;
        if (!bound)
            return refuse(parser, "bounds, as in <lower=0, upper=1>");
        if (bound->count > 0)
            return lexeme_fail(parser->next, parser->err, "this bound is given already");
        take(parser);
        CLMATH_TRY(expect(parser, '=', "'=' and the bound"));
        CLMATH_TRY(parse_into(parser, parse_bound, bound));
    } while (take_if(parser, ','));
    return close_bracket(parser, '>', "an operator, ',' or '>'");
}

static clmath_status parse_sizes(struct parser *parser, struct statement *it) {
    if (parser->next.kind != '[')
        return refuse(parser, "sizes, as in vector[3] or matrix[2, 3]");
    open_bracket(parser);
    for (int axis = 0; axis < (int)it->type; axis++) {
        if (axis > 0)
            CLMATH_TRY(expect(parser, ',', "',' and the number of columns"));
        const struct lexeme at = parser->next;
        double size = 0;
        CLMATH_TRY(parse_number(parser, &size));
        if (size > INT32_MAX || size != (int32_t)size)
            return lexeme_fail(at, parser->err, "a size is a whole number below 2^31");
        it->sizes[axis] = (int64_t)size;
    }
    return close_bracket(parser, ']', "']'");
}

static clmath_status parse_declaration(struct parser *parser) {
    struct statement it = { STATEMENT_DECLARATION, parser->next };
    it.is_data = lexeme_is(it.first, "data");
    if (it.is_data)
        take(parser);
    const int type = type_named(parser->next);
    if (type < 0)
        return refuse(parser, "a type, as in data real x or data int n");
    it.type = type;
    take(parser);
    if (parser->next.kind == '<')
        CLMATH_TRY(parse_bounds(parser, &it));
    if (it.type == TYPE_VECTOR || it.type == TYPE_MATRIX)
        CLMATH_TRY(parse_sizes(parser, &it));
    do {
        if (parser->next.kind != LEXEME_NAME)
            return refuse(parser, it.is_data ? "the column's name" : "the parameter's name");
        CLMATH_TRY(parse_name(parser, &it.name_at, &it.name));
        it.value = (struct expression){ 0 };
        if (take_if(parser, '='))
            CLMATH_TRY(parse_into(parser, parse_expression, &it.value));
        CLMATH_TRY(add_statement(parser, it));
    } while (take_if(parser, ','));
    return CLMATH_OK;
}

static clmath_status check_arguments(const struct parser *parser, struct expression arguments) {
    for (size_t i = 0; i < arguments.count; i++) {
        const struct item *argument = &arguments.items[i];
        if (argument->kind != ITEM_NAME)
            return lexeme_fail(argument->at, parser->err,
                               "where a function is defined, each argument is a name");
        if (i == SYNTAX_MAX_ARGUMENTS)
            return lexeme_past_limit(argument->at, parser->err,
                                     "a function may have at most %d arguments",
                                     SYNTAX_MAX_ARGUMENTS);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(arguments.items[earlier].name, argument->name) == 0)
                return lexeme_fail(argument->at, parser->err, "two arguments have this name");
    }
    return CLMATH_OK;
}

/* What was read as a value has turned out to stand before '='. */
static clmath_status turn_into_heading(struct parser *parser, struct statement *it) {
    const struct item *last = &it->value.items[it->value.count - 1];
    if (last->at.start != it->first.start || (last->kind != ITEM_NAME && last->kind != ITEM_CALL))
        return lexeme_fail(parser->next, parser->err,
                           "expected an operator, ';' or the end of the line; only a name can "
                           "stand before '='");
    it->name = last->name;
    if (last->kind == ITEM_NAME)
        return CLMATH_OK;
    it->kind = STATEMENT_FUNCTION;
    it->arguments = (struct expression){ it->value.items, it->value.count - 1 };
    return check_arguments(parser, it->arguments);
}

static clmath_status parse_value_or_function(struct parser *parser) {
    struct statement it = { STATEMENT_VALUE, parser->next, parser->next };
    CLMATH_TRY(parse_into(parser, parse_expression, &it.value));
    if (parser->next.kind == '=') {
        CLMATH_TRY(turn_into_heading(parser, &it));
        take(parser);
        CLMATH_TRY(parse_into(parser, parse_expression, &it.value));
    }
    return add_statement(parser, it);
}

/* Yields whether there was a ';' among them. */
static bool skip_separators(struct parser *parser) {
    bool has_semicolon = false;
    for (; parser->next.kind == '\n' || parser->next.kind == ';';
         parser->next = lexeme_after(parser->next))
        has_semicolon |= parser->next.kind == ';';
    return has_semicolon;
}

static clmath_status parse_statements(struct parser *parser) {
    skip_separators(parser);
    while (parser->next.kind != LEXEME_END) {
        CLMATH_TRY(starts_declaration(parser->next) ? parse_declaration(parser)
                                                    : parse_value_or_function(parser));
        const int kind = parser->next.kind;
        if (kind != '\n' && kind != ';' && kind != LEXEME_END)
            return refuse(parser, "an operator, ';' or the end of the line");
        if (!skip_separators(parser) && precedence_of(parser->next) != NO_SIGN)
            return lexeme_fail(parser->next, parser->err,
                               "to continue the line above, end it with this sign; else with ';'");
    }
    return CLMATH_OK;
}

/* ---- The whole ------------------------------------------------------------------------------- */

void syntax_freep(struct syntax **syntax) {
    if (!*syntax)
        return;
    struct storage *storage = CONTAINER_OF(CLMATH_TAKE(*syntax), struct storage, syntax);
    free(storage->statements);
    free(storage->items);
    free(storage->lists);
    free(storage->numbers);
    free(storage->names);
    free(storage);
}

/* An item takes a byte at least; and a statement, a list or a number in one takes two. */
static clmath_status make_room(struct storage *storage, size_t length, clmath_error *err) {
    const size_t halves = length / 2 + 1;
    CLMATH_TRY(ALLOCATE(storage->statements, MIN(halves, SYNTAX_MAX_ITEMS), err));
    CLMATH_TRY(ALLOCATE(storage->items, MIN(length, SYNTAX_MAX_ITEMS), err));
    CLMATH_TRY(ALLOCATE(storage->lists, MIN(halves, SYNTAX_MAX_ITEMS), err));
    CLMATH_TRY(ALLOCATE(storage->numbers, halves, err));
    return ALLOCATE(storage->names, 2 * length, err);
}

clmath_status syntax_parse(const char *text, struct syntax **out, clmath_error *err) {
    struct storage *storage;
    CLMATH_TRY(ALLOCATE(storage, 1, err));
    CLMATH_CLEANUP(syntax_freep) struct syntax *syntax = &storage->syntax;
    CLMATH_TRY(make_room(storage, strlen(text), err));
    struct parser parser = {
        .unused = *storage,
        .plain = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0),
        .next = lexeme_first(text),
        .err = err,
    };
    CLMATH_TRY(ALLOCATED(parser.plain, err));
    const clmath_status status = parse_statements(&parser);
    freelocale(parser.plain);
    CLMATH_TRY(status);
    *syntax =
        (struct syntax){ storage->statements,
                         (size_t)(parser.unused.statements - storage->statements), parser.next };
    *out = CLMATH_TAKE(syntax);
    return CLMATH_OK;
}
