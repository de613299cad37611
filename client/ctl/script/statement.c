/*   script       statements, between line endings or ";"
 *   statement    type NAME {"," NAME} | [NAME "="] expression
 *   type         "real" | "vector" "[" NUMBER "]" | "matrix" "[" NUMBER "," NUMBER "]" */
#include "client/ctl/script/parser.h"
#include "proto/cleanup.h"
#include "proto/error.h"
#include "proto/macros.h"

#include <math.h>
#include <string.h>

/* What a last statement without a name is called, unless the script has a use for that. */
#define LAST_NAME "value"

static const char *const types_by_rank[] = { "real", "vector", "matrix" };

static bool has_name(const struct dictionary *names, const char *name) {
    return dictionary_find(names, name, strlen(name) + 1) < names->count;
}

/* A step hides a resident matrix from there on, but a let or a parameter does so everywhere. */
static clmath_status define(struct parser *parser, struct lexeme at, bool is_step,
                            const char **out) {
    struct script *script = parser->script;
    char *name;
    CLMATH_TRY(parser_copy_name(parser, at, &name));
    if (has_name(&script->defined, name))
        return lexeme_fail(at, parser->err, "this name is defined already");
    if (!is_step && has_name(&script->mentioned, name))
        return lexeme_fail(at, parser->err, "this name is used before it is defined");
    *out = name;
    return dictionary_add(&script->defined, name, strlen(name) + 1, NULL, parser->err);
}

static clmath_status parse_shape(struct parser *parser, clmath_parameter *type) {
    if (parser->next.kind != '[')
        return parser_refuse(parser, "sizes, as in vector[3] or matrix[2, 3]");
    parser_open(parser);
    for (int axis = 0; axis < type->rank; axis++) {
        if (axis > 0 && !parser_take_if(parser, ','))
            return parser_refuse(parser, "',' and the number of columns");
        const struct lexeme at = parser->next;
        double size = 0;
        CLMATH_TRY(parse_number(parser, &size));
        if (size != floor(size) || size > INT32_MAX)
            return lexeme_fail(at, parser->err, "a size is a whole number below 2^31");
        type->shape[axis] = (int64_t)size;
    }
    return parser_close(parser, ']', "']'");
}

/* The rank that a statement declares, or -1. A matrix may be named as a type is. */
static int declared_rank(struct lexeme first) {
    const int second = lexeme_after(first).kind;
    for (int rank = 0; rank < (int)COUNT_OF(types_by_rank); rank++)
        if (lexeme_is(first, types_by_rank[rank]) &&
            (second == LEXEME_NAME || second == '[' || second == '<'))
            return rank;
    return -1;
}

static clmath_status parse_declaration(struct parser *parser, int rank) {
    struct script *script = parser->script;
    clmath_parameter parameter = { .rank = rank };
    parser_take(parser);
    if (parser->next.kind == '<')
        return lexeme_fail(parser->next, parser->err, "bounds belong to the program's caller");
    if (rank > 0)
        CLMATH_TRY(parse_shape(parser, &parameter));
    do {
        if (parser->next.kind != LEXEME_NAME)
            return parser_refuse(parser, "the parameter's name");
        CLMATH_TRY(parser_check_room(parser, parser->next));
        CLMATH_TRY(define(parser, parser_take(parser), false, &parameter.name));
        script->parameters[script->parameter_count++] = parameter;
    } while (parser_take_if(parser, ','));
    if (parser->next.kind == '=')
        return lexeme_fail(parser->next, parser->err,
                           "only a parameter has a type; write NAME = ... without one");
    return CLMATH_OK;
}

/* Makes the value a let or a step of its own, and points *name at the place of its name. */
static clmath_status hold(struct parser *parser, struct lexeme at, clmath_operand value,
                          const char ***name) {
    struct script *script = parser->script;
    if (value.kind != CLMATH_OPERAND_RESIDENT) {
        CLMATH_TRY(parser_check_room(parser, at));
        clmath_named_operand *let = &script->lets[script->let_count];
        CLMATH_TRY(parser_make_name(parser, &let->name));
        let->value = value;
        script->let_count++;
        *name = &let->name;
        return CLMATH_OK;
    }
    if (*value.name != SCRIPT_UNNAMED) {
        const clmath_operand copy[] = { value, clmath_number(1) };
        CLMATH_TRY(parser_add_step(parser, at, "multiply", copy, COUNT_OF(copy), &value));
    }
    *name = &script->steps[script->step_count - 1].as;
    return CLMATH_OK;
}

/* On one line, and without comments. */
static clmath_status copy_expression(struct parser *parser, struct lexeme first, const char **out) {
    const size_t length = (size_t)(parser->taken_end - first.start);
    char *copy = script_allocate(parser->script, length + 1, parser->err);
    if (!copy)
        return CLMATH_E_NO_MEMORY;
    *out = copy;
    const char *end = first.start;
    for (struct lexeme part = first; part.start < parser->taken_end; part = lexeme_after(part)) {
        if (part.kind == '\n')
            continue;
        if (part.start > end)
            *copy++ = ' ';
        copy = mempcpy(copy, part.start, (size_t)(part.end - part.start));
        end = part.end;
    }
    return CLMATH_OK;
}

static bool is_separator(struct lexeme lexeme) {
    return lexeme.kind == '\n' || lexeme.kind == ';';
}

static bool may_be_named_last(const struct parser *parser) {
    struct lexeme lexeme = parser->next;
    while (is_separator(lexeme))
        lexeme = lexeme_after(lexeme);
    return lexeme.kind == LEXEME_END && !has_name(&parser->script->mentioned, LAST_NAME) &&
           !has_name(&parser->script->defined, LAST_NAME);
}

static clmath_status parse_result(struct parser *parser) {
    const struct lexeme first = parser->next;
    const bool is_named = first.kind == LEXEME_NAME && lexeme_after(first).kind == '=';
    if (is_named) {
        parser_take(parser);
        parser_take(parser);
    }
    clmath_operand value = { 0 };
    const char **name, *expression = NULL;
    CLMATH_TRY(parse_expression(parser, &value));
    CLMATH_TRY(hold(parser, first, value, &name));
    if (is_named)
        CLMATH_TRY(define(parser, first, value.kind == CLMATH_OPERAND_RESIDENT, name));
    else
        CLMATH_TRY(copy_expression(parser, first, &expression));
    if (!is_named && may_be_named_last(parser))
        *name = LAST_NAME;
    struct script *script = parser->script;
    script->results[script->result_count++] = (struct script_result){ *name, expression };
    return CLMATH_OK;
}

static clmath_status parse_separators(struct parser *parser) {
    bool has_semicolon = false;
    if (!is_separator(parser->next) && parser->next.kind != LEXEME_END)
        return parser_refuse(parser, "an operator, ';' or the end of the line");
    while (is_separator(parser->next))
        has_semicolon |= parser_take(parser).kind == ';';
    if (parser->next.kind == '-' && !has_semicolon)
        return lexeme_fail(parser->next, parser->err,
                           "to continue the line above, end it with this sign; else with ';'");
    return CLMATH_OK;
}

clmath_status script_parse(const char *text, struct script **out, clmath_error *err) {
    if (strnlen(text, SCRIPT_MAX_BYTES + 1) > SCRIPT_MAX_BYTES)
        return clmath_fail(err, CLMATH_E_LIMIT, "the lines are over %d MiB; upload large matrices",
                           SCRIPT_MAX_BYTES >> 20);
    CLMATH_CLEANUP(script_freep) struct script *script = calloc(1, sizeof *script);
    if (!script)
        return clmath_fail(err, CLMATH_E_NO_MEMORY, "no memory for the lines");
    struct parser parser = { .script = script, .next = lexeme_first(text), .err = err };
    while (is_separator(parser.next))
        parser_take(&parser);
    while (parser.next.kind != LEXEME_END) {
        const int rank = declared_rank(parser.next);
        CLMATH_TRY(rank >= 0 ? parse_declaration(&parser, rank) : parse_result(&parser));
        CLMATH_TRY(parse_separators(&parser));
    }
    if (script->result_count == 0)
        return clmath_fail(err, CLMATH_E_INVALID, "there is no line to compute");
    *out = CLMATH_TAKE(script);
    return CLMATH_OK;
}
