#include "daemon/machine.h"

#include "daemon/common.h"

#include <limits.h>
#include <link.h>
#include <sched.h>
#include <stdio.h>
#include <uv.h>

int usable_cores(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

static int note_libraries(struct dl_phdr_info *first, size_t size, void *count) {
    *(int64_t *)count = (int64_t)(first->dlpi_adds - first->dlpi_subs);
    return true;
}

int64_t loaded_libraries(void) {
    int64_t count = 0;
    dl_iterate_phdr(note_libraries, &count);
    return count;
}

static uint64_t read_limit(const char *path) {
    char text[32] = "";
    FILE *file = fopen(path, "re");
    if (!file)
        return UINT64_MAX;
    const uint64_t limit = fgets(text, sizeof text, file) ? strtoull(text, NULL, 10) : 0;
    fclose(file);
    return limit ? limit : UINT64_MAX; /* "max" */
}

static uint64_t lowest_limit(const char *mount, const char *controller, char *group,
                             const char *file) {
    uint64_t lowest = UINT64_MAX;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        char path[2 * PATH_MAX];
        *end = '\0';
        snprintf(path, sizeof path, "%s/%s%s/%s", mount, controller, group, file);
        const uint64_t limit = read_limit(path);
        lowest = MIN(lowest, limit);
    }
    return lowest;
}

uint64_t host_memory(const char *membership, const char *mount) {
    uint64_t lowest = uv_get_total_memory();
    FILE *file = fopen(membership, "re");
    if (!file)
        return lowest;
    for (char line[PATH_MAX], group[PATH_MAX]; fgets(line, sizeof line, file);) {
        uint64_t limit = UINT64_MAX;
        if (sscanf(line, "0::%4095[^\n]", group) == 1)
            limit = lowest_limit(mount, "", group, "memory.max");
        else if (sscanf(line, "%*[0-9]:memory:%4095[^\n]", group) == 1)
            limit = lowest_limit(mount, "memory", group, "memory.limit_in_bytes");
        lowest = MIN(lowest, limit);
    }
    fclose(file);
    return lowest;
}

static bool hwloc_sees_sysfs(void) {
    const char *root = getenv("HWLOC_FSROOT");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/sys/devices/system/cpu", root ? root : "");
    return access(path, F_OK) == 0;
}

void topology_supply(void) {
    if (hwloc_sees_sysfs() || getenv("HWLOC_XMLFILE"))
        return;
    char text[80];
    snprintf(text, sizeof text, "numa:1(memory=%" PRIu64 ") core:%d pu:1", uv_get_total_memory(),
             usable_cores());
    setenv("HWLOC_SYNTHETIC", text, false);
    setenv("HWLOC_COMPONENTS", "synthetic,stop", false);
}
