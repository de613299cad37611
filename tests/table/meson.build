test('table',
  executable('test-table',
    'main.c', 'support.c', 'test_csv.c', 'test_json.c', 'test_npy.c', 'test_number.c',
    'test_matrix_market.c', 'test_splitter.c', 'test_text.c', 'test_totals.c',
    dependencies: [table, libcsv, check]),
  timeout: 600)
