/* The background thread that harvests events, keeps the clocks and writes the trace. */
#ifndef EVT_COLLECTOR_COLLECTOR_H
#define EVT_COLLECTOR_COLLECTOR_H

#include "base/model.h"

/* Once for each process. `process` and its strings must last as long. False if no thread can
 * start. */
bool evt_collector_start(const char *folder, const struct evt_process_info *process);

/* Has everything so far written, pending operations included, and after it an end marker. False
 * if `deadline_ns` comes first. Async-signal-safe. */
bool evt_collector_finish(int64_t deadline_ns);

#endif
