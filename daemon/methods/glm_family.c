#include "daemon/methods/glm_family.h"

#include "daemon/methods/methods.h"
#include "daemon/text.h"
#include "proto/excerpt.h"

bool is_general_argument(const char *name) {
    static const char *const names[] = { "family",  "y",          "x",          "sparse", "factors",
                                         "order",   "predictors", "weights",    "offset", "groups",
                                         "alpha",   "beta",       "cuts",       "propto", "want",
                                         "classes", "intercept",  "with_sigma", "name",   "note",
                                         "replace", "share",      "placement",  "model",  NULL };
    return text_is_among(name, names);
}

/* The others are variables of a fit. */
static bool is_taken(const char *name) {
    return is_general_argument(name) ||
           text_is_among(name, (const char *[]){ "u", "sd", "lp", NULL });
}

/* ---- Requests -------------------------------------------------------------------------------- */

static clmath_status read_definition(const msgpack_object *map, struct variant *out,
                                     clmath_error *err) {
    static const struct argument fields[] = { { "definition", ARG_LONG_TEXT, REQUIRED }, { 0 } };
    CLMATH_TRY(arguments_check(fields, map, "family", err));
    const msgpack_object_str *text = &argument(map, "definition")->via.str;
    if (text->size > CLMATH_MAX_DEFINITION_BYTES)
        return clmath_fail(err, CLMATH_E_LIMIT, "the definition has %u bytes, and the limit is %d",
                           text->size, CLMATH_MAX_DEFINITION_BYTES);
    const size_t valid = text_valid_prefix(text->ptr, text->size);
    if (valid < text->size)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "the definition must be UTF-8 without a NUL, but is not at byte %zu",
                           valid + 1);
    out->text = text->size ? strndup(text->ptr, text->size) : strdup("");
    return ALLOCATED(out->text, err);
}

static clmath_status read_predictor(const msgpack_object *map, struct variant *out,
                                    clmath_error *err) {
    static const struct argument fields[] = { { "name", ARG_TEXT, REQUIRED },
                                              { "order", ARG_OPERAND, OPTIONAL },
                                              { "intercept", ARG_FLAG, OPTIONAL },
                                              { "offset", ARG_OPERAND, OPTIONAL },
                                              { 0 } };
    CLMATH_TRY(arguments_check(fields, map, "a predictor", err));
    const struct text name = argument_text(map, "name");
    if (strlen(name.text) >= sizeof(struct family_name))
        return clmath_fail(err, CLMATH_E_INVALID, "no family has a parameter '%.64s'", name.text);
    if (variant_predictor(out, name.text))
        return clmath_fail(err, CLMATH_E_INVALID, "%s has two predictors", name.text);
    memcpy(&out->predictors[out->predictor_count++], name.text, sizeof(struct family_name));
    out->has_offsets |= !!argument(map, "offset");
    return CLMATH_OK;
}

clmath_status family_choice_read(struct family_choice *choice, struct call *call,
                                 clmath_error *err) {
    struct variant *variant = &choice->variant;
    const msgpack_object *map = call->arguments, *family = argument(map, "family");
    const msgpack_object *predictors = argument(map, "predictors");
    variant->is_taken = is_taken;
    if (family->type == MSGPACK_OBJECT_MAP)
        CLMATH_TRY(read_definition(family, variant, err));
    else
        CLMATH_TRY(family_find(argument_text(map, "family").text, &variant->base, err));
    if (predictors && predictors->via.array.size >= MOST_PREDICTORS)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "there are %u predictors beside eta, and the limit is %d",
                           predictors->via.array.size, MOST_PREDICTORS - 1);
    for (uint32_t p = 0; predictors && p < predictors->via.array.size; p++)
        CLMATH_TRY(read_predictor(&predictors->via.array.ptr[p], variant, err));
    for (int i = 0; variant->base && i < OPTIONAL_DATA; i++)
        variant->optional |= (unsigned)!!argument(map, optional_data[i].name) << i;
    const bool has_se = variant->optional & 1 << KNOWN_SE;
    if (!has_se && argument_flag(map, "with_sigma", false))
        return clmath_fail(err, CLMATH_E_INVALID, "with_sigma goes with a family's se");
    variant->with_sigma = has_se && (argument_flag(map, "with_sigma", argument(map, "sigma")) ||
                                     variant_predictor(variant, "sigma"));
    choice->family = variant_is_plain(variant) ? variant->base : NULL;
    call->task.job.is_brief = true;
    return CLMATH_OK;
}

clmath_status family_choice_write(struct family_choice *choice, clmath_error *err) {
    return variant_make(&choice->variant, &choice->family, err);
}

void family_choice_clear(struct family_choice *choice) {
    free(choice->variant.text);
    family_unref(choice->family);
}

/* ---- Replies --------------------------------------------------------------------------------- */

void pack_role_and_bounds(msgpack_packer *packer, enum role role, const struct rule *rule) {
    clmath_pack_text_field(packer, "role", role_name(role));
    clmath_pack_double_field(packer, "lower", rule->lower);
    clmath_pack_double_field(packer, "upper", rule->upper);
}

static void pack_predictor(msgpack_packer *packer, const struct predictor *it) {
    msgpack_pack_map(packer, it->of.rule ? 5 : 2);
    clmath_pack_text_field(packer, "name", it->name);
    clmath_pack_text_field(packer, "link", it->link);
    if (it->of.rule)
        pack_role_and_bounds(packer, it->of.role, it->of.rule);
}

void pack_family_facts(msgpack_packer *packer, const struct family *family) {
    clmath_pack_text_field(packer, "response", family->response->kind);
    pack_list_field(packer, "predictors", (size_t)family->predictor_count);
    for (int p = 0; p < family->predictor_count; p++)
        pack_predictor(packer, &family->predictors[p]);
}

static void pack_family(msgpack_packer *packer, const struct family *family) {
    msgpack_pack_map(packer, 6);
    clmath_pack_text_field(packer, "name", family->name);
    pack_family_facts(packer, family);
    pack_list_field(packer, "further_data", (size_t)family->data_count);
    for (int i = 0; i < family->data_count; i++)
        clmath_pack_text(packer, family->data[i].name);
    pack_list_field(packer, "optional_data", (size_t)__builtin_popcount(family->optional));
    for (int i = 0; i < OPTIONAL_DATA; i++)
        if (family->optional >> i & 1)
            clmath_pack_text(packer, optional_data[i].name);
    pack_list_field(packer, "parameters", (size_t)family->parameter_count);
    for (const struct parameter *own = family->parameters;
         own && own < family->parameters + family->parameter_count; own++)
        pack_predictor(packer, &(struct predictor){ own->name, rule_link(own->rule), *own });
}

/* ---- glm.families ---------------------------------------------------------------------------- */

struct inquiry {
    struct call call;
    struct family_choice choice;
};

static clmath_status read_inquiry(void *state, struct worker *worker, clmath_error *err) {
    struct inquiry *it = state;
    return argument(it->call.arguments, "family") ? family_choice_read(&it->choice, &it->call, err)
                                                  : CLMATH_OK;
}

static bool has_no_definition(const void *state) {
    return !((const struct inquiry *)state)->choice.variant.text;
}

static clmath_status check_definition(void *state, struct worker *worker, clmath_error *err) {
    return family_choice_write(&((struct inquiry *)state)->choice, err);
}

static clmath_status list_families(void *state, struct worker *worker, clmath_error *err) {
    const struct inquiry *it = state;
    const struct family *only =
        it->choice.variant.text ? it->choice.family : it->choice.variant.base;
    size_t count = 1;
    while (!only && families[count].name)
        count++;
    msgpack_pack_map(it->call.result, 1);
    pack_list_field(it->call.result, "families", count);
    for (size_t i = 0; i < count; i++)
        pack_family(it->call.result, only ? only : &families[i]);
    return CLMATH_OK;
}

static void clear_inquiry(void *state) {
    family_choice_clear(&((struct inquiry *)state)->choice);
}

const struct handler handle_glm_families = {
    STEPS({ ON_LOOP, read_inquiry }, { ON_BULK, check_definition, .unless = has_no_definition },
          { ON_LOOP, list_families }),
    sizeof(struct inquiry), clear_inquiry
};
