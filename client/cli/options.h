/* A command line, parsed and explained from a table. Options and operands may come in any order.
 * Every failure here is wrong usage. */
#pragma once

#include <clmath/types.h>
#include <stdbool.h>
#include <stddef.h>

/* The options that the programs share. Each numbers its own from OPTION_OWN. */
enum {
    OPTION_FAMILY,
    OPTION_FAMILY_FILE,
    OPTION_DATA,
    OPTION_FORMULA,
    OPTION_X,
    OPTION_Y,
    OPTION_TRIALS,
    OPTION_WEIGHTS,
    OPTION_LEVELS,
    OPTION_HEADER,
    OPTION_SEPARATOR,
    OPTION_DECIMAL,
    OPTION_THOUSANDS,
    OPTION_ENCODING,
    OPTION_DROP_INCOMPLETE,
    OPTION_KEEP_LAST_ROWS,
    OPTION_PLACEMENT,
    OPTION_SOCKET,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_OWN,
    OPTION_LIMIT = 63,
};

typedef uint64_t option_set;

#define OPTION_BIT(id) ((option_set)1 << (id))
#define OPTION_RANGE(first, last) (OPTION_BIT((last) + 1) - OPTION_BIT(first))

#define MODEL_OPTIONS OPTION_RANGE(OPTION_FAMILY, OPTION_KEEP_LAST_ROWS)
#define TABLE_OPTIONS OPTION_RANGE(OPTION_HEADER, OPTION_KEEP_LAST_ROWS)
#define COMMON_OPTIONS OPTION_RANGE(OPTION_SOCKET, OPTION_VERSION)

struct option_row {
    const char *name;
    const char *value; /* what the help calls it; NULL for a flag */
    const char *help;  /* may have several lines */
    bool repeatable;
};

struct option_table {
    const struct option_row *rows; /* by id; those below OPTION_OWN are left empty */
    int count;
};

/* Copies of texts. Zero it first. */
struct words {
    const char **items; /* NULL while there are none, and else they end with NULL */
    size_t count;
};

bool words_have(const struct words *words, const char *word);

/* Passes over a word that is there already. */
clmath_status words_include(struct words *words, const char *word, clmath_error *err);
void words_clear(struct words *words);

struct options {
    const struct option_table *table;
    const char *given[OPTION_LIMIT];  /* NULL if absent; a flag's value is "" */
    struct words lists[OPTION_LIMIT]; /* a repeatable option's values, or a split one's */
    struct words operands;
};

/* Clear the options even after a failure, when they hold what came before it. */
clmath_status options_parse(struct options *options, const struct option_table *table, int argc,
                            char **argv, clmath_error *err);
void options_clear(struct options *options);

/* The name, without its dashes, of the first in the set that was given; or NULL. */
const char *options_first_given(const struct options *options, option_set set);

/* These leave *out alone if the option is absent. A fraction lies strictly between 0 and 1. */
clmath_status options_whole(const struct options *options, int id, int64_t least, int64_t most,
                            int64_t *out, clmath_error *err);
clmath_status options_fraction(const struct options *options, int id, double *out,
                               clmath_error *err);

/* 0 or more, and perhaps "inf". */
clmath_status options_seconds(const struct options *options, int id, double *out,
                              clmath_error *err);

/* Splits the value, if there is one, into lists[id]. It is a line of CSV, so a name with a comma
 * goes in quotes. */
clmath_status options_split(struct options *options, int id, clmath_error *err);

/* The help's lines for these options, and one line in the same layout for anything else. */
void options_print(const struct option_table *table, option_set set);
void options_print_entry(const char *prefix, const char *name, const char *value, const char *help);
