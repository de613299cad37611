executable('bench-floor', 'floor.c', dependencies: daemon)
executable('bench-client', 'client.c', dependencies: clmath_client)
