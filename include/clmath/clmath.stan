// Likelihoods whose data clmathd holds. Put `#include clmath.stan` in the functions block, and
// build with the settings that `clmath-ctl stan-flags` prints.
//
// `number` is a bound model's. Pass `alpha` if that model has an intercept, and `u` if it has group
// terms: their coefficients, one term below another.

real clmath_normal_id_lpmf(int number, real alpha, vector beta, real sigma);
real clmath_normal_id_lpmf(int number, real alpha, vector beta, vector u, real sigma);
real clmath_normal_id_lpmf(int number, vector beta, real sigma);
real clmath_normal_id_lpmf(int number, vector beta, vector u, real sigma);

real clmath_student_t_id_lpmf(int number, real alpha, vector beta, real sigma, real nu);
real clmath_student_t_id_lpmf(int number, real alpha, vector beta, vector u, real sigma, real nu);
real clmath_student_t_id_lpmf(int number, vector beta, real sigma, real nu);
real clmath_student_t_id_lpmf(int number, vector beta, vector u, real sigma, real nu);

real clmath_gamma_log_lpmf(int number, real alpha, vector beta, real shape);
real clmath_gamma_log_lpmf(int number, real alpha, vector beta, vector u, real shape);
real clmath_gamma_log_lpmf(int number, vector beta, real shape);
real clmath_gamma_log_lpmf(int number, vector beta, vector u, real shape);

real clmath_beta_logit_lpmf(int number, real alpha, vector beta, real phi);
real clmath_beta_logit_lpmf(int number, real alpha, vector beta, vector u, real phi);
real clmath_beta_logit_lpmf(int number, vector beta, real phi);
real clmath_beta_logit_lpmf(int number, vector beta, vector u, real phi);

real clmath_bernoulli_logit_lpmf(int number, real alpha, vector beta);
real clmath_bernoulli_logit_lpmf(int number, real alpha, vector beta, vector u);
real clmath_bernoulli_logit_lpmf(int number, vector beta);
real clmath_bernoulli_logit_lpmf(int number, vector beta, vector u);

real clmath_bernoulli_probit_lpmf(int number, real alpha, vector beta);
real clmath_bernoulli_probit_lpmf(int number, real alpha, vector beta, vector u);
real clmath_bernoulli_probit_lpmf(int number, vector beta);
real clmath_bernoulli_probit_lpmf(int number, vector beta, vector u);

real clmath_bernoulli_cloglog_lpmf(int number, real alpha, vector beta);
real clmath_bernoulli_cloglog_lpmf(int number, real alpha, vector beta, vector u);
real clmath_bernoulli_cloglog_lpmf(int number, vector beta);
real clmath_bernoulli_cloglog_lpmf(int number, vector beta, vector u);

real clmath_binomial_logit_lpmf(int number, real alpha, vector beta);
real clmath_binomial_logit_lpmf(int number, real alpha, vector beta, vector u);
real clmath_binomial_logit_lpmf(int number, vector beta);
real clmath_binomial_logit_lpmf(int number, vector beta, vector u);

real clmath_poisson_log_lpmf(int number, real alpha, vector beta);
real clmath_poisson_log_lpmf(int number, real alpha, vector beta, vector u);
real clmath_poisson_log_lpmf(int number, vector beta);
real clmath_poisson_log_lpmf(int number, vector beta, vector u);

real clmath_neg_binomial_2_log_lpmf(int number, real alpha, vector beta, real phi);
real clmath_neg_binomial_2_log_lpmf(int number, real alpha, vector beta, vector u, real phi);
real clmath_neg_binomial_2_log_lpmf(int number, vector beta, real phi);
real clmath_neg_binomial_2_log_lpmf(int number, vector beta, vector u, real phi);

real clmath_lognormal_id_lpmf(int number, real alpha, vector beta, real sigma);
real clmath_lognormal_id_lpmf(int number, real alpha, vector beta, vector u, real sigma);
real clmath_lognormal_id_lpmf(int number, vector beta, real sigma);
real clmath_lognormal_id_lpmf(int number, vector beta, vector u, real sigma);

real clmath_exponential_log_lpmf(int number, real alpha, vector beta);
real clmath_exponential_log_lpmf(int number, real alpha, vector beta, vector u);
real clmath_exponential_log_lpmf(int number, vector beta);
real clmath_exponential_log_lpmf(int number, vector beta, vector u);

real clmath_weibull_log_lpmf(int number, real alpha, vector beta, real shape);
real clmath_weibull_log_lpmf(int number, real alpha, vector beta, vector u, real shape);
real clmath_weibull_log_lpmf(int number, vector beta, real shape);
real clmath_weibull_log_lpmf(int number, vector beta, vector u, real shape);

real clmath_beta_binomial_logit_lpmf(int number, real alpha, vector beta, real phi);
real clmath_beta_binomial_logit_lpmf(int number, real alpha, vector beta, vector u, real phi);
real clmath_beta_binomial_logit_lpmf(int number, vector beta, real phi);
real clmath_beta_binomial_logit_lpmf(int number, vector beta, vector u, real phi);

real clmath_zero_inflated_poisson_log_lpmf(int number, real alpha, vector beta, real zi);
real clmath_zero_inflated_poisson_log_lpmf(int number, real alpha, vector beta, vector u, real zi);
real clmath_zero_inflated_poisson_log_lpmf(int number, vector beta, real zi);
real clmath_zero_inflated_poisson_log_lpmf(int number, vector beta, vector u, real zi);

real clmath_zero_inflated_neg_binomial_2_log_lpmf(int number, real alpha, vector beta, real phi,
                                                  real zi);
real clmath_zero_inflated_neg_binomial_2_log_lpmf(int number, real alpha, vector beta, vector u,
                                                  real phi, real zi);
real clmath_zero_inflated_neg_binomial_2_log_lpmf(int number, vector beta, real phi, real zi);
real clmath_zero_inflated_neg_binomial_2_log_lpmf(int number, vector beta, vector u, real phi,
                                                  real zi);

real clmath_zero_inflated_binomial_logit_lpmf(int number, real alpha, vector beta, real zi);
real clmath_zero_inflated_binomial_logit_lpmf(int number, real alpha, vector beta, vector u,
                                              real zi);
real clmath_zero_inflated_binomial_logit_lpmf(int number, vector beta, real zi);
real clmath_zero_inflated_binomial_logit_lpmf(int number, vector beta, vector u, real zi);

real clmath_zero_inflated_beta_logit_lpmf(int number, real alpha, vector beta, real phi, real zi);
real clmath_zero_inflated_beta_logit_lpmf(int number, real alpha, vector beta, vector u, real phi,
                                          real zi);
real clmath_zero_inflated_beta_logit_lpmf(int number, vector beta, real phi, real zi);
real clmath_zero_inflated_beta_logit_lpmf(int number, vector beta, vector u, real phi, real zi);

real clmath_hurdle_poisson_log_lpmf(int number, real alpha, vector beta, real hu);
real clmath_hurdle_poisson_log_lpmf(int number, real alpha, vector beta, vector u, real hu);
real clmath_hurdle_poisson_log_lpmf(int number, vector beta, real hu);
real clmath_hurdle_poisson_log_lpmf(int number, vector beta, vector u, real hu);

real clmath_hurdle_neg_binomial_2_log_lpmf(int number, real alpha, vector beta, real phi, real hu);
real clmath_hurdle_neg_binomial_2_log_lpmf(int number, real alpha, vector beta, vector u, real phi,
                                           real hu);
real clmath_hurdle_neg_binomial_2_log_lpmf(int number, vector beta, real phi, real hu);
real clmath_hurdle_neg_binomial_2_log_lpmf(int number, vector beta, vector u, real phi, real hu);

real clmath_hurdle_gamma_log_lpmf(int number, real alpha, vector beta, real shape, real hu);
real clmath_hurdle_gamma_log_lpmf(int number, real alpha, vector beta, vector u, real shape,
                                  real hu);
real clmath_hurdle_gamma_log_lpmf(int number, vector beta, real shape, real hu);
real clmath_hurdle_gamma_log_lpmf(int number, vector beta, vector u, real shape, real hu);

real clmath_hurdle_lognormal_id_lpmf(int number, real alpha, vector beta, real sigma, real hu);
real clmath_hurdle_lognormal_id_lpmf(int number, real alpha, vector beta, vector u, real sigma,
                                     real hu);
real clmath_hurdle_lognormal_id_lpmf(int number, vector beta, real sigma, real hu);
real clmath_hurdle_lognormal_id_lpmf(int number, vector beta, vector u, real sigma, real hu);

real clmath_categorical_logit_lpmf(int number, vector alpha, matrix beta);
real clmath_categorical_logit_lpmf(int number, vector alpha, matrix beta, matrix u);
real clmath_categorical_logit_lpmf(int number, matrix beta);
real clmath_categorical_logit_lpmf(int number, matrix beta, matrix u);

real clmath_ordered_logistic_lpmf(int number, vector beta, vector cuts);
real clmath_ordered_logistic_lpmf(int number, vector beta, vector u, vector cuts);

real clmath_ordered_probit_lpmf(int number, vector beta, vector cuts);
real clmath_ordered_probit_lpmf(int number, vector beta, vector u, vector cuts);

// Any model, such as one with several predictors or a family of your own. One vector holds its
// parameters one after another. To pass each by itself, add the declaration that
// `clmath-ctl model NAME` prints to your functions block.
real clmath_model_lpmf(int number, vector theta);

// A stored program's density: `number` is the program's, and its parameters follow in their order.
// One vector holds them all, one after another. For any other list of reals, vectors and matrices,
// add a declaration like these to your functions block.
real clmath_program_lpmf(int number, vector theta);
real clmath_program_lpmf(int number, real a);
real clmath_program_lpmf(int number, real a, real b);
real clmath_program_lpmf(int number, real a, real b, real c);
real clmath_program_lpmf(int number, real a, real b, real c, real d);
real clmath_program_lpmf(int number, real a, vector b, real c);

// Each row's log density, for generated quantities. The parameters are those of the model's family,
// as above: `own`, `sigma` and `nu` stand for any of its own, and (beta, u) also serves as
// (beta, cuts). For any model, one vector may hold them all, or you may declare a further form.
vector clmath_pointwise(int number, data real alpha, data vector beta);
vector clmath_pointwise(int number, data real alpha, data vector beta, data vector u);
vector clmath_pointwise(int number, data vector beta);
vector clmath_pointwise(int number, data vector beta, data vector u);
vector clmath_pointwise(int number, data real alpha, data vector beta, data real own);
vector clmath_pointwise(int number, data real alpha, data vector beta, data vector u,
                        data real own);
vector clmath_pointwise(int number, data vector beta, data real own);
vector clmath_pointwise(int number, data vector beta, data vector u, data real own);
vector clmath_pointwise(int number, data real alpha, data vector beta, data real sigma,
                        data real nu);
vector clmath_pointwise(int number, data real alpha, data vector beta, data vector u,
                        data real sigma, data real nu);
vector clmath_pointwise(int number, data vector beta, data real sigma, data real nu);
vector clmath_pointwise(int number, data vector beta, data vector u, data real sigma, data real nu);
vector clmath_pointwise(int number, data vector beta, data vector u, data vector cuts);
vector clmath_pointwise(int number, data vector alpha, data matrix beta);
vector clmath_pointwise(int number, data vector alpha, data matrix beta, data matrix u);
vector clmath_pointwise(int number, data matrix beta);
vector clmath_pointwise(int number, data matrix beta, data matrix u);

// The same for `count` rows, from row `first`.
vector clmath_pointwise_segment(int number, int first, int count, data real alpha,
                                data vector beta);
vector clmath_pointwise_segment(int number, int first, int count, data real alpha, data vector beta,
                                data vector u);
vector clmath_pointwise_segment(int number, int first, int count, data vector beta);
vector clmath_pointwise_segment(int number, int first, int count, data vector beta, data vector u);
vector clmath_pointwise_segment(int number, int first, int count, data real alpha, data vector beta,
                                data real own);
vector clmath_pointwise_segment(int number, int first, int count, data real alpha, data vector beta,
                                data vector u, data real own);
vector clmath_pointwise_segment(int number, int first, int count, data vector beta, data real own);
vector clmath_pointwise_segment(int number, int first, int count, data vector beta, data vector u,
                                data real own);
vector clmath_pointwise_segment(int number, int first, int count, data real alpha, data vector beta,
                                data real sigma, data real nu);
vector clmath_pointwise_segment(int number, int first, int count, data real alpha, data vector beta,
                                data vector u, data real sigma, data real nu);
vector clmath_pointwise_segment(int number, int first, int count, data vector beta, data real sigma,
                                data real nu);
vector clmath_pointwise_segment(int number, int first, int count, data vector beta, data vector u,
                                data real sigma, data real nu);
vector clmath_pointwise_segment(int number, int first, int count, data vector beta, data vector u,
                                data vector cuts);
vector clmath_pointwise_segment(int number, int first, int count, data vector alpha,
                                data matrix beta);
vector clmath_pointwise_segment(int number, int first, int count, data vector alpha,
                                data matrix beta, data matrix u);
vector clmath_pointwise_segment(int number, int first, int count, data matrix beta);
vector clmath_pointwise_segment(int number, int first, int count, data matrix beta, data matrix u);

// Not for you to call. In a build that lacks stan.hpp, the compiler's first error is this name.
void clmath_header_is_missing_see_Building_in_docs_stan_md();
void clmath_check_header() {
  clmath_header_is_missing_see_Building_in_docs_stan_md();
}
