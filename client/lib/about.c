/* What the daemon says of itself and of its users. */
#include "client/common/check.h"
#include "client/common/handles.h"
#include "client/lib/client.h"
#include "client/lib/result.h"
#include "proto/pack.h"

static clmath_status read_user(const msgpack_object *map, clmath_user_info *user,
                               clmath_error *err) {
    CLMATH_TRY(clmath_reply_text(map, "name", &user->name, err));
    CLMATH_TRY(clmath_reply_integer(map, "uid", &user->uid, err));
    CLMATH_TRY(clmath_reply_integer(map, "clients", &user->clients, err));
    CLMATH_TRY(clmath_reply_integer(map, "matrices", &user->matrices, err));
    CLMATH_TRY(clmath_reply_integer(map, "models", &user->models, err));
    CLMATH_TRY(clmath_reply_integer(map, "programs", &user->programs, err));
    CLMATH_TRY(clmath_reply_integer(map, "memory_used", &user->memory_used, err));
    CLMATH_TRY(clmath_reply_integer(map, "host_memory_used", &user->host_memory_used, err));
    user->quota = -1;
    return clmath_find_field(map, "quota") ? clmath_reply_integer(map, "quota", &user->quota, err)
                                           : CLMATH_OK;
}

clmath_status clmath_user_list(clmath_client *client, clmath_user_info **out, clmath_error *err) {
    const msgpack_object *reply;
    msgpack_object_array users;
    CLMATH_TRY(clmath_client_ask(client, "user.list", &reply, err));
    CLMATH_TRY(clmath_reply_list(reply, "users", &users, err));

    CLMATH_CLEANUP(clmath_user_list_freep) clmath_user_info *first = NULL;
    clmath_user_info **end = &first;
    for (uint32_t i = 0; i < users.size; i++, end = &(*end)->next) {
        *end = calloc(1, sizeof **end);
        if (!*end)
            return clmath_out_of_memory(err, "the list of users");
        CLMATH_TRY(read_user(&users.ptr[i], *end, err));
    }
    *out = CLMATH_TAKE(first);
    return CLMATH_OK;
}

void clmath_user_list_free(clmath_user_info *first) {
    for (clmath_user_info *next; first; first = next) {
        next = first->next;
        free((char *)first->name);
        free(first);
    }
}

static clmath_status ask_for_result(clmath_client *client, const char *method, clmath_result **out,
                                    clmath_error *err) {
    const msgpack_object *reply;
    CLMATH_TRY(clmath_client_ask(client, method, &reply, err));
    return clmath_result_new(reply, out, err);
}

clmath_status clmath_hello(clmath_client *client, clmath_result **out, clmath_error *err) {
    return ask_for_result(client, "hello", out, err);
}

clmath_status clmath_stats(clmath_client *client, clmath_result **out, clmath_error *err) {
    return ask_for_result(client, "stats", out, err);
}
