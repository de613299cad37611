# probe.c stands between the library and these functions.
probed = ['clock_gettime', 'connect', 'ppoll', 'recv', 'sched_getaffinity', 'sendmsg']
wrap_arguments = []
foreach function : probed
  wrap_arguments += '-Wl,--wrap=' + function
endforeach

test_client = executable('test-client',
  'daemon.c', 'fixture.c', 'impostor.c', 'main.c', 'probe.c',
  'test_connection.c', 'test_cost.c', 'test_dense.c', 'test_fork.c', 'test_glm.c', 'test_gradient.c',
  'test_matrix.c', 'test_placement.c', 'test_predictors.c', 'test_restart.c', 'test_sparse.c',
  'test_stack.c', 'test_terms.c', 'test_timeout.c', 'test_window.c', 'test_wire.c',
  dependencies: [clmath_client, check, libm, msgpack],
  link_args: wrap_arguments)

test('client', test_client,
  args: [clmathd, meson.project_build_root() / 'pocl-cache'],
  timeout: 900)
