#pragma once

#include <check.h>
#include <stdint.h>

void add_compiler_tests(TCase *tests);
void add_frame_tests(TCase *tests);
void add_hashmap_tests(TCase *tests);
void add_host_memory_tests(TCase *tests);
void add_panel_tests(TCase *tests);
void add_plan_tests(TCase *tests);
void add_storage_tests(TCase *tests);
void add_syntax_tests(TCase *tests);

/* From 0 to bound - 1. Every test starts from the same seed. */
int64_t random_below(int64_t bound);

#define ONE_OF(...)                                                                                \
    ((const int64_t[]){                                                                            \
        __VA_ARGS__ }[random_below(sizeof((const int64_t[]){ __VA_ARGS__ }) / sizeof(int64_t))])
