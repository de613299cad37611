/* clmath-ctl: the daemon's matrices from the shell. It reaches the daemon only through the public
 * client library. */
#include "client/ctl/commands.h"
#include "client/ctl/report.h"
#include "proto/cleanup.h"
#include "proto/error.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

static clmath_status run_command(const struct arguments *arguments, clmath_error *err) {
    clmath_client *client;
    CLMATH_TRY(clmath_connect(
        CLMATH_OPTS(clmath_connect_opts, .socket_path = arguments->options[OPTION_SOCKET]), &client,
        err));
    const clmath_status status = arguments->command->run(client, arguments, err);
    clmath_close(client);
    return status;
}

static clmath_status run(const struct arguments *arguments, clmath_error *err) {
    if (arguments->options[OPTION_HELP])
        command_print_help(arguments->command);
    else if (arguments->options[OPTION_VERSION])
        printf("clmath-ctl %s\n", CLMATH_VERSION);
    else
        CLMATH_TRY(run_command(arguments, err));
    if (fflush(stdout) != 0 || ferror(stdout))
        return clmath_fail(err, CLMATH_E_INVALID, "cannot write to standard output: %s",
                           strerror(errno));
    return CLMATH_OK;
}

int main(int argc, char **argv) {
    /* Names and files are UTF-8 everywhere, and numbers keep the C locale's point. */
    setlocale(LC_CTYPE, "C.UTF-8");

    clmath_error err;
    CLMATH_CLEANUP(arguments_clear) struct arguments arguments = { 0 };
    if (arguments_parse(&arguments, argc, argv, &err) != CLMATH_OK) {
        const struct command *command = arguments.command;
        clmath_describe(&err, err.code, "%s (see clmath-ctl %s%s--help)", err.message,
                        command ? command->name : "", command ? " " : "");
        report_failure(&err);
        return EXIT_USAGE;
    }
    if (run(&arguments, &err) != CLMATH_OK) {
        report_failure(&err);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
