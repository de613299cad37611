/* SIGTERM and SIGINT are blocked everywhere, and one thread waits for them. A handler will not do:
 * a driver's compiler installs its own, which deletes the files that it is working on. */
#pragma once

#include "daemon/common.h"

/* Before any other thread starts. *descriptor becomes readable after a signal, and the process then
 * has a minute to end. */
clmath_status stop_signals_catch(int *descriptor, clmath_error *err);

/* Ends the process with status 1 if it is still there by then. */
void stop_within(unsigned seconds);
