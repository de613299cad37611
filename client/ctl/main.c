/* clmath-ctl: the daemon's matrices and models from the shell. It reaches the daemon only through
 * the public client library. */
#include "client/cli/program.h"
#include "client/ctl/commands.h"
#include "proto/cleanup.h"
#include "proto/error.h"

static clmath_status run_command(const struct arguments *arguments, clmath_error *err) {
    if (arguments->command->needs_no_daemon)
        return arguments->command->run(NULL, arguments, err);
    clmath_client *client;
    CLMATH_TRY(clmath_connect(
        CLMATH_OPTS(clmath_connect_opts, .socket_path = arguments->options.given[OPTION_SOCKET]),
        &client, err));
    const clmath_status status = arguments->command->run(client, arguments, err);
    clmath_close(client);
    return status;
}

static clmath_status run(const struct arguments *arguments, clmath_error *err) {
    if (arguments->options.given[OPTION_HELP])
        command_print_help(arguments->command);
    else if (arguments->options.given[OPTION_VERSION])
        program_print_version();
    else
        CLMATH_TRY(run_command(arguments, err));
    return CLMATH_OK;
}

int main(int argc, char **argv) {
    program_start("clmath-ctl");
    clmath_error err;
    CLMATH_CLEANUP(arguments_clear) struct arguments arguments = { 0 };
    if (arguments_parse(&arguments, argc, argv, &err) != CLMATH_OK)
        return program_refuse(arguments.command ? arguments.command->name : NULL, &err);
    return program_finish(run(&arguments, &err), &err);
}
