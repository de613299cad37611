/* Matrices lie on the device in panels of a few rows: see daemon/store/panels.h. This file is
 * compiled as C and as OpenCL C. */

#ifndef __OPENCL_VERSION__
#pragma once
#endif

#define PANEL_ROWS 8

/* The types that a column may be stored in, widest first. */
enum storage { AS_F64, AS_F32, AS_I32, AS_I16, AS_U16, AS_I8, AS_U8, STORAGE_TYPES };

#define STORAGE_BYTES(type) (0x1122448 >> 4 * (type)&15) /* a digit for each */

/* A panel has a run of columns for each type, in that order and without gaps. A column's place
 * counts through them all. */
struct panel_form {
    int first[STORAGE_TYPES + 1]; /* the place at which each run starts; last, the columns */
    int offset[STORAGE_TYPES];    /* the byte at which it starts */
    int bytes;                    /* a multiple of 16, unless all columns are of one byte */
};
