#include "recorder/work.h"

#include <stdlib.h>
#include <string.h>

#include "launch/completion.h"
#include "launch/kernels.h"
#include "launch/launch_args.h"
#include "launch/resolve.h"
#include "launch/settings.h"
#include "launch/transfer.h"
#include "objects/counters.h"
#include "objects/run_state.h"
#include "recorder/counting.h"
#include "timer/timer.h"

/* Returns false if the driver queues nothing for it. */
static bool describe(struct evt_thread *thread, const struct evt_stream *stream, unsigned index,
                     struct evt_op *op, struct evt_kernel **kernel)
{
    if (EVT_LIKELY(op->kind == EVT_KIND_KERNEL)) {
        void *handle = evt_launch_describe(&thread->args, index, op);

        *kernel = evt_kernels_find(thread, stream->context, handle);
        if (EVT_UNLIKELY(!(*kernel)->launched) && !atomic_exchange(&(*kernel)->launched, true))
            op->flags |= EVT_FLAG_FIRST;
        op->kernel = (uint32_t)(*kernel)->info.id;
        evt_kernel_apply_declared_shape(*kernel, op);
    } else if (op->kind != EVT_KIND_GRAPH && op->kind != EVT_KIND_HOSTFUNC) {
        evt_transfer_describe(&thread->args, op);
        evt_timer_note_transfer(stream->context, op);
        return op->bytes != 0;
    }
    return true;
}

static evt_flags circumstances(const struct evt_stream_call *call)
{
    const struct evt_stream *stream = call->stream;
    evt_flags flags = evt_settings.launches_block ? EVT_FLAG_SYNCHRONOUS : 0;

    if (EVT_UNLIKELY(!call->has_turn || stream->intruders))
        flags |= EVT_FLAG_INTERLEAVED;

    return flags;
}

EVT_COLD static void renew_sampler(struct evt_thread *thread)
{
    g_clear_pointer(&thread->sampler, free);
    g_clear_pointer(&thread->monitor, free);
    if (evt_settings.choices.monitor)
        thread->monitor = evt_monitor_sampler_take(evt_session_number(), thread->enter_ns);
    else
        thread->sampler = evt_sampler_new(evt_settings.choices.sample, (uint64_t)thread->enter_ns);
    thread->sampler_session = evt_session_number();
}

static void sample(struct evt_thread *thread, struct evt_op *op)
{
    if (thread->sampler_session != evt_session_number())
        renew_sampler(thread);
    if (thread->sampler)
        evt_sampler_choose(thread->sampler, op);
}

EVT_OUT_OF_LINE static void monitor(struct evt_thread *thread, struct evt_stream_call *call,
                                    struct evt_op *op, const struct evt_kernel *kernel)
{
    bool is_in_run = evt_counting_end_run(thread, call);

    if (thread->sampler_session != evt_session_number())
        renew_sampler(thread);
    if (thread->monitor && evt_monitor_is_sampling() && !(op->flags & EVT_FLAG_SKIPPED) &&
        !thread->substitute)
        evt_counting_choose(thread, call, op, kernel, is_in_run);
}

/* A filtered operation gets no marks, but the collector still needs it for hang and fault
 * reports. */
static void choose(struct evt_thread *thread, struct evt_stream_call *call, struct evt_op *op,
                   const struct evt_kernel *kernel)
{
    bool open = evt_window_is_open();

    if (EVT_UNLIKELY(!(evt_settings.choices.kinds >> op->kind & 1) ||
                     (kernel && kernel->excluded))) {
        op->flags |= EVT_FLAG_OMITTED | EVT_FLAG_SKIPPED;
        call->omission = open ? EVT_FILTERED : EVT_NOT_OMITTED;
    } else if (evt_settings.choices.sample > 1 && EVT_LIKELY(!thread->substitute)) {
        sample(thread, op);
    }
    if (EVT_UNLIKELY(evt_settings.choices.monitor))
        monitor(thread, call, op, kernel);
    if (EVT_UNLIKELY(!open))
        op->flags |= EVT_FLAG_OMITTED;
}

static void begin_operation(struct evt_thread *thread, struct evt_stream_call *call,
                            struct evt_stream *stream, unsigned index)
{
    struct evt_kernel *kernel = NULL;
    struct evt_op op;

    /* Zeroed in halves, or the compiler emits `rep stos`, which is slow to start. */
    memset(&op, 0, sizeof op / 2);
    memset((char *)&op + sizeof op / 2, 0, sizeof op / 2);
    op.kind = thread->call->kind;
    op.stack = thread->stack; /* for the sampler */
    op.enter_ns = op.call_ns = thread->enter_ns;
    if (!describe(thread, stream, index, &op, &kernel))
        return;
    choose(thread, call, &op, kernel);

    bool timed = !(op.flags & EVT_FLAG_SKIPPED);
    struct evt_slot *slot = call->slot =
        evt_queue_take(&stream->queue, call->has_turn ? &stream->reserve : NULL);

    if (!slot) {
        call->omission = op.flags & EVT_FLAG_OMITTED ? call->omission : EVT_DROPPED;
        return;
    }
    evt_stream_note_work(stream);
    slot->kernel = kernel ? &kernel->info : NULL;
    slot->op = op;
    if (timed) /* before circumstances(), so that one of the two sees any intruder */
        call->before = evt_stream_surroundings(stream);
    slot->op.flags |= circumstances(call);
    slot->op.correlation = evt_new_correlation();
    if (EVT_UNLIKELY(thread->replay.manifest)) {
        slot->replay = thread->replay;
        thread->replay = (struct evt_replay){0};
    }
    if (timed)
        thread->clock_is_stale |= evt_timer_mark_start(call, !evt_settings.choices.pairs);
    if (EVT_UNLIKELY(thread->clock_is_stale)) /* else the clock is not worth reading again */
        slot->op.call_ns = evt_quick_now(&thread->clock);
}

static void begin_stream_call(struct evt_thread *thread, struct evt_stream_call *call,
                              unsigned index)
{
    struct evt_stream *stream = NULL;
    enum evt_resolution resolution =
        evt_resolve_stream(thread, evt_launch_stream(&thread->args, index), &stream);

    *call = (struct evt_stream_call){.omission = EVT_NOT_OMITTED};
    if (EVT_LIKELY(resolution == EVT_RESOLVED)) {
        call->stream = stream;
        call->has_turn = evt_stream_begin_call(stream, &thread->clock_is_stale);
    }
    if (EVT_UNLIKELY(!evt_call_has(thread->call, EVT_QUEUES_WORK))) {
        if (call->has_turn && thread->call->action == EVT_DO_ORDER)
            evt_timer_note_order(stream, thread->enter_ns);
        return;
    }
    /* Asked under the turn, so that no other thread begins a capture before the events. */
    if (call->stream)
        resolution = evt_resolve_capture(stream->key.handle);
    if (EVT_LIKELY(call->stream && resolution == EVT_RESOLVED))
        begin_operation(thread, call, stream, index);
    else
        call->omission = resolution == EVT_RESOLVED_CAPTURING ? EVT_CAPTURED : EVT_DROPPED;
}

EVT_COLD static void begin_stream_calls(struct evt_thread *thread)
{
    for (unsigned i = 0; i < thread->stream_call_count; i++)
        begin_stream_call(thread, &thread->stream_calls[i], i);
}

void evt_work_enter(struct evt_thread *thread)
{
    unsigned count = evt_launch_count(&thread->args);

    thread->stream_call_count = MIN(count, EVT_MAX_STREAM_CALLS);
    if (count == 1)
        begin_stream_call(thread, thread->stream_calls, 0);
    else
        begin_stream_calls(thread);
}

static void end_stream_call(struct evt_thread *thread, struct evt_stream_call *call, bool succeeded,
                            int64_t return_ns)
{
    struct evt_stream *stream = call->stream;
    int64_t boundary_ns = 0;

    if (call->slot && succeeded) {
        struct evt_op *op = &call->slot->op;

        op->return_ns = op->leave_ns = return_ns;
        if (op->flags & EVT_FLAG_TIMED) {
            bool can_be_shared = evt_timer_mark_stop(call);

            op->leave_ns = evt_quick_now(&thread->clock);
            boundary_ns = can_be_shared ? op->leave_ns : 0;
        }
        if (EVT_UNLIKELY(evt_settings.choices.monitor)) {
            evt_counting_before_submit(thread, call);
            if (evt_monitor_is_sampling()) /* it does not see what comes before the next one */
                boundary_ns = 0;
        }
        evt_timer_note_submit(call);
        evt_thread_submit(thread, stream, call->slot);
        if (evt_settings.choices.sync && call->has_turn) {
            evt_completion_await(stream);
            boundary_ns = 0;
        }
    } else if (call->slot) {
        evt_timer_cancel(call);
        evt_queue_put_back(&stream->queue, call->slot);
    }
    if (EVT_LIKELY(call->has_turn)) {
        stream->boundary_ns = boundary_ns;
        stream->boundary = call->before;
    }
    evt_stream_end_call(stream, call->has_turn);
}

static void leave(struct evt_thread *thread, struct evt_stream_call *call, bool succeeded,
                  int64_t return_ns)
{
    if (EVT_LIKELY(call->stream))
        end_stream_call(thread, call, succeeded, return_ns);
    if (EVT_UNLIKELY(call->omission != EVT_NOT_OMITTED) && succeeded)
        evt_count_omitted(call->omission, 1);
}

EVT_COLD static void leave_all(struct evt_thread *thread, bool succeeded, int64_t return_ns)
{
    for (unsigned i = 0; i < thread->stream_call_count; i++)
        leave(thread, &thread->stream_calls[i], succeeded, return_ns);
}

void evt_work_exit(struct evt_thread *thread, CUresult result, int64_t return_ns)
{
    if (thread->stream_call_count == 1 && result == CUDA_SUCCESS)
        leave(thread, thread->stream_calls, true, return_ns);
    else
        leave_all(thread, result == CUDA_SUCCESS, return_ns);
    thread->stream_call_count = 0;
}
