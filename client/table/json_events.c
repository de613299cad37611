#include "client/table/json_events.h"

#include "client/table/text.h"
#include "proto/error.h"
#include "proto/macros.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <yajl/yajl_parse.h>

/* YAJL keeps whole tokens and the nesting in memory, and sets no limits of its own. */
enum { MAX_DEPTH = 64, MAX_TOKEN_BYTES = 4 << 20, LOOKAHEAD = 16 };

static const char *const bare_words[] = { "NaN", "Infinity", "-Infinity", "Inf", "-Inf" };

struct parser {
    yajl_handle yajl;
    json_handler *handler;
    void *context;
    clmath_error *err;
    clmath_status status; /* of the last event */

    int depth;
    size_t bytes_since_event;
    bool in_string, escaped;
    int64_t line, column; /* of the last byte that was consumed */
};

static int emit(void *context, enum json_kind kind, const void *text, size_t length) {
    struct parser *parser = context;
    parser->bytes_since_event = 0;
    parser->depth -= kind == JSON_END;
    const struct json_event event = { kind, parser->depth, text, length };
    parser->depth += kind == JSON_ARRAY || kind == JSON_OBJECT;
    if (parser->depth > MAX_DEPTH)
        parser->status = clmath_fail(parser->err, CLMATH_E_LIMIT,
                                     "it is nested deeper than the limit of %d", MAX_DEPTH);
    else
        parser->status = parser->handler(parser->context, &event, parser->err);
    return parser->status == CLMATH_OK;
}

static int on_null(void *context) {
    return emit(context, JSON_SCALAR, "null", strlen("null"));
}

static int on_boolean(void *context, int value) {
    const char *word = value ? "true" : "false";
    return emit(context, JSON_SCALAR, word, strlen(word));
}

static int on_number(void *context, const char *text, size_t length) {
    return emit(context, JSON_SCALAR, text, length);
}

static int on_string(void *context, const unsigned char *text, size_t length) {
    return emit(context, JSON_STRING, text, length);
}

static int on_key(void *context, const unsigned char *text, size_t length) {
    return emit(context, JSON_KEY, text, length);
}

static int on_array(void *context) {
    return emit(context, JSON_ARRAY, "", 0);
}

static int on_object(void *context) {
    return emit(context, JSON_OBJECT, "", 0);
}

static int on_end(void *context) {
    return emit(context, JSON_END, "", 0);
}

static const yajl_callbacks callbacks = {
    .yajl_null = on_null,
    .yajl_boolean = on_boolean,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_map_key = on_key,
    .yajl_start_array = on_array,
    .yajl_start_map = on_object,
    .yajl_end_array = on_end,
    .yajl_end_map = on_end,
};

static void consume(struct parser *parser, struct input *input, size_t count) {
    const char *at = input_bytes(input), *const end = at + count;
    for (const char *newline; (newline = memchr(at, '\n', (size_t)(end - at))); at = newline + 1) {
        parser->line++;
        parser->column = 0;
    }
    parser->column += end - at;
    input_consume(input, count);
}

static clmath_status refuse_syntax(struct parser *parser) {
    if (parser->status != CLMATH_OK)
        return parser->status;
    unsigned char *message = yajl_get_error(parser->yajl, 0, NULL, 0);
    const char *cause = message ? (const char *)message : "";
    clmath_describe(parser->err, CLMATH_E_DATA,
                    "line %" PRId64 ", column %" PRId64 ": this is not valid JSON (%.*s)",
                    parser->line, MAX(parser->column, 1), (int)strcspn(cause, "\n"), cause);
    yajl_free_error(parser->yajl, message);
    return CLMATH_E_DATA;
}

static const char *bare_word_at(const char *text) {
    if (*text != 'N' && text[*text == '-'] != 'I')
        return NULL;
    for (size_t i = 0; i < COUNT_OF(bare_words); i++)
        if (text_starts_with(text, bare_words[i]))
            return bare_words[i];
    return NULL;
}

/* How many of `size` bytes come before the first bare word. */
static size_t span_plain_json(struct parser *parser, const char *text, size_t size) {
    for (size_t i = 0; i < size; i++) {
        if (parser->escaped)
            parser->escaped = false;
        else if (text[i] == '"')
            parser->in_string = !parser->in_string;
        else if (parser->in_string)
            parser->escaped = text[i] == '\\';
        else if (bare_word_at(text + i))
            return i;
    }
    return size;
}

static bool parse(struct parser *parser, const char *text, size_t size) {
    parser->bytes_since_event += size;
    return yajl_parse(parser->yajl, (const unsigned char *)text, size) == yajl_status_ok;
}

/* Feeds the available bytes up to the next bare word, or else that word. */
static clmath_status feed(struct parser *parser, struct input *input) {
    const char *text = input_bytes(input);
    const size_t size = input_available(input) - (input->ended ? 0 : LOOKAHEAD);
    const size_t plain = span_plain_json(parser, text, size);
    bool accepted;
    if (plain > 0) {
        accepted = parse(parser, text, plain);
        consume(parser, input,
                accepted ? plain : MIN(yajl_get_bytes_consumed(parser->yajl), plain));
    } else {
        const char *word = bare_word_at(text);
        char quoted[LOOKAHEAD];
        accepted = parse(parser, quoted, (size_t)snprintf(quoted, sizeof quoted, "\"%s\"", word));
        consume(parser, input, strlen(word));
    }
    return accepted ? CLMATH_OK : refuse_syntax(parser);
}

static clmath_status feed_all(struct parser *parser, struct input *input) {
    for (;;) {
        CLMATH_TRY(input_fill(input, LOOKAHEAD + 1, parser->err));
        if (input_available(input) == 0)
            break;
        CLMATH_TRY(feed(parser, input));
        if (parser->bytes_since_event > MAX_TOKEN_BYTES)
            return clmath_fail(parser->err, CLMATH_E_LIMIT,
                               "line %" PRId64 ": a value is longer than the limit of %d MiB",
                               parser->line, MAX_TOKEN_BYTES >> 20);
    }
    return yajl_complete_parse(parser->yajl) == yajl_status_ok ? CLMATH_OK : refuse_syntax(parser);
}

clmath_status json_read_events(struct input *input, json_handler *handler, void *context,
                               clmath_error *err) {
    struct parser parser = { .handler = handler, .context = context, .err = err, .line = 1 };
    parser.yajl = yajl_alloc(&callbacks, NULL, &parser);
    if (!parser.yajl)
        return clmath_fail(err, CLMATH_E_NO_MEMORY, "no memory to read JSON");
    /* Variables that are not used may hold anything. */
    yajl_config(parser.yajl, yajl_dont_validate_strings, 1);
    const clmath_status status = feed_all(&parser, input);
    yajl_free(parser.yajl);
    return status;
}
