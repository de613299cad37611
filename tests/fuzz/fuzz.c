#include "tests/fuzz/fuzz.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    REQUIRE(setlocale(LC_CTYPE, "C.UTF-8"));
    return 0;
}

void fuzz_fail(const char *promise, const char *file, int line) {
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, promise);
    abort();
}

static bool is_one_line(const char *text) {
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at < ' ')
            return false;
    return *text && mbstowcs(NULL, text, 0) != (size_t)-1;
}

bool fuzz_is_accepted(clmath_status status, const clmath_error *err) {
    if (status == CLMATH_OK)
        return true;
    REQUIRE(err->code == status);
    if (!is_one_line(err->message))
        fuzz_fail(err->message, __FILE__, __LINE__);
    return false;
}

char *fuzz_text(const void *data, size_t size) {
    char *text = calloc(size + 1, 1);
    REQUIRE(text);
    return memcpy(text, data, size);
}
