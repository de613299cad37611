clmath_ctl = executable('clmath-ctl',
  'arguments.c', 'commands.c', 'download.c', 'evict.c', 'json.c', 'list.c', 'main.c', 'output.c',
  'progress.c', 'status.c', 'upload.c', 'writer.c',
  dependencies: [clmath_client, table, threads],
  install: true)
