#include "objects/run_state.h"
#include "timer/channels.h"
#include "timer/gate_choice.h"
#include "timer/mark_choice.h"
#include "timer/queue_depth.h"
#include "timer/timer.h"
#include "util/clock.h"
#include "util/thread.h"
#include "util/warn.h"

/* After a longer pause the GPU may have gone to another process, or to sleep, and only a fresh
 * start mark shows when it came back. */
#define OLDEST_BOUNDARY (1 * EVT_MS)
#define LOADING_PATIENCE EVT_SECOND

enum {
    /* A guess at the size of the driver's object behind a CUevent. The collector's core used it
     * last, so it is prefetched. */
    EVENT_BYTES = 256,
    /* In a long queue, one operation in this many gets a start mark that it does not need. The time
     * from the mark before to that one shows how much the load of the moment slows marks down. */
    SENSING_PERIOD = 16,
    SPARSE_SENSING_PERIOD = 64, /* for stamps on a few streams, which little else disturbs */
    /* A 25th of the bus's speed. Downloads that average less are seldom met by an anchor. */
    HEAVY_DOWNLOAD_BYTES_PER_NS = 2,
};

/* The stream's own batch is under its turn, so a thread without the turn takes a single event. */
EVT_COLD static CUevent draw_event(const struct evt_stream_call *call)
{
    struct evt_event_batch just_one = {0};
    struct evt_event_batch *batch = call->has_turn ? &call->stream->batch : &just_one;

    if (!evt_event_pool_draw(&call->stream->context->events, batch))
        return NULL;
    return batch->events[--batch->count];
}

/* NULL if none can be created. */
static CUevent take_event(const struct evt_stream_call *call, bool *took_time)
{
    struct evt_event_batch *batch = &call->stream->batch;

    if (call->has_turn && batch->count)
        return batch->events[--batch->count];
    *took_time = true;
    return draw_event(call);
}

static void count_placed(const struct evt_stream_call *call)
{
    if (EVT_LIKELY(call->has_turn))
        call->stream->timer.placed++;
}

static CUresult record_event(const struct evt_stream_call *call, CUevent event)
{
    count_placed(call);
    return evt_cuda.event_record(event, call->stream->key.handle);
}

enum launch {
    PLAIN_STAMP,
    DEPENDENT_STAMP,
    GATE,
};

/* `mark` gets a stamp. It is NULL for a gate that writes none. */
EVT_COLD static CUresult launch_own(struct evt_stream_call *call, enum launch what,
                                    struct evt_mark *mark)
{
    const struct evt_stream *stream = call->stream;
    struct evt_own_kernels *kernels = stream->context->timer.kernels;
    uint32_t cell = mark ? evt_stamp_pool_take(kernels->stamps) : 0;
    CUdeviceptr to = cell ? evt_stamp_pool_address(kernels->stamps, cell) : 0;
    CUresult result = mark && !cell ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_CONTEXT;
    struct evt_cuda_scope scope;

    if ((cell || !mark) && evt_cuda_enter(&scope, stream->context->handle)) {
        result = what == GATE
                     ? evt_launch_gate(kernels, stream->key.handle, to, &call->gate_ticket)
                     : evt_launch_stamp(kernels, stream->key.handle, to, what == DEPENDENT_STAMP);
        evt_cuda_leave(&scope);
        count_placed(call);
    }
    if (cell && result == CUDA_SUCCESS)
        mark->cell = cell;
    else if (cell)
        evt_stamp_pool_return(kernels->stamps, cell, false);
    return result;
}

static void open_gate(struct evt_stream_call *call)
{
    if (EVT_UNLIKELY(call->gate_ticket))
        evt_open_gate(call->stream->context->timer.kernels, call->gate_ticket);
    call->gate_ticket = 0;
}

/* `why` is a flag, or 0 if the driver refused. */
static void give_up_timing(struct evt_stream_call *call, evt_flags why)
{
    struct evt_op *op = &call->slot->op;

    open_gate(call);
    op->flags &= ~(EVT_FLAG_TIMED | EVT_FLAG_SHARED_START | EVT_FLAG_SAMPLED | EVT_FLAG_STAMPED |
                   EVT_FLAG_GATED | EVT_FLAG_AFTER_MARK);
    op->flags |= EVT_FLAG_UNTIMED | why;
}

/* Copies run on other engines, and crossing over costs time that a shared mark would give to the
 * wrong operation. */
static bool shares_boundaries(const struct evt_op *op)
{
    return op->kind == EVT_KIND_KERNEL &&
           !(op->flags & (EVT_FLAG_SYNCHRONOUS | EVT_FLAG_INTERLEAVED));
}

/* Whether the last thing that the stream got was a stop mark of this operation's kind. */
static bool follows_mark(const struct evt_stream_call *call)
{
    const struct evt_stream *stream = call->stream;
    const struct evt_op *op = &call->slot->op;

    return shares_boundaries(op) && op->enter_ns - stream->boundary_ns < OLDEST_BOUNDARY &&
           stream->timer.last_was_stamp == ((op->flags & EVT_FLAG_STAMPED) != 0) &&
           memcmp(&stream->boundary, &call->before, sizeof call->before) == 0;
}

/* A plain stamp between two dependent launches would remove their overlap. */
static bool wants_sensing(struct evt_stream *stream, const struct evt_op *op)
{
    bool is_stamped = op->flags & EVT_FLAG_STAMPED;

    if (EVT_LIKELY(!stream->timer.has_backlog && !is_stamped) || op->flags & EVT_FLAG_DEPENDENT)
        return false;

    bool is_sparse = is_stamped && op->enter_ns >= stream->context->timer.stamps_until_ns;

    return ++stream->timer.shared_in_a_row % (is_sparse ? SPARSE_SENSING_PERIOD : SENSING_PERIOD) ==
           0;
}

EVT_COLD static bool place_start_stamp(struct evt_stream_call *call, bool is_gated)
{
    bool is_dependent = call->slot->op.flags & EVT_FLAG_DEPENDENT;

    return launch_own(call,
                      is_gated       ? GATE
                      : is_dependent ? DEPENDENT_STAMP
                                     : PLAIN_STAMP,
                      &call->slot->start) == CUDA_SUCCESS;
}

static bool place_start(struct evt_stream_call *call, bool may_share, bool *took_time)
{
    struct evt_slot *slot = call->slot;
    struct evt_op *op = &slot->op;

    if (EVT_LIKELY(!(op->flags & EVT_FLAG_STAMPED))) {
        slot->stop.event = take_event(call, took_time);
        if (!slot->stop.event)
            return false;
        evt_prefetch_to_write(slot->stop.event, EVENT_BYTES);
    }

    bool is_gated = call->has_turn && shares_boundaries(op) && evt_wants_gate(call->stream, op);
    bool follows = !is_gated && follows_mark(call);

    if (EVT_LIKELY(follows && may_share && !wants_sensing(call->stream, op))) {
        op->flags |= EVT_FLAG_SHARED_START;
        return true;
    }
    op->flags |=
        (is_gated ? EVT_FLAG_GATED : 0) | (follows && evt_is_hooked() ? EVT_FLAG_AFTER_MARK : 0);
    if (op->flags & EVT_FLAG_STAMPED)
        return place_start_stamp(call, is_gated);
    slot->start.event = take_event(call, took_time);
    if (is_gated && launch_own(call, GATE, NULL) != CUDA_SUCCESS)
        op->flags &= ~EVT_FLAG_GATED;
    return slot->start.event && record_event(call, slot->start.event) == CUDA_SUCCESS;
}

/* A thread without the turn cannot use the stream's state. A stamp needs none, and an event is
 * harmless while the turn's holder is blocked in a call on the same stream. */
static enum evt_mark_kind choose(const struct evt_stream_call *call)
{
    const struct evt_context_timer *timer = &call->stream->context->timer;

    if (EVT_LIKELY(call->has_turn))
        return evt_choose_mark(call->stream, &call->slot->op);
    return timer->events_are_wrong && timer->can_stamp ? EVT_MARK_STAMP : EVT_MARK_EVENT;
}

static bool has_loaded(void *timer)
{
    return !((struct evt_context_timer *)timer)->is_loading;
}

bool evt_timer_mark_start(struct evt_stream_call *call, bool may_share)
{
    struct evt_op *op = &call->slot->op;
    bool took_time = false;

    if (EVT_UNLIKELY(call->stream->context->state != EVT_CONTEXT_LIVE)) {
        give_up_timing(call, 0);
        return false;
    }
    if (EVT_UNLIKELY(call->stream->context->timer.is_loading)) {
        evt_poll_until(has_loaded, &call->stream->context->timer, evt_now() + LOADING_PATIENCE);
        took_time = true;
    }
    if (call->has_turn && !evt_queue_has_room(call->stream, &took_time)) {
        give_up_timing(call, EVT_FLAG_DEEP_QUEUE);
        return true;
    }

    enum evt_mark_kind kind = choose(call);

    if (EVT_UNLIKELY(call->has_turn && !call->stream->timer.holds_channel) &&
        op->kind == EVT_KIND_KERNEL)
        evt_await_free_channel(call->stream, op->enter_ns);
    op->flags |= EVT_FLAG_TIMED | (kind == EVT_MARK_STAMP ? EVT_FLAG_STAMPED : 0);
    if (EVT_UNLIKELY(kind == EVT_MARK_NONE))
        give_up_timing(call, EVT_FLAG_NO_CHANNEL);
    else if (!place_start(call, may_share, &took_time))
        give_up_timing(call, 0);
    return took_time || !(op->flags & EVT_FLAG_SHARED_START);
}

EVT_COLD static void lose_stop_mark(struct evt_stream_call *call, CUresult error)
{
    evt_warn(EVT_WARN_EVENTS, "cannot %s (%s); some operations have no times",
             call->slot->op.flags & EVT_FLAG_STAMPED ? "launch a stamp" : "record an event",
             evt_cuda_error(error));
    give_up_timing(call, 0);
}

bool evt_timer_mark_stop(struct evt_stream_call *call)
{
    struct evt_stream *stream = call->stream;
    struct evt_slot *slot = call->slot;
    struct evt_op *op = &slot->op;
    bool is_stamp = op->flags & EVT_FLAG_STAMPED;
    CUresult result = EVT_UNLIKELY(is_stamp) ? launch_own(call, DEPENDENT_STAMP, &slot->stop)
                                             : record_event(call, slot->stop.event);
    struct evt_surroundings after = evt_stream_surroundings(stream);

    open_gate(call);
    if (after.intrusions != call->before.intrusions ||
        after.barrier_work != call->before.barrier_work)
        op->flags |= EVT_FLAG_INTERLEAVED;
    if (result != CUDA_SUCCESS) {
        lose_stop_mark(call, result);
        return false;
    }
    if (EVT_LIKELY(call->has_turn)) {
        stream->timer.last_was_stamp = is_stamp;

        if (!is_stamp)
            evt_note_stop_event(stream, op, slot->stop.event);
    }
    return shares_boundaries(op);
}

void evt_timer_note_submit(const struct evt_stream_call *call)
{
    struct evt_stream_timer *timer = &call->stream->timer;

    call->slot->marks_placed = call->has_turn ? timer->placed : timer->passed;
    atomic_store_explicit(&timer->last_work_ns, call->slot->op.return_ns, memory_order_relaxed);
}

EVT_COLD void evt_timer_cancel(struct evt_stream_call *call)
{
    struct evt_used_marks used = {0};

    open_gate(call);
    evt_timer_collect_marks(call->stream->context, call->slot, &used);
    evt_timer_recycle_marks(call->stream->context, &used);
}

/* On some hosts the GPU reads no command while a download fills the bus. */
void evt_timer_note_transfer(struct evt_context *context, const struct evt_op *op)
{
    struct evt_context_timer *timer = &context->timer;

    if (!evt_memory_is_device(op->source) || op->destination != EVT_MEMORY_PINNED)
        return;

    int64_t until = timer->downloads_until_ns;
    int64_t more = (int64_t)MIN(op->bytes / HEAVY_DOWNLOAD_BYTES_PER_NS, EVT_SECOND);

    timer->downloads_until_ns = MIN(MAX(until, op->enter_ns) + more, op->enter_ns + EVT_SECOND);
}
