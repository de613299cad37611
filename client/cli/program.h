/* How our programs start, complain and end. */
#pragma once

#include <clmath/types.h>

enum { EXIT_USAGE = 2 };

#define EXIT_STATUS_HELP                                                                           \
    "The exit status is 0 when done, 1 after a failure and 2 for wrong usage.\n"

void program_start(const char *name);

void program_print_version(void);

/* One line on standard error, whatever the names and paths in the message hold. */
void program_complain(const clmath_error *err);

/* Complains of wrong usage, points to the help of `command` (or NULL) and gives the exit status. */
int program_refuse(const char *command, const clmath_error *err);

/* Handles a signal that still has its default action. One that is ignored, as under nohup, or is
 * handled already, stays so. */
void program_catch(int number, void (*handler)(int));

/* Fails if any write to standard output has. */
clmath_status program_flush(clmath_error *err);

/* Gives the exit status, after a complaint if the work or a write to standard output has failed. */
int program_finish(clmath_status status, clmath_error *err);
