opencl = dependency('OpenCL')
daemon_dependencies = [proto, opencl, dependency('libuv'), dependency('libxxhash'),
  dependency('inih'), dependency('libsystemd'), threads, libm]
config_dir = get_option('prefix') / get_option('sysconfdir') / 'clmath'

daemon_sources = files(
  'common.c', 'hashmap.c', 'log.c', 'machine.c', 'settings.c', 'text.c',
  'device/buffer.c', 'device/cache.c', 'device/device.c', 'device/opencl.c', 'device/program.c',
  'device/queue.c',
  'work/account.c', 'work/arena.c', 'work/engine.c', 'work/task.c', 'work/worker.c',
  'store/binding.c', 'store/copy.c', 'store/intake.c',
  'store/matrix.c', 'store/name.c', 'store/operand.c', 'store/panels.c',
  'store/registry.c', 'store/store.c', 'store/transfer.c',
  'dense/adjoint.c', 'dense/execute.c', 'dense/graph.c', 'dense/launcher.c', 'dense/operations.c',
  'dense/schedule.c', 'dense/stack.c', 'dense/toolkit.c',
  'family/derivative.c', 'family/derived.c', 'family/evaluator.c', 'family/family.c',
  'family/maker.c', 'family/row_graph.c', 'family/statements.c', 'family/variant.c',
  'family/writer.c',
  'design/block.c', 'design/design.c', 'design/layout.c', 'design/row_table.c',
  'pass/pass.c', 'pass/opencl/backend.c', 'pass/opencl/strips.c', 'pass/opencl/moments.c',
  'pass/opencl/plan.c', 'pass/opencl/recipes.c', 'pass/opencl/sorted_rows.c',
  'pass/opencl/planes.c', 'pass/opencl/tiling.c',
  'model/model.c', 'model/placement.c', 'model/scheduler.c',
  'methods/about.c', 'methods/arguments.c', 'methods/bindings.c', 'methods/dispatch.c',
  'methods/glm_definition.c', 'methods/glm_eval.c', 'methods/glm_family.c', 'methods/glm_grad.c',
  'methods/glm_models.c', 'methods/glm_moments.c', 'methods/matrix.c', 'methods/operands.c', 'methods/programs.c',
  'methods/reply.c', 'methods/run.c', 'methods/script.c', 'methods/service.c',
  'methods/sparse.c', 'methods/stack.c',
  'methods/window.c',
  'server/connection.c', 'server/hot.c', 'server/inbox.c', 'server/server.c',
  'selftest/checks.c', 'selftest/selftest.c')
subdir('pass/host')

storage = static_library('storage', 'store/compress.c', 'store/sparse.c', 'store/storage.c',
  c_args: vectorising,
  dependencies: daemon_dependencies)

functions = static_library('functions', 'family/functions.c',
  c_args: kernels_as_c,
  include_directories: includes)

daemon_library = static_library('daemon', daemon_sources, kernel_sources,
  c_args: '-DCLMATH_CONFIG_DIR="@0@"'.format(config_dir),
  objects: [host_path.extract_all_objects(recursive: false),
    storage.extract_all_objects(recursive: false)],
  link_with: host_objects + functions,
  dependencies: daemon_dependencies)

daemon = declare_dependency(link_with: daemon_library, dependencies: daemon_dependencies)

clmathd = executable('clmathd', 'main.c', dependencies: daemon, install: true)
