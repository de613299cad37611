/* One table describes every command. The arguments are checked, and the help printed, from it. */
#pragma once

#include "client/ctl/arguments.h"

#include <clmath/client.h>

typedef clmath_status command_function(clmath_client *client, const struct arguments *arguments,
                                       clmath_error *err);

struct command {
    const char *name;
    const char *operands; /* as the help shows them */
    size_t least_operands, most_operands;
    option_set options; /* beyond COMMON_OPTIONS */
    const char *summary, *details;
    command_function *run;
};

command_function run_upload, run_download, run_list, run_evict, run_status;

clmath_status command_find(const char *name, const struct command **out, clmath_error *err);

/* Prints a command's help, or for NULL the program's. */
void command_print_help(const struct command *command);
