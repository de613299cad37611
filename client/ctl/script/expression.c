/*   expression  product {("+" | "-") product}
 *   product     factor {("*" | ".*" | "/") factor}
 *   factor      "-" factor | primary {"'"}
 *   primary     NUMBER | literal | NAME | NAME "(" arguments ")" | "(" expression ")" */
#include "client/ctl/script/parser.h"
#include "proto/error.h"

#include <math.h>
#include <string.h>

static clmath_status parse_call(struct parser *parser, struct lexeme at, const char *op,
                                clmath_operand *out) {
    clmath_operand args[SCRIPT_MAX_ARGUMENTS] = { 0 };
    size_t count = 0;
    parser_open(parser);
    do {
        if (count == SCRIPT_MAX_ARGUMENTS)
            return lexeme_fail(parser->next, parser->err, "no function takes so many arguments");
        CLMATH_TRY(parse_expression(parser, &args[count++]));
    } while (parser_take_if(parser, ',') || (count == 1 && parser_take_if(parser, '|')));
    CLMATH_TRY(parser_close(parser, ')', "an operator, ',' or ')'"));
    return parser_add_step(parser, at, op, args, count, out);
}

static clmath_status parse_name_or_call(struct parser *parser, clmath_operand *out) {
    const struct lexeme at = parser_take(parser);
    char *name;
    CLMATH_TRY(parser_copy_name(parser, at, &name));
    if (parser->next.kind == '(')
        return parse_call(parser, at, name, out);
    *out = clmath_named(name);
    return dictionary_add(&parser->script->mentioned, name, strlen(name) + 1, NULL, parser->err);
}

static clmath_status parse_primary(struct parser *parser, clmath_operand *out) {
    switch (parser->next.kind) {
    case LEXEME_NAME:
        return parse_name_or_call(parser, out);
    case LEXEME_NUMBER:
        *out = clmath_number(0);
        return parse_number(parser, &out->number);
    case '[':
        return parse_literal(parser, out);
    case '(':
        parser_open(parser);
        CLMATH_TRY(parse_expression(parser, out));
        return parser_close(parser, ')', "an operator or ')'");
    default:
        return parser_refuse(parser, "a name, a number, '(' or '['");
    }
}

/* *left = op(*left, right) */
static clmath_status combine(struct parser *parser, struct lexeme sign, const char *op,
                             clmath_operand *left, clmath_operand right) {
    return parser_add_step(parser, sign, op, (clmath_operand[]){ *left, right }, 2, left);
}

static clmath_status negate(struct parser *parser, struct lexeme sign, clmath_operand *value) {
    if (value->kind != CLMATH_OPERAND_NUMBER)
        return combine(parser, sign, "multiply", value, clmath_number(-1));
    value->number = -value->number;
    return CLMATH_OK;
}

static clmath_status divide(struct parser *parser, struct lexeme sign, clmath_operand *left,
                            clmath_operand right) {
    if (right.kind != CLMATH_OPERAND_NUMBER)
        return lexeme_fail(sign, parser->err,
                           "only a written number can follow '/'; a name such as `user/x` goes in "
                           "backquotes");
    const bool is_number = left->kind == CLMATH_OPERAND_NUMBER;
    const double quotient = (is_number ? left->number : 1) / right.number;
    if (!isfinite(quotient))
        return lexeme_fail(sign, parser->err, "the quotient is not finite");
    if (!is_number)
        return combine(parser, sign, "multiply", left, clmath_number(quotient));
    left->number = quotient;
    return CLMATH_OK;
}

/* Every recursion passes through here. An operand may be on the line after its operator. */
static clmath_status parse_factor(struct parser *parser, clmath_operand *out) {
    parser_skip_line_endings(parser);
    struct lexeme sign = parser->next;
    if (parser->nesting++ == SCRIPT_MAX_NESTING)
        return lexeme_fail(sign, parser->err, "this is nested more than %d deep",
                           SCRIPT_MAX_NESTING);
    if (parser_take_if(parser, '-')) {
        CLMATH_TRY(parse_factor(parser, out));
        CLMATH_TRY(negate(parser, sign, out));
    } else {
        CLMATH_TRY(parse_primary(parser, out));
        while (parser->next.kind == '\'')
            CLMATH_TRY(parser_add_step(parser, parser_take(parser), "transpose", out, 1, out));
    }
    parser->nesting--;
    return CLMATH_OK;
}

static clmath_status parse_product(struct parser *parser, clmath_operand *out) {
    CLMATH_TRY(parse_factor(parser, out));
    for (;;) {
        const struct lexeme sign = parser->next;
        if (sign.kind != '*' && sign.kind != '/' && sign.kind != LEXEME_DOT_STAR)
            return CLMATH_OK;
        clmath_operand right = { 0 };
        parser_take(parser);
        CLMATH_TRY(parse_factor(parser, &right));
        const char *op = sign.kind == '*' ? "multiply" : "elt_multiply";
        CLMATH_TRY(sign.kind == '/' ? divide(parser, sign, out, right)
                                    : combine(parser, sign, op, out, right));
    }
}

clmath_status parse_expression(struct parser *parser, clmath_operand *out) {
    CLMATH_TRY(parse_product(parser, out));
    while (parser->next.kind == '+' || parser->next.kind == '-') {
        const struct lexeme sign = parser_take(parser);
        clmath_operand right = { 0 };
        CLMATH_TRY(parse_product(parser, &right));
        CLMATH_TRY(combine(parser, sign, sign.kind == '+' ? "add" : "subtract", out, right));
    }
    return CLMATH_OK;
}
