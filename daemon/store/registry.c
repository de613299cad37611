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

static uint64_t note_bytes(const struct claim *claim) {
    return claim->note ? strlen(claim->note) : 0;
}

static struct claim *first_on(const struct registry *registry, const struct binding *binding) {
    struct claim *claim;
    TAILQ_FOREACH (claim, &registry->claims, link)
        if (claim->binding == binding)
            break;
    return claim;
}

static unsigned variants_of(const struct registry *registry, const struct binding *binding) {
    unsigned variants = 0;
    for (const struct claim *it = first_on(registry, binding); it; it = claim_next_on_same(it))
        variants |= 1U << it->variant;
    return variants;
}

static void drop(struct registry *registry, struct claim *claim) {
    TAILQ_REMOVE(&registry->claims, claim, link);
    if (claim->binding->keep_variants)
        claim->binding->keep_variants(claim->binding, variants_of(registry, claim->binding));
    account_unreserve(claim->binding->owner, HOST_MEMORY, note_bytes(claim));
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

int64_t registry_count(const struct registry *registry, const struct account *owner) {
    int64_t count = 0;
    for (const struct claim *claim = NULL; (claim = registry_next(registry, claim));)
        count += !owner || claim->binding->owner == owner;
    return count;
}

int64_t registry_count_users(const struct registry *registry, const struct matrix *matrix) {
    int64_t count = 0;
    for (const struct claim *claim = NULL; (claim = registry_next(registry, claim));)
        count += binding_uses(claim->binding, matrix);
    return count;
}

const struct claim *claim_next_on_same(const struct claim *claim) {
    const struct claim *next = TAILQ_NEXT(claim, link);
    return next && next->binding == claim->binding ? next : NULL;
}

/* 0 if the claim is of no use to the caller. */
static int rank(const struct claim *claim, const struct caller *caller) {
    if (claim->connection == caller)
        return 4;
    if (claim->binding->owner == caller->account)
        return claim->connection ? 2 : 3;
    return claim->is_shared;
}

static const struct claim *better(const struct claim *best, const struct claim *claim,
                                  const struct caller *caller) {
    return rank(claim, caller) > (best ? rank(best, caller) : 0) ? claim : best;
}

const struct claim *claim_for(const struct claim *first, const struct caller *caller) {
    const struct claim *best = NULL;
    for (const struct claim *claim = first; claim; claim = claim_next_on_same(claim))
        best = better(best, claim, caller);
    return best;
}

static struct claim *by_path(const struct registry *registry, const struct caller *caller,
                             const char *path) {
    const char *name = path_name(path);
    struct claim *claim;
    TAILQ_FOREACH (claim, &registry->claims, link)
        if (!claim->connection && rank(claim, caller) > 0 && strcmp(claim->name, name) == 0 &&
            path_leads_to(path, caller, claim->binding->owner))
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
                                   int64_t number, const struct claim **out, clmath_error *err) {
    const struct claim *claim;
    *out = NULL;
    TAILQ_FOREACH (claim, &registry->claims, link)
        if (claim->binding->number == number)
            *out = better(*out, claim, caller);
    if (!*out)
        return clmath_fail(err, CLMATH_E_NOT_FOUND,
                           "there is no %s %" PRId64 "; a %s without a name ends with the "
                           "last connection that bound it",
                           registry->noun, number, registry->noun);
    return CLMATH_OK;
}

static const struct account *sharer_of(const struct registry *registry, const char *name) {
    const struct claim *claim;
    TAILQ_FOREACH (claim, &registry->claims, link)
        if (claim->is_shared && strcmp(claim->name, name) == 0)
            return claim->binding->owner;
    return NULL;
}

clmath_status registry_find_name(const struct registry *registry, const struct caller *caller,
                                 const char *path, const struct claim **out, clmath_error *err) {
    *out = by_path(registry, caller, path);
    if (!*out)
        return path_not_found(registry->noun, path, caller, sharer_of(registry, path_name(path)),
                              err);
    return CLMATH_OK;
}

clmath_status registry_admit(const struct registry *registry, const struct bid *bid,
                             const struct binding *binding, struct binding **equal,
                             clmath_error *err) {
    const struct claim *claim;
    *equal = NULL;
    TAILQ_FOREACH (claim, &registry->claims, link) {
        if (claim->binding->number != binding->number || rank(claim, bid->caller) == 0)
            continue;
        if (!bindings_are_equal(claim->binding, binding))
            return clmath_fail(err, CLMATH_E_EXISTS,
                               "another %s, of %s, happens to have the same number, %d; it has to "
                               "be evicted first",
                               registry->noun, claim->binding->owner->name, binding->number);
        if (claim->binding->owner == binding->owner)
            *equal = claim->binding;
    }
    const struct claim *named = by_path(registry, bid->caller, bid->name);
    if (named && !bindings_are_equal(named->binding, binding) && !bid->replace)
        return clmath_fail(err, CLMATH_E_EXISTS,
                           "another %s is named '%s'; replace or evict it, or choose another name",
                           registry->noun, bid->name);
    return CLMATH_OK;
}

static clmath_status check_count(const struct registry *registry, const struct account *account,
                                 int more, clmath_error *err) {
    int count = 0;
    const struct claim *claim;
    TAILQ_FOREACH (claim, &registry->claims, link)
        count +=
            account == (claim->connection ? claim->connection->account : claim->binding->owner);
    if (count + more > CLMATH_MAX_HOLDS)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "your names and connections have %d holds on %ss, and the limit is %d; "
                           "unbind or evict some",
                           count, registry->noun, CLMATH_MAX_HOLDS);
    return CLMATH_OK;
}

bool registry_holds(const struct registry *registry, const struct binding *binding) {
    return first_on(registry, binding);
}

static struct claim *insert(struct registry *registry, struct claim *claim) {
    struct claim *neighbour = first_on(registry, claim->binding);
    binding_ref(claim->binding);
    if (neighbour)
        TAILQ_INSERT_AFTER(&registry->claims, neighbour, claim, link);
    else
        TAILQ_INSERT_TAIL(&registry->claims, claim, link);
    return claim;
}

clmath_status registry_claim(struct registry *registry, struct bid *bid, struct binding *binding,
                             const struct claim **out, clmath_error *err) {
    struct claim *held = by_connection(registry, bid->caller, binding);
    struct claim *before = by_path(registry, bid->caller, bid->name);
    CLMATH_TRY(check_count(registry, bid->caller->account, !held + (bid->name[0] && !before), err));
    CLMATH_CLEANUP(clmath_freep) struct claim *hold = malloc(sizeof *hold);
    CLMATH_CLEANUP(clmath_freep) struct claim *named = malloc(sizeof *named);
    if (!hold || !named)
        return out_of_memory(err);
    *hold = (struct claim){ binding, .connection = bid->caller };
    *named =
        (struct claim){ binding, NULL, bid->variant, .note = bid->note, .is_shared = bid->share };
    memcpy(named->name, bid->name, sizeof named->name);
    CLMATH_TRY(account_reserve(binding->owner, HOST_MEMORY, note_bytes(named), "the note", err));

    bid->note = NULL;
    *out = held = held ? held : insert(registry, CLMATH_TAKE(hold));
    held->variant = bid->variant;
    if (bid->name[0])
        insert(registry, CLMATH_TAKE(named));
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
