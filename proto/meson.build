proto_sources = files('address.c', 'array.c', 'buffer.c', 'error.c', 'frame.c', 'pack.c', 'size.c')

proto = declare_dependency(
  link_with: static_library('proto', proto_sources,
    include_directories: includes,
    dependencies: msgpack,
    gnu_symbol_visibility: 'hidden'),
  include_directories: includes,
  dependencies: msgpack)
