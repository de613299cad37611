table_sources = files(
  'cells.c', 'dialect.c', 'grid.c', 'input.c', 'json_reader.c', 'matrix_market.c',
  'sheet.c', 'splitter.c', 'table.c', 'totals.c')
table_dependencies = [common, dependency('zlib')]

table = declare_dependency(
  link_with: static_library('table', table_sources, dependencies: table_dependencies),
  dependencies: table_dependencies)
