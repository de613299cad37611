#include "client/cli/csv_source.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

enum { ROWS_BETWEEN_LOOKS = 1024 };

static struct csv_source *csv_of(struct source *source) {
    return CONTAINER_OF(source, struct csv_source, source);
}

static clmath_status find(struct source *source, const char *name, size_t *column,
                          clmath_error *err) {
    return sheet_find(&csv_of(source)->sheet, name, column, err);
}

/* A column that only the dot has reached may lack a name, or share it. */
static clmath_status name_of(struct source *source, size_t column, const char **out,
                             clmath_error *err) {
    const struct sheet *sheet = &csv_of(source)->sheet;
    *out = sheet_name(sheet, column, csv_of(source)->name);
    const struct sheet_place place = sheet_place_at(sheet->top_line, column, *out);
    if (!**out)
        return clmath_fail(err, CLMATH_E_DATA, "%s: '.' takes in this column, which has no name",
                           place.text);
    if (!text_is_utf8(*out))
        return clmath_fail(err, CLMATH_E_DATA, "%s: the name is not UTF-8 text; " ENCODING_ADVICE,
                           place.text);
    return sheet_find(sheet, *out, &column, err);
}

/* ---- Cells ----------------------------------------------------------------------------------- */

static enum cell_use use_of(const struct field *field) {
    const struct field_rules *rules = rules_of(field);
    if (field_has_censoring_words(field))
        return CELL_LEVEL;
    const bool has_numbers = rules->use == FOR_OPERAND || (!rules->may_mix && field->first.form);
    return has_numbers ? CELL_NUMBER : rules->is_declared ? CELL_DECLARED_LEVEL : CELL_LEVEL;
}

/* TRUE and FALSE are words like any other in a response. Bounds may start with Inf. */
static enum number_form form_of(const struct field *field, struct cells *cells,
                                const struct record *row, size_t index) {
    if (field->variable.role == FIELD_BOUND)
        return FORM_PLAIN;
    const enum number_form form =
        rules_of(field)->may_mix ? FORM_TEXT : cells_peek(cells, row, index);
    return form == FORM_LOGICAL && rules_of(field)->use == FOR_CLASS ? FORM_TEXT : form;
}

/* factor() helps unless the cell would be missing even there. */
static clmath_status advise_on_cell(const struct field *field, struct cells *cells,
                                    const struct record *row, size_t index, clmath_error *err) {
    cells->columns[index].use = CELL_DECLARED_LEVEL;
    const bool is_spoilt_slope = field->variable.role == FIELD_SLOPE && field->first.form;
    return cells_is_missing(cells, row, index) || is_spoilt_slope ? CLMATH_E_DATA
                                                                  : field_advise(field, err);
}

/* It blames the text, whether that came first or the number did. */
static clmath_status refuse_mixture(const struct field *field, const struct record *row,
                                    clmath_error *err) {
    const struct text_excerpt texts[] = { field->first.text,
                                          text_excerpt(record_cell(row, field->column)) };
    const int64_t lines[] = { field->first.line, record_cell_line(row, field->column) };
    const bool text = field->first.form, number = !text;
    clmath_describe(err, CLMATH_E_DATA, "%s: '%s' is not a number, unlike '%s' on line %" PRId64,
                    field_place(field, lines[text]).text, texts[text].text, texts[number].text,
                    lines[number]);
    return field_advise(field, err);
}

static clmath_status read_level(struct field *field, struct cells *cells, const struct record *row,
                                double *values, size_t index, clmath_error *err) {
    const char *cell = record_cell(row, field->column);
    const size_t known = field->values.count;
    CLMATH_TRY(field_encode(field, row->line, cell, record_cell_length(row, field->column) + 1,
                            &values[index], err));
    const bool is_new = field->values.count > known;
    /* NA may have been a level before, in quotes. */
    if ((is_new || *cell == 'N') && cells_is_missing(cells, row, index)) {
        cells_refuse(cells, row, index, err);
        return advise_on_cell(field, cells, row, index, err);
    }
    if (is_new && !text_is_utf8(cell))
        return clmath_fail(err, CLMATH_E_DATA, "%s: '%s' is not UTF-8 text; " ENCODING_ADVICE,
                           field_place(field, record_cell_line(row, field->column)).text,
                           text_excerpt(cell).text);
    /* Classes that are numbers are looked at in every row, for the totals. */
    if ((is_new || field->first.form) && !form_of(field, cells, row, index) != !field->first.form)
        return refuse_mixture(field, row, err);
    return CLMATH_OK;
}

static clmath_status read_censoring(const struct field *field, struct cells *cells,
                                    const struct record *row, size_t index, double *out,
                                    clmath_error *err) {
    if (cells_is_missing(cells, row, index))
        return cells_refuse(cells, row, index, err);
    if (field_has_censoring_words(field) || cells_number(cells, row, index, out, NULL) != CLMATH_OK)
        *out = NAN;
    return field_check_censoring(field, record_cell_line(row, field->column),
                                 record_cell(row, field->column), out, err);
}

static clmath_status read_cell(struct field *field, struct cells *cells, const struct record *row,
                               double *values, size_t index, clmath_error *err) {
    if (!field->first.line) {
        const struct first_cell first = { record_cell_line(row, field->column),
                                          form_of(field, cells, row, index),
                                          text_excerpt(record_cell(row, field->column)) };
        CLMATH_TRY(field_start(field, first, err));
        cells->columns[index].use = use_of(field);
    }
    if (field->variable.role == FIELD_CENSORING)
        return read_censoring(field, cells, row, index, &values[index], err);
    if (!field_takes_text(field))
        return cells_number(cells, row, index, &values[index], err) == CLMATH_OK
                   ? CLMATH_OK
                   : advise_on_cell(field, cells, row, index, err);
    return field->variable.role == FIELD_PAIR
               ? field_encode_pair(field, row->line, values, &values[index], err)
               : read_level(field, cells, row, values, index, err);
}

static clmath_status read_spool(void *grid, int64_t first, clmath_array *out, clmath_error *err) {
    return grid_block(grid, first, out, err);
}

static clmath_status read_rows(struct source *source, clmath_dataset *dataset, clmath_error *err) {
    struct csv_source *csv = csv_of(source);
    struct cells *cells = &csv->cells;
    const size_t count = dataset->field_count;
    CLMATH_CLEANUP(clmath_freep) double *values = NULL;
    CLMATH_TRY(ALLOCATE(values, count + 1, err));
    CLMATH_TRY(cells_open(cells, &csv->sheet, count, err));
    for (size_t i = 0; i < count; i++)
        cells->columns[i] =
            (struct cells_column){ dataset->fields[i].column, use_of(&dataset->fields[i]),
                                   dataset->fields[i].variable.role == FIELD_BOUND };
    CLMATH_TRY(grid_spool(csv->spool, count + 1, err));
    csv->spool->is_checked = true;
    dataset->spool = (struct spool){ read_spool, csv->spool };
    for (double next_word = 0;;) {
        const struct record *row;
        CLMATH_TRY(cells_next(cells, &row, err));
        if (!row)
            return grid_start(csv->spool, &(clmath_array){ 0 }, err);
        for (size_t i = 0; i < count; i++)
            CLMATH_TRY(read_cell(&dataset->fields[i], cells, row, values, i, err));
        if (dataset->communicator)
            csv->digest = XXH3_64bits_withSeed(values, count * sizeof *values, csv->digest);
        if (cells->kept % ROWS_BETWEEN_LOOKS == 0)
            CLMATH_TRY(communicator_keep_up(dataset->communicator, &next_word, err));
        if ((cells->kept - 1) % csv->share.count != csv->share.place)
            continue;
        dataset->rows++;
        values[count] = (double)row->line;
        CLMATH_TRY(grid_add_row(csv->spool, values, err));
    }
}

/* ---- Several ranks --------------------------------------------------------------------------- */

/* Ranks that name the same file share out its rows. One path on several machines may be several
 * files, so its size and both its ends count too. Reading it will tell if it cannot be opened. */
static clmath_status share_file(struct csv_source *csv, const char *path,
                                const clmath_communicator *ranks, clmath_error *err) {
    struct stat facts;
    const bool exists = stat(path, &facts) == 0;
    if (strcmp(path, "-") == 0 || (exists && !S_ISREG(facts.st_mode) && !S_ISDIR(facts.st_mode)))
        return clmath_fail(err, CLMATH_E_INVALID,
                           "several ranks cannot share it: --data has to be a file");
    CLMATH_CLEANUP(clmath_freep) char *real = exists ? realpath(path, NULL) : NULL;
    CLMATH_CLEANUP(clmath_closep) const int fd = open(path, O_RDONLY | O_CLOEXEC);
    char end[1 << 16];
    csv->digest = real ? (uint64_t)facts.st_size : 0;
    for (int is_last = 0; real && is_last <= 1; is_last++) {
        const off_t offset = is_last ? MAX(facts.st_size - (off_t)sizeof end, 0) : 0;
        const ssize_t bytes = pread(fd, end, sizeof end, offset);
        csv->digest = XXH3_64bits_withSeed(end, (size_t)MAX(bytes, 0), csv->digest);
    }
    const uint64_t identity[] = { real ? XXH3_64bits(real, strlen(real)) : 0, csv->digest };
    return communicator_find_alike(ranks, identity, sizeof identity, &csv->share, err);
}

/* Each row has to count once. */
static clmath_status check_shares(const struct csv_source *csv, const clmath_dataset *dataset,
                                  clmath_error *err) {
    struct share copies, sharers;
    const uint64_t key[] = { csv->digest, (uint64_t)csv->share.first };
    CLMATH_TRY(communicator_find_alike(dataset->communicator, key, sizeof *key, &copies, err));
    CLMATH_TRY(communicator_find_alike(dataset->communicator, key, sizeof key, &sharers, err));
    if (sharers.first != csv->share.first)
        return clmath_fail(err, CLMATH_E_DATA,
                           "rank %d reads other rows under this name; ranks that share a file need "
                           "the same contents, and the same options for reading them",
                           csv->share.first);
    if (copies.first != csv->share.first && dataset->rows > 0)
        return clmath_fail(err, CLMATH_E_DATA,
                           "it is a copy of rank %d's file, whose rows would count twice; give all "
                           "ranks one path, or each a part of its own",
                           copies.first);
    return CLMATH_OK;
}

/* Ranks that share a file have all dropped the same rows, which count once. */
static clmath_status count_rows(struct csv_source *csv, const clmath_dataset *dataset,
                                clmath_error *err) {
    struct cells *cells = &csv->cells;
    cells->kept = dataset->all_rows;
    cells->dropped *= csv->share.place == 0;
    CLMATH_TRY(communicator_reduce(dataset->communicator, REDUCE_SUM, &cells->dropped, err));
    for (size_t i = 0; cells->dropped > 0 && i < cells->count; i++) {
        cells->columns[i].missing *= csv->share.place == 0;
        CLMATH_TRY(communicator_reduce(dataset->communicator, REDUCE_SUM,
                                       &cells->columns[i].missing, err));
    }
    return cells->kept + cells->dropped > 0
               ? CLMATH_OK
               : clmath_fail(err, CLMATH_E_DATA, "no rank has any rows");
}

/* As in one file, numbers cannot have both marks: one of them may well separate thousands. Where
 * none has a mark, the first rank's separator decides. */
static clmath_status agree_on_mark(struct cells *cells, const clmath_communicator *ranks,
                                   clmath_error *err) {
    clmath_offer heard;
    char *separator = &cells->sheet->dialect.separator;
    CLMATH_TRY(communicator_hear(ranks, 0, separator, 1, &heard, err));
    *separator = *(const char *)heard.data;
    CLMATH_TRY(communicator_broadcast(ranks, cells->mark ? &cells->mark : NULL, 1, &heard, err));
    const char mark = heard.data ? *(const char *)heard.data : '\0';
    if (cells->mark && cells->mark != mark)
        return clmath_fail(
            err, CLMATH_E_DATA,
            "its numbers have '%c' where those of rank %d have '%c'; use one decimal "
            "mark, or give --thousands",
            cells->mark, heard.rank, mark);
    cells->mark = mark;
    return CLMATH_OK;
}

/* ---- The whole ------------------------------------------------------------------------------- */

/* The decimal mark of levels that are all numbers, where it is beyond doubt; else NUL. If all are
 * like 1.250, they have the same order whatever the mark means. */
static char mark_of(const struct dictionary *values) {
    char mark = '\0';
    size_t doubtful = 0, marked = 0;
    for (size_t code = 0; code < values->count; code++) {
        const char *text = dictionary_key(values, code);
        struct number number;
        if (number_parse(text, strlen(text), &number) != NUMBER_OK ||
            (mark && number.mark && number.mark != mark))
            return '\0';
        mark = number.mark ? number.mark : mark;
        marked += number.mark != '\0';
        doubtful += number.may_be_grouped;
    }
    return doubtful < marked || marked == values->count ? mark : '\0';
}

static clmath_status settle(struct source *source, clmath_dataset *dataset, clmath_error *err) {
    struct csv_source *csv = csv_of(source);
    struct cells *cells = &csv->cells;
    if (dataset->communicator) {
        CLMATH_TRY(check_shares(csv, dataset, err));
        CLMATH_TRY(count_rows(csv, dataset, err));
        CLMATH_TRY(agree_on_mark(cells, dataset->communicator, err));
    }
    /* Where the only decimals are levels, such as doses, these show the mark, and so sort by size.
     * Between commas, a quoted "1,2" is more likely a list. */
    char mark = cells->mark;
    for (size_t i = 0; i < dataset->field_count && !mark && csv->sheet.dialect.separator != ',';
         i++)
        if (dataset->fields[i].variable.role != FIELD_PAIR)
            mark = mark_of(&dataset->fields[i].values);
    dataset->mark = mark ? mark : cells_mark(cells);
    dataset->dropped = cells_report(cells);
    return cells_check_has_rows(cells, err);
}

clmath_status csv_source_open(struct csv_source *csv, const char *path,
                              const struct table_options *options, const char *column,
                              const clmath_communicator *ranks, struct grid *spool,
                              clmath_error *err) {
    *csv = (struct csv_source){ .input.fd = -1, .spool = spool, .share.count = 1 };
    if (ranks && ranks->rank_count > 1)
        CLMATH_TRY(share_file(csv, path, ranks, err));
    CLMATH_TRY(table_open_csv(path, options, &csv->input, err));
    CLMATH_TRY(sheet_open(&csv->sheet, &csv->input, options, column, err));
    csv->source = (struct source){
        csv->sheet.width, csv->sheet.first_column, find, name_of, read_rows, settle
    };
    return CLMATH_OK;
}

void csv_source_close(struct csv_source *csv) {
    cells_clear(&csv->cells);
    sheet_clear(&csv->sheet);
    input_close(&csv->input);
}
