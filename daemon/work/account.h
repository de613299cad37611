/* The users who have connected, and the memory that each holds. An account lasts as long as the
 * daemon, so its address stands for its user. */
#pragma once

#include "daemon/work/engine.h"

#define NO_QUOTA UINT64_MAX

enum { USER_NAME_BYTES = 64, MOST_KERNELS_LOADED = 4096 };

struct allowances {
    uint64_t host_memory; /* for all users together; 0: a share of the machine's */
    uint64_t quota;       /* for each user, on the device and the host together */
    uint64_t messages;    /* for each user's; 0: a share of the machine's memory */
    struct quota {
        char user[USER_NAME_BYTES]; /* or number */
        uint64_t bytes;
    } * exceptions; /* the last for a user counts */
    size_t exception_count;
};

enum binding_kind { MODELS, PROGRAMS, BINDING_KINDS };

/* A user's part of a registry, which keeps it. */
struct holdings {
    TAILQ_HEAD(, binding) bindings;
    TAILQ_HEAD(, ending) endings; /* the oldest first */
    struct hashmap endings_by_number;
    int64_t binding_count, claim_count;
};

struct account {
    struct engine *engine;
    uid_t uid;
    char name[USER_NAME_BYTES];
    struct budget quota, *host;
    _Atomic uint64_t on_host; /* a part of quota.used */
    struct budget messages;   /* may be overdrawn: see struct buffering */
    int64_t clients, matrices;
    int64_t kernels_loaded;      /* by the driver for good. Only the compiling worker uses it. */
    uint64_t stack_bytes;        /* that its pieces of stacks hold */
    LIST_HEAD(, entry) entries;  /* of its matrices in the store */
    LIST_HEAD(, upload) uploads; /* that hold memory */
    struct hashmap copies;       /* that its models share: daemon/store/copy.h */
    struct holdings holdings[BINDING_KINDS];
    struct hashmap_link by_uid;
    STAILQ_ENTRY(account) link;
};

struct accounts {
    struct engine *engine;
    const struct allowances *allowances;
    struct budget host;
    uint64_t for_messages; /* of each user */
    STAILQ_HEAD(, account) all;
    struct hashmap by_uid;
};

void accounts_init(struct accounts *accounts, struct engine *engine,
                   const struct allowances *allowances);
void accounts_clear(struct accounts *accounts);
clmath_status accounts_find(struct accounts *accounts, uid_t uid, struct account **out,
                            clmath_error *err);

enum memory { DEVICE_MEMORY, HOST_MEMORY };

/* Any thread may call these. `what` names the need in a refusal. */
clmath_status account_reserve(struct account *account, enum memory memory, uint64_t bytes,
                              const char *what, clmath_error *err);
void account_unreserve(struct account *account, enum memory memory, uint64_t bytes);

/* Messages up to this size are served however much is held. */
enum { SMALL_MESSAGE_BYTES = 256 << 10 };

/* The host memory that one connection holds for messages: requests, replies and its window. Only
 * what the user's other connections hold counts against it. So a connection alone can send any
 * message, and a user's total stays below the limit plus one connection's.
 *
 * Any thread may use it. While `of_user` is NULL, nothing is counted. */
struct buffering {
    struct budget *of_user;
    _Atomic uint64_t bytes;
};

/* Notes that something which held `before` bytes now holds `after`. */
void buffering_change(struct buffering *buffering, uint64_t before, uint64_t after);

bool buffering_admits(const struct buffering *buffering, uint64_t bytes);
clmath_status buffering_refuse(const struct buffering *buffering, clmath_error *err);

/* The largest buffer to keep for the next message. */
size_t buffering_worth_keeping(const struct buffering *buffering);
