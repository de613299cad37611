/* The methods that evaluate a bound model at a theta: glm.grad, its form for a window, and
 * glm.rows. */
#include "daemon/methods/methods.h"
#include "daemon/methods/operands.h"
#include "daemon/methods/window.h"

struct query {
    struct call call;
    struct operand theta;
    struct preparation preparation; /* has the model, and the purpose that it has to be ready for */
};

static clmath_status find_model(struct query *query, int64_t number, clmath_error *err) {
    struct call *call = &query->call;
    struct claim *found;
    CLMATH_TRY(registry_find_number(call->registry, call->caller, number, &found, err));
    query->preparation.caller = &call->task;
    query->preparation.model = model_ref(as_model(found->binding));
    query->preparation.placement = found->variant;
    call->task.job.is_brief = true;
    return CLMATH_OK;
}

static clmath_status check_theta(const struct query *query, bool allows_batch, clmath_error *err) {
    const struct model *model = query->preparation.model;
    const clmath_array *theta = &query->theta.array;
    if (!has_sizes(theta, model->design.layout.dim, allows_batch ? clmath_array_columns(theta) : 1))
        return clmath_fail(err, CLMATH_E_SHAPE,
                           "theta is %s, but must be a vector of %" PRId64 "%s",
                           clmath_shape_text(theta).text, model->design.layout.dim,
                           allows_batch ? ", or have such a column for each chain" : "");
    return CLMATH_OK;
}

static clmath_status read_query(struct query *query, bool allows_batch, clmath_error *err) {
    const struct call *call = &query->call;
    CLMATH_TRY(find_model(query, argument_count(call->arguments, "model", 0), err));
    CLMATH_TRY(operand_read_real(call, call->arguments, "theta", "theta", &query->theta, err));
    return check_theta(query, allows_batch, err);
}

static bool has_theta(const void *state) {
    return !((const struct query *)state)->theta.matrix;
}

static clmath_status fetch_theta(void *state, struct worker *worker, clmath_error *err) {
    return operand_fetch(&((struct query *)state)->theta, worker, err);
}

static bool is_ready(const void *state) {
    return prepared_runner(&((const struct query *)state)->preparation);
}

static clmath_status make_ready(void *state, struct worker *worker, clmath_error *err) {
    prepare_runner(&((struct query *)state)->preparation);
    return CLMATH_OK;
}

static void clear_query(struct query *query) {
    operand_clear(&query->theta);
    model_unref(query->preparation.model);
}

/* ---- Gradients ------------------------------------------------------------------------------- */

struct grad {
    struct query query;
    struct gradient_request request;
    double *results; /* unless they go into the window */
};

/* All of the request, but for the place of its results. */
static clmath_status make_request(struct grad *grad, bool propto, clmath_error *err) {
    struct query *query = &grad->query;
    const int64_t chains = clmath_array_columns(&query->theta.array);
    if (chains > CLMATH_MAX_BATCH)
        return clmath_fail(err, CLMATH_E_LIMIT, "theta has %" PRId64 " chains, and the limit is %d",
                           chains, CLMATH_MAX_BATCH);
    struct preparation *preparation = &query->preparation;
    preparation->purpose = model_purpose_for(preparation->model, preparation->placement, chains);
    grad->request = (struct gradient_request){
        .task = &query->call.task,
        .sampler = &query->call.client->sampler,
        .theta = &query->theta,
        .propto = propto,
        .chains = chains,
        .statuses = malloc((size_t)MAX(chains, 1) * sizeof(clmath_error)),
    };
    return ALLOCATED(grad->request.statuses, err);
}

static void place_results(struct gradient_request *request, double *results) {
    request->lp = results;
    request->gradients = results + request->chains;
}

static clmath_status read_grad(void *state, struct worker *worker, clmath_error *err) {
    struct grad *grad = state;
    struct query *query = &grad->query;
    CLMATH_TRY(read_query(query, true, err));
    CLMATH_TRY(make_request(grad, argument_flag(query->call.arguments, "propto", false), err));
    const int64_t dim = query->preparation.model->design.layout.dim;
    const size_t values = (size_t)(grad->request.chains * (dim + 1));
    CLMATH_TRY(reply_check_size(values * sizeof(double), "send fewer chains at a time", err));
    CLMATH_TRY(ALLOCATED(grad->results = malloc(MAX(values, 1) * sizeof(double)), err));
    place_results(&grad->request, grad->results);
    return CLMATH_OK;
}

static bool has_no_chains(const void *state) {
    return ((const struct grad *)state)->request.chains == 0;
}

static clmath_status join_a_pass(void *state, struct worker *worker, clmath_error *err) {
    struct grad *grad = state;
    const struct preparation *preparation = &grad->query.preparation;
    grad->request.runner = prepared_runner(preparation);
    scheduler_submit(&preparation->model->queue, &grad->request);
    return CLMATH_OK;
}

static void pack_statuses(msgpack_packer *result, const struct gradient_request *request) {
    pack_list_field(result, "status", (size_t)request->chains);
    for (int64_t i = 0; i < request->chains; i++)
        if (request->statuses[i].code == CLMATH_OK)
            msgpack_pack_nil(result);
        else
            pack_error(result, &request->statuses[i]);
}

static clmath_status answer_grad(void *state, struct worker *worker, clmath_error *err) {
    const struct grad *grad = state;
    const struct gradient_request *request = &grad->request;
    const clmath_array *theta = &grad->query.theta.array;
    msgpack_packer *result = grad->query.call.result;
    const bool is_batch = theta->rank == 2;
    if (!is_batch && request->statuses[0].code != CLMATH_OK)
        return clmath_fail(err, request->statuses[0].code, "%s", request->statuses[0].message);

    msgpack_pack_map(result, 2 + is_batch);
    pack_doubles_field(result, "lp",
                       &(clmath_array){ .rank = is_batch, .shape = { request->chains } },
                       request->lp);
    pack_doubles_field(result, "grad", theta, request->gradients);
    if (is_batch)
        pack_statuses(result, request);
    return CLMATH_OK;
}

static void clear_grad(void *state) {
    struct grad *grad = state;
    free(grad->results);
    free(grad->request.statuses);
    clear_query(&grad->query);
}

const struct handler handle_glm_grad = {
    STEPS({ ON_LOOP, read_grad }, { ON_BULK, fetch_theta, .unless = has_theta },
          { HANDED_OVER, make_ready, .unless = is_ready },
          { HANDED_OVER, join_a_pass, .unless = has_no_chains }, { ON_LOOP, answer_grad }),
    sizeof(struct grad), clear_grad, MODELS
};

/* ---- Gradients in a window ------------------------------------------------------------------- */

/* A window stays for as long as its connection. So it is no larger than the two buffers, of a
 * request and of its reply, that would be kept without it. */
static clmath_status open_window(void *state, struct worker *worker, clmath_error *err) {
    const struct call *call = state;
    struct client *client = call->client;
    const uint64_t bytes = (uint64_t)argument_count(call->arguments, "bytes", 0);
    const uint64_t most = 2 * buffering_worth_keeping(&client->buffering);
    if (bytes < CLMATH_WINDOW_LINE || bytes > most)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "a window for gradients has from %d bytes to %s now, not %" PRIu64,
                           CLMATH_WINDOW_LINE, clmath_size_text(most).text, bytes);
    return window_open(client, &client->glm_window, bytes, err);
}

const struct handler handle_glm_window = { AT_ONCE(open_window) };

static clmath_status find_in_window(struct grad *grad, int64_t model, int64_t dim, int64_t chains,
                                    bool propto, clmath_error *err) {
    struct query *query = &grad->query;
    struct window *window = query->call.client->glm_window;
    if (!window)
        return clmath_fail(err, CLMATH_E_NOT_FOUND,
                           "this connection has no window for gradients; call glm.window");
    CLMATH_TRY(find_model(query, model, err));
    query->theta.array = (clmath_array){ .rank = 2, .shape = { dim, chains } };
    CLMATH_TRY(check_theta(query, true, err));
    CLMATH_TRY(make_request(grad, propto, err));

    const struct clmath_window_layout layout = clmath_window_layout((size_t)dim, (size_t)chains);
    if (layout.end > window->mapping.bytes)
        return clmath_fail(err, CLMATH_E_SHAPE,
                           "theta is %s, which takes a window of %zu bytes, but this one has %zu",
                           clmath_shape_text(&query->theta.array).text, layout.end,
                           window->mapping.bytes);
    query->theta.array.data = window->mapping.memory + layout.theta;
    grad->request.window = &window->mapping;
    place_results(&grad->request, (double *)(window->mapping.memory + layout.lp));
    return CLMATH_OK;
}

static clmath_status read_window_grad(void *state, struct worker *worker, clmath_error *err) {
    const struct call *call = state;
    const struct clmath_window_request *posted = call->posted;
    if (posted)
        return find_in_window(state, posted->model, posted->dim, posted->chains, posted->propto,
                              err);
    return find_in_window(state, argument_count(call->arguments, "model", 0),
                          argument_count(call->arguments, "dim", 0),
                          argument_count(call->arguments, "chains", 0),
                          argument_flag(call->arguments, "propto", false), err);
}

static clmath_status answer_window_grad(void *state, struct worker *worker, clmath_error *err) {
    const struct grad *grad = state;
    const struct call *call = &grad->query.call;
    bool has_failures = false;
    for (int64_t i = 0; i < grad->request.chains; i++)
        has_failures |= grad->request.statuses[i].code != CLMATH_OK;
    call->client->outcome = has_failures ? PARTLY_IN_WINDOW : ALL_IN_WINDOW;
    msgpack_pack_map(call->result, has_failures);
    if (has_failures)
        pack_statuses(call->result, &grad->request);
    return CLMATH_OK;
}

const struct handler handle_glm_window_grad = {
    STEPS({ ON_LOOP, read_window_grad }, { HANDED_OVER, make_ready, .unless = is_ready },
          { HANDED_OVER, join_a_pass, .unless = has_no_chains }, { ON_LOOP, answer_window_grad }),
    sizeof(struct grad), clear_grad, MODELS
};

/* ---- Rows ------------------------------------------------------------------------------------ */

struct rows {
    struct query query;
    struct row_results results;
    clmath_array type;
    double *values;
};

static clmath_status read_rows(void *state, struct worker *worker, clmath_error *err) {
    struct rows *rows = state;
    struct row_results *results = &rows->results;
    const struct call *call = &rows->query.call;
    const struct text what = argument_text(call->arguments, "what");
    const bool is_eta = strcmp(what.text, "eta") == 0;
    if (!is_eta && strcmp(what.text, "pointwise") != 0)
        return clmath_fail(err, CLMATH_E_INVALID, "what is '%.64s', but must be pointwise or eta",
                           what.text);
    CLMATH_TRY(read_query(&rows->query, false, err));
    struct preparation *preparation = &rows->query.preparation;
    preparation->placement = PLACED_ON_DEVICE;
    preparation->purpose = FOR_ROWS;
    preparation->wants = WANT_POINTWISE | WANT_ETA;

    const struct shape *shape = &preparation->model->design.shape;
    CLMATH_TRY(range_read(call, shape->rows, "the model", &results->first, &results->count, err));
    const bool has_columns = is_eta && (shape_is_by_class(shape) || shape->predictors > 1);
    rows->type =
        (clmath_array){ .rank = 1 + has_columns, .shape = { results->count, shape->predictors } };
    CLMATH_TRY(
        reply_check_size(clmath_array_bytes(&rows->type), "ask for fewer rows at a time", err));
    CLMATH_TRY(ALLOCATE(rows->values, clmath_array_count(&rows->type), err));
    *(is_eta ? &results->eta : &results->pointwise) = rows->values;
    return CLMATH_OK;
}

/* Requests for rows share a workspace, so one must not run in the pause of another. */
static clmath_status wait_for_a_turn(void *state, struct worker *worker, clmath_error *err) {
    ((struct call *)state)->task.job.is_brief = false;
    return CLMATH_OK;
}

static clmath_status answer_rows(void *state, struct worker *worker, clmath_error *err) {
    struct rows *rows = state;
    const struct model *model = rows->query.preparation.model;
    CLMATH_CLEANUP(clmath_freep) double *theta = NULL;
    CLMATH_TRY(ALLOCATE(theta, model->design.layout.dim, err));
    operand_values(&rows->query.theta, 0, model->design.layout.dim, theta);
    CLMATH_TRY(
        pass_rows(prepared_runner(&rows->query.preparation), theta, &rows->results, worker, err));

    msgpack_packer *result = rows->query.call.result;
    msgpack_pack_map(result, 1);
    pack_doubles_field(result, "value", &rows->type, rows->values);
    return CLMATH_OK;
}

static void clear_rows(void *state) {
    struct rows *rows = state;
    free(rows->values);
    clear_query(&rows->query);
}

const struct handler handle_glm_rows = {
    STEPS({ ON_LOOP, read_rows }, { ON_BULK, fetch_theta, .unless = has_theta },
          { HANDED_OVER, make_ready, .unless = is_ready }, { ON_LOOP, wait_for_a_turn },
          { ON_GRADIENTS, answer_rows }),
    sizeof(struct rows), clear_rows, MODELS
};
