/* The loops here have no branches, so that they become vector instructions. */
#include "daemon/store/storage.h"

#include "daemon/common.h"

#include <float.h>
#include <math.h>

#define DEFINE_CODEC(type)                                                                         \
    static void encode_##type(const double *restrict from, int64_t count, void *restrict to) {     \
        for (int64_t i = 0; i < count; i++)                                                        \
            memcpy((char *)to + i * sizeof(type), &(type){ (type)from[i] }, sizeof(type));         \
    }                                                                                              \
    static void decode_##type(const void *restrict from, int64_t count, double *restrict to) {     \
        for (int64_t i = 0; i < count; i++) {                                                      \
            type value;                                                                            \
            memcpy(&value, (const char *)from + i * sizeof value, sizeof value);                   \
            to[i] = value;                                                                         \
        }                                                                                          \
    }
#define CODEC(type) encode_##type, decode_##type

DEFINE_CODEC(double)
DEFINE_CODEC(float)
DEFINE_CODEC(int32_t)
DEFINE_CODEC(int16_t)
DEFINE_CODEC(uint16_t)
DEFINE_CODEC(int8_t)
DEFINE_CODEC(uint8_t)

const struct storage_type storage_types[STORAGE_TYPES] = {
    [AS_F64] = { "double", CLMATH_F64, CODEC(double) },
    [AS_F32] = { "float", CLMATH_F32, CODEC(float) },
    [AS_I32] = { "int", CLMATH_I32, CODEC(int32_t) },
    [AS_I16] = { "short", CLMATH_I16, CODEC(int16_t) },
    [AS_U16] = { "ushort", CLMATH_U16, CODEC(uint16_t) },
    [AS_I8] = { "char", CLMATH_I8, CODEC(int8_t) },
    [AS_U8] = { "uchar", CLMATH_U8, CODEC(uint8_t) },
};

enum storage storage_of_dtype(clmath_dtype dtype) {
    enum storage type = STORAGE_TYPES - 1;
    while (type > AS_F64 && storage_types[type].dtype != dtype)
        type--;
    return type;
}

/* ---- Which types hold some values ------------------------------------------------------------ */

enum {
    FLOATS = 1 << AS_F32,
    SHORT_INTEGERS = 1 << AS_I16 | 1 << AS_U16 | 1 << AS_I8 | 1 << AS_U8,
    INTEGERS = 1 << AS_I32 | SHORT_INTEGERS,
};

static uint64_t bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Adding 1.5 * 2^52 rounds a value, and leaves it in the low bits in two's complement. What is too
 * large for that, or not finite, sets high bits. */
static storage_set integers_that_hold(const double *values, int64_t panels, int64_t step) {
    const double shift = 0x1.8p52;
    uint64_t lost = 0, as_unsigned = 0, as_signed = 0;
    for (int64_t panel = 0; panel < panels; panel++)
        for (int row = 0; row < PANEL_ROWS; row++) {
            const double value = values[panel * step + row], shifted = value + shift;
            const uint64_t whole = bits_of(shifted) - bits_of(shift);
            lost |= bits_of(shifted - shift) ^ bits_of(value);
            as_unsigned |= whole;
            as_signed |= whole ^ whole << 1; /* zero where a bit only repeats the sign */
        }
    if (lost)
        return 0;
    return (storage_set)(!(as_signed >> 32) << AS_I32 | !(as_signed >> 16) << AS_I16 |
                         !(as_unsigned >> 16) << AS_U16 | !(as_signed >> 8) << AS_I8 |
                         !(as_unsigned >> 8) << AS_U8);
}

/* OpenCL lets a device take a denormal float for zero, so those stay doubles. */
static bool floats_hold(const double *values, int64_t panels, int64_t step) {
    uint64_t lost = 0;
    for (int64_t panel = 0; panel < panels; panel++)
        for (int row = 0; row < PANEL_ROWS; row++) {
            const double value = values[panel * step + row];
            const double flushed = fabs(value) < FLT_MIN ? 0 : value;
            lost |= bits_of((float)flushed) ^ bits_of(value);
        }
    return !(lost << 1); /* only the sign of a zero can differ alone */
}

/* The values are a column of panels that lie `step` values apart. */
static storage_set narrow_down_column(storage_set set, const double *values, int64_t panels,
                                      int64_t step) {
    if (set & INTEGERS)
        set &= ~INTEGERS | integers_that_hold(values, panels, step);
    if (set & FLOATS && !(set & SHORT_INTEGERS) && !floats_hold(values, panels, step))
        set &= ~FLOATS;
    return set;
}

storage_set storage_narrow_down(storage_set set, const double *values, int64_t count) {
    const int64_t panels = count / PANEL_ROWS;
    double rest[PANEL_ROWS] = { 0 }; /* every type holds zero */
    for (int64_t i = 0; i < count % PANEL_ROWS; i++)
        rest[i] = values[panels * PANEL_ROWS + i];
    set = narrow_down_column(set, rest, 1, PANEL_ROWS);
    return narrow_down_column(set, values, panels, PANEL_ROWS);
}

clmath_status storage_sets_new(int64_t columns, storage_set **out, clmath_error *err) {
    CLMATH_TRY(ALLOCATE(*out, columns, err));
    memset(*out, ANY_STORAGE, (size_t)columns);
    return CLMATH_OK;
}

/* A few panels at a time, since a column of many would not stay in the first cache. */
void storage_sets_narrow_down(storage_set *sets, int64_t columns, const double *panels,
                              int64_t count) {
    enum { AT_ONCE = 16 };
    const int64_t step = columns * PANEL_ROWS;
    for (int64_t first = 0; first < count; first += AT_ONCE)
        for (int64_t column = 0; column < columns; column++)
            sets[column] =
                narrow_down_column(sets[column], panels + first * step + column * PANEL_ROWS,
                                   MIN(count - first, AT_ONCE), step);
}

enum storage storage_best(storage_set set) {
    const enum storage last = 31 - __builtin_clz(set);
    return last == AS_I32 && set & FLOATS ? AS_F32 : last;
}

/* ---- Forms ----------------------------------------------------------------------------------- */

struct panel_form panel_form_of(const int counts[STORAGE_TYPES]) {
    struct panel_form form = { 0 };
    for (int type = 0; type < STORAGE_TYPES; type++) {
        form.first[type + 1] = form.first[type] + counts[type];
        form.offset[type] = form.bytes;
        form.bytes += counts[type] * PANEL_ROWS * STORAGE_BYTES(type);
    }
    if (form.first[AS_I8] > 0)
        form.bytes = roundup(form.bytes, 16);
    return form;
}
