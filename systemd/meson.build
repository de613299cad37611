# systemd looks under lib, whatever libdir is, in both /usr and /usr/local.
paths = {'bindir': get_option('prefix') / get_option('bindir')}

subdir('system')
subdir('user')

install_data('sysusers.conf', rename: 'clmath.conf', install_dir: 'lib/sysusers.d')
configure_file(input: 'restore-models.conf.in', output: '@BASENAME@', configuration: paths,
  install_dir: doc_dir / 'examples')
