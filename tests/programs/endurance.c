/* Programs that run long, fast or on many threads. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "graph_kit.h"
#include "scenario.h"

enum {
    LAUNCHERS = 8,
    MOST_DEVICES = 8,
    CLOCK_EVENTS = 2,
    MOST_EVENTS = 1 << 17,
    BATCH = 10, /* to a wait, since each wait costs a turn on a GPU that other tests share */
};

static CUfunction kernel;
static CUstream stream;
static atomic_bool finished;
static atomic_long launches;

static void set_up(void)
{
    open_device(0);
    kernel = load_kernel("steady", NULL);
    stream = new_stream(CU_STREAM_NON_BLOCKING);
}

static void launch(CUstream on, long count)
{
    for (long i = 0; i < count; i++)
        spin(kernel, on, 0);
    launches += count;
}

static void say_use(void)
{
    struct mallinfo2 heap = mallinfo2();

    fprintf(stderr, "heap %zu events %ld streams %ld\n", heap.uordblks + heap.hblkhd, live_events(),
            live_streams());
}

/* The simulator keeps the memory of dead events, so it is brought to its peak beforehand. */
static void fill_simulator(void)
{
    static CUevent events[MOST_EVENTS];

    for (size_t i = 0; i < COUNT(events); i++)
        events[i] = new_event(CU_EVENT_DEFAULT);
    for (size_t i = 0; i < COUNT(events); i++)
        OK(cuEventDestroy(events[i]));
}

/* How many slots a round needs depends on the scheduler, but an idle stream's are freed after two
 * seconds. A GPU does not tell when. */
static void await_rest(void)
{
    for (int i = 0; i < 200 && (live_events() < 0 ? i < 25 : live_events() > CLOCK_EVENTS); i++)
        usleep(100000);
    usleep(250000);
}

/* Three equal rounds, and what is in use after each. */
static void in_rounds(void (*run)(long count), long count)
{
    set_up();
    if (live_events() >= 0)
        fill_simulator();
    for (int round = 0; round < 3; round++) {
        run(count / 3);
        OK(cuCtxSynchronize());
        if (getenv("EVTRACE_OUTPUT")) /* an untraced run has nothing to free */
            await_rest();
        say_use();
    }
}

static void launch_steadily(long count)
{
    for (long i = 0; i < count; i += 500) {
        launch(stream, 500);
        OK(cuStreamSynchronize(stream));
    }
}

/* With pauses, in which a trace can be read. */
SCENARIO(steady)
{
    set_up();
    for (int round = 0; round < 3; round++) {
        launch_steadily(argument_or(150000) / 3);
        usleep(250000);
        fputs("paused\n", stderr);
    }
}

SCENARIO(steady_rounds)
{
    in_rounds(launch_steadily, argument_or(150000));
}

static void use_streams_once(long count)
{
    CUstream own[BATCH];

    for (long done = 0; done < count; done += BATCH) {
        for (int i = 0; i < BATCH; i++)
            launch(own[i] = new_stream(CU_STREAM_NON_BLOCKING), 1);
        for (int i = 0; i < BATCH; i++) {
            OK(cuStreamSynchronize(own[i]));
            OK(cuStreamDestroy(own[i]));
        }
    }
}

SCENARIO(stream_rounds)
{
    in_rounds(use_streams_once, argument_or(15000));
}

static void use_graphs_once(long count)
{
    CUgraph graphs[BATCH];
    CUgraphExec execs[BATCH];

    for (long done = 0; done < count; done += BATCH) {
        for (int i = 0; i < BATCH; i++) {
            OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
            launch(stream, 2);
            OK(cuStreamEndCapture(stream, &graphs[i]));
            OK(cuGraphInstantiateWithFlags(&execs[i], graphs[i], 0));
            OK(cuGraphLaunch(execs[i], stream));
        }
        OK(cuStreamSynchronize(stream));
        for (int i = 0; i < BATCH; i++) {
            OK(cuGraphExecDestroy(execs[i]));
            OK(cuGraphDestroy(graphs[i]));
        }
    }
}

SCENARIO(graph_rounds)
{
    in_rounds(use_graphs_once, argument_or(15000));
}

/* Each stream in its turn has 400 launches in flight. */
SCENARIO(streams_in_turn)
{
    set_up();
    for (int i = 0; i < 20; i++) {
        CUstream own = new_stream(CU_STREAM_NON_BLOCKING);

        spin(kernel, own, 10 * MS);
        launch(own, 400);
        OK(cuStreamSynchronize(own));
        usleep(20000);
    }
    say_use();
}

static void open_windows(long count)
{
    for (long i = 0; i < count; i++) {
        OK(CALL_SYMBOL("cuProfilerStart", 0));
        launch(stream, 1);
        OK(CALL_SYMBOL("cuProfilerStop", 0));
        launch(stream, 1);
    }
}

SCENARIO(many_windows)
{
    in_rounds(open_windows, argument_or(10002));
}

/* A burst, the longest wait in it, a pause, and a few launches more. */
SCENARIO(burst)
{
    int64_t longest = 0;

    set_up();

    CUfunction late = load_kernel("late", NULL);

    for (long i = 0; i < argument_or(100000); i++) {
        int64_t before = now_ns();

        launch(stream, 1);
        if (now_ns() - before > longest)
            longest = now_ns() - before;
    }
    fprintf(stderr, "longest %ld ms\n", (long)(longest / MS));
    for (int i = 0; i < 40; i++) {
        usleep(100000);
        spin(late, stream, 0);
    }
}

/* The synchronize would break another thread's capture, but a launch must not. */
static void launch_until_finished(void)
{
    CUstream own = new_stream(CU_STREAM_NON_BLOCKING);

    do {
        CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;

        launch(own, 20);
        OK(cuThreadExchangeStreamCaptureMode(&mode));
        OK(cuStreamSynchronize(own));
        OK(cuThreadExchangeStreamCaptureMode(&mode));
        usleep(2000);
    } while (!finished);
}

static bool capture_and_replay(void)
{
    CUgraph graph = NULL;

    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (int i = 0; i < 3; i++) {
        try_spin(kernel, stream, 0, 1);
        usleep(1000);
    }
    if (cuStreamEndCapture(stream, &graph) != CUDA_SUCCESS)
        return false;

    bool is_whole = count_nodes(graph) == 3 && count_edges(graph) == 2;
    CUgraphExec exec = instantiate(graph);

    OK(cuGraphLaunch(exec, stream));
    OK(cuStreamSynchronize(stream));
    OK(cuGraphExecDestroy(exec));
    OK(cuGraphDestroy(graph));
    return is_whole;
}

static void capture_or_launch(int number)
{
    long captures = 0, broken = 0;

    if (number > 0) {
        launch_until_finished();
        return;
    }
    for (int64_t end = now_ns() + argument_or(1000) * MS; now_ns() < end; captures++)
        broken += !capture_and_replay();
    finished = true;
    printf("%ld captures broke\n", broken);
    fprintf(stderr, "captures %ld\n", captures);
}

/* For as many milliseconds as the argument says. */
SCENARIO(threads_and_captures)
{
    set_up();
    on_threads(1 + LAUNCHERS, capture_or_launch);
    fprintf(stderr, "launches %ld\n", launches);
}

static void toggle_or_launch(int number)
{
    if (number > 0) {
        launch_until_finished();
        return;
    }
    for (int i = 0; i < 300 || launches < 8000; i++) { /* the first launch may be slow */
        OK(CALL_SYMBOL("cuProfilerStart", 0));
        usleep(300);
        OK(CALL_SYMBOL("cuProfilerStop", 0));
        usleep(300);
    }
    finished = true;
}

SCENARIO(toggled_in_flight)
{
    set_up();
    on_threads(5, toggle_or_launch);
}

static struct evtrace_summary run_short_session(void)
{
    struct evtrace_summary summary = {.size = sizeof summary};
    evtrace_session *session = session_from_variables();
    evtrace_result *result;

    for (long enough = launches + 100; launches < enough;)
        usleep(300);
    if (evtrace_session_stop(session) || evtrace_session_collect(session, &result) ||
        evtrace_result_summary(result, &summary))
        exit(3);
    evtrace_result_destroy(result);
    evtrace_session_destroy(session);
    return summary;
}

static void cycle_or_launch(int number)
{
    size_t kernels = 0, lost = 0;

    if (number > 0) {
        launch_until_finished();
        return;
    }
    for (int i = 0; i < 30; i++) {
        struct evtrace_summary summary = run_short_session();

        kernels += summary.kernels;
        lost += summary.dropped + summary.unfinished + !summary.complete;
    }
    finished = true;
    printf("some kernels %d, lost %zu\n", kernels > 0, lost);
}

SCENARIO(sessions_in_flight)
{
    set_up();
    on_threads(5, cycle_or_launch);
}

static evtrace_session *own_session;

static void stop_session(int number)
{
    (void)number;
    printf("stop gave %d\n", evtrace_session_stop(own_session));
}

/* What ends is the range "window" or, if the argument says so, a "session". */
SCENARIO(stop_during_capture)
{
    CUgraph graph = NULL;

    set_up();

    CUstream busy = new_stream(CU_STREAM_NON_BLOCKING);

    own_session = *argument ? session_from_variables() : NULL;
    evtrace_range_push("window");
    for (int i = 0; i < 20; i++)
        spin(kernel, busy, 2 * MS);
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch(stream, 2);
    evtrace_range_pop();
    if (own_session)
        on_threads(1, stop_session);
    usleep(100000);
    try_spin(kernel, stream, 0, 1);
    printf("the capture gave %d\n", cuStreamEndCapture(stream, &graph));
    printf("%zu nodes\n", graph ? count_nodes(graph) : 0);
    evtrace_session_destroy(own_session);
}

static void measure_each_device(void)
{
    static CUfunction kernels[MOST_DEVICES];
    int devices;

    OK(cuDeviceGetCount(&devices));
    for (int device = 0; device < devices && device < MOST_DEVICES; device++) {
        open_device(device);
        if (!kernels[device])
            kernels[device] = load_kernel("hourly", NULL);
        spin(kernels[device], NULL, 20 * MS);
        for (int i = 0; i < 40; i++)
            spin(kernels[device], NULL, 10 * US);
        OK(cuCtxSynchronize());
    }
    usleep(20000);
}

/* The same work at the start and after each of so many hours, which need libfast_clock.so. */
SCENARIO(hours)
{
    bool (*fast_forward)(long) = dlsym(RTLD_DEFAULT, "fast_forward");

    open_device(0);
    measure_each_device();
    for (long hour = 0; hour < argument_or(24); hour++) {
        if (!fast_forward || !fast_forward(3600))
            exit(3);
        usleep(10000);
        measure_each_device();
    }
}
