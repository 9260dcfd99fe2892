/* Writes segments to the trace file on a thread of its own, so that a stalled file system holds
 * up neither the program nor the collector. */
#ifndef EVT_COLLECTOR_SINK_H
#define EVT_COLLECTOR_SINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct evt_sink;

/* The file is FOLDER/STEM.evt, or STEM.N.evt if that exists. The sink lasts as long as the
 * process. NULL if its thread cannot start. */
struct evt_sink *evt_sink_new(const char *folder, const char *stem);

/* Takes over `data`, which came from malloc(). False if too much is waiting already. */
bool evt_sink_write(struct evt_sink *sink, uint8_t *data, size_t length);

bool evt_sink_is_idle(struct evt_sink *sink);

/* Once writing has failed, with a warning, all data is discarded. */
bool evt_sink_has_failed(struct evt_sink *sink);

#endif
