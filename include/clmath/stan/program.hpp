/* The densities of stored programs. */
#ifndef CLMATH_STAN_PROGRAM_HPP
#define CLMATH_STAN_PROGRAM_HPP

#include "../dense.h"
#include "theta.hpp"

#include <string>
#include <vector>

namespace clmath {
namespace detail {

/* One thread's hold on a program. */
class Program {
  public:
    Program(const char *function, int number)
        : handle(find(function, "program", clmath_program_find_number, number),
                 clmath_program_unbind),
          forms("program " + std::to_string(number), parameters(), info().dim) {
    }

    template <bool propto, class... Arguments>
    auto log_density(const char *function, const Arguments &...arguments) {
        Theta &theta = forms.of(arguments...);
        const auto evaluate = [&](double *gradient) {
            double lp;
            clmath_error err;
            check(clmath_program_grad(handle.get(), theta.data(), &lp, gradient, &err), function,
                  err);
            return lp;
        };
        return theta.log_density<propto>(function, evaluate, arguments...);
    }

  private:
    std::unique_ptr<clmath_program, void (*)(clmath_program *)> handle;
    Forms forms;

    const clmath_program_info &info() const {
        return *clmath_program_describe(handle.get());
    }

    std::vector<Parameter> parameters() const {
        std::vector<Parameter> all;
        for (size_t i = 0; i < info().block_count; i++)
            all.push_back(as_parameter(info().layout[i]));
        return all;
    }
};

} // namespace detail
} // namespace clmath

#endif
