#include "client/table/input.h"

#include "client/common/text.h"
#include "proto/macros.h"
#include "proto/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

/* Room to hold a header and the first rows of the widest table. */
enum { MAX_BUFFER_BYTES = 3 * INPUT_MAX_LINE_BYTES };

struct input_filter {
    struct input source;
    const char *encoding; /* NULL for gzip */
    iconv_t to_utf8;
    z_stream gzip;
};

/* What the input was becomes the filter's source. */
static clmath_status add_filter(struct input *input, clmath_error *err) {
    struct input_filter *filter = calloc(1, sizeof *filter);
    CLMATH_TRY(ALLOCATED(filter, err));
    filter->source = *input;
    *input = (struct input){ .fd = -1, .origin = -1, .filter = filter };
    return CLMATH_OK;
}

static clmath_status decode(struct input *input, const char *encoding, clmath_error *err) {
    CLMATH_TRY(add_filter(input, err));
    input->filter->to_utf8 = iconv_open("UTF-8", encoding);
    if ((intptr_t)input->filter->to_utf8 == -1)
        return clmath_fail(err, CLMATH_E_INVALID, "--encoding '%s' is not among those of iconv -l",
                           text_excerpt(encoding).text);
    input->filter->encoding = encoding;
    return input_fill(input, INPUT_BLOCK_BYTES, err);
}

clmath_status input_open(struct input *input, const char *path, const struct table_options *options,
                         clmath_error *err) {
    *input = (struct input){ .origin = -1, .observer = options->observer };
    input->fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                       : open(path, O_RDONLY | O_CLOEXEC);
    struct stat facts;
    if (input->fd < 0 || fstat(input->fd, &facts) != 0)
        return clmath_fail(err, CLMATH_E_NOT_FOUND, "%s", strerror(errno));
    if (S_ISREG(facts.st_mode)) {
        input->origin = lseek(input->fd, 0, SEEK_CUR);
        input->size = MAX(facts.st_size - input->origin, 0);
    }
    CLMATH_TRY(input_fill(input, INPUT_BLOCK_BYTES, err));
    if (text_starts_with(input_bytes(input), "\x1f\x8b")) {
        CLMATH_TRY(add_filter(input, err));
        if (inflateInit2(&input->filter->gzip, 16 + MAX_WBITS) != Z_OK)
            return out_of_memory(err);
        CLMATH_TRY(input_fill(input, INPUT_BLOCK_BYTES, err));
    }
    if (text_starts_with(input_bytes(input), "PK\3\4"))
        return clmath_fail(err, CLMATH_E_DATA,
                           "it is a zip archive, such as .npz or .xlsx; unpack it, or save a "
                           "sparse matrix with scipy.io.mmwrite, an array with numpy.save, and a "
                           "spreadsheet as CSV");
    if (options->encoding && !text_starts_with(input_bytes(input), NPY_MAGIC))
        CLMATH_TRY(decode(input, options->encoding, err));
    if (input_available(input) == 0)
        return clmath_fail(err, CLMATH_E_DATA, "it is empty");
    if (text_starts_with(input_bytes(input), "\ufeff"))
        input_consume(input, strlen("\ufeff"));
    return CLMATH_OK;
}

void input_close(struct input *input) {
    if (input->filter) {
        if (input->filter->encoding)
            iconv_close(input->filter->to_utf8);
        inflateEnd(&input->filter->gzip);
        input_close(&input->filter->source);
    }
    clmath_closep(&input->fd);
    free(input->filter);
    free(input->buffer);
}

/* These put up to a block at `out`, and count *room down. A failure repeats on the next call. */
static clmath_status read_block(struct input *input, char *out, size_t *room, clmath_error *err) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(input->fd, out, *room));
    if (got < 0)
        return clmath_fail(err, CLMATH_E_INVALID, "%s", strerror(errno));
    *room -= (size_t)got;
    input->ended = got == 0;
    input->bytes_read += (uint64_t)got;
    if (input->observer.report)
        input->observer.report(input->observer.context, input->bytes_read, (uint64_t)input->size);
    return CLMATH_OK;
}

/* gzread would pass over a later member whose start is damaged, and so lose its rows. */
static clmath_status unpack_block(struct input *input, char *out, size_t *room, clmath_error *err) {
    struct input *source = &input->filter->source;
    z_stream *gzip = &input->filter->gzip;
    CLMATH_TRY(input_fill(source, 1, err));
    gzip->next_in = (Bytef *)input_bytes(source);
    gzip->avail_in = (uInt)input_available(source);
    gzip->next_out = (Bytef *)out;
    gzip->avail_out = (uInt)*room;
    input->ended = gzip->avail_in == 0 && gzip->total_in == 0;
    const int result = input->ended ? Z_OK : inflate(gzip, Z_NO_FLUSH);
    input_consume(source, input_available(source) - gzip->avail_in);
    *room = gzip->avail_out;
    if (result == Z_OK || (result == Z_STREAM_END && inflateReset(gzip) == Z_OK))
        return CLMATH_OK;
    return clmath_fail(err, CLMATH_E_DATA, "the gzip file is damaged: %s",
                       gzip->msg ? gzip->msg : "it is cut short");
}

static clmath_status decode_block(struct input *input, char *out, size_t *room, clmath_error *err) {
    struct input *source = &input->filter->source;
    CLMATH_TRY(input_fill(source, MB_LEN_MAX, err));
    char *in = source->buffer + source->start;
    size_t left = input_available(source);
    input->ended = left == 0;
    iconv(input->filter->to_utf8, input->ended ? NULL : &in, &left, &out, room);
    if (left > 0 && left == input_available(source))
        return clmath_fail(err, CLMATH_E_DATA, "byte %" PRIu64 " is not text in --encoding %s",
                           input->bytes_read + 1, text_excerpt(input->filter->encoding).text);
    input->bytes_read += input_available(source) - left;
    input_consume(source, input_available(source) - left);
    return CLMATH_OK;
}

static clmath_status make_room(struct input *input, clmath_error *err) {
    if (!input->holding && input->start > 0) {
        memmove(input->buffer, input_bytes(input), input_available(input) + 1);
        input->end -= input->start;
        input->start = 0;
    }
    const size_t needed = input->end + INPUT_BLOCK_BYTES + 1;
    if (needed <= input->capacity)
        return CLMATH_OK;
    if (needed > MAX_BUFFER_BYTES)
        return clmath_fail(err, CLMATH_E_LIMIT, "no table starts within the first %d MiB",
                           MAX_BUFFER_BYTES >> 20);
    const size_t capacity = MIN(2 * needed, MAX_BUFFER_BYTES);
    char *buffer = realloc(input->buffer, capacity);
    CLMATH_TRY(ALLOCATED(buffer, err));
    input->buffer = buffer;
    input->capacity = capacity;
    return CLMATH_OK;
}

clmath_status input_fill(struct input *input, size_t count, clmath_error *err) {
    while (input_available(input) < count && !input->ended) {
        CLMATH_TRY(make_room(input, err));
        size_t room = INPUT_BLOCK_BYTES;
        char *const out = input->buffer + input->end;
        const clmath_status status = !input->filter ? read_block(input, out, &room, err)
                                     : input->filter->encoding
                                         ? decode_block(input, out, &room, err)
                                         : unpack_block(input, out, &room, err);
        input->end += INPUT_BLOCK_BYTES - room;
        input->buffer[input->end] = '\0';
        CLMATH_TRY(status);
    }
    return CLMATH_OK;
}

clmath_status input_read_text(struct input *input, const char *path, size_t most_bytes,
                              clmath_error *err) {
    CLMATH_TRY(input_open(input, path, &(struct table_options){ 0 }, err));
    CLMATH_TRY(input_fill(input, most_bytes + 1, err));
    if (input_available(input) > most_bytes)
        return clmath_fail(err, CLMATH_E_LIMIT, "it is longer than the limit of %s",
                           clmath_size_text(most_bytes).text);
    if (strlen(input_bytes(input)) < input_available(input))
        return clmath_fail(err, CLMATH_E_INVALID, "this is not UTF-8 text");
    return CLMATH_OK;
}

clmath_status input_read_line(struct input *input, int64_t number, struct input_line *out,
                              clmath_error *err) {
    size_t length = 0;
    /* Reads on until the line and the three bytes that may end it are available. */
    for (;;) {
        length += strcspn(input_bytes(input) + length, "\r\n");
        if (length > INPUT_MAX_LINE_BYTES)
            return clmath_fail(err, CLMATH_E_LIMIT,
                               "line %" PRId64 " is longer than the limit of %d MiB", number,
                               INPUT_MAX_LINE_BYTES >> 20);
        if (input->ended || length + 3 <= input_available(input))
            break;
        CLMATH_TRY(input_fill(input, length + 3, err));
    }
    const char *const ending = input_bytes(input) + length;
    *out = (struct input_line){ input_available(input) > 0 ? input_bytes(input) : NULL, ending };
    input_consume(input, length);
    if (input_available(input) == 0)
        return CLMATH_OK;
    if (*ending == '\0')
        return clmath_fail(err, CLMATH_E_DATA,
                           "line %" PRId64
                           " has a NUL byte, so it is damaged or is not UTF-8 text; "
                           "save a spreadsheet as CSV, unpack an archive, or " ENCODING_ADVICE,
                           number);
    /* Python's csv module doubles the CR on Windows, unless it is told not to. */
    const size_t returns = ending[0] != '\r' ? 0 : ending[1] != '\r' ? 1 : 2;
    input_consume(input, ending[returns] == '\n' ? returns + 1 : 1);
    return CLMATH_OK;
}
