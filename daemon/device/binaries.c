#include "daemon/device/binaries.h"

#include "daemon/device/cache_files.h"
#include "daemon/digest.h"
#include "daemon/folder.h"
#include "daemon/log.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

struct binary_file {
    XXH128_hash_t checksum;
    unsigned char binary[];
};

static XXH128_hash_t checksum_of(XXH128_hash_t key, const void *binary, size_t bytes) {
    digest_add(&key, binary, bytes);
    return key;
}

XXH128_hash_t binaries_key(const struct device *device, const struct program_text *text) {
    const struct device_facts *facts = &device->facts;
    const char *const premises[] = { facts->platform_name, facts->platform_version, facts->name,
                                     facts->version,       facts->driver_version,   text->options };
    XXH128_hash_t key = { 0 };
    for (size_t i = 0; i < COUNT_OF(premises); i++)
        digest_add(&key, premises[i], strlen(premises[i]));
    for (cl_uint i = 0; i < text->count; i++)
        digest_add(&key, text->sources[i], strlen(text->sources[i]));
    return key;
}

struct path {
    char text[sizeof((struct device *)NULL)->binaries + 40];
};

static struct path path_of(const struct device *device, XXH128_hash_t key) {
    struct path out;
    snprintf(out.text, sizeof out.text, "%s/%016" PRIx64 "%016" PRIx64, device->binaries,
             key.high64, key.low64);
    return out;
}

cl_program binaries_load(struct device *device, XXH128_hash_t key) {
    if (!device->binaries[0])
        return NULL;
    const struct path path = path_of(device, key);
    size_t bytes;
    CLMATH_CLEANUP(clmath_freep) struct binary_file *file = cache_read(path.text, 0, &bytes);
    if (!file || bytes <= sizeof *file)
        return NULL;
    bytes -= sizeof *file;
    if (!XXH128_isEqual(file->checksum, checksum_of(key, file->binary, bytes)))
        return NULL;
    utimensat(AT_FDCWD, path.text, NULL, 0);
    return clCreateProgramWithBinary(device->context, 1, &device->id, &bytes,
                                     &(const unsigned char *){ file->binary }, NULL, NULL);
}

static void complain(struct device *device) {
    if (!atomic_flag_test_and_set(&device->has_complained))
        log_line(LOG_WARNING, UNCACHED "cannot write in '%s': %s; see --cache-dir",
                 device->binaries, strerror(errno));
}

void binaries_store(struct device *device, XXH128_hash_t key, cl_program program) {
    if (!device->binaries[0])
        return;
    if (!folder_make(device->binaries)) {
        complain(device);
        return;
    }
    size_t bytes = 0;
    if (clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL) || !bytes)
        return;
    CLMATH_CLEANUP(clmath_freep) struct binary_file *file = calloc(1, sizeof *file + bytes);
    if (!file)
        return;
    unsigned char *binary = file->binary;
    if (clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL))
        return;
    file->checksum = checksum_of(key, binary, bytes);
    if (!cache_write(path_of(device, key).text, file, sizeof *file + bytes))
        complain(device);
    cache_trim(device->binaries);
}
