/* A copy of the first release's header. It never changes. */

#ifndef CLMATH_CLIENT_H
#define CLMATH_CLIENT_H

#include <clmath/types.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
template <class Opts> Opts clmath_opts() {
    Opts opts = Opts();
    opts.size = sizeof opts;
    return opts;
}
extern "C" {
#else
#define CLMATH_OPTS(type, ...) (&(type){ .size = sizeof(type), __VA_ARGS__ })
#endif

#pragma GCC visibility push(default)

const char *clmath_version(void);

const char *clmath_status_name(clmath_status status);

typedef struct clmath_client clmath_client;

typedef struct {
    size_t size;
    const char *socket_path;
    bool no_spin;
    double timeout;
    double wait_for_restart;
    clmath_status (*restore)(clmath_client *client, void *context, clmath_error *err);
    bool (*keep_waiting)(void *context);
    void *context;
    double wait_for_start;
} clmath_connect_opts;

clmath_status clmath_connect(const clmath_connect_opts *opts, clmath_client **out,
                             clmath_error *err);

void clmath_close(clmath_client *client);

const char *clmath_socket_path(const clmath_client *client);

typedef clmath_status clmath_work(clmath_client *client, void *context, clmath_error *err);
clmath_status clmath_retry(clmath_client *client, clmath_work *work, void *context,
                           clmath_error *err);

typedef struct clmath_result clmath_result;

size_t clmath_result_count(const clmath_result *result);

const char *clmath_result_name(const clmath_result *result, size_t index);

double clmath_result_number(const clmath_result *result, const char *name);

const char *clmath_result_text(const clmath_result *result, const char *name);

const clmath_array *clmath_result_array(const clmath_result *result, const char *name);

void clmath_result_free(clmath_result *result);

clmath_status clmath_hello(clmath_client *client, clmath_result **out, clmath_error *err);

clmath_status clmath_stats(clmath_client *client, clmath_result **out, clmath_error *err);

typedef struct clmath_user_info {
    struct clmath_user_info *next;
    const char *name;
    int64_t uid;
    int64_t clients, matrices, models, programs;
    int64_t memory_used, host_memory_used;
    int64_t quota;
} clmath_user_info;

clmath_status clmath_user_list(clmath_client *client, clmath_user_info **out, clmath_error *err);
void clmath_user_list_free(clmath_user_info *first);

static inline clmath_array clmath_vector(const double *data, int64_t length) {
    const clmath_array array = { data, 1, CLMATH_F64, CLMATH_COLUMN_MAJOR, { length, 0, 0 } };
    return array;
}

static inline clmath_array clmath_int_vector(const int32_t *data, int64_t length) {
    const clmath_array array = { data, 1, CLMATH_I32, CLMATH_COLUMN_MAJOR, { length, 0, 0 } };
    return array;
}

static inline clmath_array clmath_matrix(const double *data, int64_t rows, int64_t columns,
                                         clmath_order order) {
    const clmath_array array = { data, 2, CLMATH_F64, order, { rows, columns, 0 } };
    return array;
}

void clmath_array_free(clmath_array *array);

typedef struct {
    size_t size;
    bool replace;
    bool share;
    bool temporary;
    void (*progress)(int64_t rows, void *context);
    void *context;
} clmath_put_opts;

clmath_status clmath_matrix_put(clmath_client *client, const char *name, const clmath_array *value,
                                const clmath_put_opts *opts, clmath_error *err);

clmath_status clmath_matrix_get(clmath_client *client, const char *name, clmath_order order,
                                clmath_array *out, clmath_error *err);

clmath_status clmath_matrix_type(clmath_client *client, const char *name, clmath_array *out,
                                 clmath_error *err);

clmath_status clmath_matrix_evict(clmath_client *client, const char *name, bool force,
                                  clmath_error *err);

typedef struct clmath_matrix_info {
    struct clmath_matrix_info *next;
    const char *name;
    clmath_array type;
    int64_t bytes;
    int64_t models, programs;
    bool shared;
    bool temporary;
} clmath_matrix_info;

clmath_status clmath_matrix_list(clmath_client *client, clmath_matrix_info **out,
                                 clmath_error *err);
void clmath_matrix_list_free(clmath_matrix_info *first);

typedef struct clmath_upload clmath_upload;

clmath_status clmath_upload_begin(clmath_client *client, const char *name, const clmath_array *type,
                                  const clmath_put_opts *opts, clmath_upload **out,
                                  clmath_error *err);

clmath_status clmath_upload_append(clmath_upload *upload, const clmath_array *rows,
                                   clmath_error *err);

clmath_status clmath_upload_commit(clmath_upload *upload, clmath_error *err);

void clmath_upload_free(clmath_upload *upload);

typedef struct clmath_download clmath_download;

clmath_status clmath_download_begin(clmath_client *client, const char *name, clmath_download **out,
                                    clmath_error *err);

const clmath_array *clmath_download_type(const clmath_download *download);

clmath_status clmath_download_rows(clmath_download *download, int64_t first, int64_t count,
                                   clmath_order order, void *values, clmath_error *err);

void clmath_download_free(clmath_download *download);

typedef enum {
    CLMATH_OPERAND_ABSENT = 0,
    CLMATH_OPERAND_RESIDENT = 1,
    CLMATH_OPERAND_INLINE = 2,
    CLMATH_OPERAND_NUMBER = 3,
} clmath_operand_kind;

typedef struct {
    clmath_operand_kind kind;
    const char *name;
    clmath_array array;
    double number;
} clmath_operand;

static inline clmath_operand clmath_resident(const char *name) {
    const clmath_operand operand = { CLMATH_OPERAND_RESIDENT, name, clmath_vector(NULL, 0), 0 };
    return operand;
}

static inline clmath_operand clmath_inline(clmath_array array) {
    const clmath_operand operand = { CLMATH_OPERAND_INLINE, NULL, array, 0 };
    return operand;
}

static inline clmath_operand clmath_number(double number) {
    const clmath_operand operand = { CLMATH_OPERAND_NUMBER, NULL, clmath_vector(NULL, 0), number };
    return operand;
}

typedef struct {
    const char *name;
    clmath_operand value;
} clmath_named_operand;

typedef struct {
    clmath_operand level;
    int64_t levels;
    clmath_operand z;
    clmath_operand u;
} clmath_group;

typedef struct {
    size_t size;
    const char *family;
    clmath_operand y, x;
    clmath_operand trials;
    clmath_operand weights, offset;
    const clmath_group *groups;
    size_t group_count;
} clmath_glm;

typedef struct {
    size_t size;
    bool propto;
    bool want_d_x, want_d_y, want_pointwise;
    const clmath_named_operand *parameters;
    size_t parameter_count;
} clmath_eval_args;

clmath_status clmath_glm_eval(clmath_client *client, const clmath_glm *glm,
                              const clmath_eval_args *args, clmath_result **out, clmath_error *err);

typedef struct clmath_model clmath_model;

typedef enum {
    CLMATH_PLACEMENT_AUTO = 0,
    CLMATH_PLACEMENT_DEVICE = 1,
    CLMATH_PLACEMENT_HOST = 2,
} clmath_placement;

const char *clmath_placement_name(clmath_placement placement);

typedef struct {
    size_t size;
    bool no_intercept;
    bool replace;
    bool share;
    clmath_placement placement;
    int64_t classes;
    const char *name;
    const char *note;
} clmath_bind_opts;

clmath_status clmath_glm_bind(clmath_client *client, const clmath_glm *glm,
                              const clmath_bind_opts *opts, clmath_model **out, clmath_error *err);

clmath_status clmath_glm_find(clmath_client *client, const char *name, clmath_model **out,
                              clmath_error *err);
clmath_status clmath_glm_find_number(clmath_client *client, int32_t number, clmath_model **out,
                                     clmath_error *err);

clmath_status clmath_glm_place(clmath_model *model, clmath_placement placement, clmath_error *err);

void clmath_glm_unbind(clmath_model *model);

clmath_status clmath_glm_evict(clmath_client *client, const char *name, clmath_error *err);
clmath_status clmath_glm_evict_number(clmath_client *client, int32_t number, clmath_error *err);

typedef struct {
    const char *name;
    int64_t offset;
    int64_t length;
    int rank;
    int64_t shape[CLMATH_MAX_RANK];
} clmath_block;

typedef struct clmath_model_info {
    struct clmath_model_info *next;
    int32_t number;
    const char *digest;
    const char *family;
    int64_t rows, columns;
    int64_t dim;
    const clmath_block *layout;
    size_t block_count;
    const char *const *names;
    size_t name_count;
    const char *note;
    const char *owner;
    clmath_placement placement;
    bool shared;
} clmath_model_info;

const clmath_model_info *clmath_model_describe(const clmath_model *model);
int64_t clmath_model_dim(const clmath_model *model);
const clmath_block *clmath_model_block(const clmath_model *model, const char *name);

clmath_status clmath_glm_moments(clmath_model *model, clmath_result **out, clmath_error *err);

clmath_status clmath_glm_list(clmath_client *client, clmath_model_info **out, clmath_error *err);
void clmath_glm_list_free(clmath_model_info *first);

#define CLMATH_PROPTO 1u

clmath_status clmath_glm_grad(clmath_model *model, const double *theta, unsigned flags, double *lp,
                              double *grad, clmath_error *err);

clmath_status clmath_glm_grad_batch(clmath_model *model, size_t chains, const double *theta,
                                    unsigned flags, double *lp, double *grad,
                                    clmath_error *statuses, clmath_error *err);

typedef struct clmath_request clmath_request;

clmath_status clmath_glm_submit(clmath_model *model, size_t chains, const double *theta,
                                unsigned flags, clmath_request **out, clmath_error *err);
clmath_status clmath_glm_collect(clmath_request *request, double *lp, double *grad,
                                 clmath_error *statuses, clmath_error *err);

void clmath_request_discard(clmath_request *request);

bool clmath_request_ready(clmath_request *request);

int clmath_descriptor(clmath_client *client);

typedef enum {
    CLMATH_POINTWISE = 0,
    CLMATH_ETA = 1,
} clmath_row_value;

clmath_status clmath_glm_rows(clmath_model *model, const double *theta, clmath_row_value what,
                              int64_t first, int64_t count, clmath_array *out, clmath_error *err);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
