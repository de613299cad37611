#include "client/table/input.h"

#include "client/table/text.h"
#include "proto/cleanup.h"
#include "proto/error.h"
#include "proto/macros.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

/* Room to hold a header and the first rows of the widest table. */
enum { MAX_BUFFER_BYTES = 3 * INPUT_MAX_LINE_BYTES };

clmath_status input_open(struct input *input, const char *path, struct input_observer observer,
                         clmath_error *err) {
    *input = (struct input){ .origin = -1, .observer = observer };
    input->fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                       : open(path, O_RDONLY | O_CLOEXEC);
    struct stat facts;
    if (input->fd < 0 || fstat(input->fd, &facts) != 0)
        return clmath_fail(err, CLMATH_E_NOT_FOUND, "%s", strerror(errno));
    if (S_ISREG(facts.st_mode)) {
        input->origin = lseek(input->fd, 0, SEEK_CUR);
        input->size = MAX(facts.st_size - input->origin, 0);
    }
    return input_fill(input, INPUT_BLOCK_BYTES, err);
}

void input_close(struct input *input) {
    clmath_closep(&input->fd);
    free(input->buffer);
}

static void drop_consumed(struct input *input) {
    if (input->holding || input->start == 0)
        return;
    memmove(input->buffer, input_bytes(input), input_available(input) + 1);
    input->end -= input->start;
    input->start = 0;
}

static clmath_status make_room(struct input *input, clmath_error *err) {
    drop_consumed(input);
    const size_t needed = input->end + INPUT_BLOCK_BYTES + 1;
    if (needed <= input->capacity)
        return CLMATH_OK;
    if (needed > MAX_BUFFER_BYTES)
        return clmath_fail(err, CLMATH_E_LIMIT, "no table starts within the first %d MiB",
                           MAX_BUFFER_BYTES >> 20);
    const size_t capacity = MIN(2 * needed, MAX_BUFFER_BYTES);
    char *buffer = realloc(input->buffer, capacity);
    if (!buffer)
        return clmath_fail(err, CLMATH_E_NO_MEMORY, "no memory to read it");
    input->buffer = buffer;
    input->capacity = capacity;
    return CLMATH_OK;
}

clmath_status input_fill(struct input *input, size_t count, clmath_error *err) {
    while (input_available(input) < count && !input->ended) {
        CLMATH_TRY(make_room(input, err));
        const ssize_t got =
            TEMP_FAILURE_RETRY(read(input->fd, input->buffer + input->end, INPUT_BLOCK_BYTES));
        if (got < 0)
            return clmath_fail(err, CLMATH_E_INVALID, "%s", strerror(errno));
        input->ended = got == 0;
        input->end += (size_t)got;
        input->buffer[input->end] = '\0';
        input->bytes_read += (uint64_t)got;
        if (input->observer.report)
            input->observer.report(input->observer.context, input->bytes_read,
                                   (uint64_t)input->size);
    }
    return CLMATH_OK;
}

bool input_starts_with(const struct input *input, const char *prefix) {
    return text_starts_with(input_bytes(input), prefix);
}

void input_hold(struct input *input) {
    input->holding = true;
    input->mark = input->start;
}

void input_rewind(struct input *input) {
    input->holding = false;
    input->start = input->mark;
}

/* Reads on until the line and the two bytes that may end it are available. */
static clmath_status measure_line(struct input *input, int64_t number, size_t *out,
                                  clmath_error *err) {
    for (size_t length = 0;;) {
        length += strcspn(input_bytes(input) + length, "\r\n");
        if (length > INPUT_MAX_LINE_BYTES)
            return clmath_fail(err, CLMATH_E_LIMIT,
                               "line %" PRId64 " is longer than the limit of %d MiB", number,
                               INPUT_MAX_LINE_BYTES >> 20);
        *out = length;
        if (input->ended || length + 2 <= input_available(input))
            return CLMATH_OK;
        CLMATH_TRY(input_fill(input, length + 2, err));
    }
}

clmath_status input_line(struct input *input, int64_t number, const char **line, size_t *length,
                         clmath_error *err) {
    CLMATH_TRY(measure_line(input, number, length, err));
    *line = input_available(input) > 0 ? input_bytes(input) : NULL;
    input_consume(input, *length);
    if (input_available(input) == 0)
        return CLMATH_OK;
    const char *ending = input_bytes(input);
    if (*ending == '\0' && number > 1)
        return clmath_fail(err, CLMATH_E_DATA,
                           "line %" PRId64 " has a NUL byte: the file is damaged, or is not text",
                           number);
    if (*ending == '\0')
        return clmath_fail(err, CLMATH_E_DATA,
                           "line %" PRId64 " is not UTF-8 text; unpack a compressed file, and "
                           "save a spreadsheet as \"CSV UTF-8\"",
                           number);
    input_consume(input, ending[0] == '\r' && ending[1] == '\n' ? 2 : 1);
    return CLMATH_OK;
}
