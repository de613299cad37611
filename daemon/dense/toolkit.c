#include "daemon/dense/toolkit.h"

#include "kernels/panel.h"

enum { WARP = 32, GPU_LOCAL_BYTES = 12 << 10 };

static void shape_for_cpu(struct toolkit *it) {
    it->side = 1;
    it->factor_block = it->solve_block = 32;
    it->systems = 128;
    it->large = it->small = (struct tile){ 96, 192, 1, .speed = 1 };
    it->terms_per_ns = 12;
    it->elements_per_ns = 0.3;
    it->launch_ns = 4e6;
    it->most_terms = 1024;
}

/* The speed is that of a card with few units for doubles. */
static void shape_for_gpu(struct toolkit *it, int most_threads) {
    it->side = most_threads >= 256 ? 16 : 8;
    it->factor_block = 4 * it->side;
    it->solve_block = it->side * it->side;
    it->systems = 16;
    it->large = it->small = (struct tile){ 4 * it->side, 4 * it->side, 2, .speed = 1 };
    it->terms_per_ns = 12;
    it->elements_per_ns = 0.5;
    it->launch_ns = 7e5; /* a gradient may wait for up to four */
    it->most_terms = 2048;
}

/* Tuned on an H100 and an H200. */
static void shape_for_tensor(struct toolkit *it) {
    it->factor_block = 128;
    it->large = (struct tile){ 128, 128, 1, 64, 32, 6, .speed = 1 };
    it->small = (struct tile){ 64, 64, 3, 32, 32, 4, .speed = 0.65 };
    it->terms_per_ns = it->tensor >= 9 ? 205 : 70;
    it->launch_ns = 1.1e6;
    it->elements_per_ns = 1.5;
    it->most_terms = 8192;
}

void toolkit_init(struct toolkit *toolkit, struct device *device, const struct target *target) {
    const struct device_facts *facts = target->facts;
    *toolkit = (struct toolkit){ .device = device, .units = facts->compute_units };
    for (int tool = 0; tool < TOOLS; tool++)
        pthread_mutex_init(&toolkit->tools[tool].lock, NULL);
    if (target->skeleton == CPU_SKELETON || facts->max_threads < 64 ||
        facts->local_memory < GPU_LOCAL_BYTES) {
        shape_for_cpu(toolkit);
        return;
    }
    shape_for_gpu(toolkit, facts->max_threads);
    toolkit->tensor = target->tensor;
    if (toolkit->tensor)
        shape_for_tensor(toolkit);
}

void toolkit_clear(struct toolkit *toolkit) {
    for (int tool = 0; tool < TOOLS; tool++)
        program_free(toolkit->tools[tool].program);
}

static void add_product(struct recipe *recipe, const struct toolkit *it, int variant) {
    const struct tile *tile = variant & 4 ? &it->small : &it->large;
    recipe_define(recipe, "TILE_ROWS", tile->rows);
    recipe_define(recipe, "TILE_COLUMNS", tile->columns);
    if (!it->tensor) {
        recipe_add(recipe, it->side == 1 ? "dense/product_cpu.cl" : "dense/product_gpu.cl");
        return;
    }
    recipe_add(recipe, "tensor.cl");
    recipe_add(recipe, "dense/product_tensor.cl");
    recipe->threads = WARP * (tile->rows / tile->warp_rows) * (tile->columns / tile->warp_columns);
    recipe_define(recipe, "TENSOR", it->tensor);
    recipe_define(recipe, "A_ALONG", variant & 1);
    recipe_define(recipe, "B_ALONG", variant >> 1 & 1);
    recipe_define(recipe, "WARP_ROWS", tile->warp_rows);
    recipe_define(recipe, "WARP_COLUMNS", tile->warp_columns);
    recipe_define(recipe, "STAGES", tile->stages);
    recipe_option(recipe, " -cl-nv-maxrregcount=%d",
                  MIN(65536 / (recipe->threads * tile->per_unit) / 8 * 8, 255));
}

static struct recipe recipe_for(const struct toolkit *it, enum tool tool) {
    struct recipe recipe = { .sources = { "real.cl", "panel.h", "dense/launch.h",
                                          "dense/lattice.cl" },
                             .threads = it->side * it->side };
    recipe_define(&recipe, "LANES", it->side == 1 ? PANEL_ROWS : 1);
    recipe_define(&recipe, "SIDE", it->side);
    switch (tool) {
    case TOOL_ELEMENTS:
        recipe_add(&recipe, "dense/functions.cl");
        recipe_add(&recipe, "dense/elements.cl");
        break;
    case TOOL_STACK:
        recipe_add(&recipe, "dense/stack.cl");
        break;
    case TOOL_FACTOR:
        recipe_add(&recipe, "dense/factor.cl");
        recipe_define(&recipe, "BLOCK", it->factor_block);
        break;
    case TOOL_SUBSTITUTE:
        recipe_add(&recipe, it->side == 1 ? "dense/substitute_cpu.cl" : "dense/substitute_gpu.cl");
        recipe_define(&recipe, "BLOCK", it->solve_block);
        recipe_define(&recipe, "SYSTEMS", it->systems);
        break;
    default:
        add_product(&recipe, it, (int)tool - TOOL_PRODUCT);
    }
    return recipe;
}

static clmath_status build_once(struct toolkit *toolkit, enum tool tool, clmath_error *err) {
    if (toolkit->tools[tool].program)
        return CLMATH_OK;
    const struct recipe recipe = recipe_for(toolkit, tool);
    return program_build(toolkit->device, &recipe, &toolkit->tools[tool].program, err);
}

clmath_status toolkit_launch(struct toolkit *toolkit, enum tool tool, const char *kernel,
                             struct queue *queue, int64_t groups,
                             const struct kernel_argument *arguments, clmath_error *err) {
    if (!toolkit->tensor)
        tool = MIN(tool, TOOL_PRODUCT); /* one kernel serves all products */
    /* A kernel object holds its arguments until it is queued. */
    struct kept_tool *kept = &toolkit->tools[tool];
    pthread_mutex_lock(&kept->lock);
    clmath_status status = build_once(toolkit, tool, err);
    if (status == CLMATH_OK)
        status = kernel_launch(program_kernel(kept->program, kernel), queue,
                               (struct grid){ { groups } }, arguments, err);
    pthread_mutex_unlock(&kept->lock);
    return status;
}
