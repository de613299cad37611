#include "tests/client/fixture.h"

#include <clmath/dense.h>
#include <complex.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static int64_t parts_of(const clmath_stack *stack) {
    return stack->dtype == CLMATH_C128 ? 2 : 1;
}

static clmath_stack random_stack(clmath_stack stack) {
    if (stack.trans != CLMATH_PLAIN) {
        const int64_t rows = stack.rows;
        stack.rows = stack.columns;
        stack.columns = rows;
    }
    stack.data = random_doubles((size_t)(stack.count * stack.rows * stack.columns * 2));
    return stack;
}

/* As it enters the product. */
static double complex element(const clmath_stack *stack, int64_t matrix, int64_t i, int64_t j) {
    const int64_t row = stack->trans ? j : i, column = stack->trans ? i : j;
    const int64_t within = stack->order == CLMATH_ROW_MAJOR ? row * stack->columns + column
                                                            : column * stack->rows + row;
    const double *at =
        (const double *)stack->data +
        (matrix % stack->count * stack->rows * stack->columns + within) * parts_of(stack);
    const double imaginary = parts_of(stack) == 2 ? at[1] : 0;
    return at[0] + I * (stack->trans == CLMATH_CONJUGATE_TRANSPOSE ? -imaginary : imaginary);
}

/* Checks all the elements of a small result, and a thousand of a large one. */
static void check_products(const clmath_stack *a, const clmath_stack *b, clmath_order order) {
    clmath_stack c;
    assert_ok(clmath_stack_product_type(a, b, order, &c, &error));
    const int64_t count = c.count * c.rows * c.columns, terms = a->trans ? a->rows : a->columns;
    double *values = random_doubles((size_t)(count * parts_of(&c)));
    assert_ok(clmath_stack_multiply(client, a, b, order, values, NULL, &error));
    c.data = values;
    int64_t wrong = 0;
    for (int64_t at = count - 1; at >= 0; at -= (count / 1000) | 1) {
        const int64_t matrix = at / c.columns / c.rows, i = at / c.columns % c.rows;
        const int64_t j = at % c.columns;
        double complex sum = 0;
        for (int64_t term = 0; term < terms; term++)
            sum += element(a, matrix, i, term) * element(b, matrix, term, j);
        wrong += !(cabs(element(&c, matrix, i, j) - sum) <= 1e-15 * (double)terms);
    }
    ck_assert_int_eq(wrong, 0);
    free(values);
}

/* The digits of `choice` pick the trans, order and dtype of each side, and the result's order. */
static void check_choice(int choice, int64_t count, int64_t rows, int64_t terms, int64_t columns) {
    clmath_stack sides[] = { { NULL, count, rows, terms }, { NULL, count, terms, columns } };
    for (int i = 0; i < 2; i++, choice /= 12) {
        sides[i].trans = choice % 3;
        sides[i].order = choice / 3 % 2;
        sides[i].dtype = choice / 6 % 2 ? CLMATH_C128 : CLMATH_F64;
        sides[i] = random_stack(sides[i]);
    }
    check_products(&sides[0], &sides[1], choice % 2);
    free((void *)sides[0].data);
    free((void *)sides[1].data);
}

enum { CHOICES = 12 * 12 * 2 };

START_TEST(every_trans_order_and_dtype_matches_a_plain_loop) {
    for (int choice = 0; choice < CHOICES; choice++)
        check_choice(choice, 3, 4, 5, 2);
}
END_TEST

START_TEST(a_long_stack_streams_in_pieces) {
    check_choice(32, 100003, 2, 3, 2);
    check_choice(CHOICES - 1, 1001, 17, 9, 33);
}
END_TEST

START_TEST(a_large_product_is_cut_into_blocks) {
    check_choice(82, 1, 1501, 2, 1403);
    check_choice(CHOICES - 14, 2, 1, 600001, 3);
}
END_TEST

START_TEST(no_terms_give_zeros_and_no_products_give_nothing) {
    double c[2] = { 1, 1 };
    clmath_stack a = { NULL, 2, 1, 0 }, b = { NULL, 2, 0, 1 };
    assert_ok(clmath_stack_multiply(client, &a, &b, CLMATH_ROW_MAJOR, c, NULL, &error));
    ck_assert(c[0] == 0 && c[1] == 0);
    a.count = b.count = 0;
    assert_ok(clmath_stack_multiply(client, &a, &b, CLMATH_ROW_MAJOR, NULL, NULL, &error));
}
END_TEST

static clmath_status read_ones(const clmath_stack *stack, const clmath_stack_part *part,
                               void *values, void *context, clmath_error *err) {
    for (int64_t i = 0; i < part->count * part->rows * part->columns; i++)
        ((double *)values)[i] = 1;
    return CLMATH_OK;
}

static clmath_status write_three_parts(const clmath_stack_part *part, const void *values,
                                       void *context, clmath_error *err) {
    const bool is_right = *(const double *)values == 2;
    if (is_right && ++*(atomic_int *)context <= 3)
        return CLMATH_OK;
    snprintf(err->message, sizeof err->message, is_right ? "the disk is full" : "a wrong value");
    return CLMATH_E_LIMIT;
}

START_TEST(a_failed_write_stops_every_lane_and_frees_all) {
    const clmath_stack endless = { NULL, (int64_t)1 << 40, 2, 2 };
    atomic_int writes = 0;
    const clmath_stack_opts *opts = CLMATH_OPTS(clmath_stack_opts, .threads = 3, .read = read_ones,
                                                .write = write_three_parts, .context = &writes);
    assert_fails(
        clmath_stack_multiply(client, &endless, &endless, CLMATH_ROW_MAJOR, NULL, opts, &error),
        CLMATH_E_LIMIT, "the disk is full");
    await_counter("clients", 1);
    await_counter("memory_used", 0);
}
END_TEST

static clmath_status multiply(clmath_stack a, clmath_stack b, void *c) {
    return clmath_stack_multiply(client, &a, &b, CLMATH_ROW_MAJOR, c, NULL, &error);
}

START_TEST(bad_stacks_are_refused_with_the_cause) {
    double x[12] = { 0 }, c[8];
    const clmath_stack good = { x, 2, 2, 2 };
    assert_fails(multiply(good, (clmath_stack){ x, 3, 2, 2 }, c), CLMATH_E_SHAPE, "but b has 3");
    assert_fails(multiply(good, (clmath_stack){ x, 2, 3, 2 }, c), CLMATH_E_SHAPE, "are 3 by 2");
    assert_fails(multiply(good, (clmath_stack){ x, 2, 2, -2 }, c), CLMATH_E_INVALID, "negative");
    assert_fails(multiply(good, (clmath_stack){ x, 2, 2, 2, CLMATH_I32 }, c), CLMATH_E_INVALID,
                 "the dtype of b");
    assert_fails(multiply((clmath_stack){ x, 2, 2, 2, .trans = 3 }, good, c), CLMATH_E_INVALID,
                 "the trans of a");
    assert_fails(multiply((clmath_stack){ NULL, 2, 2, 2 }, good, c), CLMATH_E_INVALID, "NULL");
    assert_fails(multiply(good, good, NULL), CLMATH_E_INVALID, "the result is");
    assert_fails(multiply(good, good, x + 4), CLMATH_E_INVALID, "overlaps a");
}
END_TEST

TCase *stack_tests(void) {
    TCase *tests = fixture_case("stack");
    tcase_add_test(tests, every_trans_order_and_dtype_matches_a_plain_loop);
    tcase_add_test(tests, a_long_stack_streams_in_pieces);
    tcase_add_test(tests, a_large_product_is_cut_into_blocks);
    tcase_add_test(tests, no_terms_give_zeros_and_no_products_give_nothing);
    tcase_add_test(tests, a_failed_write_stops_every_lane_and_frees_all);
    tcase_add_test(tests, bad_stacks_are_refused_with_the_cause);
    return tests;
}
