#include "client/ctl/json_fields.h"

void json_shape_field(yajl_gen json, const int64_t *shape, int rank) {
    json_text(json, "shape");
    yajl_gen_array_open(json);
    for (int i = 0; i < rank; i++)
        yajl_gen_integer(json, shape[i]);
    yajl_gen_array_close(json);
}

void json_blocks_field(yajl_gen json, const char *key, const clmath_block *blocks, size_t count,
                       bool with_offsets) {
    json_text(json, key);
    yajl_gen_array_open(json);
    for (size_t i = 0; i < count; i++) {
        yajl_gen_map_open(json);
        json_text_field(json, "name", blocks[i].name);
        if (with_offsets)
            json_number_field(json, "offset", (double)blocks[i].offset);
        json_shape_field(json, blocks[i].shape, blocks[i].rank);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}
