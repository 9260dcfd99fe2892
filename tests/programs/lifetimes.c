/* Handles that die and come back, several contexts, and the ways in which a process ends. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "evtrace.h"
#include "scenario.h"

static void spin_named(const char *stem, int number, CUstream stream, CUmodule *module)
{
    char name[32];

    snprintf(name, sizeof name, "%s_%d", stem, number);
    spin(load_kernel(name, module), stream, 200 * US);
}

/* Nothing here waits for its work before it destroys what the work runs on. */
SCENARIO(reuse)
{
    open_device(0);
    for (int i = 0; i < 3; i++) {
        CUstream stream = new_stream(0);
        CUmodule module;

        spin_named("module", i, stream, &module);
        OK(cuStreamDestroy(stream));
        OK(cuModuleUnload(module));
    }
    for (int i = 0; i < 2; i++) {
        spin_named("released", i, NULL, NULL);
        OK(cuDevicePrimaryCtxRelease(0));
        open_device(0);
    }
    spin_named("reset", 0, NULL, NULL);
    OK(cuDevicePrimaryCtxReset(0));
    open_device(0);
    spin_named("kept", 0, NULL, NULL);
    open_device(0);
    OK(cuDevicePrimaryCtxRelease(0));
    spin_named("kept", 1, NULL, NULL);
    for (int i = 0; i < 2; i++) {
        CUcontext context = NULL;

        OK(CALL_SYMBOL("cuCtxCreate_v2", WORD(&context), 0, 0));
        spin_named("created", i, NULL, NULL);
        OK(cuCtxDestroy(context));
    }
}

/* A second context, on the last device, gets a copy while the first one is current. */
SCENARIO(contexts)
{
    CUcontext first = open_device(0), second = NULL, current;
    CUdeviceptr here = new_device_memory(MIB);
    int devices;

    OK(cuDeviceGetCount(&devices));
    spin_named("context", 0, NULL, NULL);
    OK(CALL_SYMBOL("cuCtxCreate_v2", WORD(&second), 0, (uint64_t)devices - 1));

    CUstream foreign = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr there = new_device_memory(MIB);

    OK(cuCtxSetCurrent(first));
    OK(cuMemcpyPeerAsync(there, second, here, first, MIB, foreign));
    OK(cuCtxGetCurrent(&current));
    printf("same context %d\n", current == first);
    OK(cuCtxSetCurrent(second));
    spin_named("context", 1, NULL, NULL);
    OK(cuCtxSynchronize());
}

SCENARIO(green)
{
#if CUDA_VERSION >= 12050
    CUdevResource all, part;
    CUdevResourceDesc description = NULL;
    CUgreenCtx green = NULL;
    CUstream stream = NULL;
    unsigned groups = 1;

    open_device(0);
    OK(CALL_SYMBOL("cuDeviceGetDevResource", 0, WORD(&all), CU_DEV_RESOURCE_TYPE_SM));
    OK(CALL_SYMBOL("cuDevSmResourceSplitByCount", WORD(&part), WORD(&groups), WORD(&all), 0, 0, 8));
    OK(CALL_SYMBOL("cuDevResourceGenerateDesc", WORD(&description), WORD(&part), 1));
    OK(CALL_SYMBOL("cuGreenCtxCreate", WORD(&green), WORD(description), 0,
                   CU_GREEN_CTX_DEFAULT_STREAM));
    OK(CALL_SYMBOL("cuGreenCtxStreamCreate", WORD(&stream), WORD(green), CU_STREAM_NON_BLOCKING));
    spin_named("green", 0, stream, NULL);
    OK(cuStreamSynchronize(stream));
    OK(cuStreamDestroy(stream));
    OK(CALL_SYMBOL("cuGreenCtxDestroy", WORD(green)));
    spin_named("primary", 0, NULL, NULL);
#else
    exit(77);
#endif
}

static CUfunction work_first(int count)
{
    open_device(0);

    CUfunction kernel = load_kernel("work", NULL);

    for (int i = 0; i < count; i++)
        spin(kernel, NULL, 10 * US);
    OK(cuCtxSynchronize());
    return kernel;
}

SCENARIO(work)
{
    work_first((int)argument_or(10));
}

SCENARIO(no_work)
{
    open_device(0);
}

/* The last kernel runs for as many milliseconds as the argument says. */
SCENARIO(exit_in_flight)
{
    spin(work_first(10), NULL, argument_or(100) * MS);
    exit(7);
}

SCENARIO(killed)
{
    spin(work_first(10), NULL, 1500 * MS);
    usleep(1000000);
    raise(SIGKILL);
}

SCENARIO(fault)
{
    work_first(10);
    usleep(300000);
    spin(load_kernel("fault", NULL), NULL, 1 * MS);
    printf("synchronize gave %d\n", cuCtxSynchronize());
}

static void wait_for(pid_t child)
{
    int status;

    if (child == 0)
        exit(0);
    waitpid(child, &status, 0);
    printf("child %d\n", status);
}

SCENARIO(children)
{
    CUfunction kernel = work_first(10);
    pid_t child;

    wait_for(fork());
    if ((child = fork()) == 0) {
        execl("/proc/self/exe", "scenario", "work", "3", NULL);
        _exit(4);
    }
    wait_for(child);
    for (int fd = 3; fd < 1024 && strcmp(argument, "close") == 0; fd++)
        close(fd);
    spin(kernel, NULL, 10 * US);
}

static CUfunction late_kernel;

static void launch_late(void)
{
    printf("launched late %d\n", try_spin(late_kernel, NULL, 0, 1) == CUDA_SUCCESS);
}

SCENARIO(exit_handler)
{
    atexit(launch_late);
    late_kernel = work_first(10);
}

SCENARIO(window)
{
    CUfunction kernel = work_first(10);

    for (int i = 1; i <= 2; i++) {
        OK(CALL_SYMBOL("cuProfilerStart", 0));
        spin(kernel, NULL, 10 * US);
        OK(CALL_SYMBOL("cuProfilerStop", 0));
        spin(kernel, NULL, 500 * US);
    }
    OK(cuCtxSynchronize());
}

static void launch_on_other_thread(int number)
{
    spin_named("other_thread", number, NULL, NULL);
}

SCENARIO(annotated)
{
    printf("pop %d null %d\n", evtrace_range_pop(), evtrace_range_push(NULL));
    evtrace_range_push("before cuInit");
    open_device(0);
    spin_named("outer", 0, NULL, NULL);
    evtrace_range_push(*argument ? argument : "inner");
    spin_named("inner", 0, NULL, NULL);
    on_threads(1, launch_on_other_thread);
    evtrace_range_pop();
    evtrace_range_pop();
    spin_named("bare", 0, NULL, NULL);
    OK(cuCtxSynchronize());
}
