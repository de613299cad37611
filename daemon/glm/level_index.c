#include "daemon/glm/level_index.h"

/* A level's rows start at a multiple of QUAD, so that a kernel can read them in fours. */
enum { QUAD = 4, PIECE_INTS = sizeof(struct piece) / sizeof(int) };

/* The values of one level that are still to be summed. */
struct run {
    int first, count, term, slot;
};

struct builder {
    const struct level_sources *sources;
    int64_t first, rows; /* the span */
    double *levels;      /* of its rows, for the term in hand */
    int *words;          /* what goes to the device */
    int used;
    struct run *runs;
    int run_count;
};

static void builder_clear(struct builder *builder) {
    free(builder->levels);
    free(builder->words);
    free(builder->runs);
}

static int64_t count_levels(const struct level_sources *sources) {
    int64_t levels = sources->shape->family->classes == CUTS_BETWEEN ? sources->shape->classes : 0;
    for (int t = 0; t < sources->shape->group_count; t++)
        levels += sources->definition->groups[t].levels;
    return levels;
}

static int term_words(const struct shape *shape) {
    return roundup(shape->group_count * (int)(sizeof(struct group_term) / sizeof(int)), QUAD);
}

static clmath_status builder_init(struct builder *builder, const struct level_sources *sources,
                                  clmath_error *err) {
    const int64_t rows = sources->plan->plane_rows, levels = count_levels(sources);
    const int64_t entries = rows * (sources->shape->group_count + 2);
    /* Every piece but a level's last in each stage is full, and a level that needs a further stage
     * has more than PIECE_ENTRIES entries. */
    const int64_t pieces = levels + 4 * entries / PIECE_ENTRIES + MAX_STAGES;
    const int64_t words =
        term_words(sources->shape) + entries + levels * QUAD + pieces * PIECE_INTS;
    *builder = (struct builder){
        .sources = sources,
        .levels = calloc((size_t)rows, sizeof *builder->levels),
        .words = calloc((size_t)words, sizeof *builder->words),
        .runs = calloc((size_t)levels + 1, sizeof *builder->runs),
    };
    return builder->levels && builder->words && builder->runs ? CLMATH_OK : out_of_memory(err);
}

static void describe_terms(struct builder *builder) {
    const struct level_sources *sources = builder->sources;
    const struct parameter *u = layout_find(sources->layout, GROUP_TERM, 0);
    struct group_term *terms = (struct group_term *)builder->words;
    for (int t = 0; t < sources->shape->group_count; t++)
        terms[t] = (struct group_term){ .level = sources->table->fields[level_field(t)],
                                        .z = sources->table->fields[z_field(t)],
                                        .slot = u[t].slot };
}

/* One way in which rows feed a parameter: row n adds a plane's value to entry level[n] - first. */
struct feed {
    int64_t plane, first_level;
};

/* Counts each level's rows and, unless `words` is NULL, writes them to its run there. */
static void deal_rows(const struct builder *builder, const struct feed *feeds, int feed_count,
                      struct run *runs, int64_t levels, int *words) {
    for (const struct feed *feed = feeds; feed < feeds + feed_count; feed++)
        for (int64_t row = 0; row < builder->rows; row++) {
            const int64_t i = (int64_t)builder->levels[row] - feed->first_level;
            if (i < 0 || i >= levels)
                continue;
            if (words)
                words[runs[i].first + runs[i].count] =
                    (int)(feed->plane * builder->sources->plan->plane_rows + row);
            runs[i].count++;
        }
}

/* A counting sort, which keeps each level's rows in order. */
static void sort_rows(struct builder *builder, const struct parameter *parameter, int term,
                      const struct feed *feeds, int feed_count) {
    const int64_t levels = parameter->type.shape[0];
    struct run *runs = builder->runs + builder->run_count;
    builder->run_count += (int)levels;
    for (int64_t i = 0; i < levels; i++)
        runs[i] =
            (struct run){ .term = term, .slot = (int)(parameter->slot + i * parameter->row_step) };

    deal_rows(builder, feeds, feed_count, runs, levels, NULL);
    for (struct run *run = runs; run < runs + levels; run++) {
        run->first = builder->used;
        builder->used += roundup(run->count, QUAD);
        if (run->count > 0)
            memset(&builder->words[builder->used - QUAD], 0, QUAD * sizeof(int));
        run->count = 0;
    }
    deal_rows(builder, feeds, feed_count, runs, levels, builder->words);
}

static clmath_status sort_span(struct builder *builder, struct worker *worker, clmath_error *err) {
    const struct level_sources *sources = builder->sources;
    const struct planes *planes = &sources->plan->planes;
    builder->used = term_words(sources->shape);
    builder->run_count = 0;
    for (int i = 0; i < sources->layout->count; i++) {
        const struct parameter *parameter = &sources->layout->parameters[i];
        const bool is_cuts = parameter->role == CUTS;
        if (parameter->role != GROUP_TERM && !is_cuts)
            continue;
        const struct definition *definition = sources->definition;
        CLMATH_TRY(operand_read_rows(
            is_cuts ? &definition->y : &definition->groups[parameter->number].level, worker,
            builder->first, builder->rows, 1, builder->levels, err));
        const struct feed of_term[] = { { planes->d_eta, 1 } };
        const struct feed of_cuts[] = { { planes->d_parameter[1], 1 },
                                        { planes->d_parameter[0], 2 } };
        if (is_cuts)
            sort_rows(builder, parameter, NOWHERE, of_cuts, COUNT_OF(of_cuts));
        else
            sort_rows(builder, parameter, parameter->number, of_term, COUNT_OF(of_term));
    }
    return CLMATH_OK;
}

/* Cuts every run into pieces, and keeps the runs of sums that this leaves. */
static struct stage cut_stage(struct builder *builder, bool is_first, int *scratch_rows) {
    struct stage stage = { .start = builder->used,
                           .is_first = is_first,
                           .predictors = builder->sources->shape->predictors };
    struct piece *pieces = (struct piece *)(builder->words + stage.start);
    const int run_count = builder->run_count;
    builder->run_count = 0;
    for (int i = 0; i < run_count; i++) {
        const struct run run = builder->runs[i];
        if (run.count <= PIECE_ENTRIES) {
            /* The first span also clears the levels that it lacks. */
            if (run.count > 0 || builder->first == 0)
                pieces[stage.count++] =
                    (struct piece){ run.first, run.term, run.slot, (short)run.count, true };
            continue;
        }
        builder->runs[builder->run_count++] =
            (struct run){ *scratch_rows, howmany(run.count, PIECE_ENTRIES), NOWHERE, run.slot };
        for (int done = 0; done < run.count; done += PIECE_ENTRIES)
            pieces[stage.count++] =
                (struct piece){ run.first + done, run.term, (*scratch_rows)++,
                                (short)MIN(run.count - done, PIECE_ENTRIES), false };
    }
    builder->used += stage.count * PIECE_INTS;
    return stage;
}

static clmath_status load_span(struct level_index *index, struct builder *builder,
                               struct span_index *span, struct worker *worker, clmath_error *err) {
    CLMATH_TRY(sort_span(builder, worker, err));

    int scratch_rows = 0;
    for (; builder->run_count > 0; span->stage_count++)
        span->stages[span->stage_count] = cut_stage(builder, span->stage_count == 0, &scratch_rows);
    index->scratch_rows = MAX(index->scratch_rows, scratch_rows);

    const size_t bytes = (size_t)MAX(builder->used, 1) * sizeof(int);
    CLMATH_TRY(arena_allocate(index->arena, worker, bytes, &span->buffer, err));
    return queue_write(worker_queue(worker), builder->words, bytes, span->buffer, err);
}

clmath_status level_index_load(struct level_index *index, const struct level_sources *sources,
                               struct worker *worker, clmath_error *err) {
    const int64_t rows = sources->shape->rows, span_rows = sources->plan->span_rows;
    if (!sources->plan->sums_levels || rows == 0)
        return CLMATH_OK;
    CLMATH_CLEANUP(builder_clear) struct builder builder = { 0 };
    CLMATH_TRY(builder_init(&builder, sources, err));
    index->spans = calloc((size_t)howmany(rows, span_rows), sizeof *index->spans);
    if (!index->spans)
        return out_of_memory(err);

    describe_terms(&builder);
    for (; builder.first < rows; builder.first += span_rows) {
        builder.rows = MIN(span_rows, rows - builder.first);
        CLMATH_TRY(worker_pause(worker, err));
        CLMATH_TRY(
            load_span(index, &builder, &index->spans[builder.first / span_rows], worker, err));
    }
    return CLMATH_OK;
}

void level_index_clear(struct level_index *index) {
    arena_free(index->arena);
    free(index->spans);
    *index = (struct level_index){ 0 };
}
