sampler_dependencies = [clmath_client, design, table, libm]
sampler = declare_dependency(
  link_with: static_library('sampler',
    'adaptation.c', 'curvature.c', 'density.c', 'levels.c', 'mode.c', 'nuts.c', 'parameters.c',
    'likelihood.c', 'posterior.c', 'priors.c', 'random.c', 'sampler.c', 'transform.c', 'tridiagonal.c',
    'whitening.c',
    dependencies: sampler_dependencies,
    override_options: 'optimization=3'),
  dependencies: sampler_dependencies)

clmath_sample = executable('clmath-sample',
  'arguments.c', 'binding.c', 'description.c', 'interrupt.c', 'main.c', 'watch.c',
  mpi.found() ? 'job.c' : 'job_without_mpi.c',
  dependencies: [sampler, report, cli, mpi.found() ? clmath_mpi : []],
  install: true)
