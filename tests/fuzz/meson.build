fuzz_dependencies = {
  'wire': proto, 'request': daemon, 'table': cli, 'formula': cli, 'script': script,
  'definition': daemon}
fuzz_sources = {'table': ['scene.c'], 'formula': ['scene.c']}

foreach name, dependency : fuzz_dependencies
  sources = [name + '.c', 'fuzz.c', fuzz_sources.get(name, [])]
  if get_option('fuzz')
    executable('fuzz-' + name, sources, link_args: '-fsanitize=fuzzer', dependencies: dependency)
  else
    test('corpus-' + name,
      executable('replay-' + name, sources, 'replay.c', dependencies: dependency),
      args: meson.current_source_dir() / 'corpus' / name)
  endif
endforeach
