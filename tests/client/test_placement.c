/* Where a model is placed, and whose it is. */
#include "tests/client/fixture.h"

#include <sys/wait.h>
#include <unistd.h>

static clmath_model *bind_with(const clmath_bind_opts *opts) {
    const clmath_glm glm = example_glm();
    clmath_model *model;
    assert_ok(clmath_glm_bind(client, &glm, opts, &model, &error));
    return model;
}

/* The daemon lists a model as this connection holds it. Asserts nothing, for a child's sake. */
static bool is_computed_on(clmath_model *model, clmath_placement placement) {
    clmath_model_info *listed = NULL;
    const bool right =
        gradient_is_right(model, 1) && clmath_glm_list(client, &listed, &error) == CLMATH_OK &&
        listed->placement == placement && clmath_model_describe(model)->placement == placement;
    clmath_glm_list_free(listed);
    return right;
}

START_TEST(each_handle_keeps_its_own_placement) {
    clmath_model *host =
        bind_with(CLMATH_OPTS(clmath_bind_opts, .name = "m", .placement = CLMATH_PLACEMENT_HOST));
    clmath_model *found;
    assert_ok(clmath_glm_find(client, "m", &found, &error));
    assert_ok(clmath_glm_place(found, CLMATH_PLACEMENT_AUTO, &error));
    ck_assert(is_computed_on(found, CLMATH_PLACEMENT_HOST));
    assert_ok(clmath_glm_place(found, CLMATH_PLACEMENT_DEVICE, &error));
    for (int round = 0; round < 2; round++) {
        ck_assert(is_computed_on(host, CLMATH_PLACEMENT_HOST));
        ck_assert(is_computed_on(found, CLMATH_PLACEMENT_DEVICE));
    }
    assert_fails(clmath_glm_place(found, (clmath_placement)3, &error), CLMATH_E_INVALID,
                 "placement");
    clmath_glm_unbind(found);
    clmath_glm_unbind(host);
}
END_TEST

START_TEST(a_child_asks_for_the_placement_that_its_parent_had) {
    clmath_model *model = bind_example(client, "m");
    assert_ok(clmath_glm_place(model, CLMATH_PLACEMENT_HOST, &error));
    const pid_t child = fork();
    if (child == 0)
        _exit(!is_computed_on(model, CLMATH_PLACEMENT_HOST));
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    clmath_glm_unbind(model);
}
END_TEST

START_TEST(a_shared_model_is_listed_with_its_owner) {
    clmath_model *model = bind_with(CLMATH_OPTS(clmath_bind_opts, .name = "m", .share = true,
                                                .placement = CLMATH_PLACEMENT_HOST));
    clmath_model_info *listed;
    clmath_user_info *users;
    assert_ok(clmath_glm_list(client, &listed, &error));
    assert_ok(clmath_user_list(client, &users, &error));
    ck_assert(listed->shared);
    ck_assert_str_eq(listed->owner, users->name);
    ck_assert_int_eq(users->uid, geteuid());
    ck_assert(users->clients == 1 && users->models == 1 && users->quota == -1 && !users->next);
    ck_assert_int_gt(users->host_memory_used, 0);
    clmath_user_list_free(users);
    clmath_glm_list_free(listed);
    clmath_glm_unbind(model);
}
END_TEST

TCase *placement_tests(void) {
    TCase *tests = fixture_case("placement");
    tcase_add_test(tests, each_handle_keeps_its_own_placement);
    tcase_add_test(tests, a_child_asks_for_the_placement_that_its_parent_had);
    tcase_add_test(tests, a_shared_model_is_listed_with_its_owner);
    return tests;
}
