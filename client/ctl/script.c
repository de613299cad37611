#include "client/ctl/script.h"

#include "proto/excerpt.h"
#include "proto/macros.h"
#include "proto/memory.h"

#include <math.h>
#include <string.h>

void script_freep(struct script **script) {
    if (!*script)
        return;
    syntax_freep(&(*script)->syntax);
    pool_clear(&(*script)->pool);
    dictionary_clear(&(*script)->mentioned);
    dictionary_clear(&(*script)->defined);
    free(CLMATH_TAKE(*script));
}

clmath_computation script_computation(const struct script *script) {
    return *CLMATH_OPTS(clmath_computation, .lets = script->lets, .let_count = script->let_count,
                        .steps = script->steps, .step_count = script->step_count);
}

const char *script_last_name(const struct script *script) {
    return script->results[script->result_count - 1].name;
}

bool script_explain(const struct script *script, clmath_error *err) {
    static const char opening[] = "step ", closing[] = "): ";
    const char *cause = strstr(err->message, closing);
    if (!cause || !text_starts_with(err->message, opening))
        return false;
    const size_t step = strtoul(err->message + strlen(opening), NULL, 10) - 1;
    if (step >= script->step_count)
        return false;
    clmath_describe(err, err->code, "line %zu, in %s: %s", script->lines[step],
                    script->steps[step].op, cause + strlen(closing));
    return true;
}

/* ---- Steps ----------------------------------------------------------------------------------- */

static size_t value_count(const struct script *script) {
    return script->step_count + script->let_count + script->parameter_count;
}

static clmath_status make_name(struct script *script, const char **out, clmath_error *err) {
    return pool_print(&script->pool, out, err, "%c%zu", SCRIPT_UNNAMED, value_count(script) + 1);
}

/* For another step, let or parameter. */
static clmath_status check_room(const struct script *script, struct lexeme at, clmath_error *err) {
    if (value_count(script) < SCRIPT_MAX_VALUES)
        return CLMATH_OK;
    return lexeme_fail(at, err, "there may be at most %d steps and named values",
                       SCRIPT_MAX_VALUES);
}

/* The step's result takes the place of its first argument. */
static clmath_status add_step(struct script *script, struct lexeme at, const char *op,
                              clmath_operand *args, size_t count, clmath_error *err) {
    const char *name;
    CLMATH_TRY(check_room(script, at, err));
    CLMATH_TRY(make_name(script, &name, err));
    clmath_operand *copy;
    CLMATH_TRY(ALLOCATE_IN(&script->pool, copy, count, err));
    memcpy(copy, args, count * sizeof *args);
    script->lines[script->step_count] = at.line;
    script->steps[script->step_count++] = (clmath_step){ name, op, copy, count };
    *args = clmath_named(name);
    return CLMATH_OK;
}

static clmath_status scale(struct script *script, struct lexeme at, clmath_operand *value,
                           double factor, clmath_error *err) {
    clmath_operand args[] = { *value, clmath_number(factor) };
    CLMATH_TRY(add_step(script, at, "multiply", args, COUNT_OF(args), err));
    *value = *args;
    return CLMATH_OK;
}

/* ---- Expressions ----------------------------------------------------------------------------- */

static const struct {
    const char *sign;
    int count;
    const char *op;
} operations[] = {
    { "+", 2, "add" },           { "-", 2, "subtract" },  { "*", 2, "multiply" },
    { ".*", 2, "elt_multiply" }, { "'", 1, "transpose" },
};

static clmath_status negate(struct script *script, struct lexeme sign, clmath_operand *value,
                            clmath_error *err) {
    if (value->kind != CLMATH_OPERAND_NUMBER)
        return scale(script, sign, value, -1, err);
    value->number = -value->number;
    return CLMATH_OK;
}

static clmath_status divide(struct script *script, struct lexeme sign, clmath_operand *left,
                            clmath_operand right, clmath_error *err) {
    if (right.kind != CLMATH_OPERAND_NUMBER)
        return lexeme_fail(sign, err,
                           "only a written number can follow '/'; a name such as `user/x` goes in "
                           "backquotes");
    const bool is_number = left->kind == CLMATH_OPERAND_NUMBER;
    const double quotient = (is_number ? left->number : 1) / right.number;
    if (!isfinite(quotient))
        return lexeme_fail(sign, err, "the quotient is not finite");
    if (!is_number)
        return scale(script, sign, left, quotient, err);
    left->number = quotient;
    return CLMATH_OK;
}

static clmath_status lower_sign(struct script *script, const struct item *sign,
                                clmath_operand *args, clmath_error *err) {
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (operations[i].count == sign->count && strcmp(operations[i].sign, sign->name) == 0)
            return add_step(script, sign->at, operations[i].op, args, (size_t)sign->count, err);
    switch (sign->at.kind) {
    case '+':
        return CLMATH_OK;
    case '-':
        return negate(script, sign->at, args, err);
    case '/':
        return divide(script, sign->at, args, args[1], err);
    case '^':
        return lexeme_fail(sign->at, err, "there are no powers but square(x)");
    default:
        return lexeme_fail(sign->at, err, "only a family's definition can use '%s'", sign->name);
    }
}

/* The item's value takes the place of its first argument. */
static clmath_status lower_item(struct script *script, const struct item *item,
                                clmath_operand *args, clmath_error *err) {
    switch (item->kind) {
    case ITEM_NUMBER:
        *args = clmath_number(item->number);
        return CLMATH_OK;
    case ITEM_LIST:
        *args = clmath_inline(*item->list);
        return CLMATH_OK;
    case ITEM_NAME:
        *args = clmath_named(item->name);
        return dictionary_add(&script->mentioned, item->name, strlen(item->name) + 1, NULL, err);
    case ITEM_SIGN:
        return lower_sign(script, item, args, err);
    default:
        if (item->count == 0 || item->count > SCRIPT_MAX_ARGUMENTS)
            return lexeme_fail(item->at, err, "no function takes so %s arguments",
                               item->count ? "many" : "few");
        return add_step(script, item->at, item->name, args, (size_t)item->count, err);
    }
}

static clmath_status lower_expression(struct script *script, struct expression expression,
                                      clmath_operand *out, clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) clmath_operand *stack = NULL;
    CLMATH_TRY(ALLOCATE(stack, expression.count, err));
    clmath_operand *top = stack;
    for (size_t i = 0; i < expression.count; i++) {
        top -= expression.items[i].count;
        CLMATH_TRY(lower_item(script, &expression.items[i], top++, err));
    }
    *out = *stack;
    return CLMATH_OK;
}

/* ---- Statements ------------------------------------------------------------------------------ */

/* What a last statement without a name is called, unless the script has a use for that. */
#define LAST_NAME "value"

static bool has_name(const struct dictionary *names, const char *name) {
    return dictionary_find(names, name, strlen(name) + 1) < names->count;
}

/* A step hides a resident matrix from there on, but a let or a parameter does so everywhere. */
static clmath_status define(struct script *script, const struct statement *statement, bool is_step,
                            clmath_error *err) {
    const char *name = statement->name;
    if (has_name(&script->defined, name))
        return lexeme_fail(statement->name_at, err, "this name is defined already");
    if (!is_step && has_name(&script->mentioned, name))
        return lexeme_fail(statement->name_at, err, "this name is used before it is defined");
    return dictionary_add(&script->defined, name, strlen(name) + 1, NULL, err);
}

static clmath_status lower_declaration(struct script *script, const struct statement *it,
                                       clmath_error *err) {
    if (it->is_data)
        return lexeme_fail(it->first, err,
                           "data need no declaration; use a resident matrix's name");
    if (it->type == TYPE_INT)
        return lexeme_fail(it->first, err, "a parameter is a real, a vector or a matrix");
    if (it->lower.count > 0 || it->upper.count > 0)
        return lexeme_fail(lexeme_after(it->first), err, "bounds belong to the program's caller");
    if (it->value.count > 0)
        return lexeme_fail(lexeme_after(it->name_at), err,
                           "only a parameter has a type; write NAME = ... without one");
    CLMATH_TRY(check_room(script, it->name_at, err));
    CLMATH_TRY(define(script, it, false, err));
    script->parameters[script->parameter_count++] = (clmath_parameter){
        .name = it->name, .rank = (int)it->type, .shape = { it->sizes[0], it->sizes[1] }
    };
    return CLMATH_OK;
}

/* Makes the value a let or a step of its own, and points *name at the place of its name. */
static clmath_status hold(struct script *script, struct lexeme at, clmath_operand value,
                          const char ***name, clmath_error *err) {
    if (value.kind != CLMATH_OPERAND_RESIDENT) {
        CLMATH_TRY(check_room(script, at, err));
        clmath_named_operand *let = &script->lets[script->let_count];
        CLMATH_TRY(make_name(script, &let->name, err));
        let->value = value;
        script->let_count++;
        *name = &let->name;
        return CLMATH_OK;
    }
    if (*value.name != SCRIPT_UNNAMED)
        CLMATH_TRY(scale(script, at, &value, 1, err));
    *name = &script->steps[script->step_count - 1].as;
    return CLMATH_OK;
}

/* On one line, and without comments. */
static clmath_status copy_text(struct script *script, const struct statement *it, const char **out,
                               clmath_error *err) {
    char *copy;
    CLMATH_TRY(ALLOCATE_IN(&script->pool, copy, (size_t)(it->end - it->first.start) + 1, err));
    *out = copy;
    const char *end = it->first.start;
    for (struct lexeme part = it->first; part.start < it->end; part = lexeme_after(part)) {
        if (part.kind == '\n')
            continue;
        if (part.start > end)
            *copy++ = ' ';
        copy = mempcpy(copy, part.start, (size_t)(part.end - part.start));
        end = part.end;
    }
    return CLMATH_OK;
}

static bool may_be_named_last(const struct script *script, const struct statement *it) {
    return it == &script->syntax->statements[script->syntax->count - 1] &&
           !has_name(&script->mentioned, LAST_NAME) && !has_name(&script->defined, LAST_NAME);
}

static clmath_status lower_value(struct script *script, const struct statement *it,
                                 clmath_error *err) {
    clmath_operand value;
    const char **name, *expression = NULL;
    CLMATH_TRY(lower_expression(script, it->value, &value, err));
    CLMATH_TRY(hold(script, it->first, value, &name, err));
    if (it->name) {
        CLMATH_TRY(define(script, it, value.kind == CLMATH_OPERAND_RESIDENT, err));
        *name = it->name;
    } else {
        CLMATH_TRY(copy_text(script, it, &expression, err));
        if (may_be_named_last(script, it))
            *name = LAST_NAME;
    }
    script->results[script->result_count++] = (struct script_result){ *name, expression };
    return CLMATH_OK;
}

clmath_status script_parse(const char *text, struct script **out, clmath_error *err) {
    if (strnlen(text, SCRIPT_MAX_BYTES + 1) > SCRIPT_MAX_BYTES)
        return clmath_fail(err, CLMATH_E_LIMIT, "the lines are over %d MiB; upload large matrices",
                           SCRIPT_MAX_BYTES >> 20);
    CLMATH_CLEANUP(script_freep) struct script *script = calloc(1, sizeof *script);
    CLMATH_TRY(ALLOCATED(script, err));
    CLMATH_TRY(syntax_parse(text, &script->syntax, err));
    for (size_t i = 0; i < script->syntax->count; i++) {
        const struct statement *it = &script->syntax->statements[i];
        if (it->kind == STATEMENT_FUNCTION)
            return lexeme_fail(it->first, err, "only a family's definition can define a function");
        CLMATH_TRY(it->kind == STATEMENT_VALUE ? lower_value(script, it, err)
                                               : lower_declaration(script, it, err));
    }
    if (script->result_count == 0)
        return clmath_fail(err, CLMATH_E_INVALID, "there is no line to compute");
    *out = CLMATH_TAKE(script);
    return CLMATH_OK;
}
