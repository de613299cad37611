/* A formula and its file, as far as the rows of x and the saved coding. The input is a scene. */
#include "client/cli/csv_source.h"
#include "client/fit/formula/coder.h"
#include "tests/fit/formula/families.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scene.h"

#include <math.h>

static void require_same_values(clmath_dataset *one, clmath_dataset *other) {
    REQUIRE(one->rows == other->rows && one->coding->term_count == other->coding->term_count);
    struct cursor a = { 0 }, b = { 0 };
    while (a.next < one->rows) {
        REQUIRE(dataset_advance(one, &a, NULL) == CLMATH_OK &&
                dataset_advance(other, &b, NULL) == CLMATH_OK);
        for (size_t t = 0; t < one->coding->term_count; t++) {
            const struct entry x = dataset_entry(one, &one->coding->terms[t], a.row);
            const struct entry y = dataset_entry(other, &other->coding->terms[t], b.row);
            REQUIRE(x.column == y.column && x.column <= one->coding->terms[t].width);
            REQUIRE(x.value == y.value || (isnan(x.value) && isnan(y.value)));
        }
        for (size_t i = 0; i < one->field_count; i++) {
            const struct field *field = &one->fields[i];
            const double value = field_value(field, a.row[i]);
            REQUIRE(value == field_value(&other->fields[i], b.row[i]));
            REQUIRE(rules_of(field)->use != FOR_GROUP ||
                    (value >= 1 && value <= (double)field->variable.levels.count));
        }
    }
}

/* The coding, saved and loaded, codes its own rows as before. */
static void require_coding_survives(const struct model_spec *spec, const struct model_rows *rows) {
    CLMATH_CLEANUP(clmath_freep) char *saved = NULL;
    CLMATH_CLEANUP(clmath_coding_freep) clmath_coding *loaded = NULL;
    CLMATH_CLEANUP(model_rows_clear) struct model_rows again = { 0 };
    CLMATH_CLEANUP(formula_clear) struct formula formula;
    CLMATH_CLEANUP(csv_source_close) struct csv_source csv;
    REQUIRE(formula_parse(spec->formula, &formula, NULL) == CLMATH_OK);
    REQUIRE(clmath_coding_save(rows->coding, &saved, NULL) == CLMATH_OK);
    REQUIRE(clmath_coding_load(saved, &loaded, NULL) == CLMATH_OK);
    REQUIRE(csv_source_open(&csv, spec->data, &spec->table, formula.mentions->name, NULL,
                            &again.spool, NULL) == CLMATH_OK);
    REQUIRE(coder_apply(&csv.source, loaded, 0, &again.dataset, NULL) == CLMATH_OK);
    require_same_values(rows->dataset, again.dataset);
}

static clmath_status build(const struct model_spec *spec, clmath_error *err) {
    CLMATH_CLEANUP(model_rows_clear) struct model_rows rows = { 0 };
    CLMATH_TRY(read_without_daemon(spec, &rows, err));
    require_coding_survives(spec, &rows);
    return CLMATH_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLMATH_CLEANUP(scene_close) struct scene scene;
    scene_open(&scene, data, size);
    clmath_error err = { 0 };
    fuzz_is_accepted(build(&scene.spec, &err), &err);
    return 0;
}
