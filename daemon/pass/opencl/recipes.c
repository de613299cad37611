#include "daemon/pass/opencl/recipes.h"

static void add_family(struct recipe *recipe, const struct shape *shape) {
    const struct family *family = shape->family;
    recipe_add(recipe, "math/elementary.cl");
    recipe_add(recipe, "math/logistic.cl");
    recipe_add(recipe, "math/special.cl");
    recipe_add(recipe, "family.cl");
    if (family->written) {
        recipe_add(recipe, "math/functions.cl");
        recipe_add(recipe, "calls.cl");
        recipe_add_written(recipe, family->written->source);
    } else {
        recipe_add(recipe, "families/%s.cl", family->name);
    }
    recipe_add(recipe, "skeletons/row.cl");
    recipe_define(recipe, "DATA_COLUMNS", family_data_columns(family));
    recipe_define(recipe, "PARAMETERS", family->parameter_count);
    recipe_define(recipe, "HAS_ROW_PARAMETERS", shape->has_row_parameters);
    recipe_define(recipe, "LOOKUP_VALUES", shape->lookup_values);
    recipe_define(recipe, "LOOKUP_STEP", shape->lookup_step);
    recipe_define(recipe, "DERIVATIVES", shape->derivatives);
    recipe_define(recipe, "OFFSETS", shape->offsets);
    recipe_define(recipe, "LATER_OFFSETS",
                  family->offset_count ? family_later_offset(family, 1) : 0);
    recipe_define(recipe, "FINDS_NAN", family_is_users(family));
    recipe_define(recipe, "PREDICTORS", shape->predictors);
    recipe_define(recipe, "IS_CENTRED", family->is_centred);
}

/* A program for `most_terms` factors and group terms serves any more. */
static void add_keyed_blocks(struct recipe *recipe, const struct shape *shape, int most_terms) {
    recipe_add(recipe, "blocks/levels.cl");
    recipe_add(recipe, "blocks/sparse.cl");
    recipe_define(recipe, "LEVEL_TERMS", MIN(shape_level_terms(shape), most_terms));
    recipe_define(recipe, "HAS_Z", shape->has_z);
    recipe_define(recipe, "HAS_SPARSE", shape->has_sparse);
}

static void add_strips(struct recipe *recipe, const struct shape *shape, const struct plan *plan) {
    add_keyed_blocks(recipe, shape, 4);
    recipe_add(recipe, "skeletons/strips.cl");
    recipe_define(recipe, "STRIP_ROOM", plan->strips.room);
}

/* One program serves any number of chains. */
static void add_cpu_skeleton(struct recipe *recipe, const struct design *design) {
    recipe_add(recipe, "skeletons/cpu_products.cl");
    add_keyed_blocks(recipe, &design->shape, 1);
    recipe_add(recipe, "skeletons/cpu.cl");
    recipe->threads = 1;
    recipe_define(recipe, "CHAINS", SHARED_CHAINS);
    recipe_define(recipe, "ETA_VECTORS", CPU_TILE_PANELS);
    if (design->target->facts->is_pocl_cpu)
        recipe_define(recipe, "PREFETCH_BUILTIN", 1);
}

static void add_gpu_sources(struct recipe *recipe, const struct design *design,
                            const struct plan *plan, const struct tiling *tiling) {
    recipe_add(recipe, "skeletons/gpu.cl");
    if (tiling->kind == STRIP_PASS) {
        add_strips(recipe, &design->shape, plan);
        recipe_add(recipe, "skeletons/gpu_strips.cl");
        return;
    }
    if (tiling->slots > 0) {
        recipe_add(recipe, "tensor.cl");
        recipe_add(recipe, "skeletons/gpu_ring.cl");
        recipe_define(recipe, "PLAIN_PRODUCTS", !tiling->uses_tensor);
        recipe_define(recipe, "WARP_BYTES", tiling_warp_bytes(tiling));
    }
    if (tiling->kind == BATCH_PASS) {
        recipe_add(recipe, "skeletons/gpu_batch.cl");
        return;
    }
    recipe_add(recipe, tiling->uses_tensor ? "skeletons/gpu_tensor.cl"
                       : tiling->slots > 0 ? "skeletons/gpu_ring_fma.cl"
                                           : "skeletons/gpu_fma.cl");
    if (tiling->kind == TWO_PASSES) {
        recipe_add(recipe, "skeletons/gpu_two_passes.cl");
        recipe_define(recipe, "BLOCK_TYPES", tiling->types);
        return;
    }
    recipe_add(recipe, "skeletons/sum.cl");
    recipe_add(recipe, "skeletons/gpu_one_pass.cl");
    recipe_define(recipe, "MAY_END_WITH_SUM", plan_may_end_with_sum(plan, design));
}

static int64_t run_steps(const struct tiling *tiling) {
    int64_t all = 0, steps = 0;
    for (int type = 0; type < STORAGE_TYPES; type++) {
        steps += tiling->steps[type];
        all |= steps << 8 * (type + 1);
    }
    return all;
}

static void limit_registers(struct recipe *recipe, const struct target *target, int registers) {
    if (!target->facts->nvidia_major)
        return;
    recipe_define(recipe, "LIMITS_REGISTERS", 1);
    recipe_option(recipe, " -cl-nv-maxrregcount=%d", registers);
}

static void add_gpu_skeleton(struct recipe *recipe, const struct design *design,
                             const struct plan *plan, const struct tiling *tiling, int chains) {
    const int width = plan_width(plan, tiling, &design->shape, chains);
    add_gpu_sources(recipe, design, plan, tiling);
    recipe->threads = tiling->threads;
    recipe_define(recipe, "CHAINS", chains);
    recipe_define(recipe, "WIDTH", width);
    recipe_define(recipe, "ONE_PASS", tiling->kind != TWO_PASSES);
    recipe_define(recipe, "SLOTS", tiling->slots);
    recipe_define(recipe, "SLICES", tiling->slices);
    recipe_define(recipe, "TILE_ROWS",
                  tiling->kind == STRIP_PASS ? plan->strips.room : tiling->rows);
    recipe_define(recipe, "TILE_COLUMNS", tiling->columns);
    recipe_define(recipe, "STEP_COLUMNS", tiling_step_columns(tiling));
    recipe_define(recipe, "RUN_STEPS", run_steps(tiling));
    recipe_define(recipe, "TENSOR", design->target->tensor);
    limit_registers(recipe, design->target, tiling_registers(tiling, width));
}

static bool is_for_rest(enum program_role role) {
    return role == FOR_ONE_CHAINS_REST || role == FOR_SEVERALS_REST;
}

static int program_chains(const struct plan *plan, enum program_role role) {
    const bool is_alone = role == pass_role(1, is_for_rest(role)) && plan->chains <= SHARED_CHAINS;
    return is_alone || plan->tiling.kind == STRIP_PASS ? 1 : plan->chains;
}

static void add_pass(struct recipe *recipe, const struct design *design, const struct plan *plan,
                     enum program_role role) {
    static const char *const spaces[] = { [CPU_TILES] = "global",
                                          [ONE_PASS] = "local",
                                          [TWO_PASSES] = "global",
                                          [BATCH_PASS] = "private",
                                          [STRIP_PASS] = "private" };
    const struct shape *shape = &design->shape;
    recipe_add(recipe, "blocks/dense.cl");
    recipe_define(recipe, "X_TYPES", x_types(shape));
    add_family(recipe, shape);
    recipe_define(recipe, "HAS_TERMS", shape->has_terms || plan->plane_count > 0);
    recipe_define(recipe, "HAS_SHIFT", plan->planes.shift != NOWHERE);
    recipe_option(recipe, " -DPREDICTOR_SPACE=%s", spaces[plan->tiling.kind]);
    if (plan->tiling.kind == CPU_TILES)
        add_cpu_skeleton(recipe, design);
    else
        add_gpu_skeleton(recipe, design, plan, is_for_rest(role) ? &plan->rest : &plan->tiling,
                         program_chains(plan, role));
}

bool glm_needs_program(const struct plan *plan, enum program_role role) {
    if (is_for_rest(role))
        return plan->rest.types;
    return role != FOR_PLANES || (plan->strips.threads > 0 && plan->tiling.kind != STRIP_PASS);
}

struct argument_sizes glm_argument_sizes(const struct design *design, const struct plan *plan,
                                         enum program_role role) {
    const struct family *family = design->shape.family;
    if (role >= FOR_SUMS)
        return (struct argument_sizes){ 1, 1 };
    return (struct argument_sizes){
        family_data_columns(family) + design->shape.has_row_parameters * family->parameter_count,
        MAX(plan_sent_slots(plan, design, program_chains(plan, role)), 1)
    };
}

struct recipe glm_recipe(const struct design *design, const struct plan *plan,
                         enum program_role role) {
    const struct argument_sizes sizes = glm_argument_sizes(design, plan, role);
    const bool has_vectors = plan->tiling.kind == CPU_TILES && role < FOR_SUMS;
    struct recipe recipe = { .sources = { GLM_SOURCES } };
    recipe_define(&recipe, "ROW_VALUES", sizes.row_values);
    recipe_define(&recipe, "SENT_SLOTS", sizes.sent_slots);
    recipe_define(&recipe, "LANES", has_vectors ? PANEL_ROWS : 1);
    if (role == FOR_SUMS) {
        recipe_add(&recipe, "skeletons/sum.cl");
        recipe_add(&recipe, "skeletons/sum_kernel.cl");
        recipe.threads = sum_threads(design->target);
    } else if (role == FOR_PLANES) {
        add_strips(&recipe, &design->shape, plan);
        recipe_add(&recipe, "skeletons/gpu_planes.cl");
        recipe.threads = plan->strips.threads;
        recipe_define(&recipe, "TENSOR", design->target->tensor);
        limit_registers(&recipe, design->target, 64);
    } else {
        add_pass(&recipe, design, plan, role);
    }
    return recipe;
}
