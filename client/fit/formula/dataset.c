#include "client/fit/formula/dataset.h"

#include "client/common/check.h"
#include "client/fit/formula/communicator.h"

#include <stdio.h>
#include <string.h>

void clmath_dataset_free(clmath_dataset *dataset) {
    if (!dataset)
        return;
    for (size_t i = 0; i < dataset->field_count; i++)
        field_clear(&dataset->fields[i]);
    pool_clear(&dataset->pool);
    free(dataset);
}

/* ---- What the ranks agree on ----------------------------------------------------------------- */

static clmath_status check_names(const clmath_dataset *dataset, clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    for (size_t i = 0; stream && i < dataset->field_count; i++) {
        const struct field *field = &dataset->fields[i];
        fprintf(stream, "%s%s", i ? "," : "", field->variable.name);
        for (size_t level = 0; level < field->order.count; level++)
            fprintf(stream, ",%s[%s]%s", field->variable.name,
                    (const char *)dictionary_key(&field->order, level),
                    field->is_ordered ? "<" : "");
    }
    if (!stream || fclose(stream) != 0)
        return out_of_memory(err);
    return communicator_check_same(dataset->communicator, "the columns that it uses", text, err);
}

/* The first cell on the first rank that has rows does for all what a file's first cell does. */
static clmath_status agree_on_form(const clmath_communicator *ranks, struct field *field,
                                   clmath_error *err) {
    clmath_offer heard;
    CLMATH_TRY(communicator_broadcast(ranks, field->first.line ? &field->first : NULL,
                                      sizeof field->first, &heard, err));
    const struct first_cell *theirs = heard.data;
    if (!field->first.line)
        return field_start(field, (struct first_cell){ NO_LINE, theirs->form, theirs->text }, err);
    if (field->first.form == theirs->form)
        return CLMATH_OK;
    clmath_describe(err, CLMATH_E_DATA, "%s: '%s' is %s, unlike '%s' on rank %d",
                    field_place(field, field->first.line).text, field->first.text.text,
                    number_form_names[field->first.form], theirs->text.text, heard.rank);
    return field_advise(field, err);
}

/* A code means something else on each rank, so a value travels as its text, and a pair as its
 * parts do. */
static void write_value(const struct field *fields, size_t index, size_t code, FILE *stream) {
    const struct field *field = &fields[index];
    const void *key = dictionary_key(&field->values, code);
    if (field->variable.role != FIELD_PAIR)
        fwrite(key, 1, strlen(key) + 1, stream);
    for (int i = 0; field->variable.role == FIELD_PAIR && i < 2; i++)
        write_value(fields, field->variable.parts[i], (size_t)((const double *)key)[i], stream);
}

static clmath_status read_value(struct field *fields, size_t index, const char **at, size_t *code,
                                clmath_error *err) {
    struct field *field = &fields[index];
    if (field->variable.role != FIELD_PAIR) {
        const char *text = *at;
        *at += strlen(text) + 1;
        return dictionary_add(&field->values, text, (size_t)(*at - text), code, err);
    }
    double pair[2];
    for (int i = 0; i < 2; i++) {
        CLMATH_TRY(read_value(fields, field->variable.parts[i], at, code, err));
        pair[i] = (double)*code;
    }
    return dictionary_add(&field->values, pair, sizeof pair, code, err);
}

/* A rank tells only what those before it have not, so every value travels once. */
static clmath_status agree_on_values(clmath_dataset *dataset, size_t index, clmath_error *err) {
    const clmath_communicator *ranks = dataset->communicator;
    const size_t own = dataset->fields[index].values.count;
    CLMATH_CLEANUP(clmath_freep) bool *is_told = NULL;
    CLMATH_TRY(ALLOCATE(is_told, own + 1, err));
    for (int speaker = 0; speaker < ranks->rank_count; speaker++) {
        CLMATH_CLEANUP(clmath_freep) char *news = NULL;
        size_t size = 0, code;
        FILE *stream = open_memstream(&news, &size);
        for (code = 0; stream && ranks->rank == speaker && code < own; code++)
            if (!is_told[code])
                write_value(dataset->fields, index, code, stream);
        if (!stream || fclose(stream) != 0)
            return out_of_memory(err);
        clmath_offer heard;
        CLMATH_TRY(communicator_hear(ranks, speaker, news, size, &heard, err));
        for (const char *at = heard.data; at < (const char *)heard.data + heard.bytes;) {
            CLMATH_TRY(read_value(dataset->fields, index, &at, &code, err));
            is_told[MIN(code, own)] = true;
        }
    }
    return CLMATH_OK;
}

static clmath_status agree(clmath_dataset *dataset, clmath_error *err) {
    CLMATH_TRY(communicator_meet(dataset->communicator, err));
    CLMATH_TRY(check_names(dataset, err));
    CLMATH_TRY(communicator_reduce(dataset->communicator, REDUCE_SUM, &dataset->all_rows, err));
    for (size_t i = 0; dataset->all_rows > 0 && i < dataset->field_count; i++) {
        CLMATH_TRY(agree_on_form(dataset->communicator, &dataset->fields[i], err));
        if (dataset->fields[i].has_codes)
            CLMATH_TRY(agree_on_values(dataset, i, err));
    }
    return CLMATH_OK;
}

clmath_status dataset_fill(clmath_dataset *dataset, struct source *source, clmath_error *err) {
    CLMATH_TRY(source->read(source, dataset, err));
    dataset->all_rows = dataset->rows;
    if (dataset->communicator)
        CLMATH_TRY(agree(dataset, err));
    for (struct field *field = dataset->fields; field < dataset->fields + dataset->field_count;
         field++)
        CLMATH_TRY(ALLOCATE_IN(&dataset->pool, field->of_code, field->values.count, err));
    return source->settle(source, dataset, err);
}

/* ---- The rows -------------------------------------------------------------------------------- */

clmath_status dataset_advance(clmath_dataset *dataset, struct cursor *cursor, clmath_error *err) {
    const size_t width = dataset->field_count + 1;
    if (dataset->held) {
        cursor->row = dataset->held + (size_t)cursor->next * width;
    } else if (cursor->left-- > 0) {
        cursor->row += width;
    } else {
        clmath_array block;
        CLMATH_TRY(dataset->spool.read(dataset->spool.context, cursor->next, &block, err));
        *cursor = (struct cursor){ cursor->next, block.data, block.shape[0] - 1 };
    }
    cursor->next++;
    return CLMATH_OK;
}

clmath_status dataset_find_line(clmath_dataset *dataset, const struct field *field, size_t code,
                                int64_t *out, clmath_error *err) {
    *out = NO_LINE;
    for (struct cursor cursor = { 0 }; *out == NO_LINE && cursor.next < dataset->rows;) {
        CLMATH_TRY(dataset_advance(dataset, &cursor, err));
        if (cursor.row[field - dataset->fields] == (double)code)
            *out = (int64_t)cursor.row[dataset->field_count];
    }
    dataset->lacks_a_line |= *out == NO_LINE;
    return CLMATH_OK;
}

clmath_status dataset_refuse_new(clmath_dataset *dataset, const struct field *field,
                                 clmath_names known, const char *where, clmath_error *err) {
    if (field->variable.levels.count == known.count)
        return CLMATH_OK;
    size_t code = 0;
    while (field->of_code[code] <= (double)known.count)
        code++;
    struct text_nearest nearest = { .wanted = dictionary_key(&field->values, code) };
    for (size_t i = 0; i < known.count; i++)
        text_nearest_offer(&nearest, known.items[i]);
    int64_t line;
    CLMATH_TRY(dataset_find_line(dataset, field, code, &line, err));
    return clmath_fail(err, CLMATH_E_DATA, "%s: '%s' is not %s; the nearest is '%s'",
                       field_place(field, line).text, text_excerpt(nearest.wanted).text, where,
                       nearest.name.text);
}

struct entry dataset_entry(const clmath_dataset *dataset, const struct coded_term *term,
                           const double *row) {
    struct entry entry = { 1, 1 };
    size_t stride = 1;
    for (const struct term_part *part = term->parts; part < term->parts + term->degree; part++) {
        const size_t index = dataset->field_of[part->variable];
        const double value = field_value(&dataset->fields[index], row[index]);
        if (!dataset->fields[index].has_codes)
            entry.value *= value;
        else if ((size_t)value > part->skipped)
            entry.column += stride * ((size_t)value - 1 - part->skipped);
        else
            return (struct entry){ 0 };
        stride *= part->width;
    }
    return entry;
}

void dataset_write_out(const clmath_dataset *dataset, const struct coded_term *terms, size_t count,
                       size_t widest, const double *row, double *x) {
    for (const struct coded_term *term = terms; term < terms + count; term++) {
        if (term->width > widest)
            continue;
        const struct entry entry = dataset_entry(dataset, term, row);
        for (size_t column = 1; column <= term->width; column++)
            *x++ = column == entry.column ? entry.value : 0;
    }
}

int64_t clmath_dataset_rows(const clmath_dataset *dataset) {
    return dataset->rows;
}

clmath_names clmath_dataset_new_levels(const clmath_dataset *dataset, size_t term) {
    if (term >= dataset->coding->group_count)
        return (clmath_names){ 0 };
    const size_t known = dataset->coding->labels.terms[term].levels.count;
    const clmath_names all =
        dataset_field(dataset, dataset->coding->groups[term].level)->variable.levels;
    return (clmath_names){ all.items + known, all.count - known };
}

/* Only a datum has a name. */
static struct coded_datum find_operand(const clmath_coding *coding, clmath_values what,
                                       size_t term) {
    const struct coded_datum *datum = NULL;
    size_t variable = what == CLMATH_VALUES_Y ? RESPONSE_VARIABLE : NO_VARIABLE;
    if (what == CLMATH_VALUES_TRIALS || what == CLMATH_VALUES_WEIGHTS)
        datum = coding_datum(coding, what == CLMATH_VALUES_TRIALS ? "trials" : "weights");
    else if (what == CLMATH_VALUES_OFFSET && term < coding->predictor_count)
        variable = coding->predictors[term].offset;
    else if ((what == CLMATH_VALUES_LEVEL || what == CLMATH_VALUES_Z) && term < coding->group_count)
        variable = what == CLMATH_VALUES_Z ? coding->groups[term].z : coding->groups[term].level;
    return datum ? *datum : (struct coded_datum){ .variable = variable };
}

clmath_status clmath_dataset_values(clmath_dataset *dataset, clmath_values what, size_t term,
                                    int64_t first, int64_t count, double *out, clmath_error *err) {
    const clmath_coding *coding = dataset->coding;
    const struct coded_datum operand = find_operand(coding, what, term);
    const struct field *field = dataset_field(dataset, operand.variable);
    const bool is_number = operand.name && operand.variable == NO_VARIABLE;
    if (!field && !is_number && what != CLMATH_VALUES_X)
        return clmath_fail(err, CLMATH_E_NOT_FOUND, "the dataset has no such operand");
    CLMATH_TRY(clmath_check_range(first, count, dataset->rows, err));
    for (struct cursor cursor = { first }; cursor.next < first + count;) {
        CLMATH_TRY(dataset_advance(dataset, &cursor, err));
        if (what == CLMATH_VALUES_X)
            dataset_write_out(dataset, coding->terms, coding->term_count, SIZE_MAX, cursor.row,
                              out);
        else
            *out = field ? dataset_value(dataset, field, cursor.row) : operand.number;
        out += what == CLMATH_VALUES_X ? coding->labels.columns.count : 1;
    }
    return CLMATH_OK;
}
