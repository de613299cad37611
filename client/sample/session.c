#include "client/sample/session.h"

#include "client/cli/design_progress.h"
#include "proto/cleanup.h"
#include "proto/error.h"

static clmath_status bind_design(clmath_client *client, void *context, clmath_error *err) {
    struct session *session = context;
    return design_bind_keeping(client, &session->design, &session->rows, &session->model,
                               &session->labels, err);
}

/* The run's own handle finds the model by its digest, so other data do not serve. */
static clmath_status bind_again(clmath_client *client, void *context, clmath_error *err) {
    struct session *session = context;
    clmath_model *again;
    CLMATH_TRY(design_bind_keeping(client, &session->design, &session->rows, &again,
                                   &session->labels, err));
    clmath_glm_unbind(again);
    return CLMATH_OK;
}

static bool keep_waiting(void *context) {
    struct session *session = context;
    session->has_waited = true;
    progress_wait(&session->notice, "Waiting for clmathd to restart");
    return !session->interrupted || !*session->interrupted;
}

static clmath_status find_model(struct session *session, const char *name, clmath_error *err) {
    CLMATH_TRY(clmath_glm_find(session->client, name, &session->model, err));
    CLMATH_TRY(clmath_glm_place(session->model, session->design.placement, err));
    return labels_from_json(clmath_model_describe(session->model)->note, &session->labels, err);
}

static clmath_status bind_model(struct session *session, clmath_error *err) {
    CLMATH_CLEANUP(progress_finish) struct progress progress = { 0 };
    struct design *design = &session->design;
    design_progress_start(&progress, design);
    const clmath_status status = clmath_retry(session->client, bind_design, session, err);
    design->table.observer = design->upload_observer = (struct input_observer){ 0 };
    if (status == CLMATH_OK)
        design->placement = clmath_model_describe(session->model)->placement;
    return status;
}

clmath_status session_open(struct session *session, const struct arguments *arguments,
                           clmath_error *err) {
    session->design = arguments->design;
    session->notice = progress_start("");
    const clmath_connect_opts *opts =
        CLMATH_OPTS(clmath_connect_opts, .socket_path = arguments->socket,
                    .wait_for_restart = arguments->wait_for_restart,
                    .restore = arguments->model ? NULL : bind_again, .keep_waiting = keep_waiting,
                    .context = session);
    CLMATH_TRY(clmath_connect(opts, &session->client, err));
    CLMATH_TRY(arguments->model ? find_model(session, arguments->model, err)
                                : bind_model(session, err));
    if (arguments->wait_for_restart == 0) {
        design_rows_freep(&session->rows);
        session->rows = NULL;
    }
    return CLMATH_OK;
}

void session_clear_notice(struct session *session) {
    progress_finish(&session->notice);
}

void session_close(struct session *session) {
    session_clear_notice(session);
    design_rows_freep(&session->rows);
    labels_clear(&session->labels);
    clmath_glm_unbind(session->model);
    clmath_close(session->client);
}
