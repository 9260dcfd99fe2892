/* What src/timer keeps in each context and in each stream. Both start out zeroed. */
#ifndef EVT_MARKS_TIMER_STATE_H
#define EVT_MARKS_TIMER_STATE_H

#include <pthread.h>

#include "config/options.h"
#include "marks/own_kernels.h"
#include "util/clock.h"

enum {
    EVT_MOST_EVENT_STREAMS = 16, /* half of the most hardware channels that a context can have */
    EVT_SHAPE_COUNTERS = 4096,
    EVT_KERNELS_THAT_END_ALONE = 16,
};

/* How much evtrace has seen of a context when it first meets it. */
enum evt_history {
    EVT_HISTORY_UNKNOWN,  /* the session began in mid-run: a capture may be open, unseen */
    EVT_HISTORY_CAPTURES, /* all its captures, but not the work that ran while paused */
    EVT_HISTORY_ALL,      /* it has had no work yet */
};

struct evt_timer_options {
    enum evt_timer_choice choice;
    enum evt_hook hook;
    enum evt_history history;
    unsigned connections; /* CUDA_DEVICE_MAX_CONNECTIONS */
    bool calibrate;
    bool graph_nodes;
};

struct evt_stream;
struct evt_kernel_info;

/* A kernel that the collector found unfinished at the head of its stream. */
struct evt_running_kernel {
    _Atomic int64_t seen_ns; /* it was still running then */
    const struct evt_kernel_info *kernel;
    const struct evt_stream *stream;
    int64_t launched_ns;
    uint32_t tid;
};

struct evt_context_timer {
    /* Kernels get stamps until then, on the host's clock. Every launch reads these three. */
    _Atomic int64_t stamps_until_ns;
    _Atomic int64_t bus_watched_until_ns; /* a large copy was queued not long before */
    atomic_bool is_loading;               /* evtrace's kernels, in mid-run */

    /* Constant once the context is prepared. */
    struct evt_timer_options options;
    unsigned channel_budget; /* how many streams may have a stop event pending */
    bool events_are_wrong;   /* as under confidential computing */

    /* Set under the context's gate, when it is idle. */
    struct evt_own_kernels *_Atomic kernels;
    atomic_bool can_stamp;
    atomic_bool awaits_idle;        /* the kernels are yet to be loaded */
    atomic_bool awaits_calibration; /* which is left for the end of the session */
    CUresult load_error;
    CUevent idle_probe;
    int64_t idle_probed_ns;
    CUstream fetch_stream;

    /* A bit for each of the latest anchors, set if it had to wait for the GPU. */
    _Atomic uint16_t recent_delays;
    bool probed_beside_download;     /* since the last anchor; the collector's */
    _Atomic int64_t shared_until_ns; /* another process may be using the GPU until then */
    atomic_bool is_probing;          /* the thread that sets this owns the next */
    CUevent channel_probe;
    _Atomic int64_t downloads_until_ns; /* the program's own may delay anchors until then */

    /* The streams in these are not counted as references; a stream takes itself out. */
    pthread_mutex_t lock;
    struct evt_stream *holders[EVT_MOST_EVENT_STREAMS]; /* of a channel, the oldest first */
    unsigned holder_count;
    int64_t holders_asked_ns;
    struct evt_stream *bus_stream; /* of the latest large copy */
    CUevent bus_event;             /* that follows it */
    uint64_t bus_operation;        /* its place in that stream's queue */
    _Atomic int64_t bus_busy_until_ns;
    struct evt_running_kernel running; /* the latest with a backlog */
    const struct evt_kernel_info *end_alone[EVT_KERNELS_THAT_END_ALONE]; /* queue_depth.c */
    unsigned end_alone_count;

    _Atomic uint8_t shape_launches[EVT_SHAPE_COUNTERS]; /* by a hash of the kernel and its shape */
};

/* Under the stream's turn, but for the atomic members. Counts of marks may wrap around. */
struct evt_stream_timer {
    uint32_t placed; /* marks and gates, in all */
    uint32_t next_depth_check;
    int64_t next_gate_ns;
    int64_t no_gate_before_ns;
    _Atomic int64_t last_work_ns;
    CUevent last_event;      /* the latest stop event, */
    uint64_t last_operation; /* the place of its operation in the stream's queue, */
    int64_t last_event_ns;   /* and when that was launched */
    bool holds_channel;
    bool last_was_stamp;
    uint8_t dependent_share; /* of the recent kernels, out of 256 */
    uint8_t shared_in_a_row; /* operations since one had a start mark of its own */
    int64_t dependent_until_ns;

    /* queue_depth.c */
    CUevent checkpoint; /* the latest stop event at the last check */
    uint64_t checkpoint_operation;
    uint32_t checkpoint_placed;
    uint32_t passed_at_check;
    uint32_t unmarked; /* operations since the queue was found blocked; 0 if it is not */
    bool was_deep;
    atomic_bool has_backlog;
    /* From the collector's last look at the stream. */
    atomic_uint looks;
    _Atomic uint32_t passed; /* marks that the GPU has got past */
    atomic_bool is_blocked;
    uint32_t placed_at_last_move;
    int64_t looked_ns;
};

static inline void evt_context_timer_init(struct evt_context_timer *timer)
{
    pthread_mutex_init(&timer->lock, NULL);
}

static inline bool evt_gpu_looks_shared(const struct evt_context_timer *timer)
{
    return __builtin_popcount(timer->recent_delays) > 1;
}

/* Anchors do not wait while this process's own kernels keep its turn, so the suspicion lingers. */
static inline void evt_context_timer_note_delays(struct evt_context_timer *timer, uint16_t delays)
{
    timer->recent_delays = delays;
    if (evt_gpu_looks_shared(timer))
        timer->shared_until_ns = evt_now() + 10 * EVT_SECOND;
}

/* Neither makes a driver call. */
void evt_context_timer_clear(struct evt_context_timer *timer);
void evt_context_timer_forget(struct evt_context_timer *timer, const struct evt_stream *stream);

/* The caller holds the lock. */
void evt_context_timer_drop_holder(struct evt_context_timer *timer, unsigned index);

#endif
