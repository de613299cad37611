/* CmdStan's USER_HEADER: the functions that clmath.stan declares. `clmath-ctl stan-flags` prints
 * the settings that a build needs. Nothing in the namespace clmath::detail is meant for you.
 * It is C++14, as CmdStan 2.34 is. */
#ifndef CLMATH_STAN_HPP
#define CLMATH_STAN_HPP

#include <stan/model/model_header.hpp>

#include "stan/glm.hpp"
#include "stan/program.hpp"

#include <tuple>
#include <utility>

namespace clmath {
namespace detail {

template <class Function, class Tuple, size_t... index>
auto apply_to_first(const Function &function, const Tuple &all, std::index_sequence<index...>) {
    return function(std::get<index>(all)...);
}

/* stanc ends every call with the stream for print statements. */
template <class Function, class... Arguments>
auto without_stream(const Function &function, const Arguments &...arguments) {
    return apply_to_first(function, std::tie(arguments...),
                          std::make_index_sequence<sizeof...(Arguments) - 1>());
}

} // namespace detail
} // namespace clmath

/* Without this header, the compiler stops at clmath.stan's call of this, and so says its name. */
inline void clmath_header_is_missing_see_Building_in_docs_stan_md(std::ostream *) {
}

#define CLMATH_FAMILY(family)                                                                      \
    template <bool propto, class... Arguments>                                                     \
    auto clmath_##family##_lpmf(int number, const Arguments &...arguments) {                       \
        const auto call = [=](const auto &...parameters) {                                         \
            return clmath::detail::log_density<propto>("clmath_" #family, #family, number,         \
                                                       parameters...);                             \
        };                                                                                         \
        return clmath::detail::without_stream(call, arguments...);                                 \
    }

CLMATH_FAMILY(normal_id)
CLMATH_FAMILY(student_t_id)
CLMATH_FAMILY(gamma_log)
CLMATH_FAMILY(beta_logit)
CLMATH_FAMILY(bernoulli_logit)
CLMATH_FAMILY(bernoulli_probit)
CLMATH_FAMILY(bernoulli_cloglog)
CLMATH_FAMILY(binomial_logit)
CLMATH_FAMILY(poisson_log)
CLMATH_FAMILY(neg_binomial_2_log)
CLMATH_FAMILY(lognormal_id)
CLMATH_FAMILY(exponential_log)
CLMATH_FAMILY(weibull_log)
CLMATH_FAMILY(beta_binomial_logit)
CLMATH_FAMILY(zero_inflated_poisson_log)
CLMATH_FAMILY(zero_inflated_neg_binomial_2_log)
CLMATH_FAMILY(zero_inflated_binomial_logit)
CLMATH_FAMILY(zero_inflated_beta_logit)
CLMATH_FAMILY(hurdle_poisson_log)
CLMATH_FAMILY(hurdle_neg_binomial_2_log)
CLMATH_FAMILY(hurdle_gamma_log)
CLMATH_FAMILY(hurdle_lognormal_id)
CLMATH_FAMILY(categorical_logit)
CLMATH_FAMILY(ordered_logistic)
CLMATH_FAMILY(ordered_probit)

#undef CLMATH_FAMILY

template <bool propto, class... Arguments>
auto clmath_model_lpmf(int number, const Arguments &...arguments) {
    const auto call = [=](const auto &...parameters) {
        return clmath::detail::log_density<propto>("clmath_model", nullptr, number, parameters...);
    };
    return clmath::detail::without_stream(call, arguments...);
}

template <class... Arguments>
Eigen::VectorXd clmath_pointwise(int number, const Arguments &...arguments) {
    const auto call = [=](const auto &...parameters) {
        return clmath::detail::pointwise("clmath_pointwise", number, 1, nullptr, parameters...);
    };
    return clmath::detail::without_stream(call, arguments...);
}

template <class... Arguments>
Eigen::VectorXd clmath_pointwise_segment(int number, int first, int count,
                                         const Arguments &...arguments) {
    const auto call = [=](const auto &...parameters) {
        return clmath::detail::pointwise("clmath_pointwise_segment", number, first, &count,
                                         parameters...);
    };
    return clmath::detail::without_stream(call, arguments...);
}

template <bool propto, class... Arguments>
auto clmath_program_lpmf(int number, const Arguments &...arguments) {
    const auto call = [=](const auto &...parameters) {
        const char *function = "clmath_program";
        auto &program = clmath::detail::numbered<clmath::detail::Program>(function, number);
        return program.template log_density<propto>(function, parameters...);
    };
    return clmath::detail::without_stream(call, arguments...);
}

#endif
