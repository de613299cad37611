#include "daemon/store/binding.h"

struct binding *binding_ref(struct binding *binding) {
    binding->references++;
    return binding;
}

void binding_unref(struct binding *binding) {
    if (!binding || --binding->references > 0)
        return;
    free(binding->residents);
    binding->destroy(binding);
}

void binding_identify(struct binding *binding, XXH128_hash_t digest) {
    XXH128_canonicalFromHash(&binding->digest, digest);
    binding->number = (int32_t)(digest.high64 % INT32_MAX) + 1;
}

static bool has_serial(const struct binding *binding, uint64_t serial) {
    for (size_t i = 0; i < binding->resident_count; i++)
        if (binding->residents[i] == serial)
            return true;
    return false;
}

static clmath_status add_serial(struct binding *binding, uint64_t serial, clmath_error *err) {
    if (has_serial(binding, serial))
        return CLMATH_OK;
    uint64_t *residents =
        reallocarray(binding->residents, binding->resident_count + 1, sizeof *residents);
    if (!residents)
        return out_of_memory(err);
    binding->residents = residents;
    residents[binding->resident_count++] = serial;
    return CLMATH_OK;
}

bool binding_uses(const struct binding *binding, const struct matrix *matrix) {
    return has_serial(binding, matrix->serial);
}

clmath_status binding_note(struct binding *binding, const struct matrix *matrix,
                           clmath_error *err) {
    return matrix ? add_serial(binding, matrix->serial, err) : CLMATH_OK;
}

clmath_status binding_note_all(struct binding *binding, const struct binding *other,
                               clmath_error *err) {
    for (size_t i = 0; i < other->resident_count; i++)
        CLMATH_TRY(add_serial(binding, other->residents[i], err));
    return CLMATH_OK;
}
