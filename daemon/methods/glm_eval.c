/* glm.eval: a model that lasts for one pass. */
#include "daemon/glm/evaluate.h"
#include "daemon/glm/prepare.h"
#include "daemon/methods/glm_parameters.h"
#include "daemon/methods/methods.h"
#include "daemon/text.h"

struct eval {
    struct call call;
    struct definition definition;
    struct parameters parameters;
    bool wants_pointwise;

    struct model *model;
    struct preparation preparation;
    double lp, *theta, *gradient;
    struct row_results by_row;
};

static clmath_status read_wants(struct eval *eval, clmath_error *err) {
    const msgpack_object *list = argument(eval->call.arguments, "want");
    const struct family *family = eval->definition.family;
    for (uint32_t i = 0; list && i < list->via.array.size; i++) {
        const msgpack_object *item = &list->via.array.ptr[i];
        if (clmath_is_text(item, "d_x"))
            eval->definition.wants_d_x = true;
        else if (clmath_is_text(item, "d_y"))
            eval->definition.wants_d_y = true;
        else if (clmath_is_text(item, "pointwise"))
            eval->wants_pointwise = true;
        else
            return clmath_fail(err, CLMATH_E_INVALID,
                               "want has '%s', but can have only d_x, d_y and pointwise",
                               item->type == MSGPACK_OBJECT_STR ? quoted(item).text : "?");
    }
    if (eval->definition.wants_d_y && !family->response->is_real)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "the family %s has no d_y, since its y is discrete", family->name);
    return CLMATH_OK;
}

static clmath_status make_room_for_results(struct eval *eval, clmath_error *err) {
    const struct definition *definition = &eval->definition;
    struct row_results *by_row = &eval->by_row;
    const int64_t rows = by_row->count = eval->model->shape.rows, dim = eval->model->layout.dim;
    const struct {
        double **array;
        bool is_wanted;
        int64_t count;
    } results[] = {
        { &eval->gradient, true, dim },
        { &by_row->pointwise, eval->wants_pointwise, rows },
        { &by_row->d_x, definition->wants_d_x, clmath_array_count(&definition->x.array) },
        { &by_row->d_y, definition->wants_d_y, clmath_array_count(&definition->y.array) },
        { &by_row->d_alpha, definition->row_alpha.is_given, rows },
        { &by_row->d_parameter[0], operand_varies_by_row(&definition->row_parameters[0]), rows },
        { &by_row->d_parameter[1], operand_varies_by_row(&definition->row_parameters[1]), rows },
    };
    uint64_t bytes = 0;
    for (size_t i = 0; i < COUNT_OF(results); i++)
        bytes += results[i].is_wanted ? (uint64_t)results[i].count * sizeof(double) : 0;
    CLMATH_TRY(reply_check_size(bytes, "evaluate fewer rows at a time, or use glm.rows", err));

    for (size_t i = 0; i < COUNT_OF(results); i++)
        if (results[i].is_wanted &&
            !(*results[i].array = calloc((size_t)results[i].count + 1, sizeof(double))))
            return out_of_memory(err);
    eval->theta = calloc((size_t)dim + 1, sizeof(double));
    if (!eval->theta)
        return out_of_memory(err);
    by_row->repeats_y = definition->y.array.rank == 0;
    by_row->beta = eval->theta + layout_find(&eval->model->layout, BETA, 0)->offset;
    return CLMATH_OK;
}

static clmath_status read_eval(void *state, struct worker *worker, clmath_error *err) {
    struct eval *eval = state;
    struct call *call = &eval->call;
    CLMATH_TRY(definition_read(call, true, &eval->definition, err));
    CLMATH_TRY(parameters_read(call, &eval->definition, &eval->parameters, err));
    CLMATH_TRY(read_wants(eval, err));
    CLMATH_TRY(model_new(call->caller->account, &call->service->target, &eval->definition,
                         &eval->model, err));
    CLMATH_TRY(parameters_check_sizes(&eval->parameters, &eval->model->layout, err));
    call->task.job.is_brief = model_is_small(eval->model);
    return make_room_for_results(eval, err);
}

static clmath_status inspect(void *state, struct worker *worker, clmath_error *err) {
    struct eval *eval = state;
    CLMATH_TRY(model_inspect(eval->model, &eval->definition, worker, err));
    return parameters_to_theta(&eval->parameters, &eval->model->layout, worker, eval->theta, err);
}

static clmath_status load(void *state, struct worker *worker, clmath_error *err) {
    struct eval *eval = state;
    eval->preparation = (struct preparation){ .caller = &eval->call.task,
                                              .model = eval->model,
                                              .definition = &eval->definition,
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
    const struct chain chain = { eval->gradient, &eval->lp, err,
                                 argument_flag(eval->call.arguments, "propto", false) };
    memcpy(eval->gradient, eval->theta, (size_t)eval->model->layout.dim * sizeof(double));
    CLMATH_TRY(evaluate_chains(eval->model->runners[FOR_EVALUATION], &chain, 1, &eval->by_row,
                               &(bool){ false }, worker, err));
    return chain.status->code;
}

static void pack_gradient(msgpack_packer *packer, const char *of, const clmath_array *type,
                          const double *values) {
    char name[32];
    snprintf(name, sizeof name, "d_%s", of);
    if (values) {
        clmath_pack_text(packer, name);
        pack_doubles(packer, type, values);
    }
}

static void pack_parameter_gradients(struct eval *eval) {
    const struct layout *layout = &eval->model->layout;
    msgpack_packer *result = eval->call.result;
    for (const struct parameter *it = layout->parameters; it < layout->parameters + layout->count;
         it++) {
        const clmath_array *type = &parameters_operand(&eval->parameters, it)->array;
        const double *values = eval->gradient + it->offset;
        if (it->role == FAMILYS_OWN && eval->by_row.d_parameter[it->number]) {
            type = &eval->definition.row_parameters[it->number].array;
            values = eval->by_row.d_parameter[it->number];
        } else if (type->rank != it->type.rank && clmath_array_count(type) == 0) {
            type = &it->type;
        }
        if (it->role != GROUP_TERM)
            pack_gradient(result, it->name, type, values);
    }
}

static void pack_group_gradients(const struct eval *eval) {
    const struct parameter *u = layout_find(&eval->model->layout, GROUP_TERM, 0);
    clmath_pack_text(eval->call.result, "d_u");
    msgpack_pack_array(eval->call.result, (size_t)eval->parameters.group_count);
    for (int t = 0; t < eval->parameters.group_count; t++)
        pack_doubles(eval->call.result, &eval->parameters.u[t].array, eval->gradient + u[t].offset);
}

static clmath_status answer(void *state, struct worker *worker, clmath_error *err) {
    struct eval *eval = state;
    const struct definition *definition = &eval->definition;
    const struct row_results *by_row = &eval->by_row;
    msgpack_packer *result = eval->call.result;
    const bool has_groups = argument(eval->call.arguments, "groups");
    const int fields = 1 + eval->model->layout.count - definition->group_count + has_groups +
                       !!by_row->d_alpha + !!by_row->d_x + !!by_row->d_y + !!by_row->pointwise;

    msgpack_pack_map(result, (size_t)fields);
    clmath_pack_double_field(result, "lp", eval->lp);
    pack_gradient(result, "alpha", &definition->row_alpha.array, by_row->d_alpha);
    pack_parameter_gradients(eval);
    if (has_groups)
        pack_group_gradients(eval);
    pack_gradient(result, "x", &definition->x.array, by_row->d_x);
    pack_gradient(result, "y", &definition->y.array, by_row->d_y);
    if (by_row->pointwise) {
        clmath_pack_text(result, "pointwise");
        pack_doubles(result, &(clmath_array){ .rank = 1, .shape = { by_row->count } },
                     by_row->pointwise);
    }
    return CLMATH_OK;
}

static void clear(void *state) {
    struct eval *eval = state;
    row_results_clear(&eval->by_row);
    free(eval->theta);
    free(eval->gradient);
    model_unref(eval->model);
    parameters_clear(&eval->parameters);
    definition_clear(&eval->definition);
}

const struct handler handle_glm_eval = { STEPS({ ON_LOOP, read_eval }, { ON_BULK, inspect },
                                               { HANDED_OVER, load }, { HANDED_OVER, make_ready },
                                               { ON_GRADIENTS, evaluate }, { ON_BULK, answer }),
                                         sizeof(struct eval), clear };
