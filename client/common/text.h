/* Users' text in listings, and comparisons of it. */
#pragma once

#include "proto/excerpt.h"

/* How many cells of a terminal printable text fills. */
int text_width(const char *text);

/* As text_line, but at most `cells` wide. What is cut is the middle, since the end often tells one
 * label from the next. */
struct text_line text_shortened(const char *text, int cells);

bool text_is_utf8(const char *text);

bool text_equal_in_any_case(const char *a, const char *b);

/* Whether the path ends in `ending`, in any letter case. */
bool text_ends_with(const char *path, const char *ending);
