#include "daemon/selftest/request.h"

#include "proto/array.h"
#include "proto/pack.h"

#include <math.h>

static uint32_t seed_of(const char *key) {
    uint32_t seed = 0;
    while (*key)
        seed = seed * 31 + (unsigned char)*key++;
    return seed;
}

/* `index` counts in row-major order. */
static double value_at(const struct item *item, uint32_t seed, int64_t index) {
    const int64_t rows = item->shape[0], columns = MAX(item->shape[1], 1);
    const int64_t row = index / columns, column = index % columns;
    if (item->kind == ITEM_DEFINITE)
        index = MAX(row, column) * columns + MIN(row, column);
    double share = scatter(seed, (uint64_t)index);
    if (item->kind == ITEM_RISING)
        share = ((double)row + share) / (double)rows;
    const double value = item->low + (item->high - item->low) * share;
    if (item->kind == ITEM_DEFINITE && row == column)
        return value + (double)rows;
    return item->kind == ITEM_WHOLES ? floor(value) : value;
}

static void pack_array(msgpack_packer *packer, const struct item *item) {
    clmath_array array = { .dtype = item->kind == ITEM_COMPLEX  ? CLMATH_C128
                                    : item->kind == ITEM_WHOLES ? CLMATH_I32
                                                                : CLMATH_F64,
                           .order = CLMATH_ROW_MAJOR };
    for (; array.rank < (int)COUNT_OF(item->shape) && item->shape[array.rank]; array.rank++)
        array.shape[array.rank] = item->shape[array.rank];
    clmath_pack_array_header(packer, &array);
    const uint32_t seed = seed_of(item->key);
    const int64_t count = clmath_array_count(&array) * (item->kind == ITEM_COMPLEX ? 2 : 1);
    for (int64_t i = 0; i < count; i++) {
        const double value = value_at(item, seed, i);
        if (item->kind == ITEM_WHOLES)
            msgpack_pack_bin_body(packer, &(int32_t){ (int32_t)value }, sizeof(int32_t));
        else
            msgpack_pack_bin_body(packer, &value, sizeof value);
    }
}

static void pack_item(msgpack_packer *packer, const struct item *item,
                      const struct blanks *blanks) {
    size_t count = 0;
    while (item->items && item->items[count].kind)
        count++;
    if (item->key)
        clmath_pack_text(packer, item->key);
    switch (item->kind) {
    case ITEM_TEXT:
        clmath_pack_text(packer, item->text);
        break;
    case ITEM_NUMBER:
        msgpack_pack_double(packer, item->low);
        break;
    case ITEM_TRUE:
        msgpack_pack_true(packer);
        break;
    case ITEM_MAP:
        msgpack_pack_map(packer, count);
        break;
    case ITEM_LIST:
        msgpack_pack_array(packer, count);
        break;
    case ITEM_MODEL:
        msgpack_pack_int64(packer, blanks->model);
        break;
    case ITEM_PLACEMENT:
        clmath_pack_text(packer, blanks->placement);
        break;
    default:
        pack_array(packer, item);
    }
    for (size_t i = 0; i < count; i++)
        pack_item(packer, &item->items[i], blanks);
}

void request_pack(msgpack_packer *packer, const struct item *arguments,
                  const struct blanks *blanks) {
    pack_item(packer, &(struct item){ ITEM_MAP, .items = arguments }, blanks);
}
