#include "driver/nvml.h"
#include "objects/captures.h"
#include "objects/registry.h"
#include "timer/calibration.h"
#include "timer/queue_depth.h"
#include "timer/timer.h"
#include "util/thread.h"
#include "util/warn.h"

_Static_assert(EVT_CALIBRATION_PATIENCE < EVT_TIMER_SET_UP_PATIENCE, "it is part of setting up");

#define IDLE_PATIENCE (2 * EVT_MS)
#define IDLE_PROBE_INTERVAL (100 * EVT_MS)
#define GATE_PATIENCE (20 * EVT_MS)
#define LINK_PATIENCE (20 * EVT_MS)

enum {
    FIRST_LINKS = 4,
    FEWEST_CHANNELS_TO_SHARE = 8,
    /* Without context ids, each session loads the module anew and leaves it behind. */
    MOST_LOADS_WITHOUT_IDS = 8,
};

enum idleness {
    BUSY,
    IDLE,
    NOT_KNOWN, /* the driver is too old to be asked */
};

static bool probe_has_fired(void *event)
{
    return evt_cuda.event_query(event) != CUDA_ERROR_NOT_READY;
}

/* An event that follows all the context's work tells without waiting for it. Recording one would
 * ruin a capture, so none can begin meanwhile. It also occupies the channel of every busy stream,
 * so a second is not recorded until the first has fired. */
static enum idleness ask_if_idle(struct evt_context *context)
{
    struct evt_context_timer *timer = &context->timer;

    if (!evt_cuda.context_record_event)
        return evt_capture_is_suspected() ? BUSY : NOT_KNOWN;
    if (timer->idle_probe
            ? !probe_has_fired(timer->idle_probe)
            : evt_cuda.event_create(&timer->idle_probe, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return BUSY;
    evt_stream_query_lock();

    bool asked = !evt_capture_is_suspected() &&
                 evt_cuda.context_record_event(context->handle, timer->idle_probe) == CUDA_SUCCESS;

    evt_stream_query_unlock();
    return asked && evt_poll_until(probe_has_fired, timer->idle_probe, evt_now() + IDLE_PATIENCE)
               ? IDLE
               : BUSY;
}

static bool is_linked(void *pointer)
{
    struct evt_context *context = pointer;

    return evt_gpu_clock_link(&context->clock, context->timer.kernels) != CUDA_ERROR_NOT_READY;
}

static void start_stamps(struct evt_context *context)
{
    struct evt_context_timer *timer = &context->timer;
    enum evt_timer_choice choice = timer->options.choice;

    if (choice == EVT_TIMER_EVENTS || !timer->kernels->stamps ||
        evt_cuda.stream_create(&timer->fetch_stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS)
        return;
    if (choice == EVT_TIMER_STAMPS || timer->events_are_wrong)
        timer->stamps_until_ns = INT64_MAX;
    timer->can_stamp = true;
}

static void adopt_kernels(struct evt_context *context, struct evt_own_kernels *kernels)
{
    context->timer.kernels = kernels;
    /* Once a context has been timed on the events' clock, it has to stay on it. */
    if (context->timer.events_are_wrong && kernels->stamps && !evt_context_is_prepared(context))
        evt_gpu_clock_use_stamps(&context->clock, kernels);
    /* A kernel's first launches are slow. If this takes too long, the collector goes on with it. */
    for (int64_t i = 0, deadline_ns = evt_now() + LINK_PATIENCE; i < FIRST_LINKS; i++)
        evt_poll_until(is_linked, context, deadline_ns);
    start_stamps(context);
}

/* The context is current and idle. */
static void load_kernels(struct evt_context *context)
{
    static atomic_uint loads_without_ids;
    struct evt_context_timer *timer = &context->timer;
    struct evt_own_kernels *kernels = NULL;

    timer->awaits_idle = false;
    if (!timer->kernels && (evt_cuda.context_id || timer->options.history != EVT_HISTORY_UNKNOWN ||
                            loads_without_ids++ < MOST_LOADS_WITHOUT_IDS))
        kernels = evt_own_kernels_load(context->handle,
                                       context->device.major >= EVT_FIRST_MAJOR_WITH_STAMPS,
                                       &timer->load_error);
    if (kernels)
        adopt_kernels(context, kernels);
    else if (timer->options.choice == EVT_TIMER_STAMPS &&
             evt_own_kernels_jit_trouble(timer->load_error))
        evt_warn(EVT_WARN_TIMER, "--timer stamps cannot work (%s); events are used",
                 evt_own_kernels_jit_trouble(timer->load_error));
    if (timer->options.graph_nodes)
        context->stamper = evt_stamper_new();
}

/* A session that began in mid-run asks at once only if its options need the kernels from the start.
 * Otherwise it waits for a synchronization, by when it has seen any capture that is being added to.
 */
static bool is_idle_at_first_sight(struct evt_context *context)
{
    const struct evt_timer_options *options = &context->timer.options;
    bool is_urgent = options->graph_nodes || options->choice == EVT_TIMER_STAMPS ||
                     context->timer.events_are_wrong;

    if (options->history == EVT_HISTORY_ALL)
        return !evt_capture_is_open();
    if (options->history == EVT_HISTORY_UNKNOWN && !is_urgent)
        return false;

    enum idleness found = ask_if_idle(context);

    return found == IDLE || (found == NOT_KNOWN && is_urgent);
}

/* Half are left for the program's own waits. With fewer than four left, the driver runs out of free
 * ones even so. */
static unsigned channel_budget(unsigned connections)
{
    return connections >= FEWEST_CHANNELS_TO_SHARE ? connections / 2 : 0;
}

/* Returns whether the context is idle, with its kernels loaded if they can be. */
static bool start(struct evt_context *context)
{
    struct evt_context_timer *timer = &context->timer;
    const struct evt_timer_options *options = &timer->options;
    bool has_stamps =
        context->device.major >= EVT_FIRST_MAJOR_WITH_STAMPS && options->choice != EVT_TIMER_EVENTS;
    struct evt_own_kernels *kept = evt_own_kernels_find(context->handle);

    if (options->choice == EVT_TIMER_STAMPS && !has_stamps)
        evt_warn(
            EVT_WARN_TIMER,
            "--timer stamps needs compute capability 9.0, and GPU %d has %d.%d; events are used",
            (int)context->info.device, (int)context->device.major, (int)context->device.minor);
    timer->channel_budget = channel_budget(options->connections);
    timer->events_are_wrong = has_stamps && evt_is_confidential();
    if (kept)
        adopt_kernels(context, kept);
    timer->awaits_idle = options->graph_nodes || (!kept && (options->calibrate || has_stamps));
    if (!timer->awaits_idle || !is_idle_at_first_sight(context))
        return false;
    load_kernels(context);
    return true;
}

bool evt_timer_set_up(struct evt_context *context, const struct evt_timer_options *options)
{
    struct evt_cuda_scope scope;
    CUresult result = CUDA_ERROR_INVALID_CONTEXT;
    bool is_idle = false;

    context->timer.options = *options;
    context->info.bias = evt_default_bias;
    if (evt_cuda_enter(&scope, context->handle)) {
        result = evt_context_describe(context);
        if (result == CUDA_SUCCESS)
            result = evt_gpu_clock_init(&context->clock);
        is_idle = result == CUDA_SUCCESS && start(context);
        evt_cuda_leave(&scope);
    }
    if (result != CUDA_SUCCESS) {
        evt_warn(EVT_WARN_EVENTS, "cannot create events (%s); operations are listed without times",
                 evt_cuda_error(result));
        return false;
    }
    if (!options->calibrate || evt_calibration_recall(context, &context->info.bias))
        return true;
    if (!is_idle || options->history == EVT_HISTORY_UNKNOWN)
        context->timer.awaits_calibration = true;
    else
        evt_calibrate(context, &context->info.bias);
    return true;
}

static bool is_in_call(struct evt_stream *stream)
{
    bool is_free = pthread_mutex_trylock(&stream->turn) == 0;

    if (is_free)
        pthread_mutex_unlock(&stream->turn);
    return !is_free;
}

/* Of the work that evtrace has seen. The collector does not wait for untimed work, so its word
 * counts only where the driver `will_be_asked` too. */
static bool has_unfinished_work(const struct evt_context *context, bool will_be_asked)
{
    g_autoptr(GPtrArray) streams = evt_registry_streams();

    for (guint i = 0; i < streams->len; i++) {
        struct evt_stream *stream = streams->pdata[i];

        if (stream->context != context)
            continue;
        if (is_in_call(stream) ||
            (stream->timer.last_work_ns > evt_stream_confirmed_ns(stream) &&
             (!will_be_asked || stream->queue.finished_count < stream->queue.submitted_count)))
            return true;
    }
    return false;
}

/* Other threads' launches wait meanwhile, since loading would wait for one that slipped in. */
static void load_kernels_if_idle(struct evt_context *context, bool was_synchronized)
{
    context->timer.is_loading = true;
    if (!has_unfinished_work(context, !was_synchronized) &&
        (was_synchronized || ask_if_idle(context) == IDLE))
        load_kernels(context);
    context->timer.is_loading = false;
}

EVT_COLD void evt_timer_note_sync(struct evt_context *context, const struct evt_sync *sync)
{
    struct evt_context_timer *timer = &context->timer;
    bool whole_context = !sync->stream;
    struct evt_cuda_scope scope;

    evt_queue_note_sync(context, sync);
    if (!timer->awaits_idle || context->state != EVT_CONTEXT_LIVE ||
        !evt_lock_within(&context->gate, GATE_PATIENCE))
        return;

    int64_t now = evt_now();
    bool is_due = whole_context || now - timer->idle_probed_ns > IDLE_PROBE_INTERVAL;

    if (timer->awaits_idle && is_due && context->state == EVT_CONTEXT_LIVE &&
        evt_cuda_enter(&scope, context->handle)) {
        timer->idle_probed_ns = now;
        load_kernels_if_idle(context, whole_context);
        evt_cuda_leave(&scope);
    }
    pthread_mutex_unlock(&context->gate);
}

/* An old driver can be asked only about the legacy stream, which follows the blocking streams. */
static bool is_idle_at_the_end(struct evt_context *context)
{
    enum idleness found = ask_if_idle(context);
    CUstreamCaptureStatus capture;

    if (found != NOT_KNOWN)
        return found == IDLE;
    evt_stream_query_lock();

    bool is_idle = !evt_capture_is_suspected() &&
                   evt_cuda.stream_capturing(CU_STREAM_LEGACY, &capture) == CUDA_SUCCESS &&
                   evt_cuda.stream_query(CU_STREAM_LEGACY) == CUDA_SUCCESS;

    evt_stream_query_unlock();
    return is_idle;
}

bool evt_timer_awaits_calibration(const struct evt_context *context)
{
    return context->state == EVT_CONTEXT_LIVE && context->timer.awaits_calibration &&
           context->busy_streams;
}

bool evt_timer_calibrate_late(struct evt_context *context)
{
    struct evt_context_timer *timer = &context->timer;
    struct evt_cuda_scope scope;

    if (!evt_timer_awaits_calibration(context))
        return false;
    timer->awaits_calibration = false;
    if (evt_calibration_recall(context, &context->info.bias))
        return true;
    if (evt_lock_within(&context->gate, GATE_PATIENCE)) {
        if (timer->awaits_idle && context->state == EVT_CONTEXT_LIVE &&
            evt_cuda_enter(&scope, context->handle)) {
            if (is_idle_at_the_end(context))
                load_kernels(context);
            evt_cuda_leave(&scope);
        }
        pthread_mutex_unlock(&context->gate);
    }
    return evt_calibrate(context, &context->info.bias);
}

void evt_timer_trim(struct evt_context *context)
{
    /* Waits for a launching thread that is asking about an event which has just become spare. */
    pthread_mutex_lock(&context->timer.lock);
    pthread_mutex_unlock(&context->timer.lock);
    evt_event_pool_trim(&context->events);
}

void evt_timer_release(struct evt_context *context, bool may_wait)
{
    evt_timer_trim(context);
    evt_gpu_clock_release(&context->clock);
    if (context->timer.fetch_stream)
        evt_cuda.stream_destroy(context->timer.fetch_stream);
    if (context->timer.idle_probe)
        evt_cuda.event_destroy(context->timer.idle_probe);
    if (context->timer.channel_probe)
        evt_cuda.event_destroy(context->timer.channel_probe);
    if (context->stamper && may_wait && !evt_capture_is_open())
        evt_stamper_unload(context->stamper);
    else if (context->stamper)
        evt_stamper_keep(context->stamper);
}
