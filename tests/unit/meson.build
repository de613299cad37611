test('unit',
  executable('test-unit',
    'main.c', 'test_compiler.c', 'test_frame.c', 'test_hashmap.c', 'test_host_memory.c',
    'test_panels.c', 'test_plan.c', 'test_storage.c', 'test_syntax.c',
    dependencies: [daemon, check]),
  timeout: 600)

test('methods-page', find_program('page-is-fresh'),
  args: [executable('print-methods', 'print_methods.c', dependencies: daemon),
         meson.project_source_root() / 'docs/methods.md'])
