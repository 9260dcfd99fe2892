/* The recording that the EVTRACE_* variables ask for: from cuInit to the end of the process. */
#ifndef EVT_SESSION_H
#define EVT_SESSION_H

/* Starts it, once; later calls only report a failed cuInit. Makes no driver call, so it can run
 * inside cuInit. */
void evt_session_start(int init_result);

#endif
