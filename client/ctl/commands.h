/* One table describes every command. The arguments are checked, and the help printed, from it. */
#pragma once

#include "client/ctl/arguments.h"

#include <clmath/client.h>

typedef clmath_status command_function(clmath_client *client, const struct arguments *arguments,
                                       clmath_error *err);

/* Interprets the options before the daemon is asked anything. A failure is wrong usage. */
typedef clmath_status command_reader(struct arguments *arguments, clmath_error *err);

struct command {
    const char *name;
    const char *operands; /* as the help shows them */
    size_t least_operands, most_operands;
    option_set options; /* beyond COMMON_OPTIONS */
    const char *summary, *details;
    command_reader *read; /* may be NULL */
    command_function *run;
    bool needs_no_daemon; /* its client is NULL */
};

command_reader read_upload, read_multiply, read_model, read_run, read_program, read_kind,
    read_status;
command_function run_upload, run_download, run_multiply, run_model, run_run, run_program, run_list,
    run_evict, run_status, run_stan_flags;

clmath_status command_find(const char *name, const struct command **out, clmath_error *err);

/* Prints a command's help, or for NULL the program's. */
void command_print_help(const struct command *command);
