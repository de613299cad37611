test('sampler', executable('test-sampler', 'test_sampler.c', '../described.c',
  dependencies: [clmath_fit, check]), timeout: 300)

executable('sample-without-mpi',
  objects: [clmath_sample.extract_objects(sample_sources),
            job_without_mpi.extract_all_objects(recursive: false)],
  dependencies: job_dependencies)
