data {
  int N, K, K_sigma, T;
  vector[N] y;
  matrix[N, K] x;
  matrix[N, K_sigma] x_sigma;
  array[T] int levels;
  array[T, N] int level;
}
parameters {
  real alpha, sigma_alpha;
  vector[K] beta;
  vector[K_sigma] sigma_beta;
  vector<lower=0>[T] sd;
  vector[levels[1]] z_1;
  vector[levels[2]] z_2;
  vector[levels[3]] z_3;
}
transformed parameters {
  vector[levels[1]] u_1 = sd[1] * z_1;
  vector[levels[2]] u_2 = sd[2] * z_2;
  vector[levels[3]] u_3 = sd[3] * z_3;
}
model {
  // The second term is a slope of the first column.
  y ~ normal(alpha + x * beta + u_1[level[1]] + x[ : , 1] .* u_2[level[2]],
             exp(sigma_alpha + x_sigma * sigma_beta + u_3[level[3]]));
  alpha ~ normal(250, 100);
  beta ~ normal(0, 50);
  sigma_alpha ~ normal(3, 2);
  sigma_beta ~ normal(0, 1);
  sd[1 : 2] ~ exponential(0.02);
  sd[3] ~ exponential(1);
  z_1 ~ std_normal();
  z_2 ~ std_normal();
  z_3 ~ std_normal();
}
