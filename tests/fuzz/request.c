/* A client's stream as the daemon reads it, up to the point where a device is needed: the inbox,
 * the table of methods, operands, a sparse matrix's sorted rows, a model's family, data and sizes,
 * and the graph of a `run` with its gradient. The one resident matrix, "s", is sparse. */
#include "daemon/methods/dispatch.h"
#include "daemon/methods/glm_definition.h"
#include "daemon/methods/operands.h"
#include "daemon/methods/run.h"
#include "daemon/methods/sparse.h"
#include "daemon/server/inbox.h"
#include "daemon/text.h"
#include "proto/pack.h"
#include "tests/fuzz/fuzz.h"

#include <math.h>

/* A prime, so that reads end anywhere in a message. */
enum { BYTES_A_READ = 61 };

static clmath_status read_operands(const struct call *call, const struct argument *described,
                                   clmath_error *err) {
    for (; described->name; described++) {
        if (described->kind != ARG_VALUE && described->kind != ARG_OPERAND)
            continue;
        CLMATH_CLEANUP(operand_clear) struct operand operand = { 0 };
        const char *name = described->name;
        CLMATH_TRY(operand_read_real_or_sparse(call, call->arguments, name, name, &operand, err));
        if (operand.is_given && !operand.matrix)
            operand_is_finite(&operand); /* reads every value */
    }
    return CLMATH_OK;
}

/* Kernels rely on this. */
static void require_canonical(const struct sparse_rows *rows, const clmath_array *type) {
    REQUIRE(rows->count == type->shape[0] && rows->starts[0] == 0);
    for (int64_t row = 0; row < rows->count; row++) {
        REQUIRE(rows->starts[row] <= rows->starts[row + 1]);
        for (int32_t at = rows->starts[row], before = -1; at < rows->starts[row + 1]; at++) {
            REQUIRE(before < rows->columns[at] && rows->columns[at] < type->shape[1]);
            REQUIRE(!rows->values || (isfinite(rows->values[at]) && rows->values[at] != 0));
            before = rows->columns[at];
        }
    }
}

static clmath_status read_sparse(const struct call *call, clmath_error *err) {
    CLMATH_CLEANUP(compressed_clear) struct compressed given = { 0 };
    CLMATH_CLEANUP(canonical_clear) struct canonical sorted = { 0 };
    CLMATH_TRY(compressed_read(call, &given, err));
    CLMATH_TRY(compressed_sort(&given, call->caller->account, NULL, &sorted, err));
    require_canonical(&sorted.rows, &given.type);
    return CLMATH_OK;
}

static clmath_status read_model(struct call *call, const char *method, clmath_error *err) {
    CLMATH_CLEANUP(family_choice_clear) struct family_choice choice = { 0 };
    CLMATH_TRY(family_choice_read(&choice, call, err));
    if (!choice.family)
        CLMATH_TRY(family_choice_write(&choice, err));
    if (strcmp(method, "glm.families") == 0)
        return CLMATH_OK;
    CLMATH_CLEANUP(definition_clear) struct definition definition = { 0 };
    CLMATH_TRY(
        definition_read(call, choice.family, strcmp(method, "glm.eval") == 0, &definition, err));
    definition.classes = argument_count(call->arguments, "classes", 0);
    CLMATH_CLEANUP(design_clear) struct design design = { .memory_limit = UINT64_MAX };
    return design_init(&design, &definition, err);
}

static clmath_status read_computation(const struct call *call, enum script_use use,
                                      clmath_error *err) {
    CLMATH_CLEANUP(script_clear) struct script script;
    CLMATH_TRY(script_read(&script, call, use, err));
    FOR_EACH_VALUE (value, &script)
        value->is_kept = false; /* that would reserve the device's memory */
    CLMATH_CLEANUP(instance_clear) struct instance instance = { call, &script };
    return instance_make(&instance, err);
}

static struct service service;
static struct budget host_memory = { 1 << 20 };
static struct account account = { .quota = { NO_QUOTA }, .host = &host_memory };
static struct caller caller = { &account };

/* It has no buffer, which nothing here reads. */
static void store_sparse_matrix(void) {
    static struct engine engine;
    static struct sparse sparse = { .rows = 2, .columns = 3, .entries = 2, .column_type = AS_U16 };
    static struct matrix matrix = { .references = 1,
                                    .type = { .rank = 2, .shape = { 2, 3 } },
                                    .owner = &account,
                                    .sparse = &sparse };
    account.engine = &engine;
    REQUIRE(store_put(&service.store, &caller, &(struct listing){ "s" }, &matrix, NULL) ==
            CLMATH_OK);
}

static clmath_status read_call(const struct method *method, const msgpack_object *arguments,
                               clmath_error *err) {
    struct call call = { .service = &service, .caller = &caller, .arguments = arguments };
    CLMATH_TRY(arguments_check(method->arguments, arguments, method->name, err));
    CLMATH_TRY(read_operands(&call, method->arguments, err));
    if (argument(arguments, "starts"))
        return read_sparse(&call, err);
    if (argument(arguments, "family"))
        return read_model(&call, method->name, err);
    if (argument(arguments, "steps"))
        return read_computation(&call, strcmp(method->name, "run") == 0 ? TO_RUN : TO_STORE, err);
    return CLMATH_OK;
}

static void read_message(const msgpack_object *message) {
    if (message->type != MSGPACK_OBJECT_ARRAY || message->via.array.size != 4)
        return;
    const msgpack_object *name = &message->via.array.ptr[2], *list = name + 1;
    if (list->type != MSGPACK_OBJECT_ARRAY)
        return;
    const msgpack_object *arguments = list->via.array.size > 0 ? list->via.array.ptr : NULL;
    clmath_error err = { 0 };
    const struct method *method = methods;
    while (method->name && !clmath_is_text(name, method->name))
        method++;
    const clmath_status status = method->name ? read_call(method, arguments, &err) : CLMATH_OK;
    text_make_printable(err.message); /* as a reply does */
    fuzz_is_accepted(status, &err);
    REQUIRE(host_memory.used == 0);
}

/* `next` is where the first message that waits lies in the stream. */
static bool read_waiting(struct inbox *inbox, const uint8_t **next) {
    clmath_error err = { 0 };
    while (fuzz_is_accepted(inbox_scan(inbox, &err), &err)) {
        inbox_request_id(inbox);
        if (!inbox->frame.complete)
            return true;
        REQUIRE(memcmp(inbox->incoming.data + inbox->start, *next, inbox->frame.length) == 0);
        *next += inbox->frame.length;
        msgpack_object message;
        REQUIRE(inbox_take(inbox, &message, &err) == CLMATH_OK);
        read_message(&message);
        inbox_release(inbox);
    }
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLMATH_CLEANUP(inbox_clear) struct inbox inbox = { 0 };
    const uint8_t *next = data;
    if (store_count(&service.store) == 0)
        store_sparse_matrix();
    /* A message that claims more than there is would only make the inbox grow. */
    for (size_t sent = 0; sent < size && inbox.frame.length <= size;) {
        const uv_buf_t room = inbox_room(&inbox);
        const size_t count = MIN(size - sent, BYTES_A_READ);
        REQUIRE(room.base && room.len >= count);
        memcpy(room.base, data + sent, count);
        inbox_received(&inbox, count);
        sent += count;
        if (!read_waiting(&inbox, &next))
            break;
    }
    return 0;
}
