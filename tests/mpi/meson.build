if mpi.found()
  executable('team-driver', 'driver.c', dependencies: clmath_mpi_shared)
  executable('bench-team', 'bench.c', dependencies: clmath_mpi)
endif
