/* A copy of the first release's header. It never changes. */

#ifndef CLMATH_DENSE_H
#define CLMATH_DENSE_H

#include <clmath/client.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

static inline clmath_operand clmath_named(const char *name) {
    return clmath_resident(name);
}

typedef struct {
    const char *as;
    const char *op;
    const clmath_operand *args;
    size_t arg_count;
} clmath_step;

#ifndef __cplusplus
#define CLMATH_STEP(as, op, ...)                                                                   \
    {                                                                                              \
        (as), (op), (const clmath_operand[]){ __VA_ARGS__ },                                       \
            sizeof((const clmath_operand[]){ __VA_ARGS__ }) / sizeof(clmath_operand)               \
    }
#define CLMATH_NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })
#endif

typedef struct {
    size_t size;
    const clmath_named_operand *lets;
    size_t let_count;
    const clmath_step *steps;
    size_t step_count;
    const char *const *returns;
    const char *grad_of;
    const char *const *wrt;
    clmath_operand adjoint;
} clmath_computation;

typedef struct {
    size_t size;
    bool replace, share, temporary;
    bool profile;
    const char *const *keep;
} clmath_run_opts;

clmath_status clmath_run(clmath_client *client, const clmath_computation *computation,
                         const clmath_run_opts *opts, clmath_result **out, clmath_error *err);

typedef struct clmath_program clmath_program;

typedef struct {
    const char *name;
    int rank;
    int64_t shape[CLMATH_MAX_RANK];
} clmath_parameter;

typedef struct {
    size_t size;
    bool replace;
    bool share;
    const char *name;
    const clmath_parameter *parameters;
    size_t parameter_count;
} clmath_program_opts;

clmath_status clmath_program_bind(clmath_client *client, const clmath_computation *computation,
                                  const clmath_program_opts *opts, clmath_program **out,
                                  clmath_error *err);

clmath_status clmath_program_find(clmath_client *client, const char *name, clmath_program **out,
                                  clmath_error *err);
clmath_status clmath_program_find_number(clmath_client *client, int32_t number,
                                         clmath_program **out, clmath_error *err);

void clmath_program_unbind(clmath_program *program);

clmath_status clmath_program_evict(clmath_client *client, const char *name, clmath_error *err);
clmath_status clmath_program_evict_number(clmath_client *client, int32_t number, clmath_error *err);

typedef struct clmath_program_info {
    struct clmath_program_info *next;
    int32_t number;
    const char *digest;
    int64_t dim;
    const clmath_block *layout;
    size_t block_count;
    const clmath_block *outputs;
    size_t output_count;
    const char *density;
    const char *const *names;
    size_t name_count;
    const char *owner;
    bool shared;
} clmath_program_info;

const clmath_program_info *clmath_program_describe(const clmath_program *program);

clmath_status clmath_program_list(clmath_client *client, clmath_program_info **out,
                                  clmath_error *err);
void clmath_program_list_free(clmath_program_info *first);

#define CLMATH_NO_GRAD 2u

clmath_status clmath_program_call(clmath_program *program, const clmath_operand *values,
                                  size_t value_count, unsigned flags, clmath_result **out,
                                  clmath_error *err);

clmath_status clmath_program_grad(clmath_program *program, const double *theta, double *lp,
                                  double *grad, clmath_error *err);

typedef enum {
    CLMATH_PLAIN = 0,
    CLMATH_TRANSPOSE = 1,
    CLMATH_CONJUGATE_TRANSPOSE = 2,
} clmath_trans;

typedef struct {
    const void *data;
    int64_t count, rows, columns;
    clmath_dtype dtype;
    clmath_order order;
    clmath_trans trans;
} clmath_stack;

typedef struct {
    int64_t first, count;
    int64_t row, rows;
    int64_t column, columns;
} clmath_stack_part;

typedef struct {
    size_t size;
    size_t threads;
    clmath_status (*read)(const clmath_stack *stack, const clmath_stack_part *part, void *values,
                          void *context, clmath_error *err);
    clmath_status (*write)(const clmath_stack_part *part, const void *values, void *context,
                           clmath_error *err);
    void *context;
} clmath_stack_opts;

clmath_status clmath_stack_product_type(const clmath_stack *a, const clmath_stack *b,
                                        clmath_order order, clmath_stack *out, clmath_error *err);

clmath_status clmath_stack_multiply(clmath_client *client, const clmath_stack *a,
                                    const clmath_stack *b, clmath_order order, void *c,
                                    const clmath_stack_opts *opts, clmath_error *err);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
