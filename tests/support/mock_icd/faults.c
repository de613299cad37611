/* Decides which calls fail or hang. */
#include "mock.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

struct panel *panel;

static char lost_file[PATH_MAX], hung_file[PATH_MAX];

void panel_open(void) {
    const char *folder = getenv("MOCK_ICD_FOLDER");
    if (!folder)
        abort();
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/panel", folder);
    snprintf(lost_file, sizeof lost_file, "%s/lost", folder);
    snprintf(hung_file, sizeof hung_file, "%s/hung", folder);
    const int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0 || lseek(file, 0, SEEK_END) != sizeof *panel)
        abort();
    panel = mmap(NULL, sizeof *panel, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
}

bool call_fails(const char *name) {
    panel->calls++;
    if (panel->countdown == 0 || (panel->call_to_fail[0] && strcmp(panel->call_to_fail, name) != 0))
        return false;
    const int64_t left = panel->countdown--;
    if (left > 1 || (left < 1 && !panel->keeps_failing))
        return false;
    if (left == 1) {
        snprintf(panel->failed_call, sizeof panel->failed_call, "%s", name);
        panel->countdown = -1;
    }
    panel->failures++;
    return true;
}

bool command_fails(const char *name) {
    if (access(hung_file, F_OK) == 0) {
        panel->hung_calls++;
        while (access(hung_file, F_OK) == 0)
            usleep(2000);
        panel->hung_calls--;
    }
    return call_fails(name) || access(lost_file, F_OK) == 0;
}
