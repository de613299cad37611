#include "daemon/methods/service.h"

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

clmath_status service_start(struct service *service, struct device *device,
                            const struct service_options *options, clmath_error *err) {
    *service = (struct service){ .target = target_for(device, options->skeleton),
                                 .started_ns = uv_hrtime() };
    TAILQ_INIT(&service->stacks.waiting);
    toolkit_init(&service->toolkit, device, &service->target);
    accounts_init(&service->accounts, &service->engine, &options->allowances);
    service->placer = (struct placer){ options->placement, options->state_dir };
    service->max_clients = descriptors_for_clients();
    service->max_clients_of_user = MIN(options->max_connections, service->max_clients);
    for (int kind = 0; kind < BINDING_KINDS; kind++)
        registry_init(&service->registries[kind], kind);
    CLMATH_TRY(engine_start(&service->engine, uv_default_loop(), device, options->spinning, err));
    return scheduler_start(&service->scheduler, &service->engine, err);
}

void service_stop(struct service *service) {
    scheduler_stop(&service->scheduler);
    struct account *account;
    STAILQ_FOREACH (account, &service->accounts.all, link)
        for (int kind = 0; kind < BINDING_KINDS; kind++)
            registry_end_account(&service->registries[kind], account);
    STAILQ_FOREACH (account, &service->accounts.all, link)
        store_end_account(&service->store, account);
    toolkit_clear(&service->toolkit);
    engine_stop(&service->engine);
    accounts_clear(&service->accounts);
    uv_loop_close(uv_default_loop());
}
