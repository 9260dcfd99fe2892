#include "common.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    MOST_THREADS = 64
};

void check_success(CUresult result, const char *call, const char *file, int line)
{
    if (result != CUDA_SUCCESS) {
        fprintf(stderr, "%s:%d: %s failed with %d\n", file, line, call, result);
        exit(3);
    }
}

CUcontext open_device(CUdevice device)
{
    CUcontext context;

    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, device));
    OK(cuCtxSetCurrent(context));
    return context;
}

CUcontext current_context(void)
{
    CUcontext context;

    OK(cuCtxGetCurrent(&context));
    return context;
}

CUstream new_stream(unsigned flags)
{
    CUstream stream;

    OK(cuStreamCreate(&stream, flags));
    return stream;
}

CUevent new_event(unsigned flags)
{
    CUevent event;

    OK(cuEventCreate(&event, flags));
    return event;
}

CUdeviceptr new_device_memory(size_t size)
{
    CUdeviceptr memory;

    OK(cuMemAlloc(&memory, size));
    return memory;
}

void *new_pinned_memory(size_t size)
{
    void *memory;

    OK(cuMemHostAlloc(&memory, size, 0));
    return memory;
}

char *kernel_source(const char *name)
{
    char *source;

    if (asprintf(&source,
                 ".version 6.0\n.target sm_52\n.address_size 64\n"
                 ".visible .entry %s(.param .u64 ns, .param .u64 out)\n"
                 "{\n"
                 "  .reg .u64 t0, t, n, p;\n"
                 "  .reg .pred c;\n"
                 "  mov.u64 t0, %%globaltimer;\n"
                 "  ld.param.u64 n, [ns];\n"
                 "  ld.param.u64 p, [out];\n"
                 "l: mov.u64 t, %%globaltimer;\n"
                 "  sub.u64 t, t, t0;\n"
                 "  setp.lt.u64 c, t, n;\n"
                 "  @c bra l;\n"
                 "  setp.ne.u64 c, p, %d;\n"
                 "  @c st.global.u64 [p], t;\n"
                 "  ret;\n"
                 "}\n",
                 name, strcmp(name, "fault") == 0) < 0)
        exit(3);
    return source;
}

CUfunction load_kernel(const char *name, CUmodule *module)
{
    char *source = kernel_source(name);
    CUmodule unwanted;
    CUfunction kernel;

    module = module ? module : &unwanted;
    OK(cuModuleLoadData(module, source));
    OK(cuModuleGetFunction(&kernel, *module, name));
    free(source);
    return kernel;
}

CUresult try_spin(CUfunction kernel, CUstream stream, int64_t ns, unsigned blocks)
{
    void *nowhere = NULL;

    return cuLaunchKernel(kernel, blocks, 1, 1, 1, 1, 1, 0, stream, (void *[]){&ns, &nowhere},
                          NULL);
}

void spin(CUfunction kernel, CUstream stream, int64_t ns)
{
    OK(try_spin(kernel, stream, ns, 1));
}

void *driver_symbol(const char *symbol)
{
    return dlsym(dlopen("libcuda.so.1", RTLD_LAZY), symbol);
}

CUresult call_symbol(const char *symbol, const uint64_t *w)
{
    CUresult (*function)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                         uint64_t, uint64_t, uint64_t, uint64_t) = driver_symbol(symbol);

    return function ? function(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10])
                    : CUDA_ERROR_NOT_FOUND;
}

static long ask_simulator(const char *symbol)
{
    long (*count)(void) = driver_symbol(symbol);

    return count ? count() : -1;
}

long live_events(void)
{
    return ask_simulator("sim_live_events");
}

long live_streams(void)
{
    return ask_simulator("sim_live_streams");
}

CUgraphExec instantiate(CUgraph graph)
{
    CUgraphExec exec = NULL;

    OK(CALL_SYMBOL("cuGraphInstantiate_v2", WORD(&exec), WORD(graph)));
    return exec;
}

int64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

void busy_wait(int64_t ns)
{
    for (int64_t until = now_ns() + ns; now_ns() < until;)
        continue;
}

struct worker {
    pthread_t thread;
    CUcontext context;
    void (*run)(int number);
    int number;
};

static void *work(void *pointer)
{
    struct worker *worker = pointer;

    OK(cuCtxSetCurrent(worker->context));
    worker->run(worker->number);
    return NULL;
}

void on_threads(int count, void (*run)(int number))
{
    struct worker workers[MOST_THREADS];

    for (int i = 0; i < count; i++) {
        workers[i] = (struct worker){.run = run, .number = i, .context = current_context()};
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            exit(3);
    }
    for (int i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
}
