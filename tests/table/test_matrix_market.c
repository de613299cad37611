#include "proto/macros.h"
#include "tests/table/support.h"

#define COORDINATE "%%MatrixMarket matrix coordinate "
#define REAL COORDINATE "real general\n"
#define ARRAY "%%MatrixMarket matrix array real "

static const struct example readable[] = {
    { REAL "2 3 2\n2 3 -1.5\n1 1 4\n", "sparse (4 0 0) (0 0 -1.5)" },
    { REAL "1 3 3\n1 3 1\n1 1 5\n1 3 3", "sparse (5 0 4)" },
    { REAL "2 1 0\n", "sparse (0) (0)" },
    { REAL "0 0 0\n", "sparse " },
    { COORDINATE "pattern general\n2 2 2\n1 2\n2 2\n", "sparse (0 1) (0 1)" },
    { COORDINATE "pattern symmetric\n2 2 2\n2 1\n2 2\n", "sparse (0 1) (1 1)" },
    { COORDINATE "integer symmetric\n2 2 2\n1 1 7\n1 2 3\n", "sparse (7 3) (3 0)" },
    { COORDINATE "real hermitian\n2 2 1\n2 1 3\n", "sparse (0 3) (3 0)" },
    { COORDINATE "real skew-symmetric\n2 2 2\n1 1 0\n2 1 1\n", "sparse (0 -1) (1 0)" },
    { COORDINATE "unsigned-integer general\n1 1 1\n1 1 4000000000\n", "sparse (4000000000)" },
    /* 10x Genomics, R and Fortran */
    { COORDINATE "integer general\n%metadata_json: {\"format_version\": 2}\n2 2 2\n2 1 3\n1 1 1\n",
      "sparse (1 0) (3 0)" },
    { REAL "1 3 3\n1 1 .5\n1 2 -.25\n1e+00 3 1e5\n", "sparse (0.5 -0.25 100000)" },
    { REAL "   1   4   4\n   1   1  0.15D+01\n 1 2 -2.5d-1\n 1 3 1.5-100\n 1 4 +1.D2\n",
      "sparse (1.5 -0.25 1.5e-100 100)" },
    { "\ufeff%%matrixmarket MATRIX Coordinate Real GENERAL \r\n%\r\n\r\n1 1 1\r\n1\t1\t2 \r\n\r\n",
      "sparse (2)" },
    { "\n%MatrixMarket matrix coordinate real general\r1 2 2\r1 1 2% a\r % b\r\r1 2 3\r% end",
      "sparse (2 3)" },
    { ARRAY "general\n2 3\n1\n2\n3\n4\n5\n6\n", "[(1 3 5) (2 4 6)]" },
    { ARRAY "general\n2 3\n1\n2\n3\n4\n5\n6\n", "[(5 1) (6 2)]", { COLUMNS("3", "1") } },
    { ARRAY "general\n0 3\n", "[]" },
    { ARRAY "symmetric\n3 3\n1\n2\n3\n4\n5\n6\n", "[(1 2 3) (2 4 5) (3 5 6)]" },
    { ARRAY "skew-symmetric\n3 3\n1\n0\n3\n", "[(0 -1 0) (1 0 -3) (0 3 0)]" },
    { ARRAY "skew-symmetric\n1 1\n", "[(0)]" },
};

static const struct example faulty[] = {
    { COORDINATE "complex general\n1 1 1\n1 1 1 2\n", "line 1: the banner has 'complex'" },
    { COORDINATE "real upper\n1 1 0\n", "line 1: the banner has 'upper'" },
    { "%%MatrixMarket vector coordinate real general\n1 0\n", "line 1: the banner has 'vector'" },
    { COORDINATE "real\n1 1 0\n", "line 1 must be a banner" },
    { COORDINATE "pattern skew-symmetric\n1 1 0\n", "line 1: a pattern has no values" },
    { "%%MatrixMarket matrix array pattern general\n1 1\n", "cannot be an array" },
    { REAL "% nothing\n", "line 2 is the last, so it is cut short before its sizes" },
    { REAL "2 2\n1 1 1\n", "line 2 has 2 words, but must have the numbers of rows, columns and" },
    { REAL "2 -2 0\n", "line 2: the number of columns is '-2'" },
    { REAL "2 1000001 0\n", "from 0 to 1000000" },
    { REAL "2147483648 1 0\n", "from 0 to 2147483647" },
    { REAL "2000000000 1000000 2000000000\n1 1 1\n", "promises 2000000000 entries, and it has 1" },
    { REAL "2 2 2\n1 1 1\n", "line 3 is the last, so it is cut short: line 2 promises 2 entries" },
    { REAL "2 2 2\n1 1 1\n2 2", "line 4 has 2 words, but must have a row, a column and a value" },
    { REAL "2 2 1\n1 1 1\n\n2 2 1\n", "line 5 is past the 1 entries that line 2 promises" },
    { REAL "2 2 1\n1 1 1 2 3 4 5\n", "line 3 has 7 words" },
    { REAL "2 3 1\n0 1 1\n", "line 3: the row is '0', but must be a whole number from 1 to 2" },
    { REAL "2 3 1\n3 1 1\n", "line 3: the row is '3'" },
    { REAL "2 3 1\n1 4 1\n", "line 3: the column is '4', but must be a whole number from 1 to 3" },
    { REAL "2 3 1\n1 1.5 1\n", "line 3: the column is '1.5'" },
    { REAL "2 3 1\n1 TRUE 1\n", "line 3: the column is 'TRUE'" },
    { REAL "1 1 1\n1 1 1,234\n", "line 3: '1,234' is not a number" },
    { REAL "1 1 1\n1 1 10-100\n", "line 3: '10-100' is not a number" },
    { REAL "1 1 1\n1 1 1.5D\n", "line 3: '1.5D' is not a number" },
    { REAL "1 1 1\n1 1 nan\n", "line 3: 'nan' is not a finite number" },
    { REAL "1 1 1\n1 1 NA\n", "line 3: 'NA' is a missing value" },
    { REAL "1 1 1\n1 1 1D999\n", "line 3: '1D999' is too large" },
    { REAL "1 1 1\n1 1 9007199254740993\n", "cannot hold exactly" },
    { COORDINATE "pattern general\n1 1 1\n1 1 5\n", "line 3 has 3 words" },
    { COORDINATE "real symmetric\n2 3 0\n", "line 2: it is 2 by 3, so it cannot be symmetric" },
    { COORDINATE "real symmetric\n2 2 2\n2 1 1\n1 2 1\n", "line 4 and line 3 lie on both sides" },
    { COORDINATE "real skew-symmetric\n2 2 1\n2 2 1\n", "line 3: a skew-symmetric matrix has" },
    { ARRAY "general\n2 2\n1 2\n3 4\n", "line 3 has 2 words, but must have one value" },
    { ARRAY "general\n2 1\n1\n", "promises 2 entries, and it has 1" },
    { ARRAY "symmetric\n2 2\n1\n2\n2\n3\n", "line 6 is past the 3 entries" },
    { ARRAY "symmetric\n1000000 1000000\n1\n", "promises 500000500000 entries" },
    { REAL "1 1 0\n", "--columns is for dense files", { COLUMNS("1") } },
    { REAL "1 1 0\n", "this is a Matrix Market file", { .separator = ',' } },
};

START_TEST(a_file_gives_its_matrix) {
    assert_reads(&readable[_i]);
}
END_TEST

START_TEST(a_fault_is_refused_with_its_line) {
    assert_refuses(&faulty[_i]);
}
END_TEST

Suite *matrix_market_suite(void) {
    TCase *tests = tcase_create("matrix market");
    tcase_add_loop_test(tests, a_file_gives_its_matrix, 0, COUNT_OF(readable));
    tcase_add_loop_test(tests, a_fault_is_refused_with_its_line, 0, COUNT_OF(faulty));
    return suite_of("matrix market", tests);
}
