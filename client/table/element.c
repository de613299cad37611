#include "client/table/element.h"

#include "proto/macros.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

/* IEEE 754 binary16: a sign, 5 bits of exponent and 10 of fraction. */
static double from_half(uint16_t bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const double size = exponent == 31  ? INFINITY
                        : exponent == 0 ? ldexp(fraction, -24)
                                        : ldexp(1024 + fraction, exponent - 25);
    return bits >> 15 ? -size : size;
}

static double from_signed(int64_t integer) {
    const double value = (double)integer;
    return value < 0x1p63 && (int64_t)value == integer ? value : NAN;
}

static double from_unsigned(uint64_t integer) {
    const double value = (double)integer;
    return value < 0x1p64 && (uint64_t)value == integer ? value : NAN;
}

#define CONVERTER(name, type, to_double)                                                           \
    static void name(const char *bytes, size_t count, double *out) {                               \
        for (size_t i = 0; i < count; i++) {                                                       \
            type stored;                                                                           \
            memcpy(&stored, bytes + i * sizeof stored, sizeof stored);                             \
            out[i] = to_double(stored);                                                            \
        }                                                                                          \
    }

CONVERTER(convert_b1, uint8_t, (bool))
CONVERTER(convert_i1, int8_t, (double))
CONVERTER(convert_i2, int16_t, (double))
CONVERTER(convert_i4, int32_t, (double))
CONVERTER(convert_i8, int64_t, from_signed)
CONVERTER(convert_u1, uint8_t, (double))
CONVERTER(convert_u2, uint16_t, (double))
CONVERTER(convert_u4, uint32_t, (double))
CONVERTER(convert_u8, uint64_t, from_unsigned)
CONVERTER(convert_f2, uint16_t, from_half)
CONVERTER(convert_f4, float, (double))
CONVERTER(convert_f8, double, (double))

static const struct element elements[] = {
    { "b1", 1, 1, convert_b1 }, { "i1", 1, 1, convert_i1 },   { "i2", 2, 1, convert_i2 },
    { "i4", 4, 1, convert_i4 }, { "i8", 8, 1, convert_i8 },   { "u1", 1, 1, convert_u1 },
    { "u2", 2, 1, convert_u2 }, { "u4", 4, 1, convert_u4 },   { "u8", 8, 1, convert_u8 },
    { "f2", 2, 1, convert_f2 }, { "f4", 4, 1, convert_f4 },   { "f8", 8, 1, convert_f8 },
    { "c8", 8, 2, convert_f4 }, { "c16", 16, 2, convert_f8 },
};

const struct element *element_find(const char *code) {
    for (size_t i = 0; i < COUNT_OF(elements); i++)
        if (strcmp(elements[i].code, code) == 0)
            return &elements[i];
    return NULL;
}

bool element_is_integer(const struct element *element) {
    return element->code[0] == 'i' || element->code[0] == 'u';
}

void element_swap(const struct element *element, char *bytes, size_t count) {
    const size_t size = element->size / element->parts;
    for (char *part = bytes; part < bytes + count * element->size; part += size)
        for (size_t i = 0; i < size / 2; i++) {
            const char byte = part[i];
            part[i] = part[size - 1 - i];
            part[size - 1 - i] = byte;
        }
}
