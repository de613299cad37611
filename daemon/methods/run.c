/* run: reads the script, makes sure that its inputs are finite, executes it, and only then keeps
 * what was to be kept. */
#include "daemon/dense/execute.h"
#include "daemon/methods/methods.h"
#include "daemon/methods/run_script.h"

struct run {
    struct call call;
    struct script script;
    struct execution execution;
};

static clmath_status read_request(void *state, struct worker *worker, clmath_error *err) {
    struct run *run = state;
    struct call *call = &run->call;
    run->execution =
        (struct execution){ .engine = call->task.engine,
                            .toolkit = &call->service->toolkit,
                            .graph = &run->script.graph,
                            .is_abandoned = &call->client->sampler.is_gone,
                            .is_timed = argument_flag(call->arguments, "profile", false) };
    return script_read(&run->script, call, call->arguments, err);
}

/* ---- Inputs ---------------------------------------------------------------------------------- */

static int first_step_with(const struct node *input) {
    for (const struct node *node = input; node; node = TAILQ_NEXT(node, link))
        for (int i = 0; i < NODE_ARGUMENTS; i++)
            if (node->args[i] == input)
                return node->step;
    return 0;
}

static clmath_status survey_input(const struct script *script, const struct node *input,
                                  struct worker *worker, clmath_error *err) {
    struct survey survey;
    CLMATH_TRY(operand_survey(&input->operand, worker, &survey, err));
    if (survey.bad_row < 0)
        return CLMATH_OK;
    char place[64] = "";
    if (input->rank > 0)
        snprintf(place, sizeof place, " in row %" PRId64 ", column %" PRId64, survey.bad_row + 1,
                 survey.bad_column + 1);
    clmath_describe(err, CLMATH_E_DOMAIN, "%s is %s%s, but must be finite",
                    script_name_of(script, input).text, number_text(survey.bad_value).text, place);
    return script_blame(script, first_step_with(input), CLMATH_E_DOMAIN, err);
}

static bool residents_are_finite(const void *state) {
    const struct node *node;
    TAILQ_FOREACH (node, &((const struct run *)state)->script.graph.nodes, link)
        if (node->operand.matrix && !node->operand.matrix->is_finite)
            return false;
    return true;
}

static clmath_status survey_residents(void *state, struct worker *worker, clmath_error *err) {
    const struct script *script = &((struct run *)state)->script;
    const struct node *node;
    TAILQ_FOREACH (node, &script->graph.nodes, link)
        if (node->operand.matrix && !node->operand.matrix->is_finite)
            CLMATH_TRY(survey_input(script, node, worker, err));
    return CLMATH_OK;
}

/* ---- Results --------------------------------------------------------------------------------- */

static clmath_status pack_value(struct run *run, const struct named_value *value,
                                clmath_error *err) {
    const double *panels = execution_output(&run->execution, value->output);
    clmath_array array = value->type;
    clmath_pack_text(run->call.result, value->name);
    if (array.rank == 0) {
        msgpack_pack_double(run->call.result, panels[0]);
        return CLMATH_OK;
    }
    CLMATH_TRY(reply_reserve_array(&run->call.client->reply, &array, err));
    panels_unpack(panels, 0, &array, 0, array.shape[0]);
    return CLMATH_OK;
}

static clmath_status pack_profile(const struct run *run, clmath_error *err) {
    msgpack_packer *packer = run->call.result;
    const struct node *node;
    size_t count = 0;
    TAILQ_FOREACH (node, &run->script.graph.nodes, link)
        count += run->execution.schedule.turns[node->number].runs;
    clmath_pack_text(packer, "profile");
    msgpack_pack_array(packer, count);
    TAILQ_FOREACH (node, &run->script.graph.nodes, link) {
        struct timing timing;
        CLMATH_TRY(execution_timing(&run->execution, node, &timing, err));
        if (!timing.what)
            continue;
        msgpack_pack_map(packer, 5);
        clmath_pack_integer_field(packer, "step", node->kind == NODE_INPUT ? 0 : node->step);
        clmath_pack_text_field(packer, "what", timing.what);
        clmath_pack_integer_field(packer, "queue", timing.queue);
        clmath_pack_double_field(packer, "start", timing.start);
        clmath_pack_double_field(packer, "end", timing.end);
    }
    return CLMATH_OK;
}

static clmath_status pack_results(struct run *run, clmath_error *err) {
    const struct script *script = &run->script;
    size_t count = run->execution.is_timed;
    for (size_t i = 0; i < script->count; i++)
        count += script->values[i].output != NULL;
    msgpack_pack_map(run->call.result, count);
    for (size_t i = 0; i < script->count; i++)
        if (script->values[i].output)
            CLMATH_TRY(pack_value(run, &script->values[i], err));
    return run->execution.is_timed ? pack_profile(run, err) : CLMATH_OK;
}

static clmath_status execute(void *state, struct worker *worker, clmath_error *err) {
    struct run *run = state;
    const struct node *node;
    TAILQ_FOREACH (node, &run->script.graph.nodes, link)
        if (node->kind == NODE_INPUT && !node->operand.matrix && !operand_is_finite(&node->operand))
            return survey_input(&run->script, node, worker, err);

    const clmath_status status = execution_run(&run->execution, worker, err);
    const struct node *culprit = run->execution.culprit;
    CLMATH_TRY(script_blame(&run->script, culprit ? culprit->step : 0, status, err));
    return pack_results(run, err);
}

/* Another client may have taken a name meanwhile, so all are tried before any is put. */
static clmath_status keep_results(void *state, struct worker *worker, clmath_error *err) {
    const struct run *run = state;
    const struct script *script = &run->script;
    struct store *store = &run->call.service->store;
    engine_stay_awake(run->call.task.engine);
    for (int puts = 0; puts < 2; puts++)
        for (size_t i = 0; i < script->count; i++) {
            struct matrix *matrix = script->values[i].kept;
            if (!matrix)
                continue;
            const struct listing listing = script_listing(script, &script->values[i]);
            matrix->is_finite = true;
            CLMATH_TRY(puts ? store_put(store, run->call.caller, &listing, matrix, err)
                            : store_admit(store, run->call.caller, &listing, err));
        }
    return CLMATH_OK;
}

static void run_clear(void *state) {
    struct run *run = state;
    execution_clear(&run->execution);
    script_clear(&run->script);
}

const struct handler handle_run = {
    STEPS({ ON_LOOP, read_request }, { ON_BULK, survey_residents, .unless = residents_are_finite },
          { ON_DENSE, execute }, { ON_LOOP, keep_results }),
    sizeof(struct run), run_clear
};
