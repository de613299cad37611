#pragma once

#include <syslog.h>

/* One line on standard error, in which control characters and bad UTF-8 become '?'. Where that is
 * the journal, the line carries its priority, such as LOG_WARNING. Any thread may call it. */
__attribute__((format(printf, 2, 3))) void log_line(int priority, const char *format, ...);
