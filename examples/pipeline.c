/* An ordinary CUDA driver-API program for `make demo`. It knows nothing of evtrace. Two streams
 * each copy a batch in, run three kernels on it and copy it out. */
#include <cuda.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    BATCHES = 40,
    BATCH_BYTES = 4 << 20,
    STAGES = 3
};

/* Each kernel stands for real work by spinning for a given time. */
#define KERNEL(name)                                                                      \
    ".visible .entry " name "(.param .u64 ns, .param .u64 unused) {\n"                    \
    "  .reg .u64 until, now; .reg .pred more;\n"                                          \
    "  ld.param.u64 until, [ns]; mov.u64 now, %globaltimer; add.u64 until, until, now;\n" \
    "  spin: mov.u64 now, %globaltimer; setp.lt.u64 more, now, until; @more bra spin;\n"  \
    "}\n"

static const char program[] = ".version 6.0\n.target sm_50\n.address_size 64\n" KERNEL("normalize")
    KERNEL("convolve") KERNEL("threshold");

static const struct {
    const char *name;
    uint64_t ns;
} stages[STAGES] = {{"normalize", 20000}, {"convolve", 300000}, {"threshold", 2000}};

static void check(CUresult result)
{
    if (result != CUDA_SUCCESS) {
        fprintf(stderr, "pipeline: a CUDA call failed with error %d\n", result);
        exit(1);
    }
}

static void process(CUmodule module, CUstream stream, CUdeviceptr device, void *host)
{
    check(cuMemcpyHtoDAsync(device, host, BATCH_BYTES, stream));
    for (int i = 0; i < STAGES; i++) {
        uint64_t ns = stages[i].ns, unused = 0;
        CUfunction kernel;

        check(cuModuleGetFunction(&kernel, module, stages[i].name));
        check(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&ns, &unused}, NULL));
    }
    check(cuMemcpyDtoHAsync(host, device, BATCH_BYTES, stream));
}

int main(void)
{
    CUcontext context;
    CUmodule module;
    CUstream streams[2];
    CUdeviceptr device[2];
    void *host[2];

    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuModuleLoadData(&module, program));
    for (int i = 0; i < 2; i++) {
        check(cuStreamCreate(&streams[i], CU_STREAM_NON_BLOCKING));
        check(cuMemAlloc(&device[i], BATCH_BYTES));
        check(cuMemHostAlloc(&host[i], BATCH_BYTES, 0));
    }
    for (int batch = 0; batch < BATCHES; batch++)
        process(module, streams[batch % 2], device[batch % 2], host[batch % 2]);
    check(cuCtxSynchronize());
    return 0;
}
