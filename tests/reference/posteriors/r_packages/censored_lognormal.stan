data {
  int N, K, T;
  vector[N] y;
  array[N] int censored;
  matrix[N, K] x;
  array[T] int levels;
  array[T, N] int level;
}
parameters {
  real alpha;
  vector[K] beta;
  real<lower=0> sigma;
  vector<lower=0>[T] sd;
  vector[levels[1]] z;
}
transformed parameters {
  vector[levels[1]] u_1 = sd[1] * z;
}
model {
  vector[N] eta = alpha + x * beta + u_1[level[1]];
  for (n in 1 : N) {
    target += censored[n] ? lognormal_lccdf(y[n] | eta[n], sigma) : lognormal_lpdf(y[n] | eta[n], sigma);
  }
  alpha ~ normal(0, 10);
  beta ~ normal(0, 2.5);
  sigma ~ lognormal(0, 1);
  sd ~ exponential(1);
  z ~ std_normal();
}
