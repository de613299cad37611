subdir('bench')
subdir('mpi')
subdir('promises')
subdir('report')
subdir('support')

check = dependency('check', required: get_option('tests'))
if check.found() or get_option('fuzz')
  subdir('fuzz')
endif
if check.found()
  subdir('unit')
  subdir('table')
  subdir('design')
  subdir('client')
  subdir('sample')
endif
