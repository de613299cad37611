#include "client/fit/formula/coder.h"

#include "client/fit/formula/communicator.h"
#include "client/fit/formula/lookalikes.h"
#include "client/fit/formula/response.h"

#include <string.h>

enum {
    MOST_ROWS_UNLIKE_IDS = 4,  /* so few may differ by chance */
    MOST_TYPED_LEVELS = 10000, /* ids that a program made often differ only in case */
};

/* What a formula stands for in the source. */
struct expanded {
    const struct formula *formula;
    size_t *named; /* the column of each mention */
    struct terms terms;
};

/* Field i becomes variable i of the coding. */
struct learner {
    struct source *source;
    const struct regression *regression;
    clmath_dataset *dataset;
    clmath_coding *coding;
    struct expanded formulas[FORMULA_MAX_COUNT];
};

static void learner_clear(struct learner *learner) {
    clmath_dataset_free(learner->dataset);
    clmath_coding_free(learner->coding);
    for (size_t p = 0; p < FORMULA_MAX_COUNT; p++) {
        free(learner->formulas[p].named);
        terms_clear(&learner->formulas[p].terms);
    }
}

/* ---- From the formulas to the fields --------------------------------------------------------- */

static size_t column_of(const struct expanded *expanded, const struct mention *mention) {
    return expanded->named[mention - expanded->formula->mentions];
}

/* Gives the field that is there already, or else adds it. */
static clmath_status use(struct learner *learner, size_t column, struct variable variable,
                         size_t *out, clmath_error *err) {
    struct field *fields = learner->dataset->fields;
    size_t *count = &learner->dataset->field_count;
    if (*count > 0 && column == fields[RESPONSE_VARIABLE].column)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "'%s' is the response, so it cannot have another part in the model",
                           text_excerpt(fields[RESPONSE_VARIABLE].variable.name).text);
    for (*out = 0; *out < *count; ++*out)
        if (fields[*out].column == column && fields[*out].variable.role == variable.role &&
            memcmp(fields[*out].variable.parts, variable.parts, sizeof variable.parts) == 0)
            return CLMATH_OK;
    fields[(*count)++] = (struct field){ variable, column };
    const char **name = &fields[*out].variable.name;
    if (variable.role == FIELD_PAIR)
        return pool_print(&learner->coding->pool, name, err, "%s:%s",
                          fields[variable.parts[0]].variable.name,
                          fields[variable.parts[1]].variable.name);
    CLMATH_TRY(learner->source->name(learner->source, column, name, err));
    return pool_print(&learner->coding->pool, name, err, "%s", *name);
}

static clmath_status use_datum(struct learner *learner, const struct datum *datum,
                               struct coded_datum *out, clmath_error *err) {
    *out = (struct coded_datum){ .variable = NO_VARIABLE, .number = datum->number };
    CLMATH_TRY(pool_print(&learner->coding->pool, &out->name, err, "%s", datum->name));
    if (!datum->column)
        return CLMATH_OK;
    size_t column;
    const clmath_status status =
        learner->source->find(learner->source, datum->column, &column, err);
    if (status != CLMATH_OK && err && datum->is_implied)
        return clmath_fail(err, status,
                           "%s. The family's definition needs it; to give a number or another "
                           "column, write y | %s(VALUE)",
                           err->message, formula_spelling(datum->name).text);
    CLMATH_TRY(status);
    return use(learner, column, (struct variable){ .role = datum->role }, &out->variable, err);
}

static clmath_status use_mention(struct learner *learner, const struct expanded *expanded,
                                 const struct mention *mention, enum field_role role, size_t *out,
                                 clmath_error *err) {
    *out = NO_VARIABLE;
    return mention ? use(learner, column_of(expanded, mention), (struct variable){ .role = role },
                         out, err)
                   : CLMATH_OK;
}

static clmath_status use_group(struct learner *learner, const struct expanded *expanded,
                               const struct group_term *group, struct coded_group *out,
                               clmath_error *err) {
    for (const struct mention *part = group->parts; part < group->parts + group->part_count;
         part++) {
        size_t field;
        CLMATH_TRY(use_mention(learner, expanded, part,
                               part->is_factor ? FIELD_DECLARED_GROUP : FIELD_GROUP, &field, err));
        const struct variable pair = { .role = FIELD_PAIR, .parts = { out->level, field } };
        if (part > group->parts)
            CLMATH_TRY(use(learner, column_of(expanded, group->parts), pair, &field, err));
        out->level = field;
    }
    return use_mention(learner, expanded, group->slope, FIELD_SLOPE, &out->z, err);
}

static bool is_within(const struct expanded *expanded, const struct group_term *a,
                      const struct group_term *b) {
    for (size_t i = 0, j; i < a->part_count; i++)
        for (j = 0; column_of(expanded, &a->parts[i]) != column_of(expanded, &b->parts[j]);)
            if (++j == b->part_count)
                return false;
    return true;
}

static clmath_status use_groups(struct learner *learner, size_t predictor, clmath_error *err) {
    const struct expanded *expanded = &learner->formulas[predictor];
    const struct group_term *terms = expanded->formula->groups;
    const size_t first = learner->coding->group_count;
    struct coded_group *groups = learner->coding->groups + first;
    learner->coding->group_count += expanded->formula->group_count;
    for (size_t t = 0; t < expanded->formula->group_count; t++) {
        groups[t].predictor = predictor;
        CLMATH_TRY(use_group(learner, expanded, &terms[t], &groups[t], err));
        for (size_t s = 0; s < t; s++)
            if (groups[s].z == groups[t].z && is_within(expanded, &terms[s], &terms[t]) &&
                is_within(expanded, &terms[t], &terms[s]))
                return clmath_fail(err, CLMATH_E_INVALID,
                                   "group terms %zu and %zu of the formula are the same",
                                   first + s + 1, first + t + 1);
    }
    return CLMATH_OK;
}

/* '.' leaves out the columns that have another part in a formula, but for slopes. One in factor()
 * would else be in x twice. */
static void mark_taken(const struct expanded *expanded, bool *is_taken) {
    for (size_t i = 1; i < expanded->formula->mention_count; i++) {
        const struct mention *mention = &expanded->formula->mentions[i];
        is_taken[expanded->named[i]] |=
            mention->is_factor || mention->role == AS_OFFSET || mention->role == AS_GROUP;
    }
}

/* A later formula never changes what '.' means in the first. */
static clmath_status expand_terms(struct learner *learner, struct expanded *expanded,
                                  clmath_error *err) {
    const struct field *fields = learner->dataset->fields;
    const clmath_coding *coding = learner->coding;
    const size_t width = learner->source->width;
    CLMATH_CLEANUP(clmath_freep) bool *is_taken = NULL;
    CLMATH_CLEANUP(clmath_freep) size_t *dot = NULL;
    CLMATH_TRY(ALLOCATE(is_taken, width, err));
    CLMATH_TRY(ALLOCATE(dot, width, err));
    is_taken[fields[RESPONSE_VARIABLE].column] = true;
    for (size_t i = 0; i < coding->data_count; i++)
        if (coding->data[i].variable != NO_VARIABLE)
            is_taken[fields[coding->data[i].variable].column] = true;
    mark_taken(learner->formulas, is_taken);
    mark_taken(expanded, is_taken);
    size_t count = 0;
    for (size_t column = learner->source->first_column; column < width; column++)
        if (!is_taken[column])
            dot[count++] = column;
    return terms_expand(expanded->formula, expanded->named, dot, count, &expanded->terms, err);
}

static clmath_status use_term(struct learner *learner, size_t predictor, const struct term *term,
                              clmath_error *err) {
    struct coded_term *coded = &learner->coding->terms[learner->coding->term_count++];
    *coded = (struct coded_term){ predictor, term->degree };
    for (size_t i = 0; i < term->degree; i++) {
        const struct atom *atom =
            dictionary_key(&learner->formulas[predictor].terms.atoms, term->atoms[i]);
        const struct variable variable = { .role =
                                               atom->is_factor ? FIELD_FACTOR : FIELD_PREDICTOR };
        CLMATH_TRY(use(learner, atom->column, variable, &coded->parts[i].variable, err));
    }
    return CLMATH_OK;
}

static clmath_status use_terms(struct learner *learner, clmath_error *err) {
    clmath_coding *coding = learner->coding;
    size_t count = 0;
    for (size_t p = 0; p < coding->predictor_count; p++) {
        CLMATH_TRY(expand_terms(learner, &learner->formulas[p], err));
        count += learner->formulas[p].terms.count;
    }
    CLMATH_TRY(ALLOCATE_IN(&coding->pool, coding->terms, count, err));
    for (size_t p = 0; p < coding->predictor_count; p++)
        for (size_t t = 0; t < learner->formulas[p].terms.count; t++)
            CLMATH_TRY(use_term(learner, p, &learner->formulas[p].terms.items[t], err));
    return CLMATH_OK;
}

/* It also makes room for the fields. A mention gives one and perhaps a pair, and a dot no more than
 * there may be terms. */
static clmath_status find_mentions(struct learner *learner, clmath_error *err) {
    const struct regression *regression = learner->regression;
    struct source *source = learner->source;
    size_t most =
        regression->data_count + MIN(source->width, regression->formula_count * FORMULA_MAX_TERMS);
    size_t p = 0;
    do {
        struct expanded *expanded = &learner->formulas[p];
        const struct formula *formula = expanded->formula = &regression->formulas[p];
        CLMATH_TRY(ALLOCATE(expanded->named, formula->mention_count, err));
        /* A later formula starts with a parameter, which is no column. */
        for (size_t i = p > 0; i < formula->mention_count; i++)
            CLMATH_TRY(source->find(source, formula->mentions[i].name, &expanded->named[i], err));
        most += 2 * formula->mention_count;
    } while (++p < regression->formula_count);
    return ALLOCATE_IN(&learner->dataset->pool, learner->dataset->fields, most, err);
}

static clmath_status choose_fields(struct learner *learner, clmath_error *err) {
    const struct regression *regression = learner->regression;
    clmath_coding *coding = learner->coding;
    CLMATH_TRY(find_mentions(learner, err));
    const struct mention *response = regression->formulas->mentions;
    const bool is_declared = response->is_factor || regression->given.levels.count > 0;
    CLMATH_TRY(use_mention(learner, learner->formulas, response,
                           response_role(coding->response, is_declared), &(size_t){ 0 }, err));
    CLMATH_TRY(ALLOCATE_IN(&coding->pool, coding->data, regression->data_count, err));
    for (size_t i = 0; i < regression->data_count; coding->data_count = ++i)
        CLMATH_TRY(use_datum(learner, &regression->data[i], &coding->data[i], err));
    for (size_t p = 0; p < regression->formula_count; p++) {
        const struct expanded *expanded = &learner->formulas[p];
        CLMATH_TRY(use_mention(learner, expanded, expanded->formula->offset, FIELD_NUMBER,
                               &coding->predictors[p].offset, err));
        CLMATH_TRY(use_groups(learner, p, err));
    }
    return use_terms(learner, err);
}

/* ---- From their values to the coding --------------------------------------------------------- */

/* Levels that look alike could be meant, as genotypes are, so they stay apart. Where the user has
 * declared the levels, they are taken as meant. */
static clmath_status find_warning(const struct field *field, struct pool *pool, const char **out,
                                  clmath_error *err) {
    const clmath_names levels = field->variable.levels;
    const struct text_excerpt name = text_excerpt(field->variable.name);
    for (size_t code = 0; field->values.count > levels.count; code++) {
        const char *text = dictionary_key(&field->values, code);
        const char *level = levels.items[(size_t)field->of_code[code] - 1];
        if (strcmp(text, level) != 0)
            return pool_print(pool, out, err,
                              "'%s' and '%s' in the column '%s' are one number, and count as one "
                              "level. If they are two, put a letter before them in the file.",
                              text_excerpt(level).text, text_excerpt(text).text, name.text);
    }
    size_t earlier, later = levels.count;
    if (!rules_of(field)->is_declared && field->order.count == 0 &&
        levels.count <= MOST_TYPED_LEVELS)
        CLMATH_TRY(lookalikes_find_twins(levels, &earlier, &later, err));
    if (later == levels.count)
        return CLMATH_OK;
    return pool_print(pool, out, err,
                      "'%s' and '%s' in the column '%s' look alike, but count as two levels. If "
                      "they are one, spell them the same%s.",
                      text_excerpt(levels.items[earlier]).text,
                      text_excerpt(levels.items[later]).text, name.text,
                      field->in_memory ? "" : " in the file");
}

static clmath_status sort_levels(struct learner *learner, bool lists_classes, clmath_error *err) {
    clmath_dataset *dataset = learner->dataset;
    struct pool *pool = &learner->coding->pool;
    const char **warnings;
    size_t count = 0;
    CLMATH_TRY(ALLOCATE_IN(pool, warnings, dataset->field_count + 1, err));
    if (*dataset->dropped.text)
        CLMATH_TRY(pool_print(pool, &warnings[count++], err, "%s", dataset->dropped.text));
    for (size_t i = 0; i < dataset->field_count; i++) {
        struct field *field = &dataset->fields[i];
        if (field->variable.role == FIELD_PAIR) {
            CLMATH_TRY(field_match_pairs(field, dataset->fields, NULL, pool, err));
        } else if (field->has_codes) {
            CLMATH_TRY(field_sort(field, dataset->mark, pool, err));
            if (i != RESPONSE_VARIABLE || !lists_classes)
                CLMATH_TRY(find_warning(field, pool, &warnings[count], err));
            count += warnings[count] != NULL;
        }
    }
    learner->coding->labels.warnings = (clmath_names){ warnings, count };
    return CLMATH_OK;
}

static clmath_status check_factor(clmath_dataset *dataset, const struct field *field,
                                  clmath_error *err) {
    const size_t count = field->variable.levels.count;
    const struct text_line place = field_place(field, field->first.line);
    if (count == 1)
        return clmath_fail(err, CLMATH_E_DATA,
                           "%s: every row has '%s', but a factor needs two levels; leave it out",
                           place.text, field->first.text.text);
    if (rules_of(field)->is_declared || field->order.count > 0)
        return CLMATH_OK;
    size_t code;
    int64_t line;
    CLMATH_TRY(lookalikes_find_quantity(&field->values, &code, err));
    if (code != NO_CODE) {
        CLMATH_TRY(dataset_find_line(dataset, field, code, &line, err));
        return field_refuse_quantity(field, code, line, err);
    }
    const size_t rows = (size_t)dataset->all_rows;
    if ((count == rows && count > MOST_ROWS_UNLIKE_IDS) ||
        (count > rows / 2 && count > MOST_TYPED_LEVELS))
        return clmath_fail(err, CLMATH_E_DATA,
                           "%s: %s a text of its own, such as '%s'; leave an id out, as "
                           "in . - id, or for %zu levels write factor(%s)",
                           place.text, count == rows ? "every row has" : "many a row has",
                           field->first.text.text, count,
                           formula_spelling(field->variable.name).text);
    return CLMATH_OK;
}

/* Without an intercept, the first factor that would leave out a level keeps it. */
static void choose_references(struct learner *learner) {
    clmath_coding *coding = learner->coding;
    struct coded_term *term = coding->terms;
    for (size_t p = 0; p < coding->predictor_count; p++) {
        const struct terms *terms = &learner->formulas[p].terms;
        bool spans_intercept = coding->predictors[p].has_intercept;
        for (size_t t = 0; t < terms->count; t++, term++)
            for (size_t i = 0; i < term->degree; i++) {
                const bool is_factor = coding->variables[term->parts[i].variable].levels.count > 0;
                term->parts[i].skipped =
                    is_factor && spans_intercept && terms_have_margin(terms, t, i);
                spans_intercept |= is_factor;
            }
    }
}

static clmath_status make_coding(struct learner *learner, clmath_names listed, clmath_error *err) {
    clmath_dataset *dataset = learner->dataset;
    clmath_coding *coding = learner->coding;
    CLMATH_TRY(sort_levels(learner, listed.count > 0, err));
    CLMATH_TRY(response_settle(dataset, listed, &coding->pool, err));
    CLMATH_TRY(ALLOCATE_IN(&coding->pool, coding->variables, dataset->field_count, err));
    CLMATH_TRY(ALLOCATE_IN(&dataset->pool, dataset->field_of, dataset->field_count, err));
    for (size_t i = 0; i < dataset->field_count; coding->variable_count = ++i) {
        const struct field *field = &dataset->fields[i];
        if (field->has_codes && rules_of(field)->use == FOR_X)
            CLMATH_TRY(check_factor(dataset, field, err));
        coding->variables[i] = field->variable;
        dataset->field_of[i] = i;
    }
    choose_references(learner);
    return coding_finish(coding, err);
}

static clmath_status keep(clmath_coding *coding, const char *text, const char **out,
                          clmath_error *err) {
    return text ? pool_print(&coding->pool, out, err, "%s", text) : CLMATH_OK;
}

/* With all that does not depend on the data. */
static clmath_status start_coding(clmath_coding *coding, const struct regression *regression,
                                  clmath_error *err) {
    const clmath_formula *given = &regression->given;
    const char **later;
    CLMATH_TRY(keep(coding, given->text, &coding->labels.formula, err));
    CLMATH_TRY(keep(coding, given->family, &coding->family, err));
    CLMATH_TRY(keep(coding, given->definition, &coding->labels.definition, err));
    CLMATH_TRY(ALLOCATE_IN(&coding->pool, later, given->parameter_formulas.count, err));
    coding->labels.parameter_formulas = (clmath_names){ later, given->parameter_formulas.count };
    coding->response = regression->response;
    coding->with_sigma = regression_has_sigma(regression);
    coding->predictor_count = regression->formula_count;
    coding->predictors->has_intercept =
        regression->formulas->has_intercept || coding->response == CLMATH_RESPONSE_ORDERED;
    for (size_t p = 1; p < regression->formula_count; p++) {
        const struct formula *formula = &regression->formulas[p];
        coding->predictors[p].has_intercept = formula->has_intercept;
        CLMATH_TRY(keep(coding, formula->mentions->name, &coding->predictors[p].parameter, err));
        CLMATH_TRY(keep(coding, given->parameter_formulas.items[p - 1], &later[p - 1], err));
    }
    return CLMATH_OK;
}

clmath_status coder_learn(struct source *source, const struct regression *regression,
                          clmath_dataset **dataset, clmath_coding **coding, clmath_error *err) {
    const clmath_formula *formula = &regression->given;
    CLMATH_CLEANUP(learner_clear) struct learner learner = { source, regression };
    CLMATH_TRY(ALLOCATE(learner.dataset, 1, err));
    CLMATH_TRY(ALLOCATE(learner.coding, 1, err));
    CLMATH_TRY(start_coding(learner.coding, regression, err));
    *learner.dataset =
        (clmath_dataset){ .coding = learner.coding, .communicator = formula->communicator };

    CLMATH_TRY(choose_fields(&learner, err));
    CLMATH_TRY(dataset_fill(learner.dataset, source, err));
    const clmath_status status = make_coding(&learner, formula->levels, err);
    /* All ranks fail alike. One that can point at the line should be the first to say so. */
    if (status != CLMATH_OK && (learner.dataset->lacks_a_line || learner.dataset->rows == 0))
        CLMATH_TRY(communicator_meet(formula->communicator, err));
    CLMATH_TRY(status);
    *dataset = CLMATH_TAKE(learner.dataset);
    *coding = CLMATH_TAKE(learner.coding);
    return CLMATH_OK;
}

/* ---- New rows -------------------------------------------------------------------------------- */

/* A predictor of text is read as a group is, since these rows' levels may look like numbers. */
static enum field_role role_again(const struct variable *known) {
    return known->role == FIELD_PREDICTOR && known->form == FORM_TEXT ? FIELD_GROUP : known->role;
}

/* Whether only the likelihood needs it, and no prediction. */
static bool goes_with_response(const clmath_coding *coding, size_t variable) {
    const struct coded_datum *weights = coding_datum(coding, "weights");
    const bool is_weight = weights && weights->variable == variable;
    bool is_more = false;
    for (size_t i = 0; i < coding->data_count; i++)
        is_more |= coding->data[i].variable == variable && &coding->data[i] != weights;
    for (size_t p = 0; p < coding->predictor_count; p++)
        is_more |= coding->predictors[p].offset == variable;
    return variable == RESPONSE_VARIABLE || coding->variables[variable].role == FIELD_CENSORING ||
           (is_weight && !is_more);
}

static clmath_status find_fields(clmath_dataset *dataset, struct source *source,
                                 bool reads_response, clmath_error *err) {
    const clmath_coding *coding = dataset->coding;
    size_t *field_of;
    CLMATH_TRY(ALLOCATE_IN(&dataset->pool, dataset->fields, coding->variable_count, err));
    CLMATH_TRY(ALLOCATE_IN(&dataset->pool, field_of, coding->variable_count, err));
    dataset->field_of = field_of;
    for (size_t i = 0; i < coding->variable_count; i++) {
        const struct variable *known = &coding->variables[i];
        field_of[i] = NO_VARIABLE;
        if (!reads_response && goes_with_response(coding, i))
            continue;
        struct field *field = &dataset->fields[field_of[i] = dataset->field_count++];
        field->variable = (struct variable){
            known->name, role_again(known), { field_of[known->parts[0]], field_of[known->parts[1]] }
        };
        if (known->role == FIELD_PAIR)
            field->column = dataset->fields[field->variable.parts[0]].column;
        else
            CLMATH_TRY(source->find(source, known->name, &field->column, err));
    }
    return CLMATH_OK;
}

/* A file's levels have no type. Numbers in memory may be dates or percentages, and codes in memory
 * name their levels as text, whatever those were. */
static bool has_same_type(const struct field *field, const struct variable *known) {
    const enum number_form form = field->first.form;
    if (field->has_codes != (known->levels.count > 0))
        return false;
    if (!field->has_codes)
        return form == known->form ||
               (field->in_memory && form == FORM_PLAIN && known->form != FORM_LOGICAL);
    struct number spelt;
    number_parse(field->first.text.text, strlen(field->first.text.text), &spelt);
    return !field->in_memory || form == known->form || spelt.form == known->form;
}

static clmath_status follow(clmath_dataset *dataset, struct field *field,
                            const struct variable *known, clmath_error *err) {
    const enum field_use use = field_rules[known->role].use;
    if (known->role == FIELD_PAIR)
        return field_match_pairs(field, dataset->fields, known, &dataset->pool, err);
    if (known->role == FIELD_CENSORING)
        return CLMATH_OK;
    if (known->levels.count == 0 && response_take_logical(field, dataset->mark))
        return CLMATH_OK;
    if (!has_same_type(field, known))
        return clmath_fail(err, CLMATH_E_DATA,
                           "%s: '%s' is %s, but the model has %s in this column",
                           field_place(field, field->first.line).text, field->first.text.text,
                           number_form_names[field->first.form], number_form_names[known->form]);
    if (!field->has_codes)
        return CLMATH_OK;
    const char known_mark = known->form != FORM_TEXT ? '\0' : use == FOR_CLASS ? '.' : NO_NUMBERS;
    CLMATH_TRY(field_match(field, dataset->mark, known->levels, known_mark, &dataset->pool, err));
    if (use != FOR_GROUP)
        CLMATH_TRY(dataset_refuse_new(dataset, field, known->levels,
                                      "among the levels that the model has", err));
    if (use == FOR_CLASS)
        response_number_classes(field, dataset->coding->response);
    return CLMATH_OK;
}

clmath_status coder_apply(struct source *source, const clmath_coding *coding, unsigned flags,
                          clmath_dataset **out, clmath_error *err) {
    if (coding->variable_count == 0)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "labels alone cannot code new rows; that takes a coding that was saved");
    if (flags & ~CLMATH_NO_RESPONSE)
        return clmath_fail(err, CLMATH_E_INVALID, "the flags %#x are not all known", flags);
    CLMATH_CLEANUP(clmath_dataset_freep) clmath_dataset *dataset = NULL;
    CLMATH_TRY(ALLOCATE(dataset, 1, err));
    dataset->coding = coding;
    CLMATH_TRY(find_fields(dataset, source, !(flags & CLMATH_NO_RESPONSE), err));
    CLMATH_TRY(dataset_fill(dataset, source, err));
    for (size_t i = 0; i < coding->variable_count; i++)
        if (dataset->field_of[i] != NO_VARIABLE)
            CLMATH_TRY(follow(dataset, &dataset->fields[dataset->field_of[i]],
                              &coding->variables[i], err));
    *out = CLMATH_TAKE(dataset);
    return CLMATH_OK;
}
