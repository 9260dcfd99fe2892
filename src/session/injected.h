/* The recording that the EVTRACE_* variables ask for: from cuInit to the end of the process. */
#ifndef EVT_SESSION_INJECTED_H
#define EVT_SESSION_INJECTED_H

#include <stdbool.h>

/* Whether it runs, or will at cuInit. */
bool evt_injected_is_wanted(void);

/* Reads its options if it is wanted. Cheap after the first call. */
void evt_injected_prepare(void);

/* Starts it, once; later calls only report a failed cuInit. Makes no driver call, so it can run
 * inside cuInit. */
void evt_injected_start(int init_result);

#endif
