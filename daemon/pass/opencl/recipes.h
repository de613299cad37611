/* The sources and settings of the programs that carry out a plan. */
#pragma once

#include "daemon/device/program.h"
#include "daemon/pass/opencl/plan.h"

/* Every program begins with these. */
#define GLM_SOURCES "real.cl", "panel.h", "skeletons/pass.h", "stored.cl", "skeletons/arguments.cl"

enum program_role {
    FOR_ONE_CHAIN,
    FOR_SEVERAL,
    FOR_ONE_CHAINS_REST, /* the same with the plan's other tiling */
    FOR_SEVERALS_REST,
    FOR_SUMS,
    FOR_PLANES,
    PROGRAM_ROLES,
};

static inline enum program_role pass_role(int chains, bool is_for_rest) {
    return FOR_ONE_CHAIN + (chains > 1) + 2 * is_for_rest;
}

bool glm_needs_program(const struct plan *plan, enum program_role role);
struct recipe glm_recipe(const struct design *design, const struct plan *plan,
                         enum program_role role);

/* The ROW_VALUES and SENT_SLOTS of a program, which say how long its first two arguments are. */
struct argument_sizes {
    int row_values, sent_slots;
};
struct argument_sizes glm_argument_sizes(const struct design *design, const struct plan *plan,
                                         enum program_role role);
