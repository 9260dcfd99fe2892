/* Scores each GPU of a job against its peers and against its own past, from plain figures for each
 * kernel and launch shape. docs/ranks.md gives the rules. */
#ifndef EVT_ANALYSIS_GPU_SCORES_H
#define EVT_ANALYSIS_GPU_SCORES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Sums over the launches of one kernel in one shape. Logarithms make a stall count for little, and
 * unlike a median they stay steady where one shape serves problems of several sizes. */
struct evt_shape_sums {
    uint64_t key;        /* the same in every process */
    double launches;     /* timed or not */
    double timed;        /* those in the next three */
    double logs;         /* of the durations in nanoseconds */
    double squared_logs; /* the squares of those */
    double bars;         /* the error bars, each as a share of its duration */
};

/* Of the logarithms from their mean, summed. At least one launch must be timed. */
double evt_squared_deviations(const struct evt_shape_sums *sums);

/* How long a GPU takes for the same kernels: 1.1 is 10% longer. */
struct evt_score {
    double ratio; /* NAN if too little can be compared; the rest is then zero */
    double error; /* of `ratio`: three standard errors, plus the error bars */
    bool is_slow; /* beyond doubt, and in most of the kernels' time */
};

enum evt_gpu_state {
    EVT_GPU_UNKNOWN, /* nothing could be compared */
    EVT_GPU_OK,
    EVT_GPU_WAITS,     /* it only waits, in collectives, for one of those below */
    EVT_GPU_UNEVEN,    /* a few kernels take longer and the rest do not, as with more work */
    EVT_GPU_SLOW_HOST, /* it stands idle for its host, and so falls behind */
    EVT_GPU_SLOWED,    /* against its past, and unlike the others */
    EVT_GPU_SLOW,      /* against its peers */
};

/* One GPU as one process saw it. */
struct evt_gpu_figures {
    uint64_t model; /* only GPUs of one model are peers */
    const struct evt_shape_sums *shapes;
    size_t shape_count;
    struct evt_score past; /* from evt_score_against_past() */
    /* Of any one stretch of its time. Without `elapsed_ns`, hosts and waits are not judged. */
    double elapsed_ns;
    double host_idle_ns;       /* idle for launches, synchronization, calls and host code */
    double host_idle_error_ns; /* its standard error, were the gaps to come at random */
    double communication_ns;
    double operations;
    bool is_estimated; /* those times rest on sampling */
};

struct evt_gpu_verdict {
    enum evt_gpu_state state;
    struct evt_score peers;
    size_t peer_count; /* the other GPUs that ran its heaviest compared shape */
    /* Shares of the elapsed time, less the median of the others'; NAN if they are unknown. */
    double extra_host_idle;
    double extra_communication;
};

/* `recent` and `past` have the same shapes in the same order. */
struct evt_score evt_score_against_past(const struct evt_shape_sums *recent,
                                        const struct evt_shape_sums *past, size_t count);

/* Fills a verdict for each of `count` GPUs. It sorts each shape's GPUs once, and never compares
 * pairs. Figures that make no sense, as from a damaged file, are left out. */
void evt_judge_gpus(const struct evt_gpu_figures *gpus, size_t count,
                    struct evt_gpu_verdict *verdicts);

/* "ok", "waits", "uneven", "slow host", "slowed" or "slow GPU"; NULL if it is unknown. */
const char *evt_gpu_state_name(enum evt_gpu_state state);

#endif
