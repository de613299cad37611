/* A model's data in host memory, in the layout that they have on the device, and the workspace of
 * passes over them. It all counts in the owner's quota. */
#pragma once

#include "daemon/glm/host/tile.h"
#include "daemon/glm/model.h"

struct host_copy {
    const struct model *model;
    host_family *family;
    uint64_t bytes;
    void *memory; /* holds the rest */
    double *x;    /* padded with zeros to whole strides */
    int32_t *table;
    double *theta, *result; /* the slots of each chain */
    tile_column *eta;       /* for each predictor of each chain */
};

/* Reserves the memory. */
clmath_status host_copy_new(const struct model *model, int chains, struct host_copy **out,
                            clmath_error *err);
void host_copy_free(struct host_copy *copy);

/* On the bulk worker: reads the data back from the device. */
clmath_status host_copy_load(struct host_copy *copy, struct worker *worker, clmath_error *err);
