/* evtrace probe: the little CUDA program that `evtrace doctor` runs, bare and under each hook. It
 * gives every GPU one memset, and prints what it meets as "key value" lines. */
#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>

#include "driver/nvml.h"
#include "driver/stub.h"
#include "model/model.h"
#include "support/command.h"

enum {
    PATIENCE_SECONDS = 120
};

static void *driver;

/* For the functions whose exact symbol is `name` plus `suffix`, whatever the header makes of it. */
#define CALL_DRIVER(name, suffix, ...) \
    check(#name, ((__typeof__(name) *)find(#name suffix))(__VA_ARGS__))

static CUresult missing(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

static void *find(const char *symbol)
{
    void *function = dlsym(driver, symbol);

    return function ? function : (void *)missing;
}

static bool check(const char *call, CUresult result)
{
    const char *name = NULL;

    if ((int)result == EVT_ERROR_STUB_LIBRARY) {
        Dl_info file = {.dli_fname = "libcuda.so.1"};

        dladdr(find("cuDriverGetVersion"), &file);
        printf("error %s is the CUDA toolkit's stub, and no driver\nstub\n", file.dli_fname);
    } else if (result != CUDA_SUCCESS) {
        ((__typeof__(cuGetErrorName) *)find("cuGetErrorName"))(result, &name);
        printf("error %s failed with %s (%d)\n", call, name ? name : "an unknown error", result);
    }
    return result == CUDA_SUCCESS;
}

static bool use_device(CUdevice device, bool with_work)
{
    char name[256] = "";
    int major = 0;
    CUcontext context;
    CUdeviceptr memory;

    if (!CALL_DRIVER(cuDeviceGetName, "", name, sizeof name - 1, device) ||
        !CALL_DRIVER(cuDeviceGetAttribute, "", &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                     device))
        return false;
    printf("gpu %s\n", name);
    if (major >= EVT_FIRST_MAJOR_WITH_STAMPS)
        puts("stamps");
    return !with_work || (CALL_DRIVER(cuDevicePrimaryCtxRetain, "", &context, device) &&
                          CALL_DRIVER(cuCtxSetCurrent, "", context) &&
                          CALL_DRIVER(cuMemAlloc, "_v2", &memory, 256) &&
                          CALL_DRIVER(cuMemsetD8Async, "", memory, 0, 256, NULL) &&
                          CALL_DRIVER(cuStreamSynchronize, "", NULL));
}

int run_probe(char ***argv)
{
    bool with_work = g_strcmp0((*argv)[1], "work") == 0;
    int version = 0, count = 0;

    alarm(PATIENCE_SECONDS);
    setvbuf(stdout, NULL, _IOLBF, 0); /* what it found before a crash still counts */
    driver = dlopen("libcuda.so.1", RTLD_LAZY);
    if (!driver) {
        printf("error %s\n", dlerror());
        return EXIT_FAILED;
    }
    if (CALL_DRIVER(cuDriverGetVersion, "", &version))
        printf("driver %d.%d\n", version / 1000, version % 1000 / 10);
    if (!CALL_DRIVER(cuInit, "", 0) || !CALL_DRIVER(cuDeviceGetCount, "", &count))
        return EXIT_FAILED;
    for (CUdevice device = 0; device < count; device++)
        if (!use_device(device, with_work))
            return EXIT_FAILED;
    if (!with_work && evt_is_confidential())
        puts("confidential on");
    return EXIT_DONE;
}
