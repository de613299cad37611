/* Runs a formula's steps on a stack of sets of terms. */
#include "client/fit/formula/formula.h"

enum {
    /* Each level of parentheses holds a sum, a product and an interaction that are under way. */
    MAX_SETS = 3 * (FORMULA_MAX_NESTING + 1) + 1,
    /* Repeats count too, so that no formula takes long. */
    MAX_TERMS_FORMED = 2000000,
};

struct expansion {
    struct dictionary sets[MAX_SETS]; /* a stack; the keys are terms */
    size_t height;
    size_t terms_formed;
    struct dictionary *atoms;
};

static void expansion_clear(struct expansion *expansion) {
    while (expansion->height > 0)
        dictionary_clear(&expansion->sets[--expansion->height]);
}

static const struct term *term_in(const struct dictionary *set, size_t index) {
    return dictionary_key(set, index);
}

static clmath_status put(struct expansion *expansion, struct dictionary *set,
                         const struct term *term, clmath_error *err) {
    CLMATH_TRY(dictionary_add(set, term, sizeof *term, NULL, err));
    if (set->count > FORMULA_MAX_TERMS)
        return clmath_fail(err, CLMATH_E_LIMIT, "the formula has more terms than the limit of %d",
                           FORMULA_MAX_TERMS);
    if (++expansion->terms_formed > MAX_TERMS_FORMED)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "the formula forms more terms, with repeats, than the limit of %d",
                           MAX_TERMS_FORMED);
    return CLMATH_OK;
}

static clmath_status put_atom(struct expansion *expansion, size_t column, bool is_factor,
                              clmath_error *err) {
    const struct atom atom = { (uint32_t)column, is_factor };
    size_t number;
    CLMATH_TRY(dictionary_add(expansion->atoms, &atom, sizeof atom, &number, err));
    const struct term term = { 1, { (uint32_t)number } };
    return put(expansion, &expansion->sets[expansion->height - 1], &term, err);
}

/* Puts the terms of `source` that are not in `except`, which may be NULL. */
static clmath_status put_all(struct expansion *expansion, struct dictionary *set,
                             const struct dictionary *source, const struct dictionary *except,
                             clmath_error *err) {
    for (size_t i = 0; i < source->count; i++) {
        const struct term *term = term_in(source, i);
        if (!except || dictionary_find(except, term, sizeof *term) == except->count)
            CLMATH_TRY(put(expansion, set, term, err));
    }
    return CLMATH_OK;
}

static clmath_status merge(const struct term *a, const struct term *b, struct term *out,
                           clmath_error *err) {
    *out = (struct term){ 0 };
    for (size_t i = 0, j = 0; i < a->degree || j < b->degree;) {
        if (out->degree == FORMULA_MAX_DEGREE)
            return clmath_fail(
                err, CLMATH_E_LIMIT,
                "the formula has an interaction of more columns than the limit of %d",
                FORMULA_MAX_DEGREE);
        const uint32_t from_a = i < a->degree ? a->atoms[i] : UINT32_MAX;
        const uint32_t from_b = j < b->degree ? b->atoms[j] : UINT32_MAX;
        out->atoms[out->degree++] = MIN(from_a, from_b);
        i += from_a <= from_b;
        j += from_b <= from_a;
    }
    return CLMATH_OK;
}

static clmath_status put_interactions(struct expansion *expansion, struct dictionary *set,
                                      const struct dictionary *left, const struct dictionary *right,
                                      clmath_error *err) {
    for (size_t i = 0; i < left->count; i++)
        for (size_t j = 0; j < right->count; j++) {
            struct term term;
            CLMATH_TRY(merge(term_in(left, i), term_in(right, j), &term, err));
            CLMATH_TRY(put(expansion, set, &term, err));
        }
    return CLMATH_OK;
}

static struct dictionary take_set(struct dictionary *set) {
    const struct dictionary taken = *set;
    *set = (struct dictionary){ 0 };
    return taken;
}

/* Replaces the two sets on top of the stack with one. */
static clmath_status combine(struct expansion *expansion, enum step_kind kind, clmath_error *err) {
    struct dictionary *result = &expansion->sets[--expansion->height - 1];
    CLMATH_CLEANUP(dictionary_clear) struct dictionary right = take_set(result + 1);
    if (kind == ADD)
        return put_all(expansion, result, &right, NULL, err);
    CLMATH_CLEANUP(dictionary_clear) struct dictionary left = take_set(result);
    if (kind == REMOVE)
        return put_all(expansion, result, &left, &right, err);
    if (kind == CROSS) {
        CLMATH_TRY(put_all(expansion, result, &left, NULL, err));
        CLMATH_TRY(put_all(expansion, result, &right, NULL, err));
    }
    return put_interactions(expansion, result, &left, &right, err);
}

static clmath_status sort_by_degree(const struct dictionary *set, struct terms *out,
                                    clmath_error *err) {
    CLMATH_TRY(ALLOCATE(out->items, set->count, err));
    for (uint32_t degree = 1; degree <= FORMULA_MAX_DEGREE; degree++)
        for (size_t i = 0; i < set->count; i++)
            if (term_in(set, i)->degree == degree)
                out->items[out->count++] = *term_in(set, i);
    return CLMATH_OK;
}

clmath_status terms_expand(const struct formula *formula, const size_t *named, const size_t *dot,
                           size_t dot_count, struct terms *out, clmath_error *err) {
    *out = (struct terms){ 0 };
    CLMATH_CLEANUP(expansion_clear) struct expansion expansion = { .atoms = &out->atoms };
    for (size_t i = 0; i < formula->step_count; i++) {
        const struct step *step = &formula->steps[i];
        switch (step->kind) {
        case PUSH_NOTHING:
            expansion.height++;
            break;
        case PUSH_VARIABLE:
            expansion.height++;
            CLMATH_TRY(put_atom(&expansion, named[step->variable - formula->mentions],
                                step->variable->is_factor, err));
            break;
        case PUSH_DOT:
            expansion.height++;
            for (size_t j = 0; j < dot_count; j++)
                CLMATH_TRY(put_atom(&expansion, dot[j], false, err));
            break;
        default:
            CLMATH_TRY(combine(&expansion, step->kind, err));
        }
    }
    return sort_by_degree(&expansion.sets[0], out, err);
}

void terms_clear(struct terms *terms) {
    free(terms->items);
    dictionary_clear(&terms->atoms);
}

static bool rest_lies_within(const struct term *term, size_t place, const struct term *other) {
    for (size_t i = 0, j = 0; i < term->degree; i++) {
        while (j < other->degree && other->atoms[j] < term->atoms[i])
            j++;
        if (i != place && (j == other->degree || other->atoms[j] != term->atoms[i]))
            return false;
    }
    return true;
}

bool terms_have_margin(const struct terms *terms, size_t term, size_t place) {
    for (size_t earlier = 0; earlier < term; earlier++)
        if (rest_lies_within(&terms->items[term], place, &terms->items[earlier]))
            return true;
    return terms->items[term].degree == 1;
}
