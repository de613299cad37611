subdir('formula')

fit_sources = files(
  'fit.c',
  'diagnostics/draws.c', 'diagnostics/estimates.c', 'diagnostics/summary.c',
  'posterior/collinearity.c', 'posterior/curvature.c', 'posterior/defaults.c',
  'posterior/density.c', 'posterior/likelihood.c', 'posterior/mode.c', 'posterior/parameters.c',
  'posterior/posterior.c', 'posterior/priors.c', 'posterior/starts.c', 'posterior/survey.c',
  'posterior/transform.c', 'posterior/walls.c',
  'sampler/nuts.c', 'sampler/random.c', 'sampler/sampler.c')

fit_static = static_library('fit', fit_sources,
  dependencies: common,
  gnu_symbol_visibility: 'hidden',
  override_options: 'optimization=3')

# Our own programs link statically, so that they run wherever they are copied.
clmath_fit = declare_dependency(link_with: fit_static, dependencies: [formula, clmath_client, common])

fit_library = shared_library('clmath-fit', '../common/check.c',
  link_whole: [fit_static, formula_static],
  dependencies: [clmath_client_shared, common, xxhash],
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  soversion: '0',
  install_rpath: get_option('prefix') == '/usr' ? '' : '$ORIGIN', # for those who load it by its path
  install: true)
clmath_fit_shared = declare_dependency(link_with: fit_library, dependencies: clmath_client_shared)

install_headers('../../include/clmath/coding.h', '../../include/clmath/fit.h', subdir: 'clmath')
import('pkgconfig').generate(
  name: 'clmath-fit',
  description: 'From a model of clmath to its posterior draws and diagnostics',
  libraries: ['-L${libdir}', '-lclmath-fit'],
  requires: 'clmath-client')
