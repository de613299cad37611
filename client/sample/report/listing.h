/* The summary as a table for a terminal. */
#pragma once

#include "client/sample/report/summary.h"

void listing_print(const struct summary *summary, FILE *stream);
