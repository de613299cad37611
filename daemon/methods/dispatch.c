#include "daemon/methods/dispatch.h"

#include "daemon/methods/methods.h"
#include "daemon/methods/window.h"
#include "daemon/text.h"

#define ARGUMENTS(...) ((const struct argument[]){ __VA_ARGS__, { 0 } })
#define NO_ARGUMENTS ((const struct argument[]){ { 0 } })

/* clang-format off */
#define HOW_TO_KEEP \
    { "replace", ARG_FLAG, OPTIONAL, "Take over the name if it is in use. Your models and programs keep the old matrix, and other users' end" }, \
    { "share", ARG_FLAG, OPTIONAL, "Let other users read it, as `user/name`" }, \
    { "temporary", ARG_FLAG, OPTIONAL, "It ends with this connection" }

#define RANGE_OF_ROWS \
    { "first", ARG_COUNT, OPTIONAL, "The first row, counted from 0. Default: 0" }, \
    { "count", ARG_COUNT, OPTIONAL, "How many rows. Default: all the rest" }

#define DEFINITION(presence) \
    { "family", ARG_FAMILY, presence, "One of the [families](models.md#families), or `{definition}` for [your own](definitions.md)" }, \
    { "y", ARG_OPERAND, presence, "The response" }, \
    { "x", ARG_OPERAND, OPTIONAL, "N by K; or a vector of K, which serves as every row. Needed unless there are [other columns](models.md#columns)" }, \
    { "sparse", ARG_OPERAND, OPTIONAL, "A sparse matrix of further columns" }, \
    { "factors", ARG_LIST, OPTIONAL, "Maps with `level`, `levels` and perhaps `z`, which stand for further columns" }, \
    { "order", ARG_OPERAND, OPTIONAL, "For each coefficient of `beta`, the number of its column" }, \
    { "predictors", ARG_LIST, OPTIONAL, "Maps with `name` and perhaps `order`, `intercept` and `offset`, for the parameters that have a [predictor](models.md#several-predictors)" }, \
    { "trials", ARG_OPERAND, OPTIONAL, "For the binomial" }, \
    { "censored", ARG_OPERAND, OPTIONAL, "-1 for left, 0 for no and 1 for right censoring" }, \
    { "lower", ARG_OPERAND, OPTIONAL, "The lower bound of truncation" }, \
    { "upper", ARG_OPERAND, OPTIONAL, "The upper one" }, \
    { "se", ARG_OPERAND, OPTIONAL, "Known standard errors, in place of `sigma` or beside it" }, \
    { "the family's further data", ARG_FAMILY_DATA, OPTIONAL, "As `glm.families` names them" }, \
    { "weights", ARG_OPERAND, OPTIONAL, "Multiply each row's log density" }, \
    { "offset", ARG_OPERAND, OPTIONAL, "Is added to the predictor" }, \
    { "groups", ARG_LIST, OPTIONAL, "[Group terms](models.md#terms)" }

#define PROPTO { "propto", ARG_FLAG, OPTIONAL, "Leave out of `lp` the terms that depend on no parameter" }
#define SHARE { "share", ARG_FLAG, OPTIONAL, "Let other users use it, as `user/name` or by its number" }
#define FORCE { "force", ARG_FLAG, OPTIONAL, "End it, with all its names, whoever holds it" }
#define UPLOAD { "name", ARG_TEXT, REQUIRED, "As given to `matrix.begin`" }
#define MODEL { "model", ARG_COUNT, REQUIRED, "The model's number" }
#define PROGRAM { "program", ARG_COUNT, REQUIRED, "The program's number" }

const struct method methods[] = {
    { "hello", &handle_hello, "Says what the daemon is.", NO_ARGUMENTS,
      "`protocol`, `version`, `device`, your name as `user`, and the [`limits`](protocol.md#limits)." },

    { "stats", &handle_stats, "Reports the counters.", NO_ARGUMENTS,
      "`uptime_seconds`, `clients`, `requests`, `matrices`, `models`, `programs`; `memory_used` and `memory_limit`, in "
      "bytes of the device; `glm_gradients`, the chains that `glm.grad` has answered, and `glm_passes`, the "
      "reads of X for those; `gradients_per_second` and `chains_per_pass`, over the last 10 seconds; "
      "`host_memory_used` and `host_memory_limit`, for host copies and notes." },

    { "user.list", &handle_user_list, "Lists the users who are connected or hold anything.", NO_ARGUMENTS,
      "`users`: maps with `name`, `uid`, `clients`, `matrices`, `models`, `programs`, `memory_used`, `host_memory_used`, "
      "and `quota` if the user has one." },

    { "matrix.put", &handle_matrix_put, "Stores a matrix that fits in one message.",
      ARGUMENTS({ "name", ARG_NAME, REQUIRED, "What to call it" },
                { "value", ARG_VALUE, REQUIRED, "Of rank 0, 1 or 2, which is kept" },
                HOW_TO_KEEP),
      NULL },

    { "matrix.begin", &handle_matrix_begin,
      "Starts an upload of any size, and [reserves its memory](protocol.md#storage). The upload belongs to this connection, and "
      "nobody sees the matrix until it is committed.",
      ARGUMENTS({ "name", ARG_NAME, REQUIRED, "What to call it" },
                { "dtype", ARG_TEXT, REQUIRED, "That of any [array](protocol.md#values)" },
                { "shape", ARG_LIST, REQUIRED, "The sizes of the whole matrix" },
                HOW_TO_KEEP),
      NULL },

    { "matrix.append", &handle_matrix_append,
      "Adds the next rows to an upload. Appends may be pipelined: rows that are refused end the upload, so "
      "that later ones cannot leave a hole.",
      ARGUMENTS(UPLOAD,
                { "value", ARG_VALUE, REQUIRED, "Any number of rows, with the upload's rank and columns. Its dtype is the matrix's, or a narrow one that fits in that" }),
      NULL },

    { "matrix.commit", &handle_matrix_commit, "Ends an upload, and makes its matrix visible if it has all its rows.",
      ARGUMENTS(UPLOAD), NULL },

    { "matrix.abort", &handle_matrix_abort, "Ends an upload without a trace.", ARGUMENTS(UPLOAD), NULL },

    { "matrix.compress", &handle_matrix_compress, "Stores a [sparse matrix](protocol.md#sparse-matrices).",
      ARGUMENTS({ "name", ARG_NAME, REQUIRED, "What to call it" },
                { "shape", ARG_LIST, REQUIRED, "Its rows and columns" },
                { "by", ARG_TEXT, REQUIRED, "`rows` for CSR, or `columns` for CSC" },
                { "starts", ARG_OPERAND, REQUIRED, "Where the entries of each of those start, counted from 0; and last, how many there are" },
                { "indices", ARG_OPERAND, REQUIRED, "Each entry's column, or its row, counted from 0" },
                { "values", ARG_OPERAND, OPTIONAL, "Each entry's value. Default: ones" },
                HOW_TO_KEEP),
      NULL },

    { "matrix.get", &handle_matrix_get, "Fetches a matrix, or some of its rows.",
      ARGUMENTS({ "name", ARG_TEXT, REQUIRED, "A resident matrix" }, RANGE_OF_ROWS,
                { "part", ARG_TEXT, OPTIONAL, "`starts`, `indices` or `values`: fetch that vector of a sparse matrix's compressed rows instead" }),
      "`value`; the `shape` of the whole matrix; the `entries` of a sparse one; and its `serial`, which differs once the name has been "
      "replaced." },

    { "matrix.list", &handle_matrix_list, "Lists your matrices and the shared ones, by name.", NO_ARGUMENTS,
      "`matrices`: maps with `name`, `dtype`, `shape`, the `bytes` that it is stored in, `shared`, `temporary`, and the numbers of "
      "`models` and `programs` that use it; for a sparse one also its `entries`. `uploads`: the same for your unfinished uploads, if you have any." },

    { "matrix.evict", &handle_matrix_evict, "Removes a matrix. It is `busy` while a model or a program uses it, and so is an "
      "unfinished upload.",
      ARGUMENTS({ "name", ARG_TEXT, REQUIRED, "One of your matrices, or else of your uploads" },
                { "force", ARG_FLAG, OPTIONAL, "End the models and programs that use it, or the upload" }),
      NULL },

    { "glm.families", &handle_glm_families, "Describes the [families](models.md#families).",
      ARGUMENTS({ "family", ARG_FAMILY, OPTIONAL, "Only this one. A definition is checked, and not compiled" }),
      "`families`: maps with `name`, the kind of `response`, the names of any `further_data` and `optional_data`, the `predictors`, "
      "each with its `name` and `link`, and the `parameters`, which also have their `role`, `lower` and `upper`." },

    { "glm.eval", &handle_glm_eval,
      "Evaluates a log density and its gradient once. The data are checked on every call, so samplers "
      "should bind a model instead.",
      ARGUMENTS(DEFINITION(REQUIRED),
                { "alpha", ARG_OPERAND, OPTIONAL, "The intercept: a number, or one for each row" },
                { "beta", ARG_OPERAND, REQUIRED, "A coefficient for each column of x" },
                { "cuts", ARG_OPERAND, OPTIONAL, "The cut points of an ordered family" },
                { "the family's parameters", ARG_PARAMETER, OPTIONAL, "Such as `sigma`: a number, or one for each row. With a predictor, `sigma_beta` and perhaps `sigma_alpha`" },
                PROPTO,
                { "want", ARG_LIST, OPTIONAL, "Any of `d_x`, `d_y` (for a real y) and `pointwise`" }),
      "`lp`; `d_alpha`, `d_beta` and so on, each in its parameter's shape; the list `d_u`, if there are "
      "`groups`; and what was wanted." },

    { "glm.bind", &handle_glm_bind,
      "Checks the data, compiles the kernels and holds the model for this connection. With `name` or "
      "`model` alone, and perhaps `placement`, it takes hold of a model that is bound already.",
      ARGUMENTS(DEFINITION(OPTIONAL),
                { "classes", ARG_COUNT, OPTIONAL, "How many, for a family that has them" },
                { "intercept", ARG_FLAG, OPTIONAL, "Whether there is an `alpha`. Default: true" },
                { "with_sigma", ARG_FLAG, OPTIONAL, "Whether there is a `sigma` beside `se`. Default: only if it has a predictor" },
                { "name", ARG_TEXT, OPTIONAL, "A named model lasts until it is evicted" },
                { "note", ARG_LONG_TEXT, OPTIONAL, "Is kept with `name`, in place of any [note](models.md#notes) before" },
                { "replace", ARG_FLAG, OPTIONAL, "Move the name here from another model" },
                SHARE,
                { "placement", ARG_TEXT, OPTIONAL, "`auto`, `device` or `host`: [where](models.md#placement) this connection's gradients are computed. Default: `auto`" },
                { "model", ARG_COUNT, OPTIONAL, "A model's number" }),
      "`model`, `digest`, `owner`, `placement`, `family` with its `response` and `predictors`, `classes`, `rows`, "
      "`columns`, `dim`, and the [`layout`](models.md#theta) of theta. Also the `note` of `name`, if it has one." },

    { "glm.grad", &handle_glm_grad, "Evaluates a model's log density and its gradient.",
      ARGUMENTS(MODEL,
                { "theta", ARG_OPERAND, REQUIRED, "A vector of `dim`; or `dim` by chains, for a batch" },
                PROPTO),
      "`lp` and `grad`. For a batch both gain its dimension, and `status` lists nil or an error for each "
      "chain. One that failed has an `lp` of -inf and a zero gradient." },

    { "glm.window", &handle_glm_window,
      "Makes a [window for gradients](protocol.md#hot-connections), in place of any before. Its descriptor comes "
      "with the reply.",
      ARGUMENTS({ "bytes", ARG_COUNT, REQUIRED, "Its size, from 64 bytes to 24 MiB; to 512 KiB once your messages take a quarter of `message_memory`" }),
      NULL },

    { "glm.window_grad", &handle_glm_window_grad, "As `glm.grad` for a batch, with `theta`, `lp` and `grad` in that window.",
      ARGUMENTS(MODEL,
                { "dim", ARG_COUNT, REQUIRED, "The model's" },
                { "chains", ARG_COUNT, REQUIRED, "How many" },
                PROPTO),
      "`status`, but only if a chain has failed." },

    { "glm.rows", &handle_glm_rows, "Evaluates a model on a range of its rows, and reads no others.",
      ARGUMENTS(MODEL,
                { "theta", ARG_OPERAND, REQUIRED, "A vector of `dim`" },
                { "what", ARG_TEXT, REQUIRED, "`pointwise`, each row's weighted log density, or `eta`" },
                RANGE_OF_ROWS),
      "`value`: a vector, or a matrix where there are several predictors or one for each class." },

    { "glm.moments", &handle_glm_moments, "Measures the [scales](models.md#moments) of a model's data.",
      ARGUMENTS(MODEL),
      "`weight`; `x_mean` and `x_sd`, with a value for each column of each predictor; `y_mean` and `y_sd`; `offset_means`, with "
      "a value for each predictor, and the first as `offset_mean`; and "
      "`z_rms`, with a value for each group term." },

    { "glm.unbind", &handle_glm_unbind, "Gives up this connection's hold on a model.", ARGUMENTS(MODEL), NULL },

    { "glm.list", &handle_glm_list, "Lists your models and the shared ones.", NO_ARGUMENTS,
      "`models`: what `glm.bind` gives for each, its `names`, whether it is `shared`, and the `bytes` that you are "
      "charged for it beyond the matrices that have names. Those that keep one matrix without a name divide its bytes." },

    { "glm.evict", &handle_glm_evict,
      "[Removes](models.md#evicting) a name of one of your models. Other connections that hold it go on. Give `name` or `model`.",
      ARGUMENTS({ "name", ARG_TEXT, OPTIONAL, "The name to remove" },
                { "model", ARG_COUNT, OPTIONAL, "Its number, to remove all its names" },
                FORCE),
      NULL },

    { "run", &handle_run,
      "Computes a chain of [linear algebra](linear-algebra.md) on the device, and its gradient. A request that "
      "fails keeps nothing.",
      ARGUMENTS({ "let", ARG_MAP, OPTIONAL, "Operands, by name" },
                { "steps", ARG_LIST, REQUIRED, "Maps with `op`, `args` and `as`" },
                { "keep", ARG_LIST, OPTIONAL, "The names of values that become resident matrices" },
                { "return", ARG_LIST, OPTIONAL, "The names of values for the result" },
                { "grad", ARG_MAP, OPTIONAL, "`of`, a name; `adjoint`, an operand, unless that is a number; `wrt`, a list of names" },
                HOW_TO_KEEP,
                { "profile", ARG_FLAG, OPTIONAL, "Time the steps on the device" }),
      "The returned values, and `d_NAME` for each name in `wrt` unless that is kept. `profile` lists maps with `step` (0 "
      "for a transfer), `what`, `queue`, and `start` and `end` in seconds." },

    { "program.bind", &handle_program_bind,
      "Checks a [program](programs.md), makes its data resident and holds it for this connection. With `name` "
      "or `program` alone, it takes hold of a program that is bound already.",
      ARGUMENTS({ "parameters", ARG_LIST, OPTIONAL, "Maps with `name` and `shape`: the values that each call gives" },
                { "let", ARG_MAP, OPTIONAL, "As in `run`" },
                { "steps", ARG_LIST, OPTIONAL, "As in `run`" },
                { "return", ARG_LIST, OPTIONAL, "As in `run`. `of` is returned too, unless there is an `adjoint`" },
                { "grad", ARG_MAP, OPTIONAL, "As in `run`. Default for `wrt`: all the parameters" },
                { "name", ARG_TEXT, OPTIONAL, "A named program lasts until it is evicted" },
                { "replace", ARG_FLAG, OPTIONAL, "Move the name here from another program" },
                SHARE,
                { "program", ARG_COUNT, OPTIONAL, "A program's number" }),
      "`program`, `digest`, `owner`, `dim`; `layout`: maps with `name`, `offset` (from 0) and `shape`; `outputs`: "
      "maps with `name` and `shape`; and `density`, if it is one." },

    { "program.call", &handle_program_call, "Computes a stored program.",
      ARGUMENTS(PROGRAM,
                { "parameters", ARG_MAP, OPTIONAL, "An operand for each, by name" },
                { "grad", ARG_FLAG, OPTIONAL, "Whether to compute its gradients. Default: true" }),
      "its outputs, by name." },

    { "program.unbind", &handle_program_unbind, "Gives up this connection's hold on a program.",
      ARGUMENTS(PROGRAM), NULL },

    { "program.list", &handle_program_list, "Lists your programs and the shared ones.", NO_ARGUMENTS,
      "`programs`: what `program.bind` gives for each, its `names`, whether it is `shared`, and the `bytes` that you are "
      "charged for it beyond the matrices that have names. Those that keep one matrix without a name divide its bytes." },

    { "program.evict", &handle_program_evict, "As `glm.evict`, for a program.",
      ARGUMENTS({ "name", ARG_TEXT, OPTIONAL, "The name to remove" },
                { "program", ARG_COUNT, OPTIONAL, "Its number, to remove all its names" },
                FORCE),
      NULL },

    { "stack.multiply", &handle_stack_multiply,
      "Multiplies one piece of a [stack](stacks.md#on-the-wire), each matrix of `a` by that of `b`.",
      ARGUMENTS({ "a", ARG_STACK, REQUIRED, "In `f64` or `c128`: count by rows by columns, or one matrix for all products" },
                { "b", ARG_STACK, REQUIRED, "The same" },
                { "transpose_a", ARG_FLAG, OPTIONAL, "Transpose each matrix of `a`" },
                { "transpose_b", ARG_FLAG, OPTIONAL, "The same for `b`" },
                { "transpose_c", ARG_FLAG, OPTIONAL, "The same for the result" },
                { "conjugate_a", ARG_FLAG, OPTIONAL, "Conjugate `a`" },
                { "conjugate_b", ARG_FLAG, OPTIONAL, "The same for `b`" },
                { "into", ARG_COUNT, OPTIONAL, "Put the result in the window, from this byte on" },
                { "add", ARG_FLAG, OPTIONAL, "Add it to what is there" }),
      "`c`, in order `C`, unless it went into the window." },

    { "stack.plan", &handle_stack_plan, "Says how to cut a stack, so that its pieces fit and flow well.",
      ARGUMENTS({ "count", ARG_COUNT, REQUIRED, "How many products" },
                { "rows", ARG_COUNT, REQUIRED, "Of each result" },
                { "terms", ARG_COUNT, REQUIRED, "Of each sum" },
                { "columns", ARG_COUNT, REQUIRED, "Of each result" },
                { "complex", ARG_FLAG, OPTIONAL, "Whether either side is complex" }),
      "`count`, `rows`, `terms` and `columns` of a piece, each at least 1; the `bytes` of a window for its "
      "operands and result; and the number of `lanes` that keep the daemon busy." },

    { "stack.window", &handle_stack_window,
      "Makes memory that the daemon shares with this connection, in place of any before. Its descriptor comes "
      "with the reply.",
      ARGUMENTS({ "bytes", ARG_COUNT, REQUIRED, "Its size, up to 64 MiB" }),
      NULL },

    { 0 },
};
/* clang-format on */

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

void client_leave(struct client *client) {
    struct service *service = client->service;
    if (client->reply.bytes.data)
        reply_clear(&client->reply);
    if (!client->caller.account)
        return;
    scheduler_withdraw(&client->sampler);
    uploads_abandon(client);
    window_close(client, &client->stack_window);
    window_close(client, &client->glm_window);
    for (int kind = 0; kind < BINDING_KINDS; kind++)
        registry_end_connection(&service->registries[kind], &client->caller);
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

static clmath_status new_call(struct client *client, const struct handler *handler,
                              struct call **out, clmath_error *err) {
    *out = calloc(1, MAX(handler->state_size, sizeof(struct call)));
    CLMATH_TRY(ALLOCATED(*out, err));
    **out = (struct call){
        .task = { &client->service->engine,
                  handler->steps,
                  on_call_done,
                  &client->is_abandoned,
                  { .user = client->caller.account } },
        .handler = handler,
        .service = client->service,
        .client = client,
        .caller = &client->caller,
        .registry = &client->service->registries[handler->kind],
        .result = &client->reply.packer,
    };
    return CLMATH_OK;
}

static clmath_status start_method(struct client *client, const msgpack_object *name,
                                  const msgpack_object *arguments, clmath_error *err) {
    const struct method *method;
    struct call *call;
    CLMATH_TRY(find_method(name, &method, err));
    CLMATH_TRY(arguments_check(method->arguments, arguments, method->name, err));
    CLMATH_TRY(new_call(client, method->handler, &call, err));
    call->arguments = arguments;
    if (!method->result)
        msgpack_pack_map(call->result, 0);
    task_resume(&call->task, NULL);
    return CLMATH_OK;
}

static void count_call(struct client *client) {
    client->service->requests++;
    client->outcome = NOT_IN_WINDOW;
}

void client_call(struct client *client, const msgpack_object *method,
                 const msgpack_object *arguments) {
    clmath_error error;
    count_call(client);
    if (start_method(client, method, arguments, &error) != CLMATH_OK)
        client->on_answered(client, &error);
}

void client_call_posted(struct client *client, const struct clmath_window_request *request) {
    struct call *call;
    clmath_error error;
    count_call(client);
    if (new_call(client, &handle_glm_window_grad, &call, &error) != CLMATH_OK) {
        client->on_answered(client, &error);
        return;
    }
    call->posted = request;
    task_resume(&call->task, NULL);
}
