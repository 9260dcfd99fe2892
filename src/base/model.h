/* The vocabulary that all stages share: operations, and the things that they refer to.
 *
 * The numbers of kinds, flags and warnings are stored in traces: add to them, never renumber. */
#ifndef EVT_BASE_MODEL_H
#define EVT_BASE_MODEL_H

#include <stdbool.h>
#include <stdint.h>

enum evt_kind {
    EVT_KIND_NONE,
    EVT_KIND_KERNEL,
    EVT_KIND_MEMCPY,
    EVT_KIND_MEMSET,
    EVT_KIND_PREFETCH,
    EVT_KIND_HOSTFUNC,
    EVT_KIND_GRAPH,
    EVT_KIND_DISCARD,
    EVT_KIND_DECOMPRESS,
    /* Host spans have no stream and no GPU time. */
    EVT_KIND_SYNC,
    EVT_KIND_RANGE, /* for this and the next two, the label is the span's own */
    EVT_KIND_OPERATOR,
    EVT_KIND_MARK,
    EVT_KIND_STEP,
    EVT_KIND_CALL, /* a driver call that is no operation, or a graph launch that its nodes replace
                    */
    /* Memory events are stored in the order in which they happened. A free repeats the size, kind
     * and device of its allocation. */
    EVT_KIND_ALLOC,
    EVT_KIND_FREE,
    EVT_KIND_GRAPH_MEMORY, /* the static size of a runtime's graph */
    EVT_KIND_OVERHEAD,     /* evtrace held the thread up: calibrating, or preparing a graph */
    EVT_KIND_PAUSE,        /* nothing was recorded in this time */
    EVT_KIND_COUNT
};

enum evt_memory {
    EVT_MEMORY_UNKNOWN,
    EVT_MEMORY_PAGEABLE,
    EVT_MEMORY_PINNED,
    EVT_MEMORY_DEVICE,
    EVT_MEMORY_ARRAY,
    EVT_MEMORY_MANAGED,
    EVT_MEMORY_COUNT
};

enum evt_flag {
    /* Set while recording. */
    EVT_FLAG_TIMED = 1 << 0,        /* start_gpu and stop_gpu are valid */
    EVT_FLAG_SHARED_START = 1 << 1, /* the start event is the previous operation's stop event */
    EVT_FLAG_SKIPPED = 1 << 2,      /* counted, but not timed, by sampling */
    EVT_FLAG_SAMPLED = 1 << 3,      /* drawn at random to stand for skipped ones */
    EVT_FLAG_BLOCKING = 1 << 4,     /* a copy or memset that takes no stream */
    EVT_FLAG_PEER = 1 << 5,         /* a copy between two devices */
    EVT_FLAG_FIRST = 1 << 6,        /* the kernel's first launch */
    EVT_FLAG_INTERLEAVED = 1 << 7,  /* another thread's work may lie between the events */
    EVT_FLAG_DEPENDENT = 1 << 8,    /* a programmatic dependent launch, whose overlap is lost */
    EVT_FLAG_SERIALIZED = 1 << 9,   /* streams share one hardware queue */
    EVT_FLAG_UNFINISHED = 1 << 10,  /* never seen to end */
    EVT_FLAG_UNTIMED = 1 << 11,     /* its events could not be recorded or read */
    EVT_FLAG_SYNCHRONOUS = 1 << 12, /* CUDA_LAUNCH_BLOCKING made the call wait */
    EVT_FLAG_NODE = 1 << 13,        /* of a graph: timed by stamps, with its launch's host times */
    EVT_FLAG_OPENED = 1 << 14,      /* a graph launch whose nodes follow it */
    EVT_FLAG_DETACHED = 1 << 15,    /* a range that nests in no thread, and labels nothing */
    EVT_FLAG_BASELINE = 1 << 16,    /* a memory event from outside the recording window */
    EVT_FLAG_TENSOR = 1 << 17,      /* a memory event of a runtime's own allocator */
    EVT_FLAG_IMPLICIT = 1 << 18,    /* freed by the end of its context */
    EVT_FLAG_OMITTED = 1 << 23,     /* only watched for hangs and faults, and never written */
    /* Set by the analysis, and never stored. */
    EVT_FLAG_UPPER_BOUND = 1 << 24,
    EVT_FLAG_UNCALIBRATED = 1 << 25,
    EVT_FLAG_NEGATIVE = 1 << 26,
    EVT_FLAG_ESTIMATED = 1 << 27,
    EVT_FLAG_LATE_STOP = 1 << 28,
};

#define EVT_STORED_FLAGS 0xffffffu

/* One operation or host span, as measured. Host times are evt_now() readings; GPU times are on
 * the clock of the stream's context, which anchors tie to the host's. */
struct evt_op {
    int64_t correlation;
    int64_t enter_ns;  /* evtrace saw the call */
    int64_t call_ns;   /* the start event is recorded and the driver gets the call */
    int64_t return_ns; /* the driver returned */
    int64_t leave_ns;  /* the stop event is recorded */
    int64_t start_gpu;
    int64_t stop_gpu;
    uint64_t label; /* the innermost open range, or 0 */
    uint64_t bytes;
    uint64_t address; /* of a memory event; for VMM memory and arrays, the handle */
    uint32_t flags;
    uint32_t stream;
    uint32_t tid;
    uint32_t call;
    uint32_t stratum; /* the launches that sampling takes to be alike */
    uint32_t kernel;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t dynamic_shared;
    uint32_t step;  /* the process's step at the call, from 1; 0 outside any */
    uint32_t graph; /* of a launch, a node or a call about it; for a tensor, the runtime's number */
    uint32_t node;  /* from 1 */
    uint32_t result;     /* the CUresult of an EVT_KIND_CALL */
    uint16_t device;     /* of a memory event */
    uint8_t role;        /* of a tensor: enum evtrace_tensor_role */
    uint8_t kind;        /* enum evt_kind */
    uint8_t source;      /* enum evt_memory */
    uint8_t destination; /* enum evt_memory; also the kind of a memory event */
};

/* Descriptions hold only int64_t and string members and begin with their id, so that one schema
 * can write and read them all. */

struct evt_process_info {
    int64_t pid;
    int64_t start_ns;      /* host clock */
    int64_t start_unix_ns; /* the same instant on the wall clock */
    int64_t sample;        /* 1 when every launch is timed */
    int64_t rank;          /* in a job of many processes, or -1 */
    int64_t world_size;    /* 0 if it is not known */
    const char *run;       /* equal in the processes of one recording */
    const char *host;
    const char *program;
    const char *hook;
    const char *hook_reason;
    const char *options;
    const char *version;
};

struct evt_device_info {
    int64_t ordinal;
    int64_t driver_version;
    int64_t memory_bytes;
    int64_t major;
    int64_t minor;
    int64_t multiprocessors;
    int64_t warp_size;
    int64_t threads_per_block;
    int64_t threads_per_multiprocessor;
    int64_t registers_per_block;
    int64_t registers_per_multiprocessor;
    int64_t shared_per_block;
    int64_t shared_per_block_optin;
    int64_t shared_per_multiprocessor;
    int64_t blocks_per_multiprocessor;
    const char *name;
    const char *uuid;
};

/* What events add to an operation, in nanoseconds. docs/how-it-works.md has the model. */
struct evt_bias {
    int64_t measured; /* 0: these are the defaults */
    int64_t timer_step;
    int64_t queued_pair; /* this and the next: with a backlog */
    int64_t queued_shared;
    int64_t idle_pair;
    int64_t idle_shared;
    int64_t round_trip;
    int64_t graph_node; /* between the stamps around a node; 0 if it was not measured */
    /* Format 1.0 lacks these, and 0 leaves their rules out. */
    int64_t backlog;    /* the part of the queued biases that only a backlog causes */
    int64_t event_call; /* the host's time in cuEventRecord, beside the idle latencies */
};

/* An operation has a backlog if its stream has got so many more by the time that it ends. */
enum {
    EVT_BACKLOG = 8
};

struct evt_context_info {
    int64_t id;
    int64_t device;
    struct evt_bias bias;
};

enum evt_stream_kind {
    EVT_STREAM_BLOCKING,
    EVT_STREAM_NON_BLOCKING,
    EVT_STREAM_LEGACY,
    EVT_STREAM_PER_THREAD,
    EVT_STREAM_BRANCH, /* no stream of the program's: a row for a graph's parallel nodes */
};

struct evt_stream_info {
    int64_t id;
    int64_t context;
    int64_t kind; /* enum evt_stream_kind */
    const char *name;
};

struct evt_kernel_info {
    int64_t id;
    int64_t registers;
    int64_t static_shared;
    const char *name; /* mangled */
};

/* A thread, a driver call or a warning. */
struct evt_name_info {
    int64_t id;
    const char *name;
};

struct evt_label_info {
    int64_t id;
    int64_t parent;
    int64_t kind; /* EVT_KIND_RANGE, _OPERATOR or _MARK */
    const char *name;
    const char *detail; /* an operator's type, or a range's NVTX domain */
};

/* An executable graph. It gets a new id when what it holds changes. */
struct evt_graph_info {
    int64_t id;
    int64_t kernels;
    int64_t copies;
    int64_t memsets;
    int64_t others;
    const char *reason; /* why its nodes cannot be timed, or "" */
};

/* How often a graph holds one kernel. */
struct evt_graph_part {
    int64_t id;
    int64_t graph;
    int64_t kernel;
    int64_t count;
};

enum evt_trouble {
    EVT_TROUBLE_STUCK = 1,   /* this operation has not ended */
    EVT_TROUBLE_MAYBE_STUCK, /* its stream has not moved, and it was not timed */
    EVT_TROUBLE_WAITING,     /* it has not started: its stream waits for something else */
    EVT_TROUBLE_RECOVERED,   /* any of those, but it ended later */
    EVT_TROUBLE_MAYBE_FAULT, /* not known to have ended when its context failed */
};

/* Launches of one name on one stream that may be behind a hang or a fault. */
struct evt_suspect {
    int64_t id;
    int64_t trouble;
    int64_t device;
    int64_t stream;
    int64_t count;
    int64_t launched_ns; /* the last of them */
    int64_t seen_ns;     /* when this was last found to hold */
    const char *name;    /* mangled */
    const char *annotation;
    const char *error;
};

/* Where a process stood. */
struct evt_heartbeat {
    int64_t now_ns;
    int64_t next_ns; /* the next one is due by then */
    int64_t launches;
    int64_t last_launch_ns;
    int64_t oldest_call_ns;  /* when the longest open call began, or 0 */
    const char *last_launch; /* mangled */
    const char *open_calls;  /* of all threads, joined by ", " */
    const char *open_ranges;
};

/* Stands in for the segments that --when-full wrap has removed. */
struct evt_discarded {
    int64_t bytes;
};

/* An event on an idle stream, with the host's clock read around it. */
struct evt_anchor {
    int64_t context;
    int64_t gpu_ns;
    int64_t recorded_ns; /* cuEventRecord returned */
    int64_t wait_ns;     /* from then until the event was seen to have fired */
};

/* Totals since the recording began. */
struct evt_counts {
    int64_t dropped;
    int64_t filtered;
    int64_t captured;
};

static inline bool evt_kind_is_host(unsigned kind)
{
    return kind >= EVT_KIND_SYNC;
}

static inline bool evt_memory_is_host(unsigned memory)
{
    return memory == EVT_MEMORY_PAGEABLE || memory == EVT_MEMORY_PINNED;
}

/* Static strings. A number out of range counts as unknown. */
const char *evt_kind_name(unsigned kind);
const char *evt_memory_name(unsigned memory);

#endif
