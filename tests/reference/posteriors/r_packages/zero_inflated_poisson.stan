data {
  int N, K, K_zi, T;
  array[N] int y;
  matrix[N, K] x;
  matrix[N, K_zi] x_zi;
  array[T] int levels;
  array[T, N] int level;
}
parameters {
  real alpha, zi_alpha;
  vector[K] beta;
  vector[K_zi] zi_beta;
  vector<lower=0>[T] sd;
  vector[levels[1]] z;
}
transformed parameters {
  vector[levels[1]] u_1 = sd[1] * z;
}
model {
  vector[N] eta = alpha + x * beta + u_1[level[1]];
  vector[N] logit_zi = zi_alpha + x_zi * zi_beta;
  for (n in 1 : N) {
    real count = log1m_inv_logit(logit_zi[n]) + poisson_log_lpmf(y[n] | eta[n]);
    target += y[n] == 0 ? log_sum_exp(log_inv_logit(logit_zi[n]), count) : count;
  }
  alpha ~ normal(0, 5);
  beta ~ normal(0, 2.5);
  zi_alpha ~ logistic(0, 1);
  zi_beta ~ normal(0, 2.5);
  sd ~ exponential(1);
  z ~ std_normal();
}
