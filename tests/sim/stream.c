#include "graph.h"

enum {
    MOST_STREAMS = 256,
    MOST_OWN_STREAMS = 8,
    DEPENDENT_GAP_NS = 400,
    LATER_STAMP_NS = 200,
    /* A thread that has waited longer for its copy takes longer to wake. */
    WAIT_PER_NS_OF_WAKING = 40,
    LONGEST_WAKING_NS = 5000,
};

_Thread_local bool sim_per_thread;

/* The lowest free place is taken, so handles come back at once. */
static struct CUstream_st streams[MOST_STREAMS];
static int streams_used;
static _Thread_local struct {
    CUstream stream;
    int number;
} own[MOST_OWN_STREAMS];

CUstream sim_stream_each(CUstream previous)
{
    for (CUstream stream = previous ? previous + 1 : streams; stream < streams + streams_used;
         stream++)
        if (stream->alive)
            return stream;
    return NULL;
}

long sim_live_streams(void)
{
    long count = 0;

    sim_lock();
    for (CUstream stream = NULL; (stream = sim_stream_each(stream));)
        count++;
    sim_unlock();
    return count;
}

static CUresult create(CUstream *result, unsigned flags)
{
    static int last_number;
    CUstream stream = streams;

    TRY(sim_status(sim_current()));
    while (stream->alive)
        if (++stream == streams + MOST_STREAMS)
            return CUDA_ERROR_OUT_OF_MEMORY;
    *stream = (struct CUstream_st){
        .alive = true, .context = sim_current(), .flags = flags, .number = ++last_number};
    if (stream == streams + streams_used)
        streams_used++;
    *result = stream;
    return CUDA_SUCCESS;
}

CUresult sim_stream_create(CUstream *result, unsigned flags)
{
    TRY(sim_status(sim_current()));
    TRY(sim_memory_check_room(0));
    TRY(create(result, flags));
    (*result)->green = sim_current_green();
    return CUDA_SUCCESS;
}

CUresult sim_green_stream_create(CUstream *result, CUcontext green, unsigned flags)
{
    TRY(sim_context_push(green));

    CUresult status = sim_stream_create(result, flags);

    sim_context_pop(NULL);
    return status;
}

static CUresult find_own(CUstream *stream)
{
    int place = 0;

    for (int i = 0; i < MOST_OWN_STREAMS; i++) {
        *stream = own[i].stream;
        if (!*stream || !(*stream)->alive || (*stream)->number != own[i].number)
            place = i;
        else if ((*stream)->context == sim_current())
            return CUDA_SUCCESS;
    }

    CUresult result = create(stream, 0);

    if (result == CUDA_SUCCESS) {
        own[place].stream = *stream;
        own[place].number = (*stream)->number;
    }
    return result;
}

CUresult sim_stream_find(CUstream handle, CUstream *stream)
{
    CUcontext context = sim_current();

    if ((uintptr_t)handle > (uintptr_t)CU_STREAM_PER_THREAD) {
        if (!handle->alive)
            sim_die("a dead stream was used");
        *stream = handle;
        return sim_status(handle->context);
    }
    TRY(sim_status(context));
    if (handle == CU_STREAM_PER_THREAD || (!handle && sim_per_thread))
        return find_own(stream);

    CUresult result = context->legacy ? CUDA_SUCCESS : create(&context->legacy, 0);

    *stream = context->legacy;
    return result;
}

static void end(CUstream stream)
{
    sim_item_set(&stream->last, NULL);
    sim_item_set(&stream->last_command, NULL);
    sim_item_set(&stream->last_kernel, NULL);
    sim_item_set(&stream->gate, NULL);
    sim_item_set(&stream->holds_until, NULL);
    while (stream->retired < stream->queued)
        sim_item_set(&stream->queue[stream->retired++ % SIM_QUEUE_DEPTH], NULL);
    sim_nodes_clear(&stream->frontier);
    stream->alive = false;
}

/* Its work goes on, and a synchronize of the context still waits for it. */
CUresult sim_stream_destroy(CUstream handle)
{
    CUstream stream = handle;

    if ((uintptr_t)handle <= (uintptr_t)CU_STREAM_PER_THREAD)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!stream->alive)
        sim_die("a dead stream was used");
    if (stream->last && (!stream->context->orphan || !stream->last->end ||
                         stream->last->end > stream->context->orphan->end))
        sim_item_set(&stream->context->orphan, stream->last);
    end(stream);
    return CUDA_SUCCESS;
}

void sim_streams_end(CUcontext context)
{
    sim_item_set(&context->orphan, NULL);
    sim_item_set(&context->fence, NULL);
    for (CUstream stream = NULL; (stream = sim_stream_each(stream));)
        if (stream->context == context)
            end(stream);
}

CUresult sim_stream_contexts(CUstream handle, CUcontext *primary, CUcontext *green)
{
    CUstream stream;

    TRY(sim_stream_find(handle, &stream));
    *primary = stream->context;
    *green = stream == handle ? stream->green : sim_current_green();
    return CUDA_SUCCESS;
}

CUresult sim_stream_context(CUstream handle, CUcontext *context)
{
    CUcontext green;

    TRY(sim_stream_contexts(handle, context, &green));
    *context = green ? green : *context;
    return CUDA_SUCCESS;
}

/* As strict as cuStreamGetId is known to be. */
CUresult sim_stream_flags(CUstream handle, unsigned *flags)
{
    CUstream stream;
    CUresult result = sim_stream_find(handle, &stream);

    if (result != CUDA_SUCCESS)
        return result;
    *flags = stream->flags;
    return sim_capture_break(stream->capture);
}

static void add_barriers(CUstream stream, struct sim_item *item)
{
    CUstream legacy = stream->context->legacy;

    sim_item_wait_for(item, stream->context->fence);
    if (stream != legacy && legacy && !(stream->flags & CU_STREAM_NON_BLOCKING))
        sim_item_wait_for(item, legacy->last);
    for (CUstream other = NULL; stream == legacy && (other = sim_stream_each(other));)
        if (other != legacy && other->context == stream->context &&
            !(other->flags & CU_STREAM_NON_BLOCKING))
            sim_item_wait_for(item, other->last);
}

static bool is_full(CUstream stream)
{
    for (; stream->retired < stream->queued; stream->retired++) {
        struct sim_item **oldest = &stream->queue[stream->retired % SIM_QUEUE_DEPTH];

        if (!sim_item_has_ended(*oldest))
            break;
        sim_item_set(oldest, NULL);
    }
    return stream->queued - stream->retired == SIM_QUEUE_DEPTH;
}

/* On a GPU, what a stamp costs depends on its stream. Here it is least on the first that has any.
 */
static int64_t stamp_delay(CUstream stream)
{
    if (!stream->context->first_stamped)
        stream->context->first_stamped = stream;
    return stream == stream->context->first_stamped ? 0 : LATER_STAMP_NS;
}

static void admit_command(CUstream stream, struct sim_item *item)
{
    bool is_launch = item->kind || item->exec;

    while (is_full(stream) || (is_launch && (stream->held || stream->context->loads)))
        sim_pause();
    item->follows = stream->last_command ? stream->last_command->command : SIM_NO_COMMAND;
    if (item->is_dependent && item->follows == SIM_KERNEL)
        item->gap = DEPENDENT_GAP_NS;
    if (item->is_overhead && item->command == SIM_KERNEL)
        item->gap += stamp_delay(stream);
    sim_channel_enter(stream, item);
}

/* `last` is the item itself, or the end of the graph that it launches. */
static void note_command(CUstream stream, struct sim_item *item, struct sim_item *last)
{
    last->command = item->command;
    sim_item_set(&stream->last_command, last);
    sim_item_set(&stream->queue[stream->queued++ % SIM_QUEUE_DEPTH], last);
    if (item->command == SIM_KERNEL || item->exec)
        sim_item_set(&stream->last_kernel, last);
    if (item->is_polled_by_calls) {
        sim_item_set(&stream->gate, item);
        stream->gate_thread = own;
    }
    if (stream->gate && !stream->gate->end && stream->gate_thread == own)
        stream->gate->last_call = sim_now();
}

static void await_copy(CUstream stream, struct sim_item *copy)
{
    int64_t began = sim_now();

    stream->held = true;
    sim_item_await(copy);
    stream->held = false;

    int64_t waking = (sim_now() - began) / WAIT_PER_NS_OF_WAKING;

    sim_spend(MIN(waking, LONGEST_WAKING_NS));
}

static CUresult submit(CUstream stream, struct sim_item *item, bool blocking)
{
    struct sim_item *last = item;

    if (sim_capture_break(sim_capture_behind_legacy(stream)))
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    TRY(sim_capture_break(stream->capture));
    if (stream->command_buffer) {
        ++*stream->command_buffer;
        return blocking ? CUDA_ERROR_NOT_PERMITTED : CUDA_SUCCESS;
    }
    sim_advance();
    if (item->command)
        admit_command(stream, item);
    item->stream = stream->number;
    item->device = stream->context->device;
    sim_item_wait_for(item, stream->last);
    add_barriers(stream, item);
    if (item->exec)
        last = sim_exec_run(item);
    else
        sim_item_schedule(item);
    sim_item_set(&stream->last, last);
    if (item->command)
        note_command(stream, item, last);
    if (!blocking)
        return CUDA_SUCCESS;
    if (item->holds_stream)
        await_copy(stream, item);
    else
        sim_item_await(last);
    return sim_status(stream->context);
}

CUresult sim_enqueue(CUstream handle, struct sim_item *item, bool blocking)
{
    CUstream stream;
    CUresult result = sim_stream_find(handle, &stream);

    if (result == CUDA_SUCCESS)
        result = submit(stream, item, blocking);
    sim_item_set(&item, NULL);
    return result;
}

CUresult sim_stream_synchronize(CUstream handle)
{
    return sim_enqueue(handle, sim_item_new(0, 0, 0), true);
}

CUresult sim_stream_query(CUstream handle)
{
    CUstream stream;

    TRY(sim_stream_find(handle, &stream));
    TRY(sim_capture_break(stream->capture));
    TRY(sim_capture_check_unsafe());
    return sim_item_is_done(stream->last) ? sim_status(stream->context) : CUDA_ERROR_NOT_READY;
}

void sim_context_drain(CUcontext context)
{
    for (CUstream stream = NULL; (stream = sim_stream_each(stream));)
        if (stream->context == context)
            sim_item_await(stream->last);
    if (context)
        sim_item_await(context->orphan);
}

void sim_context_await_kernels(CUcontext context)
{
    context->loads++;
    for (CUstream stream = NULL; (stream = sim_stream_each(stream));)
        if (stream->context == context)
            sim_item_await(stream->last_kernel);
    sim_item_await(context->orphan);
    context->loads = MAX(context->loads - 1, 0); /* 0 if the context has ended meanwhile */
}

CUresult sim_context_check_capture(CUcontext context)
{
    for (CUstream stream = NULL; (stream = sim_stream_each(stream));)
        if (stream->context == context && stream->capture)
            return sim_capture_break(stream->capture);
    return CUDA_SUCCESS;
}

CUresult sim_context_synchronize(void)
{
    CUcontext context = sim_current();

    TRY(sim_context_check_capture(context));
    sim_context_drain(context);
    return sim_status(context);
}
