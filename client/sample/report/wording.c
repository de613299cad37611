#include "client/sample/report/wording.h"

#include "proto/macros.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

enum { SD_DIGITS = 3, DIGITS_WITHOUT_SD = 6 };

static int exponent(double value) {
    return value == 0 || !isfinite(value) ? 0 : (int)floor(log10(fabs(value)));
}

struct number_text wording_value(double value, const struct estimates *estimates) {
    if (isnan(value))
        return (struct number_text){ "-" };
    /* A few far draws can make the sd much more than the width of the rest. */
    const double width = estimates->q95 - estimates->q5;
    const double spread = width > 0 ? fmin(estimates->sd, width) : estimates->sd;
    /* The powers of ten of the first and last digits, which are the same for a whole row. */
    const int first = exponent(fmax(fabs(estimates->mean), estimates->sd));
    const int last = spread > 0 ? MAX(exponent(spread) - SD_DIGITS + 1, first - DBL_DIG - 1)
                                : first - DIGITS_WITHOUT_SD + 1;
    struct number_text out;
    if (first >= -4 && first < 9) {
        snprintf(out.text, sizeof out.text, "%.*f", MAX(-last, 0), value);
    } else {
        const int decimals = value == 0 ? 0 : MIN(exponent(value) - last, DBL_DIG + 1);
        snprintf(out.text, sizeof out.text, "%.*e", MAX(decimals, 0), value);
    }
    /* What rounds to zero has no sign. */
    if (out.text[0] == '-' && strtod(out.text, NULL) == 0)
        memmove(out.text, out.text + 1, strlen(out.text));
    return out;
}

static struct number_text diagnostic(double value, int decimals) {
    struct number_text out = { "-" };
    if (!isnan(value))
        snprintf(out.text, sizeof out.text, "%.*f", decimals, value);
    return out;
}

struct number_text wording_rhat(double rhat) {
    return diagnostic(rhat, 3);
}

struct number_text wording_ess(double ess) {
    return diagnostic(ess, 0);
}

struct text_line wording_label(const char *label, int cells) {
    struct text_line line = text_line(label);
    if (text_width(line.text) <= cells)
        return line;
    wchar_t wide[sizeof line.text];
    size_t head = 0, tail = mbstowcs(wide, line.text, COUNT_OF(wide));
    cells -= (int)strlen("...");
    for (int used = wcwidth(wide[0]); used <= cells / 2; used += wcwidth(wide[head]))
        head++;
    cells -= wcswidth(wide, head);
    while ((cells -= wcwidth(wide[tail - 1])) >= 0)
        tail--;
    wide[head] = L'\0';
    char *end = line.text + wcstombs(line.text, wide, sizeof line.text);
    end = stpcpy(end, "...");
    wcstombs(end, wide + tail, (size_t)(line.text + sizeof line.text - end));
    return line;
}

const char *wording_plural(size_t count) {
    return count == 1 ? "" : "s";
}
