#include "client/fit/posterior/parameters.h"

#include "client/fit/sampler/vector.h"
#include "proto/memory.h"

#include <math.h>
#include <stdio.h>

/* ---- Blocks ---------------------------------------------------------------------------------- */

static enum role role_of(clmath_role meaning) {
    switch (meaning) {
    case CLMATH_ROLE_INTERCEPT:
        return ROLE_ALPHA;
    case CLMATH_ROLE_COEFFICIENTS:
        return ROLE_BETA;
    case CLMATH_ROLE_GROUP:
        return ROLE_LEVELS;
    case CLMATH_ROLE_CUTS:
        return ROLE_CUTS;
    default:
        return ROLE_OWN;
    }
}

static const struct block *add_block(struct parameters *parameters, struct block block,
                                     size_t length) {
    block.rows = block.classes ? length / block.classes : length;
    block.count = block.classes ? length - block.rows : length;
    block.value = parameters->value_count + length - block.count;
    block.coordinate = parameters->dim;
    block.centre = bounds_count(block.bounds) == 1
                       ? (isinf(block.bounds.lower) ? block.bounds.upper : block.bounds.lower)
                       : 0;
    block.unit = 1;
    block.prior = parameters->prior_count;
    parameters->prior_count += block.role == ROLE_LEVELS ? 0 : block.rows;
    parameters->value_count += length;
    parameters->dim += block.count;
    parameters->blocks[parameters->block_count] = block;
    return &parameters->blocks[parameters->block_count++];
}

static clmath_status read_block(struct parameters *parameters, const clmath_model_info *info,
                                size_t index, clmath_error *err) {
    const clmath_block *given = &info->layout[index];
    const clmath_block_info *facts = info->block_info[index];
    if (facts->by_class && info->classes < 2)
        return clmath_fail(err, CLMATH_E_DATA, "the response has one class, so nothing to fit");
    if (parameters->term_count && strcmp(given->name, "sd") == 0)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "sd names the group terms' standard deviations: give the family's "
                           "parameter another name");
    const enum role role = role_of(facts->role);
    const size_t number = role == ROLE_OWN ? 0 : (size_t)facts->predictor;
    if (number >= parameters->predictor_count || (size_t)given->offset != parameters->value_count ||
        (role == ROLE_LEVELS && (size_t)facts->term >= parameters->term_count))
        return clmath_fail(err, CLMATH_E_INVALID, "%s has a wrong offset, predictor or term",
                           given->name);

    struct predictor *predictor = &parameters->predictors[number];
    const struct block *block =
        add_block(parameters,
                  (struct block){ given->name,
                                  role,
                                  facts->role,
                                  { facts->lower, facts->upper },
                                  predictor,
                                  .has_rows = given->rank > facts->by_class,
                                  .classes = facts->by_class ? (size_t)info->classes : 0 },
                  (size_t)given->length);
    const struct block **place = role == ROLE_ALPHA    ? &predictor->alpha
                                 : role == ROLE_BETA   ? &predictor->beta
                                 : role == ROLE_CUTS   ? &parameters->cuts
                                 : role == ROLE_LEVELS ? &parameters->terms[facts->term]
                                                       : NULL;
    if (place && *place)
        return clmath_fail(err, CLMATH_E_INVALID, "%s has the role of %s", given->name,
                           (*place)->name);
    if (place)
        *place = block;
    const bool is_positive = role == ROLE_OWN ? facts->lower == 0 && isinf(facts->upper)
                                              : role == ROLE_ALPHA && number > 0 &&
                                                    predictor->given->link == CLMATH_LINK_LOG;
    if (is_positive && !parameters->spread)
        parameters->spread = block;
    if (role == ROLE_CUTS)
        predictor->cuts = block;
    return CLMATH_OK;
}

static clmath_status read_blocks(struct parameters *parameters, const clmath_model_info *info,
                                 clmath_error *err) {
    static const struct block no_columns = { .role = ROLE_BETA };
    for (size_t p = 0; p < parameters->predictor_count; p++)
        parameters->predictors[p].given = info->predictors[p];
    for (size_t i = 0; i < info->block_count; i++)
        CLMATH_TRY(read_block(parameters, info, i, err));
    parameters->theta_length = parameters->value_count;
    size_t columns = 0;
    for (size_t p = 0; p < parameters->predictor_count; p++) {
        struct predictor *predictor = &parameters->predictors[p];
        predictor->beta = predictor->beta ? predictor->beta : &no_columns;
        predictor->column = columns;
        columns += predictor->beta->rows;
    }
    if (parameters->theta_length != (size_t)info->dim || columns != (size_t)info->columns)
        return clmath_fail(err, CLMATH_E_SHAPE, "the blocks do not add up to the columns and dim");
    if (parameters->term_count)
        parameters->sd = add_block(parameters,
                                   (struct block){ "sd",
                                                   ROLE_SD,
                                                   CLMATH_ROLE_SCALE,
                                                   { 0, INFINITY },
                                                   parameters->predictors,
                                                   .has_rows = true },
                                   parameters->term_count);
    if (parameters->dim == 0)
        return clmath_fail(err, CLMATH_E_INVALID, "the model has no parameters to sample");
    return CLMATH_OK;
}

const struct block *parameters_block_of(const struct parameters *parameters, size_t value) {
    FOR_EACH_BLOCK (block, parameters) {
        if (value >= block->value && value < block->value + block->count)
            return block;
    }
    return NULL;
}

bool parameters_have(const struct parameters *parameters, clmath_role meaning) {
    FOR_EACH_BLOCK (block, parameters) {
        if (block->role == ROLE_OWN && block->meaning == meaning)
            return true;
    }
    for (size_t p = 1; p < parameters->predictor_count; p++)
        if (parameters->predictors[p].given->role == meaning)
            return true;
    return false;
}

/* ---- Sizes ----------------------------------------------------------------------------------- */

/* The spread of some values or, if they are all equal, their size. */
static double unit_of(double sd, double mean) {
    return sd > 0 ? sd : mean != 0 ? fabs(mean) : 1;
}

/* The first predictor is that of the response's mean, or of its logarithm's. */
static void place_first(struct parameters *parameters, struct moment y) {
    struct predictor *first = parameters->predictors;
    const double log_mean = log(y.mean > 0 ? y.mean : 1 / parameters->weight);
    if (parameters_have(parameters, CLMATH_ROLE_LOG_SCALE)) {
        const double variance = log1p(pow(y.sd / exp(log_mean), 2)); /* as of a lognormal */
        first->centre += log_mean - variance / 2;
        first->unit = fmax(sqrt(variance), 1);
    } else if (first->given->link == CLMATH_LINK_IDENTITY) {
        first->centre += y.mean;
        first->unit = unit_of(y.sd, y.mean);
    } else if (first->given->link == CLMATH_LINK_LOG)
        first->centre += log_mean;
}

static bool is_scale(clmath_role meaning) {
    return meaning == CLMATH_ROLE_SCALE || meaning == CLMATH_ROLE_LOG_SCALE;
}

/* About the middle of the default prior that it has as a constant. For a probability, its odds. */
static double typical_value(const struct parameters *parameters, clmath_role meaning) {
    return is_scale(meaning)                  ? parameters->predictors->unit
           : meaning == CLMATH_ROLE_PRECISION ? USUAL_PRECISION
           : meaning == CLMATH_ROLE_DEGREES   ? USUAL_DEGREES
                                              : 1;
}

/* Without an intercept, the columns have to account for the predictor's level too. */
static void scale_columns(struct parameters *parameters, struct predictor *predictor,
                          const struct moment *x) {
    const bool can_shift = predictor->alpha || predictor->cuts;
    if (!can_shift)
        predictor->unit = hypot(predictor->unit, predictor->centre);
    for (size_t k = 0; k < predictor->beta->rows; k++) {
        parameters->x_centre[predictor->column + k] = can_shift ? x[k].mean : 0;
        parameters->x_unit[predictor->column + k] =
            unit_of(can_shift ? x[k].sd : hypot(x[k].sd, x[k].mean), x[k].mean);
    }
}

static void read_scales(struct parameters *parameters, const struct likelihood *likelihood) {
    parameters->weight = fmax(likelihood->weight, 1);
    for (size_t p = 0; p < parameters->predictor_count; p++) {
        struct predictor *predictor = &parameters->predictors[p];
        predictor->centre = -likelihood->offsets[p].mean;
        predictor->unit = 1;
        if (p == 0)
            place_first(parameters, *likelihood->y);
        else
            predictor->centre += log(typical_value(parameters, predictor->given->role));
        scale_columns(parameters, predictor, likelihood->x + predictor->column);
    }
    if (parameters->cuts)
        parameters->middle_cut =
            (size_t)fmax(fmin(likelihood->y->mean, (double)parameters->cuts->count) - 1, 0);
    for (size_t term = 0; term < parameters->term_count; term++)
        parameters->z_unit[term] = unit_of(likelihood->z[term].sd, 0);
}

double parameters_unit(const struct parameters *parameters, const struct block *block, size_t row) {
    switch (block->role) {
    case ROLE_BETA:
        return block->predictor->unit / parameters->x_unit[parameters_column(block, row)];
    case ROLE_SD:
        return parameters->terms[row]->predictor->unit / parameters->z_unit[row];
    case ROLE_OWN:
        return is_scale(block->meaning) ? block->predictor->unit : block->unit;
    default:
        return block->predictor->unit;
    }
}

double parameters_even_cut(const struct parameters *parameters, size_t i) {
    const struct block *cuts = parameters->cuts;
    return log((double)(i + 1) / (double)(cuts->count - i)) - cuts->predictor->centre;
}

double bounds_inside(struct bounds bounds, double value, double margin) {
    margin = fmin(margin, (bounds.upper - bounds.lower) / 2);
    return fmin(fmax(value, bounds.lower + margin), bounds.upper - margin);
}

/* ---- Names ----------------------------------------------------------------------------------- */

/* A note may come from another program, so its lists need not fit the model. */
static const char *name_at(const clmath_names *names, size_t index) {
    return index < names->count ? names->items[index] : NULL;
}

const char *parameters_row_label(const struct parameters *parameters, const struct block *block,
                                 size_t row) {
    const clmath_labels *labels = parameters->labels;
    if (block->role == ROLE_BETA)
        return name_at(&labels->columns, parameters_column(block, row));
    return block->role == ROLE_SD && row < labels->term_count ? labels->terms[row].group : NULL;
}

static void print_term(FILE *stream, const clmath_term_labels *term, size_t level) {
    if (term->slope)
        fprintf(stream, "%s | ", term->slope);
    fputs(term->group, stream);
    if (name_at(&term->levels, level))
        fprintf(stream, "[%s]", name_at(&term->levels, level));
}

static void print_label(FILE *stream, const struct parameters *parameters,
                        const struct block *block, const clmath_variable *variable) {
    const clmath_labels *labels = parameters->labels;
    const size_t row = (size_t)variable->row - 1, term = (size_t)variable->term - 1;
    const char *below = name_at(&labels->classes, row), *above = name_at(&labels->classes, row + 1);
    const char *class = name_at(&labels->classes, (size_t)variable->class_number - 1);
    const struct predictor *predictor =
        block->role == ROLE_SD ? parameters->terms[row]->predictor : block->predictor;
    const bool has_words = block->role == ROLE_ALPHA ? labels->formula != NULL
                           : block->role == ROLE_LEVELS
                               ? term < labels->term_count
                               : parameters_row_label(parameters, block, row) != NULL;
    if (predictor != parameters->predictors)
        fprintf(stream, has_words ? "%s ~ " : "%s", predictor->given->name);
    if (block->role == ROLE_ALPHA && has_words)
        fputs("(Intercept)", stream);
    else if (block->role == ROLE_BETA && has_words)
        fputs(parameters_row_label(parameters, block, row), stream);
    else if (block->role == ROLE_CUTS && below && above)
        fprintf(stream, "%s | %s", below, above);
    else if (block->role == ROLE_SD && has_words)
        print_term(stream, &labels->terms[row], SIZE_MAX);
    else if (block->role == ROLE_LEVELS && has_words)
        print_term(stream, &labels->terms[term], row);
    if (class)
        fprintf(stream, " for %s", class);
}

/* The label follows the name, in one allocation. */
static bool name_variable(const struct parameters *parameters, const struct block *block,
                          clmath_variable *variable) {
    char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    if (!stream)
        return false;
    fputs(block->name, stream);
    if (variable->row)
        fprintf(stream, ".%zu", (size_t)variable->row);
    if (variable->class_number)
        fprintf(stream, ".%zu", (size_t)variable->class_number);
    fputc('\0', stream);
    print_label(stream, parameters, block, variable);
    const bool has_failed = ferror(stream);
    const bool is_whole = fclose(stream) == 0 && !has_failed && text;
    variable->name = text;
    variable->label = is_whole ? text + strlen(text) + 1 : NULL;
    return is_whole;
}

static bool name_block(const struct parameters *parameters, const struct block *block, size_t term,
                       clmath_variable **next) {
    const size_t fixed = block->classes ? block->rows : 0;
    for (size_t i = 0; block->rows > 0 && i < fixed + block->count; i++) {
        **next = (clmath_variable){
            .value = block->value - fixed + i,
            .role = block->meaning,
            .is_fixed = i < fixed,
            .term = (int64_t)term,
            .row = block->has_rows ? (int64_t)(i % block->rows + 1) : 0,
            .class_number = block->classes ? (int64_t)(i / block->rows + 1) : 0,
        };
        if (!name_variable(parameters, block, (*next)++))
            return false;
    }
    return true;
}

static bool name_all(struct parameters *parameters) {
    clmath_variable *next = parameters->variables = calloc(parameters->value_count, sizeof *next);
    bool is_whole = next;
    FOR_EACH_BLOCK (block, parameters) {
        if (block->role != ROLE_LEVELS)
            is_whole = is_whole && name_block(parameters, block, 0, &next);
    }
    for (size_t term = 0; is_whole && term < parameters->term_count; term++)
        is_whole = name_block(parameters, parameters->terms[term], term + 1, &next);
    return is_whole;
}

/* ---- All together ---------------------------------------------------------------------------- */

clmath_status parameters_read(struct parameters *parameters, const struct likelihood *likelihood,
                              clmath_error *err) {
    static const clmath_labels no_labels;
    const clmath_model_info *info = likelihood->info;
    *parameters = (struct parameters){
        .blocks = calloc(info->block_count + 1, sizeof(struct block)),
        .predictors = calloc(info->predictor_count, sizeof(struct predictor)),
        .terms = calloc(likelihood->term_count + 1, sizeof(const struct block *)),
        .predictor_count = info->predictor_count,
        .term_count = likelihood->term_count,
        .x_centre = vector_new((size_t)info->columns),
        .x_unit = vector_new((size_t)info->columns),
        .z_unit = vector_new(likelihood->term_count),
        .labels = likelihood->source.labels ? likelihood->source.labels : &no_labels,
    };
    CLMATH_TRY(ALLOCATED(parameters->blocks && parameters->predictors && parameters->terms &&
                             parameters->x_centre && parameters->x_unit && parameters->z_unit,
                         err));
    CLMATH_TRY(read_blocks(parameters, info, err));
    read_scales(parameters, likelihood);
    CLMATH_TRY(ALLOCATED(name_all(parameters), err));
    return CLMATH_OK;
}

void parameters_clear(struct parameters *parameters) {
    for (size_t i = 0; parameters->variables && i < parameters->value_count; i++)
        free((char *)parameters->variables[i].name);
    free(parameters->variables);
    free(parameters->blocks);
    free(parameters->predictors);
    free(parameters->terms);
    free(parameters->x_centre);
    free(parameters->x_unit);
    free(parameters->z_unit);
}
