#include "daemon/common.h"
#include "daemon/store/storage.h"
#include "proto/array.h"
#include "tests/unit/suites.h"

#include <float.h>
#include <math.h>

static const struct {
    double value;
    enum storage best;
} edges[] = {
    { 0, AS_U8 },
    { 127, AS_U8 },
    { 255, AS_U8 },
    { -1, AS_I8 },
    { -128, AS_I8 },
    { 256, AS_U16 },
    { 65535, AS_U16 },
    { -129, AS_I16 },
    { -32768, AS_I16 },
    { 65536, AS_F32 },
    { -32769, AS_F32 },
    { 0x1p24 + 1, AS_I32 },
    { INT32_MAX, AS_I32 },
    { -INT32_MAX, AS_I32 },
    { INT32_MIN, AS_F32 },
    { 0x1p31 + 1, AS_F64 },
    { -0x1p31 - 1, AS_F64 },
    { 0x1p32, AS_F32 },
    { 0x1p52, AS_F32 },
    { -0x1.8p52, AS_F32 },
    { -0x1.8p53, AS_F32 },
    { -0.0, AS_F32 },
    { 0.5, AS_F32 },
    { 0.1, AS_F64 },
    { FLT_MAX, AS_F32 },
    { 0x1p128, AS_F64 },
    { -FLT_MIN, AS_F32 },
    { 0x1p-127, AS_F64 },
    { DBL_TRUE_MIN, AS_F64 },
    { -INFINITY, AS_F32 },
    { NAN, AS_F32 },
    { __builtin_nan("1954"), AS_F64 },
    { __builtin_nans(""), AS_F64 },
};

START_TEST(a_value_gets_the_narrowest_type_and_all_that_hold_it_give_back_its_bits) {
    for (int64_t at = 0; at < 19; at++) {
        double values[19] = { 0 }, again[19];
        char encoded[1 + sizeof values];
        values[at] = edges[_i].value;
        const storage_set set = storage_narrow_down(ANY_STORAGE, values, 19);
        ck_assert_int_eq(storage_best(set), edges[_i].best);
        for (int type = 0; type < STORAGE_TYPES; type++) {
            if (!(set >> type & 1))
                continue;
            storage_encode(type, values, 19, encoded + 1);
            storage_decode(type, encoded + 1, 19, again);
            ck_assert_mem_eq(again, values, sizeof values);
        }
    }
}
END_TEST

static enum storage best_of_two(double first, double second) {
    const storage_set set = storage_narrow_down(ANY_STORAGE, &first, 1);
    return storage_best(storage_narrow_down(set, &second, 1));
}

START_TEST(a_set_remembers_earlier_runs) {
    ck_assert_int_eq(best_of_two(127, -1), AS_I8);
    ck_assert_int_eq(best_of_two(128, -1), AS_I16);
    ck_assert_int_eq(best_of_two(-1, 32767), AS_I16);
    ck_assert_int_eq(best_of_two(-1, 32768), AS_F32);
    ck_assert_int_eq(best_of_two(INT32_MIN, 0x1p24 + 1), AS_I32);
    ck_assert_int_eq(best_of_two(0x1p24 + 1, 0.5), AS_F64);
}
END_TEST

START_TEST(each_type_has_a_dtype_of_its_size) {
    ck_assert_int_eq(clmath_dtype_size(storage_types[_i].dtype), STORAGE_BYTES(_i));
    ck_assert_int_eq(storage_of_dtype(storage_types[_i].dtype), _i);
}
END_TEST

START_TEST(a_panel_is_padded_unless_it_has_only_bytes) {
    const struct panel_form mixed = panel_form_of((int[STORAGE_TYPES]){ 2, [AS_U16] = 1, 0, 3 });
    const struct panel_form expected = { { 0, 2, 2, 2, 2, 3, 3, 6 },
                                         { 0, 128, 128, 128, 128, 144, 144 },
                                         176 };
    ck_assert_mem_eq(&mixed, &expected, sizeof expected);
    ck_assert_int_eq(panel_form_of((int[STORAGE_TYPES]){ [AS_I8] = 1, 2 }).bytes, 24);
}
END_TEST

void add_storage_tests(TCase *tests) {
    tcase_add_loop_test(tests,
                        a_value_gets_the_narrowest_type_and_all_that_hold_it_give_back_its_bits, 0,
                        COUNT_OF(edges));
    tcase_add_test(tests, a_set_remembers_earlier_runs);
    tcase_add_loop_test(tests, each_type_has_a_dtype_of_its_size, 0, STORAGE_TYPES);
    tcase_add_test(tests, a_panel_is_padded_unless_it_has_only_bytes);
}
