#include "daemon/methods/bindings.h"

clmath_status bindings_find(const struct call *call, const struct registry *registry,
                            struct binding **out, clmath_error *err) {
    const char *noun = registry->noun;
    const bool by_name = argument(call->arguments, "name");
    if (by_name == !!argument(call->arguments, noun))
        return clmath_fail(err, CLMATH_E_INVALID, "to find a %s, give either name or %s", noun,
                           noun);
    if (by_name)
        return registry_find_name(registry, call->caller,
                                  argument_text(call->arguments, "name").text, out, err);
    return registry_find_number(registry, call->caller, argument_count(call->arguments, noun, 0),
                                out, err);
}

bool bindings_is_lookup(const struct call *call, const struct registry *registry) {
    const msgpack_object *map = call->arguments;
    for (uint32_t i = 0; map && i < map->via.map.size; i++) {
        const msgpack_object_kv *field = &map->via.map.ptr[i];
        if (field->val.type != MSGPACK_OBJECT_NIL && !clmath_is_text(&field->key, "name") &&
            !clmath_is_text(&field->key, registry->noun))
            return false;
    }
    return true;
}

void bid_read(const struct call *call, struct bid *bid) {
    memcpy(bid->name, argument_text(call->arguments, "name").text, sizeof bid->name);
    bid->replace = argument_flag(call->arguments, "replace", false);
}

clmath_status bindings_unbind(const struct call *call, struct registry *registry,
                              clmath_error *err) {
    struct binding *binding;
    CLMATH_TRY(bindings_find(call, registry, &binding, err));
    CLMATH_TRY(registry_release(registry, call->caller, binding, err));
    return call_return_nothing(call);
}

clmath_status bindings_evict(const struct call *call, struct registry *registry,
                             clmath_error *err) {
    struct binding *binding;
    CLMATH_TRY(bindings_find(call, registry, &binding, err));
    registry_end(registry, binding);
    return call_return_nothing(call);
}

static const struct claim *next_on_same(const struct claim *claim) {
    const struct claim *next = TAILQ_NEXT(claim, link);
    return next && next->binding == claim->binding ? next : NULL;
}

static void pack_names(msgpack_packer *packer, const struct claim *first) {
    size_t count = 0;
    for (const struct claim *it = first; it; it = next_on_same(it))
        count += !it->connection;
    clmath_pack_text(packer, "names");
    msgpack_pack_array(packer, count);
    for (const struct claim *it = first; it; it = next_on_same(it))
        if (!it->connection)
            clmath_pack_text(packer, it->name);
}

clmath_status bindings_list(const struct call *call, const struct registry *registry,
                            const char *key, describer *describe) {
    size_t count = 0;
    for (const struct claim *it = NULL; (it = registry_next(registry, it));)
        count += it->uid == call->caller->uid;
    msgpack_pack_map(call->result, 1);
    clmath_pack_text(call->result, key);
    msgpack_pack_array(call->result, count);
    for (const struct claim *it = NULL; (it = registry_next(registry, it));)
        if (it->uid == call->caller->uid) {
            describe(call->result, it->binding, 1);
            pack_names(call->result, it);
        }
    return CLMATH_OK;
}

void pack_identity(msgpack_packer *packer, const char *noun, const struct binding *binding) {
    char digest[2 * sizeof binding->digest + 1];
    for (size_t i = 0; i < sizeof binding->digest; i++)
        snprintf(digest + 2 * i, 3, "%02x", binding->digest.digest[i]);
    clmath_pack_integer_field(packer, noun, binding->number);
    clmath_pack_text_field(packer, "digest", digest);
}

void pack_block(msgpack_packer *packer, const char *name, int64_t offset,
                const clmath_array *type) {
    msgpack_pack_map(packer, 3);
    clmath_pack_text_field(packer, "name", name);
    clmath_pack_integer_field(packer, "offset", offset);
    clmath_pack_text(packer, "shape");
    clmath_pack_shape(packer, type);
}
