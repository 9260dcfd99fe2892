/* Tells the trace of a process that still runs from that of one that has died. */
#ifndef EVT_TRACE_LIVENESS_H
#define EVT_TRACE_LIVENESS_H

#include "trace/trace.h"

/* When the trace's last heartbeat was written, on the wall clock. */
int64_t evt_trace_heartbeat_unix_ns(const struct evt_trace *trace);

/* Whether another heartbeat should have come by then. */
bool evt_trace_is_silent_at(const struct evt_trace *trace, int64_t unix_ns);

/* On this host. */
bool evt_pid_exists(int64_t pid);

/* A process on another host is known to have died only once its heartbeat is overdue. */
bool evt_process_may_exist(const char *host, int64_t pid);

/* For a trace without an end marker, which was opened at `unix_ns`. */
bool evt_trace_was_running_at(const struct evt_trace *trace, int64_t unix_ns);

#endif
