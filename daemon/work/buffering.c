#include "daemon/work/buffering.h"

#include "proto/size.h"

void buffering_change(struct buffering *buffering, uint64_t before, uint64_t after) {
    if (!buffering->of_user || before == after)
        return;
    buffering->bytes += after - before;
    buffering->of_user->used += after - before;
}

bool buffering_admits(const struct buffering *buffering, uint64_t bytes) {
    const struct budget *of_user = buffering->of_user;
    return bytes <= SMALL_MESSAGE_BYTES || !of_user ||
           of_user->used <= of_user->limit + buffering->bytes;
}

clmath_status buffering_refuse(const struct buffering *buffering, clmath_error *err) {
    const uint64_t limit = buffering->of_user->limit;
    return clmath_fail(err, CLMATH_E_LIMIT,
                       "the messages of your other connections take more than the limit of %s "
                       "(%" PRIu64 " bytes); have fewer large requests and unread replies at once",
                       clmath_size_text(limit).text, limit);
}

/* A stream of chunks should meet no fresh pages, but idle connections must not use up the limit. */
size_t buffering_worth_keeping(const struct buffering *buffering) {
    enum { FOR_CHUNKS = 12 << 20 };
    const struct budget *of_user = buffering->of_user;
    return of_user && of_user->used <= of_user->limit / 4 ? FOR_CHUNKS : SMALL_MESSAGE_BYTES;
}
