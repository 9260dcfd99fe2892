/* Turns harvested operations into self-contained segments: before an operation goes in, so does
 * whatever it refers to that this segment lacks. For the collector's thread alone. */
#ifndef EVT_COLLECTOR_JOURNAL_H
#define EVT_COLLECTOR_JOURNAL_H

#include "base/options.h"
#include "collector/sink.h"
#include "core/stream.h"
#include "trace/format.h"

struct evt_journal;

/* Copies `process`, strings and all, and takes a reference to `sink`. */
struct evt_journal *evt_journal_new(struct evt_sink *sink, const struct evt_process_info *process,
                                    const struct evt_choices *choices);
void evt_journal_free(struct evt_journal *journal);

/* Writes the slot's operation, as finished or as pending. */
void evt_journal_add(struct evt_journal *journal, const struct evt_stream *stream,
                     const struct evt_slot *slot, bool finished);

/* Writes a finished one on a row beside the stream's own, which is branch 0. */
void evt_journal_add_to_branch(struct evt_journal *journal, const struct evt_stream *stream,
                               unsigned branch, const struct evt_slot *slot);

/* An anchor is written only if its context has operations near it. */
void evt_journal_add_anchor(struct evt_journal *journal, const struct evt_anchor *anchor);

/* A suspect or a heartbeat. */
void evt_journal_note(struct evt_journal *journal, enum evt_record record, const void *description);

void evt_journal_forget_stream(struct evt_journal *journal, const struct evt_stream *stream);
void evt_journal_forget_context(struct evt_journal *journal, const struct evt_context *context);

/* Whether a flush would write anything. */
bool evt_journal_has_news(const struct evt_journal *journal);

/* Sends the segment off, unless it would say nothing new. `last` adds the end marker. */
void evt_journal_flush(struct evt_journal *journal, bool last);

#endif
