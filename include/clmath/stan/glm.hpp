/* The densities of bound models. The model's layout says what the arguments are, so nothing here
 * knows a family. */
#ifndef CLMATH_STAN_GLM_HPP
#define CLMATH_STAN_GLM_HPP

#include "theta.hpp"

#include <cstring>
#include <string>
#include <vector>

namespace clmath {
namespace detail {

/* One thread's hold on a model. */
class Model {
    std::unique_ptr<clmath_model, void (*)(clmath_model *)> handle;
    std::vector<double> unused_gradient;

  public:
    Forms forms;

    Model(const char *function, int number)
        : handle(find(function, "model", clmath_glm_find_number, number), clmath_glm_unbind),
          unused_gradient(info().dim),
          forms("model " + std::to_string(number), parameters(), info().dim) {
    }

    const clmath_model_info &info() const {
        return *clmath_model_describe(handle.get());
    }

    double log_density(const char *function, const Theta &theta, bool propto, double *gradient) {
        double lp;
        clmath_error err;
        check(clmath_glm_grad(handle.get(), theta.data(), propto ? CLMATH_PROPTO : 0, &lp,
                              gradient ? gradient : unused_gradient.data(), &err),
              function, err);
        return lp;
    }

    /* Rows count from 1, as in Stan. */
    Eigen::VectorXd pointwise(const char *function, const Theta &theta, int64_t first,
                              int64_t count) {
        if (first < 1 || count < 0 || first - 1 + count > info().rows)
            stop(function, "model ", info().number, " has ", info().rows, " rows, so not ", count,
                 " from row ", first);
        clmath_array values;
        clmath_error err;
        check(clmath_glm_rows(handle.get(), theta.data(), CLMATH_POINTWISE, first - 1, count,
                              &values, &err),
              function, err);
        const std::unique_ptr<clmath_array, void (*)(clmath_array *)> owner(&values,
                                                                            clmath_array_free);
        return Eigen::VectorXd::Map(static_cast<const double *>(values.data), count);
    }

  private:
    /* All group terms are one argument. */
    bool continues_terms(size_t block) const {
        const clmath_block_info *const *it = info().block_info + block;
        return block > 0 && it[0]->role == CLMATH_ROLE_GROUP && it[-1]->role == CLMATH_ROLE_GROUP;
    }

    std::vector<Parameter> parameters() const {
        std::vector<Parameter> all;
        for (size_t i = 0; i < info().block_count; i++) {
            const clmath_block &block = info().layout[i];
            if (continues_terms(i))
                all.back().shape.rows += block.shape[0];
            else /* messages call the argument u, and not u.1 */
                all.push_back(
                    { { block.name, std::strcspn(block.name, ".") }, shape_of(block), {} });
            all.back().blocks.push_back(block);
        }
        return all;
    }
};

/* Without a family, the model may be of any, and its parameters may come in one vector. */
template <bool propto, class... Arguments>
auto log_density(const char *function, const char *family, int number,
                 const Arguments &...arguments) {
    Model &model = numbered<Model>(function, number);
    if (family && std::strcmp(model.info().family, family) != 0)
        stop(function, "model ", number, " is of the family ", model.info().family);

    Theta &theta = family ? model.forms.one_by_one : model.forms.of(arguments...);
    const auto evaluate = [&](double *gradient) {
        return model.log_density(function, theta, propto, gradient);
    };
    return theta.log_density<propto>(function, evaluate, arguments...);
}

/* Without a count, it gives all rows. */
template <class... Arguments>
Eigen::VectorXd pointwise(const char *function, int number, int first, const int *count,
                          const Arguments &...arguments) {
    Model &model = numbered<Model>(function, number);
    Theta &theta = model.forms.of(arguments...);
    theta.set(function, arguments...);
    return model.pointwise(function, theta, first, count ? *count : model.info().rows);
}

} // namespace detail
} // namespace clmath

#endif
