executable('promise-recompiled', 'client.c', dependencies: [clmath_client_shared, libm])

# What a program that was built long ago, and never again, is to today's library.
executable('promise-first-release', 'client.c',
  include_directories: 'first-release',
  link_with: client_libraries.get_shared_lib(),
  dependencies: libm)
