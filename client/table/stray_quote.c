#include "client/table/stray_quote.h"

#include "client/table/number.h"

#include <string.h>

static enum number_kind kind_of(const char *text, size_t length) {
    const size_t indent = strspn(text, " ");
    return indent >= length ? NUMBER_EMPTY
                            : number_parse(text + indent, length - indent, &(struct number){ 0 });
}

bool stray_quote_joins_rows(const struct record *record, size_t quoted_column, char separator) {
    const char *const ends = (const char[]){ separator, '\n', '\0' };
    const char *at = record_cell(record, quoted_column);
    if (!strchr(at, '\n'))
        return false;
    bool has_number = false;
    for (size_t column = quoted_column;; at++) {
        const size_t length = strcspn(at, ends);
        if (column != quoted_column &&
            kind_of(record_cell(record, column), record_cell_length(record, column)) == NUMBER_OK) {
            if (kind_of(at, length) == NUMBER_TEXT)
                return false;
            has_number |= kind_of(at, length) == NUMBER_OK;
        }
        at += length;
        if (*at == '\0')
            return has_number && column == quoted_column;
        if ((*at == '\n') != (column + 1 == record->count))
            return false;
        column = (column + 1) % record->count;
        while (*at == '\n' && at[1] == '\n')
            at++;
    }
}
