/* The arguments that glm.eval and glm.bind have in common. */
#pragma once

#include "daemon/design/design.h"
#include "daemon/methods/glm_family.h"
#include "daemon/methods/operands.h"

/* Any parameters, those of group terms too, are left for the caller to read. */
clmath_status definition_read(const struct call *call, const struct family *family,
                              bool with_parameters, struct definition *out, clmath_error *err);

/* Refuses an argument that the family needs and lacks, or that it has no use for. */
clmath_status family_check_argument(const struct call *call, const struct family *family,
                                    const char *name, bool is_needed, clmath_error *err);
