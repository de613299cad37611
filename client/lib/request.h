/* A model's gradient requests. */
#pragma once

#include <clmath/client.h>

/* Leaves a spare request with all the memory that a batch of this size can need. */
clmath_status clmath_requests_prepare(clmath_model *model, size_t chains, clmath_error *err);

/* Sends again those whose replies were due on an earlier connection. */
void clmath_requests_resend(clmath_model *model);

/* For a model with none outstanding. */
void clmath_requests_free(clmath_model *model);
