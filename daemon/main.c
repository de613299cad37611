#include "daemon/log.h"
#include "daemon/options.h"
#include "daemon/server/server.h"
#include "proto/address.h"

#include <locale.h>

enum { EXIT_USAGE = 2 };

static clmath_status serve(const struct options *options, clmath_error *err) {
    const char *path = clmath_chosen_socket(options->socket);
    struct sockaddr_un address;
    CLMATH_TRY(path ? clmath_socket_address(path, &address, err)
                    : clmath_user_socket(true, &address, err));
    struct device *device;
    CLMATH_TRY(device_open(&options->device, &device, err));

    struct service service;
    clmath_status status =
        service_start(&service, uv_default_loop(), device, options->skeleton, err);
    if (status == CLMATH_OK)
        status = server_run(&service, &address, err);
    service_stop(&service);
    uv_loop_close(uv_default_loop());
    return status;
}

static clmath_status act(const struct options *options, clmath_error *err) {
    switch (options->action) {
    case SERVE:
        return serve(options, err);
    case LIST_DEVICES:
        return device_list(stdout, err);
    default:
        fputs(options->action == SHOW_HELP ? options_help : "clmathd " CLMATH_VERSION "\n", stdout);
        return CLMATH_OK;
    }
}

int main(int argc, char **argv) {
    struct options options;
    clmath_error error;
    setlocale(LC_CTYPE, "C.UTF-8");
    if (options_read(argc, argv, &options, &error) != CLMATH_OK) {
        log_line("%s; see --help", error.message);
        return EXIT_USAGE;
    }
    if (act(&options, &error) != CLMATH_OK) {
        log_line("%s", error.message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
