/* Programs that marks could block, slow or misread: many streams, kernels that wait, deep queues,
 * a busy bus and full memory. Each wait has a deadline, and the program says if one ran out. */
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "graph_kit.h"
#include "scenario.h"

enum {
    STREAMS = 41,
    PROBES = 50,
};

#define PROBE_NS (20 * US)

static CUfunction probe, plug;
static CUstream streams[STREAMS];
static struct waiters waiters;

/* Launches nothing. Loading waits for running kernels, so it all happens here. */
static void set_up(long stream_count, int64_t limit_ns)
{
    open_device(0);
    probe = preload_kernel("probe");
    plug = preload_kernel("plug");
    waiters = new_waiters(limit_ns);
    for (long i = 0; i < stream_count && i < STREAMS; i++)
        streams[i] = new_stream(CU_STREAM_NON_BLOCKING);
}

static void warm_up(void)
{
    spin(plug, streams[0], 0);
    OK(cuCtxSynchronize());
}

static void launch_probes(long count, CUstream stream)
{
    for (long i = 0; i < count; i++)
        spin(probe, stream, PROBE_NS);
}

static void release_waiters(void)
{
    waiters.shared->is_open = 1;
    OK(cuCtxSynchronize());
    puts(waiters.shared->is_late ? "blocked" : "passed");
}

SCENARIO(has_dependent_launch)
{
    OK(cuInit(0));
    printf("%d\n", has_dependent_launch());
}

/* On 2 streams, then 3, and so on, kernels wait until all of them run. */
SCENARIO(meet)
{
    long most = argument_or(40);

    set_up(most, 3000 * MS);
    for (int count = 2; count <= most && !waiters.shared->is_late; count++) {
        reset_waiters(&waiters);
        for (int i = 0; i < count; i++)
            launch_meet(&waiters, streams[i], count);
        OK(cuCtxSynchronize());
    }
    release_waiters();
}

/* So many streams have a kernel that stays until another stream's work has ended. */
SCENARIO(residents)
{
    long count = argument_or(20);

    set_up(count + 1, 3000 * MS);
    for (long i = 1; i <= count; i++)
        launch_wait_for_host(&waiters, streams[i]);
    for (int i = 0; i < PROBES; i++) {
        launch_probes(1, streams[0]);
        OK(cuStreamSynchronize(streams[0]));
    }
    release_waiters();
}

static void work_beside_resident(void (*open_window)(void))
{
    set_up(2, 5000 * MS);
    warm_up();
    launch_wait_for_host(&waiters, streams[0]);
    usleep(20000);
    open_window();
    launch_probes(PROBES, streams[1]);
    OK(cuStreamSynchronize(streams[1]));
    release_waiters();
}

static void start_profiler(void)
{
    OK(CALL_SYMBOL("cuProfilerStart", 0));
}

SCENARIO(profiler_beside_resident)
{
    work_beside_resident(start_profiler);
    OK(CALL_SYMBOL("cuProfilerStop", 0));
}

static void await_file(void)
{
    for (fputs("waiting\n", stderr); access(argument, F_OK) != 0;)
        usleep(1000);
}

/* Goes on when the file that the argument names is there. */
SCENARIO(pause_beside_resident)
{
    work_beside_resident(await_file);
}

static evtrace_session *session;

static void start_session(void)
{
    session = session_from_variables();
}

/* With the argument "again", the process has had a session before. */
SCENARIO(session_beside_resident)
{
    if (*argument) {
        char output[PATH_MAX];

        snprintf(output, sizeof output, "%s", getenv("EVTRACE_OUTPUT") ?: "");
        unsetenv("EVTRACE_OUTPUT");
        start_session();
        evtrace_session_stop(session);
        evtrace_session_destroy(session);
        setenv("EVTRACE_OUTPUT", output, 1);
    }
    work_beside_resident(start_session);
    evtrace_session_stop(session);
    evtrace_session_destroy(session);
}

/* The session begins in the middle of a capture, and has a synchronization and its end there. */
SCENARIO(session_inside_capture)
{
    CUgraph graph;

    set_up(2, 0);
    warm_up();
    OK(cuStreamBeginCapture(streams[0], CU_STREAM_CAPTURE_MODE_RELAXED));
    start_session();
    launch_probes(1, streams[0]);
    launch_probes(1, streams[1]);
    OK(cuStreamSynchronize(streams[1]));
    evtrace_session_stop(session);
    evtrace_session_destroy(session);
    OK(cuStreamEndCapture(streams[0], &graph));
    printf("%zu\n", count_nodes(graph));
}

static void synchronize_or_reside(int thread)
{
    if (thread == 0) {
        OK(cuStreamSynchronize(streams[0]));
        waiters.shared->is_open = 1;
    } else {
        usleep(30000);
        launch_wait_for_host(&waiters, streams[1]);
    }
}

/* One thread launches a kernel that waits for another, while that is in a session's first
 * synchronization. */
SCENARIO(resident_during_sync)
{
    set_up(2, 1500 * MS);
    warm_up();
    start_session();
    launch_probes(1, streams[0]);
    on_threads(2, synchronize_or_reside);
    release_waiters();
    evtrace_session_stop(session);
    evtrace_session_destroy(session);
}

/* So many launches behind a kernel that waits until they are all queued, and later a few more. */
SCENARIO(batch)
{
    set_up(1, 1500 * MS);

    CUfunction later = preload_kernel("later");

    warm_up();
    launch_wait_for_host(&waiters, streams[0]);
    launch_probes(argument_or(600), streams[0]);
    release_waiters();
    for (int i = 0; i < PROBES; i++)
        spin(later, streams[0], PROBE_NS);
    OK(cuCtxSynchronize());
}

/* A short batch and then a long one, behind a kernel that ends by itself and behind one that waits.
 */
SCENARIO(growing_batches)
{
    set_up(1, 1500 * MS);
    warm_up();
    for (int count = PROBES; count <= 600; count += 600 - PROBES) {
        spin(plug, streams[0], 150 * MS);
        launch_probes(count, streams[0]);
        OK(cuStreamSynchronize(streams[0]));
    }
    for (int count = PROBES; count <= 600; count += 600 - PROBES) {
        reset_waiters(&waiters);
        launch_wait_for_host(&waiters, streams[0]);
        launch_probes(count, streams[0]);
        usleep(30000);
        release_waiters();
    }
}

/* The host gets as far ahead as the queue lets it. */
SCENARIO(moving_queue)
{
    set_up(1, 0);
    for (int i = 0; i < 2000; i++)
        spin(probe, streams[0], 50 * US);
    OK(cuCtxSynchronize());
}

/* So many streams stay busy while the host goes round them. */
SCENARIO(busy_streams)
{
    long count = argument_or(12);

    set_up(count, 3000 * MS);
    warm_up();
    for (long i = 0; i < count; i++)
        launch_wait_for_host(&waiters, streams[i]);
    for (long i = 0; i < PROBES * count; i++)
        launch_probes(1, streams[i % count]);
    release_waiters();
}

SCENARIO(one_stream_at_a_time)
{
    set_up(STREAMS, 0);
    for (int i = 0; i < 2 * STREAMS; i++) {
        launch_probes(3, streams[i % STREAMS]);
        OK(cuStreamSynchronize(streams[i % STREAMS]));
    }
}

/* Queued launches, then launches on an idle stream, then a capture of more. */
SCENARIO(queued_idle_and_captured)
{
    CUgraph graph;

    set_up(1, 0);
    launch_probes(PROBES, streams[0]);
    for (int i = 0; i < 10 * PROBES; i++) {
        OK(cuStreamSynchronize(streams[0]));
        launch_probes(1, streams[0]);
    }
    OK(cuStreamSynchronize(streams[0]));
    OK(cuStreamBeginCapture(streams[0], CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch_probes(PROBES / 2, streams[0]);
    usleep(30000); /* while the collector fetches stamps */
    launch_probes(PROBES / 2, streams[0]);
    OK(cuStreamEndCapture(streams[0], &graph));
    printf("%zu nodes, %zu edges\n", count_nodes(graph), count_edges(graph));
}

/* Short kernels follow long ones, and only griddepcontrol.wait keeps them from overtaking. */
SCENARIO(dependent_chain)
{
    set_up(1, 0);

    CUfunction link = load_dependent_mixer("link");
    uint64_t *cell = new_cells(1);

    for (uint64_t value = 0; value < 200; value++) {
        int64_t ns = value % 2 ? 0 : 30 * US;

        launch_dependent(link, streams[0], (void *[]){&ns, &cell, &value});
    }
    OK(cuCtxSynchronize());
    printf("%" PRIu64 "\n", *cell);
}

/* The uploads outlast the kernels, which are all queued ahead. */
SCENARIO(beside_upload)
{
    set_up(2, 0);

    void *host = new_pinned_memory(128 * MIB);
    CUdeviceptr device = new_device_memory(128 * MIB);

    warm_up();
    usleep(100000); /* as a program would, it gives calibration a quiet moment */
    for (int i = 0; i < 12; i++)
        OK(cuMemcpyHtoDAsync(device, host, 128 * MIB, streams[1]));
    spin(plug, streams[0], 5 * MS);
    for (int i = 0; i < 200; i++)
        spin(probe, streams[0], (2 + i % 20) * US);
    OK(cuCtxSynchronize());
}

/* For half a second, kernels and blocking downloads of so many KiB. */
SCENARIO(downloads)
{
    set_up(1, 0);

    size_t size = (size_t)argument_or(32768) << 10;
    void *host = new_pinned_memory(size);
    CUdeviceptr device = new_device_memory(size);

    for (int64_t end = now_ns() + 500 * MS; now_ns() < end;) {
        spin(probe, NULL, 100 * US);
        OK(cuMemcpyDtoH(host, device, size));
    }
}

/* Allocations take all of the GPU's memory before the first launch. */
SCENARIO(full_memory)
{
    CUdeviceptr memory;

    set_up(1, 0);
    for (size_t size = (size_t)1 << 34; size >= 512; size /= 2)
        while (cuMemAlloc(&memory, size) == CUDA_SUCCESS)
            continue;
    launch_probes(3000, streams[0]);
    OK(cuCtxSynchronize());
}
