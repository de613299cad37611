/* From a Stan function's arguments to one vector of parameters, and from its gradient back. */
#ifndef CLMATH_STAN_THETA_HPP
#define CLMATH_STAN_THETA_HPP

#include "connection.hpp"

#include <stan/math/rev.hpp>

#include <algorithm>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

namespace clmath {
namespace detail {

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

template <class T, stan::require_stan_scalar_t<T> * = nullptr> Shape shape_of(const T &) {
    return { 0, 1, 1 };
}

template <class T, stan::require_not_stan_scalar_t<T> * = nullptr>
Shape shape_of(const T &argument) {
    return { stan::is_vector<T>::value ? 1 : 2, argument.rows(), argument.cols() };
}

/* One argument: a block of theta or, for u, the blocks of all the group terms, one below another.
 */
struct Parameter {
    std::string name;
    Shape shape;
    std::vector<clmath_block> blocks;
};

inline Parameter as_parameter(const clmath_block &block) {
    return { block.name, shape_of(block), { block } };
}

class Theta {
  public:
    /* `owner` is whose parameters they are, such as "model 7". */
    Theta(std::string owner, std::vector<Parameter> parameters, int64_t dim)
        : owner(std::move(owner)), parameters(std::move(parameters)), values(dim) {
    }

    const double *data() const {
        return values.data();
    }

    /* Takes arguments that are data. */
    template <class... Arguments> void set(const char *function, const Arguments &...arguments) {
        pack(function, nullptr, arguments...);
    }

    /* Gives evaluate(gradient) as a value that Stan can differentiate or, if all the arguments are
     * data, as a number. */
    template <bool propto, class Evaluate, class... Arguments>
    auto log_density(const char *function, const Evaluate &evaluate,
                     const Arguments &...arguments) {
        using AllData = std::integral_constant<bool, stan::is_constant_all<Arguments...>::value>;
        return density_of(AllData(), propto, function, evaluate, arguments...);
    }

  private:
    std::string owner;
    std::vector<Parameter> parameters;
    std::vector<double> values;

    /* With data alone, every term is a constant. */
    template <class Evaluate, class... Arguments>
    double density_of(std::true_type, bool propto, const char *function, const Evaluate &evaluate,
                      const Arguments &...arguments) {
        set(function, arguments...);
        return propto ? 0.0 : evaluate(nullptr);
    }

    template <class Evaluate, class... Arguments>
    var density_of(std::false_type, bool, const char *function, const Evaluate &evaluate,
                   const Arguments &...arguments) {
        const size_t dim = values.size();
        auto &arena = stan::math::ChainableStack::instance_->memalloc_;
        vari **operands = arena.alloc_array<vari *>(dim);
        double *gradient = arena.alloc_array<double>(dim);
        std::fill_n(operands, dim, nullptr);
        pack(function, operands, arguments...);
        return stan::math::make_callback_var(evaluate(gradient), [=](const auto &lp) {
            for (size_t i = 0; i < dim; i++)
                if (operands[i])
                    operands[i]->adj_ += lp.adj() * gradient[i];
        });
    }

    /* Notes in `operands` where each value that is not data came from. */
    template <class... Arguments>
    void pack(const char *function, vari **operands, const Arguments &...arguments) {
        check_shapes(function, { shape_of(arguments)... });
        const Parameter *parameter = parameters.data();
        (void)std::initializer_list<int>{ (
            place(*parameter++, stan::math::to_ref(arguments), operands), 0)... };
    }

    [[noreturn]] void refuse_types(const char *function, std::initializer_list<Shape> given) const {
        std::string ours, theirs;
        for (const Parameter &parameter : parameters)
            ours += (ours.empty() ? "" : ", ") + (parameter.shape.type() + (" " + parameter.name));
        for (const Shape &shape : given)
            theirs += (theirs.empty() ? "" : ", ") + std::string(shape.type());
        stop(function, owner, " takes (", ours, "), not (", theirs, ")");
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
                stop(function, parameter.name, " has size ", shape->size(), ", but ", owner,
                     " needs ", parameter.shape.size());
            shape++;
        }
    }

    void put(int64_t at, double value, vari **) {
        values[at] = value;
    }

    void put(int64_t at, const var &value, vari **operands) {
        values[at] = value.val();
        operands[at] = value.vi_;
    }

    template <class T, stan::require_stan_scalar_t<T> * = nullptr>
    void place(const Parameter &parameter, const T &argument, vari **operands) {
        put(parameter.blocks[0].offset, argument, operands);
    }

    template <class T, stan::require_not_stan_scalar_t<T> * = nullptr>
    void place(const Parameter &parameter, const T &argument, vari **operands) {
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
};

/* Parameters come one by one, or all in one vector. */
struct Forms {
    Theta one_by_one, packed;

    Forms(const std::string &owner, std::vector<Parameter> parameters, int64_t dim)
        : one_by_one(owner, std::move(parameters), dim),
          packed(owner, { as_parameter({ "theta", 0, dim, 1, { dim } }) }, dim) {
    }

    template <class... Arguments> Theta &of(const Arguments &...) {
        using First = std::tuple_element_t<0, std::tuple<Arguments...>>;
        return sizeof...(Arguments) == 1 && stan::is_vector<First>::value ? packed : one_by_one;
    }
};

} // namespace detail
} // namespace clmath

#endif
