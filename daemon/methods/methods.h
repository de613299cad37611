/* The handlers, which the table in dispatch.c names. */
#pragma once

#include "daemon/methods/call.h"

extern const struct handler handle_hello, handle_stats, handle_user_list;
extern const struct handler handle_matrix_get, handle_matrix_list, handle_matrix_evict;
extern const struct handler handle_matrix_put, handle_matrix_begin, handle_matrix_append,
    handle_matrix_commit, handle_matrix_abort, handle_matrix_compress;
extern const struct handler handle_glm_eval, handle_glm_grad, handle_glm_rows, handle_glm_moments;
extern const struct handler handle_glm_window, handle_glm_window_grad;
extern const struct handler handle_glm_bind, handle_glm_unbind, handle_glm_list, handle_glm_evict,
    handle_glm_families;
extern const struct handler handle_run, handle_program_call;
extern const struct handler handle_program_bind, handle_program_unbind, handle_program_list,
    handle_program_evict;
extern const struct handler handle_stack_multiply, handle_stack_plan, handle_stack_window;

/* For a client that leaves: end its unfinished uploads. */
void uploads_abandon(struct client *client);
