/* A user's definition, through the parser and the graph to its OpenCL source. That source stays
 * the same when all the user's names are replaced and the comments go, so it has none of them. */
#include "daemon/family/derived.h"
#include "daemon/family/variant.h"
#include "daemon/text.h"
#include "proto/syntax.h"
#include "tests/fuzz/fuzz.h"

DEFINE_CLEANUP(const struct family, family_unref)

static struct family_name alias_of(const char *name) {
    struct family_name alias;
    snprintf(alias.text, sizeof alias.text, "n%" PRIx64, XXH3_64bits(name, strlen(name)));
    return alias;
}

static bool is_given(const char *name) {
    return strcmp(name, "y") == 0 || strcmp(name, "eta") == 0 || strcmp(name, "lp") == 0;
}

struct renaming {
    const char *text;
    const struct syntax *syntax;
    const char **names; /* the user's own, by the place where each stands */
};

static bool is_defined_before(const struct renaming *it, const struct statement *line,
                              const char *function) {
    for (const struct statement *earlier = it->syntax->statements; earlier < line; earlier++)
        if (earlier->kind == STATEMENT_FUNCTION && strcmp(earlier->name, function) == 0)
            return true;
    return false;
}

static void find_names(struct renaming *it, const struct statement *line) {
    if (line->kind == STATEMENT_FUNCTION || !is_given(line->name))
        it->names[line->name_at.start - it->text] = line->name;
    const struct expression parts[] = { line->arguments, line->lower, line->upper, line->value };
    for (size_t p = 0; p < COUNT_OF(parts); p++)
        for (size_t i = 0; i < parts[p].count; i++) {
            const struct item *item = &parts[p].items[i];
            if ((item->kind == ITEM_NAME && !is_given(item->name)) ||
                (item->kind == ITEM_CALL && is_defined_before(it, line, item->name)))
                it->names[item->at.start - it->text] = item->name;
        }
}

/* The caller frees it. */
static char *renamed(const char *text) {
    CLMATH_CLEANUP(syntax_freep) struct syntax *syntax = NULL;
    CLMATH_CLEANUP(clmath_freep) const char **names = calloc(strlen(text), sizeof *names);
    REQUIRE(names && syntax_parse(text, &syntax, NULL) == CLMATH_OK);
    for (size_t i = 0; i < syntax->count; i++)
        find_names(&(struct renaming){ text, syntax, names }, &syntax->statements[i]);
    char *other;
    size_t length;
    FILE *out = open_memstream(&other, &length);
    REQUIRE(out);
    for (struct lexeme at = lexeme_first(text); at.kind != LEXEME_END; at = lexeme_after(at))
        if (names[at.start - text])
            fprintf(out, "%s ", alias_of(names[at.start - text]).text);
        else
            fprintf(out, "%.*s ", (int)(at.end - at.start), at.start);
    REQUIRE(fclose(out) == 0);
    return other;
}

/* NULL if it is refused. */
static const struct family *make_under_two_names(struct variant variant) {
    const struct family *family = NULL;
    clmath_error err = { 0 };
    const clmath_status status = variant_make(&variant, &family, &err);
    text_make_printable(err.message); /* as a reply does */
    if (!fuzz_is_accepted(status, &err)) {
        REQUIRE(status == CLMATH_E_INVALID || status == CLMATH_E_LIMIT);
        return NULL;
    }
    CLMATH_CLEANUP(clmath_freep) char *text = renamed(variant.text);
    variant.text = text;
    CLMATH_CLEANUP(family_unrefp) const struct family *twin = NULL;
    for (int p = 0; p < variant.predictor_count; p++)
        variant.predictors[p] = alias_of(variant.predictors[p].text);
    REQUIRE(variant_make(&variant, &twin, NULL) == CLMATH_OK);
    REQUIRE(strcmp(family->written->source, twin->written->source) == 0);
    return family;
}

static void derive_from(const struct written *written, const uint8_t *bytes, size_t size) {
    enum { ROWS = 3 };
    double data[MAX_ROW_VALUES * ROWS] = { 0 }, derived[MOST_DERIVED * ROWS];
    memcpy(data, bytes, MIN(size, sizeof data));
    REQUIRE(derivation_run(written->derivation, data, ROWS, ROWS, derived, NULL) == CLMATH_OK);
}

static bool is_taken(const char *name) {
    return strcmp(name, "lp") == 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLMATH_CLEANUP(clmath_freep) char *text = fuzz_text(data, size);
    struct variant variant = { .text = text, .is_taken = is_taken };
    CLMATH_CLEANUP(family_unrefp) const struct family *plain = make_under_two_names(variant);
    if (!plain)
        return 0;
    derive_from(plain->written, data, size);
    variant.wants_d_y = true;
    variant.has_offsets = size % 2;
    for (int i = 0; i < plain->parameter_count && i / 2 < MOST_PREDICTORS - 1; i += 2)
        snprintf(variant.predictors[variant.predictor_count++].text, sizeof(struct family_name),
                 "%s", plain->parameters[i].name);
    family_unref(make_under_two_names(variant));
    return 0;
}
