#include "client/cli/program.h"

#include "client/table/text.h"
#include "proto/error.h"

#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *program_name;

void program_start(const char *name) {
    program_name = name;
    /* Names and files are UTF-8 everywhere, and numbers keep the C locale's point. */
    setlocale(LC_CTYPE, "C.UTF-8");
}

void program_print_version(void) {
    printf("%s %s\n", program_name, CLMATH_VERSION);
}

void program_complain(const clmath_error *err) {
    fprintf(stderr, "%s: %s\n", program_name, text_line(err->message).text);
}

int program_refuse(const char *command, const clmath_error *err) {
    fprintf(stderr, "%s: %s (see %s %s%s--help)\n", program_name, text_line(err->message).text,
            program_name, command ? command : "", command ? " " : "");
    return EXIT_USAGE;
}

int program_finish(clmath_status status, clmath_error *err) {
    const bool written = fflush(stdout) == 0 && !ferror(stdout);
    if (status == CLMATH_OK && !written)
        status = clmath_fail(err, CLMATH_E_INVALID, "cannot write to standard output: %s",
                             strerror(errno));
    if (status == CLMATH_OK)
        return EXIT_SUCCESS;
    program_complain(err);
    return EXIT_FAILURE;
}
