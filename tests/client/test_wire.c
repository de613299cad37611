/* The library against an impostor: replies that are wrong, and arguments that any daemon may take.
 */
#include "proto/array.h"
#include "proto/macros.h"
#include "proto/pack.h"
#include "tests/client/fixture.h"
#include "tests/client/impostor.h"

#include <clmath/dense.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>

static struct daemon impostor;
static clmath_client *misled;

static void stop_impostor(void) {
    clmath_close(misled);
    daemon_stop(&impostor, SIGKILL);
}

#define BYTES(text) text, sizeof(text) - 1

static const struct answer {
    const char *bytes;
    size_t size;
    clmath_status status;
    const char *words;
} answers_to_hello[] = {
    { BYTES(""), CLMATH_E_CONNECTION, "lost the connection" },
    { BYTES("\x94\x01\x01"), CLMATH_E_CONNECTION, "lost the connection" },
    { BYTES("HTTP/1.1 400 Bad Request\r\n"), CLMATH_E_PROTOCOL, "does not answer as clmathd" },
    { BYTES("\xc1"), CLMATH_E_PROTOCOL, "does not answer as clmathd" },
    { BYTES("\xdd\xff\x00\x00\x00"), CLMATH_E_PROTOCOL, "does not answer as clmathd" },
    { BYTES("\x94\x01\x02\xc0\x80"), CLMATH_E_PROTOCOL, "does not answer as clmathd" },
    { BYTES("\x94\x00\x01\xc0\x80"), CLMATH_E_PROTOCOL, "does not answer as clmathd" },
    { BYTES("\x94\x01\x01\xc0\xc0"), CLMATH_E_PROTOCOL, "'result'" },
    { BYTES("\x94\x01\x01\xc0\x80"), CLMATH_E_PROTOCOL, "'protocol'" },
    { BYTES("\x94\x01\x01\x07\xc0"), CLMATH_E_PROTOCOL, "'error'" },
    { BYTES("\x94\x01\x01\xc0\x81\xa8protocol\x63"), CLMATH_E_PROTOCOL, "speaks protocol 99" },
    { BYTES("\x94\x01\x00\x82\xa4"
            "code\xa5limit\xa7message\xa4%s%n\xc0"),
      CLMATH_E_LIMIT, "%s%n" },
};

static const struct answer *answer;

static bool answer_and_hang_up(const struct exchange *exchange) {
    msgpack_pack_str_body(exchange->reply, answer->bytes, answer->size);
    return false;
}

START_TEST(whatever_answers_hello_gets_a_clear_message) {
    answer = &answers_to_hello[_i];
    impostor_start(&impostor, answer_and_hang_up);
    assert_fails(
        clmath_connect(CLMATH_OPTS(clmath_connect_opts, .socket_path = impostor.place.socket),
                       &misled, &error),
        answer->status, answer->words);
}
END_TEST

static bool refuse_what_follows_hello(const struct exchange *exchange) {
    impostor_answer_basics(exchange, "");
    poll(&(struct pollfd){ .fd = exchange->fd, .events = POLLIN }, 1, -1);
    return answer_and_hang_up(exchange);
}

START_TEST(a_refusal_is_read_even_if_sending_fails_first) {
    enum { LARGE = 4 << 20 };
    answer = &answers_to_hello[COUNT_OF(answers_to_hello) - 1];
    impostor_start(&impostor, refuse_what_follows_hello);
    misled = connect_to(impostor.place.socket, 0);
    double *values = random_doubles(LARGE);
    clmath_result *result;
    assert_fails(clmath_glm_eval(misled,
                                 CLMATH_OPTS(clmath_glm, .family = "normal_id",
                                             .y = clmath_inline(clmath_vector(values, LARGE))),
                                 NULL, &result, &error),
                 CLMATH_E_LIMIT, answer->words);
    assert_fails(clmath_stats(misled, &result, &error), CLMATH_E_CONNECTION, "lost");
    free(values);
}
END_TEST

static bool send_a_long_gradient(const struct exchange *exchange) {
    const clmath_array lp = clmath_vector(example_x, 1), grad = clmath_vector(example_x, 2);
    if (impostor_answer_basics(exchange, ""))
        return true;
    impostor_begin_result(exchange);
    msgpack_pack_map(exchange->reply, 2);
    clmath_pack_text(exchange->reply, "lp");
    clmath_pack_array(exchange->reply, &lp);
    clmath_pack_text(exchange->reply, "grad");
    clmath_pack_array(exchange->reply, &grad);
    return true;
}

START_TEST(a_gradient_of_the_wrong_length_is_not_written) {
    impostor_start(&impostor, send_a_long_gradient);
    misled = connect_to(impostor.place.socket, 0);
    clmath_model *model = bind_example(misled, NULL);
    double theta = 0, lp, grad[2] = { 0 };
    assert_fails(clmath_glm_grad(model, &theta, 0, &lp, grad, &error), CLMATH_E_PROTOCOL, "'grad'");
    ck_assert(grad[0] == 0 && grad[1] == 0);
    clmath_glm_unbind(model);
}
END_TEST

/* A program's description with one field spoilt, and then without its outputs. */
static const struct spoilt_field {
    const char *key, *bytes;
    size_t size;
    const char *words;
} spoilt_fields[] = {
    { "program", BYTES("\xce\x80\x00\x00\x00"), "'program'" },
    { "digest", BYTES("\x07"), "'digest'" },
    { "dim", BYTES("\xff"), "'dim'" },
    { "layout", BYTES("\xc0"), "'layout'" },
    { "layout", BYTES("\x91\x83\xa4name\xa1u\xa6offset\x00\xa5shape\x91\x02"), "'layout'" },
    { "layout", BYTES("\x91\x83\xa4name\xa1u\xa6offset\x00\xa5shape\x94\x01\x01\x01\x01"),
      "'shape'" },
    { "layout", BYTES("\x91\x82\xa4name\xa1u\xa5shape\x90"), "'offset'" },
    { "unknown", BYTES("\xc0"), "'outputs'" },
};

static const struct spoilt_field *spoilt;

/* Of two fields with one key, the first counts. */
static bool list_a_spoilt_program(const struct exchange *exchange) {
    msgpack_packer *reply = exchange->reply;
    if (impostor_answer_basics(exchange, ""))
        return true;
    impostor_begin_result(exchange);
    msgpack_pack_map(reply, 1);
    clmath_pack_text(reply, "programs");
    msgpack_pack_array(reply, 1);
    msgpack_pack_map(reply, 6);
    clmath_pack_text(reply, spoilt->key);
    msgpack_pack_str_body(reply, spoilt->bytes, spoilt->size);
    clmath_pack_integer_field(reply, "program", 1);
    clmath_pack_text_field(reply, "digest", "");
    clmath_pack_text_field(reply, "owner", "");
    clmath_pack_integer_field(reply, "dim", 1);
    clmath_pack_text(reply, "layout");
    msgpack_pack_array(reply, 0);
    return true;
}

START_TEST(a_description_is_refused_for_its_first_fault) {
    spoilt = &spoilt_fields[_i];
    impostor_start(&impostor, list_a_spoilt_program);
    misled = connect_to(impostor.place.socket, 0);
    clmath_program_info *programs = NULL;
    assert_fails(clmath_program_list(misled, &programs, &error), CLMATH_E_PROTOCOL, spoilt->words);
    ck_assert_ptr_null(programs);
}
END_TEST

static bool echo_arguments(const struct exchange *exchange) {
    if (!impostor_answer_basics(exchange, "")) {
        impostor_begin_result(exchange);
        msgpack_pack_object(exchange->reply, *exchange->arguments);
    }
    return true;
}

START_TEST(every_term_and_parameter_travels_under_its_name) {
    impostor_start(&impostor, echo_arguments);
    misled = connect_to(impostor.place.socket, 0);
    const clmath_group groups[] = {
        { .level = clmath_resident("school"), .levels = 50 },
        { clmath_resident("town"), 3, clmath_resident("age"),
          clmath_inline(clmath_vector(example_x, 3)) },
    };
    const clmath_named_operand nu = { "nu", clmath_number(4) };
    clmath_result *echo;
    assert_ok(clmath_glm_eval(
        misled,
        CLMATH_OPTS(clmath_glm, .family = "new", .trials = clmath_number(10),
                    .weights = clmath_resident("w"), .offset = clmath_number(0.5), .groups = groups,
                    .group_count = 2),
        CLMATH_OPTS(clmath_eval_args, .parameters = &nu, .parameter_count = 1, .propto = true),
        &echo, &error));

    ck_assert_double_eq(clmath_result_number(echo, "trials"), 10);
    ck_assert_str_eq(clmath_result_text(echo, "weights"), "w");
    ck_assert_double_eq(clmath_result_number(echo, "offset"), 0.5);
    ck_assert_double_eq(clmath_result_number(echo, "nu"), 4);
    ck_assert_double_eq(clmath_result_number(echo, "propto"), 1);
    ck_assert_str_eq(clmath_result_text(echo, "groups.1.level"), "school");
    ck_assert_double_eq(clmath_result_number(echo, "groups.1.levels"), 50);
    ck_assert_str_eq(clmath_result_text(echo, "groups.2.z"), "age");
    ck_assert_mem_eq(clmath_result_array(echo, "groups.2.u")->data, example_x, 3 * sizeof(double));
    ck_assert_uint_eq(clmath_result_count(echo), 12);
    clmath_result_free(echo);
}
END_TEST

START_TEST(further_columns_travel_only_from_a_struct_that_has_them) {
    impostor_start(&impostor, echo_arguments);
    misled = connect_to(impostor.place.socket, 0);
    const clmath_factor factors[] = {
        { .level = clmath_resident("region"), .levels = 40 },
        { clmath_resident("town"), 3, clmath_resident("age") },
    };
    clmath_glm *glm =
        CLMATH_OPTS(clmath_glm, .family = "new", .sparse = clmath_resident("words"),
                    .factors = factors, .factor_count = 2, .order = clmath_resident("places"));
    clmath_result *echo;
    assert_ok(clmath_glm_eval(misled, glm, NULL, &echo, &error));
    ck_assert_str_eq(clmath_result_text(echo, "sparse"), "words");
    ck_assert_str_eq(clmath_result_text(echo, "factors.1.level"), "region");
    ck_assert_double_eq(clmath_result_number(echo, "factors.1.levels"), 40);
    ck_assert_str_eq(clmath_result_text(echo, "factors.2.z"), "age");
    ck_assert_str_eq(clmath_result_text(echo, "order"), "places");
    ck_assert_uint_eq(clmath_result_count(echo), 8);
    clmath_result_free(echo);

    glm->size = offsetof(clmath_glm, sparse);
    assert_ok(clmath_glm_eval(misled, glm, NULL, &echo, &error));
    ck_assert_uint_eq(clmath_result_count(echo), 1);
    clmath_result_free(echo);
}
END_TEST

TCase *wire_tests(void) {
    TCase *tests = fixture_case("wire");
    tcase_add_checked_fixture(tests, NULL, stop_impostor);
    tcase_add_loop_test(tests, whatever_answers_hello_gets_a_clear_message, 0,
                        COUNT_OF(answers_to_hello));
    tcase_add_test(tests, a_refusal_is_read_even_if_sending_fails_first);
    tcase_add_test(tests, a_gradient_of_the_wrong_length_is_not_written);
    tcase_add_loop_test(tests, a_description_is_refused_for_its_first_fault, 0,
                        COUNT_OF(spoilt_fields));
    tcase_add_test(tests, every_term_and_parameter_travels_under_its_name);
    tcase_add_test(tests, further_columns_travel_only_from_a_struct_that_has_them);
    return tests;
}
