/* Makes a model ready for a purpose. */
#pragma once

#include "daemon/glm/model.h"
#include "daemon/work/task.h"

struct preparation {
    struct task task;

    /* The caller sets these, and keeps them alive. */
    struct task *caller; /* is resumed at the end */
    struct model *model;
    const struct definition *definition; /* the first time, when it has just been inspected */
    enum purpose purpose;
    unsigned wants;

    struct runner *runner;
};

/* Leaves a runner in the model. */
void prepare(struct preparation *preparation);
