#pragma once

#include "client/cli/progress.h"
#include "client/design/design.h"

/* Has design_bind show its stages on the bar. Finish the bar afterwards. */
void design_progress_start(struct progress *progress, struct design *design);
