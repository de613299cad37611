install_data('clmathd.socket', install_dir: 'lib/systemd/system')
configure_file(input: 'clmathd.service.in', output: '@BASENAME@', configuration: paths,
  install_dir: 'lib/systemd/system')
