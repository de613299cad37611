install_data('clmathd.socket', 'clmathd@.socket', install_dir: 'lib/systemd/system')

# One daemon on the best device, or one for each device of a machine that has several.
foreach name, words : {
  'clmathd.service': {'device': 'an OpenCL device', 'instance': '', 'arguments': '',
                      'socket': '/run/clmath/clmath.sock'},
  'clmathd@.service': {'device': 'device %i', 'instance': '@%i', 'arguments': ' --device %i',
                       'socket': '/run/clmath/clmath-%i.sock'},
}
  configure_file(input: 'clmathd.service.in', output: name, configuration: paths + words,
    install_dir: 'lib/systemd/system')
endforeach
