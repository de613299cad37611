#include "daemon/log.h"

#include "daemon/common.h"
#include "daemon/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

/* The variable is inherited by processes whose output goes elsewhere. */
static bool is_journal(void) {
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat ours;
    char identity[48];
    if (!stream || fstat(STDERR_FILENO, &ours) < 0)
        return false;
    snprintf(identity, sizeof identity, "%ju:%ju", (uintmax_t)ours.st_dev, (uintmax_t)ours.st_ino);
    return strcmp(stream, identity) == 0;
}

void log_line(int priority, const char *format, ...) {
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    text_make_printable(line);
    if (is_journal())
        fprintf(stderr, "<%d>%s\n", priority, line);
    else
        fprintf(stderr, "clmathd: %s\n", line);
}
