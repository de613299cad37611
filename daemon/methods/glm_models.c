/* The methods that begin, list and end models. */
#include "daemon/methods/bindings.h"
#include "daemon/methods/glm_definition.h"
#include "daemon/methods/methods.h"
#include "daemon/text.h"

static void pack_theta_block(msgpack_packer *packer, const struct shape *shape,
                             const struct theta_block *it) {
    const bool has_predictor = it->predictor != NOWHERE, has_term = it->role == ROLE_GROUP_TERM;
    pack_block(packer, it->name.text, it->offset, &it->type, 4 + has_predictor + has_term);
    pack_role_and_bounds(packer, it->role, it->rule);
    clmath_pack_bool_field(packer, "by_class", has_predictor && shape_is_by_class(shape));
    if (has_predictor)
        clmath_pack_integer_field(packer, "predictor", it->predictor);
    if (has_term)
        clmath_pack_integer_field(packer, "term", it->number);
}

static void describe(msgpack_packer *packer, const struct claim *claim, size_t more) {
    const struct shape *shape = &as_model(claim->binding)->design.shape;
    const struct layout *layout = &as_model(claim->binding)->design.layout;
    msgpack_pack_map(packer, 12 + more);
    pack_identity(packer, "model", claim->binding);
    clmath_pack_text_field(packer, "placement", placement_name(claim->variant));
    clmath_pack_text_field(packer, "family", shape->family->name);
    pack_family_facts(packer, shape->family);
    clmath_pack_integer_field(packer, "classes", shape->classes);
    clmath_pack_integer_field(packer, "rows", shape->rows);
    clmath_pack_integer_field(packer, "columns", shape_coefficients(shape));
    clmath_pack_integer_field(packer, "dim", layout->dim);
    pack_list_field(packer, "layout", (size_t)layout->count);
    FOR_EACH_BLOCK (block, layout)
        pack_theta_block(packer, shape, block);
}

struct bind {
    struct call call;
    struct bid bid;
    struct family_choice choice;
    struct definition definition;
    struct model *model;
    bool is_bound; /* it was so before this request */
    struct preparation preparation;
    struct placing placing;
    bool is_first; /* of the equal binds under way */
    struct hashmap_link by_digest;
    XXH128_canonical_t digest;
    TAILQ_HEAD(, bind) followers;
    TAILQ_ENTRY(bind) link;
};

static clmath_status take_hold(struct bind *bind, clmath_error *err) {
    if (!bindings_is_lookup(&bind->call))
        return clmath_fail(err, CLMATH_E_INVALID,
                           "glm.bind needs the argument family, unless it has name or model alone");
    struct claim *found;
    CLMATH_TRY(bid_look_up(&bind->call, &bind->bid, &found, err));
    bind->model = model_ref(as_model(found->binding));
    bind->is_bound = true;

    enum placement *placement = &bind->placing.placement;
    if (*placement == PLACED_BY_TRIAL)
        *placement = found->variant;
    if (found->binding->owner != bind->call.caller->account &&
        !bind->model->runners[*placement][FOR_GRADIENTS])
        return clmath_fail(err, CLMATH_E_DENIED, "only %s can place model %d on the %s",
                           found->binding->owner->name, found->binding->number,
                           placement_name(*placement));
    return CLMATH_OK;
}

static bool has_short_note(const struct call *call) {
    const msgpack_object *note = argument(call->arguments, "note");
    return !note || note->via.str.size <= 256 << 10;
}

static clmath_status read_bind(void *state, struct worker *worker, clmath_error *err) {
    struct bind *bind = state;
    struct call *call = &bind->call;
    const struct text placement = argument_text(call->arguments, "placement");
    if (argument(call->arguments, "placement") &&
        !placement_read(placement.text, &bind->placing.placement))
        return clmath_fail(err, CLMATH_E_INVALID,
                           "placement is '%.64s', but must be auto, device or host",
                           placement.text);
    if (!argument(call->arguments, "family"))
        return take_hold(bind, err);
    if (argument(call->arguments, "model"))
        return clmath_fail(
            err, CLMATH_E_INVALID,
            "glm.bind takes either family or model, since a model's number follows from its data");

    if (argument(call->arguments, "note") && !argument(call->arguments, "name"))
        return clmath_fail(err, CLMATH_E_INVALID,
                           "a note is kept with a model's name, so glm.bind needs name too");

    CLMATH_TRY(bid_read(call, &bind->bid, err));
    return family_choice_read(&bind->choice, call, err);
}

static bool is_bound(const void *state) {
    return ((const struct bind *)state)->is_bound;
}

static bool needs_no_family(const void *state) {
    return is_bound(state) || ((const struct bind *)state)->choice.family;
}

static clmath_status write_family(void *state, struct worker *worker, clmath_error *err) {
    return family_choice_write(&((struct bind *)state)->choice, err);
}

/* Their posterior would be their prior. */
static clmath_status refuse_idle_eta(const struct design *design, clmath_error *err) {
    const struct written *written = design->shape.family->written;
    FOR_EACH_BLOCK (block, &design->layout)
        if (written && written->ignores_eta && block->predictor == 0 &&
            clmath_array_count(&block->type) > 0)
            return clmath_fail(err, CLMATH_E_INVALID,
                               "in the definition: lp does not depend on eta, and so not on %s; "
                               "leave eta empty, as the formula y ~ 0 does",
                               block->name.text);
    return CLMATH_OK;
}

static clmath_status read_model(void *state, struct worker *worker, clmath_error *err) {
    struct bind *bind = state;
    struct call *call = &bind->call;
    struct definition *definition = &bind->definition;
    CLMATH_TRY(definition_read(call, bind->choice.family, false, definition, err));
    CLMATH_TRY(family_check_argument(call, definition->family, "classes",
                                     definition->family->response->classes != NO_CLASSES, err));
    definition->classes = argument_count(call->arguments, "classes", 0);
    CLMATH_TRY(model_new(call->caller->account, &call->service->target, &call->service->scheduler,
                         definition, &bind->model, err));
    call->task.job.is_brief = design_is_small(&bind->model->design) && has_short_note(call);
    return refuse_idle_eta(&bind->model->design, err);
}

static clmath_status copy_note(const msgpack_object_str *note, struct bid *bid, clmath_error *err) {
    if (note->size > CLMATH_MAX_NOTE_BYTES)
        return clmath_fail(err, CLMATH_E_LIMIT, "note has %u bytes, and the limit is %d",
                           note->size, CLMATH_MAX_NOTE_BYTES);
    const size_t valid = text_valid_prefix(note->ptr, note->size);
    if (valid < note->size)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "note must be UTF-8 without a NUL, but is not at byte %zu", valid + 1);
    bid->note_bytes = note->size;
    bid->note = note->size ? strndup(note->ptr, note->size) : strdup("");
    return ALLOCATED(bid->note, err);
}

static clmath_status inspect(void *state, struct worker *worker, clmath_error *err) {
    struct bind *bind = state;
    const msgpack_object *note = argument(bind->call.arguments, "note");
    if (note)
        CLMATH_TRY(copy_note(&note->via.str, &bind->bid, err));
    return model_inspect(bind->model, &bind->definition, worker, err);
}

static void go_first(struct bind *bind) {
    bind->is_first = true;
    hashmap_add(&bind->call.service->binds, &bind->by_digest,
                KEY_OF(bind->call.caller->account, bind->digest));
    task_resume(&bind->call.task, NULL);
}

/* Chains often start together. Only the first should take memory for the model. */
static clmath_status wait_for_equal_binds(void *state, struct worker *worker, clmath_error *err) {
    struct bind *bind = state;
    bind->digest = bind->model->binding.digest;
    TAILQ_INIT(&bind->followers);
    struct bind *first =
        HASHMAP_FIND(&bind->call.service->binds, KEY_OF(bind->call.caller->account, bind->digest),
                     struct bind, by_digest);
    if (first)
        TAILQ_INSERT_TAIL(&first->followers, bind, link);
    else
        go_first(bind);
    return CLMATH_OK;
}

static clmath_status admit(void *state, struct worker *worker, clmath_error *err) {
    struct bind *bind = state;
    struct binding *equal;
    CLMATH_TRY(registry_admit(bind->call.registry, &bind->bid, &bind->model->binding, &equal, err));
    bind->is_bound = equal;
    if (equal) {
        model_unref(bind->model);
        bind->model = model_ref(as_model(equal));
    }
    return CLMATH_OK;
}

static clmath_status load(void *state, struct worker *worker, clmath_error *err) {
    struct bind *bind = state;
    bind->preparation = (struct preparation){ .caller = &bind->call.task,
                                              .model = bind->model,
                                              .definition = &bind->definition };
    prepare_data(&bind->preparation);
    return CLMATH_OK;
}

static clmath_status place(void *state, struct worker *worker, clmath_error *err) {
    struct bind *bind = state;
    placing_start(&bind->placing, &bind->call.service->placer, bind->model, &bind->call.task);
    return CLMATH_OK;
}

/* While this one was made ready, another may have taken its name or number, or it may have ended.
 */
static clmath_status check_again(struct bind *bind, clmath_error *err) {
    const struct registry *models = bind->call.registry;
    const struct binding *binding = &bind->model->binding;
    if (!bind->bid.is_lookup)
        return registry_admit(models, &bind->bid, binding, &(struct binding *){ NULL }, err);
    return registry_check(models, bind->call.caller, binding, err);
}

/* The model's own x is among them, since an equal bind may have brought it. */
static clmath_status add_matrices(struct bind *bind, clmath_error *err) {
    const struct definition *definition = &bind->definition;
    const struct design *design = &bind->model->design;
    CLMATH_TRY(bid_add_matrix(&bind->bid, definition->x.matrix, err));
    CLMATH_TRY(bid_add_matrix(&bind->bid, definition->sparse.matrix, err));
    for (int p = 0; p < MOST_PREDICTORS; p++)
        CLMATH_TRY(bid_add_matrix(&bind->bid, definition->orders[p].matrix, err));
    for (int i = 0; i < definition->input_count; i++)
        CLMATH_TRY(bid_add_matrix(&bind->bid, definition->inputs[i].operand.matrix, err));
    for (int i = 0; i < design->block_count; i++)
        CLMATH_TRY(bid_add_matrix(&bind->bid, design->blocks[i].matrix, err));
    return CLMATH_OK;
}

static clmath_status claim(void *state, struct worker *worker, clmath_error *err) {
    struct bind *bind = state;
    const struct call *call = &bind->call;
    const struct claim *held;
    struct claim *named = NULL;
    bind->bid.variant = (int)bind->placing.placement;
    CLMATH_TRY(check_again(bind, err));
    CLMATH_TRY(add_matrices(bind, err));
    CLMATH_TRY(registry_claim(call->registry, &bind->bid, &bind->model->binding, &held, err));
    bind->model->is_unheld[bind->placing.placement] = false;
    registry_find_name(call->registry, call->caller, argument_text(call->arguments, "name").text,
                       &named, NULL);
    const char *note = named ? named->note : NULL;
    describe(call->result, held, note != NULL);
    if (note)
        clmath_pack_text_field(call->result, "note", note);
    return CLMATH_OK;
}

static void clear_bind(void *state) {
    struct bind *bind = state, *next = NULL;
    if (bind->is_first) {
        hashmap_remove(&bind->call.service->binds, &bind->by_digest);
        next = TAILQ_FIRST(&bind->followers);
    }
    bid_clear(&bind->bid);
    model_unref(bind->model);
    definition_clear(&bind->definition);
    family_choice_clear(&bind->choice);
    if (!next)
        return;
    TAILQ_REMOVE(&bind->followers, next, link);
    TAILQ_CONCAT(&next->followers, &bind->followers, link);
    go_first(next);
}

const struct handler handle_glm_bind = {
    STEPS({ ON_LOOP, read_bind }, { ON_BULK, write_family, .unless = needs_no_family },
          { ON_LOOP, read_model, .unless = is_bound }, { ON_BULK, inspect, .unless = is_bound },
          { HANDED_OVER, wait_for_equal_binds, .unless = is_bound },
          { ON_LOOP, admit, .unless = is_bound }, { HANDED_OVER, load, .unless = is_bound },
          { HANDED_OVER, place }, { ON_LOOP, claim }),
    sizeof(struct bind), clear_bind, MODELS
};

static clmath_status list(void *state, struct worker *worker, clmath_error *err) {
    return bindings_list(state, "models", describe);
}

const struct handler handle_glm_list = { AT_ONCE(list), .kind = MODELS };
