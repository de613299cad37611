#include "daemon/dense/execute.h"

#define NO_VIEW ((struct view){ 0 })

/* ---- One node -------------------------------------------------------------------------------- */

static struct view within(const struct slot *slot, struct view view) {
    if (slot) {
        view.buffer = slot->pool->buffer;
        view.lattice.origin += slot->origin;
    }
    return view;
}

static struct view view_of(const struct execution *it, const struct node *node) {
    return node ? within(it->schedule.turns[node->owner->number].slot, node->view) : NO_VIEW;
}

/* For an operation that works in place. */
static void start_from(struct launcher *launcher, const struct turn *turn, struct view out,
                       struct view source) {
    if (!turn->is_in_place || source.lattice.highest > out.lattice.highest)
        launch_map(launcher, out, CLEAR_REST, SCALE, 1, source, NO_VIEW);
}

/* A resident matrix has zeros there, and no kernel writes them. */
static void clear_padding(struct launcher *launcher, struct view out) {
    if (out.rows % PANEL_ROWS == 0)
        return;
    const struct view last =
        view_part(out, out.rows - out.rows % PANEL_ROWS, PANEL_ROWS, 0, out.columns);
    launch_map(launcher, view_with_band(last, WHOLE), LEAVE_REST, FILL, 0, NO_VIEW, NO_VIEW);
}

static void multiply(struct launcher *launcher, const struct node *node, struct view out,
                     struct view a, struct view b, struct view scratch) {
    if (!node->is_symmetric) {
        launch_sliced_product(launcher, out, CLEAR_REST, a, b, scratch);
        return;
    }
    launch_sliced_product(launcher, view_with_band(out, LOWER), LEAVE_REST, a, b, scratch);
    launch_map(launcher, view_with_band(out, ABOVE_DIAGONAL), LEAVE_REST, SCALE, 1,
               view_transpose(out), NO_VIEW);
}

static void launch_node(const struct execution *it, struct launcher *launcher,
                        const struct turn *turn) {
    const struct node *node = turn->node;
    const struct view out = view_of(it, node), a = view_of(it, node->args[0]);
    const struct view b = view_of(it, node->args[1]), c = view_of(it, node->args[2]);
    const struct view scratch = within(turn->scratch, NO_VIEW);
    if (out.rows == 0 || out.columns == 0) /* though it may have any number of terms */
        return;
    launcher->fault = node->number;
    if (node->kept)
        clear_padding(launcher, out);
    switch (node->kind) {
    case NODE_WIDEN:
        launch_widen(launcher, out, a, &node->args[0]->operand.matrix->form, b);
        break;
    case NODE_MAP:
    case NODE_CHECK:
        launch_map(launcher, out, CLEAR_REST, node->function, node->factor, a, b);
        break;
    case NODE_SUM:
        launch_sum(launcher, out, a, scratch);
        break;
    case NODE_ADD_DIAGONAL:
        start_from(launcher, turn, out, a);
        launch_map(launcher, view_diagonal(out), LEAVE_REST, ADD, 1, view_diagonal(out), b);
        break;
    case NODE_PRODUCT:
        multiply(launcher, node, out, a, b, scratch);
        break;
    case NODE_CHOLESKY:
        start_from(launcher, turn, out, a);
        launch_cholesky(launcher, out);
        break;
    case NODE_SOLVE:
        start_from(launcher, turn, out, b);
        launch_solve(launcher, a, node->is_upper, out);
        break;
    case NODE_DISTANCES:
        launch_distances(launcher, out, a, b, c);
        break;
    case NODE_GAPS:
        launch_gaps(launcher, out, (int)node->factor, a, b, c);
        break;
    default:
        break;
    }
}

static size_t bytes_of(int64_t doubles) {
    return (size_t)doubles * sizeof(double);
}

static clmath_status stage_input(const struct node *node, double *panels, clmath_error *err) {
    return operand_read_panels(&node->operand, NULL, 0, node_rows(node), panels, err);
}

static clmath_status queue_node(const struct execution *it, struct launcher *launcher,
                                const struct turn *turn, clmath_error *err) {
    const struct node *node = turn->node;
    double *staged = it->staging + turn->staged;
    const size_t bytes = bytes_of(panels_size(node_rows(node), node_columns(node)));
    if (node->kind == NODE_INPUT) {
        CLMATH_TRY(stage_input(node, staged, err));
        return queue_send(launcher->queue, staged, bytes, turn->slot->pool->buffer,
                          bytes_of(turn->slot->origin), err);
    }
    if (node->kind == NODE_OUTPUT) {
        const struct view from = view_of(it, node->args[0]);
        return queue_fetch(launcher->queue, from.buffer, bytes_of(from.lattice.origin), bytes,
                           staged, err);
    }
    launch_node(it, launcher, turn);
    *err = launcher->error;
    return err->code;
}

static clmath_status take_turn(struct execution *it, struct launcher *launcher,
                               const struct turn *turn, clmath_error *err) {
    for (int queue = 0; queue < WORKER_QUEUES; queue++)
        if (turn->after[queue])
            CLMATH_TRY(queue_follow(launcher->queue,
                                    it->events[turn->after[queue]->node->number].end, err));
    struct span_of_events *events = &it->events[turn->node->number];
    if (it->is_timed)
        CLMATH_TRY(queue_mark(launcher->queue, &events->start, err));
    CLMATH_TRY(queue_node(it, launcher, turn, err));
    return it->is_timed || turn->is_awaited ? queue_mark(launcher->queue, &events->end, err)
                                            : CLMATH_OK;
}

/* ---- The whole ------------------------------------------------------------------------------- */

static clmath_status allocate(struct execution *it, struct worker *worker, clmath_error *err) {
    const struct schedule *schedule = &it->schedule;
    CLMATH_TRY(ALLOCATE(it->events, it->graph->count, err));
    CLMATH_TRY(arena_new(it->owner, bytes_of(schedule->temporary_size), "the request's work",
                         &it->arena, err));
    arena_recycle(it->arena);
    for (struct pool *pool = schedule->pools; pool < schedule->pools + schedule->pool_count; pool++)
        if (pool->is_temporary)
            CLMATH_TRY(arena_allocate(it->arena, worker, bytes_of(pool->size), &pool->buffer, err));
    void *staging;
    CLMATH_TRY(queue_stage(worker_queue(worker), bytes_of(schedule->staging_size), &staging, err));
    it->staging = staging;
    return CLMATH_OK;
}

static int32_t *staged_faults(const struct execution *it, int queue) {
    return (void *)(it->staging + it->schedule.faults[queue].staged);
}

static size_t faults_bytes(const struct execution *it) {
    return (size_t)(it->graph->count + 1) * sizeof(int32_t);
}

/* Those of a lone queue go with the header. */
static clmath_status clear_faults(const struct execution *it, struct queue **queues, int queue,
                                  clmath_error *err) {
    int32_t *faults = staged_faults(it, queue);
    for (int i = 0; i < it->graph->count; i++)
        faults[i] = NO_ROW;
    if (it->schedule.queue_count == 1)
        return CLMATH_OK;
    return queue_send(queues[queue], faults, faults_bytes(it),
                      it->schedule.faults[queue].pool->buffer, 0, err);
}

static clmath_status send_header(struct execution *it, struct queue *queue, clmath_error *err) {
    const struct schedule *schedule = &it->schedule;
    for (const struct turn *turn = schedule->turns; turn < schedule->turns + it->graph->count;
         turn++)
        if (turn->node->kind == NODE_INPUT && !turn->node->operand.matrix && !turn->runs)
            CLMATH_TRY(stage_input(turn->node, it->staging + turn->slot->origin, err));
    CLMATH_TRY(queue_send(queue, it->staging, bytes_of(schedule->header_size),
                          schedule->pools[0].buffer, 0, err));
    return schedule->queue_count > 1 || it->is_timed ? queue_mark(queue, &it->header_sent, err)
                                                     : CLMATH_OK;
}

/* Fills in the queues that are used. */
static clmath_status queue_all(struct execution *it, struct worker *worker, struct queue **queues,
                               clmath_error *err) {
    const struct schedule *schedule = &it->schedule;
    CLMATH_CLEANUP(launcher_clear)
    struct launcher launcher = { .toolkit = it->toolkit, .is_abandoned = it->is_abandoned };
    CLMATH_TRY(clear_faults(it, queues, FIRST_QUEUE, err));
    CLMATH_TRY(send_header(it, queues[FIRST_QUEUE], err));
    for (const struct turn *turn = schedule->turns; turn < schedule->turns + it->graph->count;
         turn++) {
        if (!turn->runs)
            continue;
        if (!queues[turn->queue]) {
            CLMATH_TRY(worker_other_queue(worker, turn->queue, &queues[turn->queue], err));
            if (turn->queue < KERNEL_QUEUES)
                CLMATH_TRY(clear_faults(it, queues, turn->queue, err));
            CLMATH_TRY(queue_follow(queues[turn->queue], it->header_sent, err));
        }
        if (turn->queue < KERNEL_QUEUES)
            launcher.faults = schedule->faults[turn->queue].pool->buffer;
        launcher.queue = queues[turn->queue];
        CLMATH_TRY(take_turn(it, &launcher, turn, err));
    }
    return CLMATH_OK;
}

/* Waits for all the queues. */
static clmath_status fetch_faults(const struct execution *it, struct queue **queues,
                                  clmath_error *err) {
    const struct faults *faults = it->schedule.faults;
    if (it->schedule.queue_count == 1)
        return queue_receive(queues[FIRST_QUEUE], faults->pool->buffer, 0, faults_bytes(it),
                             &(void *){ NULL }, err);
    for (int queue = 0; queue < KERNEL_QUEUES; queue++)
        if (queues[queue])
            CLMATH_TRY(queue_fetch(queues[queue], faults[queue].pool->buffer, 0, faults_bytes(it),
                                   staged_faults(it, queue), err));
    for (int queue = WORKER_QUEUES - 1; queue >= 0; queue--)
        if (queues[queue])
            CLMATH_TRY(queue_finish(queues[queue], err));
    return CLMATH_OK;
}

/* The first is the cause of the others. */
static clmath_status find_fault(struct execution *it, clmath_error *err) {
    const struct node *node;
    TAILQ_FOREACH (node, &it->graph->nodes, link) {
        const int queue = it->schedule.turns[node->number].queue;
        const int32_t row = queue < KERNEL_QUEUES ? staged_faults(it, queue)[node->number] : NO_ROW;
        if (row == NO_ROW)
            continue;
        it->culprit = node;
        if (node->is_adjoint)
            return clmath_fail(err, CLMATH_E_DOMAIN, "its gradient is not finite");
        const char *text = node->complaint ? node->complaint : "the result is not finite";
        if (text[strlen(text) - 1] != ' ')
            return clmath_fail(err, CLMATH_E_DOMAIN, "%s", text);
        return clmath_fail(err, CLMATH_E_DOMAIN, "%s%d", text, row + 1);
    }
    return CLMATH_OK;
}

clmath_status execution_run(struct execution *it, struct worker *worker, clmath_error *err) {
    const struct node *node;
    TAILQ_FOREACH (node, &it->graph->nodes, link)
        if (node->kept)
            CLMATH_TRY(matrix_allocate(node->kept, worker, err));
    CLMATH_TRY(schedule_make(&it->schedule, it->graph, it->toolkit, err));
    CLMATH_TRY(allocate(it, worker, err));

    struct queue *queues[WORKER_QUEUES] = { worker_queue(worker) };
    CLMATH_TRY(queue_all(it, worker, queues, err));
    CLMATH_TRY(fetch_faults(it, queues, err));
    return find_fault(it, err);
}

void execution_clear(struct execution *it) {
    for (int i = 0; it->events && i < it->graph->count; i++) {
        event_free(it->events[i].start);
        event_free(it->events[i].end);
    }
    event_free(it->header_sent);
    free(it->events);
    arena_free(it->arena);
    schedule_clear(&it->schedule);
}

const double *execution_output(const struct execution *it, const struct node *output) {
    return it->staging + it->schedule.turns[output->number].staged;
}

clmath_status execution_timing(const struct execution *it, const struct node *node,
                               struct timing *out, clmath_error *err) {
    static const char *const names[] = {
        [NODE_INPUT] = "upload",    [NODE_MAP] = "map",
        [NODE_SUM] = "sum",         [NODE_ADD_DIAGONAL] = "add_diagonal",
        [NODE_PRODUCT] = "product", [NODE_CHOLESKY] = "cholesky",
        [NODE_SOLVE] = "solve",     [NODE_DISTANCES] = "distances",
        [NODE_GAPS] = "gaps",       [NODE_CHECK] = "check",
        [NODE_OUTPUT] = "download", [NODE_WIDEN] = "map",
    };
    const struct turn *turn = &it->schedule.turns[node->number];
    *out = (struct timing){ 0 };
    if (!turn->runs)
        return CLMATH_OK;
    uint64_t origin, start, end;
    CLMATH_TRY(event_time(it->header_sent, &origin, err));
    CLMATH_TRY(event_time(it->events[node->number].start, &start, err));
    CLMATH_TRY(event_time(it->events[node->number].end, &end, err));
    *out =
        (struct timing){ names[node->kind], turn->queue, 1e-9 * (double)(int64_t)(start - origin),
                         1e-9 * (double)(int64_t)(end - origin) };
    return CLMATH_OK;
}
