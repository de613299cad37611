#include "client/cli/program.h"
#include "client/ctl/commands.h"
#include "proto/error.h"

/* One name may have several bearers. It means a matrix, else a model, else a program. */
static clmath_status evict(clmath_client *client, const char *name, const struct options *options,
                           clmath_error *err) {
    if (options->given[OPTION_MODELS])
        return clmath_glm_evict(client, name, err);
    if (options->given[OPTION_PROGRAMS])
        return clmath_program_evict(client, name, err);
    const bool force = options->given[OPTION_FORCE];
    clmath_status status = clmath_matrix_evict(client, name, force, err);
    if (status == CLMATH_E_BUSY && !force)
        return clmath_fail(
            err, status,
            "matrix '%s' is in use by a model or program; give --force to end those too", name);
    if (status == CLMATH_E_NOT_FOUND)
        status = clmath_glm_evict(client, name, err);
    if (status == CLMATH_E_NOT_FOUND)
        status = clmath_program_evict(client, name, err);
    if (status == CLMATH_E_NOT_FOUND)
        return clmath_fail(err, status, "there is no matrix, model or program named '%s'", name);
    return status;
}

/* Goes on after a failure, as rm does. The last failure is the caller's to report. */
clmath_status run_evict(clmath_client *client, const struct arguments *arguments,
                        clmath_error *err) {
    clmath_status status = CLMATH_OK;
    for (size_t i = 0; i < arguments->operand_count && status != CLMATH_E_CONNECTION; i++) {
        clmath_error failure;
        if (evict(client, arguments->operands[i], &arguments->options, &failure) == CLMATH_OK)
            continue;
        if (status != CLMATH_OK)
            program_complain(err);
        *err = failure;
        status = failure.code;
    }
    return status;
}
