/* A script that is bound to its data. Once it is loaded it never changes, so calls can share it. */
#pragma once

#include "daemon/methods/run_script.h"
#include "daemon/store/binding.h"

struct stored_program {
    struct binding binding;
    struct script script;
    clmath_array *types; /* of the script's values */
    int64_t dim;
};

static inline struct stored_program *as_stored_program(struct binding *binding) {
    return CONTAINER_OF(binding, struct stored_program, binding);
}

/* Reads a bind, and checks its sizes. Until it is loaded, it borrows data from that request.
 * Release *out with binding_unref, even after a failure. */
clmath_status stored_program_new(const struct call *call, struct binding **out, clmath_error *err);

/* On the bulk worker: checks the values of its data, and settles the digest and the number. */
clmath_status stored_program_inspect(struct stored_program *program, struct worker *worker,
                                     clmath_error *err);

/* These make its data resident: the first on the loop, and then the second on the bulk worker. */
clmath_status stored_program_reserve(struct stored_program *program, const struct call *call,
                                     clmath_error *err);
clmath_status stored_program_load(struct stored_program *program, struct worker *worker,
                                  clmath_error *err);

/* The name of the number whose gradient it takes by all its parameters, or NULL. */
const char *stored_program_density(const struct stored_program *program);

/* Reads a call's `parameters` into `out`, which has a zeroed operand for each. Clear those even
 * after a failure. */
clmath_status stored_program_read_parameters(const struct stored_program *program,
                                             const struct call *call, struct operand *out,
                                             clmath_error *err);
