client_libraries = both_libraries('clmath-client',
  'client.c', 'connection.c', 'description.c', 'hold.c', 'matrix.c', 'message.c',
  'model.c', 'program.c', 'reply.c', 'sparse.c', 'stack.c', 'window.c', '../common/check.c',
  proto_sources,
  include_directories: includes,
  dependencies: [msgpack, threads],
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  soversion: '0',
  install: true)

# Our own programs link statically, so that they run wherever they are copied.
clmath_client = declare_dependency(
  link_with: client_libraries.get_static_lib(),
  include_directories: includes)

clmath_client_shared = declare_dependency(
  link_with: client_libraries.get_shared_lib(),
  include_directories: includes)

install_headers('../../include/clmath/client.h', '../../include/clmath/dense.h',
  '../../include/clmath/types.h', subdir: 'clmath')

# Outside /usr, a program would link and then not start, until someone told the loader of the folder.
run_path = get_option('prefix') == '/usr' ? [] : ['-Wl,-rpath,${libdir}']

import('pkgconfig').generate(client_libraries.get_shared_lib(),
  libraries: run_path,
  name: 'clmath-client',
  description: 'Log densities and gradients from the data that clmathd holds')
