#include <stdlib.h>

#include "sim.h"

enum {
    LATENCY_NS = 1200,
    GAP_NS = 1400,
};

struct CUevent_st {
    CUcontext context; /* NULL once destroyed */
    unsigned generation;
    unsigned flags;
    struct sim_item *item;
    CUgraph capture;
    CUevent next_free;
    CUevent next_made;
};

static CUevent free_events, made_events;

static CUresult status(CUevent event)
{
    if (!event)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!event->context || event->generation != event->context->generation)
        sim_die("a dead event was used");
    return sim_status(event->context);
}

CUresult sim_event_create(CUevent *result, unsigned flags)
{
    CUcontext context = sim_current();
    CUevent event = free_events;

    if (sim_status(context))
        return sim_status(context);
    if (event) {
        free_events = event->next_free;
    } else if ((event = calloc(1, sizeof *event))) {
        event->next_made = made_events;
        made_events = event;
    } else {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    event->context = context;
    event->generation = context->generation;
    event->flags = flags;
    *result = event;
    return CUDA_SUCCESS;
}

CUresult sim_event_destroy(CUevent event)
{
    if (status(event))
        return status(event);
    sim_item_set(&event->item, NULL);
    event->context = NULL;
    event->capture = NULL;
    event->next_free = free_events;
    free_events = event;
    return CUDA_SUCCESS;
}

CUresult sim_event_record(CUevent event, CUstream handle)
{
    CUstream stream;
    CUresult result = status(event) ? status(event) : sim_stream_find(handle, &stream);

    if (result != CUDA_SUCCESS)
        return result;
    if (stream->context != event->context)
        return CUDA_ERROR_INVALID_HANDLE;
    event->capture = stream->capture;
    if (stream->capture)
        return CUDA_SUCCESS;

    struct sim_item *item = sim_item_new(LATENCY_NS, GAP_NS, 0);

    sim_item_set(&event->item, item);
    return sim_enqueue(handle, item, false);
}

CUresult sim_event_query(CUevent event, bool wait)
{
    CUresult result = status(event) ? status(event) : sim_capture_check_unsafe();

    if (result != CUDA_SUCCESS)
        return result;
    if (event->capture) {
        sim_capture_break(event->capture);
        return CUDA_ERROR_CAPTURED_EVENT;
    }
    if (wait)
        sim_item_await(event->item);
    return sim_item_is_done(event->item) ? status(event) : CUDA_ERROR_NOT_READY;
}

CUresult sim_event_elapsed(float *ms, CUevent from, CUevent to)
{
    if (status(from) || status(to))
        return status(from) ? status(from) : status(to);
    if (from->context != to->context || !from->item || !to->item || from->capture || to->capture ||
        ((from->flags | to->flags) & CU_EVENT_DISABLE_TIMING))
        return CUDA_ERROR_INVALID_HANDLE;
    if (!sim_item_is_done(from->item) || !sim_item_is_done(to->item))
        return CUDA_ERROR_NOT_READY;

    int device = from->context->device;

    *ms = (float)((double)(sim_gpu_time(device, to->item->end) -
                           sim_gpu_time(device, from->item->end)) /
                  1e6);
    return CUDA_SUCCESS;
}

CUresult sim_event_wait(CUstream handle, CUevent event)
{
    CUstream stream;
    CUresult result = status(event) ? status(event) : sim_stream_find(handle, &stream);

    if (result != CUDA_SUCCESS)
        return result;
    if (event->capture && event->capture->origin) {
        stream->capture = event->capture;
        return CUDA_SUCCESS;
    }
    if (stream->capture)
        return sim_capture_break(stream->capture);

    struct sim_item *item = sim_item_new(0, 0, 0);

    sim_item_wait_for(item, event->item);
    return sim_enqueue(handle, item, false);
}
