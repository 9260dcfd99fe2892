/* The output formats of `evtrace export`. Each streams: its memory does not grow with the trace. */
#ifndef EVT_EXPORT_EXPORT_H
#define EVT_EXPORT_EXPORT_H

#include <stdio.h>

#include "analysis/summary.h"

struct evt_export {
    const struct evt_recording *recording;
    bool raw;
    bool mangled;
    FILE *out;
    struct evt_tally tally; /* of what was written */
};

void evt_export_csv(struct evt_export *export);
void evt_export_chrome(struct evt_export *export);

#endif
