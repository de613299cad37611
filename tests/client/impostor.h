/* A stand-in for the daemon, for the replies that the real one never gives. */
#pragma once

#include "tests/client/daemon.h"

#include <msgpack.h>

struct exchange {
    int fd;
    int connection; /* from 0, in the order of their arrival */
    uint32_t id;
    const msgpack_object *method, *arguments;
    msgpack_packer *reply;
};

/* Returns false to hang up once the reply has been written. */
typedef bool impostor_script(const struct exchange *exchange);

/* Stop it with daemon_stop. */
void impostor_start(struct daemon *impostor, impostor_script *script);

/* Packs all of a reply but its result. */
void impostor_begin_result(const struct exchange *exchange);

/* Answers hello, and glm.bind with a model of one parameter. False for any other method. */
bool impostor_answer_basics(const struct exchange *exchange, const char *digest);
