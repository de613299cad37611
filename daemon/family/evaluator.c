#include "daemon/family/evaluator.h"

#include "kernels/sources.h"
#include "proto/excerpt.h"

#include <ctype.h>
#include <float.h>

enum { MOST_STEPS = 50000, MOST_CALL_DEPTH = 32 };

/* Where an expression stands. */
struct frame {
    int visible; /* of the evaluator's names */
    struct expression arguments;
    const node_id *values;
    const struct lexeme *blamed; /* in place of our own text: the user's call of it */
    int depth;
};

/* For failures in our own text that no call of the user's leads to. */
static const struct lexeme nowhere = { .start = "", .end = "", .line_start = "" };

/* ---- Names ----------------------------------------------------------------------------------- */

static const struct meaning *find_name(const struct evaluator *it, int visible, const char *name,
                                       bool is_function) {
    for (int i = visible - 1; i >= 0; i--)
        if (!!it->names[i].function == is_function && strcmp(it->names[i].name, name) == 0)
            return &it->names[i];
    return NULL;
}

const node_id *evaluator_find(const struct evaluator *it, const char *name) {
    const struct meaning *found = find_name(it, it->name_count, name, false);
    return found ? &found->value : NULL;
}

/* A user's function hides one of ours, so that a release can add to those. */
clmath_status evaluator_define(struct evaluator *it, struct meaning meaning, struct lexeme at,
                               clmath_error *err) {
    const struct meaning *earlier = find_name(it, it->name_count, meaning.name, meaning.function);
    if (earlier && earlier >= it->names + it->prelude_names)
        return lexeme_fail(at, err, "this name is defined already");
    if (it->name_count - it->prelude_names == MOST_NAMES)
        return lexeme_past_limit(at, err, "there may be at most %d names, y and eta included",
                                 MOST_NAMES);
    it->names[it->name_count++] = meaning;
    return CLMATH_OK;
}

clmath_status evaluator_new(struct evaluator **out, clmath_error *err) {
    static const char *const files[] = { "prelude.def", "families.def" };
    CLMATH_CLEANUP(evaluator_freep) struct evaluator *it = NULL;
    CLMATH_TRY(ALLOCATE(it, 1, err));
    row_graph_init(&it->graph);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        CLMATH_TRY(syntax_parse(kernel_source(files[i]), &it->preludes[i], err));
        const struct statement *own = it->preludes[i]->statements;
        for (size_t s = 0; s < it->preludes[i]->count; s++)
            it->names[it->name_count++] = (struct meaning){ own[s].name, &own[s] };
    }
    it->prelude_names = it->name_count;
    *out = CLMATH_TAKE(it);
    return CLMATH_OK;
}

void evaluator_free(struct evaluator *it) {
    for (size_t i = 0; i < COUNT_OF(it->preludes); i++)
        syntax_freep(&it->preludes[i]);
    free(it);
}

/* Of the function of that name in the table, or -1. */
static int arity_of(const char *name) {
    int arity = MOST_ARGUMENTS;
    while (arity >= 0 && !function_find(name, arity))
        arity--;
    return arity;
}

static clmath_status refuse_name(const struct evaluator *it, const struct frame *frame,
                                 const struct item *item, struct lexeme at, clmath_error *err) {
    const bool is_function = item->kind == ITEM_CALL;
    if (is_function && find_name(it, frame->visible, item->name, false))
        return lexeme_fail(at, err, "this is a value, and no function; a product needs *");
    if (!is_function &&
        (find_name(it, frame->visible, item->name, true) || arity_of(item->name) >= 0))
        return lexeme_fail(at, err,
                           "this name is not declared or defined above, but as a function: %s(...)",
                           item->name);
    struct text_nearest nearest = { item->name };
    for (int i = 0; i < frame->visible; i++)
        if (!!it->names[i].function == is_function)
            text_nearest_offer(&nearest, it->names[i].name);
    for (size_t i = 0; !is_function && i < frame->arguments.count; i++)
        text_nearest_offer(&nearest, frame->arguments.items[i].name);
    for (const struct function *own = functions; is_function && own->name; own++)
        if (isalpha(own->name[0]) && !own->has_no_slopes)
            text_nearest_offer(&nearest, own->name);
    for (const struct family *family = families; is_function && family->name; family++)
        text_nearest_offer(&nearest, family->name);
    if (is_function)
        return lexeme_fail(at, err,
                           "there is no such function, built in or above; the nearest is %s",
                           nearest.name.text);
    return lexeme_fail(at, err, "this name is not declared or defined above; the nearest is %s",
                       nearest.name.text);
}

/* ---- Calls of families ----------------------------------------------------------------------- */

/* Also under the names that Stan would give its density. */
static const struct family *find_family(const char *name) {
    for (const struct family *family = families; family->name; family++) {
        const size_t length = strlen(family->name);
        if (strncmp(name, family->name, length) == 0 &&
            (!name[length] || strcmp(name + length, "_lpdf") == 0 ||
             strcmp(name + length, "_lpmf") == 0))
            return family;
    }
    return NULL;
}

/* Adds to the condition *is_sound, unless the value is an input that is known to obey. */
static clmath_status require(struct evaluator *it, node_id value, const struct rule *rule,
                             node_id *is_sound, clmath_error *err) {
    struct row_graph *graph = &it->graph;
    const struct row_node *node = &graph->nodes[value];
    const struct rule *known =
        node->kind == NODE_DATA || node->kind == NODE_PARAMETER ? node->rule : NULL;
    if (known && known->lower >= rule->lower && known->upper <= rule->upper &&
        known->is_whole >= rule->is_whole)
        return CLMATH_OK;
    return evaluate_text(
        it, rule->is_whole ? "d && a > b && a < c && is_whole(a)" : "d && a > b && a < c",
        VALUES(value, row_graph_number(graph, rule->lower), row_graph_number(graph, rule->upper),
               *is_sound),
        is_sound, err);
}

/* A family trusts its arguments. A computed chance may round to 0 or 1. */
static clmath_status check_domain(struct evaluator *it, const struct family *family,
                                  const node_id *args, node_id *is_sound, clmath_error *err) {
    static const struct rule chance = { .lower = -DBL_TRUE_MIN, .upper = 1 + DBL_EPSILON };
    *is_sound = ONE_NODE;
    if (family->response->is_out_of_data)
        *is_sound = APPLY(&it->graph, "<=", args[0], args[1]);
    CLMATH_TRY(require(it, *args++, family->response->rule, is_sound, err));
    for (int i = 0; i < family->data_count; i++)
        CLMATH_TRY(require(it, *args++, family->data[i].rule, is_sound, err));
    for (int i = 0; i < family->parameter_count; i++) {
        const struct parameter *own = &family->parameters[i];
        CLMATH_TRY(require(it, args[1 + i], own->role == ROLE_PROBABILITY ? &chance : own->rule,
                           is_sound, err));
    }
    return CLMATH_OK;
}

static clmath_status call_row_function(struct evaluator *it, const struct family *family,
                                       const node_id *args, node_id *out, clmath_error *err) {
    struct row_graph *graph = &it->graph;
    const node_id y = args[0], *eta = args + 1 + family->data_count;
    node_id data = family->data_count ? args[1] : ZERO_NODE, constant = ZERO_NODE, is_sound;
    if (family->response->derived)
        CLMATH_TRY(evaluate_text(it, family->response->derived, VALUES(y), &data, err));
    if (family->constant && (family->constant_term != it->hosts_constant || y != it->y))
        CLMATH_TRY(evaluate_text(it, family->constant, VALUES(y, data), &constant, err));
    CLMATH_TRY(check_domain(it, family, args, &is_sound, err));

    struct row_node prepare = { .family = family,
                                .kind = NODE_PREPARE,
                                .count = (int16_t)family->parameter_count };
    memcpy(prepare.args, eta + 1, (size_t)prepare.count * sizeof *eta);
    const struct row_node call = {
        .family = family, { y, data, *eta, row_graph_add(graph, prepare) }, NODE_CALL, 4
    };
    const struct row_node lp = { .args = { row_graph_add(graph, call) },
                                 NODE_PART,
                                 1,
                                 family->is_centred ? PART_CENTRED_LP : PART_LP };
    *out = APPLY(graph, "?:", is_sound, APPLY(graph, "+", row_graph_add(graph, lp), constant),
                 row_graph_number(graph, NAN));
    return CLMATH_OK;
}

/* ---- Expressions ----------------------------------------------------------------------------- */

static clmath_status evaluate_in(struct evaluator *it, const struct frame *frame,
                                 struct expression expression, node_id *out, clmath_error *err);

static const struct lexeme *place_of(const struct frame *frame, const struct item *item) {
    return frame->blamed ? frame->blamed : &item->at;
}

static clmath_status check_count(const struct item *item, int wanted, struct lexeme at,
                                 clmath_error *err) {
    if (item->count == wanted)
        return CLMATH_OK;
    return lexeme_fail(at, err, "%.64s takes %d argument%s, but has %d", item->name, wanted,
                       text_plural((size_t)wanted), item->count);
}

static clmath_status expand(struct evaluator *it, const struct frame *caller,
                            const struct item *item, const struct meaning *called,
                            const node_id *args, node_id *out, clmath_error *err) {
    const int place = (int)(called - it->names);
    const struct lexeme *at = place_of(caller, item);
    const struct frame frame = { place, called->function->arguments, args,
                                 place < it->prelude_names ? at : NULL, caller->depth + 1 };
    CLMATH_TRY(check_count(item, (int)frame.arguments.count, *at, err));
    if (frame.depth > MOST_CALL_DEPTH)
        return clmath_fail(err, CLMATH_E_LIMIT, "functions call each other more than %d deep",
                           MOST_CALL_DEPTH);
    return evaluate_in(it, &frame, called->function->value, out, err);
}

/* Our own text calls a family only within its domain. */
static clmath_status expand_family(struct evaluator *it, const struct frame *frame,
                                   const struct item *item, const struct family *family,
                                   const node_id *args, node_id *out, clmath_error *err) {
    const struct meaning *defined =
        find_name(it, MIN(frame->visible, it->prelude_names), family->name, true);
    CLMATH_TRY(expand(it, frame, item, defined, args, out, err));
    if (frame->visible <= it->prelude_names)
        return CLMATH_OK;
    node_id is_sound;
    CLMATH_TRY(check_domain(it, family, args, &is_sound, err));
    return evaluate_text(it, "provided(a, b)", VALUES(is_sound, *out), out, err);
}

static clmath_status call(struct evaluator *it, const struct frame *frame, const struct item *item,
                          const node_id *args, node_id *out, clmath_error *err) {
    const struct lexeme at = *place_of(frame, item);
    const struct family *family = find_family(item->name);
    const struct meaning *defined = find_name(it, frame->visible, item->name, true);
    if (family && family->is_defined && (!defined || defined < it->names + it->prelude_names))
        return expand_family(it, frame, item, family, args, out, err);
    if (defined)
        return expand(it, frame, item, defined, args, out, err);
    if (family && family->response->classes != NO_CLASSES)
        return lexeme_fail(at, err, "a family with classes cannot be called");
    if (family) {
        CLMATH_TRY(check_count(item, 2 + family->data_count + family->parameter_count, at, err));
        return call_row_function(it, family, args, out, err);
    }
    const struct function *own = function_find(item->name, item->count);
    if (own) {
        *out = row_graph_apply(&it->graph, own, args);
        return CLMATH_OK;
    }
    const int arity = arity_of(item->name);
    return arity >= 0 ? check_count(item, arity, at, err) : refuse_name(it, frame, item, at, err);
}

static clmath_status look_up(const struct evaluator *it, const struct frame *frame,
                             const struct item *item, node_id *out, clmath_error *err) {
    for (size_t i = 0; i < frame->arguments.count; i++)
        if (strcmp(frame->arguments.items[i].name, item->name) == 0) {
            *out = frame->values[i];
            return CLMATH_OK;
        }
    const struct meaning *found = find_name(it, frame->visible, item->name, false);
    if (!found)
        return refuse_name(it, frame, item, *place_of(frame, item), err);
    *out = found->value;
    return CLMATH_OK;
}

static clmath_status take_item(struct evaluator *it, const struct frame *frame,
                               const struct item *item, const node_id *args, node_id *out,
                               clmath_error *err) {
    if (item->kind == ITEM_NAME)
        return look_up(it, frame, item, out, err);
    if (item->kind == ITEM_CALL)
        return call(it, frame, item, args, out, err);
    if (item->kind == ITEM_LIST || (item->kind == ITEM_SIGN && item->name[0] == '\''))
        return lexeme_fail(item->at, err, "a row's log density has numbers, and no vectors");
    if (item->kind == ITEM_NUMBER)
        *out = row_graph_number(&it->graph, item->number);
    else if (item->count == 1 && item->name[0] == '+')
        *out = args[0];
    else
        *out = row_graph_apply(
            &it->graph, function_find(item->name + (item->name[0] == '.'), item->count), args);
    return CLMATH_OK;
}

static clmath_status evaluate_in(struct evaluator *it, const struct frame *frame,
                                 struct expression expression, node_id *out, clmath_error *err) {
    for (const struct item *item = expression.items; item < expression.items + expression.count;
         item++) {
        const int first = it->pending_count - item->count;
        if (it->steps++ == MOST_STEPS || first == MOST_PENDING || it->graph.is_full)
            return clmath_fail(err, CLMATH_E_LIMIT,
                               "with its derivatives it has more than %d nodes, or more than %d "
                               "steps once its functions are written out",
                               MOST_NODES, MOST_STEPS);
        node_id value = ZERO_NODE;
        CLMATH_TRY(take_item(it, frame, item, it->pending + first, &value, err));
        it->pending[first] = value;
        it->pending_count = first + 1;
    }
    *out = it->pending[--it->pending_count];
    return CLMATH_OK;
}

clmath_status evaluate(struct evaluator *it, struct expression expression, node_id *out,
                       clmath_error *err) {
    return evaluate_in(it, &(struct frame){ it->name_count }, expression, out, err);
}

clmath_status evaluate_text(struct evaluator *it, const char *text, const node_id *values,
                            node_id *out, clmath_error *err) {
    static const struct item letters[MOST_ARGUMENTS + 1] = {
        { .name = "a" }, { .name = "b" }, { .name = "c" }, { .name = "d" }, { .name = "f" }
    };
    const struct frame frame = { it->prelude_names, { letters, COUNT_OF(letters) }, values };
    CLMATH_CLEANUP(syntax_freep) struct syntax *syntax = NULL;
    CLMATH_TRY(syntax_parse(text, &syntax, err));
    return evaluate_in(it, &frame, syntax->statements->value, out, err);
}

clmath_status evaluate_call(struct evaluator *it, const char *name, const node_id *args, int count,
                            node_id *out, clmath_error *err) {
    return call(it, &(struct frame){ it->prelude_names },
                &(struct item){ ITEM_CALL, count, nowhere, name }, args, out, err);
}
