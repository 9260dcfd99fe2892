/* A thread's stack of annotation ranges. It is kept even while nothing records, so that a range
 * opened before cuInit still labels the work inside it. */
#ifndef EVT_RECORDER_RANGES_H
#define EVT_RECORDER_RANGES_H

/* As evtrace_range_push() and evtrace_range_pop(). */
int evt_ranges_push(const char *name);
int evt_ranges_pop(void);

#endif
