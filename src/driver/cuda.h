/* The driver functions that evtrace itself calls. Nothing links libcuda. */
#ifndef EVT_DRIVER_CUDA_H
#define EVT_DRIVER_CUDA_H

#include <cuda.h>
#include <stdbool.h>

#define EVT_DRIVER_SONAME "libcuda.so.1"

/* X(member, function whose type it has, exact symbol). Every driver from 11.0 on has these. */
#define EVT_CUDA_FUNCTIONS(X)                                                               \
    X(error_name, cuGetErrorName, "cuGetErrorName")                                         \
    X(driver_version, cuDriverGetVersion, "cuDriverGetVersion")                             \
    X(device_attribute, cuDeviceGetAttribute, "cuDeviceGetAttribute")                       \
    X(device_name, cuDeviceGetName, "cuDeviceGetName")                                      \
    X(device_uuid, cuDeviceGetUuid, "cuDeviceGetUuid")                                      \
    X(device_memory, cuDeviceTotalMem, "cuDeviceTotalMem_v2")                               \
    X(primary_state, cuDevicePrimaryCtxGetState, "cuDevicePrimaryCtxGetState")              \
    X(primary_retain, cuDevicePrimaryCtxRetain, "cuDevicePrimaryCtxRetain")                 \
    X(primary_release, cuDevicePrimaryCtxRelease, "cuDevicePrimaryCtxRelease_v2")           \
    X(context_current, cuCtxGetCurrent, "cuCtxGetCurrent")                                  \
    X(context_device, cuCtxGetDevice, "cuCtxGetDevice")                                     \
    X(context_push, cuCtxPushCurrent, "cuCtxPushCurrent_v2")                                \
    X(context_pop, cuCtxPopCurrent, "cuCtxPopCurrent_v2")                                   \
    X(capture_mode, cuThreadExchangeStreamCaptureMode, "cuThreadExchangeStreamCaptureMode") \
    X(stream_create, cuStreamCreate, "cuStreamCreate")                                      \
    X(stream_context, cuStreamGetCtx, "cuStreamGetCtx")                                     \
    X(stream_flags, cuStreamGetFlags, "cuStreamGetFlags")                                   \
    X(stream_capturing, cuStreamIsCapturing, "cuStreamIsCapturing")                         \
    X(event_create, cuEventCreate, "cuEventCreate")                                         \
    X(event_destroy, cuEventDestroy, "cuEventDestroy_v2")                                   \
    X(event_record, cuEventRecord, "cuEventRecord")                                         \
    X(event_query, cuEventQuery, "cuEventQuery")                                            \
    X(event_elapsed, cuEventElapsedTime, "cuEventElapsedTime")                              \
    X(function_attribute, cuFuncGetAttribute, "cuFuncGetAttribute")                         \
    X(pointer_attributes, cuPointerGetAttributes, "cuPointerGetAttributes")                 \
    X(array_descriptor, cuArray3DGetDescriptor, "cuArray3DGetDescriptor_v2")                \
    X(module_load, cuModuleLoadData, "cuModuleLoadData")                                    \
    X(module_function, cuModuleGetFunction, "cuModuleGetFunction")                          \
    X(module_global, cuModuleGetGlobal, "cuModuleGetGlobal_v2")                             \
    X(copy_to_host, cuMemcpyDtoHAsync, "cuMemcpyDtoHAsync_v2")                              \
    X(launch, cuLaunchKernel, "cuLaunchKernel")

struct evt_cuda {
#define X(member, function, symbol) __typeof__(function) *(member);
    EVT_CUDA_FUNCTIONS(X)
#undef X
    /* NULL on older drivers. Typed here because older headers lack them; a CUkernel or a
     * CUgreenCtx is a void *. */
    CUresult (*function_name)(const char **name, CUfunction function);
    CUresult (*function_load)(CUfunction function);
    CUresult (*kernel_name)(const char **name, void *kernel);
    CUresult (*kernel_function)(CUfunction *function, void *kernel);
    CUresult (*stream_contexts)(CUstream stream, CUcontext *primary, void **green);
};

/* Valid once evt_cuda_load() has succeeded. */
extern struct evt_cuda evt_cuda;

/* Looks the functions up, without calling any, in the driver that the program has loaded.
 * `look_up` works like dlsym(). Returns NULL, or the name of what is missing. */
const char *evt_cuda_load(void *(*look_up)(void *, const char *));

bool evt_cuda_has(const char *symbol);

/* A static string. */
const char *evt_cuda_error(CUresult result);

/* Between these two, `context` is current and the thread's calls cannot break a capture. */
struct evt_cuda_scope {
    CUstreamCaptureMode mode;
    bool pushed;
};

bool evt_cuda_enter(struct evt_cuda_scope *scope, CUcontext context);
void evt_cuda_leave(struct evt_cuda_scope *scope);

#endif
