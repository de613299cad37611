#include "daemon/common.h"

#include <stdio.h>

void list_append(char *list, size_t room, const char *item) {
    const size_t used = strlen(list);
    snprintf(list + used, room - used, "%s%s", used ? ", " : "", item);
}
