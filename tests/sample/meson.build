test('sampler', executable('test-sampler', 'test_sampler.c', dependencies: [sampler, check]))
