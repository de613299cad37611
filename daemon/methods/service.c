#include "daemon/methods/service.h"

#include "daemon/methods/methods.h"
#include "daemon/methods/window.h"
#include "daemon/text.h"

#include <sys/resource.h>

/* The usual soft limit of 1,024 exists for select(), which nothing here calls. */
static int64_t descriptors_for_clients(void) {
    enum { FOR_OTHER_USES = 256 };
    struct rlimit limit = { 0 };
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    const int64_t all = (int64_t)MIN(limit.rlim_cur, INT_MAX);
    return MAX(all - FOR_OTHER_USES, all / 2);
}

clmath_status service_start(struct service *service, uv_loop_t *loop, struct device *device,
                            const struct service_options *options, clmath_error *err) {
    *service = (struct service){ .target = target_for(device, options->skeleton),
                                 .started_ns = uv_hrtime() };
    TAILQ_INIT(&service->binds);
    TAILQ_INIT(&service->stacks.waiting);
    toolkit_init(&service->toolkit, device, &service->target);
    accounts_init(&service->accounts, &service->engine, &options->allowances);
    service->placer = (struct placer){ options->placement, options->state_dir };
    service->max_clients = descriptors_for_clients();
    service->max_clients_of_user = MIN(options->max_connections, service->max_clients);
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
    accounts_clear(&service->accounts);
}

clmath_status client_arrive(struct client *client, uid_t uid, clmath_error *err) {
    struct service *service = client->service;
    struct account *account;
    client->reply.buffering = &client->buffering;
    CLMATH_TRY(accounts_find(&service->accounts, uid, &account, err));
    if (account->clients == service->max_clients_of_user)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "you have %" PRId64
                           " connections, which is the daemon's limit for a user",
                           account->clients);
    if (service->clients == service->max_clients)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "the daemon has %" PRId64 " connections, which is its limit",
                           service->clients);
    client->caller.account = account;
    client->buffering.of_user = &account->messages;
    account->clients++;
    service->clients++;
    return CLMATH_OK;
}

void client_close_window(struct client *client) {
    if (client->window)
        buffering_change(&client->buffering, client->window->bytes, 0);
    window_free(&client->service->engine, CLMATH_TAKE(client->window));
}

void client_leave(struct client *client) {
    struct service *service = client->service;
    if (client->reply.bytes.data)
        reply_clear(&client->reply);
    if (!client->caller.account)
        return;
    scheduler_withdraw(&client->sampler);
    uploads_abandon(client);
    client_close_window(client);
    registry_end_connection(&service->models, &client->caller);
    registry_end_connection(&service->programs, &client->caller);
    store_end_connection(&service->store, &client->caller);
    service->clients--;
    client->caller.account->clients--;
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
