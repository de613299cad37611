#include "daemon/store/registry.h"

void registry_init(struct registry *registry, const char *noun) {
    registry->noun = noun;
    TAILQ_INIT(&registry->claims);
}

typedef bool claim_test(const struct claim *claim, const void *key);

static bool is_any(const struct claim *claim, const void *key) {
    return true;
}

static bool is_of_connection(const struct claim *claim, const void *caller) {
    return claim->connection == caller;
}

static bool is_on_binding(const struct claim *claim, const void *binding) {
    return claim->binding == binding;
}

static bool is_on_user_of(const struct claim *claim, const void *matrix) {
    return binding_uses(claim->binding, matrix);
}

static void drop(struct registry *registry, struct claim *claim) {
    TAILQ_REMOVE(&registry->claims, claim, link);
    binding_unref(claim->binding);
    free(claim->note);
    free(claim);
}

static void drop_all(struct registry *registry, claim_test *test, const void *key) {
    for (struct claim *claim = TAILQ_FIRST(&registry->claims), *next; claim; claim = next) {
        next = TAILQ_NEXT(claim, link);
        if (test(claim, key))
            drop(registry, claim);
    }
}

void registry_clear(struct registry *registry) {
    drop_all(registry, is_any, NULL);
}

void registry_end_connection(struct registry *registry, const struct caller *caller) {
    drop_all(registry, is_of_connection, caller);
}

void registry_end(struct registry *registry, const struct binding *binding) {
    drop_all(registry, is_on_binding, binding);
}

void registry_end_users(struct registry *registry, const struct matrix *matrix) {
    drop_all(registry, is_on_user_of, matrix);
}

struct claim *registry_next(const struct registry *registry, const struct claim *claim) {
    struct claim *next = claim ? TAILQ_NEXT(claim, link) : TAILQ_FIRST(&registry->claims);
    while (next && claim && next->binding == claim->binding)
        next = TAILQ_NEXT(next, link);
    return next;
}

int64_t registry_count(const struct registry *registry) {
    int64_t count = 0;
    for (const struct claim *claim = NULL; (claim = registry_next(registry, claim));)
        count++;
    return count;
}

int64_t registry_count_users(const struct registry *registry, const struct matrix *matrix) {
    int64_t count = 0;
    for (const struct claim *claim = NULL; (claim = registry_next(registry, claim));)
        count += binding_uses(claim->binding, matrix);
    return count;
}

static struct claim *by_number(const struct registry *registry, uid_t uid, int64_t number) {
    struct claim *claim;
    TAILQ_FOREACH (claim, &registry->claims, link)
        if (claim->uid == uid && claim->binding->number == number)
            break;
    return claim;
}

static struct claim *by_name(const struct registry *registry, uid_t uid, const char *name) {
    struct claim *claim;
    TAILQ_FOREACH (claim, &registry->claims, link)
        if (claim->uid == uid && !claim->connection && strcmp(claim->name, name) == 0)
            break;
    return claim;
}

static struct claim *by_connection(const struct registry *registry, const struct caller *caller,
                                   const struct binding *binding) {
    struct claim *claim;
    TAILQ_FOREACH (claim, &registry->claims, link)
        if (claim->connection == caller && claim->binding == binding)
            break;
    return claim;
}

clmath_status registry_find_number(const struct registry *registry, const struct caller *caller,
                                   int64_t number, struct binding **out, clmath_error *err) {
    const struct claim *claim = by_number(registry, caller->uid, number);
    if (!claim)
        return clmath_fail(err, CLMATH_E_NOT_FOUND,
                           "there is no %s %" PRId64 "; a %s without a name ends with the "
                           "last connection that bound it",
                           registry->noun, number, registry->noun);
    *out = claim->binding;
    return CLMATH_OK;
}

clmath_status registry_find_name(const struct registry *registry, const struct caller *caller,
                                 const char *name, struct binding **out, clmath_error *err) {
    const struct claim *claim = by_name(registry, caller->uid, name);
    if (!claim)
        return clmath_fail(err, CLMATH_E_NOT_FOUND, "there is no %s named '%s'", registry->noun,
                           name);
    *out = claim->binding;
    return CLMATH_OK;
}

const char *registry_note(const struct registry *registry, const struct caller *caller,
                          const char *name) {
    const struct claim *claim = by_name(registry, caller->uid, name);
    return claim ? claim->note : NULL;
}

clmath_status registry_admit(const struct registry *registry, const struct bid *bid,
                             const struct binding *binding, struct binding **equal,
                             clmath_error *err) {
    const struct claim *numbered = by_number(registry, bid->caller->uid, binding->number);
    const struct claim *named = by_name(registry, bid->caller->uid, bid->name);
    if (numbered && !bindings_are_equal(numbered->binding, binding))
        return clmath_fail(
            err, CLMATH_E_EXISTS,
            "another of your %ss happens to have the same number, %d; evict it first",
            registry->noun, binding->number);
    if (named && !bindings_are_equal(named->binding, binding) && !bid->replace)
        return clmath_fail(err, CLMATH_E_EXISTS,
                           "another %s is named '%s'; replace or evict it, or choose another name",
                           registry->noun, bid->name);
    *equal = numbered ? numbered->binding : NULL;
    return CLMATH_OK;
}

static clmath_status add(struct registry *registry, struct claim wanted, clmath_error *err) {
    struct claim *claim = malloc(sizeof *claim);
    if (!claim)
        return out_of_memory(err);
    struct claim *neighbour = by_number(registry, wanted.uid, wanted.binding->number);
    *claim = wanted;
    binding_ref(claim->binding);
    if (neighbour)
        TAILQ_INSERT_AFTER(&registry->claims, neighbour, claim, link);
    else
        TAILQ_INSERT_TAIL(&registry->claims, claim, link);
    return CLMATH_OK;
}

clmath_status registry_claim(struct registry *registry, struct bid *bid, struct binding *binding,
                             clmath_error *err) {
    const uid_t uid = bid->caller->uid;
    if (!by_connection(registry, bid->caller, binding))
        CLMATH_TRY(add(registry, (struct claim){ binding, uid, .connection = bid->caller }, err));
    if (!bid->name[0])
        return CLMATH_OK;

    struct claim *before = by_name(registry, uid, bid->name);
    struct claim named = { binding, uid, .note = bid->note };
    memcpy(named.name, bid->name, sizeof named.name);
    CLMATH_TRY(add(registry, named, err));
    bid->note = NULL;
    if (before)
        drop(registry, before);
    return CLMATH_OK;
}

clmath_status registry_release(struct registry *registry, const struct caller *caller,
                               const struct binding *binding, clmath_error *err) {
    struct claim *claim = by_connection(registry, caller, binding);
    if (!claim)
        return clmath_fail(err, CLMATH_E_NOT_FOUND, "this connection has not bound %s %d",
                           registry->noun, binding->number);
    drop(registry, claim);
    return CLMATH_OK;
}
