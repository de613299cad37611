/* From a Stan function's arguments to a bound model's theta, and from its gradient back to them.
 * The model's layout says what the arguments are, so nothing here knows a family. */
#ifndef CLMATH_STAN_GLM_HPP
#define CLMATH_STAN_GLM_HPP

#include "connection.hpp"

#include <stan/math/rev.hpp>

#include <algorithm>
#include <cstring>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace clmath::detail {

using stan::math::var;
using stan::math::vari;

struct Shape {
    int rank;
    int64_t rows, columns;

    const char *type() const {
        return rank == 0 ? "real" : rank == 1 ? "vector" : "matrix";
    }

    std::string size() const {
        return std::to_string(rows) + (rank == 2 ? " x " + std::to_string(columns) : "");
    }
};

inline Shape shape_of(const clmath_block &block) {
    return { block.rank, block.rank > 0 ? block.shape[0] : 1, block.rank > 1 ? block.shape[1] : 1 };
}

template <class T> Shape shape_of(const T &argument) {
    if constexpr (stan::is_stan_scalar<T>::value)
        return { 0, 1, 1 };
    else
        return { stan::is_vector<T>::value ? 1 : 2, argument.rows(), argument.cols() };
}

/* One argument: a block of theta or, for u, the blocks of all the group terms, one below another.
 */
struct Parameter {
    std::string name;
    Shape shape;
    std::vector<clmath_block> blocks;
};

/* One thread's hold on a model. */
class Model {
  public:
    Model(const char *function, int number) : handle(find(function, number), clmath_glm_unbind) {
        for (size_t i = 0; i < info().block_count; i++) {
            const clmath_block &block = info().layout[i];
            const std::string name(block.name, std::strcspn(block.name, "."));
            if (!parameters.empty() && parameters.back().name == name)
                parameters.back().shape.rows += block.shape[0];
            else
                parameters.push_back({ name, shape_of(block), {} });
            parameters.back().blocks.push_back(block);
        }
        theta.resize(info().dim);
        unused_gradient.resize(info().dim);
    }

    static Model &numbered(const char *function, int number) {
        thread_local std::unordered_map<int, Model> models;
        return models.try_emplace(number, function, number).first->second;
    }

    const clmath_model_info &info() const {
        return *clmath_model_describe(handle.get());
    }

    /* Fills theta, and notes in `operands` where each of its values that is not data came from. */
    template <class... Arguments>
    void pack(const char *function, vari **operands, const Arguments &...arguments) {
        check_shapes(function, { shape_of(arguments)... });
        const Parameter *parameter = parameters.data();
        (place(*parameter++, stan::math::to_ref(arguments), operands), ...);
    }

    double log_density(const char *function, bool propto, double *gradient = nullptr) {
        double lp;
        clmath_error err;
        check(clmath_glm_grad(handle.get(), theta.data(), propto ? CLMATH_PROPTO : 0, &lp,
                              gradient ? gradient : unused_gradient.data(), &err),
              function, err);
        return lp;
    }

    /* Rows count from 1, as in Stan. */
    Eigen::VectorXd pointwise(const char *function, int64_t first, int64_t count) {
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
    std::unique_ptr<clmath_model, void (*)(clmath_model *)> handle;
    std::vector<Parameter> parameters;
    std::vector<double> theta, unused_gradient;

    static clmath_model *find(const char *function, int number) {
        clmath_model *model = nullptr;
        clmath_error err;
        clmath_client *client = connection(function);
        const clmath_status status =
            number > 0 ? clmath_glm_find_number(client, number, &model, &err) : CLMATH_E_NOT_FOUND;
        if (status == CLMATH_E_NOT_FOUND)
            stop(function, "the daemon at ", clmath_socket_path(client), " has no model ", number,
                 "; bind it with clmath-ctl model");
        check(status, function, err);
        return model;
    }

    [[noreturn]] void refuse_types(const char *function, std::initializer_list<Shape> given) const {
        std::string ours, theirs;
        for (const Parameter &parameter : parameters)
            ours += (ours.empty() ? "" : ", ") + (parameter.shape.type() + (" " + parameter.name));
        for (const Shape &shape : given)
            theirs += (theirs.empty() ? "" : ", ") + std::string(shape.type());
        stop(function, "model ", info().number, " takes (", ours, "), not (", theirs, ")");
    }

    void check_shapes(const char *function, std::initializer_list<Shape> given) const {
        const auto same_type = [](const Shape &shape, const Parameter &parameter) {
            return shape.rank == parameter.shape.rank;
        };
        if (!std::equal(given.begin(), given.end(), parameters.begin(), parameters.end(),
                        same_type))
            refuse_types(function, given);
        const Shape *shape = given.begin();
        for (const Parameter &parameter : parameters) {
            if (shape->rows != parameter.shape.rows || shape->columns != parameter.shape.columns)
                stop(function, parameter.name, " has size ", shape->size(), ", but model ",
                     info().number, " needs ", parameter.shape.size());
            shape++;
        }
    }

    void put(int64_t at, double value, vari **) {
        theta[at] = value;
    }

    void put(int64_t at, const var &value, vari **operands) {
        theta[at] = value.val();
        operands[at] = value.vi_;
    }

    template <class T> void place(const Parameter &parameter, const T &argument, vari **operands) {
        if constexpr (stan::is_stan_scalar<T>::value) {
            put(parameter.blocks[0].offset, argument, operands);
        } else {
            int64_t top = 0;
            for (const clmath_block &block : parameter.blocks) {
                const int64_t rows = block.shape[0];
                for (int64_t column = 0; column < parameter.shape.columns; column++)
                    for (int64_t row = 0; row < rows; row++)
                        put(block.offset + column * rows + row, argument.coeff(top + row, column),
                            operands);
                top += rows;
            }
        }
    }
};

template <bool propto, class... Arguments>
auto log_density(const char *function, const char *family, int number,
                 const Arguments &...arguments) {
    Model &model = Model::numbered(function, number);
    if (std::strcmp(model.info().family, family) != 0)
        stop(function, "model ", number, " is of the family ", model.info().family);

    if constexpr (stan::is_constant_all<Arguments...>::value) {
        model.pack(function, nullptr, arguments...);
        /* With data alone, every term is a constant. */
        return propto ? 0.0 : model.log_density(function, false);
    } else {
        const int64_t dim = model.info().dim;
        auto &arena = stan::math::ChainableStack::instance_->memalloc_;
        vari **operands = arena.alloc_array<vari *>(dim);
        double *gradient = arena.alloc_array<double>(dim);
        std::fill_n(operands, dim, nullptr);
        model.pack(function, operands, arguments...);
        return stan::math::make_callback_var(
            model.log_density(function, propto, gradient), [=](const auto &lp) {
                for (int64_t i = 0; i < dim; i++)
                    if (operands[i])
                        operands[i]->adj_ += lp.adj() * gradient[i];
            });
    }
}

/* Without a count, it gives all rows. */
template <class... Arguments>
Eigen::VectorXd pointwise(const char *function, int number, int first, std::optional<int> count,
                          const Arguments &...arguments) {
    Model &model = Model::numbered(function, number);
    model.pack(function, nullptr, arguments...);
    return model.pointwise(function, first, count ? *count : model.info().rows);
}

} // namespace clmath::detail

#endif
