#include "recorder/counting.h"

#include <stdlib.h>
#include <string.h>

#include "launch/budget.h"
#include "launch/completion.h"
#include "launch/launch_args.h"
#include "launch/resolve.h"
#include "launch/settings.h"
#include "model/shapes.h"
#include "objects/shape_table.h"
#include "objects/thread_role.h"
#include "util/keep_errno.h"

enum {
    OPERATIONS_BEFORE_A_RING = 4 /* a program may make a stream for each launch */
};

/* A kernel's launch, as the program gave it. */
struct launch {
    CUstream stream;
    uint64_t hash; /* of all else */
};

/* Independent multiplications, which the CPU overlaps. */
static uint64_t hash_launch(uint64_t function, const uint32_t sizes[7])
{
    return function * UINT64_C(0xd1342543de82ef95) +
           (sizes[0] | (uint64_t)sizes[1] << 32) * UINT64_C(0x369dea0f31a53f85) +
           (sizes[2] | (uint64_t)sizes[6] << 32) * UINT64_C(0xaf251af3b0f025b5) +
           ((sizes[3] | (uint64_t)sizes[4] << 32) ^ (uint64_t)sizes[5] << 16) *
               UINT64_C(0x2545f4914f6cdd1d);
}

/* False for any other call, and for those that launch on several devices or take the block from an
 * earlier call. The two forms are read by position, which is far less code to fetch than by role.
 */
static bool read_launch(const struct evt_call *call, const uint64_t *words, struct launch *launch)
{
    if (EVT_LIKELY(call->roles[8] == EVT_ARG_STREAM && call->roles[0] == EVT_ARG_FUNCTION)) {
        const uint32_t sizes[] = {(uint32_t)words[1], (uint32_t)words[2], (uint32_t)words[3],
                                  (uint32_t)words[4], (uint32_t)words[5], (uint32_t)words[6],
                                  (uint32_t)words[7]};

        *launch = (struct launch){(CUstream)(uintptr_t)words[8], hash_launch(words[0], sizes)};
        return true;
    }
    if (call->roles[0] != EVT_ARG_CONFIG || !words[0])
        return false;

    const CUlaunchConfig *config = (const void *)(uintptr_t)words[0];
    const uint32_t sizes[] = {config->gridDimX,      config->gridDimY,  config->gridDimZ,
                              config->blockDimX,     config->blockDimY, config->blockDimZ,
                              config->sharedMemBytes};

    *launch = (struct launch){config->hStream,
                              hash_launch(words[1], sizes) + evt_launch_is_dependent(config)};
    return true;
}

/* What tells shapes apart for a thread. A handle counts only until code is unloaded. */
static uint64_t key_of(const struct evt_call *call, const struct evt_stream *stream, uint64_t hash)
{
    uint64_t where = (uintptr_t)stream->context ^ (uint64_t)evt_unload_epoch() << 40;

    return evt_mix(evt_mix(where, hash), (uintptr_t)call) | UINT64_C(1) << 63;
}

/* The other calls take lists or structs, or may wait. */
static bool is_plain_transfer(const struct evt_args *args)
{
    return (args->call->action == EVT_DO_MEMSET ||
            (args->call->action == EVT_DO_MEMCPY && evt_has_arg(args, EVT_ARG_FROM))) &&
           evt_has_arg(args, EVT_ARG_TO) && evt_has_arg(args, EVT_ARG_STREAM);
}

static uint64_t hash_transfer(const struct evt_args *args, const struct evt_stream *stream)
{
    static const enum evt_role roles[] = {EVT_ARG_TO, EVT_ARG_FROM, EVT_ARG_SIZE, EVT_ARG_HEIGHT};
    uint64_t hash = evt_mix((uintptr_t)args->call, (uint64_t)evt_free_epoch() << 32);

    hash = evt_mix(evt_mix(hash, (uintptr_t)stream->context), evt_unload_epoch());
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
        hash = evt_mix(hash, evt_arg(args, roles[i], 0));
    return hash;
}

/* Gives the thread back if it has counted the launch, and then holds the stream's turn. Only a
 * thread with a sampler of this session begins a run. */
static struct evt_thread *count(struct evt_thread *thread, const struct evt_call *call,
                                struct evt_stream *stream, uint64_t key)
{
    const struct evt_launch_ring *ring = &stream->ring;

    if (EVT_UNLIKELY(pthread_mutex_trylock(&stream->turn) != 0))
        return NULL;
    if (EVT_LIKELY(evt_ring_head(ring) != ring->limit &&
                   evt_ring_continues(ring, thread->tid, thread->status.label) && thread->monitor))
        thread->counted_shape = evt_monitor_sampler_skip(thread->monitor, key);
    if (EVT_UNLIKELY(!thread->counted_shape)) {
        pthread_mutex_unlock(&stream->turn);
        return NULL;
    }
    thread->call = call;
    /* For hang reports. Its time stays that of an earlier call in the run. */
    atomic_store_explicit(&thread->status.call, call, memory_order_release);
    return thread;
}

EVT_HOT EVT_OUT_OF_LINE static struct evt_stream *
find_stream(struct evt_thread *thread, const struct evt_call *call, CUstream handle)
{
    thread->call = call;

    struct evt_stream *stream = evt_resolve_known_stream(thread, handle);

    thread->call = NULL;
    return stream;
}

EVT_HOT EVT_OUT_OF_LINE static struct evt_thread *
count_transfer(struct evt_thread *thread, const struct evt_call *call, const uint64_t *words)
{
    struct evt_args args = {call, words};
    struct evt_stream *stream = thread->monitor && is_plain_transfer(&args)
                                    ? find_stream(thread, call, evt_launch_stream(&args, 0))
                                    : NULL;

    if (!stream)
        return NULL;

    uint64_t hash = hash_transfer(&args, stream);
    const struct evt_known_transfer *known =
        &thread->monitor->transfers[hash % EVT_KNOWN_TRANSFERS];

    return known->arguments == hash ? count(thread, call, stream, known->shape_key) : NULL;
}

/* Which stream a default handle means depends on the current context, which costs a driver call to
 * find. That is spared while the process has only one. */
static bool is_last_stream(const struct evt_stream *last, const struct evt_call *call,
                           CUstream handle)
{
    CUstream usual = call->per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;

    return last && last->key.handle == (handle ? handle : usual) &&
           !atomic_load_explicit(&last->retired, memory_order_relaxed) &&
           (evt_monitor_has_one_context() || !last->key.current);
}

EVT_HOT struct evt_thread *evt_counting_enter(const struct evt_call *call, const uint64_t *words)
{
    struct evt_self self = evt_self;
    struct evt_thread *thread = self.thread;
    struct launch launch;

    if (EVT_UNLIKELY(!thread || self.role != EVT_THREAD_PROGRAM || thread->call))
        return NULL;
    if (EVT_UNLIKELY(!read_launch(call, words, &launch)))
        return count_transfer(thread, call, words);

    struct evt_stream *stream = thread->last_stream;

    if (EVT_UNLIKELY(!is_last_stream(stream, call, launch.stream)) &&
        !(stream = find_stream(thread, call, launch.stream)))
        return NULL;
    return count(thread, call, stream, key_of(call, stream, launch.hash));
}

EVT_COLD static void note_failure(CUresult result)
{
    EVT_KEEP_ERRNO;

    if (evt_cuda_is_fault(result))
        evt_completion_note_fault(NULL, result);
}

EVT_HOT void evt_counting_exit(struct evt_thread *thread, CUresult result)
{
    struct evt_stream *stream = thread->last_stream;

    if (EVT_LIKELY(result == CUDA_SUCCESS))
        evt_ring_push(&stream->ring, thread->counted_shape);
    if (EVT_UNLIKELY(stream->ring.barrier_work))
        atomic_fetch_add(stream->ring.barrier_work, 1);
    atomic_store_explicit(&stream->turn_overdue, false, memory_order_relaxed);
    pthread_mutex_unlock(&stream->turn);
    if (EVT_UNLIKELY(result != CUDA_SUCCESS))
        note_failure(result);
    thread->counted_shape = 0;
    thread->call = NULL;
    atomic_store_explicit(&thread->status.call, NULL, memory_order_release);
}

EVT_OUT_OF_LINE bool evt_counting_end_run(struct evt_thread *thread, struct evt_stream_call *call)
{
    struct evt_launch_ring *ring = &call->stream->ring;

    call->run_epoch = evt_run_epoch();

    bool is_in_run =
        call->has_turn && evt_ring_continues(ring, evt_thread_id(thread), thread->status.label);

    evt_ring_end_run(ring, thread->enter_ns);
    return is_in_run;
}

/* Not if the call may wait for the GPU, since its times then tell of the work before it. */
static bool can_be_counted(const struct evt_op *op)
{
    return (op->kind == EVT_KIND_KERNEL || op->kind == EVT_KIND_MEMCPY ||
            op->kind == EVT_KIND_MEMSET) &&
           !(op->flags & EVT_FLAG_BLOCKING) && op->source != EVT_MEMORY_PAGEABLE &&
           op->destination != EVT_MEMORY_PAGEABLE;
}

static struct evt_known_shape *meet_shape(struct evt_thread *thread, uint64_t key,
                                          const struct evt_op *op, const struct evt_kernel *kernel)
{
    struct evt_known_shape *known = evt_monitor_sampler_add(thread->monitor, key);
    struct evt_shape shape = {evt_shape_of(op), kernel ? &kernel->info : NULL,
                              thread->call->symbol};

    shape.info.call = evt_call_number(thread->call);
    known->is_collective = kernel && strstr(kernel->info.name, "nccl");
    if (!known->is_collective && can_be_counted(op))
        known->number = evt_shapes_number(&shape);
    return known;
}

/* Host memory can be pinned and unpinned unseen, so it has to be asked about every time. */
static void remember_transfer(struct evt_thread *thread, const struct evt_stream *stream,
                              const struct evt_op *op, uint64_t shape_key)
{
    if (!is_plain_transfer(&thread->args) || op->destination != EVT_MEMORY_DEVICE ||
        (op->kind == EVT_KIND_MEMCPY && op->source != EVT_MEMORY_DEVICE))
        return;

    uint64_t hash = hash_transfer(&thread->args, stream);

    thread->monitor->transfers[hash % EVT_KNOWN_TRANSFERS] =
        (struct evt_known_transfer){hash, shape_key};
}

/* These options want something of every launch. */
static bool allows_runs(void)
{
    const struct evt_choices *choices = &evt_settings.choices;

    return !choices->stacks && !choices->sync && !choices->every_call &&
           !evt_settings.launches_block;
}

void evt_counting_choose(struct evt_thread *thread, struct evt_stream_call *call, struct evt_op *op,
                         const struct evt_kernel *kernel, bool is_in_run)
{
    const struct evt_manifest *manifest = thread->replay.manifest;
    const void *graph = evt_arg_pointer(&thread->args, EVT_ARG_EXEC);
    struct launch launch;

    if (!read_launch(thread->call, thread->args.words, &launch))
        launch.hash = evt_mix(evt_shape_hash(op), (uintptr_t)graph) + (op->flags & EVT_SHAPE_FLAGS);

    uint64_t key = key_of(thread->call, call->stream, launch.hash);
    /* Unlike the key, it is the same in every thread. No line's time is estimated from another's.
     */
    uint64_t stratum =
        evt_mix(evt_mix(evt_shape_hash(op), (uint64_t)call->stream->context->info.device),
                evt_mix(manifest ? (uint64_t)manifest->info.id : (uintptr_t)graph, op->stack));

    if (op->stack)
        key = evt_mix(key, op->stack) | UINT64_C(1) << 63;
    op->stratum = evt_stratum_of(stratum);

    struct evt_known_shape *shape = evt_monitor_sampler_find(thread->monitor, key);

    if (!shape)
        shape = meet_shape(thread, key, op, kernel);
    remember_transfer(thread, call->stream, op, key);
    evt_monitor_sampler_choose(thread->monitor, shape, op);
    if (op->flags & EVT_FLAG_SKIPPED && is_in_run && shape->number) {
        op->flags |= EVT_FLAG_COUNTED;
        call->shape = shape->number;
    }
}

static void begin_run(struct evt_thread *thread, const struct evt_stream_call *call)
{
    struct evt_stream *stream = call->stream;
    struct evt_launch_ring *ring = &stream->ring;

    if (!ring->shapes && stream->queue.submitted_count >= OPERATIONS_BEFORE_A_RING)
        ring->shapes = malloc(EVT_RING_SIZE * sizeof *ring->shapes);
    if (ring->shapes)
        ring->limit = ring->tail + EVT_RING_SIZE;
    ring->tid = evt_thread_id(thread);
    ring->label = thread->status.label;
    ring->epoch = call->run_epoch;
    ring->barrier_work = stream->context->busy_streams > 1 ? evt_stream_barrier_work(stream) : NULL;
    ring->began_ns = call->slot->op.enter_ns;
    ring->ended_ns = 0;
}

EVT_OUT_OF_LINE void evt_counting_before_submit(struct evt_thread *thread,
                                                const struct evt_stream_call *call)
{
    struct evt_slot *slot = call->slot;
    const struct evt_op *op = &slot->op;

    slot->shape = call->shape;
    slot->ring_head = evt_ring_head(&call->stream->ring);
    slot->run_ended_ns = evt_ring_run_end(&call->stream->ring, op->enter_ns);
    slot->begins_run =
        call->has_turn && evt_monitor_is_sampling() && evt_window_is_open() && allows_runs();
    if (slot->begins_run)
        begin_run(thread, call);
    if (op->flags & EVT_FLAG_SAMPLED)
        evt_budget_note_cost(op->leave_ns - op->enter_ns - evt_call_time(op));
}

EVT_OUT_OF_LINE void evt_counting_note_sync(struct evt_thread *thread)
{
    bool is_of_stream = evt_has_arg(&thread->args, EVT_ARG_STREAM);
    struct evt_stream *stream =
        is_of_stream ? evt_resolve_known_stream(thread, evt_launch_stream(&thread->args, 0))
                     : thread->last_stream;

    if (stream)
        evt_ring_end_run(&stream->ring, thread->enter_ns);
    if (!is_of_stream)
        evt_monitor_end_runs(thread->enter_ns);
}

void evt_counting_note_context(const struct evt_thread *thread)
{
    static atomic_int first_device = -1;
    int device = (int)evt_arg(&thread->args, EVT_ARG_DEVICE, 0), known = -1;

    if (thread->call->action != EVT_DO_RETAIN_PRIMARY ||
        (!atomic_compare_exchange_strong(&first_device, &known, device) && known != device))
        evt_monitor_set_one_context(false);
}
