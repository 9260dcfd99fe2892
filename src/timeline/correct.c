#include "timeline/correct.h"

enum {
    SHORTEST_NS = 600, /* what the activity API gives an empty kernel */
    USUAL_STAMPS_NS = 1000,
    RETURNS_IN_AN_EVENT_CALL = 6, /* fitted to ResNet-50 and an encoder, on an H200 */
    WAIT_PER_WAKING_DELAY = 40,   /* fitted to blocking copies of 1 to 32 MiB, on an H100 */
    /* A stamp with nothing to wait for reads this much less than the stamps' idle latency. */
    PROMPT_STAMP_NS = 700,
    /* A gap that is longer by less shows no load, */
    EVENT_LOAD_THRESHOLD_NS = 900,
    STAMP_LOAD_THRESHOLD_NS = 400,
    LONGEST_LOAD_NS = 20000, /* and one that is longer by more was a wait for something else */
    SHORT_KERNEL_NS = 30000, /* longer ones vary too much to calibrate with */
    LARGEST_IDLE_OFFSET_NS = 2500,
    GATED_ERROR_NS = 250,
    COARSE_STEP_NS = 500,
    HELD_GATE_NS = 80000, /* a gate opens by itself after 100 us */
    /* Real kernels take this much less between a graph's stamps than the calibration's does:
     * about 0.2 us on an H100, and nothing on an H200. */
    NODE_CALIBRATION_EXCESS_NS = 100,
    LONGEST_NODE_GAP_NS = 3000,
    MARK_SCATTER_NS = 1200, /* two readings of the same duration are no further apart */
    MOST_QUEUED_SINCE_IDLE = 4,
    MOST_LATE_RETURNS = 32, /* in a row; after that, the kernel and the host have both changed */
};

/* Error bars: each holds the reference for about 95% of the kernels that it applies to. */
enum {
    SMALLEST_ERROR_NS = 750,
    LAUNCH_ERROR_NS = 400,
    IDLE_STAMP_ERROR_NS = 700,
    STALL_ERROR_NS = 650,
    NODE_ERROR_NS = 450,
    UNSENSED_NODE_ERROR_NS = 400,
    /* A kernel that moves much memory leaves writes behind, which its stop mark waits for. */
    LONG_KERNEL_NS = 12000,
    LONG_KERNEL_ERROR_NS = 500,
    LONGEST_SLOW_START_NS = 6000,
    LONGEST_LOST_OVERLAP_NS = 8000,
    COPY_ERROR_NS = 2000,
    UNCALIBRATED_ERROR_NS = 1000,
    DEPENDENT_ERROR_NS = 2000,
    LONGEST_FIRST_LAUNCH_NS = 1000000,
};

struct evt_corrector {
    struct evt_peer_table *peers;
    /* By whether they are stamped: how much longer launches read on an idle stream than their peers
     * did behind a gate. */
    struct evt_recent idle_offsets[2];
};

struct evt_corrector *evt_corrector_new(void)
{
    struct evt_corrector *corrector = g_new0(struct evt_corrector, 1);

    corrector->peers = evt_peer_table_new();
    return corrector;
}

void evt_corrector_free(struct evt_corrector *corrector)
{
    evt_peer_table_free(corrector->peers);
    g_free(corrector);
}

static bool is_stamped(const struct evt_measured *measured)
{
    return measured->op->flags & EVT_FLAG_STAMPED;
}

/* What is cut off was the wait for the stop event, and so lay at the end. */
static int64_t shorten(struct evt_measured *measured, int64_t duration, int64_t to)
{
    measured->stop_ns -= MAX(duration - to, 0);
    return to;
}

static int64_t upper_bound(struct evt_op *op, int64_t duration)
{
    op->flags |= EVT_FLAG_UPPER_BOUND;
    return duration;
}

/* How long the stop mark waited for the work, once it had reached the GPU. */
static int64_t stop_wait(const struct evt_measured *measured)
{
    return measured->stop_ns - measured->op->leave_ns -
           (is_stamped(measured) ? measured->bias->stamp_idle - PROMPT_STAMP_NS : 0);
}

/* The stop mark fired as soon as it arrived, so the work may have ended any time before. */
static bool stop_was_prompt(const struct evt_measured *measured)
{
    return stop_wait(measured) < measured->bias->round_trip / 2;
}

/* The same beyond doubt: on a slow host, this is so for most kernels of a microsecond or two. */
static bool stop_came_late(const struct evt_measured *measured)
{
    return stop_wait(measured) < measured->bias->round_trip / 4;
}

/* Recording an event takes the host less than this, and a launch less than three times this. */
static int64_t slow(const struct evt_bias *bias)
{
    return MAX(bias->round_trip, 5000);
}

static bool call_stalled(const struct evt_measured *measured)
{
    return evt_call_time(measured->op) > 3 * slow(measured->bias);
}

static bool was_queued(const struct evt_measured *measured)
{
    return measured->start_ns > measured->op->return_ns;
}

static int64_t quiet_bias(const struct evt_measured *measured)
{
    const struct evt_bias *bias = measured->bias;
    evt_flags flags = measured->op->flags;

    if (is_stamped(measured))
        return flags & EVT_FLAG_GATED ? bias->stamp_gated : bias->stamp_queued;
    if (flags & EVT_FLAG_GATED && !measured->has_backlog)
        return bias->event_gated;
    return (flags & EVT_FLAG_SHARED_START ? bias->queued_shared : bias->queued_pair) -
           (measured->has_backlog ? 0 : bias->backlog);
}

/* Other streams and copies lengthen the time between two marks in a row, and lengthen the bias by
 * about as much. Stamps also differ a little from one stream to the next, in both. */
static int64_t load_bias(struct evt_measured *measured)
{
    const struct evt_bias *bias = measured->bias;
    bool stamped = is_stamped(measured);

    if (!measured->gaps.count)
        return 0;

    int64_t longer =
        evt_recent_median(&measured->gaps) - (stamped ? bias->stamp_gap : bias->event_gap);
    int64_t threshold = stamped ? STAMP_LOAD_THRESHOLD_NS : EVENT_LOAD_THRESHOLD_NS;

    if (longer > LONGEST_LOAD_NS)
        return 0;
    /* On a stream that has the GPU to itself, long gaps do not go with a long bias. */
    if (longer < threshold || !measured->has_company)
        return stamped ? CLAMP(longer, -threshold, threshold) : 0;
    measured->op->flags |= EVT_FLAG_UNDER_LOAD;
    measured->error_ns += longer / 2 + MIN(evt_recent_spread(&measured->gaps), longer);
    return longer;
}

/* A host with cold caches is slower to return once it has delivered the work, so less is left of
 * the latency. How slow it is shows in the call that follows, up to where that must have stalled.
 */
static int64_t idle_latency(const struct evt_measured *measured)
{
    const struct evt_op *op = measured->op;
    const struct evt_bias *bias = measured->bias;
    int64_t slower = op->leave_ns - op->return_ns - bias->event_call;

    if (is_stamped(measured))
        return bias->stamp_idle;
    return (op->flags & EVT_FLAG_SHARED_START ? bias->idle_shared : bias->idle_pair) -
           MIN(MAX(slower, 0), bias->event_call) / RETURNS_IN_AN_EVENT_CALL;
}

/* The idle latency drifts with the host's state, and leans on the clocks' offset. A gated launch
 * depends on neither, and so shows how far off its idle peers are. Those must be recent, since
 * older ones may have had other arguments. Of gated launches in a row only the first counts: they
 * meet the same idle peers, and one spell of a slow host must not make most of the offsets. */
static void calibrate_in_place(struct evt_recent *offsets, struct evt_peers *peers, int64_t gated)
{
    if (!peers->has_unchecked_idle || peers->idle.count < 3 ||
        peers->queued_in_a_row > MOST_QUEUED_SINCE_IDLE)
        return;
    peers->has_unchecked_idle = false;

    int64_t offset = evt_recent_median(&peers->idle) - gated;

    if (gated < SHORT_KERNEL_NS && ABS(offset) < LARGEST_IDLE_OFFSET_NS)
        evt_recent_add(offsets, offset);
}

/* Gated launches have an error of their own, so a small offset may be theirs, and counts half. */
static int64_t idle_offset(const struct evt_recent *offsets)
{
    int64_t offset = offsets->count >= 3 ? evt_recent_median(offsets) : 0;

    return offset - CLAMP(offset / 2, -GATED_ERROR_NS, GATED_ERROR_NS);
}

/* For a launch whose marks give only an upper bound. */
static int64_t hold_to_peers(struct evt_measured *measured, const struct evt_recent *peers,
                             int64_t duration, int64_t most)
{
    int64_t usual = MIN(evt_recent_median(peers), most);

    measured->error_ns += MAX(evt_recent_spread(peers), MIN(evt_recent_most(peers), most) - usual);
    return shorten(measured, duration, usual);
}

/* How much longer the shape has steadily run on an idle stream since it was last queued, as after
 * a change of arguments; or 0. */
static int64_t growth_since_queued(const struct evt_peers *peers)
{
    if (peers->queued_in_a_row || !peers->queued.count || peers->idle.count < EVT_RECENT)
        return 0;

    int64_t growth = evt_recent_median(&peers->idle) - evt_recent_median(&peers->queued);

    return growth > MARK_SCATTER_NS && evt_recent_spread(&peers->idle) < MARK_SCATTER_NS / 4
               ? growth
               : 0;
}

/* Work that ended before its stop mark arrived. If that is sooner than its peers ended, they were
 * launched with other arguments, and say nothing about it. */
static int64_t correct_late_stop(struct evt_measured *measured, struct evt_peers *peers,
                                 int64_t duration)
{
    measured->op->flags |= EVT_FLAG_LATE_STOP;
    if (peers->queued.count && evt_recent_median(&peers->queued) > duration + MARK_SCATTER_NS)
        peers->queued.count = 0;
    if (peers->idle.count && evt_recent_median(&peers->idle) > duration + MARK_SCATTER_NS)
        peers->idle.count = 0;
    evt_recent_add(&peers->late, duration);

    int64_t growth = growth_since_queued(peers);

    if (growth) {
        measured->error_ns += growth; /* a slow host can make idle launches read long, too */
        return hold_to_peers(measured, &peers->idle, duration, duration);
    }
    duration = hold_to_peers(measured, evt_best_peers(peers), duration, duration);
    if (evt_best_peers(peers) == &peers->late)
        measured->error_ns = MAX(measured->error_ns, duration - SHORTEST_NS);
    return duration;
}

/* A call can be held up after it has sent its work, which then reads too short by as much. So a
 * reading below all of its peers' is suspect if its call overran theirs by the difference. */
static bool returned_late(const struct evt_op *op, const struct evt_peers *peers, int64_t duration)
{
    const struct evt_recent *best = evt_best_peers(peers);

    if (!best || best == &peers->late || peers->late_returns >= MOST_LATE_RETURNS)
        return false;

    int64_t missing = evt_recent_least(best) - duration;

    return missing > MARK_SCATTER_NS &&
           evt_call_time(op) - evt_recent_median(&peers->calls) >= missing;
}

static void note_usual_call(struct evt_peers *peers, const struct evt_op *op)
{
    if (peers->late_returns >= MOST_LATE_RETURNS)
        peers->calls.count = 0;
    peers->late_returns = 0;
    evt_recent_add(&peers->calls, evt_call_time(op));
}

/* The launch may have had other arguments after all, so the bar spans both its reading and its
 * peers'. Their duration replaces the reading only where the stop mark did not see the end. */
static int64_t correct_late_return(struct evt_measured *measured, struct evt_peers *peers,
                                   int64_t duration, int64_t most)
{
    const struct evt_recent *best = evt_best_peers(peers);
    int64_t usual = MIN(evt_recent_median(best), most);

    peers->late_returns++;
    measured->op->flags |= EVT_FLAG_ESTIMATED;
    measured->error_ns += MAX(usual - MAX(duration, SHORTEST_NS), evt_recent_spread(best));
    return stop_was_prompt(measured) ? usual : duration;
}

/* Marks scatter more than a short kernel does, so a reading that most of its peers agree with is
 * moved most of the way to them. Beside a copy, a kernel now and then starts some microseconds
 * after the stamp before it. */
static int64_t join_peers(struct evt_measured *measured, struct evt_recent *peers, int64_t duration)
{
    int64_t scatter = MIN(measured->bias->queued_pair / 2, MARK_SCATTER_NS) *
                      (measured->op->flags & EVT_FLAG_UNDER_LOAD ? 2 : 1);
    int64_t off = duration - evt_recent_consensus(peers, duration, scatter);

    if (is_stamped(measured) && measured->has_company && peers->count) {
        int64_t excess = duration - evt_recent_least(peers);

        if (excess > MARK_SCATTER_NS && excess < LONGEST_SLOW_START_NS)
            measured->error_ns += excess;
    }
    evt_recent_add(peers, duration);
    return duration - off * 2 / 3;
}

/* A start mark cannot fire before it is placed. If it seems to, the clocks are tied badly here, as
 * after a long time without anchors. */
static void mend_clock_error(struct evt_measured *measured)
{
    int64_t early = measured->op->enter_ns - measured->start_ns;

    if (early <= MARK_SCATTER_NS || measured->op->flags & EVT_FLAG_SHARED_START)
        return;
    measured->start_ns += early;
    measured->stop_ns += early;
    measured->error_ns += measured->bias->round_trip;
}

static bool was_held_by_gate(const struct evt_op *op)
{
    return op->flags & EVT_FLAG_GATED && op->leave_ns - op->enter_ns < HELD_GATE_NS;
}

/* The operation starts when the work before it has ended, or when the call has delivered it,
 * whichever is later. */
static int64_t correct_launch(struct evt_corrector *corrector, struct evt_measured *measured)
{
    struct evt_op *op = measured->op;
    const struct evt_bias *bias = measured->bias;
    struct evt_recent *offsets = &corrector->idle_offsets[is_stamped(measured)];
    int64_t offset = idle_offset(offsets);
    int64_t if_queued = op->stop_gpu - op->start_gpu - quiet_bias(measured) - load_bias(measured);
    int64_t if_idle = measured->stop_ns - op->return_ns - idle_latency(measured) - offset;
    bool was_held = was_held_by_gate(op), was_idle = !was_held && if_idle < if_queued;
    int64_t duration = was_idle ? if_idle : if_queued;
    /* A host that stalls before the stop mark makes the end late. One that stalls inside the call
     * makes the start late, but only if the work had gone out by then. */
    bool prompt = !was_held && stop_was_prompt(measured);
    bool late_end =
        prompt && op->leave_ns - op->return_ns > slow(bias) * (1 + is_stamped(measured));
    bool late_start = was_idle && call_stalled(measured);
    struct evt_peers *peers = evt_peers_of(corrector->peers, op);

    measured->error_ns += LAUNCH_ERROR_NS;
    if (was_idle && is_stamped(measured))
        measured->error_ns += IDLE_STAMP_ERROR_NS;
    if (late_end || late_start) {
        const struct evt_recent *best = evt_best_peers(peers);

        if (late_end && !best)
            return upper_bound(op, duration);
        op->flags |= EVT_FLAG_ESTIMATED;
        measured->error_ns += STALL_ERROR_NS;
        if (prompt && best)
            return hold_to_peers(measured, best, duration, late_start ? if_queued : duration);
        measured->error_ns += MIN(if_queued - if_idle, slow(bias));
        return duration;
    }
    if (was_idle && returned_late(op, peers, duration))
        return correct_late_return(measured, peers, duration, if_queued);
    note_usual_call(peers, op);
    if (prompt && stop_came_late(measured))
        return correct_late_stop(measured, peers, duration);
    if (was_idle) {
        peers->queued_in_a_row = 0;
        peers->has_unchecked_idle = true;
        return join_peers(measured, &peers->idle, duration + offset) - offset;
    }
    peers->queued_in_a_row++;
    if (op->flags & EVT_FLAG_GATED)
        calibrate_in_place(offsets, peers, duration);
    return join_peers(measured, &peers->queued, duration);
}

/* An event on a copy engine costs about half of what it does around a kernel, and the engine starts
 * at about the call's return. Waiting for a kernel adds a change of engines. Anchors share the bus
 * with these copies, so this rule leans on the clock as little as it can. */
static int64_t correct_bus_copy(struct evt_measured *measured, bool call_waits)
{
    struct evt_op *op = measured->op;
    const struct evt_bias *bias = measured->bias;
    int64_t raw = op->stop_gpu - op->start_gpu, events = bias->queued_pair / 2;

    measured->error_ns += COPY_ERROR_NS * (1 + call_waits);
    if (call_waits) {
        /* The longer a thread has waited, the later it notices that the copy has ended. */
        int64_t waking = MIN(evt_call_time(op) / WAIT_PER_WAKING_DELAY, bias->round_trip);
        int64_t after_end = bias->round_trip + waking + op->leave_ns - op->return_ns;

        measured->stop_ns -= after_end;
        return raw - events - after_end;
    }
    if (was_queued(measured))
        return raw - events - (measured->after_kernel ? bias->queued_pair : 0);
    if (call_stalled(measured) ||
        (stop_was_prompt(measured) && op->leave_ns - op->return_ns > slow(bias)))
        return upper_bound(op, raw - events);
    return raw - MAX(events, op->return_ns - MAX(measured->start_ns, op->call_ns));
}

static int64_t correct_copy(struct evt_corrector *corrector, struct evt_measured *measured)
{
    struct evt_op *op = measured->op;
    bool from_device = evt_memory_is_device(op->source),
         to_device = evt_memory_is_device(op->destination);

    /* Within a device it is a kernel in all but name, and no call waits for it. */
    if (from_device && to_device && !(op->flags & EVT_FLAG_PEER))
        return correct_launch(corrector, measured);
    if (from_device && to_device)
        return correct_bus_copy(measured, false);
    if ((from_device && op->destination == EVT_MEMORY_PINNED) ||
        (to_device && op->source == EVT_MEMORY_PINNED))
        return correct_bus_copy(measured, op->flags & EVT_FLAG_BLOCKING);
    /* The host stages it, or pages move, somewhere between the events. */
    return upper_bound(op, op->stop_gpu - op->start_gpu);
}

/* The driver runs some graphs with less delay between nodes than others. Two stamps in a row have
 * that delay once between them, and a node has it twice. */
static int64_t node_bias(struct evt_measured *measured)
{
    const struct evt_bias *bias = measured->bias;
    int64_t gap = measured->gaps.count ? evt_recent_median(&measured->gaps) : INT64_MAX;

    if (bias->graph_gap && gap < LONGEST_NODE_GAP_NS && bias->timer_step < COARSE_STEP_NS)
        return MAX(bias->graph_node - NODE_CALIBRATION_EXCESS_NS + 2 * (gap - bias->graph_gap), 0);
    measured->error_ns += UNSENSED_NODE_ERROR_NS;
    return bias->graph_node ? bias->graph_node : USUAL_STAMPS_NS;
}

/* A node lies between two stamps, with the same delay on either side. A copy or memset can run on
 * another engine, and crossing over to it takes longer. */
static int64_t correct_node(struct evt_measured *measured)
{
    struct evt_op *op = measured->op;
    int64_t stamps = node_bias(measured);
    int64_t duration = op->stop_gpu - op->start_gpu - stamps;

    if (!measured->bias->graph_node)
        op->flags |= EVT_FLAG_UNCALIBRATED;
    measured->error_ns += NODE_ERROR_NS;
    measured->stop_ns -= CLAMP(duration + stamps - SHORTEST_NS, 0, stamps) / 2;
    return op->kind == EVT_KIND_KERNEL ? duration : upper_bound(op, duration);
}

static int64_t correct(struct evt_corrector *corrector, struct evt_measured *measured)
{
    struct evt_op *op = measured->op;
    int64_t between = op->stop_gpu - op->start_gpu - measured->bias->queued_pair;

    if (op->flags & EVT_FLAG_NODE)
        return correct_node(measured);
    mend_clock_error(measured);
    if (op->flags & EVT_FLAG_SYNCHRONOUS)
        return upper_bound(op, between);
    if (op->kind == EVT_KIND_KERNEL ||
        (op->kind == EVT_KIND_MEMSET && evt_memory_is_device(op->destination)))
        return correct_launch(corrector, measured);
    if (op->kind == EVT_KIND_MEMCPY)
        return correct_copy(corrector, measured);
    /* A graph starts at some time during its call; the rest involve a thread of the driver's. */
    measured->error_ns += COPY_ERROR_NS;
    if (op->kind == EVT_KIND_GRAPH && was_queued(measured))
        return between;
    return upper_bound(op, between);
}

/* What widens the bar of any rule. */
static int64_t further_error(struct evt_measured *measured, int64_t duration)
{
    struct evt_op *op = measured->op;
    int64_t error = duration / EVT_DURATION_PER_ERROR;

    if (op->flags & EVT_FLAG_UNCALIBRATED)
        error += UNCALIBRATED_ERROR_NS;
    error += CLAMP((duration - LONG_KERNEL_NS) / 8, 0, LONG_KERNEL_ERROR_NS);
    /* Its first blocks start while the kernel before it runs, and no mark sees when. */
    if (op->flags & EVT_FLAG_DEPENDENT && !(op->flags & EVT_FLAG_NODE) && was_queued(measured))
        error += is_stamped(measured) ? DEPENDENT_ERROR_NS + measured->previous_ns
                                      : MIN(measured->previous_ns, LONGEST_LOST_OVERLAP_NS);
    if (op->flags & (EVT_FLAG_NODE | EVT_FLAG_STAMPED) &&
        measured->bias->timer_step >= COARSE_STEP_NS)
        op->flags |= EVT_FLAG_COARSE_TIMER;
    /* The calibration's kernel times itself, so a coarse timer blurs the events' constants too. */
    if (measured->bias->timer_step >= COARSE_STEP_NS)
        error += op->flags & EVT_FLAG_COARSE_TIMER ? measured->bias->timer_step
                                                   : measured->bias->timer_step / 2;
    /* The driver may load code or grow the kernel's stack between the marks. */
    if (op->flags & EVT_FLAG_FIRST && call_stalled(measured))
        error += MIN(duration, LONGEST_FIRST_LAUNCH_NS);
    if (op->flags & (EVT_FLAG_UPPER_BOUND | EVT_FLAG_INTERLEAVED))
        error = MAX(error, duration - measured->error_ns);
    return error;
}

int64_t evt_correct(struct evt_corrector *corrector, struct evt_measured *measured)
{
    int64_t raw = measured->op->stop_gpu - measured->op->start_gpu;
    int64_t duration = correct(corrector, measured);

    duration = MIN(MAX(duration, SHORTEST_NS), raw);
    measured->error_ns += further_error(measured, duration);
    measured->error_ns = MAX(measured->error_ns, SMALLEST_ERROR_NS);
    return duration;
}
