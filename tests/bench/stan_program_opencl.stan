// A logistic regression, which STAN_OPENCL evaluates on the device.
data {
  int<lower=0> N, K;
  matrix[N, K] x;
  array[N] int<lower=0, upper=1> y;
}
parameters {
  real alpha;
  vector[K] beta;
}
model {
  // Standard normal priors, written out so that they cost no trip to the device.
  target += -0.5 * (square(alpha) + dot_self(beta));
  y ~ bernoulli_logit_glm(x, alpha, beta);
}
