/* Each description lies in a zone with all that it points to, and a list shares one. */
#include "client/lib/description.h"

#include "client/common/check.h"
#include "client/lib/client.h"
#include "proto/array.h"
#include "proto/macros.h"
#include "proto/pack.h"

#include <math.h>
#include <string.h>

static const char *const placements[] = { [CLMATH_PLACEMENT_AUTO] = "auto",
                                          [CLMATH_PLACEMENT_DEVICE] = "device",
                                          [CLMATH_PLACEMENT_HOST] = "host" };

static const char *const responses[] = {
    [CLMATH_RESPONSE_REAL] = "real",
    [CLMATH_RESPONSE_POSITIVE] = "positive",
    [CLMATH_RESPONSE_PROPORTION] = "proportion",
    [CLMATH_RESPONSE_COUNT] = "count",
    [CLMATH_RESPONSE_SUCCESSES] = "successes",
    [CLMATH_RESPONSE_BINARY] = "binary",
    [CLMATH_RESPONSE_UNORDERED] = "unordered",
    [CLMATH_RESPONSE_ORDERED] = "ordered",
    [CLMATH_RESPONSE_POSITIVE_OR_ZERO] = "positive_or_zero",
    [CLMATH_RESPONSE_PROPORTION_OR_ZERO] = "proportion_or_zero",
    [CLMATH_RESPONSE_INTEGER] = "integer",
};

static const char *const links[] = {
    [CLMATH_LINK_IDENTITY] = "identity", [CLMATH_LINK_LOG] = "log",
    [CLMATH_LINK_LOGIT] = "logit",       [CLMATH_LINK_PROBIT] = "probit",
    [CLMATH_LINK_CLOGLOG] = "cloglog",   [CLMATH_LINK_SOFTMAX] = "softmax",
    [CLMATH_LINK_NONE] = "none",
};

static const char *const roles[] = {
    [CLMATH_ROLE_INTERCEPT] = "intercept", [CLMATH_ROLE_COEFFICIENTS] = "coefficients",
    [CLMATH_ROLE_GROUP] = "group",         [CLMATH_ROLE_CUTS] = "cuts",
    [CLMATH_ROLE_SCALE] = "scale",         [CLMATH_ROLE_PRECISION] = "precision",
    [CLMATH_ROLE_DEGREES] = "degrees",     [CLMATH_ROLE_PROBABILITY] = "probability",
    [CLMATH_ROLE_LOG_SCALE] = "log_scale", [CLMATH_ROLE_OTHER] = "other",
};

#define NAME(words, value) ((size_t)(value) < COUNT_OF(words) ? (words)[value] : NULL)

const char *clmath_placement_name(clmath_placement placement) {
    return NAME(placements, placement);
}

const char *clmath_response_name(clmath_response response) {
    return NAME(responses, response);
}

const char *clmath_link_name(clmath_link link) {
    return NAME(links, link);
}

const char *clmath_role_name(clmath_role role) {
    return NAME(roles, role);
}

clmath_status clmath_check_placement(clmath_placement placement, clmath_error *err) {
    if (!clmath_placement_name(placement))
        return clmath_fail(err, CLMATH_E_INVALID,
                           "the placement must be CLMATH_PLACEMENT_AUTO, _DEVICE or _HOST");
    return CLMATH_OK;
}

/* ---- Fields ---------------------------------------------------------------------------------- */

/* The place of a field's word in a table, or 0. */
static unsigned find_word(const msgpack_object *map, const char *key, const char *const *words,
                          unsigned count) {
    for (unsigned i = 1; i < count; i++)
        if (clmath_is_text(clmath_find_field(map, key), words[i]))
            return i;
    return 0;
}
#define WORD(map, key, words) find_word((map), (key), (words), COUNT_OF(words))

static int64_t integer_or(const msgpack_object *map, const char *key, int64_t otherwise) {
    int64_t value;
    return clmath_reply_integer(map, key, &value, NULL) == CLMATH_OK ? value : otherwise;
}

static double double_or(const msgpack_object *map, const char *key, double otherwise) {
    double value;
    return clmath_unpack_double(clmath_find_field(map, key), &value) ? value : otherwise;
}

static msgpack_object_array list_or_none(const msgpack_object *map, const char *key) {
    msgpack_object_array list = { 0 };
    clmath_reply_list(map, key, &list, NULL);
    return list;
}

/* Reading goes on past a fault, with zeros and NULLs, and the first fault is kept. */
struct reader {
    msgpack_zone *zone;
    clmath_error failure;
};

static clmath_error *first_error(struct reader *reader) {
    return reader->failure.code == CLMATH_OK ? &reader->failure : NULL;
}

static void require(struct reader *reader, bool is_valid, const char *key) {
    if (!is_valid)
        (void)clmath_reply_lacks(first_error(reader), key);
}

static int64_t read_integer(struct reader *reader, const msgpack_object *map, const char *key) {
    const int64_t value = integer_or(map, key, -1);
    require(reader, value >= 0, key);
    return MAX(value, 0);
}

static int32_t read_number(struct reader *reader, const msgpack_object *map, const char *key) {
    const int64_t number = read_integer(reader, map, key);
    require(reader, number <= INT32_MAX, key);
    return (int32_t)number;
}

static void *allocate(struct reader *reader, size_t bytes) {
    void *memory = msgpack_zone_malloc(reader->zone, bytes);
    if (memory)
        return memset(memory, 0, bytes);
    (void)out_of_memory(first_error(reader));
    return NULL;
}

static const char *copy_text(struct reader *reader, const msgpack_object *text, const char *key) {
    const bool is_text = text && text->type == MSGPACK_OBJECT_STR;
    require(reader, is_text, key);
    char *copy = is_text ? allocate(reader, text->via.str.size + (size_t)1) : NULL;
    return copy ? memcpy(copy, text->via.str.ptr, text->via.str.size) : NULL;
}

static const char *read_text(struct reader *reader, const msgpack_object *map, const char *key) {
    return copy_text(reader, clmath_find_field(map, key), key);
}

static const char *const *read_texts(struct reader *reader, const msgpack_object *map,
                                     const char *key, size_t *count) {
    const msgpack_object_array list = list_or_none(map, key);
    const char **texts = allocate(reader, list.size * sizeof *texts);
    for (uint32_t i = 0; texts && i < list.size; i++)
        texts[i] = copy_text(reader, &list.ptr[i], key);
    *count = list.size;
    return texts;
}

/* ---- Parts of models and programs ------------------------------------------------------------ */

/* Blocks that lie in a theta of length `dim`; or, for NO_THETA, that have no offsets. */
#define NO_THETA INT64_MAX
static const clmath_block *read_blocks(struct reader *reader, const msgpack_object *map,
                                       const char *key, int64_t dim, size_t *count) {
    msgpack_object_array list = { 0 };
    clmath_reply_list(map, key, &list, first_error(reader));
    clmath_block *blocks = allocate(reader, list.size * sizeof *blocks);
    for (uint32_t i = 0; blocks && i < list.size; i++) {
        const msgpack_object *block = &list.ptr[i];
        clmath_array type = { 0 };
        clmath_reply_shape(block, &type, first_error(reader));
        blocks[i] =
            (clmath_block){ .name = read_text(reader, block, "name"),
                            .offset = dim == NO_THETA ? 0 : read_integer(reader, block, "offset"),
                            .length = clmath_array_count(&type),
                            .rank = type.rank };
        memcpy(blocks[i].shape, type.shape, sizeof type.shape);
        require(reader, blocks[i].length <= dim - blocks[i].offset, key);
    }
    *count = list.size;
    return blocks;
}

static const clmath_block_info *const *
read_block_info(struct reader *reader, const msgpack_object *map, size_t predictor_count) {
    const msgpack_object_array list = list_or_none(map, "layout");
    clmath_block_info *blocks = allocate(reader, list.size * sizeof *blocks);
    const clmath_block_info **pointers = allocate(reader, list.size * sizeof(void *));
    for (uint32_t i = 0; blocks && pointers && i < list.size; i++) {
        const msgpack_object *block = &list.ptr[i];
        blocks[i] = (clmath_block_info){ .size = sizeof *blocks,
                                         .role = WORD(block, "role", roles),
                                         .by_class = clmath_reply_flag(block, "by_class"),
                                         .lower = double_or(block, "lower", -INFINITY),
                                         .upper = double_or(block, "upper", INFINITY),
                                         .predictor = integer_or(block, "predictor", -1),
                                         .term = integer_or(block, "term", -1) };
        require(reader, blocks[i].predictor < (int64_t)predictor_count, "predictor");
        pointers[i] = &blocks[i];
    }
    return pointers;
}

static const clmath_predictor *const *
read_predictors(struct reader *reader, const msgpack_object *map, const char *key, size_t *count) {
    const msgpack_object_array list = list_or_none(map, key);
    clmath_predictor *predictors = allocate(reader, list.size * sizeof *predictors);
    const clmath_predictor **pointers = allocate(reader, list.size * sizeof(void *));
    for (uint32_t i = 0; predictors && pointers && i < list.size; i++) {
        const msgpack_object *it = &list.ptr[i];
        predictors[i] = (clmath_predictor){ .size = sizeof *predictors,
                                            .link = WORD(it, "link", links),
                                            .name = read_text(reader, it, "name"),
                                            .role = WORD(it, "role", roles),
                                            .lower = double_or(it, "lower", -INFINITY),
                                            .upper = double_or(it, "upper", INFINITY) };
        pointers[i] = &predictors[i];
    }
    *count = list.size;
    return pointers;
}

/* ---- Descriptions ---------------------------------------------------------------------------- */

struct description {
    union { /* first, so that the caller's pointer leads back here */
        struct description *next;
        clmath_family_info family;
        clmath_matrix_info matrix;
        clmath_model_info model;
        clmath_program_info program;
        clmath_user_info user;
    };
    msgpack_zone *zone;
};

typedef void read_function(struct reader *reader, const msgpack_object *map,
                           struct description *it);

static void read_family(struct reader *reader, const msgpack_object *map, struct description *it) {
    clmath_family_info *family = &it->family;
    family->name = read_text(reader, map, "name");
    family->response = WORD(map, "response", responses);
    family->data = read_texts(reader, map, "further_data", &family->data_count);
    family->predictors = read_predictors(reader, map, "predictors", &family->predictor_count);
    family->optional_data = read_texts(reader, map, "optional_data", &family->optional_data_count);
    family->parameters = read_predictors(reader, map, "parameters", &family->parameter_count);
}

static void read_matrix(struct reader *reader, const msgpack_object *map, struct description *it) {
    clmath_matrix_info *matrix = &it->matrix;
    matrix->name = read_text(reader, map, "name");
    require(reader, clmath_unpack_array_type(map, "", &matrix->type, NULL) == CLMATH_OK, "shape");
    matrix->shared = clmath_reply_flag(map, "shared");
    matrix->temporary = clmath_reply_flag(map, "temporary");
    matrix->bytes = read_integer(reader, map, "bytes");
    matrix->entries = integer_or(map, "entries", -1);
    matrix->programs = read_integer(reader, map, "programs");
    matrix->models = read_integer(reader, map, "models");
}

static void read_model(struct reader *reader, const msgpack_object *map, struct description *it) {
    clmath_model_info *model = &it->model;
    model->number = read_number(reader, map, "model");
    model->digest = read_text(reader, map, "digest");
    model->owner = read_text(reader, map, "owner");
    model->placement = WORD(map, "placement", placements);
    require(reader, model->placement != CLMATH_PLACEMENT_AUTO, "placement");
    model->shared = clmath_reply_flag(map, "shared");
    model->bytes = integer_or(map, "bytes", 0);
    model->classes = integer_or(map, "classes", 0);
    model->response = WORD(map, "response", responses);
    model->family = read_text(reader, map, "family");
    model->rows = read_integer(reader, map, "rows");
    model->columns = read_integer(reader, map, "columns");
    model->dim = read_integer(reader, map, "dim");
    model->predictors = read_predictors(reader, map, "predictors", &model->predictor_count);
    model->layout = read_blocks(reader, map, "layout", model->dim, &model->block_count);
    model->block_info = read_block_info(reader, map, model->predictor_count);
    model->note = clmath_find_field(map, "note") ? read_text(reader, map, "note") : NULL;
    model->names = read_texts(reader, map, "names", &model->name_count);
}

static void read_program(struct reader *reader, const msgpack_object *map, struct description *it) {
    clmath_program_info *program = &it->program;
    program->number = read_number(reader, map, "program");
    program->digest = read_text(reader, map, "digest");
    program->owner = read_text(reader, map, "owner");
    program->shared = clmath_reply_flag(map, "shared");
    program->bytes = integer_or(map, "bytes", 0);
    program->dim = read_integer(reader, map, "dim");
    program->layout = read_blocks(reader, map, "layout", program->dim, &program->block_count);
    program->outputs = read_blocks(reader, map, "outputs", NO_THETA, &program->output_count);
    program->density = clmath_find_field(map, "density") ? read_text(reader, map, "density") : NULL;
    program->names = read_texts(reader, map, "names", &program->name_count);
}

static void read_user(struct reader *reader, const msgpack_object *map, struct description *it) {
    clmath_user_info *user = &it->user;
    user->name = read_text(reader, map, "name");
    user->uid = read_integer(reader, map, "uid");
    user->clients = read_integer(reader, map, "clients");
    user->matrices = read_integer(reader, map, "matrices");
    user->models = read_integer(reader, map, "models");
    user->programs = read_integer(reader, map, "programs");
    user->memory_used = read_integer(reader, map, "memory_used");
    user->host_memory_used = read_integer(reader, map, "host_memory_used");
    user->quota = integer_or(map, "quota", -1);
}

/* ---- Lists of them --------------------------------------------------------------------------- */

static void free_list(void *first) {
    if (first)
        msgpack_zone_free(((struct description *)first)->zone);
}

/* `out` points to a pointer to the struct that `read` fills. */
static clmath_status read_list(const msgpack_object *maps, size_t count, read_function *read,
                               void *out, clmath_error *err) {
    struct description *list = NULL;
    if (count > 0) {
        struct reader reader = { msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE) };
        CLMATH_TRY(ALLOCATED(reader.zone, err));
        list = allocate(&reader, count * sizeof *list);
        for (size_t i = 0; list && i < count; i++) {
            list[i].next = i + 1 < count ? &list[i + 1] : NULL;
            list[i].zone = reader.zone;
            read(&reader, &maps[i], &list[i]);
        }
        if (reader.failure.code != CLMATH_OK) {
            msgpack_zone_free(reader.zone);
            return clmath_fail(err, reader.failure.code, "%s", reader.failure.message);
        }
    }
    memcpy(out, &list, sizeof(void *));
    return CLMATH_OK;
}

static clmath_status ask_for_list(clmath_client *client, const char *method, const char *key,
                                  read_function *read, void *out, clmath_error *err) {
    const msgpack_object *reply;
    msgpack_object_array list;
    CLMATH_TRY(clmath_client_ask(client, method, &reply, err));
    CLMATH_TRY(clmath_reply_list(reply, key, &list, err));
    return read_list(list.ptr, list.size, read, out, err);
}

clmath_status clmath_model_info_new(const msgpack_object *map, clmath_model_info **out,
                                    clmath_error *err) {
    return read_list(map, 1, read_model, out, err);
}

clmath_status clmath_program_info_new(const msgpack_object *map, clmath_program_info **out,
                                      clmath_error *err) {
    return read_list(map, 1, read_program, out, err);
}

clmath_status clmath_family_list(clmath_client *client, clmath_family_info **out,
                                 clmath_error *err) {
    return ask_for_list(client, "glm.families", "families", read_family, out, err);
}

clmath_status clmath_family_describe(clmath_client *client, const char *name,
                                     const char *definition, clmath_family_info **out,
                                     clmath_error *err) {
    const msgpack_object *reply;
    msgpack_object_array list;
    clmath_message_family(clmath_client_compose(client, "glm.families"), name, definition);
    CLMATH_TRY(clmath_client_call(client, &reply, err));
    CLMATH_TRY(clmath_reply_list(reply, "families", &list, err));
    if (list.size != 1)
        return clmath_reply_lacks(err, "families");
    return read_list(list.ptr, 1, read_family, out, err);
}

clmath_status clmath_matrix_list(clmath_client *client, clmath_matrix_info **out,
                                 clmath_error *err) {
    return ask_for_list(client, "matrix.list", "matrices", read_matrix, out, err);
}

/* The reply lists uploads only if there are any. */
clmath_status clmath_upload_list(clmath_client *client, clmath_matrix_info **out,
                                 clmath_error *err) {
    const msgpack_object *reply;
    CLMATH_TRY(clmath_client_ask(client, "matrix.list", &reply, err));
    const msgpack_object_array list = list_or_none(reply, "uploads");
    return read_list(list.ptr, list.size, read_matrix, out, err);
}

clmath_status clmath_glm_list(clmath_client *client, clmath_model_info **out, clmath_error *err) {
    return ask_for_list(client, "glm.list", "models", read_model, out, err);
}

clmath_status clmath_program_list(clmath_client *client, clmath_program_info **out,
                                  clmath_error *err) {
    return ask_for_list(client, "program.list", "programs", read_program, out, err);
}

clmath_status clmath_user_list(clmath_client *client, clmath_user_info **out, clmath_error *err) {
    return ask_for_list(client, "user.list", "users", read_user, out, err);
}

void clmath_family_list_free(clmath_family_info *first) {
    free_list(first);
}

void clmath_matrix_list_free(clmath_matrix_info *first) {
    free_list(first);
}

void clmath_glm_list_free(clmath_model_info *first) {
    free_list(first);
}

void clmath_program_list_free(clmath_program_info *first) {
    free_list(first);
}

void clmath_user_list_free(clmath_user_info *first) {
    free_list(first);
}
