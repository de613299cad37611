#include "client/ctl/stan_data.h"

#include "client/common/text.h"
#include "proto/macros.h"
#include "proto/memory.h"
#include "proto/wire.h"

#include <inttypes.h>
#include <regex.h>
#include <string.h>
#include <sys/stat.h>

/* Each is an extended regular expression for a whole name. */
#define IDENTIFIER "^[A-Za-z][A-Za-z0-9_]*$"
#define RESERVED                                                                                   \
    "^(.*__|.*_lup[dm]f|array|auto|break|cholesky_factor_(corr|cov)|complex|continue|data|else|"   \
    "export|extern|false|fatal_error|for|functions|generated|if|in|int|jacobian|lower|model|"      \
    "multiplier|offset|(positive_)?ordered|parameters|print|profile|quantities|real|reject|"       \
    "repeat|return|simplex|static|struct|target|then|transformed|true|tuple|typedef|until|upper|"  \
    "var|void|while|((complex|complex_row|row|sum_to_zero|unit)_)?vector|"                         \
    "((complex|corr|cov|sum_to_zero|row_stochastic|column_stochastic)_)?matrix)$"

static bool matches(const char *name, const char *pattern) {
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    const bool found = regexec(&compiled, name, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

clmath_status stan_data_check_name(const char *name, const char *sizes, clmath_error *err) {
    const char *fault = !matches(name, IDENTIFIER) ? "is not a letter and then letters, digits or _"
                        : matches(name, RESERVED)  ? "is reserved in Stan"
                        : matches(name, sizes)     ? "names one of the sizes"
                                                   : NULL;
    if (!fault)
        return CLMATH_OK;
    return clmath_fail(err, CLMATH_E_INVALID,
                       "--stan-data makes the name a Stan variable, but '%s' %s",
                       text_excerpt(name).text, fault);
}

DEFINE_CLEANUP(FILE, fclose)

static bool have_same_bytes(const char *path, const char *other_path) {
    CLMATH_CLEANUP(fclosep) FILE *file = fopen(path, "re");
    CLMATH_CLEANUP(fclosep) FILE *other = fopen(other_path, "re");
    for (int byte; file && other && (byte = getc(file)) == getc(other);)
        if (byte == EOF)
            return true;
    return false;
}

static bool would_lose_something(const struct output *output) {
    struct stat old;
    return output->draft && stat(output->target, &old) == 0 && old.st_size > 0 &&
           !have_same_bytes(output->target, output->draft);
}

static clmath_status commit(struct output *output, const char *kind, const char *name, bool replace,
                            clmath_error *err) {
    fflush(output->stream);
    CLMATH_TRY(output_check(output, err));
    if (!replace && would_lose_something(output))
        return clmath_fail(err, CLMATH_E_EXISTS,
                           "%s '%s' is bound, but %s exists and holds something else; give "
                           "--replace to overwrite it",
                           kind, name, output->name);
    return output_commit(output, err);
}

/* K for eta, and K_sigma and so on for the others. */
static clmath_status write_columns(FILE *stream, const char *name, const clmath_model_info *model,
                                   clmath_error *err) {
    for (size_t i = 0; i < model->block_count; i++) {
        const int64_t predictor = model->block_info[i]->predictor;
        if (model->block_info[i]->role != CLMATH_ROLE_COEFFICIENTS)
            continue;
        char key[sizeof "K_" + CLMATH_MAX_NAME_BYTES] = "K";
        if (predictor > 0)
            snprintf(key, sizeof key, "K_%s", model->predictors[predictor]->name);
        if (!matches(key, IDENTIFIER) || strcmp(key, name) == 0)
            return clmath_fail(err, CLMATH_E_INVALID,
                               "--stan-data cannot call a predictor's size '%s'; rename the %s",
                               text_excerpt(key).text,
                               strcmp(key, name) == 0 ? "model" : "parameter");
        fprintf(stream, ", \"%s\": %" PRId64, key, model->layout[i].shape[0]);
    }
    return CLMATH_OK;
}

/* Nothing here needs escaping: the names are identifiers. */
clmath_status stan_data_write(struct output *output, const char *name,
                              const clmath_model_info *model, bool replace, clmath_error *err) {
    FILE *stream = output->stream;
    fprintf(stream, "{\"%s\": %" PRId32 ", \"N\": %" PRId64, name, model->number, model->rows);
    CLMATH_TRY(write_columns(stream, name, model, err));
    if (model->classes > 0)
        fprintf(stream, ", \"C\": %" PRId64, model->classes);
    int64_t levels = 0, term = -1;
    for (size_t i = 0; i < model->block_count; i++) {
        if (model->block_info[i]->role != CLMATH_ROLE_GROUP)
            continue;
        term = model->block_info[i]->term;
        fprintf(stream, ", \"J_%" PRId64 "\": %" PRId64, term + 1, model->layout[i].shape[0]);
        levels += model->layout[i].shape[0];
    }
    if (term >= 0)
        fprintf(stream, ", \"J\": %" PRId64, levels);
    fprintf(stream, "}\n");
    return commit(output, "model", name, replace, err);
}

void stan_data_print_declaration(const clmath_model_info *model) {
    static const char *const types[] = { "real", "vector", "matrix" };
    if (model->block_count == 1 && model->layout[0].rank == 1)
        return; /* clmath.stan has that one */
    printf("In Stan: real clmath_model_lpmf(int number");
    for (size_t i = 0; i < model->block_count; i++) {
        const int64_t term = model->block_info[i]->term;
        if (term <= 0)
            printf(", %s %s", types[MIN(model->layout[i].rank, 2)],
                   term == 0 ? "u" : text_line(model->layout[i].name).text);
    }
    puts(");");
}

clmath_status stan_data_write_program(struct output *output, const char *name,
                                      const clmath_program_info *program, bool replace,
                                      clmath_error *err) {
    fprintf(output->stream, "{\"%s\": %" PRId32 ", \"D\": %" PRId64 "}\n", name, program->number,
            program->dim);
    return commit(output, "program", name, replace, err);
}
