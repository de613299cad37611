executable('bench-floor', 'floor.c', dependencies: daemon)
executable('bench-client', 'client.c', dependencies: clmath_client)
executable('bench-stack', 'stack.c', dependencies: [clmath_client, libm])

clblast = dependency('clblast', required: false)
if clblast.found()
  executable('clblast_peer', 'clblast_peer.c', dependencies: [clblast, opencl, libm])
endif
