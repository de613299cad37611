subdir('bench')
subdir('report')
subdir('support')

check = dependency('check', required: get_option('tests'))
if check.found()
  subdir('unit')
  subdir('table')
  subdir('design')
  subdir('client')
  subdir('sample')
endif
