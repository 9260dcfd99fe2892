/* A stand-in for libcuda.so.1. It runs in real time, and models asynchronous streams, graphs, the
 * cost of events, hardware channels, queue depth, bus load, clock drift, capture rules, reused
 * handles and sticky errors. Touching a dead handle, which is undefined on a GPU, aborts here.
 * docs/testing.md lists its variables.
 *
 * Every function below that is not exported runs under one lock, which entry.c takes. */
#ifndef SIM_H
#define SIM_H

#include <stdbool.h>
#include <sys/param.h>

#include "layouts.h"

#define SIM_EXPORT __attribute__((visibility("default")))

/* Returns from the calling function unless `call` succeeds. */
#define TRY(call)                  \
    do {                           \
        CUresult tried = (call);   \
        if (tried != CUDA_SUCCESS) \
            return tried;          \
    } while (0)

/* ---- handle.c ---- */

/* The first member of an object whose address the program holds. */
struct sim_handle {
    uint64_t serial; /* unique; 0 once it is dead */
    struct sim_handle *next_free;
    struct sim_handle *next_made;
};

/* The handle that died last is the first to come back. */
struct sim_pool {
    size_t size;
    struct sim_handle *free;
    struct sim_handle *made;
};

void *sim_handle_new(struct sim_pool *pool); /* zeroed */
void sim_handle_free(struct sim_pool *pool, void *object);
CUresult sim_handle_check(const void *object, const char *kind); /* NULL is an invalid value */

void *sim_resize(void *memory, size_t size);

#define SIM_APPEND(array, count) \
    ((array) = sim_resize(array, ++(count) * sizeof(__typeof__(*(array)))), &(array)[(count)-1])

/* ---- engine.c: when things happen, on the host's clock ---- */

enum {
    SIM_LATENCY_NS = 3000, /* from a launch to an idle GPU */
    SIM_GAP_NS = 1250,     /* between the work of a busy stream */
    SIM_ON_GPU = -1,       /* as a latency: it does not wait for the host */
    SIM_MOST_ARGUMENTS = 4,
};

/* What an item is to the hardware. */
enum sim_command {
    SIM_NO_COMMAND, /* the host's own wait, which takes no room in a queue */
    SIM_KERNEL,
    SIM_DEVICE_WORK, /* a graph, a memset, or a copy within the GPU */
    SIM_UPLOAD,
    SIM_DOWNLOAD,
    SIM_EVENT,
    SIM_OTHER_COMMAND,
};

/* Something that a stream does. Its times are worked out as soon as all that it waits for has
 * times, which is at once unless a host function or a wait for memory is among that. */
struct sim_item {
    int references;
    enum sim_command command;
    enum sim_command follows; /* the command before it on its stream */
    bool is_dependent;        /* a programmatic dependent launch */
    bool is_scheduled;
    int64_t earliest; /* when it reaches an idle GPU */
    int64_t after;    /* the latest end of what it waits for */
    int64_t gap;      /* between that and its start */
    int64_t start;    /* 0 until it is known */
    int64_t duration;
    int64_t end;  /* 0 until it is known */
    size_t waits; /* for so many items whose ends are not known */
    struct sim_item **waiters;
    size_t waiter_count;
    /* Sets the duration, if that depends on the start. */
    void (*on_start)(struct sim_item *item);
    /* For what waits for memory. Called again and again from its start on, until it sets the
     * duration and returns true. */
    bool (*poll)(struct sim_item *item, int64_t now);
    bool is_polled_by_calls; /* only, so that it costs no thread */
    bool has_begun;
    int64_t last_call; /* of a gate: on its stream, while it was closed */
    int64_t last_closed;
    bool stores_to_host;
    void (*host_function)(void *);
    void *host_data;
    /* What it does to memory: called after its end, and before anyone learns of that end. */
    void (*effect)(const struct sim_item *item);
    uint64_t arguments[SIM_MOST_ARGUMENTS];
    int device;
    CUgraphExec exec; /* that it launches */
    /* For the reference file. */
    bool is_overhead; /* evtrace's marks, and the copies that fetch them */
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
void sim_spend(int64_t ns); /* drops the lock meanwhile */
_Noreturn void sim_die(const char *why);

struct sim_item *sim_item_new(int64_t latency, int64_t gap, int64_t duration);
void sim_item_set(struct sim_item **holder, struct sim_item *item);
void sim_item_wait_for(struct sim_item *item, struct sim_item *other);
void sim_item_schedule(struct sim_item *item);
void sim_advance(void); /* brings times and memory up to the present */
void sim_pause(void);   /* drops the lock for a moment, then advances */
bool sim_item_has_ended(const struct sim_item *item); /* on the GPU; true of NULL */
bool sim_item_is_done(const struct sim_item *item);
void sim_item_await(struct sim_item *item); /* drops the lock meanwhile */

/* As in tests/reference: whether work goes into the reference file. */
SIM_EXPORT void rival_switch(int on);

/* ---- effect.c ---- */

void sim_effect_queue(struct sim_item *item);
void sim_effects_apply(int64_t until);

/* ---- bus.c ---- */

/* Notes a copy whose start is known. Of any other item, gives how much longer the copies make it.
 */
int64_t sim_bus_use(const struct sim_item *item);

/* ---- channel.c ---- */

enum {
    SIM_MOST_CHANNELS = 32
};

struct sim_channel {
    struct sim_item *held_until;
    int64_t taken_up; /* when the GPU reads its latest command */
};

/* Puts the stream's next command into a channel, where it may have to wait for other streams. */
void sim_channel_enter(CUstream stream, struct sim_item *item);
void sim_channels_end(CUcontext context);

/* ---- context.c ---- */

struct CUctx_st {
    bool alive;
    int device;
    int retains;
    unsigned generation;
    unsigned long long id;
    int loads; /* of modules, in progress */
    struct sim_channel channels[SIM_MOST_CHANNELS];
    unsigned channel_turn;
    int64_t fault_ns; /* 0: none */
    CUstream legacy;
    CUstream first_stamped;
    struct sim_item *orphan; /* the last work of its destroyed streams */
    struct sim_item *fence;  /* all later work waits for it */
    /* Of a green context, which has nothing else of its own. */
    CUcontext primary;
    const void *holder; /* the thread that it is current to */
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
CUcontext sim_current(void);        /* for a green context, its primary one */
CUcontext sim_current_green(void);  /* or NULL */
CUcontext sim_current_handle(void); /* as the program sees it */
CUresult sim_green_create(CUcontext *green, CUdevice device);
CUresult sim_green_destroy(CUcontext green);
CUresult sim_status(CUcontext context); /* invalid, faulted or fine */
CUresult sim_context_id(CUcontext context, unsigned long long *id);
int sim_compute_capability(void); /* 90 for 9.0 */
int64_t sim_timer_step(void);
int64_t sim_global_timer(int device, int64_t host_ns);
int64_t sim_timer_phase(int device, int64_t host_ns); /* since its last step */
int64_t sim_event_time(int device, int64_t host_ns);

/* ---- work.c: what both a stream and a node of a graph can do ---- */

enum {
    SIM_ATTRIBUTES = 17
};

struct sim_attribute {
    int value[8];
};

struct sim_work {
    int type;       /* a CUgraphNodeType */
    CUresult error; /* of the arguments that it was made from */
    union {
        struct {
            struct kernel_params params; /* as they were given */
            CUfunction function;
            uint64_t arguments[SIM_MOST_ARGUMENTS];
            struct sim_attribute attributes[SIM_ATTRIBUTES];
        } kernel;
        CUDA_MEMCPY3D copy;
        CUDA_MEMSET_NODE_PARAMS set;
        CUDA_HOST_NODE_PARAMS host;
        CUevent event;
        struct {
            CUgraph graph; /* a node owns its copy */
            bool is_skipped;
        } child;
        struct {
            CUdeviceptr address;
            uint32_t value;
        } memory;
    };
};

#define SIM_WORK(node_type, ...) ((struct sim_work){.type = (node_type), __VA_ARGS__})
#define SIM_REFUSED(result) ((struct sim_work){.error = (result)})

struct sim_item *sim_work_item(const struct sim_work *work, int64_t latency, int64_t gap);

/* Runs it, or adds it to the stream's capture. With `blocking`, returns when it has ended. */
CUresult sim_submit(CUstream handle, struct sim_work work, bool blocking);

CUresult sim_stream_callback(CUstream handle, CUstreamCallback function, void *data);

/* ---- stream.c ---- */

enum {
    SIM_QUEUE_DEPTH = 1022 /* commands, with the one that runs */
};

struct sim_capture {
    uint64_t id;
    CUstream origin;
    const void *thread;
    CUstreamCaptureMode mode;
    bool invalid;
    CUgraph graph;
    bool is_again;     /* its graph has all the nodes already */
    size_t recaptured; /* how many of those have come again */
};

struct sim_nodes {
    CUgraphNode *at;
    size_t count;
};

struct CUstream_st {
    bool alive;
    CUcontext context;
    CUcontext green; /* or NULL */
    unsigned flags;
    int number;
    struct sim_item *last;
    struct sim_capture *capture;
    struct sim_capture own_capture;
    struct sim_nodes frontier; /* what the next captured node depends on */
    unsigned *command_buffer;  /* that takes its work in place of the GPU */
    bool held;                 /* by a call that waits for its own copy */
    struct sim_item *last_command;
    struct sim_item *last_kernel; /* or graph */
    struct sim_item *gate;        /* the last of evtrace's, and the thread that launched it */
    const void *gate_thread;
    struct sim_channel *channel; /* the last that it held */
    struct sim_item *holds_until;
    int64_t taken_up;
    struct sim_item *queue[SIM_QUEUE_DEPTH]; /* a ring of the commands that may not have ended */
    uint64_t queued, retired;
};

/* Whether the entry point in progress is a per-thread twin. */
extern _Thread_local bool sim_per_thread;

CUresult sim_stream_find(CUstream handle, CUstream *stream);
CUresult sim_stream_create(CUstream *result, unsigned flags);
CUresult sim_stream_destroy(CUstream handle);
CUresult sim_green_stream_create(CUstream *result, CUcontext green, unsigned flags);
CUresult sim_stream_context(CUstream handle, CUcontext *context); /* the green one, if it has one */
CUresult sim_stream_contexts(CUstream handle, CUcontext *primary, CUcontext *green);
CUresult sim_stream_flags(CUstream handle, unsigned *flags);
CUresult sim_stream_query(CUstream handle);
CUresult sim_stream_synchronize(CUstream handle);
CUresult sim_context_synchronize(void);
CUresult sim_context_check_capture(CUcontext context); /* breaks one, if there is one */
void sim_context_drain(CUcontext context);
void sim_context_await_kernels(CUcontext context); /* and holds launches back meanwhile */
void sim_streams_end(CUcontext context);
CUstream sim_stream_each(CUstream previous); /* the live ones; begin with NULL */

/* Takes over `item`, which breaks a capture. With `blocking`, returns when it has ended. */
CUresult sim_enqueue(CUstream handle, struct sim_item *item, bool blocking);

/* For leak tests. Default streams count once they have been used. */
SIM_EXPORT long sim_live_streams(void);

/* ---- event.c ---- */

CUresult sim_event_create(CUevent *result, unsigned flags);
CUresult sim_event_destroy(CUevent event);
CUresult sim_event_record(CUevent event, CUstream handle, unsigned flags);
CUresult sim_event_record_context(CUcontext context, CUevent event);
CUresult sim_event_wait_context(CUcontext context, CUevent event);
CUresult sim_event_query(CUevent event, bool wait);
CUresult sim_event_elapsed(float *ms, CUevent from, CUevent to);
CUresult sim_event_wait(CUstream handle, CUevent event, unsigned flags);
struct sim_item **sim_event_item(CUevent event); /* its latest record */
SIM_EXPORT long sim_live_events(void);

/* ---- capture.c ---- */

CUresult sim_capture_begin(CUstream handle, CUstreamCaptureMode mode);
CUresult sim_recapture_begin(CUstream handle, CUstreamCaptureMode mode, CUgraph graph);
CUresult sim_capture_end(CUstream handle, CUgraph *graph);
CUresult sim_capture_info(CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id,
                          CUgraph *graph, const CUgraphNode **frontier,
                          const struct edge_data **data, size_t *count);
CUresult sim_capture_mode(CUstreamCaptureMode *mode);
CUresult sim_capture_add(CUstream stream, const struct sim_work *work);
CUresult sim_capture_break(struct sim_capture *capture);
CUresult sim_capture_check_unsafe(void);           /* for a "potentially unsafe" call */
struct sim_capture *sim_capture_find(uint64_t id); /* NULL once it has ended */
/* One that work on `legacy` would break. */
struct sim_capture *sim_capture_behind_legacy(CUstream legacy);
void sim_nodes_merge(struct sim_nodes *into, const struct sim_nodes *from);
void sim_nodes_clear(struct sim_nodes *nodes);

/* ---- graphics.c ---- */

CUresult sim_graphics_wait(CUstream handle); /* holds the stream back for 20 ms */
CUresult sim_graphics_capture(CUstream handle, unsigned *command_buffer); /* NULL ends it */

/* ---- module.c ---- */

/* A CUkernel is one of these too, and refuses the calls that want a CUfunction. */
struct CUfunc_st {
    CUmodule module; /* NULL in a free place */
    char *name;
    size_t parameters;
    bool is_kernel;
    bool loaded;
};

CUresult sim_module_load(CUmodule *result, const char *ptx, bool is_library);
CUresult sim_module_unload(CUmodule module);
CUresult sim_module_function(CUfunction *result, CUmodule module, const char *name, bool kernel);
CUresult sim_module_global(CUdeviceptr *address, size_t *size, CUmodule module, const char *name);
bool sim_is_in_global(CUdeviceptr address, const char *name);
CUresult sim_function_check(CUfunction function, bool kernel);
CUresult sim_function_load(CUfunction function);
bool sim_function_accepts_block(CUfunction function, const unsigned block[3]);
CUresult sim_function_name(const char **name, CUfunction function, bool kernel);
CUresult sim_kernel_function(CUfunction *function, CUfunction kernel);
CUresult sim_function_attribute(int *value, CUfunction_attribute attribute, CUfunction function);

/* ---- kernel_effects.c ---- */

void sim_kernel_prepare(struct sim_item *item, const struct sim_work *work);

/* ---- kernel.c ---- */

struct sim_work sim_kernel_work(const CUDA_KERNEL_NODE_PARAMS_v1 *params, bool is_v2);
CUresult sim_launch(CUDA_KERNEL_NODE_PARAMS_v1 params, CUstream handle, bool cooperative);
CUresult sim_launch_configured(const CUlaunchConfig *config, CUfunction function, void **arguments,
                               void **extra);
CUresult sim_launch_many(const CUDA_LAUNCH_PARAMS *launches, unsigned count);

/* ---- memory.c: device memory is host memory ---- */

enum sim_memory {
    SIM_PAGEABLE,
    SIM_DEVICE,
    SIM_PINNED,
    SIM_MANAGED,
    /* These outlive their context. */
    SIM_POOLED,
    SIM_MAPPED,
};

enum sim_memory sim_memory_kind(CUdeviceptr address, size_t size);
CUresult sim_memory_info(size_t *free_bytes, size_t *total);
CUresult sim_memory_check_room(size_t size); /* for something of the driver's own */
CUresult sim_allocate(void *result, size_t size, enum sim_memory kind);
CUresult sim_allocate_pitched(CUdeviceptr *result, size_t *pitch, size_t width, size_t height);
CUresult sim_allocate_async(CUdeviceptr *result, size_t size, CUstream handle);
CUresult sim_register(CUdeviceptr address, size_t size, enum sim_memory kind, int device);
CUresult sim_free(CUdeviceptr address, bool pinned);
CUresult sim_free_async(CUdeviceptr address, CUstream handle);
CUresult sim_forget(CUdeviceptr address);
CUresult sim_unmap(CUdeviceptr address, size_t size);
void sim_memory_end(CUcontext context);
CUresult sim_device_pointer(CUdeviceptr *result, void *pinned);
CUresult sim_pointer_attributes(unsigned count, const CUpointer_attribute *wanted, void **answers,
                                CUdeviceptr address);
struct sim_work sim_allocation_work(CUdeviceptr *result, size_t size);

/* A mipmapped array is one of these too. */
CUresult sim_array_create(CUarray *array, CUDA_ARRAY3D_DESCRIPTOR descriptor);
CUresult sim_array_descriptor(CUDA_ARRAY3D_DESCRIPTOR *descriptor, CUarray array);

/* ---- virtual.c ---- */

enum {
    SIM_GRANULARITY = 2 << 20
};

CUresult sim_address_reserve(CUdeviceptr *address, size_t size);
CUresult sim_address_free(CUdeviceptr address, size_t size);
CUresult sim_physical_create(CUmemGenericAllocationHandle *handle, size_t size,
                             const CUmemAllocationProp *properties);
CUresult sim_physical_release(CUmemGenericAllocationHandle handle);
CUresult sim_physical_properties(CUmemAllocationProp *properties,
                                 CUmemGenericAllocationHandle handle);
CUresult sim_physical_map(CUdeviceptr address, size_t size, CUmemGenericAllocationHandle handle);

/* ---- transfer.c ---- */

/* An address of 0 stands for an array. */
CUresult sim_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream handle, bool sync);
CUresult sim_copy_2d(const CUDA_MEMCPY2D *flat, CUstream handle);
CUresult sim_copy_3d(const void *copy, CUstream handle);
CUresult sim_copy_batch(const size_t *sizes, size_t count, CUstream handle);
CUresult sim_set(CUDA_MEMSET_NODE_PARAMS set, CUstream handle);
CUresult sim_transfer(const char *kind, size_t bytes, CUstream handle); /* only takes time */
void sim_copy_prepare(struct sim_item *item, const CUDA_MEMCPY3D *copy);
void sim_set_prepare(struct sim_item *item, const CUDA_MEMSET_NODE_PARAMS *set);

/* ---- entry.c ---- */

extern const int sim_driver_version;

struct sim_entry {
    const char *symbol;
    int since;
    bool per_thread;
    void (*function)(void);
};

/* `result` is NULL at the entry, where a change to `parameters` reaches the call. */
typedef void sim_observer(unsigned id, void *parameters, const CUresult *result,
                          uint64_t *correlation);

SIM_EXPORT const struct sim_entry *sim_entry(unsigned id); /* from 1; NULL past the last */
SIM_EXPORT void sim_observe(sim_observer *observer);

#endif
