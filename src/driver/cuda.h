/* The driver functions that evtrace itself calls. Nothing links libcuda. */
#ifndef EVT_DRIVER_CUDA_H
#define EVT_DRIVER_CUDA_H

#include <cuda.h>
#include <stdbool.h>

#include "driver/layouts.h"

#define EVT_DRIVER_SONAME "libcuda.so.1"

/* X(member, function whose type it has, exact symbol). Every driver from 11.0 on has these. */
#define EVT_CUDA_FUNCTIONS(X)                                                               \
    X(error_name, cuGetErrorName, "cuGetErrorName")                                         \
    X(driver_version, cuDriverGetVersion, "cuDriverGetVersion")                             \
    X(device_count, cuDeviceGetCount, "cuDeviceGetCount")                                   \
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
    X(stream_destroy, cuStreamDestroy, "cuStreamDestroy_v2")                                \
    X(stream_query, cuStreamQuery, "cuStreamQuery")                                         \
    X(stream_context, cuStreamGetCtx, "cuStreamGetCtx")                                     \
    X(stream_flags, cuStreamGetFlags, "cuStreamGetFlags")                                   \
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
    X(host_alloc, cuMemHostAlloc, "cuMemHostAlloc")                                         \
    X(copy_to_host, cuMemcpyDtoHAsync, "cuMemcpyDtoHAsync_v2")                              \
    X(launch, cuLaunchKernel, "cuLaunchKernel")

/* The same for reading a graph, and for timing its nodes, which needs 11.4. */
#define EVT_GRAPH_READERS(X)                                                 \
    X(graph_nodes, cuGraphGetNodes, "cuGraphGetNodes")                       \
    X(node_type, cuGraphNodeGetType, "cuGraphNodeGetType")                   \
    X(kernel_node, evt_get_kernel_node, "cuGraphKernelNodeGetParams")        \
    X(copy_node, cuGraphMemcpyNodeGetParams, "cuGraphMemcpyNodeGetParams")   \
    X(memset_node, cuGraphMemsetNodeGetParams, "cuGraphMemsetNodeGetParams") \
    X(child_graph, cuGraphChildGraphNodeGetGraph, "cuGraphChildGraphNodeGetGraph")

#define EVT_GRAPH_EDITORS(X)                                                               \
    X(graph_create, cuGraphCreate, "cuGraphCreate")                                        \
    X(graph_clone, cuGraphClone, "cuGraphClone")                                           \
    X(graph_destroy, cuGraphDestroy, "cuGraphDestroy")                                     \
    X(find_in_clone, cuGraphNodeFindInClone, "cuGraphNodeFindInClone")                     \
    X(node_attribute, cuGraphKernelNodeGetAttribute, "cuGraphKernelNodeGetAttribute")      \
    X(graph_edges, evt_get_edges, "cuGraphGetEdges")                                       \
    X(add_edges, evt_change_edges, "cuGraphAddDependencies")                               \
    X(remove_edges, evt_change_edges, "cuGraphRemoveDependencies")                         \
    X(add_kernel_node, evt_add_kernel_node, "cuGraphAddKernelNode")                        \
    X(set_kernel_node, evt_set_kernel_node, "cuGraphExecKernelNodeSetParams")              \
    X(set_child, cuGraphExecChildGraphNodeSetParams, "cuGraphExecChildGraphNodeSetParams") \
    X(instantiate, cuGraphInstantiateWithFlags, "cuGraphInstantiateWithFlags")             \
    X(exec_upload, cuGraphUpload, "cuGraphUpload")                                         \
    X(exec_launch, cuGraphLaunch, "cuGraphLaunch")                                         \
    X(exec_destroy, cuGraphExecDestroy, "cuGraphExecDestroy")                              \
    X(capture_info, evt_get_capture, "cuStreamGetCaptureInfo_v2")                          \
    X(stream_wait, cuStreamWaitEvent, "cuStreamWaitEvent")                                 \
    X(device_alloc, cuMemAlloc, "cuMemAlloc_v2")                                           \
    X(device_free, cuMemFree, "cuMemFree_v2")                                              \
    X(host_free, cuMemFreeHost, "cuMemFreeHost")                                           \
    X(module_unload, cuModuleUnload, "cuModuleUnload")

/* The types of functions whose declarations differ from header to header. */
typedef CUresult evt_get_kernel_node(CUgraphNode, struct evt_kernel_node *);
typedef CUresult evt_add_kernel_node(CUgraphNode *, CUgraph, const CUgraphNode *, size_t,
                                     const struct evt_kernel_node *);
typedef CUresult evt_set_kernel_node(CUgraphExec, CUgraphNode, const struct evt_kernel_node *);
typedef CUresult evt_get_edges(CUgraph, CUgraphNode *from, CUgraphNode *to, size_t *);
typedef CUresult evt_change_edges(CUgraph, const CUgraphNode *from, const CUgraphNode *to, size_t);
typedef CUresult evt_get_capture(CUstream, CUstreamCaptureStatus *, cuuint64_t *, CUgraph *,
                                 const CUgraphNode **, size_t *);

struct evt_cuda {
#define X(member, function, symbol) __typeof__(function) *(member);
    EVT_CUDA_FUNCTIONS(X)
    EVT_GRAPH_READERS(X)
    EVT_GRAPH_EDITORS(X)
#undef X
    /* cuStreamIsCapturing, until objects/graphics_captures.c puts its own in front of it. */
    __typeof__(cuStreamIsCapturing) *_Atomic stream_capturing;
    bool loaded;
    bool can_read_graphs;
    bool can_edit_graphs;
    /* NULL on older drivers. Typed here because older headers lack them; a CUkernel or a
     * CUgreenCtx is a void *. */
    CUresult (*launch_configured)(const CUlaunchConfig *, CUfunction, void **, void **);
    CUresult (*context_id)(CUcontext context, unsigned long long *id);
    CUresult (*context_record_event)(CUcontext context, CUevent event);
    CUresult (*context_wait_event)(CUcontext context, CUevent event);
    CUresult (*function_name)(const char **name, CUfunction function);
    CUresult (*function_load)(CUfunction function);
    CUresult (*kernel_name)(const char **name, void *kernel);
    CUresult (*kernel_function)(CUfunction *function, void *kernel);
    CUresult (*stream_contexts)(CUstream stream, CUcontext *primary, void **green);
    CUresult (*stream_green)(CUstream stream, void **green);
    CUresult (*green_as_context)(CUcontext *context, void *green);
    CUresult (*enable_node)(CUgraphExec exec, CUgraphNode node, unsigned enabled);
    /* With the eight bytes that describe each edge. */
    CUresult (*graph_typed_edges)(CUgraph, CUgraphNode *, CUgraphNode *, uint64_t *, size_t *);
    CUresult (*remove_typed_edges)(CUgraph, const CUgraphNode *, const CUgraphNode *,
                                   const uint64_t *, size_t);
};

/* Valid once evt_cuda_load() has succeeded. */
extern struct evt_cuda evt_cuda;

/* Looks the functions up, once, without calling any. `look_up` works like dlsym(). Returns NULL, or
 * the name of what is missing. */
const char *evt_cuda_load(void *(*look_up)(void *, const char *));

/* The driver's own function of that exact name, or NULL. */
void *evt_cuda_find(const char *symbol);

/* For a series of calls that ends at the first error: makes the call only while `result` is
 * CUDA_SUCCESS, and stores what it returns there. Its value is `result`. */
#define EVT_TRY(result, call) ((result) = (result) ? (result) : (call))

/* Whether the error is one that a kernel leaves behind, and that ends its context. */
bool evt_cuda_is_fault(CUresult result);

/* A static string. */
const char *evt_cuda_error(CUresult result);

/* Loads its code too, which would otherwise happen at its first launch, and wait there. */
CUresult evt_cuda_get_function(CUfunction *function, CUmodule module, const char *name);

/* Unlike a context's handle, it is never reused. 0 if the driver is too old to tell. */
unsigned long long evt_cuda_context_number(CUcontext context);

enum {
    EVT_UUID_SIZE = 48
};

/* As nvidia-smi and NVML spell it. */
void evt_cuda_format_uuid(char text[EVT_UUID_SIZE], const CUuuid *uuid);

/* Between these two, `context` is current and the thread's calls cannot break a capture. */
struct evt_cuda_scope {
    CUstreamCaptureMode mode;
    bool pushed;
};

bool evt_cuda_enter(struct evt_cuda_scope *scope, CUcontext context);
void evt_cuda_leave(struct evt_cuda_scope *scope);

#endif
