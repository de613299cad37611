install_headers('clmath.stan', 'stan.hpp', subdir: 'clmath')
install_headers('stan/connection.hpp', 'stan/glm.hpp', 'stan/program.hpp', 'stan/theta.hpp',
  subdir: 'clmath/stan')
