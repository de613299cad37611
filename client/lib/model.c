/* GLMs, to evaluate once or to bind as models. Families are the daemon's business: nothing here
 * knows one from another. */
#include "client/common/check.h"
#include "client/common/clock.h"
#include "client/common/handles.h"
#include "client/lib/description.h"
#include "client/lib/hold.h"
#include "client/lib/window.h"
#include "proto/array.h"
#include "proto/macros.h"
#include "proto/pack.h"

#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

/* Waking a sleeping process takes up to 50 µs, which matters only beside a reply this quick. */
#define QUICK_SECONDS 1.5e-3

enum {
    /* One slow reply stops the spinning until this many have been quick. */
    QUICK_REPLIES_TO_SPIN = 4,

    /* Bounds on a reply without its chains, and on a chain's status. */
    ENVELOPE_BYTES = 512,
    ENVELOPE_VALUES = 64,
    STATUS_BYTES = sizeof(clmath_error) + 32,
    STATUS_VALUES = 5,
};

struct clmath_model {
    struct clmath_hold hold; /* first, so that it leads back here */
    size_t references;       /* the caller's own, and one for each outstanding request */
    clmath_model_info *info;

    TAILQ_HEAD(, clmath_request) outstanding, spare;
    unsigned quick_replies; /* in a row, as far as it matters for spinning */
};

struct clmath_request {
    clmath_model *model;
    TAILQ_ENTRY(clmath_request) of_model;
    struct clmath_call call;
    struct clmath_buffer theta;
    size_t chains;
    unsigned flags;
    unsigned restarts;      /* the client's, when it was last sent */
    unsigned waits_in_vain; /* the client's, when it was submitted */
    const msgpack_object *reply;
};

/* ---- Definitions ----------------------------------------------------------------------------- */

/* A factor is a group term without u or a predictor. */
static void pack_term(struct clmath_message *message, const clmath_group *term,
                      const char *predictor) {
    const bool has_z = clmath_operand_is_present(&term->z);
    const bool has_u = clmath_operand_is_present(&term->u);
    msgpack_pack_map(&message->packer, 2 + has_z + has_u + (predictor != NULL));
    clmath_message_pack_field(message, "level", &term->level);
    clmath_pack_integer_field(&message->packer, "levels", term->levels);
    if (has_z)
        clmath_message_pack_field(message, "z", &term->z);
    if (has_u)
        clmath_message_pack_field(message, "u", &term->u);
    if (predictor)
        clmath_pack_text_field(&message->packer, "predictor", predictor);
}

static void add_factors(struct clmath_message *message, const clmath_factor *factors,
                        size_t count) {
    if (count == 0 || !clmath_message_needs(message, factors, "the list of factors"))
        return;
    msgpack_pack_array(clmath_message_key(message, "factors"), count);
    for (const clmath_factor *it = factors; it < factors + count; it++)
        pack_term(message, &(clmath_group){ .level = it->level, .levels = it->levels, .z = it->z },
                  NULL);
}

static void add_groups(struct clmath_message *message, const clmath_group *groups,
                       const char *const *predictors, size_t count) {
    if (count == 0 || !clmath_message_needs(message, groups, "the list of groups"))
        return;
    msgpack_pack_array(clmath_message_key(message, "groups"), count);
    for (size_t i = 0; i < count; i++)
        pack_term(message, &groups[i], predictors ? predictors[i] : NULL);
}

static void pack_predictor(struct clmath_message *message, const clmath_glm_predictor *predictor) {
    if (!clmath_message_needs(message, predictor->name, "a predictor's name"))
        return;
    const bool has_order = clmath_operand_is_present(&predictor->order);
    const bool has_offset = clmath_operand_is_present(&predictor->offset);
    msgpack_pack_map(&message->packer, 1 + has_order + has_offset + predictor->no_intercept);
    clmath_pack_text_field(&message->packer, "name", predictor->name);
    if (has_order)
        clmath_message_pack_field(message, "order", &predictor->order);
    if (has_offset)
        clmath_message_pack_field(message, "offset", &predictor->offset);
    if (predictor->no_intercept)
        clmath_pack_bool_field(&message->packer, "intercept", false);
}

static void add_predictors(struct clmath_message *message, const clmath_glm_predictor *predictors,
                           size_t count) {
    if (count == 0 || !clmath_message_needs(message, predictors, "the list of predictors"))
        return;
    msgpack_pack_array(clmath_message_key(message, "predictors"), count);
    for (size_t i = 0; i < count; i++)
        pack_predictor(message, &predictors[i]);
}

/* Each is an argument of its own name. `list` and `name` say in a failure what is NULL. */
static void add_named(struct clmath_message *message, const clmath_named_operand *operands,
                      size_t count, const char *list, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (clmath_message_needs(message, operands, list) &&
            clmath_message_needs(message, operands[i].name, name))
            clmath_message_operand(message, operands[i].name, &operands[i].value);
}

/* What glm.eval and glm.bind both take. */
static void add_glm(struct clmath_message *message, const clmath_glm *glm) {
    clmath_message_family(message, glm->family, glm->definition);
    clmath_message_operand(message, "y", &glm->y);
    clmath_message_operand(message, "x", &glm->x);
    clmath_message_operand(message, "sparse", &glm->sparse);
    add_factors(message, glm->factors, glm->factor_count);
    clmath_message_operand(message, "order", &glm->order);
    clmath_message_operand(message, "trials", &glm->trials);
    clmath_message_operand(message, "weights", &glm->weights);
    clmath_message_operand(message, "offset", &glm->offset);
    add_named(message, glm->data, glm->data_count, "the list of data", "a name in the data");
    add_predictors(message, glm->predictors, glm->predictor_count);
    add_groups(message, glm->groups, glm->group_predictors, glm->group_count);
}

static void add_wants(struct clmath_message *message, const clmath_eval_args *args) {
    msgpack_packer *packer = clmath_message_key(message, "want");
    msgpack_pack_array(packer, args->want_d_x + args->want_d_y + args->want_pointwise);
    if (args->want_d_x)
        clmath_pack_text(packer, "d_x");
    if (args->want_d_y)
        clmath_pack_text(packer, "d_y");
    if (args->want_pointwise)
        clmath_pack_text(packer, "pointwise");
}

clmath_status clmath_glm_eval(clmath_client *client, const clmath_glm *glm,
                              const clmath_eval_args *args, clmath_result **out,
                              clmath_error *err) {
    clmath_eval_args given;
    CLMATH_TRY(CLMATH_COPY_SIZED(args, &given, err));
    clmath_glm ours;
    CLMATH_TRY(CLMATH_COPY_SIZED(glm, &ours, err));
    struct clmath_message *message = clmath_client_compose(client, "glm.eval");
    add_glm(message, &ours);
    add_named(message, given.parameters, given.parameter_count, "the list of parameters",
              "a parameter's name");
    clmath_message_flag(message, "propto", given.propto);
    add_wants(message, &given);
    return clmath_client_call_for_result(client, out, err);
}

/* ---- Gradients ------------------------------------------------------------------------------- */

/* The hot path. Every gradient is a request for a batch, and a blocking call is submit and collect
 * unless it goes through the connection's window. Memory is reserved before sending, for the
 * largest reply that could come, and kept for the next request. A request keeps its theta, so that
 * it can be sent again on a new connection. */

static size_t chain_bytes(const clmath_model *model) {
    return (size_t)model->info->dim * sizeof(double);
}

static clmath_status check_batch(const clmath_model *model, size_t chains, clmath_error *err) {
    if (chains == 0)
        return clmath_fail(err, CLMATH_E_INVALID, "a batch needs at least one chain");
    /* Each chain's reply has its gradient, its lp and at least a byte of status. */
    const size_t most =
        (CLMATH_MAX_MESSAGE_BYTES - ENVELOPE_BYTES) / (chain_bytes(model) + sizeof(double) + 1);
    if (chains > most)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "the batch has %zu chains, and the limit for %" PRId64
                           " parameters is %zu",
                           chains, model->info->dim, most);
    return CLMATH_OK;
}

static bool reserve(clmath_request *request, size_t chains) {
    clmath_client *client = request->model->hold.client;
    const size_t theta_bytes = chains * chain_bytes(request->model);
    const size_t reply_bytes =
        MIN(ENVELOPE_BYTES + theta_bytes + chains * (sizeof(double) + STATUS_BYTES),
            CLMATH_MAX_MESSAGE_BYTES);
    return clmath_buffer_reserve(&request->theta, theta_bytes) &&
           clmath_buffer_reserve(&request->call.reply, reply_bytes) &&
           clmath_connection_reserve(&client->connection, reply_bytes,
                                     ENVELOPE_VALUES + chains * STATUS_VALUES);
}

/* Leaves a spare request with all the memory that a batch of this size can need. */
static clmath_status prepare_request(clmath_model *model, size_t chains, clmath_error *err) {
    CLMATH_TRY(check_batch(model, chains, err));
    if (TAILQ_EMPTY(&model->spare)) {
        clmath_request *request = calloc(1, sizeof *request);
        CLMATH_TRY(ALLOCATED(request, err));
        request->model = model;
        TAILQ_INSERT_HEAD(&model->spare, request, of_model);
    }
    CLMATH_TRY(ALLOCATED(reserve(TAILQ_FIRST(&model->spare), chains), err));
    return CLMATH_OK;
}

static void free_requests(clmath_model *model) {
    for (clmath_request *request = TAILQ_FIRST(&model->spare), *next; request; request = next) {
        next = TAILQ_NEXT(request, of_model);
        clmath_call_release(&model->hold.client->connection, &request->call);
        clmath_buffer_release(&request->theta);
        free(request);
    }
}

static clmath_status send_request(clmath_client *client, void *context, clmath_error *err) {
    clmath_request *request = context;
    clmath_model *model = request->model;
    const clmath_array theta = clmath_matrix((const double *)request->theta.data, model->info->dim,
                                             (int64_t)request->chains, CLMATH_COLUMN_MAJOR);
    struct clmath_message *message;
    CLMATH_TRY(clmath_hold_compose(&model->hold, "glm.grad", &message, err));
    clmath_message_flag(message, "propto", request->flags & CLMATH_PROPTO);
    clmath_message_array(message, "theta", &theta);
    request->restarts = client->restarts;
    return clmath_connection_send(&client->connection, &request->call, err);
}

static clmath_status check_request(clmath_model *model, size_t chains, const double *theta,
                                   unsigned flags, clmath_error *err) {
    if (flags & ~CLMATH_PROPTO)
        return clmath_fail(err, CLMATH_E_INVALID, "the flags %#x are not known", flags);
    if (model->info->dim > 0)
        CLMATH_TRY(clmath_check_given(theta, "theta", err));
    return prepare_request(model, chains, err);
}

clmath_status clmath_glm_submit(clmath_model *model, size_t chains, const double *theta,
                                unsigned flags, clmath_request **out, clmath_error *err) {
    CLMATH_TRY(check_request(model, chains, theta, flags, err));
    clmath_request *request = TAILQ_FIRST(&model->spare);
    request->chains = chains;
    request->flags = flags;
    request->theta.size = 0;
    clmath_buffer_append(&request->theta, theta, chains * chain_bytes(model));
    clmath_client *client = model->hold.client;
    CLMATH_TRY(clmath_retry_for(client, &model->hold, send_request, request, err));
    request->waits_in_vain = client->waits_in_vain;

    TAILQ_REMOVE(&model->spare, request, of_model);
    TAILQ_INSERT_TAIL(&model->outstanding, request, of_model);
    model->references++;
    *out = request;
    return CLMATH_OK;
}

void clmath_request_discard(clmath_request *request) {
    if (!request)
        return;
    clmath_model *model = request->model;
    clmath_connection_forget(&model->hold.client->connection, &request->call);
    TAILQ_REMOVE(&model->outstanding, request, of_model);
    TAILQ_INSERT_HEAD(&model->spare, request, of_model);
    clmath_glm_unbind(model);
}

bool clmath_request_ready(clmath_request *request) {
    clmath_client *client = request->model->hold.client;
    return clmath_client_claim(client, NULL) != CLMATH_OK ||
           clmath_connection_poll(&client->connection, &request->call);
}

/* A wait for a reply, from now on. */
struct wait {
    double quick_until, spin_until;
};

static struct wait start_waiting(const clmath_model *model) {
    const double quick_until = clmath_now() + QUICK_SECONDS;
    const bool spins =
        model->hold.client->may_spin && model->quick_replies == QUICK_REPLIES_TO_SPIN;
    return (struct wait){ quick_until, spins ? quick_until : CLMATH_AT_ONCE };
}

static clmath_status finish(clmath_request *request, struct wait wait, clmath_error *err) {
    clmath_model *model = request->model;
    struct clmath_connection *connection = &model->hold.client->connection;
    if (wait.spin_until != CLMATH_AT_ONCE)
        while (!clmath_connection_poll(connection, &request->call) &&
               clmath_now() < wait.spin_until)
            sched_yield(); /* the daemon may have been woken on this very CPU */
    const clmath_status status =
        clmath_connection_finish(connection, &request->call, &request->reply, err);
    model->quick_replies =
        clmath_now() < wait.quick_until ? MIN(model->quick_replies + 1, QUICK_REPLIES_TO_SPIN) : 0;
    return status;
}

static clmath_status await_reply(clmath_client *client, void *context, clmath_error *err) {
    clmath_request *request = context;
    const msgpack_object **reply = &request->reply;
    const clmath_status claimed = clmath_client_claim(client, err);
    if (claimed != CLMATH_OK && request->call.state != CLMATH_CALL_ANSWERED)
        return claimed;
    /* An earlier daemon's result is as good as any, but its failure may have been its own. */
    if (request->call.state == CLMATH_CALL_ANSWERED && request->restarts != client->restarts &&
        clmath_connection_finish(&client->connection, &request->call, reply, NULL) == CLMATH_OK)
        return CLMATH_OK;
    if (request->call.state == CLMATH_CALL_IDLE)
        CLMATH_TRY(send_request(client, request, err));
    return finish(request, start_waiting(request->model), err);
}

static clmath_status read_statuses(const msgpack_object *reply, size_t chains,
                                   clmath_error *statuses, clmath_error *err) {
    msgpack_object_array list;
    CLMATH_TRY(clmath_reply_list(reply, "status", &list, err));
    if (list.size != chains)
        return clmath_reply_lacks(err, "status");
    for (size_t i = 0; i < chains; i++) {
        const bool failed = list.ptr[i].type != MSGPACK_OBJECT_NIL;
        if (failed && !statuses)
            return clmath_reply_error(&list.ptr[i], err);
        if (failed)
            clmath_reply_error(&list.ptr[i], &statuses[i]);
        else if (statuses)
            statuses[i] = (clmath_error){ .code = CLMATH_OK };
    }
    return CLMATH_OK;
}

static clmath_status collect(clmath_request *request, double *lp, double *grad,
                             clmath_error *statuses, clmath_error *err) {
    const size_t chains = request->chains;
    const struct clmath_hold *hold = &request->model->hold;
    /* Of the requests that were outstanding together, only one waits in vain. */
    if (request->waits_in_vain == hold->client->waits_in_vain)
        CLMATH_TRY(clmath_retry_for(hold->client, hold, await_reply, request, err));
    else
        CLMATH_TRY(await_reply(hold->client, request, err));
    const msgpack_object *reply = request->reply;
    CLMATH_TRY(clmath_reply_doubles(reply, "lp", chains * sizeof *lp, lp, err));
    CLMATH_TRY(
        clmath_reply_doubles(reply, "grad", chains * chain_bytes(request->model), grad, err));
    return read_statuses(reply, chains, statuses, err);
}

clmath_status clmath_glm_collect(clmath_request *request, double *lp, double *grad,
                                 clmath_error *statuses, clmath_error *err) {
    const clmath_status status = collect(request, lp, grad, statuses, err);
    clmath_request_discard(request);
    return status;
}

struct batch {
    clmath_model *model;
    size_t chains;
    const double *theta;
    unsigned flags;
    double *lp, *grad;
    clmath_error *statuses;
};

static clmath_status copy_out(double *to, const char *from, size_t bytes, const char *what,
                              clmath_error *err) {
    if (bytes == 0)
        return CLMATH_OK;
    CLMATH_TRY(clmath_check_given(to, what, err));
    memcpy(to, from, bytes);
    return CLMATH_OK;
}

/* The spare request lends its memory for a reply, which has something to say if a chain fails. */
static clmath_status ask_in_window(const struct batch *batch, char *window,
                                   struct clmath_window_layout layout, clmath_error *err) {
    clmath_model *model = batch->model;
    clmath_request *request = TAILQ_FIRST(&model->spare);
    const size_t chains = batch->chains, bytes = chains * chain_bytes(model);
    if (bytes > 0)
        memcpy(window + layout.theta, batch->theta, bytes);
    const struct clmath_window_request asked = { .model = (uint32_t)model->hold.number,
                                                 .dim = (uint32_t)model->info->dim,
                                                 .chains = (uint32_t)chains,
                                                 .propto = batch->flags & CLMATH_PROPTO };
    const struct wait wait = start_waiting(model);
    CLMATH_TRY(clmath_window_ask(&model->hold.client->connection, asked, wait.spin_until,
                                 &request->call, err));
    const bool has_reply = request->call.state != CLMATH_CALL_IDLE;
    if (has_reply)
        CLMATH_TRY(finish(request, wait, err));

    const size_t lp_bytes = chains * sizeof(double);
    CLMATH_TRY(copy_out(batch->lp, window + layout.lp, lp_bytes, "lp", err));
    CLMATH_TRY(copy_out(batch->grad, window + layout.lp + lp_bytes, bytes, "grad", err));
    if (has_reply && clmath_find_field(request->reply, "status"))
        return read_statuses(request->reply, chains, batch->statuses, err);
    for (size_t i = 0; batch->statuses && i < chains; i++)
        batch->statuses[i] = (clmath_error){ .code = CLMATH_OK };
    return CLMATH_OK;
}

/* Only a call that blocks uses the window. Its results are then out before a fork can share it. */
static clmath_status ask_once(clmath_client *client, void *context, clmath_error *err) {
    const struct batch *batch = context;
    clmath_model *model = batch->model;
    CLMATH_TRY(check_request(model, batch->chains, batch->theta, batch->flags, err));
    CLMATH_TRY(clmath_hold_claim(&model->hold, err));
    const struct clmath_window_layout layout =
        clmath_window_layout((size_t)model->info->dim, batch->chains);
    char *window;
    CLMATH_TRY(clmath_window_find(client, layout.end, &window, err));
    if (window)
        return ask_in_window(batch, window, layout, err);
    clmath_request *request;
    CLMATH_TRY(clmath_glm_submit(model, batch->chains, batch->theta, batch->flags, &request, err));
    return clmath_glm_collect(request, batch->lp, batch->grad, batch->statuses, err);
}

clmath_status clmath_glm_grad_batch(clmath_model *model, size_t chains, const double *theta,
                                    unsigned flags, double *lp, double *grad,
                                    clmath_error *statuses, clmath_error *err) {
    struct batch batch = { model, chains, theta, flags, lp, grad, statuses };
    return clmath_retry_for(model->hold.client, &model->hold, ask_once, &batch, err);
}

clmath_status clmath_glm_grad(clmath_model *model, const double *theta, unsigned flags, double *lp,
                              double *grad, clmath_error *err) {
    return clmath_glm_grad_batch(model, 1, theta, flags, lp, grad, NULL, err);
}

/* ---- Handles --------------------------------------------------------------------------------- */

/* Sends again the requests whose replies were due on an earlier connection. */
static void restore(struct clmath_hold *hold) {
    clmath_hold_restore(hold);
    clmath_request *request;
    TAILQ_FOREACH (request, &((clmath_model *)hold)->outstanding, of_model)
        if (request->call.state == CLMATH_CALL_IDLE && hold->epoch == hold->client->epoch)
            send_request(hold->client, request, NULL);
}

static clmath_status acquire(clmath_client *client, void *out, clmath_error *err);

static const struct clmath_hold_kind models = { "model",     "glm.bind", "glm.unbind",
                                                "glm.evict", acquire,    restore };

static clmath_status acquire(clmath_client *client, void *out, clmath_error *err) {
    CLMATH_CLEANUP(clmath_glm_unbindp) clmath_model *model = calloc(1, sizeof *model);
    CLMATH_TRY(ALLOCATED(model, err));
    clmath_hold_init(&model->hold, &models, client);
    model->references = 1;
    TAILQ_INIT(&model->outstanding);
    TAILQ_INIT(&model->spare);

    const msgpack_object *reply;
    CLMATH_TRY(clmath_call_bind(client, &reply, err));
    CLMATH_TRY(clmath_model_info_new(reply, &model->info, err));
    clmath_hold_granted(&model->hold, model->info->number, model->info->digest,
                        model->info->placement);
    CLMATH_TRY(prepare_request(model, 1, err));
    *(clmath_model **)out = CLMATH_TAKE(model);
    return CLMATH_OK;
}

clmath_status clmath_glm_bind(clmath_client *client, const clmath_glm *glm,
                              const clmath_bind_opts *opts, clmath_model **out, clmath_error *err) {
    clmath_bind_opts chosen;
    CLMATH_TRY(CLMATH_COPY_SIZED(opts, &chosen, err));
    CLMATH_TRY(clmath_check_placement(chosen.placement, err));
    clmath_glm ours;
    CLMATH_TRY(CLMATH_COPY_SIZED(glm, &ours, err));
    struct clmath_message *message = clmath_client_compose(client, "glm.bind");
    add_glm(message, &ours);
    clmath_message_flag(message, "with_sigma", ours.with_sigma);
    if (chosen.no_intercept)
        msgpack_pack_false(clmath_message_key(message, "intercept"));
    if (chosen.classes)
        clmath_message_integer(message, "classes", chosen.classes);
    clmath_message_text(message, "name", chosen.name);
    clmath_message_text(message, "note", chosen.note);
    clmath_message_flag(message, "replace", chosen.replace);
    clmath_message_flag(message, "share", chosen.share);
    if (chosen.placement != CLMATH_PLACEMENT_AUTO)
        clmath_message_text(message, "placement", clmath_placement_name(chosen.placement));
    return acquire(client, out, err);
}

clmath_status clmath_glm_find(clmath_client *client, const char *name, clmath_model **out,
                              clmath_error *err) {
    CLMATH_TRY(clmath_check_given(name, "the name", err));
    return clmath_hold_find(client, &models, name, 0, out, err);
}

clmath_status clmath_glm_find_number(clmath_client *client, int32_t number, clmath_model **out,
                                     clmath_error *err) {
    return clmath_hold_find(client, &models, NULL, number, out, err);
}

struct move {
    clmath_model *model;
    clmath_placement to;
};

static clmath_status move_once(clmath_client *client, void *context, clmath_error *err) {
    const struct move *move = context;
    return clmath_hold_place(&move->model->hold, move->to, err);
}

clmath_status clmath_glm_place(clmath_model *model, clmath_placement placement, clmath_error *err) {
    CLMATH_TRY(clmath_check_placement(placement, err));
    if (placement == CLMATH_PLACEMENT_AUTO)
        return CLMATH_OK;
    struct move move = { model, placement };
    CLMATH_TRY(clmath_retry_for(model->hold.client, &model->hold, move_once, &move, err));
    model->info->placement = placement;
    return CLMATH_OK;
}

void clmath_glm_unbind(clmath_model *model) {
    if (!model || --model->references > 0)
        return;
    free_requests(model);
    clmath_hold_release(&model->hold);
    clmath_glm_list_free(model->info);
    free(model);
}

clmath_status clmath_glm_evict(clmath_client *client, const char *name, clmath_error *err) {
    CLMATH_TRY(clmath_check_given(name, "the name", err));
    return clmath_hold_evict(client, &models, name, 0, false, err);
}

clmath_status clmath_glm_evict_number(clmath_client *client, int32_t number, clmath_error *err) {
    return clmath_hold_evict(client, &models, NULL, number, false, err);
}

clmath_status clmath_glm_evict_by_force(clmath_client *client, const char *name, int32_t number,
                                        clmath_error *err) {
    return clmath_hold_evict(client, &models, name, number, true, err);
}

const clmath_model_info *clmath_model_describe(const clmath_model *model) {
    return model->info;
}

int64_t clmath_model_dim(const clmath_model *model) {
    return model->info->dim;
}

const clmath_block *clmath_model_block(const clmath_model *model, const char *name) {
    for (size_t i = 0; name && i < model->info->block_count; i++)
        if (strcmp(model->info->layout[i].name, name) == 0)
            return &model->info->layout[i];
    return NULL;
}

/* ---- Questions about the data ---------------------------------------------------------------- */

clmath_status clmath_glm_moments(clmath_model *model, clmath_result **out, clmath_error *err) {
    const msgpack_object *reply;
    CLMATH_TRY(clmath_hold_call(&model->hold, "glm.moments", NULL, NULL, &reply, err));
    return clmath_result_new(reply, out, err);
}

/* Only the first reply tells how wide a row is. This many fit a message with 1,000 classes. */
#define FIRST_PIECE_ROWS 4096

static const char *const value_names[] = { [CLMATH_POINTWISE] = "pointwise", [CLMATH_ETA] = "eta" };

struct query {
    clmath_array theta;
    const char *what;
    int64_t first, count; /* of one piece */
};

static void pack_query(struct clmath_message *message, const void *context) {
    const struct query *query = context;
    clmath_message_text(message, "what", query->what);
    clmath_message_integer(message, "first", query->first);
    clmath_message_integer(message, "count", query->count);
    clmath_message_array(message, "theta", &query->theta);
}

clmath_status clmath_glm_rows(clmath_model *model, const double *theta, clmath_row_value what,
                              int64_t first, int64_t count, clmath_array *out, clmath_error *err) {
    if ((size_t)what >= COUNT_OF(value_names))
        return clmath_fail(err, CLMATH_E_INVALID, "what must be CLMATH_POINTWISE or CLMATH_ETA");
    struct query query = { clmath_vector(theta, model->info->dim), value_names[what], first,
                           MIN(count, FIRST_PIECE_ROWS) };
    CLMATH_TRY(clmath_check_values(&query.theta, "theta", err));
    CLMATH_TRY(clmath_check_range(first, count, model->info->rows, err));

    CLMATH_CLEANUP(clmath_array_free) clmath_array whole = { 0 };
    do {
        const msgpack_object *reply;
        clmath_array piece;
        CLMATH_TRY(clmath_hold_call(&model->hold, "glm.rows", pack_query, &query, &reply, err));
        CLMATH_TRY(clmath_reply_array(reply, "value", &piece, err));
        if (!whole.data) {
            whole = (clmath_array){ .rank = piece.rank > 1 ? 2 : 1,
                                    .shape = { count, piece.shape[1] } };
            CLMATH_TRY(clmath_array_check(&whole, query.what, err));
            CLMATH_TRY(clmath_array_allocate(&whole, err));
        }
        CLMATH_TRY(clmath_place_piece(&piece, query.count, &whole, query.first - first, err));
        query.first += query.count;
        query.count = MIN(first + count - query.first, clmath_piece_rows(&whole));
    } while (query.count > 0);
    *out = whole;
    whole.data = NULL;
    return CLMATH_OK;
}
