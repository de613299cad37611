# stan-flags finds the headers and the library from its own folder, installed or not.
installed = get_option('prefix') / get_option('bindir')
folders = {
  'INSTALLED_INCLUDE_FOLDER': [installed, get_option('prefix') / get_option('includedir')],
  'INSTALLED_LIBRARY_FOLDER': [installed, get_option('prefix') / get_option('libdir')],
  'SOURCE_INCLUDE_FOLDER': [meson.current_build_dir(), meson.project_source_root() / 'include'],
}
folder_defines = []
foreach name, ends : folders
  route = run_command('realpath', '--canonicalize-missing', '--relative-to', ends, check: true)
  folder_defines += '-D@0@="@1@"'.format(name, route.stdout().strip())
endforeach

script = declare_dependency(
  link_with: static_library('script', 'script.c', dependencies: formula),
  dependencies: formula)

clmath_ctl = executable('clmath-ctl',
  'compute.c', 'families.c', 'list.c', 'main.c', 'matrix.c', 'model.c', 'multiply.c',
  'stan_data.c', 'stan_flags.c', 'status.c',
  c_args: folder_defines,
  dependencies: [clmath_client, cli, formula, script, threads],
  install: true)
