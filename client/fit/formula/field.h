/* A column of data in one role. While rows are read, a number stays as it is and a level goes by
 * its code, which is its number in a dictionary. Afterwards the codes get their levels. */
#pragma once

#include "client/common/number.h"
#include "client/common/text.h"
#include "client/fit/formula/memory.h"

#include <clmath/coding.h>

enum field_role {
    FIELD_NUMBER,
    FIELD_SLOPE,
    FIELD_BOUND,          /* numbers that may be infinite */
    FIELD_CENSORING,      /* -1, 0 and 1, or the words for them */
    FIELD_PREDICTOR,      /* numbers or levels, but not both */
    FIELD_FACTOR,         /* levels, because the user has said so */
    FIELD_GROUP,          /* levels, among which ids such as 12 and 12b may mix */
    FIELD_DECLARED_GROUP, /* the same, in factor() */
    FIELD_PAIR,           /* the pairs of levels that two earlier fields have */
    FIELD_BINARY,         /* a response of numbers or words, but not both */
    FIELD_CLASS,          /* the same, but its numbers are levels too */
    FIELD_DECLARED_CLASS, /* a response in factor(), or with --levels */
    FIELD_ROLE_COUNT,
};

enum field_use { FOR_OPERAND, FOR_X, FOR_GROUP, FOR_CLASS };

extern const struct field_rules {
    const char *name; /* in a saved coding */
    enum field_use use;
    bool keeps_numbers;
    bool may_mix;     /* numbers and text */
    bool is_declared; /* so that words such as "null" are levels too */
} field_rules[FIELD_ROLE_COUNT];

/* What a coding remembers of a field. What a transform learns from the data belongs here too. */
struct variable {
    const char *name;
    enum field_role role;
    size_t parts[2];       /* of a pair */
    enum number_form form; /* of its numbers or levels; those that are numbers match by value */
    clmath_names levels;   /* none for numbers */
    const size_t *pairs;   /* for each level of a pair, those of its parts, from 0 */
};

/* Of a value that only other ranks have. */
enum { NO_LINE = 0 };

struct field {
    struct variable variable;
    size_t column;  /* of a pair: that of its first part */
    bool in_memory; /* so its type is known and not guessed, and its lines are rows */

    /* The first cell settles whether the others have to be numbers, and of which form. */
    struct first_cell {
        int64_t line;
        enum number_form form;
        struct text_excerpt text;
    } first;
    bool has_codes;
    struct dictionary values;  /* the text of each code; of a pair, two codes as doubles */
    struct dictionary numbers; /* in memory, the number that each text was made from */
    struct dictionary order;   /* the levels that came with a column of codes */
    bool is_ordered;           /* those run from lowest to highest */

    double *of_code; /* each code's level, from 1; 2 and 2.0 may have two codes and one level */
};

void field_clear(struct field *field);

static inline const struct field_rules *rules_of(const struct field *field) {
    return &field_rules[field->variable.role];
}

/* "line 7, column 2 (age)". */
struct text_line field_place(const struct field *field, int64_t line);

/* Adds to a refusal how such a cell can be taken as a level. Yields CLMATH_E_DATA. */
clmath_status field_advise(const struct field *field, clmath_error *err);

/* For a predictor whose levels are really dates, times or amounts. */
clmath_status field_refuse_quantity(const struct field *field, size_t code, int64_t line,
                                    clmath_error *err);

/* ---- While rows are read --------------------------------------------------------------------- */

clmath_status field_start(struct field *field, struct first_cell first, clmath_error *err);

/* Whether a cell gives a code by its text. A logical predictor's are its numbers, 0 and 1. */
static inline bool field_takes_text(const struct field *field) {
    return field->has_codes &&
           (field->first.form != FORM_LOGICAL || field->variable.role != FIELD_PREDICTOR);
}

/* Whether the cells are words that field_check_censoring turns into numbers. */
static inline bool field_has_censoring_words(const struct field *field) {
    return field->variable.role == FIELD_CENSORING && field->first.form == FORM_TEXT;
}

/* For a cell of FIELD_CENSORING with this text. Unless it is a word, *value has been read. */
clmath_status field_check_censoring(const struct field *field, int64_t line, const char *text,
                                    double *value, clmath_error *err);

/* Gives the code of a text with its NUL, or of a pair. */
clmath_status field_encode(struct field *field, int64_t line, const void *key, size_t size,
                           double *out, clmath_error *err);

static inline clmath_status field_encode_pair(struct field *field, int64_t line, const double *row,
                                              double *out, clmath_error *err) {
    const double pair[] = { row[field->variable.parts[0]], row[field->variable.parts[1]] };
    return field_encode(field, line, pair, sizeof pair, out, err);
}

/* ---- From codes to levels -------------------------------------------------------------------- */

/* Whether a level's text counts as a number. A decimal mark of NUL stands for either. */
bool level_number(const char *text, char mark, double *out);

/* Puts levels in an empty dictionary, and refuses those that cannot be. `what` has them. */
clmath_status levels_index(clmath_names levels, const char *what, struct dictionary *out,
                           clmath_error *err);

/* Levels sort by the field's order, else as numbers if all are numbers, and else by their bytes. */
clmath_status field_sort(struct field *field, char mark, struct pool *pool, clmath_error *err);

/* Gives the field the levels that are known, and after them any others that it has. Those that are
 * numbers match by value, unless `known_mark` is NO_NUMBERS. */
enum { NO_NUMBERS = 1 };
clmath_status field_match(struct field *field, char mark, clmath_names known, char known_mark,
                          struct pool *pool, clmath_error *err);

/* Both of those for a pair, whose parts in `fields` have their levels. `known` may be NULL. */
clmath_status field_match_pairs(struct field *field, const struct field *fields,
                                const struct variable *known, struct pool *pool, clmath_error *err);

/* Sets the names of a pair's levels from its `pairs`. */
clmath_status variable_name_pairs(struct variable *pair, const struct variable *first,
                                  const struct variable *second, struct pool *pool,
                                  clmath_error *err);

/* A value as it was read, with a code turned into its level. */
static inline double field_value(const struct field *field, double read) {
    return field->has_codes ? field->of_code[(size_t)read] : read;
}
