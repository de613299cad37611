/* From a file to the columns, classes and levels: the phases that need no daemon. */
#include "proto/error.h"
#include "proto/macros.h"
#include "proto/memory.h"
#include "tests/fit/formula/families.h"
#include "tests/fit/formula/suites.h"

#include <stdio.h>
#include <sys/mman.h>

#define LEVELS(...)                                                                                \
    .levels = (const char *const[]){ __VA_ARGS__ },                                                \
    .level_count = COUNT_OF(((const char *const[]){ __VA_ARGS__ }))

#define LATER(...)                                                                                 \
    .parameter_formulas = { (const char *const[]){ __VA_ARGS__ },                                  \
                            COUNT_OF(((const char *const[]){ __VA_ARGS__ })) }

#define STUDENT .family = "student_t_id"
#define BINARY .family = "bernoulli_logit"
#define UNORDERED .family = "categorical_logit"
#define ORDERED .family = "ordered_logistic"

struct example {
    const char *contents, *formula;
    const char *expected; /* the labels, or a part of the message */
    struct model_spec spec;
};

static clmath_status read_example(const struct example *example, struct model_rows *rows,
                                  clmath_error *err) {
    CLMATH_CLEANUP(clmath_closep) const int fd = memfd_create("data", 0);
    ck_assert_int_eq(dprintf(fd, "%s", example->contents), strlen(example->contents));
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct model_spec spec = example->spec;
    spec.family = spec.family ? spec.family : "normal_id";
    spec.data = path;
    spec.formula = example->formula;

    return read_without_daemon(&spec, rows, err);
}

static void print_names(FILE *out, const char *before, const clmath_names *names) {
    for (size_t i = 0; i < names->count; i++)
        fprintf(out, "%s%s", i == 0 ? before : " ", names->items[i]);
}

/* The labels read as "COLUMNS ~ CLASSES | LEVELS". */
static void assert_labels(const struct example *example) {
    CLMATH_CLEANUP(model_rows_clear) struct model_rows rows = { 0 };
    clmath_error err;
    ck_assert_msg(read_example(example, &rows, &err) == CLMATH_OK, "%s", err.message);
    const clmath_labels *labels = clmath_coding_labels(rows.coding);
    char text[400] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    print_names(out, "", &labels->columns);
    print_names(out, " ~ ", &labels->classes);
    for (size_t t = 0; t < labels->term_count; t++)
        print_names(out, " | ", &labels->terms[t].levels);
    fclose(out);
    ck_assert_str_eq(text, example->expected);
}

static void assert_refused(const struct example *example) {
    CLMATH_CLEANUP(model_rows_clear) struct model_rows rows = { 0 };
    clmath_error err;
    ck_assert_msg(read_example(example, &rows, &err) != CLMATH_OK, "accepted: %s",
                  example->formula);
    assert_contains(err.message, example->expected);
}

#define MIXED "y,a,f,g,t,k\n1,2,r,v,TRUE,10\n2,3,p,u,FALSE,9\n4,1,q,v,TRUE,2\n"

/* The columns are those of model.matrix in R 4.6. */
static const struct example codings[] = {
    { MIXED, "y ~ . - t", "a f[q] f[r] g[v] k" },
    { MIXED, "y ~ k + a", "k a" },
    { MIXED, "y ~ factor(k)", "k[9] k[10]" },
    { MIXED, "y ~ 0 + a + f + g", "a f[p] f[q] f[r] g[v]" },
    { MIXED, "y ~ 0 + factor(t)", "t[FALSE] t[TRUE]" },
    { MIXED, "y ~ 0 + t", "t[FALSE] t[TRUE]" },
    { MIXED, "y ~ a:t", "a:t[FALSE] a:t[TRUE]" },
    { MIXED, "y ~ a*t", "a t[TRUE] a:t[TRUE]" },
    { MIXED, "y ~ 0 + t + g", "t[FALSE] t[TRUE] g[v]" },
    { MIXED, "y ~ a*f", "a f[q] f[r] a:f[q] a:f[r]" },
    { MIXED, "y ~ a:f", "a:f[p] a:f[q] a:f[r]" },
    { MIXED, "y ~ f + a:f", "f[q] f[r] f[p]:a f[q]:a f[r]:a" },
    { MIXED, "y ~ f*g", "f[q] f[r] g[v] f[q]:g[v] f[r]:g[v]" },
    { MIXED, "y ~ g:factor(t)", "g[u]:t[FALSE] g[v]:t[FALSE] g[u]:t[TRUE] g[v]:t[TRUE]" },
    { MIXED, "y ~ g + g:factor(t)", "g[v] g[u]:t[TRUE] g[v]:t[TRUE]" },
    { MIXED, "y ~ 0 + a + a:g", "a a:g[u] a:g[v]" },
    { MIXED, "y ~ a:g + a:factor(t)", "a:g[u] a:g[v] a:t[TRUE]" },
};

START_TEST(factors_are_coded_as_in_r) {
    assert_labels(&codings[_i]);
}
END_TEST

static const struct example readings[] = {
    { "y,n,w,o,g,a\n1,2,3,4,5,6\n",
      "y ~ . + offset(o) + (0 + a | g)",
      "a | 5",
      { .trials = "n", .weights = "w" } },
    { MIXED, "y ~ . - f - t - y + factor(k)", "a g[v] k[9] k[10]" },
    { MIXED, "Y ~ A + a", "a" },
    { MIXED, "y ~ 0 + t + a:t", "t[FALSE] t[TRUE] t[FALSE]:a t[TRUE]:a" },
    { "y;t\nFALSCH;WAHR\nWAHR;WAHR\n", "y ~ t", "t[TRUE]", { BINARY } },
    { "y,f,note\na,p,x\n\nb,q,z\na,q,3\n", "y ~ f", "f[q] ~ a b", { BINARY } },
    { "y\nclass 1\nclass 2\n", "y ~ 1", " ~ class 1 class 2", { UNORDERED } },
    { "# y a\n1.0e+00 2.0e+00\n3.0e+00 4.0e+00\n", "y ~ .", "a" },
    { "\"y\" \"f\"\n\"1\" 3 \"St Ives\"\n\"2\" 4 \"Ayr\"\n", "y ~ .", "f[St Ives]" },
    { "id,2023,2024\n1,5,6\n2,7,8\n", "`2024` ~ `2023`", "2023" },
    { MIXED, "y ~ 0 + f", "f[q] f[r] ~ 1 2 4", { ORDERED } },
    { MIXED, "y ~ (1 | k) + (1 | g:k)", " | 2 9 10 | u:9 v:2 v:10" },
    { "\"\",y,a\n\"1\",1,2\n", "y ~ .", "a" },
    { "rownames,y,a\n1,1,2\n", "y ~ .", "a" },
    { "y,d\n1,2024-01-03\n2,2024-02-01\n", "y ~ d", "d" },
    { "y,d\n1,2024-01-03\n2,3/1/24\n", "y ~ (1 | d)", " | 2024-01-03 3/1/24" },
    { "y,f\n1,5 kg\n2,7 kg\n", "y ~ factor(f)", "f[7 kg]" },
    { "y,f\n1,18-24\n2,25-34\n3,35 to 64\n4,65+\n", "y ~ f", "f[25-34] f[35 to 64] f[65+]" },
    { "y,f\n1,1st\n2,2nd\n3,4th\n4,5th\n", "y ~ f", "f[2nd] f[4th] f[5th]" },
    { "y,f\n1,1 low\n2,2 high\n", "y ~ f", "f[2 high]" },
    { "y,f\n1,Decile 1\n2,Decile 2\n3,May\n", "y ~ f", "f[Decile 2] f[May]" },
    { "y,f\n1,\"(0,10]\"\n2,\"(10,20]\"\n", "y ~ f", "f[(10,20]]" },
    { "y,f\n1,\"NA\"\n2,\"EU\"\n", "y ~ f", "f[NA]" },
    { "y,f\n\"1\",\"NA\"\n\"2\",\"EU\"\n", "y ~ factor(f)", "f[NA]" },
    { "y,f,g\nNA,a,u\n1,b,v\n2,NA,w\n3,c,x\n4,d,\n5,?,y\n",
      "y ~ f + (1 | g)",
      "f[c] | v x",
      { .table.drop_incomplete = true } },
    { "y,a\n1,n/a\n2,3\n4,None\n", "y ~ a", "a", { .table.drop_incomplete = true } },
    { "y,f\n1,n/a\n2,p\n", "y ~ factor(f)", "f[p]", { .table.drop_incomplete = true } },
    { "y,f\n1,caf\xe9\n2,bar\n", "y ~ f", "f[café]", { .table.encoding = "latin1" } },
    { "1,2,3\n4,5,7\n", "`2` ~ .", "1 3" },
    { "y,a,note\n1,2,NA\n3,4,\xff\n", "y ~ . - note", "a" },
    { "y,f\n1,b\n2,é\n3,B\n4,None\n", "y ~ 0 + f", "f[B] f[None] f[b] f[é]" },
    { "y,f\n1,10\n2,n/a\n3,9\n", "y ~ 0 + factor(f)", "f[10] f[9] f[n/a]" },
    { "y,g\n1,2.0\n2,-1\n3,2\n4,1e1\n", "y ~ (1 | g)", " | -1 2 1e1" },
    { "y;g\n1,5;10\n2;2,5\n", "y ~ (1 | g)", " | 2,5 10" },
    { "y;g\n1;10.5\n2;2.5\n", "y ~ (1 | g)", " | 2.5 10.5" },
    { "y\tf\n1\t10,250\n2\t2,500\n", "y ~ 0 + factor(f)", "f[2,500] f[10,250]" },
    { "y;a\n10.0;1\n2.0;2\n", "y ~ a", "a ~ 2.0 10.0", { ORDERED } },
    { "y;g\n1;1\n2;1.000\n", "y ~ (1 | g)", " | 1 1.000" },
    { "y,g\n1,\"1,2\"\n2,\"1,20\"\n", "y ~ (1 | g)", " | 1,2 1,20" },
    { "y,f\n1,\"Big\" Al\n2,Bo\n", "y ~ 0 + f", "f[\"Big\" Al] f[Bo]" },
    { "\"y\"\t\"f\"\n\"1\"\t3\t\"p\"\n\"2\"\t4\t\"q\"\n", "y ~ .", "f[q]" },
    { "y,g\n1,1\n2,\"1,000\"\n", "y ~ (1 | g)", " | 1 1,000" },
    { "y,g\n1,12\n2,12b\n", "y ~ (1 | g)", " | 12 12b" },
    { "y,g\n1,1000000000000000000000001\n2,1000000000000000000000002\n", "y ~ (1 | g)",
      " | 1000000000000000000000001 1000000000000000000000002" },
    { "y,f\nyes,a\nno,b\n", "y ~ f", "f[b] ~ no yes", { BINARY } },
    { "Survey\n\ny,f\nyes,a\nno,b\n", "y ~ f", "f[b] ~ no yes", { BINARY } },
    { "y,a\nyes,1\nno,2\n", "y ~ a", "a ~ yes no", { BINARY, LEVELS("yes", "no") } },
    { "y,a\nTRUE,1\nTRUE,2\n", "y ~ a", "a", { BINARY } },
    { "y,a\n2,1\n1,2\n", "factor(y) ~ a", "a ~ 1 2", { BINARY } },
    { "y,a\n10,1\n0,2\n9,2\n", "y ~ a", "a ~ 0 9 10", { UNORDERED } },
    { "y,a\n1.0,1\n3,2\n", "y ~ a", "a ~ 3 2 1", { ORDERED, LEVELS("3", "2", "1") } },

    { MIXED, "y ~ f", "f[q] f[r] f[p] f[q] f[r] a", { LATER("sigma ~ 0 + f + a") } },
    { MIXED,
      "y ~ (1 | g)",
      "k a | u v | 2 9 10 | u v",
      { STUDENT, LATER("nu ~ k + (1 | k)", "sigma ~ a + (1 | g)") } },
    { MIXED,
      "y | se(a) ~ . - t + (1 | g)",
      "f[q] f[r] k f[q] f[r] | u v",
      { LATER("sigma ~ . - t + offset(k)") } },
    { "y,sigma\n1,2\n", "y ~ sigma", "sigma sigma", { LATER("sigma ~ sigma") } },
    { "y,c,u,a\n1,none,Inf,1\n2,Right,3,2\n", "y | cens(c) + trunc(ub = u) ~ .", "a" },
    { "y,c,f\n1,none,p\n2,NA,q\n3,none,r\n4,left,s\n",
      "y | cens(c) ~ f",
      "f[r] f[s]",
      { .table.drop_incomplete = true } },
    { "y,c,f\n1,0,p\n2,None,q\n3,1,r\n",
      "y | cens(c) ~ f",
      "f[r]",
      { .table.drop_incomplete = true } },
    { "y,a,f\n1,1,p\n2,NA,q\n3,2,r\n",
      "y ~ f",
      "f[r] a",
      { LATER("sigma ~ a"), .table.drop_incomplete = true } },
};

START_TEST(a_file_gives_its_columns_classes_and_levels) {
    assert_labels(&readings[_i]);
}
END_TEST

static const struct example refusals[] = {
    { "y,income\n1,2\n", "y ~ incme", "no column 'incme'; the nearest is 'income'" },
    { "y,a\n1,2\n", "y ~ a - b", "no column 'b'" },
    { "y,a\n1,2\n", "y ~ a", "no column 'n'", { .trials = "n" } },
    { "y,a,a\n1,2,3\n", "y ~ .", "could be column 2 or column 3" },
    { "y,,a\n1,2,3\n", "y ~ .", "line 1, column 2: '.' takes in this column" },
    { "y,a\n1,2\n", "y ~ a + y", "'y' is the response" },
    { "y,g\n1,2\n", "y ~ (1 | g) + (1 | G)", "terms 1 and 2 of the formula are the same" },
    { MIXED, "y ~ (1 | g:f) + (1 | k) + (1 | f:g)", "terms 1 and 3 of the formula are the same" },
    { MIXED, "y ~ (1 | g) + (1 | factor(g):g)", "terms 1 and 2" },
    { MIXED, "y ~ (0 + a | g:f:k) + (a - 1 | k:g:f)", "terms 1 and 2" },
    { "y,a\n", "y ~ a", "no rows" },
    { "{\"y\": [1]}", "y ~ 1", "a formula needs CSV" },

    { "y,a\n1,11\n\n2,12O\n", "y ~ a",
      "line 4, column 2 (a): '12O' is not a number; if it is a level, write factor(a)" },
    { "y,a\n1,12O\n2,11\n", "y ~ a", "line 2, column 2 (a): '12O' is not a number, unlike '11'" },
    { "y,my a\n1,1\n2,n/a\n", "y ~ .",
      "'n/a' is a missing value; fill it in, or give --drop-incomplete to leave out such rows; if "
      "it is a level, write "
      "factor(`my a`)" },
    { "y,a\n1,$5\n2,$7\n", "y ~ a",
      "line 2, column 2 (a): '$5' looks like a date, a time or an amount; write a plain number, or "
      "a date as 2024-01-31; if it is a level, write factor(a)" },
    { "y,a\n1,R5.35\n2,R7.10\n", "y ~ a", "'R5.35' looks like" },
    { "y,a\n1,₩5300\n2,₩7100\n", "y ~ a", "'₩5300' looks like" },
    { "y,a\n1,Sun 06 Aug\n2,Mon 07 Aug\n", "y ~ a", "'Sun 06 Aug' looks like" },
    { "y,a\n1,2023-W31\n2,2023-W32\n", "y ~ a", "'2023-W31' looks like" },
    { "y,a\n1,2023Q4\n2,2024Q1\n", "y ~ a", "'2023Q4' looks like" },
    { "y,a\n1,none\n2,5 mg\n3,10 mg\n", "y ~ a", "line 3, column 2 (a): '5 mg' looks like" },
    { "y,a\n1,2024-01-03\n2,03/01/2024\n", "y ~ a",
      "'03/01/2024' is not a number; if it is a level, write factor(a)" },
    { "y,a\n1,2024-01-03\n2,7\n", "y ~ a", "the first in its column is a date" },
    { "y,a\n1,TRUE\n2,7\n", "y ~ a", "the first in its column is TRUE or FALSE" },
    { "y,f\n1,\"NA\"\n2,NA\n", "y ~ f",
      "line 3, column 2 (f): 'NA' is a missing value; fill it in, or give --drop-incomplete" },
    { "y,f\n\"1\",\"NA\"\n\"2\",\"EU\"\n", "y ~ f", "if it is a level, write factor(f)" },
    { "y,f\n1,a\n3,b\n2,c\n5,d\n4,e\n", "y ~ .", "every row has a text of its own" },
    { "y,a\n1,1\n2,Inf\n", "y ~ a", "line 3, column 2 (a): 'Inf' is not a finite number" },
    { "y,a\n1,1\n2,\n", "y ~ a", "line 3, column 2 (a): the cell is empty" },
    { "y,a\n1,NA\n2,1\n", "y ~ a", "line 2, column 2 (a): 'NA' is a missing value" },
    { "y,f\n1,p\n2,NA\n", "y ~ factor(f)", "line 3, column 2 (f): 'NA' is a missing value" },
    { "y,f\n1,p\n2,null\n", "y ~ f", "line 3, column 2 (f): 'null' is a missing value" },
    { "y,g\n1,p\n2,\"\"\n", "y ~ (1 | g)", "line 3, column 2 (g): the cell is empty" },
    { "y,f\n1,p\n2,#NULL!\n", "y ~ f", "line 3, column 2 (f): '#NULL!' is a missing value" },
    { "y;g\n1;1\n2;#NV\n", "y ~ (1 | g)", "line 3, column 2 (g): '#NV' is a missing value" },
    { "y,f\n1,2024-01-02\n2,NaT\n", "y ~ f", "line 3, column 2 (f): 'NaT' is a missing value" },
    { "y,f\na,p\ny,f\nb,q\n", "y ~ f", "line 3, column 1 (y): the row repeats", { UNORDERED } },
    { "y,f\n1,caf\xe9\n", "y ~ f", "line 2, column 2 (f): 'caf\\xe9' is not UTF-8" },
    { "y,caf\xe9\n1,2\n", "y ~ .", "line 1, column 2 (caf\\xe9): the name is not UTF-8" },
    { "y,f\n1,p\n2,p\n", "y ~ f", "a factor needs two levels" },
    { MIXED, "y ~ (0 + f | g)", "a factor as a slope is not supported" },
    { "f,y\np,11\nq,14\np,12\nTotal,37\n", "y ~ f", "line 5: the last row holds sums" },
    { "f,y\np,3\nq,4\np,2\nq,5\nAll,14\n", "y ~ f", "line 6: the last row", { ORDERED } },

    { MIXED, "f ~ a", "line 2, column 3 (f): 'r' is not a number" },
    { MIXED, "f ~ a", "line 4, column 3 (f): 'q' is a third value", { BINARY } },
    { MIXED, "f ~ a", "--levels low,medium,high", { ORDERED } },
    { MIXED,
      "f ~ a",
      "line 4, column 3 (f): 'q' is not in --levels",
      { ORDERED, LEVELS("p", "r") } },
    { "y,a\nyes,1\nyes,2\n", "y ~ a", "every row has 'yes'", { BINARY } },
    { "y,a\n1,1\n2,2\n3x,1\n",
      "y ~ a",
      "line 4, column 1 (y): '3x' is not a number",
      { UNORDERED } },
    { MIXED, "f ~ a", "not for normal_id", { LEVELS("p", "q") } },
    { MIXED, "factor(y) ~ a", "not for normal_id" },
    { MIXED, "f ~ a", "takes 2 levels", { BINARY, LEVELS("p", "q", "r") } },
    { MIXED, "f ~ a", "'p' twice", { ORDERED, LEVELS("p", "q", "p") } },
    { MIXED, "f ~ offset(a)", "offset() is not supported", { UNORDERED } },

    { MIXED,
      "y ~ a",
      "for 'phi', but after the first, which has the response, student_t_id takes one for each of "
      "its parameters: sigma, nu",
      { STUDENT, LATER("phi ~ a") } },
    { MIXED,
      "y ~ a",
      "second formula for 'nu'",
      { STUDENT, LATER("nu ~ a", "sigma ~ 1", "nu ~ 1") } },
    { MIXED, "t ~ a", "bernoulli_logit takes no other", { BINARY, LATER("sigma ~ a") } },
    { MIXED, "y ~ a", "only the first formula", { LATER("sigma | cens(t) ~ a") } },
    { MIXED, "y ~ a", "'y' is the response", { LATER("sigma ~ y") } },
    { MIXED, "y ~ (1 | f)", "terms 2 and 3", { LATER("sigma ~ (1 | g) + (1 | g)") } },
    { MIXED,
      "y | cens(t) ~ a",
      "cens() is not supported for student_t_id, which takes only weights(), se()",
      { STUDENT } },
    { MIXED, "y | trials(k) ~ a", "only weights(), cens(), trunc(), se() after" },
    { MIXED, "y | weights(k) ~ a", "weights is given twice", { .weights = "k" } },
    { MIXED, "y | trunc(0) + trunc(1) ~ a", "lower is given twice" },
    { MIXED, "y | se(Inf) ~ a", "se() takes a finite number" },
    { "y,c\n1,1\n2,2\n", "y | cens(c) ~ 1", "line 3, column 2 (c): '2' is interval censoring" },
    { "y,c\n1,left\n2,interval\n", "y | cens(c) ~ 1",
      "line 3, column 2 (c): 'interval' is interval" },
    { "y,c\n1,1\n2,0.5\n", "y | cens(c) ~ 1", "line 3, column 2 (c): '0.5' is not a code" },
    { "y,c\n1,yes\n", "y | cens(c) ~ 1", "line 2, column 2 (c): 'yes' is not a code" },
    { "y,c\n1,None\n2,1\n", "y | cens(c) ~ 1", "line 3, column 2 (c): '1' is not a code" },
    { "y,c\n1,1\n2,None\n", "y | cens(c) ~ 1", "line 3, column 2 (c): 'None' is a missing" },
    { "y,u\n1,Inf\n2,NaN\n", "y | trunc(0, u) ~ 1", "line 3, column 2 (u): 'NaN' is a missing" },
    { "y,u\n1,none\n", "y | trunc(0, u) ~ 1", "line 2, column 2 (u): 'none' is a missing" },
    { "y,u\n1,3\n2,Inf\n", "y | trunc(0, u) ~ u", "line 3, column 2 (u): 'Inf' is not a finite" },
};

START_TEST(a_fault_is_refused_with_its_place) {
    assert_refused(&refusals[_i]);
}
END_TEST

static const char *const quantities[][2] = {
    { "03/01/2024", "16/01/2024" },
    { "3.1.24", "16.2.24" },
    { "3 Jan 2024", "9 Feb 2024" },
    { "Jan 3, 2024", "Feb 9, 2024" },
    { "3. März 2024", "9. Mai 2024" },
    { "Jan-24", "Feb-24" },
    { "3-Jan", "9-Feb" },
    { "2024-01", "2024-02" },
    { "2024Q1", "2024Q2" },
    { "16:12", "9:05 PM" },
    { "2024-01-03T10:00:00Z", "2024-01-04T11:30:00Z" },
    { "1h 30m", "2h 05m" },
    { "16.33 kg", "9 kg" },
    { "5m", "-7.5m" },
    { "5 €", "7,50 €" },
    { "-£5", "£1,200" },
    { "EUR 5", "EUR 7" },
    { "SEK 5.00", "SEK 7.50" },
    { "20 °C", "21 °C" },
    { "(5.2)", "(7.1)" },
};

START_TEST(quantities_are_levels_only_when_asked_for) {
    char text[200];
    const char *const *cells = quantities[_i];
    snprintf(text, sizeof text, "y\ta\n1\t%s\n2\t%s\n4\t%s\n", cells[0], cells[1], cells[0]);
    assert_refused(&(struct example){ text, "y ~ a", cells[0] });
    assert_refused(&(struct example){ text, "y ~ a", "factor(a)" });
    CLMATH_CLEANUP(model_rows_clear) struct model_rows rows = { 0 };
    ck_assert_int_eq(
        read_example(&(struct example){ text, "y ~ factor(a) + (1 | a)" }, &rows, NULL), CLMATH_OK);
}
END_TEST

static const struct example spellings[] = {
    { "y,f\n1,north\n2,North\n", "y ~ f", "'North' and 'north' in the column 'f'" },
    { "y,f\n1,Ayr\n2,Bo\n3,Ayr.\n", "y ~ (1 | f)", "'Ayr' and 'Ayr.'" },
    { "y,f\n1,Z\u00fcrich\n2,Zu\u0308rich\n", "y ~ f", "look alike" },
    { "y,f\n1,Ayr\n2,Ａｙｒ\n", "y ~ f", "look alike" },
    { "y,f\n1,Ayr\n2,Ayr\u00a0\n", "y ~ f", "look alike" },
    { "y,f\n1,1.1\n2,1.2\n3,1.10\n", "y ~ (1 | f)", "'1.1' and '1.10' in the column 'f' are one" },
    { "y,f\n1,7\n2,8\n3,007\n", "y ~ factor(f)", "'007' and '7'" },
    { "y,f\n1,7\n2,8\n3,007\n", "y ~ f", NULL },
    { "y,f\n1,Aa\n2,aa\n", "y ~ factor(f)", NULL },
    { "y,f\n1,北\n2,南\n3,A+\n4,A-\n5,v1.2\n6,v12\n7,v12\n", "y ~ f", NULL },
};

START_TEST(levels_that_look_alike_cost_a_warning) {
    CLMATH_CLEANUP(model_rows_clear) struct model_rows rows = { 0 };
    ck_assert_int_eq(read_example(&spellings[_i], &rows, NULL), CLMATH_OK);
    const clmath_labels *labels = clmath_coding_labels(rows.coding);
    ck_assert_int_eq(labels->warnings.count, spellings[_i].expected != NULL);
    if (spellings[_i].expected)
        assert_contains(labels->warnings.items[0], spellings[_i].expected);
}
END_TEST

static const struct {
    int rows, repeats;
    struct example example;
} many_levels[] = {
    { 101, 0, { NULL, "y ~ .", "every row has a text of its own" } },
    { 12000, 1000, { NULL, "y ~ .", "many a row has a text of its own" } },
    { 1000100,
      0,
      { NULL, "y ~ id", "line 1000002, column 2 (id): it has more levels than the limit" } },
    { 1001, 0, { NULL, "y ~ factor(id)*factor(n)", "more columns than the limit of 1000000" } },
    { 1100, 0, { NULL, "id ~ 1", "more classes than the limit of 1000", { UNORDERED } } },
};

START_TEST(a_column_of_ids_is_refused) {
    CLMATH_CLEANUP(clmath_freep) char *contents = malloc(30 * (size_t)many_levels[_i].rows);
    char *at = stpcpy(contents, "y,id,n\n");
    for (int row = 0; row < many_levels[_i].rows; row++)
        at += sprintf(at, "1,p%d,%d\n", MAX(row, many_levels[_i].repeats), row);
    struct example example = many_levels[_i].example;
    example.contents = contents;
    assert_refused(&example);
}
END_TEST

TCase *reading_tests(void) {
    TCase *tests = tcase_create("reading");
    tcase_add_loop_test(tests, factors_are_coded_as_in_r, 0, COUNT_OF(codings));
    tcase_add_loop_test(tests, a_file_gives_its_columns_classes_and_levels, 0, COUNT_OF(readings));
    tcase_add_loop_test(tests, a_fault_is_refused_with_its_place, 0, COUNT_OF(refusals));
    tcase_add_loop_test(tests, quantities_are_levels_only_when_asked_for, 0, COUNT_OF(quantities));
    tcase_add_loop_test(tests, levels_that_look_alike_cost_a_warning, 0, COUNT_OF(spellings));
    tcase_add_loop_test(tests, a_column_of_ids_is_refused, 0, COUNT_OF(many_levels));
    return tests;
}
