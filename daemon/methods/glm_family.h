/* The family that a request asks for, and what replies say of one. */
#pragma once

#include "daemon/family/variant.h"
#include "daemon/methods/call.h"

struct family_choice {
    struct variant variant;
    const struct family *family; /* a reference */
};

/* On the loop. It finds the family if that is plain, and else leaves it to family_choice_write, on
 * the bulk worker. Clear it even after a failure. */
clmath_status family_choice_read(struct family_choice *choice, struct call *call,
                                 clmath_error *err);
clmath_status family_choice_write(struct family_choice *choice, clmath_error *err);
void family_choice_clear(struct family_choice *choice);

/* Whether glm.eval or glm.bind takes this argument for any family. */
bool is_general_argument(const char *name);

/* Two fields. */
void pack_family_facts(msgpack_packer *packer, const struct family *family);

/* Three fields. */
void pack_role_and_bounds(msgpack_packer *packer, enum role role, const struct rule *rule);
