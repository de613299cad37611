#include "tests/client/daemon.h"

#include <clmath/client.h>
#include <err.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

const char *daemon_program, *daemon_placement = "device", *daemon_spin = "no";

void place_make(struct place *place) {
    *place = (struct place){ .folder = PLACE_PREFIX "XXXXXX" };
    if (!mkdtemp(place->folder))
        err(1, "mkdtemp");
    snprintf(place->socket, sizeof place->socket, "%s/clmath.sock", place->folder);
}

void place_remove(const struct place *place) {
    char pattern[sizeof place->socket];
    glob_t files;
    snprintf(pattern, sizeof pattern, "%s/*", place->folder);
    if (glob(pattern, 0, NULL, &files) == 0)
        for (size_t i = 0; i < files.gl_pathc; i++)
            unlink(files.gl_pathv[i]);
    globfree(&files);
    rmdir(place->folder);
}

/* The socket's file appears a moment before the daemon listens. */
static bool answers(const char *socket) {
    clmath_client *client = NULL;
    const clmath_status status =
        clmath_connect(CLMATH_OPTS(clmath_connect_opts, .socket_path = socket), &client, NULL);
    clmath_close(client);
    return status == CLMATH_OK;
}

void daemon_start(struct daemon *daemon) {
    place_make(&daemon->place);
    daemon_revive(daemon);
}

void daemon_crash(struct daemon *daemon) {
    kill(daemon->pid, SIGKILL);
    waitpid(daemon->pid, NULL, 0);
}

void daemon_revive(struct daemon *daemon) {
    daemon->pid = fork();
    if (daemon->pid < 0)
        err(1, "fork");
    if (daemon->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execl(daemon_program, daemon_program, "--socket", daemon->place.socket, "--memory-limit",
              "512M", "--config", "/dev/null", "--placement", daemon_placement, "--spin",
              daemon_spin, NULL);
        err(1, "%s", daemon_program);
    }
    while (!answers(daemon->place.socket)) {
        if (waitpid(daemon->pid, NULL, WNOHANG) != 0)
            errx(1, "%s did not start", daemon_program);
        usleep(2000);
    }
}

bool daemon_stop(struct daemon *daemon, int signal) {
    int status = -1;
    daemon_resume(daemon); /* first, since that signal can hang the leak check of an exit */
    kill(daemon->pid, signal);
    waitpid(daemon->pid, &status, 0);
    place_remove(&daemon->place);
    return status == 0;
}

/* Tests run in children of the daemon's parent, and so cannot wait() for it. */
static bool is_stopped(pid_t pid) {
    char path[32], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "r");
    if (!file || fscanf(file, "%*s (%*[^)]) %c", &state) != 1)
        err(1, "%s", path);
    fclose(file);
    return state == 'T';
}

void daemon_pause(const struct daemon *daemon) {
    kill(daemon->pid, SIGSTOP);
    while (!is_stopped(daemon->pid))
        usleep(500);
}

void daemon_resume(const struct daemon *daemon) {
    kill(daemon->pid, SIGCONT);
}
