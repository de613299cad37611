# These let ?: become a blend of vectors. None of them changes a result.
vectorising = cc.get_supported_arguments('-fno-trapping-math', '-fno-math-errno', '-ftree-vectorize',
  '-fvect-cost-model=dynamic', '-fno-thread-jumps', '-fno-tree-sink', '-mprefer-vector-width=512')

kernels_as_c = vectorising + ['-Wno-unknown-pragmas', '-Wno-unused-variable', '-Wno-psabi',
  '-g1', '-fno-sanitize=all'] # pure arithmetic, which is slow to compile with more

host_objects = [static_library('host-products', 'products.c',
  include_directories: includes,
  implicit_include_directories: false,
  c_args: kernels_as_c + '-ffp-contract=fast')]

# The table is named so that a new row there has the files listed again.
host_families = ''
foreach source : run_command('sh', '-c', 'cd "$0" && ls kernels/families/*.cl',
    meson.project_source_root(), files('../../family/family.c'), check: true).stdout().split()
  name = import('fs').stem(source)
  host_families += 'EACH(@0@)'.format(name)
  host_objects += static_library('host-' + name, 'family.c',
    include_directories: includes,
    implicit_include_directories: false,
    c_args: kernels_as_c + ['-DSOURCE="@0@"'.format(source), '-DFUNCTION=host_' + name])
endforeach

host_path = static_library('host-path', 'backend.c',
  c_args: vectorising + ('-DFAMILIES=' + host_families),
  implicit_include_directories: false,
  dependencies: daemon_dependencies)
