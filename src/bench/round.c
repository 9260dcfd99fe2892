#include "bench/round.h"

#include "util/clock.h"

#define SLOW_CALL (100 * EVT_MS)

enum {
    ATTEMPTS_IF_SLOW = 2,
    /* With fewer between a flush and the start, a third of the samples are 0.8 us longer. */
    COLD_SETTLERS = 3,
    CROWDED_QUEUE = 900, /* a stream holds about 1,020 commands */
};

/* How much longer than expected the host may take, at each attempt. */
static const int64_t slack_ns[] = {10 * EVT_MS, 30 * EVT_MS, 100 * EVT_MS, 300 * EVT_MS};

struct attempt {
    struct evt_bench *bench;
    struct evt_subject *subject;
    struct evt_round *round;
    int64_t deadline_ns; /* the gate surely holds until then */
    unsigned stamps;
    bool cannot_split;
    bool was_late;
};

int64_t evt_gate_limit(const struct evt_subject *subject, unsigned calls, unsigned attempt)
{
    return subject->host_ns * calls * 5 / 4 + slack_ns[attempt];
}

bool evt_call_freely(struct evt_bench *bench, struct evt_subject *subject, int64_t *wall_ns)
{
    if (!evt_bench_call(bench, subject->setup, subject->setup_data, NULL) ||
        !evt_rig_await_idle(bench))
        return false;

    int64_t began_ns = evt_now();

    subject->host_ns = 0;
    if (!evt_bench_call(bench, subject->call.function, subject->call.data, &subject->host_ns) ||
        !evt_rig_await_idle(bench))
        return false;
    *wall_ns = MAX(evt_now() - began_ns, 1);
    return true;
}

static CUresult stop_stamp(struct attempt *attempt)
{
    return evt_rig_stop_stamp(attempt->bench->rig, attempt->round->stream, attempt->stamps++,
                              !attempt->round->is_fenced);
}

/* Whether each sample's stop stamp is the next one's start, which is the most exact. */
static bool is_chained(const struct evt_round *round)
{
    return !round->is_cold && !round->is_fenced;
}

/* Runs inside the program's driver call, perhaps on another of its threads. */
static void hear_of_work(void *pointer, void *stream, const char *name)
{
    struct attempt *attempt = pointer;
    struct evt_round *round = attempt->round;

    if (attempt->cannot_split || stream != round->stream || round->parts == EVT_MOST_PARTS ||
        (round->parts && stop_stamp(attempt) != CUDA_SUCCESS))
        attempt->cannot_split = true;
    else
        round->part_names[round->parts++] = name;
}

bool evt_round_can_split(const struct evt_bench *bench)
{
    struct attempt deaf = {.cannot_split = true};
    int is_heard = 0;

    if (bench->core)
        bench->core->listen_to_work(hear_of_work, &deaf, &is_heard);
    if (is_heard)
        bench->core->listen_to_work(NULL, NULL, &(int){0});
    return is_heard;
}

static bool call(struct attempt *attempt, int64_t *host_ns)
{
    const struct evt_core *core = attempt->round->is_split ? attempt->bench->core : NULL;
    const struct evtrace_call *what = &attempt->subject->call;
    int is_heard = 0;

    if (core)
        core->listen_to_work(hear_of_work, attempt, &is_heard);

    bool succeeded = evt_bench_call(attempt->bench, what->function, what->data, host_ns);

    if (is_heard)
        core->listen_to_work(NULL, NULL, &is_heard);
    return succeeded;
}

static bool start_sample(struct attempt *attempt)
{
    struct evt_bench *bench = attempt->bench;
    const struct evt_round *round = attempt->round;
    CUresult result = CUDA_SUCCESS;

    if (round->is_cold) {
        EVT_TRY(result, evt_rig_flush(bench->rig, round->stream));
        for (int i = 0; i < COLD_SETTLERS; i++)
            EVT_TRY(result, evt_rig_settle(bench->rig, round->stream));
    }
    if (!attempt->stamps || !is_chained(round))
        EVT_TRY(result, evt_rig_start_stamp(bench->rig, round->stream, attempt->stamps++));
    if (round->is_fenced) {
        EVT_TRY(result, evt_cuda.event_record(bench->rig->fence, round->stream));
        EVT_TRY(result, evt_cuda.context_wait_event(bench->context, bench->rig->fence));
    }
    return evt_bench_check(bench, result);
}

/* Makes a fenced round's stream wait for all that the context has queued. */
static bool join_streams(struct attempt *attempt)
{
    struct evt_bench *bench = attempt->bench;
    CUresult result = CUDA_SUCCESS;

    if (attempt->round->is_fenced) {
        EVT_TRY(result, evt_cuda.context_record_event(bench->context, bench->rig->fence));
        EVT_TRY(result, evt_cuda.stream_wait(attempt->round->stream, bench->rig->fence, 0));
    }
    return evt_bench_check(bench, result);
}

static bool stop_sample(struct attempt *attempt)
{
    return join_streams(attempt) && evt_bench_check(attempt->bench, stop_stamp(attempt));
}

static bool queue_samples(struct attempt *attempt)
{
    struct evt_round *round = attempt->round;
    int64_t host_ns = 0;

    if (round->has_lead_in && !(call(attempt, NULL) && join_streams(attempt)))
        return false;
    for (unsigned i = 0; i < round->samples && (i == 0 || evt_now() < attempt->deadline_ns); i++) {
        if (!start_sample(attempt))
            return false;
        for (unsigned j = 0; j < round->calls; j++)
            if (!call(attempt, &host_ns))
                return false;
        if (!stop_sample(attempt))
            return false;
    }
    round->host_ns = host_ns / MAX(round->samples * round->calls, 1);
    return evt_bench_check(attempt->bench,
                           evt_rig_fetch(attempt->bench->rig, round->stream, attempt->stamps));
}

static void read_stamps(const struct attempt *attempt)
{
    const struct evt_rig_cells *cells = &attempt->bench->rig->pinned->cells;
    const struct evt_bench_stamp *stamps = cells->stamps;
    struct evt_round *round = attempt->round;

    for (size_t i = 0, stride = is_chained(round) ? 1 : 2; i < round->samples; i++) {
        const struct evt_bench_stamp *start = &stamps[stride * i], *stop = start + 1;

        round->spans_ns[i] = stop->ns - start->ns;
        round->launches[i] = MAX(stop->grid - start->grid - 1, 0);
    }
    if (attempt->cannot_split)
        round->parts = 0;
    for (unsigned i = 0; i < round->parts; i++)
        round->part_spans_ns[i] = stamps[i + 1].ns - stamps[i].ns;
    round->spun_ns = cells->spun_ns;
    round->delay_ns -= stamps[attempt->stamps - 1].ns - cells->gate_end_ns;
}

static bool try_once(struct attempt *attempt, unsigned number)
{
    struct evt_bench *bench = attempt->bench;
    struct evt_subject *subject = attempt->subject;
    struct evt_round *round = attempt->round;

    if (subject->setup || subject->is_kept_short || round->is_split) {
        round->samples = round->calls = 1;
        round->has_lead_in = false;
    }
    round->parts = 0;
    /* What the setup queues could otherwise still run beside the call, and count as part of it. */
    if (subject->setup && !(evt_bench_call(bench, subject->setup, subject->setup_data, NULL) &&
                            evt_rig_await_idle(bench)))
        return false;

    int64_t limit_ns =
        evt_gate_limit(subject, round->samples * round->calls + round->has_lead_in, number);

    attempt->deadline_ns = evt_now() + limit_ns;

    bool is_queued =
        evt_bench_check(bench, evt_rig_close_gate(bench->rig, round->stream, limit_ns)) &&
        queue_samples(attempt);

    evt_rig_open_gate(bench);

    int64_t opened_ns = evt_now();

    bench->is_gpu_behind = true;
    if (!is_queued || !evt_bench_await(bench, bench->rig->done))
        return false;
    attempt->was_late = opened_ns >= attempt->deadline_ns;
    round->delay_ns = evt_now() - opened_ns;
    read_stamps(attempt);
    return true;
}

static bool explain_lateness(struct evt_bench *bench, const struct evt_subject *subject,
                             const struct evt_round *round)
{
    if (subject->is_own)
        return evt_bench_fail(bench, EVTRACE_ERROR_UNAVAILABLE,
                              "launches wait for the GPU here, as with CUDA_LAUNCH_BLOCKING=1 or "
                              "under a debugger, so the host's time cannot be left out");
    if (round->launches[0] > CROWDED_QUEUE)
        return evt_bench_fail(bench, EVTRACE_ERROR_UNTIMEABLE,
                              "%s launches %" G_GINT64_FORMAT
                              " kernels, more than a stream's queue holds, so the host's time "
                              "cannot be left out; time a part of it or a CUDA graph of it, or "
                              "trace it with 'evtrace record'",
                              subject->call.name, round->launches[0]);
    return evt_bench_fail(bench, EVTRACE_ERROR_UNTIMEABLE,
                          "%s waits for the GPU, so the host's time cannot be left out: it "
                          "synchronizes, copies to or from pageable memory, frees GPU memory, "
                          "loads a module or fills the launch queue; move that out of it or into "
                          "the setup, or trace it with 'evtrace record'",
                          subject->call.name);
}

/* The gate's limit follows from the function's first calls, but its host time may have grown. */
static bool try_with_new_limit(struct evt_bench *bench, struct evt_subject *subject,
                               struct evt_round *round)
{
    struct attempt attempt = {.bench = bench, .subject = subject, .round = round};
    int64_t old_limit_ns = evt_gate_limit(subject, 1, 1), wall_ns;

    if (!evt_call_freely(bench, subject, &wall_ns))
        return false;
    if (subject->host_ns <= old_limit_ns)
        return explain_lateness(bench, subject, round);
    subject->is_kept_short = true;
    return try_once(&attempt, 1) && (!attempt.was_late || explain_lateness(bench, subject, round));
}

bool evt_round_run(struct evt_bench *bench, struct evt_subject *subject, struct evt_round *round)
{
    unsigned attempts = subject->host_ns > SLOW_CALL ? ATTEMPTS_IF_SLOW : G_N_ELEMENTS(slack_ns);
    bool was_kept_short = subject->is_kept_short;

    for (unsigned number = 0; number < attempts; number++) {
        struct attempt attempt = {.bench = bench, .subject = subject, .round = round};

        /* Twice can be a host that stalls. After that, the calls together may be too much. */
        subject->is_kept_short = was_kept_short || (number >= 2 && !subject->is_own);
        if (!try_once(&attempt, number))
            return false;
        if (!attempt.was_late)
            return true;
    }
    return subject->is_own ? explain_lateness(bench, subject, round)
                           : try_with_new_limit(bench, subject, round);
}
