/* Columns in memory, and new rows, through the public header and in the C locale. */
#include "client/cli/csv_source.h"
#include "client/cli/model_spec.h"
#include "client/common/locale.h"
#include "client/fit/formula/coder.h"
#include "tests/fit/formula/suites.h"

#include <math.h>
#include <pthread.h>
#include <sys/mman.h>

#define NAMES(...)                                                                                 \
    { (const char *const[]){ __VA_ARGS__ }, COUNT_OF(((const char *[]){ __VA_ARGS__ })) }
#define NUMBERS(name, ...)                                                                         \
    {                                                                                              \
        name, CLMATH_NUMBERS, (const double[]) {                                                   \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define LOGICALS(name, ...)                                                                        \
    {                                                                                              \
        name, CLMATH_LOGICALS, (const int32_t[]) {                                                 \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define TEXT(name, ...)                                                                            \
    {                                                                                              \
        name, CLMATH_TEXT, (const char *const[]) {                                                 \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define CODES(name, levels, ...)                                                                   \
    { name, CLMATH_CODES, (const int32_t[]){ __VA_ARGS__ }, levels }
#define DATA(count, ...)                                                                           \
    &(const clmath_data) {                                                                         \
        sizeof(clmath_data), (const clmath_column[]){ __VA_ARGS__ },                               \
            COUNT_OF(((clmath_column[]){ __VA_ARGS__ })), .rows = (count)                          \
    }
#define FORMULA(...)                                                                               \
    &(const clmath_formula) {                                                                      \
        sizeof(clmath_formula), __VA_ARGS__                                                        \
    }

#define assert_ok(call) ck_assert_msg((call) == CLMATH_OK, "%s: %s", #call, error.message)

static clmath_client *client;
static clmath_error error;
static clmath_dataset *dataset, *fresh;
static clmath_coding *coding;

static void set_up(void) {
    setlocale(LC_ALL, "C");
    assert_ok(
        clmath_connect(CLMATH_OPTS(clmath_connect_opts, .socket_path = shared_daemon.place.socket),
                       &client, &error));
    dataset = fresh = NULL;
    coding = NULL;
}

static void tear_down(void) {
    clmath_coding_free(coding);
    clmath_dataset_free(dataset);
    clmath_dataset_free(fresh);
    clmath_close(client);
    setlocale(LC_CTYPE, "C.UTF-8");
}

static void assert_names(clmath_names names, const char *expected) {
    char text[200] = "", *at = text;
    for (size_t i = 0; i < names.count; i++)
        at = stpcpy(stpcpy(at, i ? " " : ""), names.items[i]);
    ck_assert_str_eq(text, expected);
}

static void assert_values(clmath_dataset *of, clmath_values what, size_t term,
                          const char *expected) {
    double values[100];
    char text[400] = "", *at = text;
    const size_t width = what == CLMATH_VALUES_X ? clmath_coding_labels(coding)->columns.count : 1;
    assert_ok(clmath_dataset_values(of, what, term, 0, clmath_dataset_rows(of), values, &error));
    for (size_t i = 0; i < width * (size_t)clmath_dataset_rows(of); i++)
        at += sprintf(at, "%s%g", i ? " " : "", values[i]);
    ck_assert_str_eq(text, expected);
}

/* The same rows, as a file and in memory. */
static const char file[] = "y,n,a,t,city,dose,k,mood,ok\n"
                           "1,3,0.5,TRUE,Zürich,high,10,sad,TRUE\n"
                           "0,2,-1.25,FALSE,Bern,low,9,glad,FALSE\n"
                           "2,4,3,TRUE,Ayr,mid,2.5,so-so,TRUE\n"
                           "4,4,0.1,FALSE,Bern,high,10,sad,FALSE\n"
                           "1,5,2,TRUE,Zürich,mid,9,glad,TRUE\n";
static const clmath_data *const training =
    DATA(5, NUMBERS("y", 1, 0, 2, 4, 1), NUMBERS("n", 3, 2, 4, 4, 5),
         NUMBERS("a", 0.5, -1.25, 3, 0.1, 2), LOGICALS("t", 1, 0, 1, 0, 1),
         TEXT("city", "Zürich", "Bern", "Ayr", "Bern", "Zürich"),
         CODES("dose", NAMES("high", "low", "lower", "mid"), 0, 1, 3, 0, 3),
         NUMBERS("k", 10, 9, 2.5, 10, 9), TEXT("mood", "sad", "glad", "so-so", "sad", "glad"),
         LOGICALS("ok", 1, 0, 1, 0, 1));

static const clmath_formula *const formulas[] = {
    FORMULA("y ~ a*city + t + dose + factor(k)", "normal_id"),
    FORMULA("y ~ . - mood - ok", "normal_id"),
    FORMULA("y ~ 0 + a:t + offset(k) + (1 | k) + (0 + a | city:dose:t)", "binomial_logit", "n",
            "k"),
    FORMULA("ok ~ a", "bernoulli_logit"),
    FORMULA("factor(t) ~ a", "bernoulli_logit"),
    FORMULA("k ~ a", "categorical_logit"),
    FORMULA("mood ~ 0 + city", "ordered_logistic", .levels = NAMES("sad", "so-so", "glad", "joy")),
    FORMULA("y | cens(ok) + trunc(-Inf, 4.5) + se(n, sigma = TRUE) ~ a", "normal_id"),
    FORMULA("y ~ a*city + (1 | k)", "normal_id",
            .parameter_formulas = NAMES("sigma ~ 0 + city:a + offset(a) + (0 + a | k)")),
};

/* It lasts as long as the test's process. */
static void write_file(const char *contents, char path[static 32]) {
    const int fd = memfd_create("data", 0);
    ck_assert_int_eq(dprintf(fd, "%s", contents), strlen(contents));
    snprintf(path, 32, "/proc/self/fd/%d", fd);
}

static void assert_same_model(clmath_dataset *rows, const clmath_model *expected) {
    clmath_model *model;
    assert_ok(clmath_dataset_bind(rows, client, NULL, &model, &error));
    ck_assert_str_eq(clmath_model_describe(model)->digest, clmath_model_describe(expected)->digest);
    clmath_glm_unbind(model);
}

START_TEST(memory_a_file_and_a_loaded_coding_give_one_model) {
    const clmath_formula *formula = formulas[_i];
    assert_ok(clmath_dataset_read(client, formula, training, &dataset, &coding, &error));
    CLMATH_CLEANUP(clmath_freep) char *saved = NULL;
    CLMATH_CLEANUP(clmath_freep) char *again = NULL;
    CLMATH_CLEANUP(clmath_coding_freep) clmath_coding *loaded = NULL;
    assert_ok(clmath_coding_save(coding, &saved, &error));
    assert_ok(clmath_coding_load(saved, &loaded, &error));
    assert_ok(clmath_coding_save(loaded, &again, &error));
    ck_assert_str_eq(again, saved);
    assert_ok(clmath_coding_apply(loaded, training, 0, &fresh, &error));

    IN_PLAIN_LOCALE;
    char path[32];
    write_file(file, path);
    const struct model_spec spec = { formula->family,
                                     path,
                                     formula->text,
                                     .trials = formula->trials,
                                     .weights = formula->weights,
                                     .levels = formula->levels.items,
                                     .level_count = formula->levels.count,
                                     .parameter_formulas = formula->parameter_formulas };
    CLMATH_CLEANUP(model_rows_clear) struct model_rows rows = { 0 };
    clmath_model *model;
    assert_ok(model_spec_bind(client, &spec, &rows, NULL, &model, &error));
    assert_same_model(dataset, model);
    assert_same_model(fresh, model);

    /* Each one's coding also serves the other's rows. */
    clmath_dataset_free(fresh);
    assert_ok(clmath_coding_apply(rows.coding, training, 0, &fresh, &error));
    assert_same_model(fresh, model);
    clmath_dataset_free(fresh);
    CLMATH_CLEANUP(grid_clear) struct grid spool = { 0 };
    CLMATH_CLEANUP(csv_source_close) struct csv_source csv;
    assert_ok(csv_source_open(&csv, path, &spec.table, "y", NULL, &spool, &error));
    assert_ok(coder_apply(&csv.source, loaded, 0, &fresh, &error));
    assert_same_model(fresh, model);
    clmath_glm_unbind(model);
}
END_TEST

START_TEST(a_named_model_keeps_its_labels) {
    assert_ok(clmath_dataset_read(client, formulas[0], training, &dataset, &coding, &error));
    const clmath_bind_opts *bind = CLMATH_OPTS(clmath_bind_opts, .name = "named");
    clmath_model *model;
    CLMATH_CLEANUP(clmath_coding_freep) clmath_coding *kept = NULL;
    assert_ok(clmath_dataset_bind(dataset, client, CLMATH_OPTS(clmath_dataset_opts, .bind = bind),
                                  &model, &error));
    assert_ok(clmath_coding_of_model(model, &kept, &error));
    assert_names(clmath_coding_labels(kept)->references, "Ayr FALSE high 2.5");
    clmath_glm_unbind(model);
}
END_TEST

START_TEST(codes_keep_their_order_and_only_classes_may_be_unused) {
    const clmath_names levels = NAMES("none", "low", "mid", "high");
    const clmath_data *data =
        DATA(3, { "y", CLMATH_ORDERED_CODES, (const int32_t[]){ 3, 1, 1 }, levels },
             CODES("f", levels, 3, 1, 2));
    assert_ok(clmath_dataset_read(client, FORMULA("y ~ f + (1 | f)", "ordered_logistic"), data,
                                  &dataset, &coding, &error));
    const clmath_labels *labels = clmath_coding_labels(coding);
    assert_names(labels->columns, "f[mid] f[high]");
    assert_names(labels->terms[0].levels, "low mid high");
    assert_names(labels->classes, "none low mid high");
    assert_values(dataset, CLMATH_VALUES_Y, 0, "4 2 2");
    assert_values(dataset, CLMATH_VALUES_X, 0, "0 1 0 0 1 0");
}
END_TEST

START_TEST(text_stays_text_and_incomplete_rows_may_be_dropped) {
    clmath_data data =
        *DATA(6, NUMBERS("y", 1, 2, 3, 4, NAN, 6), TEXT("g", "1.10", "10", "1.1", "9", "x", NULL),
              TEXT("h", "Zürich", "Zurich", "Zürich", "Zurich", "x", "y"));
    data.drop_incomplete = true;
    assert_ok(clmath_dataset_read(client, FORMULA("y ~ h + (1 | g)", "normal_id"), &data, &dataset,
                                  &coding, &error));
    const clmath_labels *labels = clmath_coding_labels(coding);
    assert_names(labels->terms[0].levels, "1.1 1.10 9 10");
    ck_assert_uint_eq(labels->warnings.count, 2);
    ck_assert_str_eq(labels->warnings.items[0], "Dropped 2 of 6 rows for missing values.");
    assert_contains(labels->warnings.items[1], "'Zurich' and 'Zürich'");
}
END_TEST

#define Y NUMBERS("y", 1, 2)

struct refusal {
    const clmath_data *data;
    const char *message;
    const char *text, *family;
};

static const struct refusal refusals[] = {
    { DATA(2, Y, NUMBERS("b", 1, 2)), "the data have no column 'a'; the nearest is" },
    { DATA(2, Y, NUMBERS("a", 1, 2), NUMBERS("a", 1, 2)), "could be column 2 or column 3" },
    { DATA(2, Y, NUMBERS("", 1, 2)), "name of column 2 is empty", "y ~ ." },
    { DATA(0, Y, { "a" }), "no rows" },
    { DATA(2, Y, { "a" }), "no values" },
    { DATA(2, Y, NUMBERS("a", 1, NAN)), "row 2, column 2 (a): the value is missing" },
    { DATA(2, Y, NUMBERS("a", -INFINITY, 1)), "row 1, column 2 (a): -Inf is not a finite" },
    { DATA(2, Y, TEXT("a", "p", "")), "row 2, column 2 (a): the value is missing" },
    { DATA(2, Y, TEXT("a", "p", "caf\xe9")), "row 2, column 2 (a): 'caf\\xe9' is not UTF-8" },
    { DATA(2, Y, TEXT("a", "é", "é")), "every row has 'é'" },
    { DATA(2, Y, TEXT("a", "5 kg", "7 kg")), "row 1, column 2 (a): '5 kg' looks like" },
    { DATA(2, Y, LOGICALS("a", 1, INT32_MIN)), "row 2, column 2 (a): the value is missing" },
    { DATA(2, Y, LOGICALS("a", 1, 2)), "row 2, column 2 (a): 2 is neither 0 nor 1" },
    { DATA(2, Y, TEXT("a", "1", "2")),
      "but is text; give the column as numbers; if it is a level" },
    { DATA(2, Y, CODES("a", NAMES("p", "q"), 1, 2)), "2 is the code of no level" },
    { DATA(2, Y, CODES("a", NAMES("p", "p"), 0, 1)), "the column 'a' has 'p' twice" },
    { DATA(2, Y, TEXT("a", "1", "2")), "row 1, column 2 (a): '1' is text", "y ~ offset(a)" },
    { DATA(2, CODES("y", NAMES("p", "q"), 0, 1)), "has no order", "y ~ 1", "ordered_logistic" },
    { DATA(2, Y), "row 2, column 1 (y): for bernoulli_logit, the value is 2, but must be 0 or 1",
      "y ~ 1", "bernoulli_logit" },
    { DATA(2, NUMBERS("y", 1, 0.5)), "row 2, column 1 (y): for poisson_log", "y ~ 1",
      "poisson_log" },
    { DATA(2, NUMBERS("y", 1, 0)), "row 2, column 1 (y): for gamma_log", "y ~ 1", "gamma_log" },
    { DATA(2, NUMBERS("y", 0.5, 1)), "row 2, column 1 (y): for beta_logit", "y ~ 1", "beta_logit" },
    { DATA(2, Y), "binomial_logit needs --trials", "y ~ 1", "binomial_logit" },
    { DATA(2, Y, TEXT("c", "left", "gone")), "row 2, column 2 (c): 'gone' is not a code",
      "y | cens(c) ~ 1" },
    { DATA(2, Y, NUMBERS("c", -1, 2)), "row 2, column 2 (c): '2' is interval", "y | cens(c) ~ 1" },
    { DATA(2, Y, NUMBERS("u", INFINITY, NAN)), "row 2, column 2 (u): the value is missing",
      "y | trunc(ub = u) ~ 1" },
    { DATA(2, Y), "the nearest is normal_id", "y ~ 1", "gaussian" },
};

START_TEST(a_fault_is_refused_with_its_row_and_column) {
    const struct refusal *refusal = &refusals[_i];
    const clmath_formula *formula = FORMULA(refusal->text ? refusal->text : "y ~ a",
                                            refusal->family ? refusal->family : "normal_id");
    if (clmath_dataset_read(client, formula, refusal->data, &dataset, &coding, &error) == CLMATH_OK)
        ck_assert_int_eq(
            clmath_dataset_bind(dataset, client, NULL, &(clmath_model *){ NULL }, &error),
            CLMATH_E_DATA);
    assert_contains(error.message, refusal->message);
}
END_TEST

/* ---- New rows -------------------------------------------------------------------------------- */

static void train(void) {
    const clmath_formula *formula =
        FORMULA("mood ~ a + city + (1 | k) + (1 | k:t)", "categorical_logit", .weights = "n");
    assert_ok(clmath_dataset_read(client, formula, training, &dataset, &coding, &error));
}

START_TEST(new_rows_have_some_levels_in_another_order_and_new_groups) {
    train();
    assert_names(clmath_coding_labels(coding)->terms[1].levels,
                 "2.5:TRUE 9:FALSE 9:TRUE 10:FALSE 10:TRUE");
    const clmath_data *data = DATA(5, LOGICALS("t", 1, 1, 0, 1, 1), NUMBERS("k", 10, 7, 2.5, 7, 1),
                                   CODES("city", NAMES("Zürich", "Oslo", "Bern"), 2, 0, 0, 2, 2),
                                   NUMBERS("a", 1, 2, 3, 4, 5));
    assert_ok(clmath_coding_apply(coding, data, CLMATH_NO_RESPONSE, &fresh, &error));
    assert_values(fresh, CLMATH_VALUES_X, 0, "1 1 0 2 0 1 3 0 1 4 1 0 5 1 0");
    assert_values(fresh, CLMATH_VALUES_LEVEL, 0, "3 4 1 4 5");
    assert_names(clmath_dataset_new_levels(fresh, 0), "7 1");
    assert_values(fresh, CLMATH_VALUES_LEVEL, 1, "5 6 7 6 8");
    assert_names(clmath_dataset_new_levels(fresh, 1), "7:TRUE 2.5:FALSE 1:TRUE");
    assert_names(clmath_dataset_new_levels(dataset, 1), "");
    ck_assert_int_eq(clmath_dataset_values(fresh, CLMATH_VALUES_Y, 0, 0, 1, &(double){ 0 }, NULL),
                     CLMATH_E_NOT_FOUND);
    ck_assert_int_ne(
        clmath_dataset_values(fresh, CLMATH_VALUES_LEVEL, 0, 5, 1, &(double){ 0 }, NULL),
        CLMATH_OK);
    ck_assert_int_eq(clmath_dataset_bind(fresh, client, NULL, &(clmath_model *){ NULL }, NULL),
                     CLMATH_E_INVALID);
}
END_TEST

START_TEST(new_rows_have_the_columns_and_offset_of_each_predictor) {
    const clmath_formula *formula =
        FORMULA("y | cens(ok) + weights(2) ~ a + t", "normal_id",
                .parameter_formulas = NAMES("sigma ~ 0 + t + offset(k)"));
    assert_ok(clmath_dataset_read(client, formula, training, &dataset, &coding, &error));
    const clmath_data *data = DATA(2, LOGICALS("t", 1, 0), NUMBERS("k", 7, 8), NUMBERS("a", 3, 4));
    assert_ok(clmath_coding_apply(coding, data, CLMATH_NO_RESPONSE, &fresh, &error));
    assert_values(fresh, CLMATH_VALUES_X, 0, "3 1 0 1 4 0 1 0");
    assert_values(fresh, CLMATH_VALUES_OFFSET, 1, "7 8");
    assert_values(fresh, CLMATH_VALUES_WEIGHTS, 0, "2 2");
}
END_TEST

START_TEST(a_saved_coding_keeps_its_definition) {
    const char *text = "data real n\nlp = -n * (y - eta)^2";
    assert_ok(clmath_dataset_read(client, FORMULA("y ~ a", .definition = text), training, &dataset,
                                  &coding, &error));
    CLMATH_CLEANUP(clmath_freep) char *saved = NULL;
    CLMATH_CLEANUP(clmath_coding_freep) clmath_coding *loaded = NULL;
    assert_ok(clmath_coding_save(coding, &saved, &error));
    assert_ok(clmath_coding_load(saved, &loaded, &error));
    assert_ok(clmath_coding_apply(loaded, training, 0, &fresh, &error));
    clmath_model *model;
    double lp, gradient[2];
    assert_ok(clmath_dataset_bind(fresh, client, NULL, &model, &error));
    assert_ok(clmath_glm_grad(model, (double[]){ 0, 0 }, 0, &lp, gradient, &error));
    ck_assert_double_eq_tol(lp, -(3 * 1 + 4 * 4 + 4 * 16 + 5 * 1), 1e-12);
    clmath_glm_unbind(model);
}
END_TEST

START_TEST(ids_beyond_2_to_the_53_are_found_again) {
    const clmath_data *data = DATA(2, Y, NUMBERS("g", 0x1p60, 0x1p60 + 256));
    assert_ok(clmath_dataset_read(client, FORMULA("y ~ (1 | g)", "normal_id"), data, &dataset,
                                  &coding, &error));
    assert_ok(clmath_coding_apply(coding, data, 0, &fresh, &error));
    assert_values(fresh, CLMATH_VALUES_LEVEL, 0, "1 2");
}
END_TEST

START_TEST(new_rows_of_a_file_may_need_no_column) {
    assert_ok(clmath_dataset_read(client, FORMULA("y ~ 1", "normal_id"), training, &dataset,
                                  &coding, &error));
    char path[32];
    write_file("id\n7\n8\n", path);
    const struct table_options options = { 0 };
    CLMATH_CLEANUP(grid_clear) struct grid spool = { 0 };
    CLMATH_CLEANUP(csv_source_close) struct csv_source csv;
    assert_ok(csv_source_open(&csv, path, &options, NULL, NULL, &spool, &error));
    assert_ok(coder_apply(&csv.source, coding, CLMATH_NO_RESPONSE, &fresh, &error));
    ck_assert_int_eq(clmath_dataset_rows(fresh), 2);
}
END_TEST

static const struct {
    clmath_column column;
    const char *message;
} changes[] = {
    { TEXT("city", "Berne"), "row 1, column 1 (city): 'Berne' is not among the levels that the "
                             "model has; the nearest is 'Bern'" },
    { TEXT("mood", "mad"), "(mood): 'mad' is not among the levels" },
    { NUMBERS("city", 1), "(city): '1' is a number, but the model has text in this column" },
    { TEXT("a", "1"), "(a): '1' is text, but the model has a number" },
    { LOGICALS("a", 1), "(a): 'TRUE' is TRUE or FALSE, but the model has a number" },
    { TEXT("k", "ten"), "(k): 'ten' is text, but the model has a number" },
    { NUMBERS("t", 1), "(t): '1' is a number, but the model has TRUE or FALSE" },
    { { "k" }, "the data have no column 'k'" },
    { { "n" }, "the data have no column 'n'" },
};

START_TEST(new_rows_that_do_not_fit_are_refused_by_name) {
    train();
    clmath_column columns[10] = { changes[_i].column };
    size_t count = columns->values != NULL;
    for (size_t i = 0; i < training->column_count; i++)
        if (strcmp(training->columns[i].name, changes[_i].column.name) != 0)
            columns[count++] = training->columns[i];
    const clmath_data data = { sizeof data, columns, count, .rows = 1 };
    ck_assert_int_eq(clmath_coding_apply(coding, &data, 0, &fresh, &error),
                     changes[_i].column.values ? CLMATH_E_DATA : CLMATH_E_NOT_FOUND);
    assert_contains(error.message, changes[_i].message);
}
END_TEST

/* ---- Ranks, which are threads here ----------------------------------------------------------- */

enum { RANKS = 3 };

static pthread_barrier_t barrier;
static clmath_offer offers[RANKS];

struct rank {
    clmath_communicator communicator;
    const clmath_data *data;
    void *heard;
    char *saved;
    clmath_error error;
};

static clmath_status broadcast(void *context, const void *data, size_t bytes, clmath_offer *out,
                               clmath_error *err) {
    struct rank *rank = context;
    offers[rank->communicator.rank] = (clmath_offer){ data, bytes, rank->communicator.rank };
    pthread_barrier_wait(&barrier);
    *out = offers[0];
    for (int i = 1; i < RANKS && !out->data; i++)
        *out = offers[i];
    free(rank->heard);
    rank->heard = out->data ? memcpy(malloc(out->bytes + 1), out->data, out->bytes) : NULL;
    out->data = rank->heard;
    pthread_barrier_wait(&barrier);
    return CLMATH_OK;
}

#define SPREAD "y ~ f + (1 | f:k:t)", "normal_id"

static void *read_part(void *context) {
    struct rank *rank = context;
    clmath_client *own = NULL;
    clmath_dataset *part = NULL;
    clmath_coding *learnt = NULL;
    if (!clmath_connect(CLMATH_OPTS(clmath_connect_opts, .socket_path = shared_daemon.place.socket),
                        &own, &rank->error) &&
        !clmath_dataset_read(own, FORMULA(SPREAD, .communicator = &rank->communicator), rank->data,
                             &part, &learnt, &rank->error))
        clmath_coding_save(learnt, &rank->saved, &rank->error);
    clmath_dataset_free(part);
    clmath_coding_free(learnt);
    clmath_close(own);
    free(rank->heard);
    return NULL;
}

START_TEST(ranks_learn_the_coding_of_the_whole) {
    const clmath_data *parts[RANKS] = {
        DATA(0, { "y" }, { "f", CLMATH_TEXT }, { "k" }, { "t", CLMATH_LOGICALS }),
        DATA(2, Y, TEXT("f", "q", "r"), NUMBERS("k", 10, 9), LOGICALS("t", 1, 1)),
        DATA(2, Y, TEXT("f", "p", "q"), NUMBERS("k", 2, 10), LOGICALS("t", 0, 1)),
    };
    const clmath_data *whole = DATA(4, NUMBERS("y", 1, 2, 1, 2), TEXT("f", "q", "r", "p", "q"),
                                    NUMBERS("k", 10, 9, 2, 10), LOGICALS("t", 1, 1, 0, 1));
    CLMATH_CLEANUP(clmath_freep) char *saved = NULL;
    assert_ok(clmath_dataset_read(client, FORMULA(SPREAD), whole, &dataset, &coding, &error));
    assert_ok(clmath_coding_save(coding, &saved, &error));
    struct rank ranks[RANKS];
    pthread_t threads[RANKS];
    pthread_barrier_init(&barrier, NULL, RANKS);
    for (int i = 0; i < RANKS; i++) {
        ranks[i] = (struct rank){ { sizeof(clmath_communicator), i, RANKS, broadcast, &ranks[i] },
                                  parts[i] };
        ck_assert_int_eq(pthread_create(&threads[i], NULL, read_part, &ranks[i]), 0);
    }
    for (int i = 0; i < RANKS; i++) {
        pthread_join(threads[i], NULL);
        ck_assert_msg(ranks[i].saved, "%s", ranks[i].error.message);
        ck_assert_str_eq(ranks[i].saved, saved);
        free(ranks[i].saved);
    }
}
END_TEST

TCase *columns_tests(void) {
    TCase *tests = tcase_create("columns");
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, memory_a_file_and_a_loaded_coding_give_one_model, 0,
                        COUNT_OF(formulas));
    tcase_add_test(tests, a_named_model_keeps_its_labels);
    tcase_add_test(tests, codes_keep_their_order_and_only_classes_may_be_unused);
    tcase_add_test(tests, text_stays_text_and_incomplete_rows_may_be_dropped);
    tcase_add_loop_test(tests, a_fault_is_refused_with_its_row_and_column, 0, COUNT_OF(refusals));
    tcase_add_test(tests, new_rows_have_some_levels_in_another_order_and_new_groups);
    tcase_add_loop_test(tests, new_rows_that_do_not_fit_are_refused_by_name, 0, COUNT_OF(changes));
    tcase_add_test(tests, new_rows_have_the_columns_and_offset_of_each_predictor);
    tcase_add_test(tests, a_saved_coding_keeps_its_definition);
    tcase_add_test(tests, ids_beyond_2_to_the_53_are_found_again);
    tcase_add_test(tests, new_rows_of_a_file_may_need_no_column);
    tcase_add_test(tests, ranks_learn_the_coding_of_the_whole);
    return tests;
}
