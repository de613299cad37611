/* Real daemons, each with its socket in a private folder. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct place {
    char folder[32], socket[64];
};

#define PLACE_PREFIX "/tmp/clmath-test-"

void place_make(struct place *place);
void place_remove(const struct place *place);

struct daemon {
    struct place place;
    pid_t pid;
};

extern const char *daemon_program;
extern const char *daemon_placement, *daemon_spin; /* the options of those that start from now on */

/* Returns once it listens. It dies with the process that started it. */
void daemon_start(struct daemon *daemon);

/* Kills it and leaves its place, where daemon_revive starts another. */
void daemon_crash(struct daemon *daemon);
void daemon_revive(struct daemon *daemon);

/* Whether it exited with status 0. */
bool daemon_stop(struct daemon *daemon, int signal);

/* Returns once it has stopped running. */
void daemon_pause(const struct daemon *daemon);
void daemon_resume(const struct daemon *daemon);
