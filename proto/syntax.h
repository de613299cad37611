/* The one parser of stored programs and of families' definitions. It knows the grammar, and leaves
 * to its callers what names and signs mean. */
#pragma once

#include "proto/lexer.h"

enum {
    SYNTAX_MAX_NESTING = 64,
    SYNTAX_MAX_ARGUMENTS = 32,  /* where a function is defined */
    SYNTAX_MAX_ITEMS = 1 << 16, /* with the statements; a list is one */
    SYNTAX_RESERVED = '#',      /* no name starts with it, so callers may make such names */
};

/* An expression is a run of items in postfix order, so that nobody needs recursion to read it. */
struct item {
    enum { ITEM_NUMBER, ITEM_NAME, ITEM_CALL, ITEM_SIGN, ITEM_LIST } kind;
    int count; /* of the values before it that it takes */
    struct lexeme at;
    /* Without backquotes. A sign is as written: "-" takes one value or two, and "?:" three. */
    const char *name;
    double number;
    const clmath_array *list; /* of a written vector or matrix, which takes no values */
};

/* It is absent if it has no items. */
struct expression {
    const struct item *items;
    size_t count;
};

/* `real a, b` is two declarations. */
struct statement {
    enum {
        STATEMENT_VALUE,       /* [NAME "="] expression */
        STATEMENT_FUNCTION,    /* NAME "(" NAME {"," NAME} ")" "=" expression */
        STATEMENT_DECLARATION, /* ["data"] type ["<" bounds ">"] ["[" sizes "]"] NAME ["=" value] */
    } kind;
    struct lexeme first, name_at; /* without a name, they are the same */
    const char *end;              /* of its text */
    const char *name;             /* NULL for a value without one */
    struct expression value;
    struct expression arguments; /* of a function: a name each */

    bool is_data;
    enum { TYPE_REAL, TYPE_VECTOR, TYPE_MATRIX, TYPE_INT } type; /* the first three are ranks */
    struct expression lower, upper;
    int64_t sizes[2];
};

struct syntax {
    const struct statement *statements;
    size_t count;
    struct lexeme end;
};

/* *out points into `text`. Release it with syntax_freep. */
clmath_status syntax_parse(const char *text, struct syntax **out, clmath_error *err);
void syntax_freep(struct syntax **syntax);
