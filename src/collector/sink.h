/* Takes segments to a store. A file is written on a thread of its own, so that a stalled file
 * system holds up neither the program nor the collector. */
#ifndef EVT_COLLECTOR_SINK_H
#define EVT_COLLECTOR_SINK_H

#include "collector/store.h"

struct evt_sink;

/* Takes over `store`, which is yet to be created. NULL if no thread can start. */
struct evt_sink *evt_sink_new(struct evt_store store);
struct evt_sink *evt_sink_ref(struct evt_sink *sink);

/* What is waiting is still written. */
void evt_sink_unref(struct evt_sink *sink);

/* Takes over `data`, which came from malloc(). False if too much is waiting already. */
bool evt_sink_write(struct evt_sink *sink, uint8_t *data, size_t length);

/* Waits until the store exists and has all that was written. False if `deadline_ns` comes first. */
bool evt_sink_await(struct evt_sink *sink, int64_t deadline_ns);

/* Once writing has failed, with a warning, all data is discarded. */
bool evt_sink_has_failed(struct evt_sink *sink);

/* After a wait that succeeded: the file's path, which is NULL for memory. */
const char *evt_sink_path(struct evt_sink *sink);

/* Takes the trace out of memory, and discards what is written later. */
GBytes *evt_sink_steal(struct evt_sink *sink);

#endif
