/* A dataset's rows as temporary matrices on the daemon, for as long as a bind takes. A term of
 * few columns is written out in x, and any other is a factor: a code for each row, and the product
 * of its numbers. So nothing here grows with the rows times the levels.
 *
 * Terms of the same variables are stored as one, whichever predictors have them. It has each level
 * that any of those has, and a predictor's `order` picks its own columns. */
#include "client/common/check.h"
#include "client/common/handles.h"
#include "client/common/locale.h"
#include "client/fit/formula/coding_json.h"
#include "client/fit/formula/communicator.h"
#include "client/fit/formula/response.h"
#include "proto/wire.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

enum {
    /* Up to this many, the daemon reads a term's columns faster than it follows its codes. */
    MOST_DENSE_COLUMNS = 4,
    BLOCK_VALUES = 1 << 18,
    /* More matrices than this take several passes over the rows. */
    MOST_AT_ONCE = CLMATH_MAX_UPLOADS / 2,
};

struct staged {
    enum { HOLDS_X, HOLDS_FIELD, HOLDS_CODES, HOLDS_PRODUCT } holds;
    const struct field *field;
    const struct coded_term *term;
    clmath_dtype dtype;
    char name[48];
    clmath_upload *upload;
    bool is_committed;
    void *block; /* of the rows that have yet to be sent */
};

struct staging {
    clmath_dataset *dataset;
    clmath_client *client;
    struct pool pool;
    clmath_glm glm;
    struct coded_term *stored; /* the terms that are uploaded */
    size_t stored_count;
    size_t *stored_as; /* each term of the coding */
    size_t width;      /* of x */
    struct staged *matrices;
    size_t count;
    clmath_operand *of_variable; /* so that its uses share a matrix */
};

static void end_upload(struct staged *matrix) {
    free(CLMATH_TAKE(matrix->block));
    clmath_upload_free(CLMATH_TAKE(matrix->upload));
}

/* A matrix that a model uses cannot be evicted, but its name can pass to another, which can. If
 * that fails, the name still ends with the connection. */
static void staging_clear(struct staging *staging) {
    const clmath_array nothing = clmath_vector(NULL, 0);
    const clmath_put_opts *opts = CLMATH_OPTS(clmath_put_opts, .replace = true, .temporary = true);
    for (size_t i = 0; i < staging->count; i++) {
        struct staged *matrix = &staging->matrices[i];
        end_upload(matrix);
        if (matrix->is_committed &&
            clmath_matrix_put(staging->client, matrix->name, &nothing, opts, NULL) == CLMATH_OK)
            clmath_matrix_evict(staging->client, matrix->name, false, NULL);
    }
    pool_clear(&staging->pool);
}

/* ---- Which matrices there are ---------------------------------------------------------------- */

static clmath_operand stage(struct staging *staging, struct staged matrix) {
    staging->matrices[staging->count] = matrix;
    return clmath_resident(staging->matrices[staging->count++].name);
}

static clmath_dtype dtype_for_codes(size_t levels) {
    return levels <= UINT8_MAX ? CLMATH_U8 : levels <= UINT16_MAX ? CLMATH_U16 : CLMATH_I32;
}

static clmath_operand stage_variable(struct staging *staging, size_t variable) {
    const struct field *field = dataset_field(staging->dataset, variable);
    if (!field)
        return (clmath_operand){ 0 };
    const clmath_dtype dtype = rules_of(field)->use == FOR_GROUP
                                   ? dtype_for_codes(field->variable.levels.count)
                                   : CLMATH_F64;
    clmath_operand *operand = &staging->of_variable[variable];
    if (operand->kind == CLMATH_OPERAND_ABSENT)
        *operand = stage(staging, (struct staged){ HOLDS_FIELD, field, .dtype = dtype });
    return *operand;
}

static clmath_factor stage_factor(struct staging *staging, const struct coded_term *term) {
    size_t numbers = 0, number = NO_VARIABLE;
    for (const struct term_part *part = term->parts; part < term->parts + term->degree; part++)
        if (!dataset_field(staging->dataset, part->variable)->has_codes) {
            numbers++;
            number = part->variable;
        }
    const struct staged codes = { HOLDS_CODES, .term = term,
                                  .dtype = dtype_for_codes(term->width) };
    const struct staged product = { HOLDS_PRODUCT, .term = term, .dtype = CLMATH_F64 };
    const clmath_operand level = stage(staging, codes);
    return (clmath_factor){ level, (int64_t)term->width,
                            numbers > 1 ? stage(staging, product)
                                        : stage_variable(staging, number) };
}

static int by_size(const void *a, const void *b) {
    return (*(const size_t *)a > *(const size_t *)b) - (*(const size_t *)a < *(const size_t *)b);
}

static clmath_status number_variables(struct dictionary *sets, const struct coded_term *term,
                                      size_t *out, clmath_error *err) {
    size_t variables[FORMULA_MAX_DEGREE];
    for (size_t i = 0; i < term->degree; i++)
        variables[i] = term->parts[i].variable;
    qsort(variables, term->degree, sizeof *variables, by_size);
    return dictionary_add(sets, variables, term->degree * sizeof *variables, out, err);
}

static size_t place_of(const struct coded_term *term, size_t variable) {
    size_t place = 0;
    while (term->parts[place].variable != variable)
        place++;
    return place;
}

static void widen(struct coded_term *stored, const struct coded_term *term) {
    for (const struct term_part *part = term->parts; part < term->parts + term->degree; part++) {
        struct term_part *same = &stored->parts[place_of(stored, part->variable)];
        if (part->width > same->width) {
            stored->width = stored->width / same->width * part->width;
            *same = *part;
        }
    }
}

static clmath_status merge_terms(struct staging *staging, clmath_error *err) {
    const clmath_coding *coding = staging->dataset->coding;
    CLMATH_CLEANUP(dictionary_clear) struct dictionary sets = { 0 };
    CLMATH_TRY(ALLOCATE_IN(&staging->pool, staging->stored, coding->term_count, err));
    CLMATH_TRY(ALLOCATE_IN(&staging->pool, staging->stored_as, coding->term_count, err));
    for (size_t t = 0; t < coding->term_count; t++) {
        CLMATH_TRY(number_variables(&sets, &coding->terms[t], &staging->stored_as[t], err));
        if (sets.count > staging->stored_count)
            staging->stored[staging->stored_count++] = coding->terms[t];
        widen(&staging->stored[staging->stored_as[t]], &coding->terms[t]);
    }
    return CLMATH_OK;
}

/* Where a term's column lies among those of the stored one. Both count from 0. */
static size_t column_within(const struct coded_term *stored, const struct coded_term *term,
                            size_t column) {
    size_t within = 0;
    for (const struct term_part *part = term->parts; part < term->parts + term->degree; part++) {
        const size_t place = place_of(stored, part->variable);
        size_t step = column % part->width + part->skipped - stored->parts[place].skipped;
        for (size_t i = 0; i < place; i++)
            step *= stored->parts[i].width;
        within += step;
        column /= part->width;
    }
    return within;
}

/* The daemon counts the columns of x first, whereas coefficients keep the order of the terms. */
static clmath_status order_columns(struct staging *staging, size_t predictor, clmath_operand *out,
                                   clmath_error *err) {
    const clmath_coding *coding = staging->dataset->coding;
    CLMATH_CLEANUP(clmath_freep) size_t *starts = NULL;
    CLMATH_TRY(ALLOCATE(starts, staging->stored_count, err));
    size_t in_x = 0, all = staging->width, count = 0;
    for (size_t s = 0; s < staging->stored_count; s++) {
        size_t *next = staging->stored[s].width <= MOST_DENSE_COLUMNS ? &in_x : &all;
        starts[s] = *next;
        *next += staging->stored[s].width;
    }
    int32_t *order;
    CLMATH_TRY(ALLOCATE_IN(&staging->pool, order, coding->labels.columns.count, err));
    bool differs = false;
    for (size_t t = 0; t < coding->term_count; t++) {
        const struct coded_term *term = &coding->terms[t];
        const size_t s = staging->stored_as[t];
        for (size_t k = 0; term->predictor == predictor && k < term->width; k++) {
            const size_t column = starts[s] + column_within(&staging->stored[s], term, k);
            differs |= column != count;
            order[count++] = (int32_t)column + 1;
        }
    }
    if (differs || count < all)
        *out = clmath_inline(clmath_int_vector(order, (int64_t)count));
    return CLMATH_OK;
}

static clmath_status stage_terms(struct staging *staging, clmath_error *err) {
    clmath_glm *glm = &staging->glm;
    clmath_factor *factors;
    CLMATH_TRY(merge_terms(staging, err));
    CLMATH_TRY(ALLOCATE_IN(&staging->pool, factors, staging->stored_count, err));
    glm->factors = factors;
    for (size_t s = 0; s < staging->stored_count; s++)
        if (staging->stored[s].width <= MOST_DENSE_COLUMNS)
            staging->width += staging->stored[s].width;
        else
            factors[glm->factor_count++] = stage_factor(staging, &staging->stored[s]);
    if (staging->width > 0 || glm->factor_count == 0)
        glm->x = stage(staging, (struct staged){ HOLDS_X, .dtype = CLMATH_F64 });
    return CLMATH_OK;
}

static clmath_status stage_data(struct staging *staging, clmath_error *err) {
    const clmath_coding *coding = staging->dataset->coding;
    clmath_named_operand *data;
    CLMATH_TRY(ALLOCATE_IN(&staging->pool, data, coding->data_count, err));
    for (size_t i = 0; i < coding->data_count; i++) {
        const struct coded_datum *datum = &coding->data[i];
        data[i] =
            (clmath_named_operand){ datum->name, datum->variable == NO_VARIABLE
                                                     ? clmath_number(datum->number)
                                                     : stage_variable(staging, datum->variable) };
    }
    staging->glm.data = data;
    staging->glm.data_count = coding->data_count;
    return CLMATH_OK;
}

static clmath_status stage_groups(struct staging *staging, clmath_error *err) {
    const clmath_coding *coding = staging->dataset->coding;
    clmath_group *groups;
    const char **predictors;
    CLMATH_TRY(ALLOCATE_IN(&staging->pool, groups, coding->group_count, err));
    CLMATH_TRY(ALLOCATE_IN(&staging->pool, predictors, coding->group_count, err));
    for (size_t t = 0; t < coding->group_count; t++) {
        const struct coded_group group = coding->groups[t];
        groups[t].level = stage_variable(staging, group.level);
        groups[t].levels =
            (int64_t)dataset_field(staging->dataset, group.level)->variable.levels.count;
        groups[t].z = stage_variable(staging, group.z);
        predictors[t] = coding->predictors[group.predictor].parameter;
    }
    staging->glm.groups = groups;
    staging->glm.group_count = coding->group_count;
    staging->glm.group_predictors = predictors;
    return CLMATH_OK;
}

static clmath_status stage_model(struct staging *staging, clmath_error *err) {
    const clmath_coding *coding = staging->dataset->coding;
    clmath_glm_predictor *predictors;
    CLMATH_TRY(ALLOCATE_IN(&staging->pool, predictors, coding->predictor_count, err));
    CLMATH_TRY(ALLOCATE_IN(&staging->pool, staging->of_variable, coding->variable_count, err));
    CLMATH_TRY(ALLOCATE_IN(&staging->pool, staging->matrices,
                           1 + coding->variable_count + 2 * coding->term_count, err));
    clmath_glm *glm = &staging->glm;
    *glm = (clmath_glm){ sizeof *glm,
                         coding->family,
                         .definition = coding->labels.definition,
                         .with_sigma = coding->with_sigma,
                         .predictors = predictors + 1,
                         .predictor_count = coding->predictor_count - 1 };
    glm->y = stage_variable(staging, RESPONSE_VARIABLE);
    CLMATH_TRY(stage_data(staging, err));
    for (size_t p = 0; p < coding->predictor_count; p++) {
        const struct coded_predictor *coded = &coding->predictors[p];
        predictors[p] = (clmath_glm_predictor){ coded->parameter,
                                                .offset = stage_variable(staging, coded->offset),
                                                .no_intercept = !coded->has_intercept };
    }
    CLMATH_TRY(stage_groups(staging, err));
    CLMATH_TRY(stage_terms(staging, err));
    for (size_t p = 0; p < coding->predictor_count; p++)
        CLMATH_TRY(order_columns(staging, p, &predictors[p].order, err));
    glm->offset = predictors->offset;
    glm->order = predictors->order;
    return CLMATH_OK;
}

/* ---- Uploading them -------------------------------------------------------------------------- */

static clmath_array shape_of(const struct staging *staging, const struct staged *matrix,
                             int64_t rows) {
    clmath_array array =
        matrix->holds == HOLDS_X
            ? clmath_matrix(matrix->block, rows, (int64_t)staging->width, CLMATH_ROW_MAJOR)
            : clmath_vector(matrix->block, rows);
    array.dtype = matrix->dtype;
    return array;
}

/* All of a user's programs share one space of names, so these are random. */
static clmath_status begin(struct staging *staging, struct staged *matrix, int64_t block_rows,
                           clmath_error *err) {
    uint64_t random;
    if (getentropy(&random, sizeof random) != 0)
        return clmath_fail(err, CLMATH_E_DENIED, "cannot get random bytes: %s", strerror(errno));
    snprintf(matrix->name, sizeof matrix->name, "formula-%016" PRIx64, random);
    const size_t width = matrix->holds == HOLDS_X ? MAX(staging->width, 1) : 1;
    matrix->block = calloc((size_t)block_rows * width, sizeof(double));
    CLMATH_TRY(ALLOCATED(matrix->block, err));
    const clmath_array type = shape_of(staging, matrix, staging->dataset->rows);
    return clmath_upload_begin(staging->client, matrix->name, &type,
                               CLMATH_OPTS(clmath_put_opts, .temporary = true), &matrix->upload,
                               err);
}

static void set_value(const struct staged *matrix, size_t at, double value) {
    if (matrix->dtype == CLMATH_U8)
        ((uint8_t *)matrix->block)[at] = (uint8_t)value;
    else if (matrix->dtype == CLMATH_U16)
        ((uint16_t *)matrix->block)[at] = (uint16_t)value;
    else if (matrix->dtype == CLMATH_I32)
        ((int32_t *)matrix->block)[at] = (int32_t)value;
    else
        ((double *)matrix->block)[at] = value;
}

static void set_row(const struct staging *staging, const struct staged *matrix, size_t at,
                    const double *row) {
    const clmath_dataset *dataset = staging->dataset;
    switch (matrix->holds) {
    case HOLDS_X:
        dataset_write_out(dataset, staging->stored, staging->stored_count, MOST_DENSE_COLUMNS, row,
                          (double *)matrix->block + at * staging->width);
        break;
    case HOLDS_FIELD:
        set_value(matrix, at, dataset_value(dataset, matrix->field, row));
        break;
    case HOLDS_CODES:
        set_value(matrix, at, (double)dataset_entry(dataset, matrix->term, row).column);
        break;
    case HOLDS_PRODUCT:
        set_value(matrix, at, dataset_entry(dataset, matrix->term, row).value);
        break;
    }
}

/* Sends as many matrices as may be under way at once. The last of all is x. */
static clmath_status upload_pass(struct staging *staging, int64_t pass, int64_t passes,
                                 const clmath_dataset_opts *opts, clmath_error *err) {
    clmath_dataset *dataset = staging->dataset;
    struct staged *const matrices = staging->matrices + pass * MOST_AT_ONCE;
    const size_t count = MIN(staging->count - (size_t)pass * MOST_AT_ONCE, MOST_AT_ONCE);
    const size_t width = count + (matrices[count - 1].holds == HOLDS_X ? staging->width : 0);
    const int64_t block_rows = (int64_t)MAX(BLOCK_VALUES / width, 1);
    for (size_t m = 0; m < count; m++)
        CLMATH_TRY(begin(staging, &matrices[m], block_rows, err));

    double next_word = 0;
    for (struct cursor cursor = { 0 }; cursor.next < dataset->rows;) {
        const int64_t rows = MIN(block_rows, dataset->rows - cursor.next);
        for (size_t i = 0; i < (size_t)rows; i++) {
            CLMATH_TRY(dataset_advance(dataset, &cursor, err));
            for (size_t m = 0; m < count; m++)
                set_row(staging, &matrices[m], i, cursor.row);
        }
        for (size_t m = 0; m < count; m++) {
            const clmath_array array = shape_of(staging, &matrices[m], rows);
            CLMATH_TRY(clmath_upload_append(matrices[m].upload, &array, err));
        }
        CLMATH_TRY(communicator_keep_up(opts->communicator, &next_word, err));
        if (opts->progress)
            opts->progress((pass * dataset->rows + cursor.next) / passes, dataset->rows,
                           opts->context);
    }

    for (size_t m = 0; m < count; m++) {
        CLMATH_TRY(clmath_upload_commit(matrices[m].upload, err));
        matrices[m].is_committed = true;
        end_upload(&matrices[m]);
    }
    return CLMATH_OK;
}

static clmath_status upload(struct staging *staging, const clmath_dataset_opts *opts,
                            clmath_error *err) {
    CLMATH_TRY(stage_model(staging, err));
    const int64_t passes = ((int64_t)staging->count + MOST_AT_ONCE - 1) / MOST_AT_ONCE;
    for (int64_t pass = 0; pass < passes; pass++)
        CLMATH_TRY(upload_pass(staging, pass, passes, opts, err));
    return CLMATH_OK;
}

/* ---- Values that the daemon refuses ---------------------------------------------------------- */

static const char *unit_of(const clmath_dataset *dataset) {
    return dataset->held ? "row" : "line";
}

/* Only a product of a term's numbers can fail to be finite. */
static clmath_status check_products(clmath_dataset *dataset, clmath_error *err) {
    const clmath_coding *coding = dataset->coding;
    for (struct cursor cursor = { 0 }; cursor.next < dataset->rows;) {
        CLMATH_TRY(dataset_advance(dataset, &cursor, err));
        const char *const *names = coding->labels.columns.items;
        for (size_t t = 0; t < coding->term_count; names += coding->terms[t++].width) {
            const struct entry entry = dataset_entry(dataset, &coding->terms[t], cursor.row);
            if (!isfinite(entry.value))
                return clmath_fail(err, CLMATH_E_DATA, "%s %.0f: %s is %g, but must be finite",
                                   unit_of(dataset), cursor.row[dataset->field_count],
                                   text_excerpt(names[entry.column - 1]).text, entry.value);
        }
    }
    return CLMATH_OK;
}

/* Only the daemon knows a family's rules. It says "y is 2 in row 7, but must be 0 or 1", whereas
 * the user knows a value by its line and column. Any other message stands. */
static clmath_status locate_refusal(clmath_dataset *dataset, clmath_error *err) {
    static const char in_row[] = " in row ";
    const clmath_coding *coding = dataset->coding;
    clmath_error refusal = *err;
    char *const place = strstr(refusal.message, in_row), *rest = NULL;
    struct cursor cursor = { place ? strtoll(place + strlen(in_row), &rest, 10) - 1 : -1 };
    if (cursor.next < 0 || cursor.next >= dataset->rows)
        return CLMATH_E_DATA;
    *place = '\0';
    char *value = refusal.message;
    const char *operand = strsep(&value, " ");
    const struct coded_datum *datum = coding_datum(coding, operand);
    const bool is_y = strcmp(operand, "y") == 0;
    if (!datum && !is_y)
        CLMATH_TRY(check_products(dataset, err));
    CLMATH_TRY(dataset_advance(dataset, &cursor, err));
    const int64_t line = (int64_t)cursor.row[dataset->field_count];
    const struct field *field = dataset_field(dataset, datum  ? datum->variable
                                                       : is_y ? RESPONSE_VARIABLE
                                                              : NO_VARIABLE);
    if (field && value)
        return clmath_fail(err, CLMATH_E_DATA, "%s: for %s, the value %s%s",
                           field_place(field, line).text, family_words(coding->family), value,
                           rest);
    return clmath_fail(err, CLMATH_E_DATA, "%s %" PRId64 ": %s %s%s", unit_of(dataset), line,
                       operand, value ? value : "", rest);
}

clmath_status clmath_dataset_bind(clmath_dataset *dataset, clmath_client *client,
                                  const clmath_dataset_opts *opts, clmath_model **out,
                                  clmath_error *err) {
    IN_PLAIN_LOCALE;
    CLMATH_TRY(clmath_check_given(dataset, "the dataset", err));
    const clmath_coding *coding = dataset->coding;
    clmath_dataset_opts own;
    clmath_bind_opts bind;
    CLMATH_TRY(CLMATH_COPY_SIZED(opts, &own, err));
    CLMATH_TRY(CLMATH_COPY_SIZED(own.bind, &bind, err));
    if (!dataset_field(dataset, RESPONSE_VARIABLE))
        return clmath_fail(err, CLMATH_E_INVALID, "rows without their response cannot be bound");
    CLMATH_CLEANUP(clmath_freep) char *note = NULL;
    if (bind.name)
        CLMATH_TRY(labels_to_json(&coding->labels, &note, err));
    if (note && strlen(note) > CLMATH_MAX_NOTE_BYTES)
        return clmath_fail(
            err, CLMATH_E_LIMIT,
            "the levels' names take more than the %d MiB that a named model can keep; "
            "give the groups and factors shorter ids",
            CLMATH_MAX_NOTE_BYTES >> 20);
    bind.size = sizeof bind;
    bind.note = note;
    bind.no_intercept = !coding->predictors->has_intercept;
    bind.classes =
        response_has_classes(coding->response) ? (int64_t)coding->labels.classes.count : 0;

    CLMATH_CLEANUP(staging_clear) struct staging staging = { dataset, client };
    CLMATH_CLEANUP(clmath_glm_unbindp) clmath_model *model = NULL;
    CLMATH_TRY(upload(&staging, &own, err));
    const clmath_status status = clmath_glm_bind(client, &staging.glm, &bind, &model, err);
    CLMATH_TRY(status == CLMATH_E_DATA && err ? locate_refusal(dataset, err) : status);
    CLMATH_TRY(communicator_meet(own.communicator, err));
    *out = CLMATH_TAKE(model);
    return CLMATH_OK;
}
