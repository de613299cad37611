/* Turns the items of a check into a request's arguments. */
#pragma once

#include "daemon/selftest/check.h"

#include <msgpack.h>

/* What the table leaves open. */
struct blanks {
    const char *placement;
    int64_t model;
};

void request_pack(msgpack_packer *packer, const struct item *arguments,
                  const struct blanks *blanks);
