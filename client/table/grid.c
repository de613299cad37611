#include "client/table/grid.h"

#include "client/common/number.h"
#include "client/common/text.h"
#include "proto/array.h"
#include "proto/macros.h"
#include "proto/memory.h"
#include "proto/wire.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <string.h>

enum {
    SPOOL_BUFFER_BYTES = 256 << 10,
    BLOCK_BYTES = 2 << 20,
    /* A column-major file takes one read for each column of a block, so its blocks are taller. */
    TALL_BLOCK_ROWS = 512,
    TALL_BLOCK_BYTES = 32 << 20,
};

/* IEEE 754 binary16: a sign, 5 bits of exponent and 10 of fraction. */
static double from_half(uint16_t bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const double size = exponent == 31  ? INFINITY
                        : exponent == 0 ? ldexp(fraction, -24)
                                        : ldexp(1024 + fraction, exponent - 25);
    return bits >> 15 ? -size : size;
}

static double from_signed(int64_t integer) {
    const double value = (double)integer;
    return value < 0x1p63 && (int64_t)value == integer ? value : NAN;
}

static double from_unsigned(uint64_t integer) {
    const double value = (double)integer;
    return value < 0x1p64 && (uint64_t)value == integer ? value : NAN;
}

#define CONVERTER(name, type, to_double)                                                           \
    static void name(const char *bytes, size_t count, double *out) {                               \
        for (size_t i = 0; i < count; i++) {                                                       \
            type stored;                                                                           \
            memcpy(&stored, bytes + i * sizeof stored, sizeof stored);                             \
            out[i] = to_double(stored);                                                            \
        }                                                                                          \
    }

CONVERTER(convert_b1, uint8_t, (bool))
CONVERTER(convert_i1, int8_t, (double))
CONVERTER(convert_i2, int16_t, (double))
CONVERTER(convert_i4, int32_t, (double))
CONVERTER(convert_i8, int64_t, from_signed)
CONVERTER(convert_u1, uint8_t, (double))
CONVERTER(convert_u2, uint16_t, (double))
CONVERTER(convert_u4, uint32_t, (double))
CONVERTER(convert_u8, uint64_t, from_unsigned)
CONVERTER(convert_f2, uint16_t, from_half)
CONVERTER(convert_f4, float, (double))
CONVERTER(convert_f8, double, (double))

#define NARROWER(name, type)                                                                       \
    static void name(double *values, size_t count) {                                               \
        for (size_t i = 0; i < count; i++)                                                         \
            memcpy((char *)values + i * sizeof(type), &(type){ (type)values[i] }, sizeof(type));   \
    }

NARROWER(to_i8, int8_t)
NARROWER(to_u8, uint8_t)
NARROWER(to_i16, int16_t)
NARROWER(to_u16, uint16_t)
NARROWER(to_f32, float)

static const struct element elements[] = {
    { "b1", 1, 1, convert_b1, to_u8, CLMATH_U8 },
    { "i1", 1, 1, convert_i1, to_i8, CLMATH_I8 },
    { "i2", 2, 1, convert_i2, to_i16, CLMATH_I16 },
    { "i4", 4, 1, convert_i4 },
    { "i8", 8, 1, convert_i8 },
    { "u1", 1, 1, convert_u1, to_u8, CLMATH_U8 },
    { "u2", 2, 1, convert_u2, to_u16, CLMATH_U16 },
    { "u4", 4, 1, convert_u4 },
    { "u8", 8, 1, convert_u8 },
    { "f2", 2, 1, convert_f2, to_f32, CLMATH_F32 },
    { "f4", 4, 1, convert_f4, to_f32, CLMATH_F32 },
    { "f8", 8, 1, convert_f8 },
    { "c8", 8, 2, convert_f4 },
    { "c16", 16, 2, convert_f8 },
};

static const struct element *element_find(const char *code) {
    for (size_t i = 0; i < COUNT_OF(elements); i++)
        if (strcmp(elements[i].code, code) == 0)
            return &elements[i];
    return NULL;
}

void grid_clear(struct grid *grid) {
    if (grid->file)
        fclose(grid->file);
    free(grid->picks.indices);
    free(grid->spool_buffer);
    free(grid->bytes);
    free(grid->values);
}

static const char *spool_folder(void) {
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/var/tmp";
}

clmath_status grid_refuse_write(clmath_error *err) {
    return clmath_fail(err, CLMATH_E_NO_MEMORY, "cannot write a temporary file in %s: %s; %s",
                       spool_folder(), strerror(errno),
                       errno == EFBIG ? "raise the limit on file size, with ulimit -f"
                                      : "set TMPDIR to another folder");
}

clmath_status grid_spool(struct grid *grid, size_t width, clmath_error *err) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/clmath-XXXXXX", spool_folder());
    const int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0 || unlink(path) != 0 || !(grid->file = fdopen(fd, "w"))) {
        clmath_closep(&fd);
        return grid_refuse_write(err);
    }
    /* Without this buffer, stdio's own small one serves. */
    grid->spool_buffer = malloc(SPOOL_BUFFER_BYTES);
    setvbuf(grid->file, grid->spool_buffer, _IOFBF, SPOOL_BUFFER_BYTES);
    grid->element = element_find("f8");
    grid->array =
        (clmath_array){ .rank = 2, .order = CLMATH_ROW_MAJOR, .shape = { 0, (int64_t)width } };
    return CLMATH_OK;
}

clmath_status grid_write(struct grid *grid, const void *bytes, size_t size, clmath_error *err) {
    return fwrite_unlocked(bytes, 1, size, grid->file) == size ? CLMATH_OK : grid_refuse_write(err);
}

clmath_status grid_add_row(struct grid *grid, const double *row, clmath_error *err) {
    grid->array.shape[0]++;
    return grid_write(grid, row, (size_t)grid->array.shape[1] * sizeof *row, err);
}

/* A .npy file is a magic string, the length of a header, that header, and then the elements. The
 * header is a Python literal such as {'descr': '<f8', 'fortran_order': False, 'shape': (3, 2), } */
enum { VERSION_AT = 6, LENGTH_AT = 8, MAX_HEADER_BYTES = 64 << 10 };

static clmath_status refuse_header(clmath_error *err) {
    return clmath_fail(err, CLMATH_E_DATA, "its .npy header is damaged or cut short");
}

/* The text after 'key': in the header, or an empty one. */
static const char *find_value(const char *header, const char *key) {
    const char *at = strstr(header, key);
    int gap = 0;
    if (at)
        sscanf(at + strlen(key), "%*1['\"] : %n", &gap);
    return gap ? at + strlen(key) + gap : "";
}

static clmath_status parse_type(const char *text, struct grid *grid, clmath_error *err) {
    if (*text == '[')
        return clmath_fail(err, CLMATH_E_DATA,
                           "it holds records with named fields; save a plain array of numbers");
    char order, code[16];
    if (sscanf(text, "%*1['\"]%c%15[^'\"]", &order, code) != 2 || !strchr("<>|=", order))
        return refuse_header(err);
    grid->big_endian = order == '>';
    grid->element = element_find(code);
    if (!grid->element)
        return clmath_fail(err, CLMATH_E_DATA,
                           "its NumPy type '%s' is not one that clmath reads; convert it with "
                           "astype(float)",
                           text_excerpt(code).text);
    return CLMATH_OK;
}

static clmath_status parse_shape(const char *text, clmath_array *array, clmath_error *err) {
    if (*text != '(')
        return refuse_header(err);
    for (text += 1 + strspn(text + 1, " "); isdigit((unsigned char)*text); array->rank++) {
        char *end;
        const int64_t size = strtoll(text, &end, 10);
        if (array->rank < CLMATH_MAX_RANK)
            array->shape[array->rank] = size;
        text = end + strspn(end, "L, "); /* Python 2 wrote 3L */
    }
    return *text == ')' ? clmath_array_check(array, "the array", err) : refuse_header(err);
}

/* Consumes the header, which is within the first block, and sets grid->offset to its length. */
static clmath_status read_header(struct input *input, struct grid *grid, clmath_error *err) {
    const char *bytes = input_bytes(input);
    if (!text_starts_with(bytes, NPY_MAGIC))
        return clmath_fail(err, CLMATH_E_DATA, "it is not a .npy file, as numpy.save writes them");
    uint32_t length = 0;
    if (input_available(input) < LENGTH_AT + sizeof length)
        return refuse_header(err);
    const int version = (unsigned char)bytes[VERSION_AT];
    if (version < 1 || version > 3)
        return clmath_fail(err, CLMATH_E_DATA, "its .npy version is %d, and clmath reads 1 to 3",
                           version);
    const size_t start = LENGTH_AT + (version == 1 ? sizeof(uint16_t) : sizeof(uint32_t));
    memcpy(&length, bytes + LENGTH_AT, start - LENGTH_AT);
    if (length > MIN(input_available(input), MAX_HEADER_BYTES) - start)
        return refuse_header(err);

    char header[MAX_HEADER_BYTES];
    *(char *)mempcpy(header, bytes + start, length) = '\0';
    grid->offset = (int64_t)(start + length);
    input_consume(input, start + length);
    CLMATH_TRY(parse_type(find_value(header, "descr"), grid, err));
    const char *by_columns = find_value(header, "fortran_order");
    if (!text_starts_with(by_columns, "True") && !text_starts_with(by_columns, "False"))
        return refuse_header(err);
    grid->array.order = *by_columns == 'T' ? CLMATH_COLUMN_MAJOR : CLMATH_ROW_MAJOR;
    return parse_shape(find_value(header, "shape"), &grid->array, err);
}

/* Stops soon after the bytes that are needed. */
static clmath_status copy_to_spool(struct input *input, struct grid *grid, int64_t needed,
                                   int64_t *found, clmath_error *err) {
    grid->offset = *found = 0;
    do {
        CLMATH_TRY(input_fill(input, 1, err));
        CLMATH_TRY(grid_write(grid, input_bytes(input), input_available(input), err));
        *found += (int64_t)input_available(input);
        input_consume(input, input_available(input));
    } while (!input->ended && *found <= needed);
    return fflush(grid->file) == 0 ? CLMATH_OK : grid_refuse_write(err);
}

clmath_status grid_open_npy(struct grid *grid, struct input *input, clmath_error *err) {
    if (input->origin < 0)
        CLMATH_TRY(grid_spool(grid, 0, err));
    else if (!(grid->file = fdopen(input->fd, "r")))
        return out_of_memory(err);
    else
        input->fd = -1;
    grid->array = (clmath_array){ 0 };
    CLMATH_TRY(read_header(input, grid, err));
    const int64_t needed = clmath_array_count(&grid->array) * (int64_t)grid->element->size;
    int64_t found = input->size - grid->offset;
    grid->offset += input->origin;
    if (input->origin < 0)
        CLMATH_TRY(copy_to_spool(input, grid, needed, &found, err));
    const struct clmath_shape_text shape = clmath_shape_text(&grid->array);
    if (found < needed)
        return clmath_fail(err, CLMATH_E_DATA,
                           "it is cut short: %s takes %" PRId64 " bytes, and it has %" PRId64,
                           shape.text, needed, found);
    if (found > needed)
        return clmath_fail(err, CLMATH_E_DATA, "more follows %s; save one array in each file",
                           shape.text);
    return CLMATH_OK;
}

static size_t file_width(const struct grid *grid) {
    return (size_t)clmath_array_columns(&grid->array);
}

static size_t block_width(const struct grid *grid) {
    return grid->picks.count ? grid->picks.count : file_width(grid);
}

static size_t file_column(const struct grid *grid, size_t column) {
    return grid->picks.count ? grid->picks.indices[column] : column;
}

static clmath_array shape_of(const struct grid *grid, int64_t rows) {
    return (clmath_array){ .rank = grid->array.rank,
                           .dtype = grid->element->parts == 2 ? CLMATH_C128 : CLMATH_F64,
                           .order = grid->array.order,
                           .shape = { rows, (int64_t)block_width(grid) } };
}

static clmath_status check_shape(const struct grid *grid, clmath_error *err) {
    const struct clmath_shape_text shape = clmath_shape_text(&grid->array);
    if (grid->array.rank > 2)
        return clmath_fail(err, CLMATH_E_SHAPE,
                           "it holds %s, and a matrix has 2 dimensions at most", shape.text);
    if (MAX(file_width(grid), block_width(grid)) > CLMATH_MAX_COLUMNS)
        return clmath_fail(err, CLMATH_E_LIMIT, "it holds %s, and the limit is %d columns",
                           shape.text, CLMATH_MAX_COLUMNS);
    if (grid->picks.count && grid->array.rank < 2)
        return clmath_fail(err, CLMATH_E_SHAPE, "it holds %s, which has no columns to pick",
                           shape.text);
    for (size_t i = 0; i < grid->picks.count; i++)
        if (file_column(grid, i) >= file_width(grid))
            return clmath_fail(err, CLMATH_E_NOT_FOUND, "there is no column %zu: it has %zu",
                               file_column(grid, i) + 1, file_width(grid));
    return CLMATH_OK;
}

clmath_status grid_start(struct grid *grid, clmath_array *whole, clmath_error *err) {
    if (fflush(grid->file) != 0)
        return grid_refuse_write(err);
    CLMATH_TRY(check_shape(grid, err));
    *whole = shape_of(grid, clmath_array_rows(&grid->array));
    const size_t width = MAX(MAX(file_width(grid), block_width(grid)), 1);
    const size_t row_bytes = width * grid->element->parts * sizeof(double);
    size_t rows = MAX(BLOCK_BYTES / row_bytes, 1);
    if (grid->array.order == CLMATH_COLUMN_MAJOR)
        rows = MAX(rows, MIN(TALL_BLOCK_ROWS, TALL_BLOCK_BYTES / row_bytes));
    /* Rows without columns take no room, however many they are. */
    grid->block_rows = file_width(grid) > 0 ? (int64_t)rows : INT64_MAX;
    grid->bytes = malloc(rows * width * grid->element->size);
    grid->values = malloc(rows * row_bytes);
    CLMATH_TRY(ALLOCATED(grid->bytes && grid->values, err));
    return CLMATH_OK;
}

static void swap_bytes(const struct element *element, char *bytes, size_t count) {
    const size_t size = element->size / element->parts;
    for (char *part = bytes; part < bytes + count * element->size; part += size)
        for (size_t i = 0; i < size / 2; i++) {
            const char byte = part[i];
            part[i] = part[size - 1 - i];
            part[size - 1 - i] = byte;
        }
}

clmath_status grid_read(const struct grid *grid, int64_t first, size_t count, char *bytes,
                        clmath_error *err) {
    const int64_t offset = grid->offset + first * (int64_t)grid->element->size;
    const size_t size = count * grid->element->size;
    for (size_t done = 0; done < size;) {
        const ssize_t got = TEMP_FAILURE_RETRY(
            pread(fileno(grid->file), bytes + done, size - done, offset + (int64_t)done));
        if (got <= 0)
            return clmath_fail(err, CLMATH_E_DATA, "%s",
                               got < 0 ? strerror(errno) : "it shrank while it was being read");
        done += (size_t)got;
    }
    if (grid->big_endian)
        swap_bytes(grid->element, bytes, count);
    return CLMATH_OK;
}

static clmath_status read_by_rows(struct grid *grid, int64_t first, size_t rows,
                                  clmath_error *err) {
    const struct element *element = grid->element;
    const size_t width = file_width(grid);
    CLMATH_TRY(grid_read(grid, first * (int64_t)width, rows * width, grid->bytes, err));
    if (!grid->picks.count) {
        element->convert(grid->bytes, rows * width * element->parts, grid->values);
        return CLMATH_OK;
    }
    double *out = grid->values;
    for (size_t row = 0; row < rows; row++)
        for (size_t i = 0; i < grid->picks.count; i++, out += element->parts)
            element->convert(grid->bytes + (row * width + grid->picks.indices[i]) * element->size,
                             element->parts, out);
    return CLMATH_OK;
}

static clmath_status read_by_columns(struct grid *grid, int64_t first, size_t rows,
                                     clmath_error *err) {
    const size_t doubles = rows * grid->element->parts;
    for (size_t column = 0; column < block_width(grid); column++) {
        const int64_t top = (int64_t)file_column(grid, column) * clmath_array_rows(&grid->array);
        CLMATH_TRY(grid_read(grid, top + first, rows, grid->bytes, err));
        grid->element->convert(grid->bytes, doubles, grid->values + column * doubles);
    }
    return CLMATH_OK;
}

static clmath_status check_values(const struct grid *grid, int64_t first, size_t rows,
                                  clmath_error *err) {
    const size_t width = block_width(grid), parts = grid->element->parts;
    size_t i = 0;
    while (i < rows * width * parts && isfinite(grid->values[i]))
        i++;
    if (i == rows * width * parts)
        return CLMATH_OK;
    i /= parts;
    const bool by_rows = grid->array.order == CLMATH_ROW_MAJOR;
    return clmath_fail(
        err, CLMATH_E_DATA, "row %zu, column %zu: the value %s",
        (size_t)first + (by_rows ? i / width : i % rows) + 1,
        file_column(grid, by_rows ? i % width : i / rows) + 1,
        number_complaint(element_is_integer(grid->element) ? NUMBER_INEXACT : NUMBER_NOT_FINITE));
}

clmath_status grid_block(struct grid *grid, int64_t first, clmath_array *block, clmath_error *err) {
    const size_t rows = (size_t)MIN(grid->block_rows, clmath_array_rows(&grid->array) - first);
    CLMATH_TRY(grid->array.order == CLMATH_ROW_MAJOR ? read_by_rows(grid, first, rows, err)
                                                     : read_by_columns(grid, first, rows, err));
    *block = shape_of(grid, (int64_t)rows);
    block->data = grid->values;
    return grid->is_checked ? CLMATH_OK : check_values(grid, first, rows, err);
}

void grid_narrow(struct grid *grid, clmath_array *block) {
    if (!grid->element->narrow)
        return;
    grid->element->narrow(grid->values, (size_t)clmath_array_count(block));
    block->dtype = grid->element->narrow_dtype;
}
