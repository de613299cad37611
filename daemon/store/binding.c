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

bool binding_uses(const struct binding *binding, const struct matrix *matrix) {
    for (size_t i = 0; i < binding->resident_count; i++)
        if (binding->residents[i] == matrix->serial)
            return true;
    return false;
}

clmath_status binding_note(struct binding *binding, const struct matrix *matrix,
                           clmath_error *err) {
    if (!matrix || binding_uses(binding, matrix))
        return CLMATH_OK;
    uint64_t *residents =
        reallocarray(binding->residents, binding->resident_count + 1, sizeof *residents);
    if (!residents)
        return out_of_memory(err);
    binding->residents = residents;
    residents[binding->resident_count++] = matrix->serial;
    return CLMATH_OK;
}
