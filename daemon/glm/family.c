#include "daemon/glm/family.h"

#include <math.h>

static double normal_constant(double y, double trials) {
    return -0.5 * log(2 * M_PI);
}

const struct family families[] = {
    { "normal_id", &real_response, .parameters = { "sigma" }, .constant_term = normal_constant,
      .refuses_overflow = true },
    { "bernoulli_logit", &binary_response, .classes = NO_CLASSES },
    { 0 },
};

clmath_status family_find(const char *name, const struct family **out, clmath_error *err) {
    char known[360] = "";
    for (*out = families; (*out)->name; ++*out) {
        if (strcmp((*out)->name, name) == 0)
            return CLMATH_OK;
        list_append(known, sizeof known, (*out)->name);
    }
    return clmath_fail(err, CLMATH_E_INVALID, "there is no family '%.64s'; the families are %s",
                       name, known);
}
