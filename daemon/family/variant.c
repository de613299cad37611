#include "daemon/family/variant.h"

#include "daemon/family/derivative.h"
#include "daemon/family/statements.h"

/* ---- A family of the table ------------------------------------------------------------------- */

static clmath_status add_optional_data(struct maker *it, node_id *nodes, clmath_error *err) {
    const struct family *base = it->variant->base;
    for (int i = 0; i < OPTIONAL_DATA; i++) {
        if (!(it->variant->optional >> i & 1))
            continue;
        if (base->optional >> i & 1) {
            struct data_column column = optional_data[i];
            if (i == KNOWN_SE && it->variant->with_sigma)
                column.rule = &from_zero;
            CLMATH_TRY(maker_add_data(it, column, &nodes[i], err));
            continue;
        }
        char others[200] = "";
        for (const struct family *family = families; family->name; family++)
            if (family->optional >> i & 1)
                list_append(others, sizeof others, family->name);
        return clmath_fail(err, CLMATH_E_INVALID, "the family %s takes no %s; those that do are %s",
                           base->name, optional_data[i].name, others);
    }
    return CLMATH_OK;
}

/* Known standard errors take the place of the scale, or add to it. */
static clmath_status add_own_parameter(struct maker *it, struct parameter own, node_id se,
                                       node_id *out, clmath_error *err) {
    const struct variant *variant = it->variant;
    const bool has_se = own.role == ROLE_SCALE && variant->optional & 1 << KNOWN_SE;
    *out = se;
    if (!has_se || variant->with_sigma)
        CLMATH_TRY(maker_add_parameter(it, own, out, err));
    if (has_se && *out != se)
        *out = APPLY(it->graph, "hypot", se, *out);
    return CLMATH_OK;
}

static clmath_status follow_base(struct maker *it, clmath_error *err) {
    const struct family *base = it->variant->base;
    const bool is_bounded = it->variant->optional & BOUNDS;
    node_id args[MAX_ROW_VALUES] = { it->y }, *next = args + 1;
    node_id optional[OPTIONAL_DATA] = { [LOWER_BOUND] = row_graph_number(it->graph, -INFINITY),
                                        [UPPER_BOUND] = row_graph_number(it->graph, INFINITY) };
    for (int i = 0; i < base->data_count; i++)
        CLMATH_TRY(maker_add_data(it, base->data[i], next++, err));
    CLMATH_TRY(add_optional_data(it, optional, err));
    for (int i = CENSORING; is_bounded && i <= UPPER_BOUND; i++)
        *next++ = optional[i];
    *next++ = it->eta[0];
    for (int i = 0; i < base->parameter_count; i++)
        CLMATH_TRY(add_own_parameter(it, base->parameters[i], optional[KNOWN_SE], next++, err));

    it->family->is_bounded = is_bounded;
    it->family->refuses_overflow = base->refuses_overflow && !is_bounded;
    if (base->is_centred)
        it->evaluator->hosts_constant = it->family->constant_term = base->constant_term;
    char name[64];
    snprintf(name, sizeof name, "%s%s", base->name, is_bounded ? "_bounded" : "");
    return evaluate_call(it->evaluator, name, args, (int)(next - args), &it->outputs.lp, err);
}

/* ---- The whole ------------------------------------------------------------------------------- */

static clmath_status check_predictors(const struct maker *it, clmath_error *err) {
    const struct family *family = it->family;
    char known[200] = "";
    for (int i = 0; i < family->parameter_count; i++)
        list_append(known, sizeof known, family->parameters[i].name);
    for (int p = 1; p < family->predictor_count; p++)
        if (!family->predictors[p].name)
            return clmath_fail(err, CLMATH_E_INVALID,
                               "the family %s has no parameter '%s' to give a predictor; %s%s",
                               family->name, it->variant->predictors[p - 1].text,
                               known[0] ? "it has " : "none is left", known);
    return CLMATH_OK;
}

/* The skeleton adds these to their predictors. */
static clmath_status add_offsets(struct maker *it, clmath_error *err) {
    for (int p = 1; it->variant->has_offsets && p < it->family->predictor_count; p++) {
        struct block_name *name = &it->made->declared[it->made->declared_count++].name;
        snprintf(name->text, sizeof name->text, "offset of %s", it->family->predictors[p].name);
        CLMATH_TRY(maker_add_data(it, (struct data_column){ name->text, &any_finite },
                                  &(node_id){ 0 }, err));
        it->family->offset_count++;
    }
    return CLMATH_OK;
}

static clmath_status find_outputs(struct maker *it, clmath_error *err) {
    struct row_outputs *out = &it->outputs;
    const struct response *response = it->family->response;
    for (int p = 0; p < it->family->predictor_count; p++)
        CLMATH_TRY(differentiate(it->evaluator, out->lp, it->eta[p], &out->d_eta[p], err));
    for (int i = 0; i < it->family->parameter_count; i++)
        CLMATH_TRY(
            differentiate(it->evaluator, out->lp, it->parameters[i], &out->d_parameter[i], err));
    if (it->variant->wants_d_y && !response->rule->is_whole)
        CLMATH_TRY(differentiate(it->evaluator, out->lp, it->y, &out->d_y, err));
    return CLMATH_OK;
}

static void take_digest(const struct variant *variant, struct written *written) {
    const char *text = variant->text ? variant->text : "";
    const int facts[] = { (int)variant->optional, variant->with_sigma, variant->has_offsets };
    digest_add(&written->digest, text, strlen(text));
    digest_add(&written->digest, facts, sizeof facts);
    for (int p = 0; p < variant->predictor_count; p++)
        digest_add(&written->digest, variant->predictors[p].text,
                   strlen(variant->predictors[p].text));
}

static clmath_status make(const struct variant *variant, struct made *made, clmath_error *err) {
    CLMATH_CLEANUP(evaluator_freep) struct evaluator *evaluator = NULL;
    CLMATH_TRY(evaluator_new(&evaluator, err));
    struct maker it = { variant, made, &made->family, evaluator, &evaluator->graph };
    evaluator->y = it.y = maker_add_input(&it, NODE_DATA, 0, made->response.rule);
    it.eta[0] = maker_add_input(&it, NODE_ETA, 0, NULL);
    CLMATH_TRY(variant->base ? follow_base(&it, err) : follow_definition(&it, err));
    CLMATH_TRY(check_predictors(&it, err));
    CLMATH_TRY(add_offsets(&it, err));
    CLMATH_TRY(find_outputs(&it, err));
    take_digest(variant, &made->written);
    return write_source(it.graph, &it.outputs, it.family, &made->written, err);
}

clmath_status variant_make(const struct variant *variant, const struct family **out,
                           clmath_error *err) {
    const struct family *base = variant->base;
    if (base && base->response->classes != NO_CLASSES && variant->predictor_count > 0)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "the family %s has no parameter to give a predictor", base->name);
    struct made *made;
    CLMATH_TRY(ALLOCATE(made, 1, err));
    made->written = (struct written){ .references = 1, .is_users = !base };
    made->response = base ? *base->response : (struct response){ "real", &any_finite };
    made->response.derive = NULL; /* the graph has it */
    made->predictors[0] = base ? base->predictors[0] : (struct predictor){ "eta", "none" };
    made->family = (struct family){ base ? base->name : "definition",
                                    &made->response,
                                    made->predictors,
                                    made->parameters,
                                    made->data,
                                    .predictor_count = 1 + variant->predictor_count,
                                    .written = &made->written };
    const clmath_status status = make(variant, made, err);
    if (status == CLMATH_OK)
        *out = &made->family;
    else
        family_unref(&made->family);
    if (status != CLMATH_OK && !base && err)
        clmath_describe(err, status, "in the definition: %s", err->message);
    return status;
}
