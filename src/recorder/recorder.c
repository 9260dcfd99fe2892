#include "recorder/recorder.h"

#include "base/clock.h"
#include "core/self.h"
#include "core/state.h"
#include "recorder/kernels.h"
#include "recorder/lifetime.h"
#include "recorder/settings.h"
#include "recorder/work.h"

struct evt_settings evt_settings;

void evt_recorder_configure(const struct evt_options *options)
{
    evt_settings = (struct evt_settings){
        .options = options,
        .launches_block = g_strcmp0(g_getenv("CUDA_LAUNCH_BLOCKING"), "1") == 0,
        .one_connection = g_strcmp0(g_getenv("CUDA_DEVICE_MAX_CONNECTIONS"), "1") == 0,
    };
}

static bool is_wanted(enum evt_mode mode, unsigned action)
{
    return mode == EVT_MODE_RECORDING ||
           (mode == EVT_MODE_PAUSED && action >= EVT_DO_BEGIN_CAPTURE) ||
           (mode == EVT_MODE_CLOSED && evt_action_is_work(action));
}

struct evt_thread *evt_recorder_claim(const struct evt_call *call)
{
    enum evt_mode mode = evt_mode();

    if (!is_wanted(mode, call->action))
        return NULL;

    const struct evt_self *self = &evt_self;

    if (self->role == EVT_THREAD_OWN ||
        (self->role == EVT_THREAD_CALIBRATING && !evt_action_is_work(call->action)))
        return NULL;

    struct evt_thread *thread = self->thread ? self->thread : evt_thread_get();

    if (!thread || thread->call)
        return NULL;
    thread->call = thread->args.call = call;
    thread->kernel_name = NULL;
    thread->mode = self->role == EVT_THREAD_PROGRAM ? mode : EVT_MODE_OFF;
    return thread;
}

static bool visits_stream(unsigned action)
{
    return evt_action_is_work(action) || action == EVT_DO_ORDER || action == EVT_DO_BEGIN_CAPTURE;
}

void evt_recorder_enter(struct evt_thread *thread)
{
    unsigned action = thread->call->action;

    if (thread->mode == EVT_MODE_RECORDING && visits_stream(action))
        evt_work_enter(thread);
    else if (action == EVT_DO_SYNC)
        thread->enter_ns = evt_now();
    else if (action == EVT_DO_ORDER_ALL)
        evt_state.order_epoch++;
    else if (action > EVT_DO_END_CAPTURE)
        evt_lifetime_enter(thread);
}

/* A capture that went wrong ends with an error. */
static void count_capture_end(CUresult result)
{
    bool ended = result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
                 result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED;

    if (ended && evt_state.captures > 0)
        evt_state.captures--;
}

static void note_success(struct evt_thread *thread)
{
    switch (thread->call->action) {
    case EVT_DO_SYNC:
        if (evt_settings.options->choices.kinds >> EVT_KIND_SYNC & 1)
            evt_thread_add_span(thread, EVT_KIND_SYNC, thread->enter_ns);
        break;
    case EVT_DO_ORDER_ALL:
        evt_state.order_epoch++;
        break;
    case EVT_DO_BEGIN_CAPTURE:
        evt_state.captures++;
        break;
    case EVT_DO_NAME_FUNCTION:
        evt_kernels_note_name(&thread->args);
        break;
    case EVT_DO_SHAPE_FUNCTION:
        evt_kernels_note_shape(&thread->args);
        break;
    case EVT_DO_START_PROFILER:
        if (evt_settings.options->choices.capture_range)
            evt_state_resume();
        break;
    case EVT_DO_STOP_PROFILER:
        if (evt_settings.options->choices.capture_range)
            evt_state_pause();
        break;
    default:
        if (thread->mode == EVT_MODE_CLOSED)
            evt_state.dropped++;
    }
}

void evt_recorder_exit(struct evt_thread *thread, CUresult result)
{
    int64_t return_ns = evt_now();
    unsigned action = thread->call->action;

    if (thread->visit_count)
        evt_work_exit(thread, result, return_ns);
    else if (thread->mode == EVT_MODE_OFF)
        evt_self.returned_ns = return_ns;
    else if (action == EVT_DO_END_CAPTURE)
        count_capture_end(result);
    else if (action > EVT_DO_END_CAPTURE)
        evt_lifetime_exit(thread, result);
    if (result == CUDA_SUCCESS)
        note_success(thread);
    thread->call = NULL;
}
