/* Makes a model ready for a purpose. */
#pragma once

#include "daemon/glm/model.h"
#include "daemon/work/task.h"

struct preparation {
    struct task task;

    /* The caller sets these, and keeps them alive. */
    struct task *caller; /* is resumed at the end */
    struct model *model;
    const struct definition *definition; /* for prepare_data */
    enum purpose purpose;
    unsigned wants;
    bool is_trial;

    struct runner *runner;
};

/* Puts the data of a model on the device, once they have been inspected. */
void prepare_data(struct preparation *it);

/* Leaves a runner in the model. One for a trial stays in the preparation, for the caller to install
 * or free, and is NULL if there is no memory for it. */
void prepare_runner(struct preparation *it);

/* Another request may have got there first. Either way the preparation has no runner afterwards. */
void prepare_install(struct preparation *it);
