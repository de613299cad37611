/* What the methods of models and of programs do alike. The registry's noun is also the argument
 * that gives a number. */
#pragma once

#include "daemon/methods/call.h"

/* By the call's number, or by its `name`. */
clmath_status bindings_find(const struct call *call, const struct registry *registry,
                            struct binding **out, clmath_error *err);

/* Whether the call has no arguments but those that bindings_find reads. */
bool bindings_is_lookup(const struct call *call, const struct registry *registry);

/* Reads `name` and `replace`. */
void bid_read(const struct call *call, struct bid *bid);

clmath_status bindings_unbind(const struct call *call, struct registry *registry,
                              clmath_error *err);
clmath_status bindings_evict(const struct call *call, struct registry *registry, clmath_error *err);

/* Opens the map that describes a binding, and leaves room in it for `more` fields. */
typedef void describer(msgpack_packer *packer, struct binding *binding, size_t more);

/* The result {key: [...]}, with each of the caller's bindings and its names. */
clmath_status bindings_list(const struct call *call, const struct registry *registry,
                            const char *key, describer *describe);

/* Two fields: its number and its digest. */
void pack_identity(msgpack_packer *packer, const char *noun, const struct binding *binding);

/* A parameter's place in theta. */
void pack_block(msgpack_packer *packer, const char *name, int64_t offset, const clmath_array *type);
