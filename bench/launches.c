/* Times a sustained launch loop with and without a method, inside one process, because host timings
 * differ by 30% between processes. Prints the median nanoseconds for a launch, off and on.
 *
 *     launches THREADS KERNEL_NS METHOD [LAUNCHES_IN_A_PHASE]
 *
 * METHOD is one of
 *     none       nothing, to show the noise
 *     floor      the program records one pooled event after each launch
 *     preloaded  evtrace's wrappers, against the driver's own function
 *     soak       no timing: prints the resident KiB after each tenth of the launches
 *     a path     a library to inject; CUPTI cannot be detached, so its off phases come first */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../tests/programs/common.h"
#include "base/median.h"
#include "hooks/interface.h"

enum {
    PHASES = 5,
    MOST_THREADS = 16,
    POOL = 2048
};

static struct {
    CUstream stream;
    CUevent events[POOL];
} lanes[MOST_THREADS];

static pthread_barrier_t barrier;
static CUcontext context;
static CUfunction kernel;
static __typeof__(cuLaunchKernel) *launch;
static int threads;
static int64_t kernel_ns;
static long launches;
static bool with_events;

static void run_lane(int number)
{
    void *nowhere = NULL, *parameters[] = {&kernel_ns, &nowhere};

    for (long i = 0; i < launches / threads; i++) {
        OK(launch(kernel, 1, 1, 1, 1, 1, 1, 0, lanes[number].stream, parameters, NULL));
        if (with_events)
            OK(cuEventRecord(lanes[number].events[i % POOL], lanes[number].stream));
    }
}

static void *serve_lane(void *number)
{
    OK(cuCtxSetCurrent(context));
    for (;;) {
        pthread_barrier_wait(&barrier);
        run_lane((int)(intptr_t)number);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

/* Returns picoseconds for a launch. */
static int64_t run_phase(void)
{
    int64_t start = now_ns();

    pthread_barrier_wait(&barrier);
    run_lane(0);
    pthread_barrier_wait(&barrier);
    OK(cuCtxSynchronize());

    int64_t elapsed = now_ns() - start;

    usleep(12000); /* so that a method's background work does not spill into the next phase */
    return elapsed * 1000 / launches;
}

static void inject(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    int (*initialize)(void) = library ? dlsym(library, "InitializeInjection") : NULL;

    if (!initialize) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    initialize();
}

static void switch_method(const char *method, bool on)
{
    const struct evt_preload *preload = dlsym(RTLD_DEFAULT, "evtrace_preload_v1");

    with_events = on && strcmp(method, "floor") == 0;
    launch = driver_symbol("cuLaunchKernel");
    if (preload && !on)
        launch = preload->real_dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuLaunchKernel");
}

static void measure(const char *method, int64_t off[PHASES], int64_t on[PHASES])
{
    bool injected = strchr(method, '/') != NULL;

    for (int i = -1; i < PHASES; i++) { /* the first round warms up, and is overwritten */
        switch_method(method, false);
        off[i < 0 ? 0 : i] = run_phase();
        switch_method(method, true);
        if (!injected)
            on[i < 0 ? 0 : i] = run_phase();
    }
    if (injected)
        inject(method);
    for (int i = -1; injected && i < PHASES; i++)
        on[i < 0 ? 0 : i] = run_phase();
}

static long resident_kib(void)
{
    char line[128] = "", *rest;
    FILE *file = fopen("/proc/self/statm", "re");

    if (!file || !fgets(line, sizeof line, file))
        exit(1);
    fclose(file);
    strtol(line, &rest, 10);
    return strtol(rest, NULL, 10) * (sysconf(_SC_PAGESIZE) / 1024);
}

static int soak(void)
{
    launch = driver_symbol("cuLaunchKernel");
    launches /= 10;
    for (int tenth = 0; tenth < 10; tenth++) {
        run_phase();
        printf("%ld\n", resident_kib());
    }
    return 0;
}

int main(int argc, char **argv)
{
    int64_t off[PHASES], on[PHASES];

    if (argc < 4)
        return 2;
    threads = (int)strtol(argv[1], NULL, 10);
    kernel_ns = strtol(argv[2], NULL, 10);
    launches = argc > 4 ? strtol(argv[4], NULL, 10) : kernel_ns ? 2000 : 10000;
    if (threads < 1 || threads > MOST_THREADS || launches < threads)
        return 2;
    context = open_device(0);
    pthread_barrier_init(&barrier, NULL, (unsigned)threads);
    kernel = load_kernel("bench", NULL);
    for (int i = 0; i < threads; i++) {
        lanes[i].stream = new_stream(CU_STREAM_NON_BLOCKING);
        for (int j = 0; j < POOL && strcmp(argv[3], "floor") == 0; j++)
            lanes[i].events[j] = new_event(CU_EVENT_DEFAULT);
        if (i > 0 && pthread_create(&(pthread_t){0}, NULL, serve_lane, (void *)(intptr_t)i) != 0)
            return 1;
    }
    if (strcmp(argv[3], "soak") == 0)
        return soak();
    measure(argv[3], off, on);
    printf("%.3f %.3f\n", (double)evt_median(off, PHASES) / 1000,
           (double)evt_median(on, PHASES) / 1000);
    return 0;
}
