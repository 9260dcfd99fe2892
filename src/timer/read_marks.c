#include "timer/timer.h"
#include "util/clock.h"

/* The two clocks run alike, so this only has to follow the rounding of elapsed times. */
#define LINK_INTERVAL EVT_SECOND

enum {
    LINKS_IN_A_ROW = 4, /* the first after a pause is slow, and the quickest one counts */
};

static struct evt_stamp_pool *stamps_of(const struct evt_context *context)
{
    return context->timer.kernels ? context->timer.kernels->stamps : NULL;
}

CUresult evt_timer_refresh(struct evt_context *context, bool is_active)
{
    struct evt_context_timer *timer = &context->timer;
    struct evt_stamp_pool *stamps = stamps_of(context);
    bool has_stamps = stamps && evt_stamp_pool_is_in_use(stamps);
    bool needs_link = context->clock.linked_ns
                          ? (has_stamps || (is_active && context->stamper)) &&
                                evt_now() - context->clock.linked_ns > LINK_INTERVAL
                          : timer->kernels != NULL;
    CUresult result = CUDA_SUCCESS;

    for (int i = 0; needs_link && i < LINKS_IN_A_ROW && result == CUDA_SUCCESS; i++)
        result = evt_gpu_clock_link(&context->clock, timer->kernels);
    if (has_stamps && (result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY))
        result = evt_stamp_pool_fetch(stamps, timer->fetch_stream);
    return result;
}

CUresult evt_timer_query(const struct evt_context *context, const struct evt_mark *mark)
{
    if (!mark->cell)
        return evt_cuda.event_query(mark->event);
    return context->clock.linked_ns && evt_stamp_pool_is_written(stamps_of(context), mark->cell)
               ? CUDA_SUCCESS
               : CUDA_ERROR_NOT_READY;
}

/* The fetched copy of the cells may lack a stamp, although a later mark is known to have passed. */
static CUresult read_stamp(struct evt_context *context, struct evt_mark *mark, int64_t *gpu_ns)
{
    CUresult result = evt_timer_query(context, mark);

    mark->was_read = result == CUDA_SUCCESS;
    if (mark->was_read)
        *gpu_ns = evt_stamp_pool_read(stamps_of(context), mark->cell) + context->clock.stamp_offset;
    return result;
}

CUresult evt_timer_read(struct evt_context *context, struct evt_mark *mark, int64_t *gpu_ns)
{
    if (mark->cell)
        return read_stamp(context, mark, gpu_ns);

    CUresult result = evt_gpu_clock_read(&context->clock, mark->event, gpu_ns);

    if (result == CUDA_SUCCESS)
        evt_gpu_clock_offer(&context->clock, &mark->event, *gpu_ns);
    return result;
}

CUresult evt_timer_anchor(struct evt_context *context, bool was_crowded, struct evt_anchor *anchor)
{
    struct evt_context_timer *timer = &context->timer;
    int64_t began = evt_now();
    CUresult result = evt_gpu_clock_anchor(&context->clock, anchor);

    timer->probed_beside_download |= began < timer->downloads_until_ns;
    if (result != CUDA_SUCCESS)
        return result;
    anchor->context = context->info.id;
    if (anchor->delayed && (was_crowded || timer->probed_beside_download))
        anchor->delayed = evt_gpu_looks_shared(timer);
    else
        evt_context_timer_note_delays(timer,
                                      (uint16_t)(timer->recent_delays << 1 | anchor->delayed));
    timer->probed_beside_download = false;
    return result;
}

bool evt_timer_has_channels_to_spare(const struct evt_context *context, unsigned busy_streams)
{
    return busy_streams <= context->timer.channel_budget;
}

static void collect(struct evt_context *context, struct evt_mark *mark, struct evt_used_marks *used)
{
    if (mark->cell)
        evt_stamp_pool_return(stamps_of(context), mark->cell, !mark->was_read);
    evt_event_pool_gather(&context->events, &used->events, &mark->event);
    *mark = (struct evt_mark){0};
}

void evt_timer_collect_marks(struct evt_context *context, struct evt_slot *slot,
                             struct evt_used_marks *used)
{
    collect(context, &slot->start, used);
    collect(context, &slot->stop, used);
}

void evt_timer_recycle_marks(struct evt_context *context, struct evt_used_marks *used)
{
    evt_event_pool_return(&context->events, &used->events);
}
