shared_module('mock-icd', 'mock_icd.c',
  dependencies: dependency('OpenCL').partial_dependency(compile_args: true, includes: true))
