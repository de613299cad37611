#include "daemon/config.h"

#include <errno.h>
#include <ini.h>

#define FILE_NAME "clmathd.conf"

struct reading {
    FILE *file;
    int line;
    struct settings *settings;
    clmath_error error; /* ends the reading */
};

/* inih would split a long line in two, and join an indented one to the line before. */
static char *next_line(char *line, int room, void *context) {
    struct reading *it = context;
    if (it->error.code != CLMATH_OK || !fgets(line, room, it->file))
        return NULL;
    it->line++;
    const size_t indent = strspn(line, " \t");
    const bool is_whole = strchr(line, '\n') || feof(it->file);
    memmove(line, line + indent, strlen(line + indent) + 1);
    const char *carriage_return = strchr(line, '\r');
    if (carriage_return && carriage_return[strspn(carriage_return, "\r\n")])
        clmath_describe(&it->error, CLMATH_E_INVALID, "lines have to end in LF or CRLF, not in CR");
    else if (!is_whole)
        clmath_describe(&it->error, CLMATH_E_INVALID, "it is no text of up to %d bytes", room - 2);
    else
        return line;
    return NULL;
}

static const struct setting *find_setting(const char *key) {
    for (const struct setting *setting = known_settings; setting->name; setting++)
        if (strcmp(setting->name, key) == 0)
            return setting;
    return NULL;
}

static clmath_status set(struct settings *settings, const char *section, const char *key,
                         const char *value, clmath_error *err) {
    const struct setting *setting = find_setting(key);
    if (setting && section[0])
        return clmath_fail(err, CLMATH_E_INVALID, "the setting '%s' has to stand above [%s]", key,
                           section);
    if (setting)
        return settings_set(settings, setting, "", value, err);
    if (strcmp(section, "quotas") == 0)
        return settings_set_quota(settings, key, value, err);
    if (section[0])
        return clmath_fail(err, CLMATH_E_INVALID,
                           "'%s' stands in [%s], but the only section is [quotas]", key, section);
    char known[256] = "";
    for (setting = known_settings; setting->name; setting++)
        list_append(known, sizeof known, setting->name);
    return clmath_fail(err, CLMATH_E_INVALID, "there is no key '%s'; the keys are %s", key, known);
}

/* inih ends a value at " ;" alone, but whole lines are comments with either sign. */
static int on_key(void *context, const char *section, const char *key, const char *value) {
    struct reading *it = context;
    char bare[INI_MAX_LINE];
    size_t length = strlen(value);
    for (size_t i = length; i-- > 1;)
        if (strchr(" \t", value[i - 1]) && (value[i] == '#' || i == length))
            length = i - 1;
    snprintf(bare, sizeof bare, "%.*s", (int)length, value);
    return set(it->settings, section, key, bare, &it->error) == CLMATH_OK;
}

static clmath_status read_file(const char *path, struct settings *settings, clmath_error *err) {
    struct reading it = { fopen(path, "re"), .settings = settings };
    const int bad_line = it.file ? ini_parse_stream(next_line, &it, on_key, &it) : 0;
    const int cause = !it.file || ferror(it.file) ? errno : 0;
    if (it.file)
        fclose(it.file);
    if (cause)
        return clmath_fail(err, CLMATH_E_INVALID, "cannot read %s: %s", path, strerror(cause));
    if (bad_line && (bad_line < it.line || it.error.code == CLMATH_OK))
        return clmath_fail(err, CLMATH_E_INVALID, "%s, line %d: expected KEY = VALUE", path,
                           bad_line);
    if (it.error.code != CLMATH_OK)
        return clmath_fail(err, it.error.code, "%s, line %d: %s", path, it.line, it.error.message);
    return CLMATH_OK;
}

clmath_status config_read(const char *path, struct settings *settings, clmath_error *err) {
    if (path)
        return read_file(path, settings, err);
    char folder[PATH_MAX], own[PATH_MAX + sizeof FILE_NAME];
    settings_find_folder("CONFIGURATION_DIRECTORY", "XDG_CONFIG_HOME", ".config", folder);
    snprintf(own, sizeof own, "%s/" FILE_NAME, folder);
    if (folder[0] && access(own, F_OK) == 0)
        return read_file(own, settings, err);
    path = CLMATH_CONFIG_DIR "/" FILE_NAME;
    return access(path, F_OK) == 0 ? read_file(path, settings, err) : CLMATH_OK;
}
