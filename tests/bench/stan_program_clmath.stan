// stan_program_opencl.stan, with the data left to clmathd.
functions {
  #include clmath.stan
}
data {
  int outcome;
  int<lower=0> K;
}
parameters {
  real alpha;
  vector[K] beta;
}
model {
  target += -0.5 * (square(alpha) + dot_self(beta));
  outcome ~ clmath_bernoulli_logit(alpha, beta);
}
