#include "client/ctl/script/parser.h"

#include "proto/error.h"
#include "proto/wire.h"

#include <stdio.h>
#include <string.h>

void parser_skip_line_endings(struct parser *parser) {
    while (parser->next.kind == '\n')
        parser->next = lexeme_after(parser->next);
}

struct lexeme parser_take(struct parser *parser) {
    const struct lexeme taken = parser->next;
    parser->taken_end = taken.end;
    parser->next = lexeme_after(taken);
    if (parser->open_brackets > 0)
        parser_skip_line_endings(parser);
    return taken;
}

bool parser_take_if(struct parser *parser, int kind) {
    if (parser->next.kind != kind)
        return false;
    parser_take(parser);
    return true;
}

clmath_status parser_refuse(const struct parser *parser, const char *wanted) {
    const int kind = parser->next.kind;
    const char *hint = "";
    if (kind == '`')
        hint = "; this backquote is not closed";
    else if (kind == '^')
        hint = "; there are no powers but square(x)";
    else if (kind == '.' || (kind >= 0x80 && kind < LEXEME_NAME))
        hint = "; signs are ASCII, and a name with such a character goes in backquotes";
    return lexeme_fail(parser->next, parser->err, "expected %s%s", wanted, hint);
}

void parser_open(struct parser *parser) {
    parser->open_brackets++;
    parser_take(parser);
}

clmath_status parser_close(struct parser *parser, int bracket, const char *wanted) {
    parser->open_brackets--;
    return parser_take_if(parser, bracket) ? CLMATH_OK : parser_refuse(parser, wanted);
}

clmath_status parser_copy_name(struct parser *parser, struct lexeme name, char **out) {
    const size_t quote = *name.start == '`', length = (size_t)(name.end - name.start) - 2 * quote;
    if (length == 0 || length > CLMATH_MAX_NAME_BYTES || name.start[quote] == SCRIPT_UNNAMED)
        return lexeme_fail(name, parser->err, "a name has 1 to %d bytes, and the first is not %c",
                           CLMATH_MAX_NAME_BYTES, SCRIPT_UNNAMED);
    if (!(*out = script_allocate(parser->script, length + 1, parser->err)))
        return CLMATH_E_NO_MEMORY;
    memcpy(*out, name.start + quote, length);
    return CLMATH_OK;
}

static size_t value_count(const struct script *script) {
    return script->step_count + script->let_count + script->parameter_count;
}

clmath_status parser_make_name(struct parser *parser, const char **out) {
    enum { BYTES = 24 };
    char *name = script_allocate(parser->script, BYTES, parser->err);
    if (!name)
        return CLMATH_E_NO_MEMORY;
    snprintf(name, BYTES, "%c%zu", SCRIPT_UNNAMED, value_count(parser->script) + 1);
    *out = name;
    return CLMATH_OK;
}

clmath_status parser_check_room(const struct parser *parser, struct lexeme at) {
    if (value_count(parser->script) < SCRIPT_MAX_VALUES)
        return CLMATH_OK;
    return lexeme_fail(at, parser->err, "there may be at most %d steps and named values",
                       SCRIPT_MAX_VALUES);
}

clmath_status parser_add_step(struct parser *parser, struct lexeme at, const char *op,
                              const clmath_operand *args, size_t count, clmath_operand *out) {
    struct script *script = parser->script;
    const char *name;
    CLMATH_TRY(parser_check_room(parser, at));
    CLMATH_TRY(parser_make_name(parser, &name));
    clmath_operand *copy = script_allocate(script, count * sizeof *args, parser->err);
    if (!copy)
        return CLMATH_E_NO_MEMORY;
    memcpy(copy, args, count * sizeof *args);
    script->lines[script->step_count] = at.line;
    script->steps[script->step_count++] = (clmath_step){ name, op, copy, count };
    *out = clmath_named(name);
    return CLMATH_OK;
}
