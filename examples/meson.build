hmc = executable('hmc', 'hmc.c', dependencies: [clmath_client_shared, libm])
