default_config = files('../config/clmathd.conf')
install_data(default_config, install_dir: doc_dir / 'examples')
meson.add_install_script('install-config', default_config, config_dir)

install_data('../README.md', '../CONTRIBUTING.md', '../LICENSE', install_dir: doc_dir)
install_subdir('../docs', install_dir: doc_dir)
install_subdir('../data', install_dir: doc_dir)

help_to_man = find_program('help_to_man.py')
foreach name, program : {'clmathd': clmathd, 'clmath-ctl': clmath_ctl, 'clmath-sample': clmath_sample}
  install_data('completion.bash', rename: name,
    install_dir: get_option('datadir') / 'bash-completion/completions')
  if meson.can_run_host_binaries()
    custom_target(name + '.1',
      input: 'man' / name + '.roff',
      output: name + '.1',
      command: [help_to_man, '@INPUT@', config_dir, get_option('prefix') / doc_dir, program],
      capture: true,
      install: true,
      install_dir: get_option('mandir') / 'man1')
  endif
endforeach
