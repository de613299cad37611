#pragma once

/* One line on standard error. Any thread may call it. */
__attribute__((format(printf, 1, 2))) void log_line(const char *format, ...);
