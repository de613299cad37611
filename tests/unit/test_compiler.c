#include "daemon/work/account.h"
#include "daemon/work/task.h"
#include "tests/unit/suites.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>

static clmath_status outcome;

/* As PoCL does with a kernel. */
static clmath_status load_a_library(void *state, struct worker *worker, clmath_error *err) {
    return ALLOCATED(dlopen(LIBANL_SO, RTLD_NOW), err);
}

static void on_done(struct task *task, const clmath_error *failure) {
    outcome = failure ? failure->code : CLMATH_OK;
}

static clmath_status compile_for(struct engine *engine, struct account *user) {
    static const struct step steps[] = { { ON_COMPILER, load_a_library }, { 0 } };
    static const atomic_bool is_abandoned;
    struct task task = { engine, steps, on_done, &is_abandoned, { .user = user } };
    task_resume(&task, NULL);
    uv_run(engine->loop, UV_RUN_DEFAULT);
    return outcome;
}

START_TEST(one_user_cannot_use_up_the_mappings_of_the_process) {
    static const struct device_options any = { ANY_NUMBER, ANY_NUMBER };
    struct device *device;
    struct engine engine;
    struct account greedy = { .kernels_loaded = MOST_KERNELS_LOADED - 1 }, modest = { 0 };
    ck_assert_int_eq(device_open(&any, &device, NULL), CLMATH_OK);
    ck_assert_int_eq(engine_start(&engine, uv_default_loop(), device, SPIN_NEVER, NULL), CLMATH_OK);
    ck_assert_int_eq(compile_for(&engine, &greedy), CLMATH_OK);
    ck_assert_int_eq(compile_for(&engine, &greedy), CLMATH_E_LIMIT);
    ck_assert_int_eq(compile_for(&engine, &modest), CLMATH_OK);
    engine_stop(&engine);
}
END_TEST

void add_compiler_tests(TCase *tests) {
    tcase_add_test(tests, one_user_cannot_use_up_the_mappings_of_the_process);
}
