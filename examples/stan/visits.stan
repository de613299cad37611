// Visits to a doctor: a negative binomial regression, with an intercept for each level of a group.
// docs/stan.md shows how to run it.
functions {
  #include clmath.stan
}
data {
  int visits; // the model's number
  int<lower=0> N, K, J; // rows, columns and levels
}
parameters {
  real alpha;
  vector[K] beta;
  real<lower=0> tau;
  vector<multiplier=tau>[J] u;
  real<lower=0> phi;
}
model {
  alpha ~ normal(0, 5);
  beta ~ normal(0, 2.5);
  tau ~ exponential(1);
  u ~ normal(0, tau);
  phi ~ exponential(1);
  visits ~ clmath_neg_binomial_2_log(alpha, beta, u, phi);
}
generated quantities {
  real worst_fit = min(clmath_pointwise(visits, alpha, beta, u, phi));
}
