/* Framing and arrays, which both ends use. A frame ends where msgpack-c says that the message does,
 * however its bytes arrive, and an array that is accepted survives packing. */
#include "proto/array.h"
#include "proto/frame.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void require_survives_packing(const clmath_array *array) {
    msgpack_sbuffer bytes;
    msgpack_packer packer;
    msgpack_unpacked message;
    msgpack_sbuffer_init(&bytes);
    msgpack_packer_init(&packer, &bytes, msgpack_sbuffer_write);
    msgpack_unpacked_init(&message);
    clmath_pack_array(&packer, array);
    REQUIRE(msgpack_unpack_next(&message, bytes.data, bytes.size, NULL) == MSGPACK_UNPACK_SUCCESS);

    clmath_array back;
    REQUIRE(clmath_unpack_array(&message.data, "it", &back, NULL) == CLMATH_OK);
    REQUIRE(back.rank == array->rank && back.dtype == array->dtype && back.order == array->order);
    REQUIRE(memcmp(back.shape, array->shape, sizeof back.shape) == 0);
    REQUIRE(memcmp(back.data, array->data, clmath_array_bytes(array)) == 0);
    msgpack_unpacked_destroy(&message);
    msgpack_sbuffer_destroy(&bytes);
}

static void read_arrays(const msgpack_object *object) {
    clmath_array array;
    clmath_error err = { 0 };
    if (fuzz_is_accepted(clmath_unpack_array(object, "it", &array, &err), &err))
        require_survives_packing(&array);
    for (uint32_t i = 0; object->type == MSGPACK_OBJECT_ARRAY && i < object->via.array.size; i++)
        read_arrays(&object->via.array.ptr[i]);
    for (uint32_t i = 0; object->type == MSGPACK_OBJECT_MAP && i < object->via.map.size; i++)
        read_arrays(&object->via.map.ptr[i].val);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct clmath_frame whole = { 0 }, trickled = { 0 };
    clmath_error err = { 0 };
    const clmath_status status = clmath_frame_scan(&whole, data, size, &err);
    clmath_status last = CLMATH_OK;
    for (size_t arrived = 1; arrived <= size; arrived++)
        last = clmath_frame_scan(&trickled, data, arrived, NULL);
    REQUIRE(last == status && trickled.complete == whole.complete &&
            trickled.length == whole.length);
    if (!fuzz_is_accepted(status, &err) || !whole.complete)
        return 0;

    msgpack_unpacked message;
    size_t length = 0;
    msgpack_unpacked_init(&message);
    REQUIRE(msgpack_unpack_next(&message, (const char *)data, size, &length) ==
            MSGPACK_UNPACK_SUCCESS);
    REQUIRE(length == whole.length);
    read_arrays(&message.data);
    msgpack_unpacked_destroy(&message);
    return 0;
}
