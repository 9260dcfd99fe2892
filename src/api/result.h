#ifndef EVT_API_RESULT_H
#define EVT_API_RESULT_H

#include <glib.h>
#include <stdbool.h>

#include "evtrace.h"

/* Of the trace in `bytes` or else at `path`, or an empty one if both are NULL. Returns a status. */
int evt_result_new(GBytes *bytes, const char *path, bool in_background, evtrace_result **result);

#endif
