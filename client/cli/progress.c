#include "client/cli/progress.h"

#include "proto/macros.h"
#include "proto/size.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum { USUAL_COLUMNS = 80, BAR_CELLS = 20 };

#define SECONDS_BETWEEN_FRAMES 0.1
#define ERASE_TO_END "\033[K"

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int terminal_columns(void) {
    struct winsize size;
    const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    return known ? size.ws_col : USUAL_COLUMNS;
}

struct progress progress_start(const char *label) {
    const char *terminal = getenv("TERM");
    const bool can_draw = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    return (struct progress){ .label = can_draw ? label : NULL, .started = now() };
}

struct bar {
    char text[BAR_CELLS + sizeof "[] 100%  "];
};

static struct bar bar_at(double fraction) {
    char cells[BAR_CELLS];
    memset(cells, ' ', sizeof cells);
    memset(cells, '#', (size_t)(fraction * BAR_CELLS));
    struct bar bar;
    snprintf(bar.text, sizeof bar.text, "[%.*s] %3.0f%%  ", BAR_CELLS, cells, 100 * fraction);
    return bar;
}

static void draw(const struct progress *progress, uint64_t done, uint64_t total) {
    const double elapsed = progress->drawn - progress->started;
    const double fraction = total > 0 ? (double)MIN(done, total) / (double)total : 0;
    char rate[40] = "", left[40] = "", line[200];
    /* The first frame comes too early to tell the pace. */
    if (progress->visible)
        snprintf(rate, sizeof rate, "  %s/s",
                 clmath_size_text((uint64_t)((double)done / elapsed)).text);
    if (progress->visible && fraction > 0)
        snprintf(left, sizeof left, "  %.0f s left", elapsed * (1 - fraction) / fraction);
    snprintf(line, sizeof line, "%s %s%s%s%s", progress->label,
             total > 0 ? bar_at(fraction).text : "", clmath_size_text(done).text, rate, left);
    /* A line that wrapped could not be drawn over. */
    fprintf(stderr, "\r%.*s" ERASE_TO_END, terminal_columns() - 1, line);
}

void progress_update(struct progress *progress, uint64_t done, uint64_t total) {
    if (!progress->label || (progress->visible && now() - progress->drawn < SECONDS_BETWEEN_FRAMES))
        return;
    progress->drawn = now();
    draw(progress, done, total);
    progress->visible = true;
}

static void on_input(void *progress, uint64_t done, uint64_t total) {
    progress_update(progress, done, total);
}

struct input_observer progress_observer(struct progress *progress) {
    return (struct input_observer){ on_input, progress };
}

void progress_finish(struct progress *progress) {
    if (progress->visible)
        fputs("\r" ERASE_TO_END, stderr);
    progress->visible = false;
}
