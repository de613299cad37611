#include "client/fit/posterior/density.h"

#include "client/common/check.h"
#include "client/common/locale.h"
#include "client/common/text.h"
#include "client/fit/sampler/vector.h"
#include "proto/macros.h"

#include <clmath/fit.h>
#include <math.h>

/* The sd of the logarithm of something that may have any size. */
#define ANY_SIZE 10.0

static double log_flat(const double *a, double x, double *slope) {
    return 0;
}

static double log_normal(const double *a, double x, double *slope) {
    const double z = (x - a[0]) / a[1];
    *slope -= z / a[1];
    return -z * z / 2;
}

static double log_student_t(const double *a, double x, double *slope) {
    const double nu = a[0], z = (x - a[1]) / a[2];
    *slope -= (nu + 1) * z / (nu + z * z) / a[2];
    return -(nu + 1) / 2 * log1p(z * z / nu);
}

static double log_cauchy(const double *a, double x, double *slope) {
    return log_student_t((double[]){ 1, a[0], a[1] }, x, slope);
}

static double log_logistic(const double *a, double x, double *slope) {
    const double z = (x - a[0]) / a[1];
    *slope -= tanh(z / 2) / a[1];
    return -fabs(z) - 2 * log1p(exp(-fabs(z)));
}

static double log_exponential(const double *a, double x, double *slope) {
    *slope -= a[0];
    return -a[0] * x;
}

static double log_gamma(const double *a, double x, double *slope) {
    *slope += (a[0] - 1) / x - a[1];
    return (a[0] - 1) * log(x) - a[1] * x;
}

static double log_inv_gamma(const double *a, double x, double *slope) {
    *slope += (a[1] / x - a[0] - 1) / x;
    return -(a[0] + 1) * log(x) - a[1] / x;
}

/* Of the size of x, which may have either sign. */
static double log_lognormal(const double *a, double x, double *slope) {
    const double size = log(fabs(x)), z = (size - a[0]) / a[1];
    *slope -= (z / a[1] + 1) / x;
    return -z * z / 2 - size;
}

static double log_beta(const double *a, double x, double *slope) {
    *slope += (a[0] - 1) / x - (a[1] - 1) / (1 - x);
    return (a[0] - 1) * log(x) + (a[1] - 1) * log1p(-x);
}

static double log_any_size(const double *a, double x, double *slope) {
    return log_lognormal((double[]){ 0, ANY_SIZE }, x - a[0], slope);
}

static const struct kind {
    const char *name, *form;
    double (*log)(const double *arguments, double x, double *slope);
    size_t count;
    enum { EVERYWHERE, ABOVE_ZERO, FROM_ZERO_TO_ONE, BETWEEN_ARGUMENTS } support;
    bool signed_argument[3];
} kinds[] = {
    [DENSITY_NORMAL] = { "normal", "normal(mean, sd)", log_normal, 2, EVERYWHERE, { true } },
    [DENSITY_STUDENT_T] = { "student_t",
                            "student_t(nu, location, scale)",
                            log_student_t,
                            3,
                            EVERYWHERE,
                            { false, true } },
    [DENSITY_CAUCHY] = { "cauchy", "cauchy(location, scale)", log_cauchy, 2, EVERYWHERE, { true } },
    [DENSITY_LOGISTIC] = { "logistic",
                           "logistic(location, scale)",
                           log_logistic,
                           2,
                           EVERYWHERE,
                           { true } },
    [DENSITY_EXPONENTIAL] = { "exponential", "exponential(rate)", log_exponential, 1, ABOVE_ZERO },
    [DENSITY_GAMMA] = { "gamma", "gamma(shape, rate)", log_gamma, 2, ABOVE_ZERO },
    [DENSITY_INV_GAMMA] = { "inv_gamma", "inv_gamma(shape, scale)", log_inv_gamma, 2, ABOVE_ZERO },
    [DENSITY_LOGNORMAL] = { "lognormal",
                            "lognormal(mu, sigma)",
                            log_lognormal,
                            2,
                            ABOVE_ZERO,
                            { true } },
    [DENSITY_BETA] = { "beta", "beta(a, b)", log_beta, 2, FROM_ZERO_TO_ONE },
    [DENSITY_UNIFORM] = { "uniform",
                          "uniform(lower, upper)",
                          log_flat,
                          2,
                          BETWEEN_ARGUMENTS,
                          { true, true } },
    [DENSITY_FLAT] = { "flat", "flat", log_flat },
    [DENSITY_FUNCTION] = { "function", .log = log_flat },
    [DENSITY_ANY_SIZE] = { "any_size", .log = log_any_size },
};

double density_log(const struct density *density, double x, double *slope) {
    return kinds[density->kind].log(density->arguments, x, slope);
}

struct bounds density_support(const struct density *density) {
    const struct bounds supports[] = {
        [EVERYWHERE] = { -INFINITY, INFINITY },
        [ABOVE_ZERO] = { 0, INFINITY },
        [FROM_ZERO_TO_ONE] = { 0, 1 },
        [BETWEEN_ARGUMENTS] = { density->arguments[0], density->arguments[1] },
    };
    return supports[kinds[density->kind].support];
}

static double argument_from_end(const struct density *density, size_t place) {
    const struct kind *kind = &kinds[density->kind];
    return kind->count > 0 && kind->support == EVERYWHERE ? density->arguments[kind->count - place]
                                                          : 0;
}

double density_location(const struct density *density) {
    return argument_from_end(density, 2);
}

double density_scale(const struct density *density) {
    return argument_from_end(density, 1);
}

bool density_equal(const struct density *a, const struct density *b) {
    for (size_t i = 0; i < COUNT_OF(a->arguments); i++)
        if (a->arguments[i] != b->arguments[i])
            return false;
    return a->kind == b->kind;
}

/* ---- Text ------------------------------------------------------------------------------------ */

/* Passes over `mark`, if it comes next, and the spaces around it. */
static bool take(const char **text, char mark) {
    *text += strspn(*text, " ");
    if (**text != mark)
        return false;
    *text += 1 + strspn(*text + 1, " ");
    return true;
}

static bool read_arguments(const char *text, size_t count, double *arguments) {
    if (!take(&text, '('))
        return count == 0 && !*text;
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && !take(&text, ','))
            return false;
        char *end;
        arguments[i] = strtod(text, &end);
        if (end == text || !isfinite(arguments[i]))
            return false;
        text = end;
    }
    return take(&text, ')') && !*text;
}

static clmath_status find_kind(const char *text, size_t length, enum density_kind *out,
                               clmath_error *err) {
    for (*out = 0; *out <= DENSITY_FLAT; ++*out)
        if (strlen(kinds[*out].name) == length && strncmp(kinds[*out].name, text, length) == 0)
            return CLMATH_OK;
    return clmath_fail(err, CLMATH_E_INVALID,
                       "'%s' is no distribution: use normal, student_t, cauchy, logistic, "
                       "exponential, gamma, inv_gamma, lognormal, beta, uniform or flat",
                       text_excerpt(text).text);
}

static clmath_status check_arguments(const struct density *density, clmath_error *err) {
    const struct kind *kind = &kinds[density->kind];
    for (size_t i = 0; i < kind->count; i++)
        if (!kind->signed_argument[i] && !(density->arguments[i] > 0))
            return clmath_fail(err, CLMATH_E_INVALID, "argument %zu of %s must be positive", i + 1,
                               kind->form);
    return CLMATH_OK;
}

clmath_status density_parse(const char *text, struct density *out, clmath_error *err) {
    text += strspn(text, " ");
    const size_t length = strcspn(text, " (");
    CLMATH_TRY(find_kind(text, length, &out->kind, err));
    const struct kind *kind = &kinds[out->kind];
    if (!read_arguments(text + length, kind->count, out->arguments))
        return clmath_fail(err, CLMATH_E_INVALID, "write it as %s%s", kind->form,
                           kind->count ? ", with finite numbers" : "");
    return check_arguments(out, err);
}

struct density_text density_format(const struct density *density) {
    IN_PLAIN_LOCALE;
    const struct kind *kind = &kinds[density->kind];
    struct density_text out;
    char *end = stpcpy(out.text, kind->name);
    for (size_t i = 0; i < kind->count; i++)
        end = stpcpy(stpcpy(end, i ? "," : "("), number_format(density->arguments[i]).text);
    stpcpy(end, kind->count ? ")" : "");
    return out;
}

clmath_status clmath_prior_evaluate(const char *distribution, size_t count, const double *arguments,
                                    const double *values, double *lp, double *slopes,
                                    clmath_error *err) {
    struct density density = { 0 };
    CLMATH_TRY(clmath_check_given(distribution, "the distribution", err));
    CLMATH_TRY(find_kind(distribution, strlen(distribution), &density.kind, err));
    for (size_t i = 0; i < count; i++) {
        vector_copy(density.arguments, arguments + i * COUNT_OF(density.arguments),
                    kinds[density.kind].count);
        CLMATH_TRY(check_arguments(&density, err));
        slopes[i] = 0;
        lp[i] = density_log(&density, values[i], &slopes[i]);
    }
    return CLMATH_OK;
}
