/* Turns harvested operations into self-contained segments: before an operation goes in, so does
 * whatever it refers to that this segment lacks. For the collector's thread alone. */
#ifndef EVT_COLLECTOR_JOURNAL_H
#define EVT_COLLECTOR_JOURNAL_H

#include "collector/sink.h"
#include "core/stream.h"

struct evt_journal;

/* `process` and its strings last as long as the process. */
struct evt_journal *evt_journal_new(struct evt_sink *sink, const struct evt_process_info *process);

/* Writes the slot's operation, as finished or as pending. */
void evt_journal_add(struct evt_journal *journal, const struct evt_stream *stream,
                     struct evt_slot *slot, bool finished);

/* An anchor is written only if its context has operations near it. */
void evt_journal_add_anchor(struct evt_journal *journal, const struct evt_anchor *anchor);

void evt_journal_forget_stream(struct evt_journal *journal, const struct evt_stream *stream);
void evt_journal_forget_context(struct evt_journal *journal, const struct evt_context *context);

/* Sends the segment off, unless it would say nothing new. `last` adds the end marker. */
void evt_journal_flush(struct evt_journal *journal, bool last);

#endif
