clmath_ctl = executable('clmath-ctl',
  'arguments.c', 'commands.c', 'download.c', 'evict.c', 'list.c', 'main.c', 'status.c', 'upload.c',
  'writer.c',
  dependencies: [clmath_client, cli],
  install: true)
