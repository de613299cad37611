#include "daemon/selftest/examiner.h"

#include "daemon/methods/client.h"
#include "daemon/selftest/request.h"

#include <math.h>

#define TOLERANCE 1e-11

struct examiner {
    struct client client;
    struct blanks blanks;
    bool is_answered;
    clmath_error failure;
    double worst;
};

static void on_answered(struct client *client, const clmath_error *failure) {
    struct examiner *it = CONTAINER_OF(client, struct examiner, client);
    it->is_answered = true;
    it->failure = failure ? *failure : (clmath_error){ CLMATH_OK };
}

/* *out points into the bytes. */
static clmath_status unpack(const struct reply *message, msgpack_unpacked *out, clmath_error *err) {
    CLMATH_TRY(reply_check(message, err));
    return msgpack_unpack_next(out, message->bytes.data, message->bytes.size, NULL) ==
                   MSGPACK_UNPACK_SUCCESS
               ? CLMATH_OK
               : out_of_memory(err);
}

static const msgpack_object *body_of(const msgpack_unpacked *message) {
    return &message->data.via.array.ptr[3];
}

static clmath_status ask(struct examiner *it, const struct exchange *exchange,
                         msgpack_unpacked *answer, clmath_error *err) {
    /* A reply remembers a failure to grow, and has its result where a request has its arguments. */
    CLMATH_CLEANUP(reply_clear) struct reply request = { .buffering = &(struct buffering){ 0 } };
    reply_begin(&request, 0);
    request_pack(&request.packer, exchange->arguments, &it->blanks);
    CLMATH_CLEANUP(msgpack_unpacked_destroy) msgpack_unpacked unpacked = { 0 };
    CLMATH_TRY(unpack(&request, &unpacked, err));

    const msgpack_object method = {
        MSGPACK_OBJECT_STR, .via.str = { (uint32_t)strlen(exchange->method), exchange->method }
    };
    it->is_answered = false;
    reply_begin(&it->client.reply, 0);
    client_call(&it->client, &method, body_of(&unpacked));
    while (!it->is_answered)
        uv_run(it->client.service->engine.loop, UV_RUN_ONCE);
    if (it->failure.code != CLMATH_OK)
        return clmath_fail(err, it->failure.code, "%s answered %s: %s", exchange->method,
                           clmath_code_name(it->failure.code), it->failure.message);
    return unpack(&it->client.reply, answer, err);
}

/* Results of rank 3, and complex ones, are row-major already. */
static double weighted_sum(const clmath_array *array, int64_t count) {
    const int64_t rows = clmath_array_rows(array), columns = clmath_array_columns(array);
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        const int64_t at = array->order == CLMATH_ROW_MAJOR ? i : i % columns * rows + i / columns;
        double value;
        memcpy(&value, (const char *)array->data + at * sizeof value, sizeof value);
        sum += (1 + scatter(0, (uint64_t)i)) * value;
    }
    return sum;
}

static clmath_status compare(struct examiner *it, const char *method, const struct known *known,
                             const msgpack_object *result, clmath_error *err) {
    const msgpack_object *object = clmath_find_field(result, known->name);
    double number;
    clmath_array array = { .dtype = CLMATH_F64, .data = &number };
    if (!object)
        return clmath_fail(err, CLMATH_E_DEVICE, "%s gave no %s", method, known->name);
    if (!clmath_unpack_double(object, &number))
        CLMATH_TRY(clmath_unpack_array(object, known->name, &array, err));
    if (clmath_array_bytes(&array) != (size_t)known->count * sizeof(double))
        return clmath_fail(err, CLMATH_E_DEVICE, "%s gave %s as %s, not %" PRId64 " numbers",
                           method, known->name, clmath_shape_text(&array).text, known->count);

    const double sum = weighted_sum(&array, known->count);
    const double error = fabs(sum - known->sum) / known->magnitude;
    if (!(error <= TOLERANCE))
        return clmath_fail(err, CLMATH_E_DEVICE,
                           "%s gave a wrong %s: its weighted sum is %.15g, not %.15g", method,
                           known->name, sum, known->sum);
    it->worst = MAX(it->worst, error);
    return CLMATH_OK;
}

static clmath_status go_through(struct examiner *it, const struct check *check, clmath_error *err) {
    for (const struct exchange *exchange = check->exchanges; exchange->method; exchange++) {
        CLMATH_CLEANUP(msgpack_unpacked_destroy) msgpack_unpacked answer = { 0 };
        CLMATH_TRY(ask(it, exchange, &answer, err));
        const msgpack_object *result = body_of(&answer);
        const msgpack_object *placement = clmath_find_field(result, "placement");
        if (placement && !clmath_is_text(placement, it->blanks.placement))
            return clmath_fail(err, CLMATH_E_DEVICE, "the model was not placed on the %s",
                               it->blanks.placement);
        if (placement)
            clmath_unpack_integer(clmath_find_field(result, "model"), &it->blanks.model);
        for (const struct known *known = exchange->results; known && known->name; known++)
            CLMATH_TRY(compare(it, exchange->method, known, result, err));
    }
    return CLMATH_OK;
}

clmath_status examine(struct service *service, const struct check *check, enum placement placement,
                      double *worst, clmath_error *err) {
    struct examiner it = { .client = { service, .enclosure = -1, .on_answered = on_answered },
                           .blanks = { placement_name(placement) } };
    clmath_status status = client_arrive(&it.client, getuid(), err);
    if (status == CLMATH_OK)
        status = go_through(&it, check, err);
    client_leave(&it.client);
    *worst = it.worst;
    return status;
}
