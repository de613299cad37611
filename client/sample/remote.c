#include "client/sample/remote.h"

#include "client/fit/formula/coding_json.h"
#include "client/fit/formula/communicator.h"
#include "client/sample/interrupt.h"
#include "proto/memory.h"

#include <string.h>

static clmath_status bind_first(clmath_client *client, void *context, clmath_error *err) {
    struct remote *remote = context;
    CLMATH_CLEANUP(progress_finish) struct progress progress = progress_start("Reading");
    const clmath_communicator *communicator = remote->spec.communicator;
    return model_spec_bind(client, &remote->spec, &remote->rows,
                           !communicator || communicator->rank == 0 ? &progress : NULL,
                           &remote->model, err);
}

/* The run's own handle finds the model by its digest, so other data do not serve. */
static clmath_status bind_again(clmath_client *client, void *context, clmath_error *err) {
    struct remote *remote = context;
    clmath_model *again;
    CLMATH_TRY(model_spec_bind(client, &remote->spec, &remote->rows, NULL, &again, err));
    clmath_glm_unbind(again);
    return CLMATH_OK;
}

static bool keep_waiting(void *context) {
    struct remote *remote = context;
    remote->has_waited = true;
    progress_wait(&remote->notice, "Waiting for clmathd to restart");
    return !interrupt_has_come();
}

static clmath_status find_model(struct remote *remote, const char *name, clmath_error *err) {
    CLMATH_TRY(clmath_glm_find(remote->client, name, &remote->model, err));
    CLMATH_TRY(clmath_glm_place(remote->model, remote->spec.placement, err));
    return clmath_coding_of_model(remote->model, &remote->rows.coding, err);
}

static clmath_status bind_model(struct remote *remote, clmath_error *err) {
    struct model_spec *spec = &remote->spec;
    CLMATH_TRY(model_spec_agree(remote->client, spec, &remote->rows, err));
    CLMATH_TRY(clmath_retry(remote->client, bind_first, remote, err));
    spec->placement = clmath_model_describe(remote->model)->placement;
    return CLMATH_OK;
}

static clmath_status compare_parts(const struct remote *remote,
                                   const clmath_communicator *communicator, clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) char *labels = NULL;
    CLMATH_TRY(communicator_meet(communicator, err));
    CLMATH_TRY(labels_to_json(remote->labels, &labels, err));
    CLMATH_TRY(communicator_check_same(communicator, "its columns and levels", labels, err));
    if (remote->spec.data)
        return CLMATH_OK;

    const clmath_model_info *part = clmath_model_describe(remote->model);
    struct share alike;
    CLMATH_TRY(
        communicator_find_alike(communicator, part->digest, strlen(part->digest), &alike, err));
    if (alike.place > 0 && part->rows > 0)
        return clmath_fail(err, CLMATH_E_DATA,
                           "it has the same rows as rank %d, which would count twice; each rank "
                           "needs a part of its own",
                           alike.first);
    return CLMATH_OK;
}

clmath_status remote_open(struct remote *remote, const struct arguments *arguments,
                          clmath_error *err) {
    remote->spec = arguments->spec;
    const clmath_communicator *communicator = remote->spec.communicator;
    if (!communicator || communicator->rank == 0)
        remote->notice = progress_start("");
    const clmath_connect_opts *opts =
        CLMATH_OPTS(clmath_connect_opts, .socket_path = arguments->socket,
                    .wait_for_restart = arguments->wait_for_restart,
                    .restore = arguments->model ? NULL : bind_again, .keep_waiting = keep_waiting,
                    .context = remote, .wait_for_start = arguments->wait_for_restart);
    CLMATH_TRY(clmath_connect(opts, &remote->client, err));
    CLMATH_TRY(arguments->model ? find_model(remote, arguments->model, err)
                                : bind_model(remote, err));
    remote->labels = clmath_coding_labels(remote->rows.coding);
    remote->spec.communicator = NULL; /* after a restart, each rank binds again by itself */
    if (communicator)
        CLMATH_TRY(compare_parts(remote, communicator, err));
    if (arguments->wait_for_restart == 0)
        model_rows_forget(&remote->rows);
    return CLMATH_OK;
}

void remote_clear_notice(struct remote *remote) {
    progress_finish(&remote->notice);
}

void remote_close(struct remote *remote) {
    remote_clear_notice(remote);
    model_rows_clear(&remote->rows);
    clmath_glm_unbind(remote->model);
    clmath_close(remote->client);
}
