/* An OpenCL driver for tests. It poses as devices of its own, lets PoCL do their work, refuses what
 * they could not do, and fails on demand. tests/support/driver.py sets it up and describes it.
 *
 * Platforms and devices are ours. All other objects are PoCL's, with our table of calls put in the
 * place of its own, which only the loader reads. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum kind { CONTEXTS, QUEUES, BUFFERS, PROGRAMS, KERNELS, EVENTS, KINDS };

/* A file that the test maps too, so it can steer a running daemon and examine one that has gone. */
struct panel {
    int64_t threads, item_sizes[3], kernel_threads, local_memory, max_buffer, memory;
    uint64_t poison;
    int64_t finds_races;

    _Atomic int64_t countdown; /* to the call that fails */
    _Atomic int64_t keeps_failing, corrupts_reads, first_stale_word, stale_words;
    _Atomic int64_t held_program; /* the build of this one from sources waits, unless it is 0 */

    _Atomic int64_t calls, failures, refusals, hung_calls, races;
    _Atomic int64_t crossings; /* where a queue follows an event of another's */
    _Atomic int64_t source_programs, binary_programs, buffer_bytes;
    _Atomic int64_t live[KINDS];

    char devices[32], platform_name[64], driver_version[32], limited_kernel[32], wrapped[256];
    char call_to_fail[64], failed_call[64], opened[16];
};

extern struct panel *panel;
extern cl_icd_dispatch dispatch;

void panel_open(void);

/* Counts a call, and says whether it is to fail. */
bool call_fails(const char *name);

/* The same for a call on a queue or an event, which may also hang. */
bool command_fails(const char *name);

/* For a new object, which may have an old one's address. */
void races_forget(const void *object, enum kind kind);
/* A queue or an event comes before another, or before all that the host does next if that is NULL.
 */
void races_order(const void *earlier, const void *later);
void races_transfer(cl_command_queue queue, cl_mem buffer, bool writes);
void races_argument(cl_kernel kernel, cl_uint index, cl_mem buffer, bool may_write);
void races_launch(cl_command_queue queue, cl_kernel kernel);

/* The first gives the copy to show in place of a mapping, and the second that mapping again. */
void *stale_map(cl_command_queue queue, void *real, size_t bytes);
void *stale_unmap(void *mapped);
void stale_follow(cl_command_queue queue);

struct _cl_device_id {
    const cl_icd_dispatch *dispatch;
    cl_platform_id platform;
    cl_device_type type;
    bool has_doubles;
    char name[8];
};

/* Where the answer to a query goes. */
struct query {
    size_t capacity;
    void *value;
    size_t *size;
};

cl_int answer(struct query query, const void *value, size_t size);
cl_int answer_text(struct query query, const char *text);
#define ANSWER(query, type, value) answer(query, &(type){ value }, sizeof(type))

/* Enters the calls that PoCL carries out in the table. */
void add_wrapped_calls(void);
