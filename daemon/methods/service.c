#include "daemon/methods/service.h"

#include "daemon/methods/methods.h"
#include "daemon/methods/text.h"
#include "daemon/methods/window.h"

clmath_status service_start(struct service *service, uv_loop_t *loop, struct device *device,
                            enum skeleton skeleton, clmath_error *err) {
    *service =
        (struct service){ .target = target_for(device, skeleton), .started_ns = uv_hrtime() };
    TAILQ_INIT(&service->binds);
    TAILQ_INIT(&service->stacks.waiting);
    toolkit_init(&service->toolkit, device, &service->target);
    store_init(&service->store);
    registry_init(&service->models, "model");
    registry_init(&service->programs, "program");
    CLMATH_TRY(engine_start(&service->engine, loop, device, err));
    return scheduler_start(&service->scheduler, &service->engine, err);
}

void service_stop(struct service *service) {
    scheduler_stop(&service->scheduler);
    registry_clear(&service->models);
    registry_clear(&service->programs);
    store_clear(&service->store);
    toolkit_clear(&service->toolkit);
    engine_stop(&service->engine);
}

void client_arrive(struct client *client) {
    client->enclosure = -1;
    client->service->clients++;
}

void client_leave(struct client *client) {
    struct service *service = client->service;
    scheduler_withdraw(&client->sampler);
    uploads_abandon(client);
    window_free(&service->engine, client->window);
    registry_end_connection(&service->models, &client->caller);
    registry_end_connection(&service->programs, &client->caller);
    store_end_connection(&service->store, &client->caller);
    free(client->reply.bytes);
    service->clients--;
}

static clmath_status find_method(const msgpack_object *name, const struct method **out,
                                 clmath_error *err) {
    for (*out = methods; (*out)->name; ++*out)
        if (clmath_is_text(name, (*out)->name))
            return CLMATH_OK;
    char known[400] = "";
    for (const struct method *method = methods; method->name; method++)
        list_append(known, sizeof known, method->name);
    return clmath_fail(err, CLMATH_E_INVALID, "there is no method '%s'; the methods are %s",
                       quoted(name).text, known);
}

static void on_call_done(struct task *task, const clmath_error *failure) {
    struct call *call = CONTAINER_OF(task, struct call, task);
    struct client *client = call->client;
    if (call->handler->clear)
        call->handler->clear(call);
    free(call);
    client->on_answered(client, failure);
}

static clmath_status new_call(struct client *client, const msgpack_object *name,
                              const msgpack_object *arguments, struct call **out,
                              clmath_error *err) {
    const struct method *method;
    CLMATH_TRY(find_method(name, &method, err));
    CLMATH_TRY(arguments_check(method->arguments, arguments, method->name, err));
    *out = calloc(1, MAX(method->handler->state_size, sizeof(struct call)));
    if (!*out)
        return out_of_memory(err);
    **out = (struct call){
        .task = { &client->service->engine, method->handler->steps, .done = on_call_done },
        .handler = method->handler,
        .service = client->service,
        .client = client,
        .caller = &client->caller,
        .arguments = arguments,
        .result = &client->reply.packer,
    };
    return CLMATH_OK;
}

void client_call(struct client *client, const msgpack_object *method,
                 const msgpack_object *arguments) {
    struct call *call;
    clmath_error error;
    client->service->requests++;
    if (new_call(client, method, arguments, &call, &error) == CLMATH_OK)
        task_resume(&call->task, NULL);
    else
        client->on_answered(client, &error);
}
