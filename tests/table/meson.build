test('table',
  executable('test-table',
    'main.c', 'support.c', 'test_csv.c', 'test_json.c', 'test_npy.c', 'test_number.c',
    'test_splitter.c', 'test_text.c',
    dependencies: [table, check]),
  timeout: 600)
