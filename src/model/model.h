/* The vocabulary that all stages share: operations, and the things that they refer to. */
#ifndef EVT_MODEL_MODEL_H
#define EVT_MODEL_MODEL_H

#include <stdbool.h>
#include <stdint.h>

#include "model/flags.h"
#include "model/frames.h"
#include "model/kinds.h"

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
    evt_flags flags;
    uint32_t stream;
    uint32_t tid;
    uint32_t call;
    uint32_t stratum; /* its group of similar launches, for sampling */
    uint32_t kernel;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t dynamic_shared;
    uint32_t step;  /* the process's step at the call, from 1; 0 outside any */
    uint32_t graph; /* of a launch, a node or a call about it; for a tensor, the runtime's number */
    uint32_t node;  /* from 1 */
    uint32_t stack; /* of the call: its innermost frame, or 0 */
    uint32_t weight;     /* of one that the monitor drew: how many launches it was drawn from */
    uint32_t result;     /* the CUresult of an EVT_KIND_CALL */
    uint16_t device;     /* of a memory event */
    uint8_t role;        /* of a tensor: enum evtrace_tensor_role */
    uint8_t kind;        /* enum evt_kind */
    uint8_t source;      /* enum evt_memory */
    uint8_t destination; /* enum evt_memory; also the kind of a memory event */
    uint8_t is_backward; /* only for writing and reading EVT_FLAG_BACKWARD */
};

/* How long the driver had the call, without evtrace's own work around it. */
static inline int64_t evt_call_time(const struct evt_op *op)
{
    return op->return_ns - op->call_ns;
}

/* Descriptions hold only int64_t and string members and begin with their id, so that one schema
 * can write and read them all. */

struct evt_process_info {
    int64_t pid;
    int64_t start_ns;      /* host clock */
    int64_t start_unix_ns; /* the same instant on the wall clock */
    int64_t sample;        /* 1 when every launch is timed */
    int64_t rank;          /* in a job of many processes, or -1 */
    int64_t world_size;    /* 0 if it is not known */
    /* Where the launcher gives these in place of a rank; else 0. Formats before 1.2 lack them. */
    int64_t node;
    int64_t local_rank;
    int64_t is_monitored; /* formats before 1.4 lack it */
    const char *run;      /* equal in the processes of one recording */
    const char *host;
    const char *program;
    const char *hook;
    const char *hook_reason;
    const char *options;
    const char *version;
};

enum {
    /* The major compute capability that brought dependent launches, which stamps are. */
    EVT_FIRST_MAJOR_WITH_STAMPS = 9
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
    int64_t queued_pair; /* both queued biases are measured with a backlog */
    int64_t queued_shared;
    int64_t idle_pair;
    int64_t idle_shared;
    int64_t round_trip;
    int64_t graph_node; /* between the stamps around a node; 0 if it was not measured */
    /* Format 1.0 lacks these, and 0 leaves their rules out. */
    int64_t backlog;    /* the part of the queued biases that only a backlog causes */
    int64_t event_call; /* the host's time in cuEventRecord, beside the idle latencies */
    /* Formats before 1.2 lack these. */
    int64_t event_gap;    /* between two events in a row, with a backlog */
    int64_t event_gated;  /* the bias behind a gate */
    int64_t stamp_queued; /* this and the rest: the same for stamps */
    int64_t stamp_idle;
    int64_t stamp_gap;
    int64_t stamp_gated;
    int64_t graph_gap; /* between two stamps in a row, in the graph that gave graph_node */
};

/* An operation has a backlog if this many more are queued on its stream by the time that it
 * ends. */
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
    EVT_STREAM_BRANCH, /* not a real stream: a row for a graph's parallel nodes */
};

struct evt_stream_info {
    int64_t id;
    int64_t context;
    int64_t kind;     /* enum evt_stream_kind */
    int64_t is_green; /* its green context has only some of the multiprocessors */
    const char *name;
};

struct evt_kernel_info {
    int64_t id;
    int64_t registers;
    int64_t static_shared;
    const char *name; /* mangled */
};

/* What launches have in common that the monitor counts as alike. */
struct evt_shape_info {
    int64_t id; /* from 1, and below 2^16 */
    int64_t stratum;
    int64_t kind;
    int64_t flags;
    int64_t call;
    int64_t kernel;
    int64_t grid[3];
    int64_t block[3];
    int64_t dynamic_shared;
    int64_t bytes;
    int64_t source;
    int64_t destination;
};

/* Launches in a row on one stream that the monitor counted, at an even pace. */
struct evt_run {
    int64_t count;
    int64_t stream;
    int64_t tid;
    int64_t label;
    int64_t step;
    int64_t first_ns;
    int64_t span_ns; /* from the first to the last */
};

/* How PyTorch begins the names of the threads that run its backward passes. */
#define EVT_AUTOGRAD_THREAD "pt_autograd_"

/* A thread, a driver call or a warning. */
struct evt_name_info {
    int64_t id;
    const char *name;
};

struct evt_label_info {
    int64_t id;
    int64_t parent;
    int64_t kind; /* EVT_KIND_RANGE, _OPERATOR or _MARK */
    /* Formats before 1.2 lack these two, and the last two strings. */
    int64_t category; /* NVTX's number, or 0 */
    int64_t amends;   /* the label that this repeats with what its range's end added, or 0 */
    const char *name;
    const char *detail; /* an operator's type, or a range's NVTX domain */
    const char *category_name;
    const char *payload; /* see model/payload.h */
};

/* An executable graph. It gets a new id when what it holds changes. */
struct evt_graph_info {
    int64_t id;
    int64_t kernels;
    int64_t copies;
    int64_t memsets;
    int64_t others;
    /* Parts that may run more kernels than are listed, such as conditional nodes. Formats before
     * 1.2 lack it. */
    int64_t unread;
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

/* Launches of one name and line on one stream that may be behind a hang or a fault. */
struct evt_suspect {
    int64_t id;
    int64_t trouble;
    int64_t device;
    int64_t stream;
    int64_t count;
    int64_t launched_ns; /* the last of them */
    int64_t seen_ns;     /* when this was last found to hold */
    int64_t stack;       /* of the last of them, or 0; formats before 1.3 lack it */
    const char *name;    /* mangled */
    const char *annotation;
    const char *error;
};

/* A periodic snapshot of what a process is doing, to find the rank that hangs. */
struct evt_heartbeat {
    int64_t now_ns;
    int64_t next_ns; /* the next one is due by then */
    int64_t launches;
    int64_t last_launch_ns;
    int64_t oldest_call_ns;    /* when the longest open call began, or 0 */
    int64_t last_launch_stack; /* or 0; formats before 1.3 lack it, and the last text */
    const char *last_launch;   /* mangled */
    const char *open_calls;    /* of all threads, joined by ", " */
    const char *open_ranges;
    /* The open calls again, as "NAME@STACK", where 0 is no stack; "" if none of them has one. */
    const char *open_stacks;
};

/* Stands in for the segments that --when-full wrap has removed. */
struct evt_discarded {
    int64_t bytes;
};

/* A clock synchronization point: an event on an idle stream, with the host's time around it. */
struct evt_anchor {
    int64_t context;
    int64_t gpu_ns;
    int64_t recorded_ns; /* cuEventRecord returned */
    int64_t wait_ns;     /* from then until the event was seen to have fired */
    int64_t delayed; /* from 1.2: whether a probe since the last anchor had to wait, although the
                      * process had channels to spare and few downloads */
};

/* Totals since the recording began. */
struct evt_counts {
    int64_t dropped;
    int64_t filtered;
    int64_t captured;
    /* From 1.2: NVTX's that were malformed. Schemas count from the start of the process. */
    int64_t ignored_schemas;
    int64_t ignored_payloads;
};

#endif
