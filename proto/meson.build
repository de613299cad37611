proto_sources = files('address.c', 'array.c', 'error.c', 'frame.c', 'memory.c', 'pack.c')

proto = declare_dependency(
  link_with: static_library('proto', proto_sources, 'excerpt.c', 'lexer.c', 'syntax.c',
    include_directories: includes,
    dependencies: msgpack,
    gnu_symbol_visibility: 'hidden'),
  include_directories: includes,
  dependencies: msgpack)
