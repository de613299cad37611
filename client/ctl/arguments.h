/* The command line. Options may come before or after the command. */
#pragma once

#include "client/table/table.h"

enum option_id {
    OPTION_COLUMNS,
    OPTION_KEY,
    OPTION_REPLACE,
    OPTION_SHARE,
    OPTION_HEADER,
    OPTION_SEPARATOR,
    OPTION_DECIMAL,
    OPTION_FORCE,
    OPTION_JSON,
    OPTION_SOCKET,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COUNT,
};

#define OPTION_BIT(id) (1u << (id))
#define COMMON_OPTIONS                                                                             \
    (OPTION_BIT(OPTION_SOCKET) | OPTION_BIT(OPTION_HELP) | OPTION_BIT(OPTION_VERSION))

struct option_row {
    const char *name;
    const char *value; /* what the help calls it; NULL for a flag */
    const char *help;
};
extern const struct option_row option_rows[OPTION_COUNT];

struct arguments {
    const struct command *command; /* NULL only with --help or --version */
    const char **operands;
    size_t operand_count;
    const char *options[OPTION_COUNT]; /* NULL if absent; a flag's value is "" */

    struct table_options table; /* the options that say how to read a file */
    char **column_names;
};

/* A failure is wrong usage. Clear the arguments even then. */
clmath_status arguments_parse(struct arguments *arguments, int argc, char **argv,
                              clmath_error *err);
void arguments_clear(struct arguments *arguments);
