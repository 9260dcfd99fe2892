#include "collector/harvest.h"

#include "collector/nodes.h"

/* The start is read as soon as it has fired, while the clock's base is still near it. */
static CUresult read_events(struct evt_harvest *harvest, struct evt_slot *slot)
{
    struct evt_gpu_clock *clock = &harvest->stream->context->clock;
    struct evt_op *op = &slot->op;
    CUresult result = CUDA_SUCCESS;

    if (op->flags & EVT_FLAG_SHARED_START)
        op->start_gpu = harvest->last_stop_gpu;
    else if (!slot->start_read)
        result = evt_gpu_clock_read(clock, slot->start, &op->start_gpu);
    if (result == CUDA_SUCCESS && !slot->start_read)
        evt_watch_confirm(&harvest->watch);
    slot->start_read = result == CUDA_SUCCESS;
    if (result == CUDA_SUCCESS)
        result = evt_gpu_clock_read(clock, slot->stop, &op->stop_gpu);
    if (result == CUDA_SUCCESS) {
        harvest->last_stop_gpu = op->stop_gpu;
        evt_watch_confirm(&harvest->watch);
        evt_gpu_clock_offer(clock, &slot->stop, op->stop_gpu);
    } else if (result == CUDA_ERROR_NOT_READY) {
        /* Only a query is bound to report a fault. */
        CUresult status = evt_cuda.event_query(slot->stop);

        result = status == CUDA_SUCCESS ? result : status;
    }
    return result;
}

/* Returns false if the operation is still running. */
static bool settle(struct evt_harvest *harvest, struct evt_slot *slot, bool *events_live)
{
    if (!(slot->op.flags & EVT_FLAG_TIMED))
        return true;
    if (*events_live) {
        CUresult result = read_events(harvest, slot);

        if (result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY)
            return result == CUDA_SUCCESS;
        evt_context_fail(harvest->stream->context, result);
        *events_live = false;
    }
    slot->op.flags &= ~(uint32_t)EVT_FLAG_TIMED;
    slot->op.flags |= slot->op.return_ns <= evt_stream_confirmed_ns(harvest->stream)
                          ? EVT_FLAG_UNTIMED
                          : EVT_FLAG_UNFINISHED;
    return true;
}

static void finish(struct evt_harvest *harvest, struct evt_journal *journal, struct evt_slot *slot)
{
    if (slot->replay.gathered)
        evt_nodes_add(journal, harvest->stream, slot);
    else
        evt_journal_add(journal, harvest->stream, slot, true);
    if (harvest->stream->context && !(slot->op.flags & EVT_FLAG_TIMED))
        evt_watch_remember(&harvest->watch, slot);
    evt_slot_clear(slot);
}

void evt_harvest_run(struct evt_harvest *harvest, struct evt_journal *journal, bool events_live)
{
    struct evt_spares finished = {0};
    uint64_t count = 0;

    while (harvest->pending.first && settle(harvest, harvest->pending.first, &events_live)) {
        struct evt_slot *slot = evt_slot_list_shift(&harvest->pending);

        finish(harvest, journal, slot);
        evt_spares_add(&finished, slot);
        count++;
    }
    if (count)
        evt_queue_recycle(&harvest->stream->queue, &finished, count);
}

void evt_harvest_announce(struct evt_harvest *harvest, struct evt_journal *journal)
{
    for (struct evt_slot *slot = harvest->pending.first; slot; slot = slot->next) {
        if (!slot->announced)
            evt_journal_add(journal, harvest->stream, slot, false);
        slot->announced = true;
    }
}
