/* A file or a pipe, read once through a buffer of bounded size. Its start can be looked at more
 * than once, so that a pipe is understood exactly as a file is. What gzip packed is unpacked,
 * and text comes as UTF-8 without a byte-order mark. */
#pragma once

#include "client/table/options.h"

enum { INPUT_BLOCK_BYTES = 256 << 10, INPUT_MAX_LINE_BYTES = 64 << 20 };

#define NPY_MAGIC "\x93NUMPY"
#define ENCODING_ADVICE                                                                            \
    "name the file's encoding, as in --encoding windows-1252 or --encoding utf-16"

struct input {
    int fd;
    int64_t origin; /* where reading began, in a regular file; else -1 */
    int64_t size;   /* from there to the end of a regular file; else 0 */
    struct input_observer observer;
    struct input_filter *filter; /* which gives the bytes in place of `fd`; or NULL */

    char *buffer;      /* a NUL follows its contents */
    size_t start, end; /* of what has not been consumed */
    size_t capacity;
    uint64_t bytes_read;
    bool ended;

    bool holding; /* what has been consumed, so that `start` may be set back */
};

/* The path "-" is standard input. Close the input even after a failure. */
clmath_status input_open(struct input *input, const char *path, const struct table_options *options,
                         clmath_error *err);
void input_close(struct input *input);

/* Opens a file of text, such as a program, and makes all of it available. */
clmath_status input_read_text(struct input *input, const char *path, size_t most_bytes,
                              clmath_error *err);

/* Makes at least `count` bytes available, or all that are left. Earlier pointers go stale. */
clmath_status input_fill(struct input *input, size_t count, clmath_error *err);

static inline const char *input_bytes(const struct input *input) {
    return input->buffer + input->start;
}

static inline size_t input_available(const struct input *input) {
    return input->end - input->start;
}

static inline void input_consume(struct input *input, size_t count) {
    input->start += count;
}

/* A line, or what is left of one. `at` is NULL at the end of the input. *end is CR, LF or NUL. */
struct input_line {
    const char *at, *end;
};

/* Consumes a line that ends in LF, CRLF or CR, and yields it without that. `number` is its own. */
clmath_status input_read_line(struct input *input, int64_t number, struct input_line *out,
                              clmath_error *err);
