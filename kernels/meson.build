kernel_files = [
  'real.cl',
  'tensor.cl',
  'glm/cpu.cl',
  'glm/family.cl',
  'glm/gpu.cl',
  'glm/gpu_fma.cl',
  'glm/gpu_one_pass.cl',
  'glm/gpu_tensor.cl',
  'glm/gpu_two_passes.cl',
  'glm/logistic.cl',
  'glm/pass.h',
  'glm/row.cl',
  'glm/sum.cl',
  'families/bernoulli_logit.cl',
  'families/normal_id.cl',
]

kernel_sources = custom_target('kernel_sources',
  output: 'sources.c',
  depend_files: kernel_files,
  command: [find_program('embed'), meson.current_source_dir(), '@OUTPUT@', kernel_files])
