#include "tests/client/impostor.h"

#include "proto/address.h"
#include "proto/pack.h"
#include "proto/wire.h"

#include <err.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

static int write_now(void *fd, const char *data, size_t size) {
    return send(*(int *)fd, data, size, MSG_NOSIGNAL) < 0;
}

/* Each connection has a process of its own, which ends here. */
static _Noreturn void serve(int fd, int connection, impostor_script *script) {
    msgpack_unpacker *input = msgpack_unpacker_new(MSGPACK_UNPACKER_INIT_BUFFER_SIZE);
    msgpack_packer *packer = msgpack_packer_new(&fd, write_now);
    msgpack_unpacked request = { 0 };
    for (;;) {
        while (msgpack_unpacker_next(input, &request) == MSGPACK_UNPACK_SUCCESS) {
            const msgpack_object *items = request.data.via.array.ptr;
            const struct exchange exchange = {
                fd,    connection, (uint32_t)items[1].via.u64, &items[2], items[3].via.array.ptr,
                packer
            };
            if (!script(&exchange))
                _exit(0);
        }
        msgpack_unpacker_reserve_buffer(input, BUFSIZ);
        const ssize_t size = read(fd, msgpack_unpacker_buffer(input), BUFSIZ);
        if (size <= 0)
            _exit(0);
        msgpack_unpacker_buffer_consumed(input, (size_t)size);
    }
}

static _Noreturn void accept_all(int listener, impostor_script *script) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int connection = 0;; connection++) {
        const int fd = accept(listener, NULL, NULL);
        if (fd < 0)
            _exit(1);
        if (fork() == 0)
            serve(fd, connection, script);
        close(fd);
    }
}

void impostor_start(struct daemon *impostor, impostor_script *script) {
    struct sockaddr_un address;
    place_make(&impostor->place);
    clmath_socket_address(impostor->place.socket, &address, NULL);
    const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener, 8) < 0 || (impostor->pid = fork()) < 0)
        err(1, "cannot serve %s", impostor->place.socket);
    if (impostor->pid == 0)
        accept_all(listener, script);
    close(listener);
}

void impostor_begin_result(const struct exchange *exchange) {
    msgpack_pack_array(exchange->reply, 4);
    msgpack_pack_int(exchange->reply, CLMATH_REPLY);
    msgpack_pack_uint32(exchange->reply, exchange->id);
    msgpack_pack_nil(exchange->reply);
}

bool impostor_answer_basics(const struct exchange *exchange, const char *digest) {
    msgpack_packer *reply = exchange->reply;
    if (clmath_is_text(exchange->method, "hello")) {
        impostor_begin_result(exchange);
        msgpack_pack_map(reply, 1);
        clmath_pack_integer_field(reply, "protocol", CLMATH_PROTOCOL);
        return true;
    }
    if (!clmath_is_text(exchange->method, "glm.bind"))
        return false;
    impostor_begin_result(exchange);
    msgpack_pack_map(reply, 9);
    clmath_pack_integer_field(reply, "model", 7);
    clmath_pack_text_field(reply, "digest", digest);
    clmath_pack_text_field(reply, "owner", "nobody");
    clmath_pack_text_field(reply, "placement", "host");
    clmath_pack_text_field(reply, "family", "bernoulli_logit");
    clmath_pack_integer_field(reply, "rows", 1);
    clmath_pack_integer_field(reply, "columns", 1);
    clmath_pack_integer_field(reply, "dim", 1);
    clmath_pack_text(reply, "layout");
    msgpack_pack_array(reply, 0);
    return true;
}
