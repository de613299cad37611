/* What the targets share. A broken promise aborts, which libFuzzer reports as it does a crash. */
#pragma once

#include <clmath/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

_Noreturn void fuzz_fail(const char *promise, const char *file, int line);
#define REQUIRE(promise) ((promise) ? (void)0 : fuzz_fail(#promise, __FILE__, __LINE__))

/* A refusal has its code, and one line of UTF-8 without control characters. Yields whether the
 * status is OK. */
bool fuzz_is_accepted(clmath_status status, const clmath_error *err);

/* The bytes and a NUL. The caller frees it. */
char *fuzz_text(const void *data, size_t size);
