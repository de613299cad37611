kernel_sources = custom_target('kernel_sources',
  output: 'sources.c',
  depfile: 'sources.d',
  command: [find_program('embed'), meson.current_source_dir(), '@OUTPUT@', '@DEPFILE@'])
