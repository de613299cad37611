/* Some families as a daemon describes them, for reading files without one. */
#pragma once

#include "client/cli/model_spec.h"

static const clmath_predictor sigma = { .name = "sigma" }, nu = { .name = "nu" };

static clmath_family_info families[] = {
    { &families[1], "normal_id", CLMATH_RESPONSE_REAL,
      .optional_data = (const char *[]){ "censored", "lower", "upper", "se" }, 4,
      (const clmath_predictor *[]){ &sigma }, 1 },
    { &families[2], "binomial_logit", CLMATH_RESPONSE_SUCCESSES, (const char *[]){ "trials" }, 1 },
    { &families[3], "bernoulli_logit", CLMATH_RESPONSE_BINARY },
    { &families[4], "categorical_logit", CLMATH_RESPONSE_UNORDERED },
    { &families[5], "ordered_logistic", CLMATH_RESPONSE_ORDERED },
    { NULL, "student_t_id", CLMATH_RESPONSE_REAL, .optional_data = (const char *[]){ "se" }, 1,
      (const clmath_predictor *[]){ &sigma, &nu }, 2 },
};

static inline clmath_status read_without_daemon(const struct model_spec *spec,
                                                struct model_rows *rows, clmath_error *err) {
    CLMATH_CLEANUP(regression_clear) struct regression regression = { 0 };
    CLMATH_TRY(model_spec_check(spec, err));
    CLMATH_TRY(regression_parse(MODEL_SPEC_FORMULA(spec, NULL), &regression, err));
    CLMATH_TRY(regression_check(&regression, families, err));
    return model_spec_read(spec, &regression, rows, err);
}
