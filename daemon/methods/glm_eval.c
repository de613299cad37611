/* glm.eval: a model that lasts for one pass. Its parameters come as operands and make up a theta,
 * except for those with a value for each row, which join the definition. */
#include "daemon/methods/glm_definition.h"
#include "daemon/methods/methods.h"
#include "daemon/model/model.h"
#include "daemon/text.h"

struct eval {
    struct call call;
    struct family_choice choice;
    struct definition definition;
    struct operand alpha, beta, cuts; /* which are read first, since the model's sizes follow */
    struct operand *parameters;       /* for each block of theta; absent if it varies by row */
    bool wants_pointwise, wants_d_x, wants_d_y;

    struct model *model;
    struct preparation preparation;
    double lp, *gradient; /* which is theta until the pass, and is followed by the rest */
    struct row_results by_row;
};

/* ---- The parameters -------------------------------------------------------------------------- */

static struct operand take(struct operand *from) {
    const struct operand taken = *from;
    *from = (struct operand){ 0 };
    return taken;
}

static struct operand *row_parameter(struct eval *eval, int number) {
    return &eval->definition.inputs[parameter_field(eval->definition.family, number)].operand;
}

static clmath_status read_needed(const struct eval *eval, const char *name, struct operand *out,
                                 clmath_error *err) {
    CLMATH_TRY(family_check_argument(&eval->call, eval->definition.family, name, true, err));
    return operand_read_real(&eval->call, eval->call.arguments, name, name, out, err);
}

/* If one of the family's own varies by row, all are taken to. */
static clmath_status read_row_parameters(struct eval *eval, clmath_error *err) {
    const struct family *family = eval->definition.family;
    bool any_varies = false;
    for (int i = 0; i < family->parameter_count; i++) {
        CLMATH_TRY(read_needed(eval, family->parameters[i].name, row_parameter(eval, i), err));
        any_varies |= operand_varies_by_row(row_parameter(eval, i));
    }
    for (int i = 0; !any_varies && i < family->parameter_count; i++)
        operand_clear(row_parameter(eval, i));
    return CLMATH_OK;
}

static bool is_empty_list(const struct operand *operand) {
    return operand->array.rank == 1 && operand->array.shape[0] == 0;
}

static clmath_status complete_definition(struct eval *eval, clmath_error *err) {
    const struct call *call = &eval->call;
    struct definition *definition = &eval->definition;
    const enum classes classes = definition->family->response->classes;
    CLMATH_TRY(
        family_check_argument(call, definition->family, "cuts", classes == ORDERED_CLASSES, err));
    if (classes == ORDERED_CLASSES)
        CLMATH_TRY(family_check_argument(call, definition->family, "alpha", false, err));
    CLMATH_TRY(read_row_parameters(eval, err));
    CLMATH_TRY(operand_read_real(call, call->arguments, "alpha", "alpha", &eval->alpha, err));
    CLMATH_TRY(operand_read_real(call, call->arguments, "beta", "beta", &eval->beta, err));
    CLMATH_TRY(operand_read_real(call, call->arguments, "cuts", "cuts", &eval->cuts, err));

    if (classes == ORDERED_CLASSES)
        definition->classes = clmath_array_rows(&eval->cuts.array) + 1;
    else if (classes == UNORDERED_CLASSES)
        definition->classes = is_empty_list(&eval->beta) ? clmath_array_rows(&eval->alpha.array)
                                                         : clmath_array_columns(&eval->beta.array);
    else if (operand_varies_by_row(&eval->alpha))
        definition->inputs[ALPHA_FIELD].operand = take(&eval->alpha);
    definition->has_intercept[0] = eval->alpha.is_given;
    for (int p = 1; p < definition->family->predictor_count; p++) {
        const struct block_name alpha = family_block_name(definition->family, p, "alpha");
        if (!definition->has_intercept[p] && argument(call->arguments, alpha.text))
            return clmath_fail(err, CLMATH_E_INVALID,
                               "%s is given, but its predictor has no intercept", alpha.text);
        definition->has_intercept[p] = argument(call->arguments, alpha.text);
    }

    /* In JSON, a matrix without rows is [] however many columns it has. */
    if (is_empty_list(&definition->x) && is_empty_list(&definition->inputs[Y_FIELD].operand) &&
        eval->beta.array.rank > 0 && definition->factor_count == 0 &&
        !definition->sparse.is_given) {
        operand_clear(&definition->x);
        definition->x =
            (struct operand){ true,
                              .array = { .rank = 2, .shape = { 0, eval->beta.array.shape[0] } } };
    }
    return CLMATH_OK;
}

static clmath_status read_block(struct eval *eval, const struct theta_block *block,
                                struct operand *out, clmath_error *err) {
    if (block->role == ROLE_GROUP_TERM) {
        const msgpack_object *terms = argument(eval->call.arguments, "groups")->via.array.ptr;
        char what[32];
        snprintf(what, sizeof what, "u of group term %d", block->number + 1);
        return operand_read_real(&eval->call, &terms[block->number], "u", what, out, err);
    }
    if (block->predictor == 0)
        *out = take(block->role == ROLE_INTERCEPT ? &eval->alpha
                    : block->role == ROLE_CUTS    ? &eval->cuts
                                                  : &eval->beta);
    else if (block->predictor > 0 || !eval->model->design.shape.has_row_parameters)
        return read_needed(eval, block->name.text, out, err);
    return CLMATH_OK;
}

static clmath_status read_parameters(struct eval *eval, clmath_error *err) {
    const struct layout *layout = &eval->model->design.layout;
    CLMATH_TRY(ALLOCATE(eval->parameters, layout->count, err));
    /* Backwards, since beta says how many classes alpha has to have. */
    for (int i = layout->count - 1; i >= 0; i--) {
        const struct theta_block *block = &layout->blocks[i];
        const clmath_array *given = &eval->parameters[i].array, *wanted = &block->type;
        CLMATH_TRY(read_block(eval, block, &eval->parameters[i], err));
        if (wanted->rank == 0 ? given->rank == 0
                              : has_sizes(given, wanted->shape[0], clmath_array_columns(wanted)))
            continue;
        return clmath_fail(err, CLMATH_E_SHAPE, "%s is %s, but must be %s%s", block->name.text,
                           clmath_shape_text(given).text, clmath_shape_text(wanted).text,
                           block->role == ROLE_COEFFICIENTS ? ", to match the columns of x"
                           : block->role == ROLE_GROUP_TERM ? ", to match the term's levels"
                           : block->role == ROLE_INTERCEPT && wanted->rank > 0
                               ? ", with an entry for each column of beta"
                               : "");
    }
    return CLMATH_OK;
}

/* What varies by row keeps a value that is in its domain, and that is never read. */
static clmath_status make_theta(struct eval *eval, struct worker *worker, clmath_error *err) {
    const struct layout *layout = &eval->model->design.layout;
    layout_fill(layout, eval->gradient);
    FOR_EACH_BLOCK (block, layout) {
        struct operand *operand = &eval->parameters[block - layout->blocks];
        CLMATH_TRY(operand_fetch(operand, worker, err));
        if (operand->is_given)
            operand_values(operand, 0, clmath_array_count(&block->type),
                           eval->gradient + block->offset);
    }
    return layout_check(layout, eval->gradient, err);
}

/* ---- The steps ------------------------------------------------------------------------------- */

static clmath_status read_wants(struct eval *eval, clmath_error *err) {
    const msgpack_object *list = argument(eval->call.arguments, "want");
    for (uint32_t i = 0; list && i < list->via.array.size; i++) {
        const msgpack_object *item = &list->via.array.ptr[i];
        if (clmath_is_text(item, "d_x"))
            eval->wants_d_x = true;
        else if (clmath_is_text(item, "d_y"))
            eval->wants_d_y = true;
        else if (clmath_is_text(item, "pointwise"))
            eval->wants_pointwise = true;
        else
            return clmath_fail(err, CLMATH_E_INVALID,
                               "want has '%s', but can have only d_x, d_y and pointwise",
                               item->type == MSGPACK_OBJECT_STR ? quoted(item).text : "?");
    }
    return CLMATH_OK;
}

static clmath_status check_wants(struct eval *eval, clmath_error *err) {
    const struct family *family = eval->definition.family;
    eval->definition.x_is_parameter = eval->wants_d_x;
    if (eval->wants_d_x && !eval->definition.x.is_given)
        return clmath_fail(err, CLMATH_E_INVALID, "d_x needs an x that is dense");
    if (eval->wants_d_y && family->response->rule->is_whole)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "the family %s has no d_y, since its y is discrete", family->name);
    if (eval->wants_d_y)
        eval->definition.inputs[Y_FIELD].code = CLMATH_E_DOMAIN;
    return CLMATH_OK;
}

static clmath_status make_room_for_results(struct eval *eval, clmath_error *err) {
    const struct definition *definition = &eval->definition;
    const clmath_array *y = &definition->inputs[Y_FIELD].operand.array;
    struct row_results *by_row = &eval->by_row;
    const int64_t rows = by_row->count = eval->model->design.shape.rows;
    const int64_t dim = eval->model->design.layout.dim;
    by_row->repeats_y = y->rank == 0;
    enum { FIRST_PARAMETER = 5 };
    struct result {
        double **array;
        bool is_wanted;
        int64_t count;
    } results[FIRST_PARAMETER + MAX_ROW_VALUES] = {
        { &eval->gradient, true, dim },
        { &by_row->pointwise, eval->wants_pointwise, rows },
        { &by_row->d_x, definition->x_is_parameter, clmath_array_count(&definition->x.array) },
        { &by_row->d_y, eval->wants_d_y, clmath_array_count(y) },
        { &by_row->d_alpha, definition->inputs[ALPHA_FIELD].operand.is_given, rows },
    };
    for (int i = 0; i < definition->family->parameter_count; i++)
        results[FIRST_PARAMETER + i] =
            (struct result){ &by_row->d_parameter[i], operand_varies_by_row(row_parameter(eval, i)),
                             rows };
    int64_t total = 0;
    for (size_t i = 0; i < COUNT_OF(results); i++)
        total += results[i].is_wanted ? results[i].count : 0;
    CLMATH_TRY(reply_check_size((uint64_t)total * sizeof(double),
                                "evaluate fewer rows at a time, or use glm.rows", err));

    CLMATH_TRY(ALLOCATE(eval->gradient, total, err));
    double *next = eval->gradient;
    for (size_t i = 0; i < COUNT_OF(results); i++)
        if (results[i].is_wanted) {
            *results[i].array = next;
            next += results[i].count;
        }
    return CLMATH_OK;
}

static clmath_status read_family(void *state, struct worker *worker, clmath_error *err) {
    struct eval *eval = state;
    CLMATH_TRY(read_wants(eval, err));
    eval->choice.variant.wants_d_y = eval->wants_d_y;
    return family_choice_read(&eval->choice, &eval->call, err);
}

static bool has_family(const void *state) {
    return ((const struct eval *)state)->choice.family;
}

static clmath_status write_family(void *state, struct worker *worker, clmath_error *err) {
    return family_choice_write(&((struct eval *)state)->choice, err);
}

static clmath_status read_eval(void *state, struct worker *worker, clmath_error *err) {
    struct eval *eval = state;
    struct call *call = &eval->call;
    CLMATH_TRY(definition_read(call, eval->choice.family, true, &eval->definition, err));
    CLMATH_TRY(complete_definition(eval, err));
    CLMATH_TRY(check_wants(eval, err));
    CLMATH_TRY(model_new(call->caller->account, &call->service->target, &call->service->scheduler,
                         &eval->definition, &eval->model, err));
    CLMATH_TRY(read_parameters(eval, err));
    call->task.job.is_brief = design_is_small(&eval->model->design);
    return make_room_for_results(eval, err);
}

static clmath_status inspect(void *state, struct worker *worker, clmath_error *err) {
    struct eval *eval = state;
    CLMATH_TRY(model_inspect(eval->model, &eval->definition, worker, err));
    return make_theta(eval, worker, err);
}

static clmath_status load(void *state, struct worker *worker, clmath_error *err) {
    struct eval *eval = state;
    eval->preparation = (struct preparation){ .caller = &eval->call.task,
                                              .model = eval->model,
                                              .definition = &eval->definition,
                                              .placement = PLACED_ON_DEVICE,
                                              .purpose = FOR_EVALUATION,
                                              .wants = row_results_wants(&eval->by_row) };
    prepare_data(&eval->preparation);
    return CLMATH_OK;
}

static clmath_status make_ready(void *state, struct worker *worker, clmath_error *err) {
    prepare_runner(&((struct eval *)state)->preparation);
    return CLMATH_OK;
}

static clmath_status evaluate(void *state, struct worker *worker, clmath_error *err) {
    struct eval *eval = state;
    const struct chain chain = { eval->gradient, eval->gradient, &eval->lp, err,
                                 argument_flag(eval->call.arguments, "propto", false) };
    CLMATH_TRY(pass_chains(prepared_runner(&eval->preparation), &chain, 1, &eval->by_row,
                           &(bool){ false }, worker, err));
    return chain.status->code;
}

static void pack_gradient(msgpack_packer *packer, const char *of, const clmath_array *type,
                          const double *values) {
    char name[48];
    snprintf(name, sizeof name, "d_%s", of);
    if (values)
        pack_doubles_field(packer, name, type, values);
}

/* Each has the shape that its parameter came in. */
static void pack_parameter_gradients(struct eval *eval) {
    const struct layout *layout = &eval->model->design.layout;
    FOR_EACH_BLOCK (it, layout) {
        const clmath_array *type = &eval->parameters[it - layout->blocks].array;
        const double *values = eval->gradient + it->offset;
        if (it->predictor == NOWHERE && eval->by_row.d_parameter[it->number]) {
            type = &row_parameter(eval, it->number)->array;
            values = eval->by_row.d_parameter[it->number];
        } else if (type->rank != it->type.rank && clmath_array_count(type) == 0) {
            type = &it->type;
        }
        if (it->role != ROLE_GROUP_TERM)
            pack_gradient(eval->call.result, it->name.text, type, values);
    }
}

static void pack_group_gradients(const struct eval *eval) {
    const struct layout *layout = &eval->model->design.layout;
    pack_list_field(eval->call.result, "d_u", (size_t)eval->definition.group_count);
    FOR_EACH_BLOCK (it, layout) {
        if (it->role == ROLE_GROUP_TERM)
            pack_doubles(eval->call.result, &eval->parameters[it - layout->blocks].array,
                         eval->gradient + it->offset);
    }
}

static clmath_status answer(void *state, struct worker *worker, clmath_error *err) {
    struct eval *eval = state;
    const struct definition *definition = &eval->definition;
    const struct row_results *by_row = &eval->by_row;
    msgpack_packer *result = eval->call.result;
    const bool has_groups = argument(eval->call.arguments, "groups");
    const int fields = 1 + eval->model->design.layout.count - definition->group_count + has_groups +
                       !!by_row->d_alpha + !!by_row->d_x + !!by_row->d_y + !!by_row->pointwise;

    msgpack_pack_map(result, (size_t)fields);
    clmath_pack_double_field(result, "lp", eval->lp);
    pack_gradient(result, "alpha", &definition->inputs[ALPHA_FIELD].operand.array, by_row->d_alpha);
    pack_parameter_gradients(eval);
    if (has_groups)
        pack_group_gradients(eval);
    pack_gradient(result, "x", &definition->x.array, by_row->d_x);
    pack_gradient(result, "y", &definition->inputs[Y_FIELD].operand.array, by_row->d_y);
    if (by_row->pointwise)
        pack_doubles_field(result, "pointwise",
                           &(clmath_array){ .rank = 1, .shape = { by_row->count } },
                           by_row->pointwise);
    return CLMATH_OK;
}

static void clear(void *state) {
    struct eval *eval = state;
    free(eval->gradient);
    for (int i = 0; eval->parameters && i < eval->model->design.layout.count; i++)
        operand_clear(&eval->parameters[i]);
    free(eval->parameters);
    operand_clear(&eval->alpha);
    operand_clear(&eval->beta);
    operand_clear(&eval->cuts);
    model_unref(eval->model);
    definition_clear(&eval->definition);
    family_choice_clear(&eval->choice);
}

const struct handler handle_glm_eval = {
    STEPS({ ON_LOOP, read_family }, { ON_BULK, write_family, .unless = has_family },
          { ON_LOOP, read_eval }, { ON_BULK, inspect }, { HANDED_OVER, load },
          { HANDED_OVER, make_ready }, { ON_GRADIENTS, evaluate }, { ON_BULK, answer }),
    sizeof(struct eval), clear
};
