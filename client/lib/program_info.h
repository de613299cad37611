/* What the daemon says about its programs. */
#pragma once

#include <clmath/dense.h>
#include <msgpack.h>

/* From a reply to program.bind, or an entry of program.list. Release *out with
 * clmath_program_list_free. */
clmath_status clmath_program_info_new(const msgpack_object *map, clmath_program_info **out,
                                      clmath_error *err);
