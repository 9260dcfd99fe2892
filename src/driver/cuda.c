#include "driver/cuda.h"

#include <dlfcn.h>
#include <string.h>

struct evt_cuda evt_cuda;

static void *driver;
static void *(*look_up_symbol)(void *, const char *);

/* Leaves no error behind for a program that checks dlerror() after its own look-ups. */
static void *find(const char *symbol)
{
    void *address = look_up_symbol(driver, symbol);

    if (!address)
        dlerror();
    return address;
}

static bool bind_function(void *member, const char *symbol)
{
    void *address = find(symbol);

    if (address)
        memcpy(member, &address, sizeof address);
    return address != NULL;
}

const char *evt_cuda_load(void *(*look_up)(void *, const char *))
{
    look_up_symbol = look_up;
    driver = dlopen(EVT_DRIVER_SONAME, RTLD_LAZY | RTLD_NOLOAD);
    if (!driver)
        return EVT_DRIVER_SONAME;
#define X(member, function, symbol)               \
    if (!bind_function(&evt_cuda.member, symbol)) \
        return symbol;
    EVT_CUDA_FUNCTIONS(X)
#undef X
    bind_function(&evt_cuda.event_elapsed, "cuEventElapsedTime_v2");
    bind_function(&evt_cuda.device_uuid, "cuDeviceGetUuid_v2");
    bind_function(&evt_cuda.function_name, "cuFuncGetName");
    bind_function(&evt_cuda.function_load, "cuFuncLoad");
    bind_function(&evt_cuda.kernel_name, "cuKernelGetName");
    bind_function(&evt_cuda.kernel_function, "cuKernelGetFunction");
    bind_function(&evt_cuda.stream_contexts, "cuStreamGetCtx_v2");
    return NULL;
}

bool evt_cuda_has(const char *symbol)
{
    return find(symbol) != NULL;
}

const char *evt_cuda_error(CUresult result)
{
    const char *name = NULL;

    return evt_cuda.error_name(result, &name) == CUDA_SUCCESS && name ? name : "an unknown error";
}

bool evt_cuda_enter(struct evt_cuda_scope *scope, CUcontext context)
{
    CUcontext current = NULL;

    if (evt_cuda.context_current(&current) != CUDA_SUCCESS)
        return false;
    *scope = (struct evt_cuda_scope){CU_STREAM_CAPTURE_MODE_RELAXED, current != context};
    if (scope->pushed && evt_cuda.context_push(context) != CUDA_SUCCESS)
        return false;
    evt_cuda.capture_mode(&scope->mode);
    return true;
}

void evt_cuda_leave(struct evt_cuda_scope *scope)
{
    CUcontext popped;

    evt_cuda.capture_mode(&scope->mode);
    if (scope->pushed)
        evt_cuda.context_pop(&popped);
}
