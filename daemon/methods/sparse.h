/* The arguments of matrix.compress. */
#pragma once

#include "daemon/methods/call.h"
#include "daemon/store/compress.h"

/* Reads and checks them as far as the loop can. Clear *out even after a failure. */
clmath_status compressed_read(const struct call *call, struct compressed *out, clmath_error *err);
