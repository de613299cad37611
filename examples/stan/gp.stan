// A Gaussian process's hyperparameters. Its marginal likelihood is a program that the daemon stores.
// docs/stan.md shows how to run it.
functions {
  #include clmath.stan
}
data {
  int gp; // the program's number
}
parameters {
  real<lower=0> sigma, rho, noise;
}
model {
  sigma ~ lognormal(0, 1);
  rho ~ lognormal(0, 1);
  noise ~ lognormal(-1, 1);
  gp ~ clmath_program(sigma, rho, noise);
}
