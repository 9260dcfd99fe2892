#include "sim.h"

enum {
    MOST_GRAPHS = 1024
};

static struct CUgraph_st graphs[MOST_GRAPHS]; /* reused in turn */
static _Thread_local CUstreamCaptureMode thread_mode;

CUresult sim_capture_break(CUgraph capture)
{
    if (!capture)
        return CUDA_SUCCESS;
    capture->invalid = true;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult sim_capture_mode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode before = thread_mode;

    thread_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

CUresult sim_capture_check_unsafe(void)
{
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return CUDA_SUCCESS;
    for (CUstream stream = NULL; (stream = sim_stream_each(stream));) {
        CUgraph capture = stream->capture;

        if (capture && capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
            (capture->thread == &thread_mode || (capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                                                 thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL)))
            return sim_capture_break(capture);
    }
    return CUDA_SUCCESS;
}

CUgraph sim_capture_behind_legacy(CUstream legacy)
{
    if (legacy != legacy->context->legacy)
        return NULL;
    for (CUstream stream = NULL; (stream = sim_stream_each(stream));)
        if (stream->capture && stream->context == legacy->context &&
            !(stream->flags & CU_STREAM_NON_BLOCKING))
            return stream->capture;
    return NULL;
}

CUresult sim_capture_begin(CUstream handle, CUstreamCaptureMode mode)
{
    static unsigned count;
    CUstream stream;
    CUresult result = sim_stream_find(handle, &stream);

    if (result != CUDA_SUCCESS)
        return result;
    if (stream->capture || stream == stream->context->legacy)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    stream->capture = &graphs[count++ % MOST_GRAPHS];
    *stream->capture = (struct CUgraph_st){.origin = stream, .thread = &thread_mode, .mode = mode};
    return CUDA_SUCCESS;
}

CUresult sim_capture_end(CUstream handle, CUgraph *graph)
{
    CUstream stream;
    CUresult result = sim_stream_find(handle, &stream);

    if (result != CUDA_SUCCESS || !stream->capture)
        return result ? result : CUDA_ERROR_ILLEGAL_STATE;

    CUgraph capture = stream->capture;

    for (CUstream member = NULL; (member = sim_stream_each(member));)
        if (member->capture == capture)
            member->capture = NULL;
    capture->origin = NULL;
    *graph = capture->invalid ? NULL : capture;
    return capture->invalid ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult sim_capture_status(CUstream handle, CUstreamCaptureStatus *status)
{
    CUstream stream;
    CUresult result = sim_stream_find(handle, &stream);

    if (result != CUDA_SUCCESS)
        return result;
    *status = !stream->capture           ? CU_STREAM_CAPTURE_STATUS_NONE
              : stream->capture->invalid ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                         : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return sim_capture_behind_legacy(stream) ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : CUDA_SUCCESS;
}

CUresult sim_graph_instantiate(CUgraphExec *exec, CUgraph graph)
{
    *exec = (CUgraphExec)graph;
    return graph ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult sim_graph_launch(CUgraphExec exec, CUstream handle)
{
    if (!exec)
        return CUDA_ERROR_INVALID_VALUE;
    return sim_enqueue(handle, sim_item_new(3000, 1400, ((CUgraph)exec)->duration), false);
}
