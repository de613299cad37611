#include "daemon/family/family.h"

#include "proto/excerpt.h"

#include <float.h>

/* ---- Responses ------------------------------------------------------------------------------- */

const struct rule any_finite = { "finite", -INFINITY, INFINITY };
static const struct rule positive = { "positive and finite", 0, INFINITY, .if_finite = "positive" };
static const struct rule fraction = { "above 0 and below 1", 0, 1 };
const struct rule from_zero = { "finite and not negative", -DBL_TRUE_MIN, INFINITY };
static const struct rule fraction_or_zero = { "at least 0 and below 1", -DBL_TRUE_MIN, 1 };
static const struct rule zero_or_one = { "0 or 1", -1, 2, true };
static const struct rule any_count = { "a whole number from 0, below 2^53", -1, TOO_MANY, true };
static const struct rule of_trials = { "a whole number from 0 to its trials", -1, TOO_MANY, true };
static const struct rule any_class = { "a whole number from 1 to the number of classes", 0,
                                       TOO_MANY, true };

/* Near a half the odds have lost the digits of their logarithm. */
static double logit(double y) {
    return y < 0.25 ? log(y / (1 - y)) : log1p((2 * y - 1) / (1 - y));
}

static const struct response real_y = { "real", &any_finite };
static const struct response positive_y = { "positive", &positive, .derive = log, "log(a)" };
static const struct response proportion_y = {
    "proportion", &fraction, .derive = logit,
    "a < 0.25 ? log(a / (1 - a)) : log1p((2 * a - 1) / (1 - a))"
};
static const struct response from_zero_y = { "positive_or_zero", &from_zero };
static const struct response proportion_or_zero_y = { "proportion_or_zero", &fraction_or_zero };
static const struct response binary_y = { "binary", &zero_or_one };
static const struct response count_y = { "count", &any_count };
static const struct response successes_y = { "successes", &of_trials, .is_out_of_data = true };
static const struct response unordered_y = { "unordered", &any_class, UNORDERED_CLASSES };
static const struct response ordered_y = { "ordered", &any_class, ORDERED_CLASSES };

static const struct rule side = { "-1 (left), 0 (no) or 1 (right)", -2, 2, true };
static const struct rule bound = { "a number", -INFINITY, INFINITY, .may_be_infinite = true };

const struct data_column optional_data[] = {
    [CENSORING] = { "censored", &side },
    [LOWER_BOUND] = { "lower", &bound },
    [UPPER_BOUND] = { "upper", &bound },
    [KNOWN_SE] = { "se", &positive },
};

const char *rule_link(const struct rule *rule) {
    static const char *const links[] = { "identity", "log", "logit" };
    return links[(rule->lower > -INFINITY) + (rule->upper < INFINITY)];
}

/* ---- Constant terms -------------------------------------------------------------------------- */

static double normal_constant(const double *data) {
    return -0.5 * log(2 * M_PI);
}

static double student_constant(const double *data) {
    return -0.5 * log(M_PI);
}

/* log P(y) for a Poisson count whose mean is y. y log y - y - lgamma(y + 1) would cancel. */
static double poisson_at_best_fit(const double *data) {
    const double y = data[0];
    if (y < 32) {
        double chance = exp(-y);
        for (int factor = 1; factor <= y; factor++)
            chance *= y / factor;
        return log(chance);
    }
    const double w = 1 / (y * y);
    const double stirling = (1.0 / 12 - w * (1.0 / 360 - w * (1.0 / 1260 - w / 1680))) / y;
    return -0.5 * log(2 * M_PI * y) - stirling;
}

static double binomial_at_best_fit(const double *data) {
    const double *successes = &data[0], *trials = &data[1], failures = *trials - *successes;
    return poisson_at_best_fit(successes) + poisson_at_best_fit(&failures) -
           poisson_at_best_fit(trials);
}

/* ---- The table ------------------------------------------------------------------------------- */

#define LIST(type, list, count, ...)                                                               \
    .list = (const type[]){ __VA_ARGS__ }, .count = COUNT_OF(((const type[]){ __VA_ARGS__ }))
#define PREDICTORS(...) LIST(struct predictor, predictors, predictor_count, __VA_ARGS__)
#define PARAMETERS(...) LIST(struct parameter, parameters, parameter_count, __VA_ARGS__)
#define FURTHER_DATA(...) LIST(struct data_column, data, data_count, __VA_ARGS__)
#define LINK(link) PREDICTORS({ "eta", link })
#define LIKE_POISSON                                                                               \
    .constant_term = poisson_at_best_fit, "poisson_at_best_fit(a)", .is_centred = true
#define LIKE_BINOMIAL                                                                              \
    FURTHER_DATA({ "trials", &any_count }), .constant_term = binomial_at_best_fit,                 \
                                            "binomial_at_best_fit(a, b)", .is_centred = true
#define PHI                                                                                        \
    { "phi", ROLE_PRECISION, &positive }
#define SHAPE                                                                                      \
    { "shape", ROLE_PRECISION, &positive }
#define LOG_SIGMA                                                                                  \
    { "sigma", ROLE_LOG_SCALE, &positive }
#define ZI                                                                                         \
    { "zi", ROLE_PROBABILITY, &fraction }
#define HU                                                                                         \
    { "hu", ROLE_PROBABILITY, &fraction }
#define DEFINED .is_defined = true

const struct family families[] = {
    { "normal_id", &real_y, LINK("identity"), PARAMETERS({ "sigma", ROLE_SCALE, &positive }),
      .constant_term = normal_constant, "std_normal_lpdf(0)", .optional = BOUNDS | 1 << KNOWN_SE,
      .refuses_overflow = true },
    { "bernoulli_logit", &binary_y, LINK("logit") },
    { "binomial_logit", &successes_y, LINK("logit"), LIKE_BINOMIAL },
    { "poisson_log", &count_y, LINK("log"), LIKE_POISSON },
    { "neg_binomial_2_log", &count_y, LINK("log"), PARAMETERS(PHI), LIKE_POISSON },
    { "categorical_logit", &unordered_y, LINK("softmax") },
    { "ordered_logistic", &ordered_y, LINK("logit") },
    { "bernoulli_probit", &binary_y, LINK("probit") },
    { "bernoulli_cloglog", &binary_y, LINK("cloglog") },
    { "student_t_id", &real_y, LINK("identity"),
      PARAMETERS({ "sigma", ROLE_SCALE, &positive }, { "nu", ROLE_DEGREES, &positive }),
      .constant_term = student_constant, "-0.5 * log(pi())", .optional = 1 << KNOWN_SE },
    { "gamma_log", &positive_y, LINK("log"), PARAMETERS(SHAPE) },
    { "beta_logit", &proportion_y, LINK("logit"), PARAMETERS(PHI) },
    { "ordered_probit", &ordered_y, LINK("probit") },
    { "beta_binomial_logit", &successes_y, LINK("logit"), FURTHER_DATA({ "trials", &any_count }),
      PARAMETERS(PHI) },
    { "lognormal_id", &positive_y, LINK("identity"), PARAMETERS(LOG_SIGMA), .optional = BOUNDS,
      DEFINED },
    { "exponential_log", &from_zero_y, LINK("log"), .optional = BOUNDS, DEFINED },
    { "weibull_log", &positive_y, LINK("log"), PARAMETERS(SHAPE), .optional = BOUNDS, DEFINED },
    { "zero_inflated_poisson_log", &count_y, LINK("log"), PARAMETERS(ZI), LIKE_POISSON, DEFINED },
    { "zero_inflated_neg_binomial_2_log", &count_y, LINK("log"), PARAMETERS(PHI, ZI), LIKE_POISSON,
      DEFINED },
    { "zero_inflated_binomial_logit", &successes_y, LINK("logit"), PARAMETERS(ZI), LIKE_BINOMIAL,
      DEFINED },
    { "zero_inflated_beta_logit", &proportion_or_zero_y, LINK("logit"), PARAMETERS(PHI, ZI),
      DEFINED },
    { "hurdle_poisson_log", &count_y, LINK("log"), PARAMETERS(HU), DEFINED },
    { "hurdle_neg_binomial_2_log", &count_y, LINK("log"), PARAMETERS(PHI, HU), DEFINED },
    { "hurdle_gamma_log", &from_zero_y, LINK("log"), PARAMETERS(SHAPE, HU), DEFINED },
    { "hurdle_lognormal_id", &from_zero_y, LINK("identity"), PARAMETERS(LOG_SIGMA, HU), DEFINED },
    { 0 },
};

clmath_status family_find(const char *name, const struct family **out, clmath_error *err) {
    struct text_nearest nearest = { name };
    char longer[128] = "";
    for (*out = families; (*out)->name; ++*out) {
        if (strcmp((*out)->name, name) == 0)
            return CLMATH_OK;
        text_nearest_offer(&nearest, (*out)->name);
        if (strstr((*out)->name, name) && strlen(longer) + strlen((*out)->name) + 2 < sizeof longer)
            list_append(longer, sizeof longer, (*out)->name);
    }
    return clmath_fail(err, CLMATH_E_INVALID,
                       "there is no family '%.64s'; try %s; glm.families lists them all", name,
                       longer[0] ? longer : nearest.name.text);
}

const struct family *family_ref(const struct family *family) {
    if (family->written)
        family->written->references++;
    return family;
}

/* The rest of a written family lies in the same allocation. */
void family_unref(const struct family *family) {
    if (!family || !family->written || --family->written->references > 0)
        return;
    free(family->written->source);
    free(family->written->derivation);
    free(family->written);
}

const char *role_name(enum role role) {
    static const char *const names[] = {
        [ROLE_INTERCEPT] = "intercept", [ROLE_COEFFICIENTS] = "coefficients",
        [ROLE_GROUP_TERM] = "group",    [ROLE_CUTS] = "cuts",
        [ROLE_SCALE] = "scale",         [ROLE_PRECISION] = "precision",
        [ROLE_DEGREES] = "degrees",     [ROLE_PROBABILITY] = "probability",
        [ROLE_LOG_SCALE] = "log_scale", [ROLE_OTHER] = "other",
    };
    return names[role];
}

struct block_name family_block_name(const struct family *family, int predictor, const char *block) {
    struct block_name name;
    snprintf(name.text, sizeof name.text, "%s%s%s",
             predictor ? family->predictors[predictor].name : "", predictor ? "_" : "", block);
    return name;
}

static bool any_family_has(bool (*has)(const struct family *, const char *), const char *name) {
    for (const struct family *family = families; family->name; family++)
        if (has(family, name))
            return true;
    return false;
}

bool family_has_data(const struct family *family, const char *name) {
    if (!family)
        return any_family_has(family_has_data, name);
    for (int i = 0; i < family->data_count - family->offset_count; i++)
        if (strcmp(family->data[i].name, name) == 0)
            return true;
    return false;
}

static bool is_block_of(const char *parameter, const char *name) {
    const size_t length = strlen(parameter);
    return strncmp(name, parameter, length) == 0 &&
           (strcmp(name + length, "_alpha") == 0 || strcmp(name + length, "_beta") == 0);
}

static bool may_have_parameter(const struct family *family, const char *name) {
    for (int i = 0; i < family->parameter_count; i++)
        if (is_block_of(family->parameters[i].name, name))
            return true;
    return family_has_parameter(family, name);
}

bool family_has_parameter(const struct family *family, const char *name) {
    if (!family)
        return any_family_has(may_have_parameter, name);
    for (int i = 0; i < family->parameter_count; i++)
        if (strcmp(family->parameters[i].name, name) == 0)
            return true;
    for (int p = 1; p < family->predictor_count; p++)
        if (is_block_of(family->predictors[p].name, name))
            return true;
    return false;
}
