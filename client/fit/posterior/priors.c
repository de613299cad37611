#include "client/fit/posterior/priors.h"

#include "client/common/check.h"
#include "client/common/locale.h"
#include "client/common/text.h"
#include "client/fit/sampler/vector.h"
#include "proto/memory.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

/* ---- Defaults -------------------------------------------------------------------------------- */

/* A default allows effects of this many units. */
#define WIDTH 2.5

/* Defaults are short numbers, so that one can read and repeat them. */
static double to_digits(double value, int digits) {
    char text[32];
    snprintf(text, sizeof text, "%.*g", digits, value);
    return strtod(text, NULL);
}

static struct density short_normal(double mean, double sd) {
    const double step = pow(10, floor(log10(sd)) - 1);
    const double short_mean = to_digits(round(mean / step) * step + 0.0, 15);
    return (struct density){ DENSITY_NORMAL, { short_mean, to_digits(sd, 2) } };
}

/* The intercept is the predictor at x = 0, which may be many units away from the data. */
static double distance_to_origin(const struct priors *priors, const struct predictor *predictor) {
    double distance = 1;
    for (size_t k = predictor->column; k < predictor->column + predictor->beta->rows; k++)
        distance = hypot(distance, priors->parameters->x_centre[k] / priors->residuals[k]);
    return distance;
}

static struct density default_for(const struct priors *priors, const struct block *block,
                                  size_t row) {
    const struct predictor *predictor = block->predictor;
    const double unit = parameters_unit(priors->parameters, block, row);
    switch (block->meaning) {
    case CLMATH_ROLE_INTERCEPT:
        return short_normal(predictor->centre,
                            WIDTH * unit * distance_to_origin(priors, predictor));
    case CLMATH_ROLE_CUTS:
        return short_normal(-predictor->centre, 2 * WIDTH * distance_to_origin(priors, predictor));
    case CLMATH_ROLE_COEFFICIENTS:
        return short_normal(0, WIDTH * predictor->unit /
                                   priors->residuals[parameters_column(block, row)]);
    case CLMATH_ROLE_SCALE:
    case CLMATH_ROLE_LOG_SCALE:
        return (struct density){ DENSITY_EXPONENTIAL, { to_digits(1 / unit, 2) } };
    case CLMATH_ROLE_DEGREES:
        return (struct density){ DENSITY_GAMMA, { 2, 2 / USUAL_DEGREES } };
    case CLMATH_ROLE_PRECISION: /* it may have any size */
        return (struct density){ DENSITY_CAUCHY, { 0, USUAL_PRECISION } };
    default: /* in the logarithm of the distance from a bound, a Cauchy pulls to neither side */
        return bounds_count(block->bounds) == 2 ? (struct density){ DENSITY_FLAT }
               : bounds_count(block->bounds) == 1
                   ? (struct density){ DENSITY_CAUCHY, { block->centre, to_digits(unit, 2) } }
                   : short_normal(block->centre, WIDTH * unit);
    }
}

static bool has_prior(const struct block *block) {
    return block->role != ROLE_LEVELS && block->count > 0;
}

void priors_set_defaults(struct priors *priors) {
    FOR_EACH_BLOCK (block, priors->parameters) {
        for (size_t row = 0; has_prior(block) && row < block->rows; row++) {
            struct prior *prior = priors_at(priors, block, row);
            prior->usual = default_for(priors, block, row);
            if (!prior->is_chosen) {
                prior->density = prior->usual;
                prior->bounds = block->bounds;
            }
        }
    }
}

bool priors_make_room(struct prior *prior, double value) {
    const struct density before = prior->usual;
    double *arguments = prior->usual.arguments;
    if (prior->usual.kind == DENSITY_NORMAL)
        arguments[1] = fmax(arguments[1], to_digits(WIDTH * fabs(value - arguments[0]), 2));
    else if (value * arguments[0] > 1)
        arguments[0] = to_digits(1 / (WIDTH * value), 2);
    prior->density = prior->usual;
    return !density_equal(&before, &prior->usual);
}

/* ---- The user's choices ---------------------------------------------------------------------- */

/* A block, or one of its rows. */
struct place {
    char name[300];
    size_t row; /* from 1; 0 for all */
};

/* Returns what follows it, or NULL. */
static const char *read_place(const char *text, struct place *out) {
    int used = 0;
    out->row = 0;
    if (sscanf(text, " %299[^.= ]%n", out->name, &used) != 1)
        return NULL;
    char *rest = (char *)text + used;
    if (rest[0] == '.' && isdigit((unsigned char)rest[1]) && rest[1] != '0')
        out->row = strtoul(rest + 1, &rest, 10);
    return rest + strspn(rest, " ");
}

static clmath_status parse_choice(const char *text, struct place *place, struct density *density,
                                  clmath_error *err) {
    const char *rest = read_place(text, place);
    if (!rest || *rest != '=')
        return clmath_fail(err, CLMATH_E_INVALID,
                           "write it as in beta=normal(0,2.5) or beta.2=normal(0,1)");
    return density_parse(rest + 1, density, err);
}

static clmath_status blame(const char *choice, clmath_status status, clmath_error *err) {
    if (status == CLMATH_OK)
        return status;
    return clmath_fail(err, status, "--prior '%s': %s", text_excerpt(choice).text,
                       err ? err->message : "");
}

clmath_status clmath_prior_check(const char *prior, clmath_error *err) {
    IN_PLAIN_LOCALE;
    CLMATH_TRY(clmath_check_given(prior, "the prior", err));
    return blame(prior, parse_choice(prior, &(struct place){ 0 }, &(struct density){ 0 }, err),
                 err);
}

static clmath_status find_block(const struct parameters *parameters, const char *name,
                                const struct block **out, clmath_error *err) {
    char known[160] = "";
    for (size_t i = 0; i < parameters->block_count; i++) {
        *out = &parameters->blocks[i];
        if (!has_prior(*out))
            continue;
        if (strcmp((*out)->name, name) == 0)
            return CLMATH_OK;
        const size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "", (*out)->name);
    }
    const char *levels = parameters->sd ? parameters->terms[0]->name : "";
    if (text_starts_with(levels, name) && levels[strlen(name)] == '.')
        return clmath_fail(err, CLMATH_E_INVALID,
                           "%s is always normal around 0; choose the prior of its sd", name);
    return clmath_fail(err, CLMATH_E_INVALID, "this model has no %s, but only %s",
                       text_excerpt(name).text, known);
}

static clmath_status find_place(const struct parameters *parameters, const struct place *place,
                                const struct block **out, clmath_error *err) {
    CLMATH_TRY(find_block(parameters, place->name, out, err));
    if (place->row && (*out)->role == ROLE_ALPHA)
        return clmath_fail(err, CLMATH_E_INVALID, "%s has one prior, which takes no number",
                           place->name);
    if (place->row > (*out)->rows)
        return clmath_fail(err, CLMATH_E_INVALID, "the last is %s.%zu", place->name, (*out)->rows);
    return CLMATH_OK;
}

static clmath_status choose(struct priors *priors, const struct block *block, size_t only_row,
                            struct density density, struct bounds support, clmath_error *err) {
    const struct bounds bounds = { fmax(block->bounds.lower, support.lower),
                                   fmin(block->bounds.upper, support.upper) };
    if (!(support.lower < support.upper && bounds.lower < bounds.upper))
        return clmath_fail(err, CLMATH_E_INVALID, "%s cannot lie between %g and %g", block->name,
                           support.lower, support.upper);
    for (size_t row = 0; row < block->rows; row++) {
        struct prior *prior = priors_at(priors, block, row);
        if (only_row && only_row != row + 1)
            continue;
        if (prior->density.kind == DENSITY_FUNCTION)
            return clmath_fail(err, CLMATH_E_INVALID, "it has a function already");
        *prior = (struct prior){ density, .bounds = bounds, .is_chosen = true };
    }
    return CLMATH_OK;
}

static clmath_status apply_text(struct priors *priors, const char *text, clmath_error *err) {
    struct place place;
    struct density density = { 0 };
    const struct block *block;
    CLMATH_TRY(parse_choice(text, &place, &density, err));
    CLMATH_TRY(find_place(priors->parameters, &place, &block, err));
    const struct bounds support = density_support(&density);
    if (block->role == ROLE_CUTS && isfinite(support.lower))
        return clmath_fail(
            err, CLMATH_E_INVALID,
            "cut points have no bounds: use normal, student_t, cauchy, logistic or flat");
    return choose(priors, block, place.row, density, support, err);
}

static clmath_status apply_function(struct priors *priors, const clmath_prior_function *given,
                                    clmath_error *err) {
    struct place place;
    const struct block *block;
    const char *rest = read_place(given->name, &place);
    if (!rest || *rest || !given->log_density)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "it needs a log_density, and a name such as beta or sd.2");
    CLMATH_TRY(find_place(priors->parameters, &place, &block, err));
    if (place.row && (block->classes || block->role == ROLE_CUTS))
        return clmath_fail(err, CLMATH_E_INVALID, "a function has to take all of %s", block->name);
    priors->functions[priors->function_count++] =
        (struct prior_function){ *given, block->value + (place.row ? place.row - 1 : 0),
                                 place.row ? 1 : block->count };
    return choose(priors, block, place.row, (struct density){ DENSITY_FUNCTION },
                  (struct bounds){ given->lower, given->upper }, err);
}

clmath_status priors_init(struct priors *priors, const struct parameters *parameters,
                          const struct likelihood *likelihood, clmath_error *err) {
    IN_PLAIN_LOCALE;
    const clmath_posterior_opts *opts = &likelihood->source;
    const clmath_prior_function *functions = opts->prior_functions;
    const size_t columns = (size_t)likelihood->info->columns;
    *priors = (struct priors){
        .parameters = parameters,
        .items = calloc(parameters->prior_count + 1, sizeof *priors->items),
        .functions = calloc(opts->prior_function_count + 1, sizeof *priors->functions),
        .residuals = vector_new(columns),
    };
    CLMATH_TRY(ALLOCATED(priors->items && priors->functions && priors->residuals, err));
    if ((opts->prior_count && !opts->priors) || (opts->prior_function_count && !functions))
        return clmath_fail(err, CLMATH_E_INVALID, "priors are counted, but their array is NULL");
    for (size_t i = 0; i < opts->prior_count; i++) {
        CLMATH_TRY(clmath_check_given(opts->priors[i], "a prior", err));
        CLMATH_TRY(blame(opts->priors[i], apply_text(priors, opts->priors[i], err), err));
    }
    for (size_t i = 0; i < opts->prior_function_count; i++) {
        CLMATH_TRY(clmath_check_given(functions[i].name, "a prior's name", err));
        CLMATH_TRY(blame(functions[i].name, apply_function(priors, &functions[i], err), err));
    }
    vector_copy(priors->residuals, parameters->x_unit, columns);
    priors_set_defaults(priors);
    return CLMATH_OK;
}

void priors_clear(struct priors *priors) {
    free(priors->items);
    free(priors->functions);
    free(priors->residuals);
}

/* ---- All together ---------------------------------------------------------------------------- */

struct prior *priors_of_value(const struct priors *priors, size_t value) {
    const struct block *block = parameters_block_of(priors->parameters, value);
    return block ? priors_at(priors, block, value - block->value) : NULL;
}

double priors_log(const struct priors *priors, const double *values, double *d_values) {
    double lp = 0;
    FOR_EACH_BLOCK (block, priors->parameters) {
        for (size_t i = 0; has_prior(block) && i < block->count; i++)
            lp += density_log(&priors_at(priors, block, i)->density, values[block->value + i],
                              &d_values[block->value + i]);
    }
    for (size_t i = 0; i < priors->function_count; i++) {
        const struct prior_function *it = &priors->functions[i];
        lp += it->given.log_density(it->given.context, it->count, values + it->value,
                                    d_values + it->value);
    }
    return lp;
}

static bool is_alike(const struct prior *items, size_t count) {
    for (size_t i = 1; i < count; i++)
        if (!density_equal(&items[i].density, &items[0].density))
            return false;
    return true;
}

void priors_list(const struct priors *priors, size_t most,
                 void (*line)(void *context, const char *prior, const char *label), void *context) {
    char text[512];
    FOR_EACH_BLOCK (block, priors->parameters) {
        if (!has_prior(block))
            continue;
        const struct prior *items = priors_at(priors, block, 0);
        if (is_alike(items, block->rows)) {
            snprintf(text, sizeof text, "%s=%s", block->name, density_format(&items->density).text);
            line(context, text, NULL);
            continue;
        }
        for (size_t row = 0; row < block->rows && row < most; row++) {
            snprintf(text, sizeof text, "%s.%zu=%s", block->name, row + 1,
                     density_format(&items[row].density).text);
            line(context, text, parameters_row_label(priors->parameters, block, row));
        }
        if (block->rows > most) {
            snprintf(text, sizeof text, "and %zu more for %s", block->rows - most, block->name);
            line(context, text, NULL);
        }
    }
}
