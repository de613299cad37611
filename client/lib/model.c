#include "client/lib/model.h"

#include "client/lib/check.h"
#include "client/lib/request.h"
#include "client/lib/result.h"
#include "proto/cleanup.h"
#include "proto/pack.h"

#include <string.h>

static clmath_status compose_for_number(clmath_client *client, const char *method, int32_t number,
                                        struct clmath_message **out, clmath_error *err) {
    CLMATH_TRY(clmath_client_compose(client, method, out, err));
    clmath_message_integer(*out, "model", number);
    return CLMATH_OK;
}

static void model_unbindp(clmath_model **model) {
    clmath_glm_unbind(*model);
}

clmath_status clmath_model_acquire(clmath_client *client, clmath_model **out, clmath_error *err) {
    CLMATH_CLEANUP(model_unbindp) clmath_model *model = calloc(1, sizeof *model);
    if (!model)
        return clmath_out_of_memory(err, "a model");
    model->client = clmath_client_ref(client);
    model->references = 1;
    TAILQ_INIT(&model->outstanding);
    TAILQ_INIT(&model->spare);
    LIST_INSERT_HEAD(&client->models, model, of_client);

    const msgpack_object *reply;
    CLMATH_TRY(clmath_client_call(client, &reply, err));
    CLMATH_TRY(clmath_model_info_new(reply, &model->info, err));
    model->epoch = client->epoch;
    CLMATH_TRY(clmath_requests_prepare(model, 1, err));
    *out = CLMATH_TAKE(model);
    return CLMATH_OK;
}

clmath_status clmath_glm_find(clmath_client *client, const char *name, clmath_model **out,
                              clmath_error *err) {
    struct clmath_message *message;
    CLMATH_TRY(clmath_client_compose_for(client, "glm.bind", name, &message, err));
    return clmath_model_acquire(client, out, err);
}

clmath_status clmath_glm_find_number(clmath_client *client, int32_t number, clmath_model **out,
                                     clmath_error *err) {
    struct clmath_message *message;
    CLMATH_TRY(compose_for_number(client, "glm.bind", number, &message, err));
    return clmath_model_acquire(client, out, err);
}

static bool is_held(const clmath_model *model) {
    return clmath_client_is_on(model->client, model->epoch);
}

/* The daemon keeps one hold for a connection, however many handles share it. */
static void drop_hold(const clmath_model *model) {
    const clmath_model *other;
    LIST_FOREACH (other, &model->client->models, of_client)
        if (is_held(other) && other->info->number == model->info->number)
            return;
    struct clmath_link *link = &model->client->link;
    clmath_message_integer(clmath_link_compose(link, "glm.unbind"), "model", model->info->number);
    clmath_link_notify(link);
}

void clmath_glm_unbind(clmath_model *model) {
    if (!model || --model->references > 0)
        return;
    LIST_REMOVE(model, of_client);
    if (is_held(model))
        drop_hold(model);
    clmath_requests_free(model);
    clmath_glm_list_free(model->info);
    clmath_client_unref(model->client);
    free(model);
}

static clmath_status hold_again(clmath_model *model, clmath_error *err) {
    clmath_client *client = model->client;
    struct clmath_message *message;
    const msgpack_object *reply;
    CLMATH_TRY(compose_for_number(client, "glm.bind", model->info->number, &message, err));
    CLMATH_TRY(clmath_client_call(client, &reply, err));
    if (!clmath_is_text(clmath_find_field(reply, "digest"), model->info->digest))
        return clmath_fail(err, CLMATH_E_NOT_FOUND,
                           "model %d has gone: its number now stands for other data",
                           model->info->number);
    model->epoch = client->epoch;
    return CLMATH_OK;
}

clmath_status clmath_model_compose(clmath_model *model, const char *method,
                                   struct clmath_message **out, clmath_error *err) {
    CLMATH_TRY(clmath_client_claim(model->client, err));
    if (model->epoch != model->client->epoch)
        CLMATH_TRY(hold_again(model, err));
    return compose_for_number(model->client, method, model->info->number, out, err);
}

void clmath_model_restore(clmath_model *model) {
    hold_again(model, NULL);
    clmath_requests_resend(model);
}

clmath_status clmath_glm_moments(clmath_model *model, clmath_result **out, clmath_error *err) {
    struct clmath_message *message;
    const msgpack_object *reply;
    CLMATH_TRY(clmath_model_compose(model, "glm.moments", &message, err));
    CLMATH_TRY(clmath_client_call(model->client, &reply, err));
    return clmath_result_new(reply, out, err);
}

clmath_status clmath_glm_evict(clmath_client *client, const char *name, clmath_error *err) {
    struct clmath_message *message;
    CLMATH_TRY(clmath_client_compose_for(client, "glm.evict", name, &message, err));
    return clmath_client_call(client, NULL, err);
}

clmath_status clmath_glm_evict_number(clmath_client *client, int32_t number, clmath_error *err) {
    struct clmath_message *message;
    CLMATH_TRY(compose_for_number(client, "glm.evict", number, &message, err));
    return clmath_client_call(client, NULL, err);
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
