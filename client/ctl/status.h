/* What `status` learns from the daemon, and the forms that are for programs. */
#pragma once

#include <clmath/client.h>
#include <math.h>

struct status {
    const char *socket;
    clmath_result *hello, *stats;
    clmath_user_info *users;
    clmath_model_info *models;
};

static inline const char *status_text(const struct status *status, const char *name) {
    const char *text = clmath_result_text(status->hello, name);
    return text ? text : "unknown";
}

/* Of the last seconds, and since the start. Both are NaN without a pass. */
double status_chains_per_pass(const struct status *status);
double status_chains_per_pass_overall(const struct status *status);

clmath_status status_print_json(const struct status *status, clmath_error *err);
void status_print_prometheus(const struct status *status);
