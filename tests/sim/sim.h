/* A stand-in for libcuda.so.1. It runs in real time, and models asynchronous streams, the cost of
 * events, clock drift, capture rules, reused handles and sticky errors. Touching a dead handle,
 * which is undefined on a GPU, aborts here. docs/testing.md lists its variables.
 *
 * Every function below runs under one lock, which entry.c takes. */
#ifndef SIM_H
#define SIM_H

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

#define SIM_EXPORT __attribute__((visibility("default")))

/* ---- engine.c: when things happen, on the host's clock ---- */

enum {
    SIM_MOST_DEPENDENCIES = 64
};

/* Something that a stream does. Its times are worked out as soon as all that it waits for has
 * times, which is at once unless a host function or a value is among that. */
struct sim_item {
    int references;
    int64_t earliest; /* when it reaches an idle GPU */
    int64_t after;    /* the latest end of what it waits for */
    int64_t gap;      /* between that and its start */
    int64_t duration;
    int64_t end; /* 0 until it is known */
    struct sim_item *waits_for[SIM_MOST_DEPENDENCIES];
    int waits;
    void (*host_function)(void *);
    void *host_data;
    const volatile uint32_t *value; /* waits until *value >= wanted */
    uint32_t wanted;
    /* For the reference file. */
    const char *kind;
    const char *name;
    uint64_t bytes;
    int stream;
    int64_t correlation;
    struct CUctx_st *faults;
    bool holds_stream;
    struct sim_item *next;
};

int64_t sim_now(void);
long sim_setting(const char *variable, long otherwise);
void sim_lock(void);
void sim_unlock(void);
_Noreturn void sim_die(const char *why);

struct sim_item *sim_item_new(int64_t latency, int64_t gap, int64_t duration);
void sim_item_set(struct sim_item **holder, struct sim_item *item);
void sim_item_wait_for(struct sim_item *item, struct sim_item *other);
void sim_item_schedule(struct sim_item *item);
bool sim_item_is_done(const struct sim_item *item);
void sim_item_await(struct sim_item *item); /* drops the lock meanwhile */

/* As in tests/reference: whether work goes into the reference file. */
SIM_EXPORT void rival_switch(int on);

/* ---- context.c ---- */

struct CUctx_st {
    bool alive;
    int device;
    int retains;
    unsigned generation;
    int64_t fault_ns; /* 0: none */
    CUstream legacy;
    struct sim_item *orphan; /* the last work of its destroyed streams */
};

extern bool sim_initialized;

CUresult sim_init(void);
CUresult sim_device_attribute(int *value, CUdevice_attribute attribute, CUdevice device);
CUresult sim_primary_retain(CUcontext *context, CUdevice device);
CUresult sim_primary_release(CUdevice device, bool reset);
CUresult sim_primary_state(CUdevice device, unsigned *flags, int *active);
CUresult sim_context_create(CUcontext *context, CUdevice device);
CUresult sim_context_destroy(CUcontext context);
CUresult sim_context_push(CUcontext context);
CUresult sim_context_pop(CUcontext *context);
CUresult sim_context_set(CUcontext context);
CUcontext sim_current(void);
CUresult sim_status(CUcontext context); /* invalid, faulted or fine */
int64_t sim_gpu_time(int device, int64_t host_ns);

/* ---- stream.c ---- */

enum {
    SIM_QUEUE_DEPTH = 1024
};

struct CUstream_st {
    bool alive;
    CUcontext context;
    unsigned flags;
    int number;
    struct sim_item *last;
    CUgraph capture;
    bool held; /* by a call that waits for its own copy */
    int64_t ends[SIM_QUEUE_DEPTH];
    uint64_t launches;
};

/* Whether the entry point in progress is a per-thread twin. */
extern _Thread_local bool sim_per_thread;

CUresult sim_stream_find(CUstream handle, CUstream *stream);
CUresult sim_stream_create(CUstream *stream, unsigned flags);
CUresult sim_stream_destroy(CUstream handle);
CUresult sim_stream_context(CUstream handle, CUcontext *context);
CUresult sim_stream_flags(CUstream handle, unsigned *flags);
CUresult sim_stream_synchronize(CUstream handle);
CUresult sim_context_synchronize(void);
void sim_streams_end(CUcontext context);
CUstream sim_stream_each(CUstream previous); /* the live ones; begin with NULL */

/* Takes over `item`. With `blocking`, returns when it has ended. */
CUresult sim_enqueue(CUstream handle, struct sim_item *item, bool blocking);

CUresult sim_host_function(CUstream handle, void (*function)(void *), void *data);
CUresult sim_stream_callback(CUstream handle, CUstreamCallback callback, void *data);
CUresult sim_wait_value(CUstream handle, CUdeviceptr address, uint32_t value);

/* ---- event.c ---- */

CUresult sim_event_create(CUevent *event, unsigned flags);
CUresult sim_event_destroy(CUevent event);
CUresult sim_event_record(CUevent event, CUstream handle);
CUresult sim_event_query(CUevent event, bool wait);
CUresult sim_event_elapsed(float *ms, CUevent from, CUevent to);
CUresult sim_event_wait(CUstream handle, CUevent event);

/* ---- capture.c ---- */

struct CUgraph_st {
    CUstream origin; /* NULL once the capture has ended */
    const void *thread;
    CUstreamCaptureMode mode;
    bool invalid;
    size_t nodes;
    int64_t duration;
};

CUresult sim_capture_begin(CUstream handle, CUstreamCaptureMode mode);
CUresult sim_capture_end(CUstream handle, CUgraph *graph);
CUresult sim_capture_status(CUstream handle, CUstreamCaptureStatus *status);
CUresult sim_capture_mode(CUstreamCaptureMode *mode);
CUresult sim_capture_break(CUgraph capture);
CUresult sim_capture_check_unsafe(void);            /* for a "potentially unsafe" call */
CUgraph sim_capture_behind_legacy(CUstream stream); /* one that work on `stream` would break */
CUresult sim_graph_instantiate(CUgraphExec *exec, CUgraph graph);
CUresult sim_graph_launch(CUgraphExec exec, CUstream handle);

/* ---- kernel.c: a kernel takes (uint64_t ns, uint64_t *span) and spins; "fault" faults ---- */

CUresult sim_module_load(CUmodule *module, const char *ptx);
CUresult sim_module_unload(CUmodule module);
CUresult sim_module_function(CUfunction *function, CUmodule module, const char *name, bool kernel);
CUresult sim_module_global(CUdeviceptr *address, CUmodule module);
CUresult sim_function_name(const char **name, CUfunction function, bool kernel);
CUresult sim_kernel_function(CUfunction *function, CUfunction kernel);
CUresult sim_function_attribute(int *value, CUfunction_attribute attribute, CUfunction function);
CUresult sim_launch(CUfunction function, unsigned grid, unsigned block, CUstream handle,
                    void **parameters);
CUresult sim_launch_many(const CUDA_LAUNCH_PARAMS *launches, unsigned count);

/* ---- memory.c: device memory is host memory ---- */

enum sim_memory {
    SIM_DEVICE,
    SIM_PINNED,
    SIM_MANAGED,
};

CUresult sim_allocate(void *result, size_t size, enum sim_memory kind);
CUresult sim_free(CUdeviceptr address);
CUresult sim_pointer_attributes(unsigned count, const CUpointer_attribute *wanted, void **answers,
                                CUdeviceptr address);
CUresult sim_array_create(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *descriptor);
CUresult sim_array_descriptor(CUDA_ARRAY3D_DESCRIPTOR *descriptor, CUarray array);

/* Moves the bytes if both addresses are given. */
CUresult sim_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream handle, bool sync);
CUresult sim_copy_batch(const size_t *sizes, size_t count, CUstream handle);
CUresult sim_transfer(const char *kind, size_t bytes, CUstream handle);

/* ---- entry.c, for the simulated CUPTI ---- */

struct sim_entry {
    const char *symbol;
    int since;
    bool per_thread;
    void (*function)(void);
};

/* `result` is NULL at the entry. */
typedef void sim_observer(unsigned id, const void *parameters, const CUresult *result,
                          uint64_t *correlation);

SIM_EXPORT const struct sim_entry *sim_entry(unsigned id); /* from 1; NULL past the last */
SIM_EXPORT void sim_observe(sim_observer *observer);

#endif
