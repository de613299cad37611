/* run and program: a computation from lines in the arguments, a file or standard input. */
#include "client/common/handles.h"
#include "client/common/number.h"
#include "client/common/text.h"
#include "client/ctl/commands.h"
#include "client/ctl/stan_data.h"
#include "client/table/table.h"
#include "proto/array.h"
#include "proto/memory.h"

#include <argz.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Parses the operands from `first` on, if there are any, into arguments->script. */
static clmath_status lines_from_operands(struct arguments *arguments, size_t first,
                                         clmath_error *err) {
    if (arguments->operand_count <= first)
        return CLMATH_OK;
    if (arguments->options.given[OPTION_FILE])
        return clmath_fail(err, CLMATH_E_INVALID, "give either lines or --file, and not both");
    const char *const *lines = arguments->operands + first;
    CLMATH_CLEANUP(clmath_freep) char *text = NULL;
    size_t bytes;
    if (argz_create((char *const *)lines, &text, &bytes) != 0)
        return out_of_memory(err);
    argz_stringify(text, bytes, '\n');
    const clmath_status status = script_parse(text, &arguments->script, err);
    if (status != CLMATH_OK && (strcmp(lines[0], "-") == 0 || access(lines[0], F_OK) == 0))
        return clmath_fail(err, status, "to read the lines from '%s', put --file before it",
                           text_excerpt(lines[0]).text);
    return status;
}

static clmath_status parse_file(const char *path, struct script **out, clmath_error *err) {
    CLMATH_CLEANUP(input_close) struct input input;
    CLMATH_TRY(input_read_text(&input, path, SCRIPT_MAX_BYTES, err));
    return script_parse(input_bytes(&input), out, err);
}

static clmath_status lines_from_file(const char *path, struct script **out, clmath_error *err) {
    const clmath_status status = parse_file(path, out, err);
    table_name_the_file(path, status, err);
    return status;
}

static clmath_status include_all(struct words *names, const struct words *more, clmath_error *err) {
    for (size_t i = 0; i < more->count; i++)
        CLMATH_TRY(words_include(names, more->items[i], err));
    return CLMATH_OK;
}

/* ---- run ------------------------------------------------------------------------------------- */

/* The names that are stored, printed and differentiated by. Zero it first. */
struct results {
    struct words keep, print, wrt;
};

static void results_clear(struct results *results) {
    words_clear(&results->keep);
    words_clear(&results->print);
    words_clear(&results->wrt);
}

clmath_status read_run(struct arguments *arguments, clmath_error *err) {
    struct options *options = &arguments->options;
    CLMATH_TRY(options_split(options, OPTION_KEEP, err));
    CLMATH_TRY(options_split(options, OPTION_PRINT, err));
    CLMATH_TRY(options_split(options, OPTION_GRAD, err));
    if (arguments->operand_count == 0 && !options->given[OPTION_FILE] && isatty(STDIN_FILENO))
        return clmath_fail(err, CLMATH_E_INVALID, "run needs lines, or --file");
    return lines_from_operands(arguments, 0, err);
}

/* A gradient comes back by itself, and is no name to ask for. */
static bool is_gradient(const struct results *results, const char *name) {
    return text_starts_with(name, "d_") && words_have(&results->wrt, name + 2);
}

static clmath_status choose_results(const struct script *script, const struct options *options,
                                    struct results *results, clmath_error *err) {
    const struct words *keep = &options->lists[OPTION_KEEP], *print = &options->lists[OPTION_PRINT],
                       *wrt = &options->lists[OPTION_GRAD];
    CLMATH_TRY(include_all(&results->keep, keep, err));
    CLMATH_TRY(include_all(&results->wrt, wrt, err));
    for (size_t i = 0; i < print->count; i++)
        if (!is_gradient(results, print->items[i]))
            CLMATH_TRY(words_include(&results->print, print->items[i], err));
    for (size_t i = 0; i < script->result_count; i++) {
        const struct script_result *result = &script->results[i];
        if (result->expression || (wrt->count > 0 && i + 1 == script->result_count))
            CLMATH_TRY(words_include(&results->print, result->name, err));
        else if (keep->count + print->count + wrt->count == 0)
            CLMATH_TRY(words_include(&results->keep, result->name, err));
    }
    return CLMATH_OK;
}

static const char *label_of(const struct script *script, const char *name) {
    for (size_t i = 0; i < script->result_count; i++)
        if (script->results[i].expression && strcmp(script->results[i].name, name) == 0)
            return script->results[i].expression;
    return name;
}

static void print_rows(const clmath_array *value) {
    const int64_t rows = clmath_array_rows(value), columns = clmath_array_columns(value);
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++) {
            const int64_t at = row + column * rows;
            const double number = value->dtype == CLMATH_I32 ? ((const int32_t *)value->data)[at]
                                                             : ((const double *)value->data)[at];
            printf("%s%c", number_format(number).text, column + 1 < columns ? ',' : '\n');
        }
}

/* A value that is alone has no label, so that it can be piped or saved as CSV. */
static void print_values(const struct script *script, const clmath_result *result) {
    const char *name;
    for (size_t i = 0; (name = clmath_result_name(result, i)); i++) {
        const clmath_array *value = clmath_result_array(result, name);
        if (clmath_result_count(result) > 1)
            printf("%s =%c", text_line(label_of(script, name)).text, value->rank > 0 ? '\n' : ' ');
        print_rows(value);
    }
}

static clmath_status report_kept(clmath_client *client, const struct words *names, FILE *stream,
                                 clmath_error *err) {
    for (size_t i = 0; i < names->count; i++) {
        clmath_array type;
        CLMATH_TRY(clmath_matrix_type(client, names->items[i], &type, err));
        print_stored(stream, names->items[i], &type);
    }
    return CLMATH_OK;
}

static clmath_status compute(clmath_client *client, const struct script *script,
                             const struct options *options, const struct results *results,
                             clmath_result **out, clmath_error *err) {
    clmath_computation computation = script_computation(script);
    computation.returns = results->print.items;
    computation.wrt = results->wrt.items;
    computation.grad_of = computation.wrt ? script_last_name(script) : NULL;
    const clmath_run_opts *opts = CLMATH_OPTS(clmath_run_opts, .keep = results->keep.items,
                                              .replace = options->given[OPTION_REPLACE],
                                              .share = options->given[OPTION_SHARE]);
    const clmath_status status = clmath_run(client, &computation, opts, out, err);
    if (status == CLMATH_E_EXISTS && !opts->replace)
        return clmath_fail(err, status, "%s (see --replace, --keep and --print)", err->message);
    if (status == CLMATH_OK || script_explain(script, err))
        return status;
    if (status == CLMATH_E_SHAPE && computation.grad_of)
        return clmath_fail(err, status, "for --grad, the last line must be a number: %s",
                           err->message);
    return status;
}

clmath_status run_run(clmath_client *client, const struct arguments *arguments, clmath_error *err) {
    const struct options *options = &arguments->options;
    CLMATH_CLEANUP(script_freep) struct script *from_file = NULL;
    CLMATH_CLEANUP(results_clear) struct results results = { 0 };
    CLMATH_CLEANUP(clmath_result_freep) clmath_result *result = NULL;
    const char *path = options->given[OPTION_FILE];
    const struct script *script = arguments->script;
    if (!script) {
        CLMATH_TRY(lines_from_file(path ? path : "-", &from_file, err));
        script = from_file;
    }
    if (script->parameter_count > 0)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "'%s' is a parameter, which only a stored program can have; give it a "
                           "value, as in NAME = 1",
                           script->parameters[0].name);
    CLMATH_TRY(choose_results(script, options, &results, err));
    CLMATH_TRY(compute(client, script, options, &results, &result, err));
    CLMATH_TRY(
        report_kept(client, &results.keep, clmath_result_count(result) > 0 ? stderr : stdout, err));
    print_values(script, result);
    return CLMATH_OK;
}

/* ---- program --------------------------------------------------------------------------------- */

clmath_status read_program(struct arguments *arguments, clmath_error *err) {
    struct options *options = &arguments->options;
    if (options->given[OPTION_STAN_DATA])
        CLMATH_TRY(stan_data_check_name(arguments->operands[0], PROGRAM_SIZES, err));
    const char *for_lines =
        options_first_given(options, OPTION_BIT(OPTION_RETURN) | OPTION_BIT(OPTION_SHARE));
    if (for_lines && arguments->operand_count == 1 && !options->given[OPTION_FILE])
        return clmath_fail(err, CLMATH_E_INVALID, "--%s needs lines, or --file", for_lines);
    CLMATH_TRY(options_split(options, OPTION_RETURN, err));
    return lines_from_operands(arguments, 1, err);
}

/* Only the daemon knows the shape of the last line, so a bind without a name asks it. */
static clmath_status ends_in_a_number(clmath_client *client, const struct script *script,
                                      const clmath_program_opts *opts, bool *out,
                                      clmath_error *err) {
    CLMATH_CLEANUP(clmath_program_unbindp) clmath_program *trial = NULL;
    clmath_computation computation = script_computation(script);
    computation.returns = CLMATH_NAMES(script_last_name(script));
    CLMATH_TRY(clmath_program_bind(client, &computation, opts, &trial, err));
    *out = clmath_program_describe(trial)->outputs[0].length == 1;
    return CLMATH_OK;
}

static clmath_status bind_script(clmath_client *client, const struct arguments *arguments,
                                 const struct script *script, clmath_program **out,
                                 clmath_error *err) {
    clmath_program_opts *opts = CLMATH_OPTS(clmath_program_opts, .parameters = script->parameters,
                                            .parameter_count = script->parameter_count);
    bool has_gradient = false;
    if (script->parameter_count > 0)
        CLMATH_TRY(ends_in_a_number(client, script, opts, &has_gradient, err));

    CLMATH_CLEANUP(words_clear) struct words returns = { 0 };
    CLMATH_TRY(words_include(&returns, script_last_name(script), err));
    CLMATH_TRY(include_all(&returns, &arguments->options.lists[OPTION_RETURN], err));
    clmath_computation computation = script_computation(script);
    computation.returns = returns.items;
    computation.grad_of = has_gradient ? script_last_name(script) : NULL;
    opts->name = arguments->operands[0];
    opts->replace = arguments->options.given[OPTION_REPLACE];
    opts->share = arguments->options.given[OPTION_SHARE];
    const clmath_status status = clmath_program_bind(client, &computation, opts, out, err);
    if (status == CLMATH_E_EXISTS && !opts->replace)
        return clmath_fail(
            err, status, "another program is named '%s'; give --replace to replace it", opts->name);
    return status;
}

static clmath_status bind_or_find(clmath_client *client, const struct arguments *arguments,
                                  clmath_program **out, clmath_error *err) {
    CLMATH_CLEANUP(script_freep) struct script *from_file = NULL;
    if (arguments->options.given[OPTION_FILE])
        CLMATH_TRY(lines_from_file(arguments->options.given[OPTION_FILE], &from_file, err));
    const struct script *script = from_file ? from_file : arguments->script;
    const clmath_status status =
        script ? bind_script(client, arguments, script, out, err)
               : clmath_program_find(client, arguments->operands[0], out, err);
    if (!script && status == CLMATH_E_NOT_FOUND)
        return clmath_fail(err, status, "%s; to store one, give its lines or --file", err->message);
    if (script && status != CLMATH_OK)
        script_explain(script, err);
    return status;
}

static void print_blocks(const clmath_block *blocks, size_t count) {
    for (size_t i = 0; i < count; i++) {
        clmath_array type = { .rank = blocks[i].rank };
        memcpy(type.shape, blocks[i].shape, sizeof type.shape);
        printf("  %s: %s\n", text_line(blocks[i].name).text, clmath_shape_text(&type).text);
    }
}

static void print_program(const char *name, const clmath_program_info *program) {
    printf("Program '%s' is number %" PRId32 "\n", text_line(name).text, program->number);
    printf("Parameters: D = %" PRId64 "\n", program->dim);
    print_blocks(program->layout, program->block_count);
    printf("Outputs:\n");
    print_blocks(program->outputs, program->output_count);
}

clmath_status run_program(clmath_client *client, const struct arguments *arguments,
                          clmath_error *err) {
    const char *name = arguments->operands[0], *path = arguments->options.given[OPTION_STAN_DATA];
    CLMATH_CLEANUP(output_close) struct output output = { 0 };
    CLMATH_CLEANUP(clmath_program_unbindp) clmath_program *program = NULL;
    if (path)
        CLMATH_TRY(output_open(&output, path, err));
    CLMATH_TRY(bind_or_find(client, arguments, &program, err));
    const clmath_program_info *info = clmath_program_describe(program);
    if (path)
        CLMATH_TRY(stan_data_write_program(&output, name, info,
                                           arguments->options.given[OPTION_REPLACE], err));
    if (output.stream != stdout)
        print_program(name, info);
    return CLMATH_OK;
}
