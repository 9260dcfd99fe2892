#include "timer/calibration_trials.h"

#include "objects/thread_role.h"
#include "timer/graph_timer.h"
#include "util/clock.h"
#include "util/median.h"

#include <glib.h>

enum {
    TRIALS = 32,
    BURST = 4,                   /* trials that are too few for a backlog */
    FOLLOWERS = EVT_BACKLOG + 4, /* launches that are surely enough for one */

    ATTEMPTS = 3,
    SPIN_NS = 8000, /* outlasts the host's call that records the stop event */
    NODE_SPIN_NS = 3000,
    WIDEST_SPREAD_NS = 1500, /* between quartiles; more means that the GPU has other work */
    COARSEST_TIMER_NS = 2000,
};

#define PLUG_NS (1 * EVT_MS)
#define PATIENCE (200 * EVT_MS)

/* Stamps go behind the spans, in the part of the results that belongs to the first thread. */
#define STAMPS_OFFSET 1024
_Static_assert((TRIALS + 1) * 8 <= STAMPS_OFFSET &&
                   STAMPS_OFFSET + 2 * TRIALS * 8 <= EVT_SPIN_STRIDE,
               "room");

enum side {
    START,
    STOP,
};

/* The state of a calibration. After the first error, EVT_TRY() skips every later call. */
struct bench {
    struct evt_gpu_clock *clock;
    struct evt_stamper *stamper;
    CUresult error;
    bool noisy;
    struct evt_own_kernels *kernels;
    CUdeviceptr spans;
    bool by_stamps; /* what the current trials are marked with */
    int64_t stamps[2][TRIALS];
    int64_t timer_step;
    int64_t round_trip;
    int64_t event_call;
    CUevent events[2][TRIALS];
    int64_t returned_ns[TRIALS + 1]; /* the extra entry is for launches that are not trials */
};

static void record(struct bench *bench, CUevent event)
{
    EVT_TRY(bench->error, evt_cuda.event_record(event, bench->clock->stream));
}

static void launch(struct bench *bench, int64_t ns, int trial)
{
    CUdeviceptr out = bench->spans + (unsigned)trial * sizeof(int64_t);
    void *parameters[] = {&ns, &out};

    evt_self.returned_ns = 0;
    EVT_TRY(bench->error, evt_cuda.launch(bench->kernels->spin, 1, 1, 1, EVT_SPIN_THREADS, 1, 1, 0,
                                          bench->clock->stream, parameters, NULL));
    bench->returned_ns[trial] = evt_self.returned_ns ? evt_self.returned_ns : evt_now();
}

static CUdeviceptr stamp_address(const struct bench *bench, enum side side, int trial)
{
    return bench->spans + STAMPS_OFFSET + (side * TRIALS + (unsigned)trial) * sizeof(int64_t);
}

static void mark(struct bench *bench, enum side side, int trial)
{
    if (bench->by_stamps)
        EVT_TRY(bench->error, evt_launch_stamp(bench->kernels, bench->clock->stream,
                                               stamp_address(bench, side, trial), side == STOP));
    else
        record(bench, bench->events[side][trial]);
}

/* Until the stream has passed that trial's stop mark. */
static void await(struct bench *bench, int trial)
{
    CUevent event = bench->events[STOP][trial];
    int64_t deadline = evt_now() + PATIENCE;

    if (bench->by_stamps)
        record(bench, event);
    EVT_TRY(bench->error, evt_cuda.event_query(event));
    while (bench->error == CUDA_ERROR_NOT_READY && evt_now() < deadline)
        bench->error = evt_cuda.event_query(event);
}

/* After the spans have been read. */
static int64_t time_of(struct bench *bench, enum side side, int trial)
{
    int64_t ns = bench->stamps[side][trial] + bench->clock->stamp_offset;

    if (!bench->by_stamps)
        EVT_TRY(bench->error, evt_gpu_clock_read(bench->clock, bench->events[side][trial], &ns));
    return ns;
}

/* The copies are to pageable memory, so they block. */
static void read_spans(struct bench *bench, int64_t spans[TRIALS])
{
    CUstream stream = bench->clock->stream;

    await(bench, TRIALS - 1);
    EVT_TRY(bench->error,
            evt_cuda.copy_to_host(spans, bench->spans, TRIALS * sizeof *spans, stream));
    if (bench->by_stamps)
        EVT_TRY(bench->error, evt_cuda.copy_to_host(bench->stamps, stamp_address(bench, START, 0),
                                                    sizeof bench->stamps, stream));
}

/* The first reading of a timer lies half a step in the past, on average. */
static void read_durations(struct bench *bench, int64_t durations[TRIALS])
{
    read_spans(bench, durations);
    for (int i = 0; i < TRIALS; i++)
        durations[i] += EVT_KERNEL_EDGES_NS - bench->timer_step / 2;
}

/* The mean of the middle half: as robust as a median, and finer than the timer's step. */
static int64_t typical(struct bench *bench, int64_t values[TRIALS])
{
    int64_t sum = 0;

    evt_median(values, TRIALS);
    if (values[3 * TRIALS / 4 - 1] - values[TRIALS / 4] > WIDEST_SPREAD_NS + bench->timer_step)
        bench->noisy = true;
    for (int i = TRIALS / 4; i < 3 * TRIALS / 4; i++)
        sum += values[i];
    return sum / (TRIALS / 2);
}

/* The shortest spin ends at the timer's next step. This also warms the path up. */
static void measure_timer(struct bench *bench)
{
    int64_t spans[TRIALS] = {0};

    for (int i = 0; i < TRIALS; i++) {
        mark(bench, START, i);
        launch(bench, 1, i);
        mark(bench, STOP, i);
    }
    read_spans(bench, spans);
    evt_median(spans, TRIALS);
    bench->timer_step = spans[0];
}

/* A long kernel blocks the stream while `count` trials are queued behind it. */
static void queue_trials(struct bench *bench, bool shared, int64_t plug_ns, int first, int count)
{
    launch(bench, plug_ns, TRIALS);
    if (bench->by_stamps) /* tells whether the plug lasted */
        record(bench, bench->events[START][first]);
    for (int i = first; i < first + count; i++) {
        if (!shared || i == first)
            mark(bench, START, i);
        launch(bench, SPIN_NS, i);
        mark(bench, STOP, i);
    }
}

/* The typical event bias. Of each `run` trials, only the first has a start event of its own. */
static int64_t read_excess(struct bench *bench, int run)
{
    int64_t excess[TRIALS] = {0};

    read_durations(bench, excess);
    for (int i = 0; i < TRIALS; i++) {
        int64_t start = i % run ? time_of(bench, STOP, i - 1) : time_of(bench, START, i);

        excess[i] = time_of(bench, STOP, i) - start - excess[i];
    }
    return typical(bench, excess);
}

static int64_t measure_queued(struct bench *bench, bool shared, int64_t plug_ns)
{
    queue_trials(bench, shared, plug_ns, 0, TRIALS);
    if (!bench->error && evt_cuda.event_query(bench->events[START][0]) != CUDA_ERROR_NOT_READY)
        bench->noisy = true;
    for (int i = 0; i < FOLLOWERS; i++)
        launch(bench, 1, TRIALS);
    return read_excess(bench, shared ? TRIALS : 1);
}

/* The queued bias with shared boundaries and no backlog. */
static int64_t measure_bursts(struct bench *bench, int64_t plug_ns)
{
    for (int first = 0; first < TRIALS; first += BURST) {
        queue_trials(bench, true, plug_ns * BURST / TRIALS, first, BURST);
        await(bench, first + BURST - 1);
    }
    return read_excess(bench, BURST);
}

/* Right after trials in pairs: the time between two marks with nothing in between. */
static int64_t read_gap(struct bench *bench)
{
    int64_t gaps[TRIALS];

    for (int i = 1; i < TRIALS; i++)
        gaps[i] = time_of(bench, START, i) - time_of(bench, STOP, i - 1);
    gaps[0] = gaps[1];
    return typical(bench, gaps);
}

static int64_t measure_gated(struct bench *bench)
{
    for (int i = 0; i < TRIALS && !bench->error; i++) {
        uint64_t ticket = 0;

        bench->error =
            evt_launch_gate(bench->kernels, bench->clock->stream,
                            bench->by_stamps ? stamp_address(bench, START, i) : 0, &ticket);
        if (!bench->by_stamps)
            mark(bench, START, i);
        launch(bench, NODE_SPIN_NS, i);
        mark(bench, STOP, i);
        evt_open_gate(bench->kernels, ticket);
        await(bench, i);
    }
    return read_excess(bench, 1);
}

/* From the return of the launch call to the kernel's start, on the clock that anchors define. */
static int64_t measure_idle(struct bench *bench, bool shared)
{
    int64_t latency[TRIALS] = {0}, offsets[TRIALS / 4] = {0}, waits[TRIALS / 4] = {0};
    int64_t calls[TRIALS] = {0};

    for (int i = 0; i < TRIALS; i++) {
        if (i % 4 == 0) {
            struct evt_anchor anchor = {0};

            EVT_TRY(bench->error, evt_gpu_clock_anchor(bench->clock, &anchor));
            offsets[i / 4] = anchor.recorded_ns - anchor.gpu_ns;
            waits[i / 4] = anchor.wait_ns;
        }
        if (!shared)
            mark(bench, START, i);
        launch(bench, SPIN_NS, i);

        int64_t began_ns = evt_now();

        mark(bench, STOP, i);
        calls[i] = evt_now() - began_ns;
        await(bench, i);
    }

    int64_t offset = evt_median(offsets, TRIALS / 4);

    bench->event_call = evt_median(calls, TRIALS);
    bench->round_trip = evt_median(waits, TRIALS / 4);
    read_durations(bench, latency);
    for (int i = 0; i < TRIALS; i++)
        latency[i] = time_of(bench, STOP, i) + offset - latency[i] - bench->returned_ns[i];
    return typical(bench, latency);
}

/* `last` is the end of the chain, or NULL. */
static void append(struct bench *bench, CUgraph graph, CUgraphNode node, CUgraphNode *last)
{
    if (*last)
        EVT_TRY(bench->error, evt_cuda.add_edges(graph, last, &node, 1));
    *last = node;
}

static void add_link(struct bench *bench, CUgraph graph, const struct evt_stamps *stamps, int trial,
                     CUgraphNode *last)
{
    int64_t ns = NODE_SPIN_NS;
    CUdeviceptr out = bench->spans + (unsigned)trial * sizeof(int64_t);
    struct evt_kernel_node spin = {.function = bench->kernels->spin,
                                   .grid = {1, 1, 1},
                                   .block = {1, 1, 1},
                                   .parameters = (void *[]){&ns, &out}};
    CUgraphNode node = NULL;

    EVT_TRY(bench->error,
            evt_graph_timer_add_stamp(stamps, 2 * (uint32_t)trial + START, NULL, graph, &node));
    append(bench, graph, node, last);
    EVT_TRY(bench->error, evt_cuda.add_kernel_node(&node, graph, NULL, 0, &spin));
    append(bench, graph, node, last);
    EVT_TRY(bench->error,
            evt_graph_timer_add_stamp(stamps, 2 * (uint32_t)trial + STOP, NULL, graph, &node));
    append(bench, graph, node, last);
}

/* A chain of spins with a stamp on either side of each, as a program's graph gets them. */
static void measure_stamps(struct bench *bench, const struct evt_stamps *stamps,
                           struct evt_bias *bias)
{
    int64_t times[TRIALS][2] = {0}, excess[TRIALS] = {0}, gaps[TRIALS];
    CUstream stream = bench->clock->stream;
    CUgraph graph = NULL;
    CUgraphExec exec = NULL;
    CUgraphNode last = NULL;

    EVT_TRY(bench->error, evt_cuda.graph_create(&graph, 0));
    for (int i = 0; i < TRIALS; i++)
        add_link(bench, graph, stamps, i, &last);
    EVT_TRY(bench->error, evt_cuda.instantiate(&exec, graph, 0));
    for (int replay = 0; replay < 2; replay++) /* the first one uploads it */
        EVT_TRY(bench->error, evt_cuda.exec_launch(exec, stream));
    mark(bench, STOP, TRIALS - 1);
    read_durations(bench, excess);
    EVT_TRY(bench->error, evt_cuda.copy_to_host(times, stamps->address, sizeof times, stream));
    if (exec)
        evt_cuda.exec_destroy(exec);
    if (graph)
        evt_cuda.graph_destroy(graph);
    for (int i = 0; i < TRIALS; i++) {
        excess[i] = times[i][STOP] - times[i][START] - excess[i];
        gaps[i] = times[MAX(i, 1)][START] - times[MAX(i, 1) - 1][STOP];
    }
    bias->graph_node = typical(bench, excess);
    bias->graph_gap = typical(bench, gaps);
}

/* Works on a copy of `bench`, so that a failure here does not invalidate the other constants. */
static void measure_graph_node(struct bench bench, struct evt_bias *bias)
{
    struct evt_stamps *stamps = evt_stamps_new(bench.stamper, 2 * TRIALS, false);
    struct evt_bias found;

    if (!stamps)
        return;
    measure_stamps(&bench, stamps, &found);
    stamps->lost = bench.error != CUDA_SUCCESS;
    evt_stamps_unref(stamps);
    if (!bench.error && !bench.noisy) {
        bias->graph_node = MAX(found.graph_node, 1);
        bias->graph_gap = found.graph_gap;
    }
}

static void create_events(struct bench *bench)
{
    for (int i = 0; i < 2 * TRIALS; i++)
        EVT_TRY(bench->error,
                evt_cuda.event_create(&bench->events[i % 2][i / 2], CU_EVENT_DEFAULT));
}

static void destroy_events(const struct bench *bench)
{
    for (int i = 0; i < 2 * TRIALS; i++)
        if (bench->events[i % 2][i / 2])
            evt_cuda.event_destroy(bench->events[i % 2][i / 2]);
}

static void measure_events(struct bench *bench, int64_t plug_ns, struct evt_bias *bias)
{
    bias->queued_pair = measure_queued(bench, false, plug_ns);
    bias->event_gap = read_gap(bench);
    bias->queued_shared = measure_queued(bench, true, plug_ns);

    int64_t without_backlog = measure_bursts(bench, plug_ns);

    bias->backlog = MAX(bias->queued_shared - without_backlog, 0);
    bias->event_gated = measure_gated(bench);
    bias->idle_pair = measure_idle(bench, false);
    bias->idle_shared = measure_idle(bench, true);
    bias->round_trip = bench->round_trip;
    bias->event_call = bench->event_call;
}

/* Unlike events, stamps cost the same whether or not they are shared, or have a backlog. */
static void measure_dependent_stamps(struct bench *bench, int64_t plug_ns, struct evt_bias *bias)
{
    bench->by_stamps = true;
    bias->stamp_queued = measure_queued(bench, false, plug_ns);
    bias->stamp_gap = read_gap(bench);
    bias->stamp_gated = measure_gated(bench);
    bias->stamp_idle = measure_idle(bench, true);
    bench->by_stamps = false;
}

/* Each attempt has a longer plug. Changes `bias` only if one of them was undisturbed. */
static void try_until_quiet(struct bench *bench,
                            void (*measure)(struct bench *, int64_t, struct evt_bias *),
                            struct evt_bias *bias)
{
    bench->noisy = true;
    for (int attempt = 0; attempt < ATTEMPTS && bench->noisy && !bench->error; attempt++) {
        struct evt_bias found = *bias;

        bench->noisy = false;
        measure(bench, PLUG_NS << attempt, &found);
        if (bench->error == CUDA_ERROR_NOT_READY) {
            bench->error = CUDA_SUCCESS;
            bench->noisy = true;
        }
        if (!bench->noisy && !bench->error)
            *bias = found;
    }
}

const char *evt_measure_bias(struct evt_context *context, struct evt_bias *bias)
{
    struct evt_own_kernels *kernels = context->timer.kernels;
    struct bench bench = {.clock = &context->clock,
                          .stamper = context->stamper,
                          .kernels = kernels,
                          .spans = kernels->spin_results};

    create_events(&bench);
    measure_timer(&bench);
    bias->timer_step = bench.timer_step;
    if (!context->clock.by_stamps)
        try_until_quiet(&bench, measure_events, bias);
    if (kernels->stamps && !bench.noisy)
        try_until_quiet(&bench, measure_dependent_stamps, bias);
    if (bench.stamper && !bench.noisy)
        measure_graph_node(bench, bias);
    destroy_events(&bench);
    if (bench.error && bench.error != CUDA_ERROR_NOT_READY)
        return evt_cuda_error(bench.error);
    if (bench.timer_step > COARSEST_TIMER_NS)
        return "its timer is too coarse";
    if (bench.noisy || bench.error)
        return EVT_GPU_IS_BUSY;
    bias->measured = 1;
    return NULL;
}
