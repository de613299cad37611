#include "daemon/methods/bindings.h"

clmath_status bindings_find(const struct call *call, const struct registry *registry,
                            const struct claim **out, clmath_error *err) {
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
            !clmath_is_text(&field->key, registry->noun) &&
            !clmath_is_text(&field->key, "placement"))
            return false;
    }
    return true;
}

clmath_status bid_read(const struct call *call, struct bid *bid, clmath_error *err) {
    const msgpack_object *given = argument(call->arguments, "name");
    struct text name = { "" };
    if (given)
        CLMATH_TRY(name_read(given, "name", &name, err));
    memcpy(bid->name, name.text, sizeof bid->name);
    bid->replace = argument_flag(call->arguments, "replace", false);
    bid->share = argument_flag(call->arguments, "share", false);
    if (bid->share && !given)
        return clmath_fail(err, CLMATH_E_INVALID, "only what has a name can be shared");
    return CLMATH_OK;
}

clmath_status bindings_unbind(const struct call *call, struct registry *registry,
                              clmath_error *err) {
    const struct claim *claim;
    CLMATH_TRY(bindings_find(call, registry, &claim, err));
    CLMATH_TRY(registry_release(registry, call->caller, claim->binding, err));
    return call_return_nothing(call);
}

clmath_status bindings_evict(const struct call *call, struct registry *registry,
                             clmath_error *err) {
    const struct claim *claim;
    CLMATH_TRY(bindings_find(call, registry, &claim, err));
    if (claim->binding->owner != call->caller->account)
        return clmath_fail(err, CLMATH_E_DENIED, "the %s %d belongs to %s", registry->noun,
                           claim->binding->number, claim->binding->owner->name);
    registry_end(registry, claim->binding);
    return call_return_nothing(call);
}

static bool is_name_for(const struct claim *claim, const struct caller *caller) {
    return !claim->connection && (claim->is_shared || claim->binding->owner == caller->account);
}

/* Two fields. */
static void pack_names(const struct call *call, const struct claim *first) {
    size_t count = 0;
    bool is_shared = false;
    for (const struct claim *it = first; it; it = claim_next_on_same(it)) {
        count += is_name_for(it, call->caller);
        is_shared |= it->is_shared;
    }
    clmath_pack_bool_field(call->result, "shared", is_shared);
    clmath_pack_text(call->result, "names");
    msgpack_pack_array(call->result, count);
    for (const struct claim *it = first; it; it = claim_next_on_same(it))
        if (is_name_for(it, call->caller))
            clmath_pack_text(call->result,
                             path_to(call->caller, it->binding->owner, it->name).text);
}

clmath_status bindings_list(const struct call *call, const struct registry *registry,
                            const char *key, describer *describe) {
    size_t count = 0;
    for (const struct claim *it = NULL; (it = registry_next(registry, it));)
        count += claim_for(it, call->caller) != NULL;
    msgpack_pack_map(call->result, 1);
    clmath_pack_text(call->result, key);
    msgpack_pack_array(call->result, count);
    for (const struct claim *it = NULL; (it = registry_next(registry, it));) {
        const struct claim *claim = claim_for(it, call->caller);
        if (claim) {
            describe(call->result, claim, 2);
            pack_names(call, it);
        }
    }
    return CLMATH_OK;
}

void pack_identity(msgpack_packer *packer, const char *noun, const struct binding *binding) {
    char digest[2 * sizeof binding->digest + 1];
    for (size_t i = 0; i < sizeof binding->digest; i++)
        snprintf(digest + 2 * i, 3, "%02x", binding->digest.digest[i]);
    clmath_pack_integer_field(packer, noun, binding->number);
    clmath_pack_text_field(packer, "digest", digest);
    clmath_pack_text_field(packer, "owner", binding->owner->name);
}

void pack_block(msgpack_packer *packer, const char *name, int64_t offset,
                const clmath_array *type) {
    msgpack_pack_map(packer, 3);
    clmath_pack_text_field(packer, "name", name);
    clmath_pack_integer_field(packer, "offset", offset);
    clmath_pack_text(packer, "shape");
    clmath_pack_shape(packer, type);
}
