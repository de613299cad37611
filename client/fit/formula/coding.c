#include "client/fit/formula/coding.h"

#include "proto/wire.h"

#include <string.h>

void clmath_coding_free(clmath_coding *coding) {
    if (coding)
        pool_clear(&coding->pool);
    free(coding);
}

const clmath_labels *clmath_coding_labels(const clmath_coding *coding) {
    static const clmath_labels none = { sizeof none };
    return coding ? &coding->labels : &none;
}

const struct coded_datum *coding_datum(const clmath_coding *coding, const char *name) {
    for (size_t i = 0; i < coding->data_count; i++)
        if (strcmp(coding->data[i].name, name) == 0)
            return &coding->data[i];
    return NULL;
}

static clmath_status measure(clmath_coding *coding, size_t *width, clmath_error *err) {
    const struct variable *widest = NULL;
    for (struct coded_term *term = coding->terms; term < coding->terms + coding->term_count;
         term++) {
        term->width = 1;
        for (struct term_part *part = term->parts; part < term->parts + term->degree; part++) {
            const struct variable *variable = &coding->variables[part->variable];
            widest = !widest || variable->levels.count > widest->levels.count ? variable : widest;
            part->width = MAX(variable->levels.count, 1) - part->skipped;
            term->width *= part->width;
            if (*width + term->width > CLMATH_MAX_COLUMNS)
                return clmath_fail(
                    err, CLMATH_E_LIMIT,
                    "the formula gives x more columns than the limit of %d; '%s' has %zu "
                    "levels, and could be a group instead, as in (1 | g)",
                    CLMATH_MAX_COLUMNS, text_excerpt(widest->name).text, widest->levels.count);
        }
        *width += term->width;
    }
    return CLMATH_OK;
}

/* "region[north]:age". `column` counts within the term. */
static clmath_status name_column(clmath_coding *coding, const struct coded_term *term,
                                 size_t column, const char **out, clmath_error *err) {
    CLMATH_CLEANUP(pool_clear) struct pool beginnings = { 0 };
    const char *name = "";
    for (size_t i = 0; i < term->degree; i++) {
        const struct term_part *part = &term->parts[i];
        const struct variable *variable = &coding->variables[part->variable];
        const clmath_names levels = variable->levels;
        CLMATH_TRY(
            pool_print(i + 1 < term->degree ? &beginnings : &coding->pool, &name, err,
                       levels.count ? "%s%s%s[%s]" : "%s%s%s%s", name, i ? ":" : "", variable->name,
                       levels.count ? levels.items[part->skipped + column % part->width] : ""));
        column /= part->width;
    }
    *out = name;
    return CLMATH_OK;
}

static clmath_status label_x(clmath_coding *coding, size_t width, clmath_error *err) {
    const char **columns, **factors, **references;
    CLMATH_TRY(ALLOCATE_IN(&coding->pool, columns, width, err));
    CLMATH_TRY(ALLOCATE_IN(&coding->pool, factors, coding->variable_count, err));
    CLMATH_TRY(ALLOCATE_IN(&coding->pool, references, coding->variable_count, err));
    coding->labels.columns = (clmath_names){ columns, width };
    CLMATH_CLEANUP(dictionary_clear) struct dictionary seen = { 0 };
    for (const struct coded_term *term = coding->terms; term < coding->terms + coding->term_count;
         term++) {
        for (size_t column = 0; column < term->width; column++)
            CLMATH_TRY(name_column(coding, term, column, columns++, err));
        for (size_t i = 0, factor; i < term->degree; i++) {
            const struct variable *variable = &coding->variables[term->parts[i].variable];
            if (!term->parts[i].skipped)
                continue;
            CLMATH_TRY(dictionary_add(&seen, variable->name, strlen(variable->name), &factor, err));
            factors[factor] = variable->name;
            references[factor] =
                references[factor] ? references[factor] : variable->levels.items[0];
        }
    }
    coding->labels.factors = (clmath_names){ factors, seen.count };
    coding->labels.references = (clmath_names){ references, seen.count };
    return CLMATH_OK;
}

clmath_status coding_finish(clmath_coding *coding, clmath_error *err) {
    const struct variable *variables = coding->variables;
    clmath_term_labels *terms;
    CLMATH_TRY(ALLOCATE_IN(&coding->pool, terms, coding->group_count, err));
    for (size_t t = 0; t < coding->group_count; t++) {
        const struct coded_group group = coding->groups[t];
        terms[t] = (clmath_term_labels){ variables[group.level].name,
                                         group.z == NO_VARIABLE ? NULL : variables[group.z].name,
                                         variables[group.level].levels };
    }
    coding->labels.size = sizeof coding->labels;
    coding->labels.classes = variables[RESPONSE_VARIABLE].levels;
    coding->labels.terms = terms;
    coding->labels.term_count = coding->group_count;
    size_t width = 0;
    CLMATH_TRY(measure(coding, &width, err));
    return label_x(coding, width, err);
}
