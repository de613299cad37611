formula_sources = files(
  'bind.c', 'coder.c', 'coding.c', 'coding_json.c', 'columns.c', 'communicator.c', 'dataset.c',
  'field.c', 'formula.c', 'lookalikes.c', 'memory.c', 'regression.c', 'response.c', 'terms.c')
xxhash = dependency('libxxhash')

formula_static = static_library('formula', formula_sources,
  dependencies: [common, xxhash],
  gnu_symbol_visibility: 'hidden')
formula = declare_dependency(link_with: formula_static, dependencies: [clmath_client, common, xxhash])
