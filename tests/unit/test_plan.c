/* What the kernels take for granted of a tiling and a plan, on devices that no test has at hand. */
#include "daemon/pass/opencl/plan.h"
#include "tests/unit/suites.h"

#define MIB ((int64_t)1 << 20)

enum { TRIALS = 20000, UNIT_REGISTERS = 65536, MOST_TERMS = 3 };

static const struct made_up_device {
    const char *name;
    enum skeleton skeleton;
    int tensor, compute_units, max_threads, local_kib, max_buffer_mib, unit_local_kib;
} devices[] = {
    { "a CPU", CPU_SKELETON, 0, 2, 4096, 512, 2048 },
    { "a CPU with many cores", CPU_SKELETON, 0, 256, 1, 32, 128 },
    { "an H100", GPU_SKELETON, 9, 132, 1024, 227, 20000, 228 },
    { "an A100", GPU_SKELETON, 8, 108, 1024, 163, 10000, 164 },
    { "a card without", GPU_SKELETON, 0, 60, 256, 64, 4096 },
    { "the least that OpenCL 1.2 allows", GPU_SKELETON, 0, 1, 4, 32, 128 },
    { "small work-groups", GPU_SKELETON, 0, 8, 64, 32, 128 },
    { "hardly any local memory", GPU_SKELETON, 0, 8, 256, 1, 128 },
    { "an odd limit on threads", GPU_SKELETON, 0, 24, 192, 32, 256 },
};

struct trial {
    const char *device;
    struct device_facts facts;
    struct target target;
    struct design design;
    enum purpose purpose;
    struct plan plan;
};

/* Check logs every assertion that passes, which would take most of the time here. */
#define EXPECT(it, condition)                                                                      \
    do {                                                                                           \
        if (!(condition))                                                                          \
            ck_abort_msg("%s fails on %s for %" PRId64 " by %" PRId64 ", %d predictors",           \
                         #condition, (it)->device, (it)->design.shape.rows,                        \
                         (it)->design.shape.columns, (it)->design.shape.predictors);               \
    } while (0)

static bool is_power_of_two(int64_t value) {
    return value > 0 && powerof2(value);
}

static void make_random_design(struct design *design) {
    static const char *const names[] = { "student_t_id", "categorical_logit", "ordered_logistic" };
    const struct family *family;
    struct definition definition;
    const int terms = (int)ONE_OF(0, 0, 1, MOST_TERMS);
    if (family_find(names[ONE_OF(0, 0, 1, 2)], &family, NULL) ||
        definition_init(&definition, family, terms, 0, NULL))
        ck_abort();
    const enum classes classes = family->response->classes;
    definition.classes = classes == NO_CLASSES ? 0 : 1 + random_below(ONE_OF(8, 70, 1000));
    const int64_t columns = random_below(ONE_OF(20, 300, 2100, 100001));
    definition.x.array = (clmath_array){
        .rank = 2,
        .shape = { random_below(ONE_OF(10, 1000, 1000000, 10000000000)),
                   MIN(columns, 4000000 / (classes == UNORDERED_CLASSES ? definition.classes : 1)) }
    };
    definition.has_intercept[0] = true;
    for (int t = 0; t < MIN(terms, MOST_TERMS); t++)
        definition.terms[t].levels = (int64_t[MOST_TERMS]){ 1, 1000, 30 }[t];
    if (design_init(design, &definition, NULL) != CLMATH_OK)
        ck_abort();
    definition_clear(&definition);

    int counts[STORAGE_TYPES] = { 0 }, left = (int)design->shape.dense_columns;
    for (int64_t more_types = ONE_OF(0, 0, 1, 6); more_types > 0; more_types--) {
        const int some = (int)random_below(left + 1);
        counts[random_below(STORAGE_TYPES)] += some;
        left -= some;
    }
    counts[ONE_OF(AS_F64, AS_F64, AS_F32, AS_U8)] += left;
    design->shape.form = panel_form_of(counts);
}

static unsigned random_wants(enum purpose purpose) {
    if (purpose == FOR_EVALUATION)
        return (unsigned)random_below(WANT_ETA);
    return purpose == FOR_ROWS ? WANT_POINTWISE | WANT_ETA : 0;
}

static void for_many_models(const struct made_up_device *device,
                            void (*check)(const struct trial *it)) {
    struct trial it = {
        .device = device->name,
        .facts = { .is_gpu = device->skeleton == GPU_SKELETON,
                   .compute_units = device->compute_units,
                   .max_threads = device->max_threads,
                   .local_memory = device->local_kib * (uint64_t)1024,
                   .unit_local_memory = device->unit_local_kib * (uint64_t)1024,
                   .argument_bytes = device->tensor ? 32764 : 1024,
                   .max_buffer = device->max_buffer_mib * MIB },
        .target = { &it.facts, device->skeleton, device->tensor,
                    device->local_kib * (uint64_t)1024 },
    };
    for (int trial = 0; trial < TRIALS; trial++) {
        it.design = (struct design){ .target = &it.target, .memory_limit = UINT64_MAX };
        make_random_design(&it.design);
        it.design.segment_rows = (int64_t)PANEL_ROWS << random_below(32);
        it.design.memory_limit = ONE_OF(16, 1024, 80000) * MIB;
        it.purpose = (enum purpose)random_below(PURPOSES);
        if (it.purpose == FOR_BATCHES && !plan_has_wider(&it.design))
            it.purpose = FOR_GRADIENTS;
        it.plan = plan_make(&it.design, it.purpose, random_wants(it.purpose));
        check(&it);
        design_clear(&it.design);
    }
}

#define FOR_MANY_MODELS(promise)                                                                   \
    static void check_##promise(const struct trial *it);                                           \
    START_TEST(promise) {                                                                          \
        for_many_models(&devices[_i], check_##promise);                                            \
    }                                                                                              \
    END_TEST                                                                                       \
    static void check_##promise(const struct trial *it)

FOR_MANY_MODELS(tiles_cover_the_columns_and_the_intercept) {
    const struct tiling *tiling = &it->plan.tiling;
    EXPECT(it, (tiling->kind == CPU_TILES) == (it->target.skeleton == CPU_SKELETON));
    if (tiling->kind == CPU_TILES)
        return;
    const struct shape *shape = &it->design.shape;
    const int step = tiling->kind == TWO_PASSES ? tiling->columns : tiling_step_columns(tiling);
    int steps = 0;
    for (int type = 0; type < STORAGE_TYPES; type++) {
        const int count =
            shape->form.first[type + 1] - shape->form.first[type] + (x_types(shape) >> type == 1);
        /* Only a run's last step is checked against its end. */
        EXPECT(it, tiling->kind == TWO_PASSES || tiling->steps[type] == howmany(count, step));
        steps += tiling->kind != TWO_PASSES || tiling->types >> type & 1 ? howmany(count, step) : 0;
    }
    EXPECT(it, tiling_column_blocks(tiling, shape) * tiling->columns == (int64_t)steps * step);
    EXPECT(it,
           tiling->kind != TWO_PASSES || (tiling->types ^ it->plan.rest.types) == x_types(shape));
    for (int chains = 1; tiling->kind == ONE_PASS && chains <= it->plan.chains; chains++)
        EXPECT(it, plan_width(&it->plan, tiling, &it->design.shape, chains) >=
                       chains * it->design.shape.predictors);
}

FOR_MANY_MODELS(tensor_cards_read_up_to_2047_columns_once) {
    if (it->target.tensor && powerof2(x_types(&it->design.shape)) &&
        it->design.shape.columns < 2048 && it->design.shape.predictors <= 8)
        EXPECT(it, it->plan.tiling.kind != TWO_PASSES);
}

/* The self-test relies on this to reach those kernels. */
FOR_MANY_MODELS(tensor_cards_take_two_passes_over_several_classes_on_their_tensor_cores) {
    if (it->target.tensor && it->plan.tiling.kind == TWO_PASSES && it->design.shape.predictors > 2)
        EXPECT(it, it->plan.tiling.uses_tensor);
}

FOR_MANY_MODELS(threads_share_a_tile_evenly) {
    const struct tiling *tiling = &it->plan.tiling;
    if (tiling->kind == STRIP_PASS)
        return;
    EXPECT(it, is_power_of_two(tiling->rows) && tiling->rows >= PANEL_ROWS);
    if (tiling->kind == CPU_TILES)
        return;
    const int bands = tiling->threads / (tiling->slots > 0 ? WARP : 4) / tiling->slices;
    EXPECT(it, is_power_of_two(tiling->threads) && is_power_of_two(tiling->slices));
    EXPECT(it, bands >= 1 && tiling->rows % (bands * PANEL_ROWS) == 0);
    EXPECT(it, tiling->columns % tiling_step_columns(tiling) == 0);
    EXPECT(it, tiling->uses_tensor || tiling->slots == 0 || tiling->rows == bands * 8 * PANEL_ROWS);
}

FOR_MANY_MODELS(a_work_group_fits_the_device) {
    const struct tiling *tiling = &it->plan.tiling;
    if (tiling->kind == CPU_TILES || tiling->kind == STRIP_PASS)
        return;
    /* The local arrays, as kernels/skeletons/gpu.cl sizes them. */
    const int width = plan_width(&it->plan, tiling, &it->design.shape, it->plan.chains);
    const int parts = roundup(tiling->slices * width * (tiling->rows + 2), 4);
    const bool is_plain = tiling->slots > 0 && !tiling->uses_tensor;
    const int tiles =
        tiling->slots * (tiling->threads / WARP * tiling_warp_bytes(tiling) / 8 + 2 * is_plain) +
        is_plain * width * tiling->columns;
    const int doubles = tiles + (tiling->kind == BATCH_PASS ? tiling->max_width * tiling->columns
                                                            : MAX(parts, 4 * tiling->threads) +
                                                                  width * (tiling->rows | 8));
    EXPECT(it, width >= 1 && doubles * sizeof(double) <= it->facts.local_memory);
    EXPECT(it, tiling->threads <= it->facts.max_threads);
    EXPECT(it, tiling_registers(tiling, width) * tiling->threads <= UNIT_REGISTERS);
}

FOR_MANY_MODELS(a_strip_fits_local_memory_and_is_counted_in_15_bits) {
    const struct strip_plan *strips = &it->plan.strips;
    if (strips->threads == 0)
        return;
    EXPECT(it, is_power_of_two(strips->threads) && strips->threads <= it->facts.max_threads);
    EXPECT(it, strips->rows % PANEL_ROWS == 0 && strips->rows <= strips->room);
    EXPECT(it, strips->room >= 4 * strips->threads && strips->room <= ENDS_SUM);
    EXPECT(it, (strips->room + it->plan.tiling.columns * (it->plan.tiling.kind == STRIP_PASS)) *
                       sizeof(double) <=
                   it->facts.local_memory);
}

FOR_MANY_MODELS(a_span_lies_in_one_buffer_and_is_counted_in_32_bits) {
    const struct plan *plan = &it->plan;
    EXPECT(it, is_power_of_two(plan->span_rows) && plan->span_rows >= PANEL_ROWS);
    EXPECT(it, it->design.segment_rows % plan->span_rows == 0);
    EXPECT(it, plan->plane_rows % PANEL_ROWS == 0);
    EXPECT(it, plan->plane_rows >= MIN(plan->span_rows, it->design.shape.rows));
    EXPECT(it, plan->span_rows + (int64_t)plan->groups * plan->tiling.rows <= INT32_MAX);
    EXPECT(it, plan->span_rows * plan->plane_count * plan->chains * it->design.shape.predictors <=
                   INT32_MAX);
}

FOR_MANY_MODELS(the_workspace_fits_the_largest_buffer) {
    const struct plan *plan = &it->plan;
    const int64_t room = (int64_t)(it->facts.max_buffer / sizeof(double));
    const int64_t width = (int64_t)plan->chains * it->design.shape.predictors;
    EXPECT(it, plan->chains * it->design.layout.chain_slots + plan->tiling.columns <= room);
    EXPECT(it, plan_partials(plan, &it->design, plan->chains) <= room);
    EXPECT(it, plan->plane_count * plan->plane_rows * width <= room);
    EXPECT(it, plan_scratch(plan, &it->design) <= room);
}

FOR_MANY_MODELS(only_a_batch_gets_more_than_the_shared_chains) {
    EXPECT(it, it->plan.groups >= 1 && it->plan.chains >= 1 && it->plan.chains <= MAX_CHAINS);
    EXPECT(it, (it->plan.chains > SHARED_CHAINS) == (it->purpose == FOR_BATCHES));
}

void add_plan_tests(TCase *tests) {
    const TTest *promises[] = {
        tiles_cover_the_columns_and_the_intercept,
        tensor_cards_read_up_to_2047_columns_once,
        tensor_cards_take_two_passes_over_several_classes_on_their_tensor_cores,
        threads_share_a_tile_evenly,
        a_work_group_fits_the_device,
        a_strip_fits_local_memory_and_is_counted_in_15_bits,
        a_span_lies_in_one_buffer_and_is_counted_in_32_bits,
        the_workspace_fits_the_largest_buffer,
        only_a_batch_gets_more_than_the_shared_chains,
    };
    for (size_t i = 0; i < COUNT_OF(promises); i++)
        tcase_add_loop_test(tests, promises[i], 0, COUNT_OF(devices));
}
