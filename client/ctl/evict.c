#include "client/cli/program.h"
#include "client/ctl/commands.h"
#include "proto/error.h"

static clmath_status evict(clmath_client *client, const char *name, bool force, clmath_error *err) {
    const clmath_status status = clmath_matrix_evict(client, name, force, err);
    if (status == CLMATH_E_BUSY && !force)
        return clmath_fail(err, status,
                           "matrix '%s' is in use by a model; give --force to end its models too",
                           name);
    return status;
}

/* Goes on after a failure, as rm does. The last failure is the caller's to report. */
clmath_status run_evict(clmath_client *client, const struct arguments *arguments,
                        clmath_error *err) {
    const bool force = arguments->options.given[OPTION_FORCE];
    clmath_status status = CLMATH_OK;
    for (size_t i = 0; i < arguments->operand_count && status != CLMATH_E_CONNECTION; i++) {
        clmath_error failure;
        if (evict(client, arguments->operands[i], force, &failure) == CLMATH_OK)
            continue;
        if (status != CLMATH_OK)
            program_complain(err);
        *err = failure;
        status = failure.code;
    }
    return status;
}
