/* libclmath-client: log densities and gradients from the data that clmathd holds.
 * Build with `pkg-config --cflags --libs clmath-client`, from C11 or C++11. Linear algebra is in
 * clmath/dense.h.
 *
 *     clmath_connect(NULL, &client, &err);
 *     clmath_glm_bind(client, CLMATH_OPTS(clmath_glm, .family = "bernoulli_logit",
 *                                         .x = clmath_resident("x"), .y = clmath_resident("y")),
 *                     NULL, &model, &err);
 *     clmath_glm_grad(model, theta, 0, &lp, grad, &err);
 *
 * Failure  A call that can fail returns a status and, unless `err` is NULL, says why there. It then
 *          leaves *out as it was. The library never prints, exits or raises SIGPIPE, and a signal
 *          does not interrupt it.
 * Memory   Nothing that you pass is used after the call returns. Each function that releases
 *          something accepts NULL, and things may be released in any order.
 * Threads  Use a client, and the handles made from it, from one thread at a time. Separate clients
 *          are independent.
 * Fork     Parent and child may both go on using a client, its models, downloads and requests. The
 *          child's first call opens a connection of its own, finds the models again and checks
 *          their digests, so the parent has to keep an unnamed model until then. Uploads under way
 *          and temporary matrices stay with the parent.
 * Releases A program goes on working with later ones, compiled again or not. Structs that start
 *          with `size` or `next` may gain fields at their end; all others stay as they are. Enums
 *          may gain values.
 * Names    Each user has names of their own. "user/name" reaches what another user has shared. */
#ifndef CLMATH_CLIENT_H
#define CLMATH_CLIENT_H

#include <clmath/types.h>
#include <stdbool.h>
#include <stddef.h>

/* In a struct that starts with `size`, zero is the default for each field. Where it is called
 * `opts`, NULL gives all the defaults. Make one like this:
 *
 *     C:    clmath_connect(CLMATH_OPTS(clmath_connect_opts, .timeout = 5), &client, &err);
 *     C++:  auto opts = clmath_opts<clmath_connect_opts>();
 *           opts.timeout = 5; */
#ifdef __cplusplus
extern "C++" template <class Opts> Opts clmath_opts() {
    Opts opts = Opts();
    opts.size = sizeof opts;
    return opts;
}
extern "C" {
#else
#define CLMATH_OPTS(type, ...) (&(type){ .size = sizeof(type), __VA_ARGS__ })
#endif

#pragma GCC visibility push(default)

/* The library's release, such as "0.1.0". */
const char *clmath_version(void);

/* The status as the protocol spells it, such as "not_found". */
const char *clmath_status_name(clmath_status status);

/* ---- Connections ----------------------------------------------------------------------------- */

typedef struct clmath_client clmath_client;

typedef struct {
    size_t size;
    /* NULL: $CLMATH_SOCKET, else the user's socket, else the system's. */
    const char *socket_path;
    /* While a model's gradients come within 1.5 ms, and the process may run on more than two CPUs,
     * the library spins for up to that long before it sleeps. This makes it sleep at once. */
    bool no_spin;
    /* The most seconds for the daemon to take a message, or to answer one. 0: no limit.
     * After CLMATH_E_TIMEOUT the client is still usable. The daemon may yet do what was asked, and
     * its late reply is dropped. */
    double timeout;

    /* Seconds for which a call waits once the daemon has gone, or has lost its device. 0: it fails.
     *
     * A call on a model or a program, collecting included, waits until a daemon on the same socket
     * has that digest again, and goes on with the same placement. Finding one waits too. Any other
     * call fails unless it is within clmath_retry, and later ones reach the new daemon. */
    double wait_for_restart;
    /* Optional. Called during that wait, for as long as a daemon answers but lacks the model or
     * program. It may use the client to bind that again, and release the new handle at once. A
     * failure ends the wait, unless the daemon has gone again or it is CLMATH_E_NOT_FOUND. */
    clmath_status (*restore)(clmath_client *client, void *context, clmath_error *err);
    /* Optional. Called between attempts, and false ends the wait. It must not use the client. */
    bool (*keep_waiting)(void *context);
    void *context;

    /* For a program that may begin during a restart. clmath_connect waits this many seconds for a
     * daemon. Finding a model or a program waits until that daemon is as old, but at most 30
     * minutes old, since its unit may still be restoring them. 0: both fail at once. */
    double wait_for_start;
} clmath_connect_opts;

/* Release *out with clmath_close. Once the daemon has gone, calls give CLMATH_E_CONNECTION. */
clmath_status clmath_connect(const clmath_connect_opts *opts, clmath_client **out,
                             clmath_error *err);

/* Ends the connection, and with it its temporary matrices, its uploads and its hold on models.
 * Handles made from the client still have to be released. A forked child keeps the connection open
 * until it uses or closes the client, calls exec or exits. */
void clmath_close(clmath_client *client);

/* The socket that answered. The text lasts as long as the client. */
const char *clmath_socket_path(const clmath_client *client);

/* Does `work`, and does it again after each restart that it meets, within `wait_for_restart`. The
 * calls that it makes do not wait themselves. After a restart, CLMATH_E_NOT_FOUND means "not yet".
 */
typedef clmath_status clmath_work(clmath_client *client, void *context, clmath_error *err);
clmath_status clmath_retry(clmath_client *client, clmath_work *work, void *context,
                           clmath_error *err);

/* ---- Results: values by name ----------------------------------------------------------------- */

/* Nested values are named by their path, and lists count from 1: "limits.nesting", "d_u.2".
 * What the functions below return lasts until clmath_result_free. */
typedef struct clmath_result clmath_result;

size_t clmath_result_count(const clmath_result *result);

/* The names in the daemon's order, from index 0; NULL past the last. */
const char *clmath_result_name(const clmath_result *result, size_t index);

/* NaN unless `name` is a number. False and true are 0 and 1. */
double clmath_result_number(const clmath_result *result, const char *name);

/* NULL unless `name` is text. */
const char *clmath_result_text(const clmath_result *result, const char *name);

/* NULL unless `name` is an array, which is column-major, or a number, which has rank 0. */
const clmath_array *clmath_result_array(const clmath_result *result, const char *name);

void clmath_result_free(clmath_result *result);

/* What the daemon is: "protocol", "version", "device", "limits.message_bytes" and other limits. */
clmath_status clmath_hello(clmath_client *client, clmath_result **out, clmath_error *err);

/* Its counters: "memory_used", "memory_limit", "glm_gradients", "glm_passes" and others. */
clmath_status clmath_stats(clmath_client *client, clmath_result **out, clmath_error *err);

/* Only the library makes these, and later releases may add fields. */
typedef struct clmath_user_info {
    struct clmath_user_info *next;
    const char *name;
    int64_t uid;
    int64_t clients, matrices, models, programs;
    int64_t memory_used, host_memory_used; /* in bytes */
    int64_t quota;                         /* for those two together; -1 if there is none */
} clmath_user_info;

/* The users who are connected or hold anything. Release *out with clmath_user_list_free. */
clmath_status clmath_user_list(clmath_client *client, clmath_user_info **out, clmath_error *err);
void clmath_user_list_free(clmath_user_info *first);

/* ---- Arrays ---------------------------------------------------------------------------------- */

/* Views of your memory. Nothing is copied. */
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

/* Frees the data of an array from clmath_matrix_get or clmath_glm_rows, and zeroes *array. */
void clmath_array_free(clmath_array *array);

/* ---- Resident matrices ----------------------------------------------------------------------- */

typedef struct {
    size_t size;
    bool replace;   /* take over the name if it is in use; models keep the old matrix */
    bool share;     /* let other users read it */
    bool temporary; /* it ends with this connection */
    /* Called after each piece with the number of rows sent so far. It must not use the client. */
    void (*progress)(int64_t rows, void *context);
    void *context;
} clmath_put_opts;

/* Stores an array of any size and either order. A name is 1 to 255 bytes of UTF-8, without control
 * characters or '/'. The matrix appears whole or not at all. */
clmath_status clmath_matrix_put(clmath_client *client, const char *name, const clmath_array *value,
                                const clmath_put_opts *opts, clmath_error *err);

/* A sparse matrix, compressed as in SciPy and Eigen. With CLMATH_ROW_MAJOR (CSR), row i has the
 * entries from starts[i] up to starts[i + 1], and `indices` gives their columns. With
 * CLMATH_COLUMN_MAJOR (CSC), rows and columns change places. All count from 0. A row's entries may
 * come in any order, and those that repeat add up. The three are vectors of any real dtype. */
typedef struct {
    size_t size;
    int64_t rows, columns;
    clmath_order order;
    clmath_array starts, indices;
    clmath_array values; /* left zeroed: all are 1 */
} clmath_sparse;

/* Stores one of up to 2^31 - 1 entries, as clmath_matrix_put does an array. It serves as the `x` or
 * `sparse` of a model, and clmath_matrix_get gives it as dense doubles. Large vectors take room in
 * the daemon as temporary matrices until the call returns. */
clmath_status clmath_sparse_put(clmath_client *client, const char *name,
                                const clmath_sparse *matrix, const clmath_put_opts *opts,
                                clmath_error *err);

/* Fetches one as CSR, each row in order and without repeats or zeros, with int32_t starts and
 * indices and double values. CLMATH_E_INVALID if it is dense. Release *out with
 * clmath_sparse_free. */
clmath_status clmath_sparse_get(clmath_client *client, const char *name, clmath_sparse **out,
                                clmath_error *err);
void clmath_sparse_free(clmath_sparse *matrix);

/* Fetches a whole matrix. Release *out with clmath_array_free. */
clmath_status clmath_matrix_get(clmath_client *client, const char *name, clmath_order order,
                                clmath_array *out, clmath_error *err);

/* Fetches only its dtype, rank and shape. out->data is NULL. */
clmath_status clmath_matrix_type(clmath_client *client, const char *name, clmath_array *out,
                                 clmath_error *err);

/* CLMATH_E_BUSY while a model or a program uses the matrix, or while it is still being uploaded,
 * unless `force` ends those. */
clmath_status clmath_matrix_evict(clmath_client *client, const char *name, bool force,
                                  clmath_error *err);

/* Only the library makes these, and later releases may add fields. */
typedef struct clmath_matrix_info {
    struct clmath_matrix_info *next;
    const char *name;
    clmath_array type;        /* its data are NULL */
    int64_t bytes;            /* as it is stored, with each column in the narrowest exact type */
    int64_t models, programs; /* how many use it */
    bool shared;
    bool temporary;
    int64_t entries; /* that are not zero, if it is sparse; otherwise -1 */
} clmath_matrix_info;

/* *out is the first by name, or NULL if there are none. Release it with clmath_matrix_list_free. */
clmath_status clmath_matrix_list(clmath_client *client, clmath_matrix_info **out,
                                 clmath_error *err);

/* The same for the unfinished uploads of all your connections, in no order. */
clmath_status clmath_upload_list(clmath_client *client, clmath_matrix_info **out,
                                 clmath_error *err);
void clmath_matrix_list_free(clmath_matrix_info *first);

/* ---- Matrices that do not fit in your memory ------------------------------------------------- */

typedef struct clmath_upload clmath_upload;

/* Reserves the daemon's memory for a matrix with the dtype, rank and shape of `type`, whose data
 * are ignored. If there is only room for narrower types, it goes on in the hope that they will hold
 * the values. Release *out with clmath_upload_free. */
clmath_status clmath_upload_begin(clmath_client *client, const char *name, const clmath_array *type,
                                  const clmath_put_opts *opts, clmath_upload **out,
                                  clmath_error *err);

/* Sends the next rows: any number, in either order, with the matrix's rank and columns, and its
 * dtype or a narrow one that fits in that. A megabyte or more at a time is fastest. It does not
 * wait for the daemon's verdict, so a failure may come from a later append or from the commit. Any
 * failure ends the upload. */
clmath_status clmath_upload_append(clmath_upload *upload, const clmath_array *rows,
                                   clmath_error *err);

/* Makes the matrix visible, once all its rows have been appended. */
clmath_status clmath_upload_commit(clmath_upload *upload, clmath_error *err);

/* Aborts the upload unless it was committed. An aborted upload leaves no trace. */
void clmath_upload_free(clmath_upload *upload);

typedef struct clmath_download clmath_download;

/* Starts to read the matrix that has this name now. Release *out with clmath_download_free. */
clmath_status clmath_download_begin(clmath_client *client, const char *name, clmath_download **out,
                                    clmath_error *err);

/* The dtype, rank and shape of the whole matrix. Its data are NULL. */
const clmath_array *clmath_download_type(const clmath_download *download);

/* Writes `count` rows, from row `first` (counted from 0), to `values` as one contiguous matrix.
 * CLMATH_E_NOT_FOUND if the matrix has been evicted or replaced: rows of two never mix. */
clmath_status clmath_download_rows(clmath_download *download, int64_t first, int64_t count,
                                   clmath_order order, void *values, clmath_error *err);

void clmath_download_free(clmath_download *download);

/* ---- Operands -------------------------------------------------------------------------------- */

typedef enum {
    CLMATH_OPERAND_ABSENT = 0,
    CLMATH_OPERAND_RESIDENT = 1,
    CLMATH_OPERAND_INLINE = 2,
    CLMATH_OPERAND_NUMBER = 3,
} clmath_operand_kind;

/* A zeroed operand is absent. Make the others with the three functions below. */
typedef struct {
    clmath_operand_kind kind;
    const char *name;
    clmath_array array;
    double number;
} clmath_operand;

/* A matrix that the daemon holds. */
static inline clmath_operand clmath_resident(const char *name) {
    const clmath_operand operand = { CLMATH_OPERAND_RESIDENT, name, clmath_vector(NULL, 0), 0 };
    return operand;
}

/* An array that travels with the request, which holds 64 MiB in all. */
static inline clmath_operand clmath_inline(clmath_array array) {
    const clmath_operand operand = { CLMATH_OPERAND_INLINE, NULL, array, 0 };
    return operand;
}

/* A number, which is repeated for every row. */
static inline clmath_operand clmath_number(double number) {
    const clmath_operand operand = { CLMATH_OPERAND_NUMBER, NULL, clmath_vector(NULL, 0), number };
    return operand;
}

typedef struct {
    const char *name;
    clmath_operand value;
} clmath_named_operand;

/* ---- Generalised linear models --------------------------------------------------------------- */

/* What y is. In these enums, UNKNOWN is what a daemon of another release means by a word that this
 * library lacks, or leaves unsaid. */
typedef enum {
    CLMATH_RESPONSE_UNKNOWN = 0,
    CLMATH_RESPONSE_REAL = 1,
    CLMATH_RESPONSE_POSITIVE = 2,
    CLMATH_RESPONSE_PROPORTION = 3,
    CLMATH_RESPONSE_COUNT = 4,
    CLMATH_RESPONSE_SUCCESSES = 5, /* out of `trials` */
    CLMATH_RESPONSE_BINARY = 6,
    CLMATH_RESPONSE_UNORDERED = 7, /* a class, from 1 */
    CLMATH_RESPONSE_ORDERED = 8,   /* the same */
    CLMATH_RESPONSE_POSITIVE_OR_ZERO = 9,
    CLMATH_RESPONSE_PROPORTION_OR_ZERO = 10,
    CLMATH_RESPONSE_INTEGER = 11,
} clmath_response;

typedef enum {
    CLMATH_LINK_UNKNOWN = 0,
    CLMATH_LINK_IDENTITY = 1,
    CLMATH_LINK_LOG = 2,
    CLMATH_LINK_LOGIT = 3,
    CLMATH_LINK_PROBIT = 4,
    CLMATH_LINK_CLOGLOG = 5,
    CLMATH_LINK_SOFTMAX = 6,
    CLMATH_LINK_NONE = 7, /* a definition's eta, which means what the definition makes of it */
} clmath_link;

typedef enum {
    CLMATH_ROLE_UNKNOWN = 0,
    CLMATH_ROLE_INTERCEPT = 1,
    CLMATH_ROLE_COEFFICIENTS = 2, /* of the columns */
    CLMATH_ROLE_GROUP = 3,        /* a group term's levels */
    CLMATH_ROLE_CUTS = 4,  /* increasing; they shift the predictor as minus an intercept would */
    CLMATH_ROLE_SCALE = 5, /* in the units of y */
    CLMATH_ROLE_PRECISION = 6,
    CLMATH_ROLE_DEGREES = 7, /* of freedom */
    CLMATH_ROLE_PROBABILITY = 8,
    CLMATH_ROLE_LOG_SCALE = 9, /* in the units of log y */
    CLMATH_ROLE_OTHER = 10,    /* a definition's parameter */
} clmath_role;

/* As the protocol spells them, such as "binary", "logit" and "scale". NULL for what is unknown. */
const char *clmath_response_name(clmath_response response);
const char *clmath_link_name(clmath_link link);
const char *clmath_role_name(clmath_role role);

/* What has a predictor, or may have one: eta, or a parameter of the family. With one bound the link
 * is the log of the distance from it, and with two the logit of the place between them.
 * Only the library makes these, and later releases may add fields. */
typedef struct {
    size_t size;
    clmath_link link;
    const char *name;    /* the first is "eta" */
    clmath_role role;    /* of a parameter; eta has none */
    double lower, upper; /* open bounds, which may be infinite */
} clmath_predictor;

/* Only the library makes these, and later releases may add fields. */
typedef struct clmath_family_info {
    struct clmath_family_info *next;
    const char *name;
    clmath_response response;
    const char *const *data; /* what it needs beside y, such as "trials" */
    size_t data_count;
    const clmath_predictor *const *predictors;
    size_t predictor_count;
    const char *const *optional_data; /* such as "censored" */
    size_t optional_data_count;
    const clmath_predictor *const *parameters; /* its own, such as "sigma" */
    size_t parameter_count;
} clmath_family_info;

/* The families that the daemon has. Release *out with clmath_family_list_free. */
clmath_status clmath_family_list(clmath_client *client, clmath_family_info **out,
                                 clmath_error *err);

/* The family of this name or, if that is NULL, of this definition, which is checked but not
 * compiled. Release *out as a list of one. */
clmath_status clmath_family_describe(clmath_client *client, const char *name,
                                     const char *definition, clmath_family_info **out,
                                     clmath_error *err);
void clmath_family_list_free(clmath_family_info *first);

/* A term z[n] u[level[n]] of a predictor. */
typedef struct {
    clmath_operand level; /* from 1 to `levels` */
    int64_t levels;
    clmath_operand z; /* absent: a varying intercept */
    clmath_operand u; /* for clmath_glm_eval only; a bound model has u in theta */
} clmath_group;

/* `levels` columns of dummies, given by their codes. Row n has z[n] in column level[n], and zeros
 * in the others. */
typedef struct {
    clmath_operand level; /* from 1 to `levels`, or 0 for zeros in all, as at a reference level */
    int64_t levels;
    clmath_operand z; /* absent: 1 */
} clmath_factor;

/* Gives a parameter of the family a predictor, like eta's. Its blocks of theta are NAME_alpha and
 * NAME_beta. */
typedef struct {
    const char *name;      /* the parameter's, such as "sigma" */
    clmath_operand order;  /* its columns, as in clmath_glm */
    clmath_operand offset; /* optional */
    bool no_intercept;     /* for clmath_glm_bind */
} clmath_glm_predictor;

/* A family and its data. The predictor is eta = offset + alpha + X beta + the group terms, where X
 * has the columns of x, of `sparse` and of the factors, of which at least one must be given.
 * For the categorical, offset and each u have a column for each class. */
typedef struct {
    size_t size;
    const char *family; /* Stan's name without _glm, such as "bernoulli_logit" or "normal_id" */
    clmath_operand y, x;
    clmath_operand trials;          /* for the binomial */
    clmath_operand weights, offset; /* optional; a weight multiplies its row's log density */
    const clmath_group *groups;
    size_t group_count;
    clmath_operand sparse; /* a resident sparse matrix */
    const clmath_factor *factors;
    size_t factor_count;
    /* For each coefficient of beta, its column: from 1, counting through x, `sparse` and the
     * factors. All predictors choose from these columns, and each has one at most once.
     * Absent: all, in that order. An empty vector: none. */
    clmath_operand order;
    const char *definition; /* in place of `family`: the text of one of your own */
    /* Further values by row: "censored" (-1 left, 0 no, 1 right), the bounds of truncation "lower"
     * and "upper", known standard errors "se", or the data that a definition declares. */
    const clmath_named_operand *data;
    size_t data_count;
    /* For clmath_glm_bind with "se": the scale is hypot(se, sigma), where it would be se alone.
     * A predictor for sigma, or a sigma given to clmath_glm_eval, has that effect too. */
    bool with_sigma;
    const clmath_glm_predictor *predictors; /* beside eta */
    size_t predictor_count;
    /* For each group term, the name of its predictor, or NULL for eta. NULL: all are eta's. */
    const char *const *group_predictors;
} clmath_glm;

typedef struct {
    size_t size;
    bool propto; /* leave out the terms that depend on no parameter */
    bool want_d_x, want_d_y, want_pointwise;
    /* "beta", "alpha" if there is an intercept, and the family's own, such as "sigma" or "cuts".
     * One with a predictor is given likewise, as "sigma_beta" and "sigma_alpha". */
    const clmath_named_operand *parameters;
    size_t parameter_count;
} clmath_eval_args;

/* One evaluation, with no model to keep. *out has "lp"; "d_alpha", "d_beta" and so on, each in its
 * parameter's shape; "d_u.1" and so on for the group terms; and what was wanted: "d_x", "d_y",
 * "pointwise". */
clmath_status clmath_glm_eval(clmath_client *client, const clmath_glm *glm,
                              const clmath_eval_args *args, clmath_result **out, clmath_error *err);

/* ---- Models: bind once, then ask for many gradients ------------------------------------------ */

typedef struct clmath_model clmath_model;

/* Where gradients are computed. The last bits of a result depend on it. */
typedef enum {
    CLMATH_PLACEMENT_AUTO = 0, /* wherever the daemon finds them quicker */
    CLMATH_PLACEMENT_DEVICE = 1,
    CLMATH_PLACEMENT_HOST = 2,
} clmath_placement;

/* "auto", "device" or "host"; NULL for any other value. */
const char *clmath_placement_name(clmath_placement placement);

typedef struct {
    size_t size;
    bool no_intercept;
    bool replace; /* let `name` move here from another model */
    bool share;   /* let other users use it, as "user/name" or by its number; it needs a name */
    clmath_placement placement;
    int64_t classes;  /* for the categorical and ordered families */
    const char *name; /* a named model lasts until it is evicted, others while someone holds them */
    /* Up to 32 MiB of UTF-8 to keep with `name`, in place of any before. It is no part of the
     * model's identity. */
    const char *note;
} clmath_bind_opts;

/* Checks the data and compiles the kernels, which may take seconds. Equal binds, from any of a
 * user's processes, give the same model. Release *out with clmath_glm_unbind. */
clmath_status clmath_glm_bind(clmath_client *client, const clmath_glm *glm,
                              const clmath_bind_opts *opts, clmath_model **out, clmath_error *err);

/* These take hold of a model that is bound already, with the placement that it has. Release *out
 * with clmath_glm_unbind. */
clmath_status clmath_glm_find(clmath_client *client, const char *name, clmath_model **out,
                              clmath_error *err);
clmath_status clmath_glm_find_number(clmath_client *client, int32_t number, clmath_model **out,
                                     clmath_error *err);

/* Moves this handle's later gradients, and nobody else's. CLMATH_PLACEMENT_AUTO leaves them where
 * they are. Another user's model can only be placed where its owner has placed it. */
clmath_status clmath_glm_place(clmath_model *model, clmath_placement placement, clmath_error *err);

void clmath_glm_unbind(clmath_model *model);

/* The first removes a name, and this client's hold if it has the model only through that name. The
 * second removes all the model's names and this client's hold, and is CLMATH_E_BUSY if there are
 * none. Your other connections that hold the model go on, and it ends with the last of them. */
clmath_status clmath_glm_evict(clmath_client *client, const char *name, clmath_error *err);
clmath_status clmath_glm_evict_number(clmath_client *client, int32_t number, clmath_error *err);

/* Ends the model that has this name or, if that is NULL, this number, whoever holds it. They get
 * CLMATH_E_NOT_FOUND, with a message that says so. */
clmath_status clmath_glm_evict_by_force(clmath_client *client, const char *name, int32_t number,
                                        clmath_error *err);

/* One parameter's place in theta, where it lies column-major and on its natural scale. */
typedef struct {
    const char *name; /* such as "alpha", "beta", "u.1" (the first group term), "sigma" or "cuts" */
    int64_t offset;   /* from 0 */
    int64_t length;
    int rank;
    int64_t shape[CLMATH_MAX_RANK];
} clmath_block;

/* What a block means. Only the library makes these, and later releases may add fields. */
typedef struct {
    size_t size;
    clmath_role role;
    bool by_class;       /* its last dimension runs over the classes */
    double lower, upper; /* open bounds, which may be infinite */
    /* Which of the model's predictors it is a part of, and which group term. Both count from 0, and
     * are -1 where they do not apply. */
    int64_t predictor, term;
} clmath_block_info;

/* Only the library makes these, and later releases may add fields. */
typedef struct clmath_model_info {
    struct clmath_model_info *next;
    int32_t number;        /* positive, and the same for equal binds */
    const char *digest;    /* of the definition and the data's contents, in hexadecimal */
    const char *family;    /* its name, or "definition" */
    int64_t rows, columns; /* the columns of one predictor after another */
    int64_t dim;           /* the length of theta */
    const clmath_block *layout;
    size_t block_count;
    const char *const *names; /* from clmath_glm_list only */
    size_t name_count;
    const char *note;  /* kept with the name that the handle was found or bound by, or NULL */
    const char *owner; /* a user's name */
    clmath_placement placement; /* the device or the host */
    bool shared;                /* from clmath_glm_list only */
    /* From clmath_glm_list only: what you are charged for it, beyond matrices with names. */
    int64_t bytes;
    int64_t classes; /* 0 unless the response is a class */
    clmath_response response;
    const clmath_predictor *const *predictors;
    size_t predictor_count;
    const clmath_block_info *const *block_info; /* for each block of the layout */
} clmath_model_info;

/* These ask the daemon nothing, and what they return lasts as long as the handle. */
const clmath_model_info *clmath_model_describe(const clmath_model *model);
int64_t clmath_model_dim(const clmath_model *model);
const clmath_block *clmath_model_block(const clmath_model *model, const char *name); /* or NULL */

/* The scales of the model's data, weighted by its weights. *out has "weight", their sum; "x_mean"
 * and "x_sd", with a value for each column; "y_mean" and "y_sd"; "offset_means", with a value for
 * each predictor, and the first as "offset_mean"; and "z_rms", with a value for each group term. */
clmath_status clmath_glm_moments(clmath_model *model, clmath_result **out, clmath_error *err);

/* *out is the first, or NULL if there are none. Release it with clmath_glm_list_free. */
clmath_status clmath_glm_list(clmath_client *client, clmath_model_info **out, clmath_error *err);
void clmath_glm_list_free(clmath_model_info *first);

/* ---- Gradients ------------------------------------------------------------------------------- */

/* A flag: leave out of lp the terms that depend on no parameter. */
#define CLMATH_PROPTO 1u

/* The log density at theta and its gradient, which both have `dim` values. It allocates nothing.
 * On CLMATH_E_DOMAIN, *lp is -inf and the gradient zero: reject the proposal and go on. Any other
 * failure should end the run. */
clmath_status clmath_glm_grad(clmath_model *model, const double *theta, unsigned flags, double *lp,
                              double *grad, clmath_error *err);

/* The same for several chains together; up to 8 keep the bits that they have alone. theta and grad
 * hold one chain after another; lp and statuses have an entry for each. A chain that fails has lp =
 * -inf and a zero gradient, and does not touch the others. Its error goes to `statuses` and the
 * call succeeds; if that is NULL, the call returns the first such error. Only a batch larger than
 * before allocates.
 */
clmath_status clmath_glm_grad_batch(clmath_model *model, size_t chains, const double *theta,
                                    unsigned flags, double *lp, double *grad,
                                    clmath_error *statuses, clmath_error *err);

typedef struct clmath_request clmath_request;

/* The two halves of clmath_glm_grad_batch, so that you can work in between. Any number of requests
 * may be outstanding, other calls may be made meanwhile, and they may be collected in any order.
 * Collecting releases the request, whatever the outcome. Its memory serves the model's next one. */
clmath_status clmath_glm_submit(clmath_model *model, size_t chains, const double *theta,
                                unsigned flags, clmath_request **out, clmath_error *err);
clmath_status clmath_glm_collect(clmath_request *request, double *lp, double *grad,
                                 clmath_error *statuses, clmath_error *err);

/* Releases a request without waiting for it. */
void clmath_request_discard(clmath_request *request);

/* Whether there is a reply or a failure. Collecting then sleeps only to wait for a restart. */
bool clmath_request_ready(clmath_request *request);

/* A descriptor to poll for reading, or -1 once the connection has ended. Do not read or close it,
 * and ask again after a fork or a restart. Replies come in order, and any call may take them in, so
 * sleep only when the oldest request is not ready:
 *
 *     while (!clmath_request_ready(oldest))
 *         poll(&(struct pollfd){ .fd = clmath_descriptor(client), .events = POLLIN }, 1, -1); */
int clmath_descriptor(clmath_client *client);

/* ---- Values by row --------------------------------------------------------------------------- */

typedef enum {
    CLMATH_POINTWISE = 0, /* each row's log density, times its weight */
    CLMATH_ETA = 1,       /* its predictors, on the scales of their links */
} clmath_row_value;

/* Values for `count` rows from row `first` (counted from 0): a vector, or a column-major matrix
 * where a row has several. Release *out with clmath_array_free. */
clmath_status clmath_glm_rows(clmath_model *model, const double *theta, clmath_row_value what,
                              int64_t first, int64_t count, clmath_array *out, clmath_error *err);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
