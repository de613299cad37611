#include "daemon/glm/response.h"

#include <math.h>
#include <stdint.h>

/* Beyond 2^53 a double no longer tells which whole number was meant. */
bool is_count(double value) {
    return value >= 0 && value <= 0x1p53 && value == (double)(int64_t)value;
}

static bool is_binary(double y, double most) {
    return y == 0 || y == 1;
}

static bool is_finite(double y, double most) {
    return isfinite(y);
}

const struct response binary_response = { .must_be = "0 or 1", .accepts = is_binary };
const struct response real_response = { .must_be = "finite",
                                        .accepts = is_finite,
                                        .is_real = true };
