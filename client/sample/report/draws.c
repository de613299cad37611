#include "client/sample/report/draws.h"

#include "proto/error.h"
#include "proto/macros.h"
#include "proto/size.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

clmath_status draws_init(struct draws *draws, int chains, int capacity, size_t width, size_t spare,
                         clmath_error *err) {
    *draws = (struct draws){ .chains = chains, .capacity = capacity, .width = width };
    const size_t count = (size_t)chains * (size_t)capacity;
    const double bytes = (double)count * (width * sizeof(double) + sizeof(struct draw) + spare);

    /* calloc alone would grant more than there is, and the run be killed when it came to use it. */
    if (bytes < (double)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) {
        draws->lengths = calloc(chains, sizeof *draws->lengths);
        draws->rows = calloc(count, sizeof *draws->rows);
        draws->values = calloc(count, width * sizeof(double));
    }
    if (draws->lengths && draws->rows && draws->values)
        return CLMATH_OK;
    return clmath_fail(err, CLMATH_E_NO_MEMORY,
                       "%zu draws of %zu parameters need %s of memory, which is more than there "
                       "is: lower --draws or --chains",
                       count, width, clmath_size_text((uint64_t)MIN(bytes, 0x1p63)).text);
}

void draws_clear(struct draws *draws) {
    free(draws->lengths);
    free(draws->rows);
    free(draws->values);
}

void draws_add(struct draws *draws, int chain, const struct draw *draw) {
    const size_t row = (size_t)chain * draws->capacity + draws->lengths[chain]++;
    draws->rows[row] = *draw;
    draws->rows[row].values =
        memcpy(draws->values + row * draws->width, draw->values, draws->width * sizeof(double));
}

const struct draw *draws_of(const struct draws *draws, int chain) {
    return draws->rows + (size_t)chain * draws->capacity;
}

struct extent draws_common(const struct draws *draws) {
    struct extent common = { 0 };
    for (int chain = 0; chain < draws->chains; chain++) {
        const int length = draws->lengths[chain];
        if (length > 0)
            common.length = common.chains++ ? MIN(common.length, length) : length;
    }
    return common;
}

void draws_gather(const struct draws *draws, size_t value, double *out) {
    const int length = draws_common(draws).length;
    for (int chain = 0; chain < draws->chains; chain++)
        for (int i = 0; i < MIN(length, draws->lengths[chain]); i++)
            *out++ = draws_of(draws, chain)[i].values[value];
}
