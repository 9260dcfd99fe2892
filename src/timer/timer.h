/* How GPU time is read. The recorder has marks placed around an operation, and the collector has
 * them read; neither knows what a mark is made of. timer/graph_timer.h does the same in graphs. */
#ifndef EVT_TIMER_TIMER_H
#define EVT_TIMER_TIMER_H

#include "objects/stream_call.h"

/* A context's life: context_timer.c */

/* The longest that evt_timer_set_up() takes. */
#define EVT_TIMER_SET_UP_PATIENCE (4 * EVT_SECOND)

/* Describes the context and starts its clock. If it is idle, also loads evtrace's kernels and
 * calibrates it; this never waits for the program's work. False, with a warning, if nothing can
 * be timed in it. */
bool evt_timer_set_up(struct evt_context *context, const struct evt_timer_options *options);

struct evt_sync {
    const struct evt_stream *stream; /* NULL if it waited for the whole context */
    int64_t began_ns;
    uint32_t tid;
};

/* A synchronization of the program's has succeeded, so this may be the moment to load the kernels
 * that could not be loaded while the context was busy. */
void evt_timer_note_sync(struct evt_context *context, const struct evt_sync *sync);

/* For the collector at the end of a session, without the context's gate: calibrates a context that
 * was already in use when it was met. Returns whether its bias has changed. */
bool evt_timer_calibrate_late(struct evt_context *context);
bool evt_timer_awaits_calibration(const struct evt_context *context);

/* Both give the driver back what the timer holds: the spare marks, or all of it. The context is
 * current. `may_wait` allows the driver calls that wait for the GPU. */
void evt_timer_trim(struct evt_context *context);
void evt_timer_release(struct evt_context *context, bool may_wait);

/* Placing marks, on the program's threads: place_marks.c */

/* Before the driver's call, for any copy or memset, whether or not it is timed. */
void evt_timer_note_transfer(struct evt_context *context, const struct evt_op *op);

/* Before the driver's call: gets the slot's marks and places the first, unless `may_share` lets the
 * previous operation's stop mark stand for it. Flags the operation as timed or as untimed. Returns
 * whether it called the driver, so that the caller's reading of the clock is stale. */
bool evt_timer_mark_start(struct evt_stream_call *call, bool may_share);

/* After it, for a timed operation. Returns whether the next one could share this mark. */
bool evt_timer_mark_stop(struct evt_stream_call *call);

/* Just before the slot is submitted, whether or not it is timed. */
void evt_timer_note_submit(const struct evt_stream_call *call);

/* For a call that takes a place in the stream's order without being timed. It has the turn. */
void evt_timer_note_order(struct evt_stream *stream, int64_t now);

/* Takes back the marks of an operation whose call failed. */
void evt_timer_cancel(struct evt_stream_call *call);

/* Reading marks, on the collector's thread, with the context current and its gate held:
 * read_marks.c. None of these waits for the GPU; they give CUDA_ERROR_NOT_READY instead. */

/* Before each round of reading. `is_active`: the context has work in this round. */
CUresult evt_timer_refresh(struct evt_context *context, bool is_active);

CUresult evt_timer_query(const struct evt_context *context, const struct evt_mark *mark);

/* When the stream passed a mark, which it must have done. The timer may exchange the mark for a
 * spare one, so it can be read only once. */
CUresult evt_timer_read(struct evt_context *context, struct evt_mark *mark, int64_t *gpu_ns);

/* Ties the context's clock to the host's. If the process's own work has crowded the channels since
 * the last anchor, or its downloads the bus, a delay shows another process only where there were
 * signs of one before. */
CUresult evt_timer_anchor(struct evt_context *context, bool was_crowded, struct evt_anchor *anchor);

/* Whether an anchor finds a free hardware channel beside so many busy streams. */
bool evt_timer_has_channels_to_spare(const struct evt_context *context, unsigned busy_streams);

/* After each round on a stream, before its slots are recycled. `last_finished` may be NULL. */
void evt_timer_note_progress(struct evt_stream *stream, const struct evt_slot_list *pending,
                             const struct evt_slot *last_finished);

/* Whether so many marks wait in the stream that they could be why a launch does not return. */
bool evt_timer_crowds_queue(const struct evt_stream *stream, const struct evt_slot_list *pending);

/* Marks on their way back to their context, so that it is locked once for many. Starts out zeroed.
 * Neither function calls the driver. */
struct evt_used_marks {
    struct evt_event_batch events;
};

void evt_timer_collect_marks(struct evt_context *context, struct evt_slot *slot,
                             struct evt_used_marks *used);
void evt_timer_recycle_marks(struct evt_context *context, struct evt_used_marks *used);

#endif
