/* Runs `evtrace probe` in a child, so that a crash or a hang in the driver or in CUPTI is only a
 * finding. */
#ifndef EVT_TOOLS_EXAMINE_H
#define EVT_TOOLS_EXAMINE_H

#include "analysis/summary.h"

struct examination {
    char *failure; /* NULL if the probe ran to its end */
    char *driver;  /* the version, or NULL */
    GPtrArray *gpus;
    bool confidential;
    struct evt_recording *recording; /* NULL if it was not traced */
};

/* `hook` is the one to trace with, or NULL for none. */
void examine(struct examination *examination, const char *hook);
void examination_clear(struct examination *examination);

#endif
