/* Two ditto marks or inch signs, some rows apart, make one valid quoted cell of all that lies
 * between them. Those rows would be lost without a word. */
#pragma once

#include "client/table/splitter.h"

/* Whether the cell's lines would fill the record's columns, with numbers where that has numbers. */
bool stray_quote_joins_rows(const struct record *record, size_t quoted_column, char separator);
