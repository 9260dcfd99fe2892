/* Finds the stream object behind a handle, and meets its context if that is new. */
#ifndef EVT_RECORDER_RESOLVE_H
#define EVT_RECORDER_RESOLVE_H

#include "recorder/thread.h"

enum evt_resolution {
    EVT_RESOLVED,
    EVT_RESOLVED_CAPTURING,
    EVT_UNRESOLVED, /* as a rule, the program's call is about to fail */
};

/* `handle` is as the thread's current call received it. The thread's cache holds the reference.
 * A known stream is not checked for a capture. */
enum evt_resolution evt_resolve_stream(struct evt_thread *thread, CUstream handle,
                                       struct evt_stream **stream);

/* Whether work sent to this explicit handle now would become graph nodes. This is the one query
 * that is safe on any stream. */
enum evt_resolution evt_resolve_capture(CUstream handle);

#endif
