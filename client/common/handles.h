/* The functions for CLMATH_CLEANUP of what the public calls give. */
#pragma once

#include "proto/memory.h"

#include <clmath/dense.h>

DEFINE_CLEANUP(clmath_download, clmath_download_free)
DEFINE_CLEANUP(clmath_family_info, clmath_family_list_free)
DEFINE_CLEANUP(clmath_matrix_info, clmath_matrix_list_free)
DEFINE_CLEANUP(clmath_model, clmath_glm_unbind)
DEFINE_CLEANUP(clmath_model_info, clmath_glm_list_free)
DEFINE_CLEANUP(clmath_program, clmath_program_unbind)
DEFINE_CLEANUP(clmath_program_info, clmath_program_list_free)
DEFINE_CLEANUP(clmath_result, clmath_result_free)
DEFINE_CLEANUP(clmath_sparse, clmath_sparse_free)
DEFINE_CLEANUP(clmath_upload, clmath_upload_free)
