/* How the skeletons read dense columns. X_TYPES has a bit for each type that x may have. Callers
 * make `type` a constant where they can. This file is compiled as C and as OpenCL C. */

#define X_HAS(type) (X_TYPES >> (type)&1)

#ifdef VECTOR_ROWS

/* Converting takes a CPU longer than multiplying. So each lane gets a word of four bytes, keeps its
 * own, and takes the exponent under which that counts in ones. */
INLINE vector from_bytes(const global uchar *from, ulong sign) {
    const vector_bits shift = BYTE_SHIFTS, one = (shift - shift + 1) << shift;
    const vector_bits zero = (1075 - shift) << 52 | one * sign;
    return vector_from_bits((spread_words(from) & one * 255) ^ zero) - vector_from_bits(zero);
}

/* Neighbouring rows of a column, for a CPU. */
INLINE vector x_read_vector(int type, const global uchar *from) {
    if (STORAGE_BYTES(type) == 1)
        return from_bytes(from, type == AS_I8 ? 128 : 0);
#define CASE(name, scalar)                                                                         \
    if (type == (name))                                                                            \
        return load_vector((const global scalar *)from);
    EACH_STORAGE(CASE)
#undef CASE
    return vector_of(0);
}

#else

/* A GPU converts integers slowly. But one in the low word of 2^52 needs only a subtraction. */
INLINE double from_bits(int type, uint bits) {
    if (type == AS_F32)
        return as_float(bits);
    const uint sign = type == AS_U8 || type == AS_U16 ? 0 : 1u << (8 * STORAGE_BYTES(type) - 1);
    return as_double((uint2)(bits ^ sign, 0x43300000)) - (0x1p52 + sign);
}

/* The converter works beside the rest, so it has time for every other one. */
INLINE double2 from_bit_pair(int type, uint2 bits) {
    const bool converts = type == AS_U8 || type == AS_U16;
    return (double2)(from_bits(type, bits.x),
                     converts ? (double)(ushort)bits.y : from_bits(type, bits.y));
}

/* Two rows of a column, for a GPU. */
#define PAIR_READER(name, space)                                                                   \
    INLINE double2 name(int type, const space uchar *from) {                                       \
        UNROLLED                                                                                   \
        for (int t = AS_F32; t < STORAGE_TYPES; t++) {                                             \
            if (!X_HAS(t) || (type != t && X_TYPES != 1 << t))                                     \
                continue;                                                                          \
            const uint2 bits = STORAGE_BYTES(t) == 4   ? *(const space uint2 *)from                \
                               : STORAGE_BYTES(t) == 2 ? split(*(const space uint *)from, 16)      \
                                                       : split(*(const space ushort *)from, 8);    \
            return from_bit_pair(t, bits);                                                         \
        }                                                                                          \
        return space##_doubles((const space double2 *)from);                                       \
    }

INLINE uint2 split(uint both, int bits) {
    return (uint2)(both & ((1u << bits) - 1), both >> bits);
}

/* x is read once, so it should not push anything else out of the first cache. */
INLINE double2 global_doubles(const global double2 *from) {
#if TENSOR
    double first, second;
    __asm__ volatile("ld.global.nc.L1::no_allocate.v2.f64 {%0, %1}, [%2];"
                     : "=d"(first), "=d"(second)
                     : "l"(from));
    return (double2)(first, second);
#else
    return *from;
#endif
}

#define local_doubles(from) (*(from))

PAIR_READER(x_read_pair, global)
PAIR_READER(x_read_local_pair, local)

/* All rows of a panel's column, for a type of one byte. */
INLINE void x_read_local_bytes(int type, const local uchar *from, double2 *pairs) {
    const uint2 words = *(const local uint2 *)from;
    UNROLLED
    for (int i = 0; i < 4; i++) {
        const uint two = (i < 2 ? words.x : words.y) >> i % 2 * 16;
        pairs[i] = from_bit_pair(type, (uint2)(two & 255, two >> 8 & 255));
    }
}

INLINE void x_fill_local_pair(int type, local uchar *to, bool value) {
#define CASE(name, scalar)                                                                         \
    if (X_HAS(name) && type == (name))                                                             \
        ((local scalar *)to)[0] = ((local scalar *)to)[1] = value;
    EACH_STORAGE(CASE)
#undef CASE
}

#endif
