/* What every test starts with: an empty daemon, a connection to it, and data with known answers. */
#pragma once

#include "tests/client/daemon.h"

#include <check.h>
#include <clmath/client.h>
#include <string.h>

extern struct daemon shared_daemon;
extern clmath_client *client;
extern clmath_error error;

TCase *fixture_case(const char *name);

TCase *connection_tests(void);
TCase *cost_tests(void);
TCase *fork_tests(void);
TCase *glm_tests(void);
TCase *gradient_tests(void);
TCase *matrix_tests(void);
TCase *placement_tests(void);
TCase *predictor_tests(void);
TCase *program_tests(void);
TCase *reconnection_tests(void);
TCase *restart_tests(void);
TCase *run_tests(void);
TCase *sparse_tests(void);
TCase *stack_tests(void);
TCase *terms_tests(void);
TCase *timeout_tests(void);
TCase *window_tests(void);
TCase *wire_tests(void);

/* For calls that were given &error. */
#define assert_ok(call) ck_assert_msg((call) == CLMATH_OK, "%s: %s", #call, error.message)
#define assert_fails(call, status, words)                                                          \
    do {                                                                                           \
        ck_assert_str_eq(clmath_status_name(call), clmath_status_name(status));                    \
        ck_assert_int_eq(error.code, status);                                                      \
        ck_assert_msg(strstr(error.message, words), "'%s' lacks '%s'", error.message, words);      \
    } while (0)

clmath_client *connect_to(const char *socket, double timeout);
double counter(const char *name);

/* The daemon notices a closed connection in its own time. */
void await_counter(const char *name, double value);

/* Seeded, and between -1 and 1. The caller frees them. */
double *random_doubles(size_t count);

/* A logistic regression. */
enum { ROWS = 37, COLUMNS = 3, DIM = 1 + COLUMNS };
extern double example_x[ROWS * COLUMNS]; /* by rows */
extern int32_t example_y[ROWS];
clmath_glm example_glm(void);
clmath_model *bind_example(clmath_client *owner, const char *name);

/* A fixture for tests that all need that model. */
extern clmath_model *example;
void bind_the_example(void);
void unbind_the_example(void);

/* Different keys give different parameters, and so different answers. */
struct theta {
    double at[DIM];
};
struct theta example_theta(int key);
double example_eta(const double *theta, int row);
bool is_example_answer(int key, double lp, const double *grad);

/* These assert nothing, so that a forked child can use them. */
bool gradient_is_right(clmath_model *model, int key);
bool collects_right(clmath_request *request, int key);

clmath_request *submit_example(clmath_model *model, int key);
