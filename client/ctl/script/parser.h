/* What the parts of the parser share. It descends recursively, and adds each step as it ends. */
#pragma once

#include "client/ctl/script/lexer.h"
#include "client/ctl/script/script.h"

struct parser {
    struct script *script;
    struct lexeme next;
    const char *taken_end; /* of the lexeme before */
    int open_brackets;     /* within them, line endings are spaces */
    int nesting;
    clmath_error *err;
};

struct lexeme parser_take(struct parser *parser);
bool parser_take_if(struct parser *parser, int kind);
void parser_skip_line_endings(struct parser *parser);

/* Complains that the next lexeme is not what was `wanted`. */
clmath_status parser_refuse(const struct parser *parser, const char *wanted);

/* parser_open takes the next lexeme, which is a bracket. parser_close takes its partner. */
void parser_open(struct parser *parser);
clmath_status parser_close(struct parser *parser, int bracket, const char *wanted);

/* A name without its backquotes. Either way *out lasts as long as the script. */
clmath_status parser_copy_name(struct parser *parser, struct lexeme name, char **out);
clmath_status parser_make_name(struct parser *parser, const char **out);

/* Fails if the script has no room for another step, let or parameter. */
clmath_status parser_check_room(const struct parser *parser, struct lexeme at);

clmath_status parser_add_step(struct parser *parser, struct lexeme at, const char *op,
                              const clmath_operand *args, size_t count, clmath_operand *out);

clmath_status parse_number(struct parser *parser, double *out);
clmath_status parse_literal(struct parser *parser, clmath_operand *out);
clmath_status parse_expression(struct parser *parser, clmath_operand *out);
