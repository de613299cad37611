/* Codings and labels as JSON. What the texts here mean must never change. */
#include "client/fit/formula/coding.h"
#include "tests/fit/formula/suites.h"

#include <stdio.h>

static const char version_1[] =
    "{'version':1,'formula':'y ~ a:f + f + offset(o) + (0 + a | f:h)','family':'bernoulli_logit',"
    "'response':6,'with_sigma':false,'variables':["
    "{'name':'y','role':'binary','form':'text','levels':['no','yes']},"
    "{'name':'o','role':'number','form':'number','levels':[]},"
    "{'name':'f','role':'group','form':'text','levels':['p','q']},"
    "{'name':'h','role':'group','form':'number','levels':['2,5','10']},"
    "{'name':'f:h','role':'pair','parts':[2,3],'pairs':[0,1,1,0]},"
    "{'name':'a','role':'slope','form':'date','levels':[]},"
    "{'name':'f','role':'predictor','form':'text','levels':['p','q']},"
    "{'name':'a','role':'predictor','form':'date','levels':[]}],"
    "'data':[{'name':'weights','variable':null,'number':'2'}],"
    "'predictors':[{'parameter':null,'intercept':true,'offset':1,'groups':[{'level':4,'z':5}],"
    "'terms':[[{'variable':6,'skips_first':true}],"
    "[{'variable':7,'skips_first':false},{'variable':6,'skips_first':false}]]}]}";

/* With double quotes for the single ones, and `to` for the first `from`. */
static clmath_status load(const char *text, const char *from, const char *to, clmath_coding **out,
                          clmath_error *err) {
    char json[2000];
    const char *at = strstr(text, from);
    ck_assert_ptr_nonnull(at);
    snprintf(json, sizeof json, "%.*s%s%s", (int)(at - text), text, to, at + strlen(from));
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    return clmath_coding_load(json, out, err);
}

static const clmath_data *one_row(void) {
    static const double a[] = { 7 }, h[] = { 2.5 };
    static const char *const f[] = { "q" }, *const y[] = { "yes" };
    static const clmath_column columns[] = { { "y", CLMATH_TEXT, y },
                                             { "f", CLMATH_TEXT, f },
                                             { "h", CLMATH_NUMBERS, h },
                                             { "a", CLMATH_NUMBERS, a },
                                             { "o", CLMATH_NUMBERS, h } };
    static const clmath_data data = { sizeof data, columns, COUNT_OF(columns), .rows = 1 };
    return &data;
}

START_TEST(version_1_codes_rows) {
    CLMATH_CLEANUP(clmath_coding_freep) clmath_coding *coding = NULL;
    clmath_dataset *dataset;
    clmath_error err;
    ck_assert_msg(load(version_1, "", "", &coding, &err) == CLMATH_OK, "%s", err.message);
    const clmath_labels *labels = clmath_coding_labels(coding);
    ck_assert_uint_eq(labels->columns.count, 3);
    ck_assert_str_eq(labels->columns.items[1], "a:f[p]");
    ck_assert_str_eq(labels->references.items[0], "p");
    ck_assert_str_eq(labels->terms[0].levels.items[1], "q:2,5");
    ck_assert_msg(clmath_coding_apply(coding, one_row(), 0, &dataset, &err) == CLMATH_OK, "%s",
                  err.message);
    double row[5] = { 0 };
    ck_assert_int_eq(clmath_dataset_values(dataset, CLMATH_VALUES_X, 0, 0, 1, row, NULL),
                     CLMATH_OK);
    ck_assert_int_eq(clmath_dataset_values(dataset, CLMATH_VALUES_Y, 0, 0, 1, row + 3, NULL),
                     CLMATH_OK);
    ck_assert_int_eq(clmath_dataset_values(dataset, CLMATH_VALUES_LEVEL, 0, 0, 1, row + 4, NULL),
                     CLMATH_OK);
    for (size_t i = 0; i < COUNT_OF(row); i++)
        ck_assert_double_eq(row[i], ((double[]){ 1, 0, 7, 1, 2 })[i]);
    clmath_dataset_free(dataset);
}
END_TEST

static const char *const damages[][3] = {
    { "'version':1", "'version':2", "version 2, from a later release" },
    { "'version':1", "'version':'1'", "'version'" },
    { "]]}]}", "]]}]", "no JSON object" },
    { "'family'", "'kin'", "'family'" },
    { "'binary'", "'group'", "'role'" },
    { "'slope'", "'spline'", "'role'" },
    { "'date'", "'time'", "'form'" },
    { "['no','yes']", "['no',1]", "'levels'" },
    { "[2,3]", "[2,4]", "'parts'" },
    { "[2,3]", "[2,1]", "'parts'" },
    { "[0,1,1,0]", "[0,1,1,2]", "'pairs'" },
    { "[0,1,1,0]", "[0,1,1]", "'pairs'" },
    { "[0,1,1,0]", "[0,1,0,1]", "twice" },
    { "['p','q']", "['p','p']", "'p' twice" },
    { "'offset':1", "'offset':-1", "'offset'" },
    { "'number':'2'", "'number':'two'", "'number'" },
    { "'predictors':[", "'predictors':[],'other':[", "'predictors'" },
    { "'variable':7", "'variable':6", "'variable'" },
    { "'level':4", "'level':6", "'level'" },
    { "'variable':6", "'variable':2", "'variable'" },
    { "'variable':6", "'variable':8", "'variable'" },
    { "'variable':6", "'variable':7", "'skips_first'" },
};

START_TEST(a_damaged_coding_is_refused) {
    CLMATH_CLEANUP(clmath_coding_freep) clmath_coding *coding = NULL;
    clmath_error err;
    clmath_status status = load(version_1, damages[_i][0], damages[_i][1], &coding, &err);
    if (status == CLMATH_OK)
        status = clmath_coding_apply(coding, one_row(), 0, &(clmath_dataset *){ NULL }, &err);
    ck_assert_int_eq(status, CLMATH_E_INVALID);
    assert_contains(err.message, damages[_i][2]);
}
END_TEST

/* A note as the first release wrote it. Its names.json has further keys. */
static const char note[] =
    "{\n  'formula': 'vote ~ `[[[[[[[[[[\\'` + region + (1 | state)',\n"
    "  'columns': [\n    '[[[[[[[[[[\\'',\n    'region[x\\ny]'\n  ],\n"
    "  'classes': [\n    'no',\n    'yes'\n  ],\n  'references': {\n    'region': 'é'\n  },\n"
    "  'groups': [\n    {\n      'group': 'state',\n      'slope': null,\n"
    "      'levels': [\n        'AK'\n      ]\n    }\n  ]\n}\n";

START_TEST(a_note_or_a_names_file_gives_labels_alone) {
    CLMATH_CLEANUP(clmath_coding_freep) clmath_coding *coding = NULL;
    CLMATH_CLEANUP(clmath_freep) char *again = NULL;
    clmath_error err;
    const char *start = _i ? "{'family': 'normal_id', 'parameters': {'alpha': null}," : "{";
    ck_assert_msg(load(note, "{", start, &coding, &err) == CLMATH_OK, "%s", err.message);
    ck_assert_str_eq(clmath_coding_labels(coding)->columns.items[1], "region[x\ny]");
    ck_assert_int_eq(clmath_coding_save(coding, &again, NULL), CLMATH_OK);
    for (char *quote = again; (quote = strchr(quote, '"'));)
        *quote = '\'';
    ck_assert_str_eq(again, note);
    ck_assert_int_eq(clmath_coding_apply(coding, one_row(), 0, &(clmath_dataset *){ NULL }, &err),
                     CLMATH_E_INVALID);
    assert_contains(err.message, "labels alone");
}
END_TEST

static const char *const foreign_notes[] = {
    NULL,   "",   "fitted on Monday",
    "[1]",  "{}", "{\"formula\": \"y ~ a\", \"columns\": [\"a\", 1]}",
    "\"\\",
};

START_TEST(another_programs_note_is_no_coding) {
    ck_assert_int_eq(clmath_coding_load(foreign_notes[_i], &(clmath_coding *){ NULL }, NULL),
                     CLMATH_E_INVALID);
}
END_TEST

START_TEST(a_deeply_nested_note_is_no_coding) {
    const size_t depth = 1000000;
    CLMATH_CLEANUP(clmath_freep) char *text = calloc(2 * depth + 20, 1);
    char *at = stpcpy(text, "{\"formula\":");
    memset(at, '[', depth);
    memset(at + depth, ']', depth);
    at[2 * depth] = '}';
    ck_assert_int_eq(clmath_coding_load(text, &(clmath_coding *){ NULL }, NULL), CLMATH_E_INVALID);
}
END_TEST

TCase *saving_tests(void) {
    TCase *tests = tcase_create("saving");
    tcase_add_test(tests, version_1_codes_rows);
    tcase_add_loop_test(tests, a_damaged_coding_is_refused, 0, COUNT_OF(damages));
    tcase_add_loop_test(tests, a_note_or_a_names_file_gives_labels_alone, 0, 2);
    tcase_add_loop_test(tests, another_programs_note_is_no_coding, 0, COUNT_OF(foreign_notes));
    tcase_add_test(tests, a_deeply_nested_note_is_no_coding);
    return tests;
}
