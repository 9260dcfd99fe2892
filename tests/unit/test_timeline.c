/* The clock and the bias model, on made-up schedules whose true times are known. */
#include <math.h>

#include "builder.h"
#include "timeline/clock_map.h"
#include "timeline/correct.h"
#include "timeline/interference.h"
#include "timeline/peers.h"
#include "timeline/timeline.h"
#include "unit.h"
#include "util/clock.h"

enum {
    STREAMS = 5,
    LAUNCHES = 3000
};

static const struct evt_bias bias = {.measured = 1,
                                     .timer_step = 32,
                                     .queued_pair = 2800,
                                     .queued_shared = 2700,
                                     .idle_pair = 1300,
                                     .idle_shared = 1300,
                                     .round_trip = 5000};

static int64_t gpu_time(int64_t host_ns)
{
    return host_ns + host_ns / 10000 - 77 * EVT_SECOND; /* 100 ppm fast */
}

TEST(clock, drift_is_followed_for_a_day_despite_noise_and_stalls)
{
    g_autoptr(GArray) anchors = g_array_new(FALSE, FALSE, sizeof(struct evt_anchor));
    g_autoptr(GRand) random = g_rand_new_with_seed(3);

    for (int64_t t = 0; t < 86400 * EVT_SECOND; t += 500 * EVT_MS) {
        struct evt_anchor anchor = {1, gpu_time(t), t + g_rand_int_range(random, -100, 100), 5000,
                                    0};

        if (t % (7 * EVT_SECOND) == 0)
            anchor =
                (struct evt_anchor){1, gpu_time(t + 9 * EVT_MS), t, 9 * EVT_MS, 0}; /* held up */
        if (t % (11 * EVT_SECOND) == 0)
            anchor.recorded_ns += 3000; /* the thread returned late */
        g_array_append_val(anchors, anchor);
    }

    struct evt_clock_map *map = evt_clock_map_new(anchors, 1, 0);

    for (int64_t t = 12345678; t < 86400 * EVT_SECOND; t += 9 * EVT_SECOND + 7654321)
        ASSERT_NEAR((double)(evt_clock_map_to_host(map, gpu_time(t)) - t), 0, 400);
    evt_clock_map_free(map);
    CU_ASSERT_PTR_NULL(evt_clock_map_new(anchors, 2, 0));
}

/* Of each five anchors, `late` are taken by a thread that returns 2.2 us late. */
static void assert_clock_holds(int late, int64_t round_trip)
{
    g_autoptr(GArray) anchors = g_array_new(FALSE, FALSE, sizeof(struct evt_anchor));

    for (int64_t i = 0, t = 0; i < 60; i++, t += 50 * EVT_MS) {
        int64_t delay = i % 5 < late ? 2200 : 0;

        g_array_append_val(anchors,
                           ((struct evt_anchor){1, gpu_time(t), t + delay, 5000 - delay, 0}));
    }

    struct evt_clock_map *map = evt_clock_map_new(anchors, 1, round_trip);

    for (int64_t t = 0; t < 3 * EVT_SECOND; t += 7 * EVT_MS)
        ASSERT_NEAR((double)(evt_clock_map_to_host(map, gpu_time(t)) - t), 0, 50);
    evt_clock_map_free(map);
}

TEST(clock, calibration_tells_the_good_anchors_when_a_busy_driver_disturbs_most)
{
    assert_clock_holds(3, 4800);
    assert_clock_holds(1, 9000); /* it no longer holds, and is not needed */
}

TEST(clock, one_good_anchor_of_a_short_run_outweighs_the_late_ones)
{
    for (int count = 2; count <= 3; count++)
        for (int good = 0; good < count; good++) {
            g_autoptr(GArray) anchors = g_array_new(FALSE, FALSE, sizeof(struct evt_anchor));

            for (int64_t i = 0, t = 0; i < count; i++, t += EVT_MS) {
                int64_t delay = i == good ? 0 : 2200 + 1000 * i;

                g_array_append_val(anchors,
                                   ((struct evt_anchor){1, t, t + delay, 5000 - delay, 0}));
            }

            struct evt_clock_map *map = evt_clock_map_new(anchors, 1, 4800);

            CU_ASSERT_EQUAL(evt_clock_map_to_host(map, EVT_MS / 2), EVT_MS / 2);
            evt_clock_map_free(map);
        }
}

TEST(clock, a_lone_anchor_serves_whatever_its_wait)
{
    const int64_t waits[] = {INT64_MIN, -1, 9 * EVT_MS, INT64_MAX};

    for (size_t i = 0; i < G_N_ELEMENTS(waits); i++) {
        g_autoptr(GArray) anchors = g_array_new(FALSE, FALSE, sizeof(struct evt_anchor));

        g_array_append_val(anchors, ((struct evt_anchor){1, 1000, 8000, waits[i], 0}));

        struct evt_clock_map *map = evt_clock_map_new(anchors, 1, 4800);

        CU_ASSERT_EQUAL(evt_clock_map_to_host(map, 1500), 8500);
        evt_clock_map_free(map);
    }
}

static void describe_machine(struct builder *builder, GRand *random, struct evt_bias truth,
                             int error_ns)
{
    struct evt_context_info context = {1, 0, truth};

    context.bias.queued_pair += g_rand_int_range(random, -error_ns, error_ns + 1);
    context.bias.idle_shared += g_rand_int_range(random, -error_ns, error_ns + 1);
    evt_segment_describe(&builder->segment, EVT_RECORD_CONTEXT, &context);
    for (int i = 1; i <= STREAMS; i++)
        evt_segment_describe(&builder->segment, EVT_RECORD_STREAM,
                             &(struct evt_stream_info){i, 1, 0, 0, ""});
    for (int64_t t = 0; t < EVT_SECOND; t += 50 * EVT_MS)
        evt_segment_describe(
            &builder->segment, EVT_RECORD_ANCHOR,
            &(struct evt_anchor){1, gpu_time(t),
                                 t + g_rand_int_range(random, -error_ns, error_ns + 1), 5000, 0});
}

/* Launches at random on streams that are now busy and now idle. What the trace says of the
 * machine is off by up to `error_ns`. */
static GByteArray *schedule(guint32 seed, int error_ns, int64_t starts[LAUNCHES],
                            int64_t durations[LAUNCHES])
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    struct builder builder = builder_new();
    int64_t now = EVT_MS, ends[STREAMS] = {0};

    describe_machine(&builder, random, bias, error_ns);
    for (int i = 0; i < LAUNCHES; i++, now += g_rand_int_range(random, 7000, 20000)) {
        int stream = g_rand_int_range(random, 0, STREAMS);
        bool shared = ends[stream] && g_rand_boolean(random);
        int64_t start_event = shared ? ends[stream] : MAX(ends[stream], now);
        struct evt_op op = {.kind = EVT_KIND_KERNEL,
                            .stream = (uint32_t)stream + 1,
                            .correlation = i,
                            .flags = EVT_FLAG_TIMED | (shared ? EVT_FLAG_SHARED_START : 0),
                            .enter_ns = now,
                            .call_ns = now,
                            .return_ns = now + 4000,
                            .leave_ns = now + 5500};

        durations[i] = g_rand_int_range(random, 1000, 120000);
        starts[i] = MAX(start_event + (shared ? bias.queued_shared : bias.queued_pair),
                        op.return_ns + bias.idle_pair);
        ends[stream] = starts[i] + durations[i];
        op.start_gpu = gpu_time(start_event);
        op.stop_gpu = gpu_time(ends[stream]);
        evt_segment_add_op(&builder.segment, EVT_RECORD_OP, &op);
    }
    builder_flush(&builder, true);
    return builder.bytes;
}

TEST(timeline, random_schedules_come_back_in_order_with_their_true_times)
{
    static int64_t starts[LAUNCHES], durations[LAUNCHES];

    for (guint32 seed = 0; seed < 10; seed++) {
        g_autoptr(GByteArray) bytes = schedule(seed, 0, starts, durations);
        struct evt_trace *trace = open_bytes(bytes, bytes->len, NULL);
        struct evt_timeline *timeline = evt_timeline_new(trace, &(struct evt_timeline_options){0});
        int64_t previous = 0, count = 0;

        for (const struct evt_item *item; (item = evt_timeline_next(timeline)); count++) {
            ASSERT_NEAR((double)item->start_ns, (double)starts[item->op.correlation], 20);
            ASSERT_NEAR((double)item->duration_ns, (double)durations[item->op.correlation], 20);
            CU_ASSERT(item->start_ns >= previous);
            previous = item->start_ns;
        }
        CU_ASSERT_EQUAL(count, LAUNCHES);
        evt_timeline_free(timeline);
        evt_trace_free(trace);
    }
}

static void assert_invariants(struct evt_trace *trace)
{
    struct evt_timeline *timeline = evt_timeline_new(trace, &(struct evt_timeline_options){0});
    int64_t ends[STREAMS + 1] = {0}, launches[STREAMS + 1] = {0}, previous = 0, count = 0;

    for (const struct evt_item *item; (item = evt_timeline_next(timeline)); count++) {
        CU_ASSERT(item->start_ns >= previous && item->start_ns >= item->op.call_ns);
        CU_ASSERT(item->start_ns >= ends[item->op.stream]);
        CU_ASSERT(item->op.correlation >= launches[item->op.stream]);
        CU_ASSERT(item->duration_ns > 0 && item->duration_ns <= item->raw_duration_ns);
        previous = item->start_ns;
        ends[item->op.stream] = item->start_ns + item->duration_ns;
        launches[item->op.stream] = item->op.correlation;
    }
    CU_ASSERT_EQUAL(count, LAUNCHES);
    evt_timeline_free(timeline);
}

TEST(timeline, the_order_holds_when_the_clock_and_the_calibration_are_wrong)
{
    static int64_t starts[LAUNCHES], durations[LAUNCHES];

    for (guint32 seed = 0; seed < 20; seed++) {
        g_autoptr(GByteArray) bytes = schedule(seed, (int)seed * 2000, starts, durations);
        struct evt_trace *trace = open_bytes(bytes, bytes->len, NULL);

        assert_invariants(trace);
        evt_trace_free(trace);
    }
}

struct reading {
    int64_t duration;
    int64_t error;
    evt_flags flags;
};

/* A kernel on an idle stream. Its call returns `held` late after it has sent the work, and the host
 * records the stop event `delay` after that. */
static struct reading read_idle(struct evt_corrector *corrector, int64_t duration, int64_t held,
                                int64_t delay)
{
    struct evt_op op = {.kind = EVT_KIND_KERNEL,
                        .flags = EVT_FLAG_TIMED,
                        .return_ns = 4000 + held,
                        .leave_ns = 4000 + held + delay};

    op.stop_gpu = MAX(4000 + bias.idle_pair + duration, op.leave_ns);

    struct evt_measured measured = {
        .op = &op, .bias = &bias, .stop_ns = op.stop_gpu, .after_kernel = true};

    duration = evt_correct(corrector, &measured);
    return (struct reading){duration, measured.error_ns, op.flags};
}

static int64_t correct_idle(struct evt_corrector *corrector, int64_t duration, int64_t delay,
                            evt_flags *flags)
{
    struct reading reading = read_idle(corrector, duration, 0, delay);

    *flags = reading.flags & (EVT_FLAG_ESTIMATED | EVT_FLAG_UPPER_BOUND | EVT_FLAG_LATE_STOP);
    return reading.duration;
}

TEST(model, a_stall_before_the_stop_event_is_flagged_unless_the_kernel_outlasts_it)
{
    struct evt_corrector *corrector = evt_corrector_new();
    evt_flags flags;

    CU_ASSERT(correct_idle(corrector, 3000, 90000, &flags) > 80000 &&
              flags == EVT_FLAG_UPPER_BOUND);
    CU_ASSERT(correct_idle(corrector, 3000, 1500, &flags) == 3000 && flags == 0);
    CU_ASSERT(correct_idle(corrector, 3000, 90000, &flags) == 3000 && flags == EVT_FLAG_ESTIMATED);
    CU_ASSERT(correct_idle(corrector, 200000, 90000, &flags) == 200000 && flags == 0);
    evt_corrector_free(corrector);
}

TEST(model, a_kernel_that_ends_before_its_stop_event_arrives_is_flagged_and_held_to_its_peers)
{
    struct evt_corrector *corrector = evt_corrector_new();
    evt_flags flags;

    CU_ASSERT(correct_idle(corrector, 1500, 4000, &flags) == 2700 && flags == EVT_FLAG_LATE_STOP);
    CU_ASSERT(correct_idle(corrector, 1500, 90000, &flags) == 2700 && flags == EVT_FLAG_ESTIMATED);
    CU_ASSERT(correct_idle(corrector, 1500, 1000, &flags) == 1500 && flags == 0);
    for (int i = 0; i < 9; i++)
        CU_ASSERT(correct_idle(corrector, 1500, 4000, &flags) == 1500 &&
                  flags == EVT_FLAG_LATE_STOP);
    CU_ASSERT(correct_idle(corrector, 700, 2200, &flags) == 900 && flags == EVT_FLAG_LATE_STOP);
    CU_ASSERT(correct_idle(corrector, 8000, 4000, &flags) == 8000 && flags == 0);
    evt_corrector_free(corrector);
}

TEST(model, a_late_stop_is_not_held_to_queued_peers_that_the_shape_has_outgrown)
{
    struct evt_corrector *corrector = evt_corrector_new();
    evt_flags flags;

    for (int i = 0; i < EVT_RECENT; i++) {
        struct evt_op op = {.kind = EVT_KIND_KERNEL,
                            .flags = EVT_FLAG_TIMED,
                            .start_gpu = EVT_MS,
                            .stop_gpu = EVT_MS + bias.queued_pair + 800};
        struct evt_measured queued = {
            .op = &op, .bias = &bias, .start_ns = op.start_gpu, .stop_ns = op.stop_gpu};

        CU_ASSERT_EQUAL(evt_correct(corrector, &queued), 800);
    }
    CU_ASSERT(correct_idle(corrector, 800, 4000, &flags) == 800 && flags == EVT_FLAG_LATE_STOP);
    for (int i = 0; i < EVT_RECENT; i++)
        CU_ASSERT(correct_idle(corrector, 2400, 1000, &flags) == 2400 && flags == 0);
    CU_ASSERT(correct_idle(corrector, 2400, 4000, &flags) == 2400 && flags == EVT_FLAG_LATE_STOP);
    evt_corrector_free(corrector);
}

TEST(model, a_call_that_returns_late_leaves_the_true_duration_within_the_bar)
{
    for (int64_t duration = 3000; duration < 30000; duration *= 3) {
        struct evt_corrector *corrector = evt_corrector_new();

        for (int i = 0; i < EVT_RECENT; i++)
            read_idle(corrector, duration, 0, 1000);
        /* One such call after the other, so that they must not become the peers. */
        for (int64_t held = 1500; held < 10000; held += 500) {
            struct reading reading = read_idle(corrector, duration, held, 1000);

            CU_ASSERT(reading.flags & EVT_FLAG_ESTIMATED &&
                      ABS(reading.duration - duration) <= reading.error);
        }
        CU_ASSERT_EQUAL(read_idle(corrector, duration, 0, 1000).duration, duration);
        evt_corrector_free(corrector);
    }
}

TEST(model, a_lasting_change_to_slower_calls_and_a_shorter_kernel_is_believed_in_the_end)
{
    struct evt_corrector *corrector = evt_corrector_new();
    int estimated = 0;

    for (int i = 0; i < EVT_RECENT; i++)
        read_idle(corrector, 12000, 0, 1000);
    for (int i = 0; i < 200; i++)
        estimated += !!(read_idle(corrector, 12000, 5000, 1000).flags & EVT_FLAG_ESTIMATED);
    CU_ASSERT_EQUAL(estimated, 32);
    evt_corrector_free(corrector);
}

TEST(model, a_shorter_kernel_from_a_call_of_the_usual_length_is_believed)
{
    struct evt_corrector *corrector = evt_corrector_new();

    for (int i = 0; i < EVT_RECENT; i++)
        read_idle(corrector, 9000, 0, 1000);

    struct reading reading = read_idle(corrector, 4000, 0, 1000);

    CU_ASSERT(reading.duration == 4000 && reading.error < 1000 &&
              !(reading.flags & EVT_FLAG_ESTIMATED));
    evt_corrector_free(corrector);
}

static const struct evt_bias finer_bias = {.measured = 1,
                                           .timer_step = 32,
                                           .queued_pair = 3100,
                                           .queued_shared = 3100,
                                           .idle_pair = 1500,
                                           .idle_shared = 1500,
                                           .round_trip = 5000,
                                           .backlog = 600,
                                           .event_call = 1400};

TEST(model, a_slow_host_leaves_less_of_the_idle_latency_up_to_a_limit)
{
    /* The host's time to record the stop event, and the latency that goes with it. */
    static const int64_t cases[][2] = {{900, 1500}, {1400, 1500}, {2000, 1400}, {4500, 1267}};
    struct evt_corrector *corrector = evt_corrector_new();

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct evt_op op = {.kind = EVT_KIND_KERNEL,
                            .return_ns = 6000,
                            .leave_ns = 6000 + cases[i][0],
                            .stop_gpu = 6000 + cases[i][1] + 9000};
        struct evt_measured measured = {&op,   &finer_bias,  0, op.stop_gpu, true,
                                        false, .error_ns = 0};

        CU_ASSERT_EQUAL(evt_correct(corrector, &measured), 9000);
    }
    evt_corrector_free(corrector);
}

/* Kernels of 10 us, which each stream gets in one burst and begins after `wait_ns`. They lie in the
 * trace in batches of five. `unseen` more follow on each stream, and are filtered out. */
static GByteArray *bursts(int count, int64_t wait_ns, int unseen)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(0);
    struct builder builder = builder_new();
    int64_t ends[STREAMS] = {0};

    describe_machine(&builder, random, finer_bias, 0);
    for (int i = 0; i < count * STREAMS; i++) {
        int stream = i / 5 % STREAMS, turn = i / (5 * STREAMS) * 5 + i % 5;
        int64_t start = turn ? ends[stream] : EVT_MS + wait_ns, now = EVT_MS + turn * 100;
        struct evt_op op = {.kind = EVT_KIND_KERNEL,
                            .stream = (uint32_t)stream + 1,
                            .correlation = i,
                            .flags = EVT_FLAG_TIMED | EVT_FLAG_SHARED_START,
                            .enter_ns = now,
                            .call_ns = now,
                            .return_ns = now,
                            .leave_ns = now};

        ends[stream] = start + 10000 + (count + unseen - turn > 8 ? 3100 : 2500);
        op.start_gpu = gpu_time(start);
        op.stop_gpu = gpu_time(ends[stream]);
        evt_segment_add_op(&builder.segment, EVT_RECORD_OP, &op);
    }
    evt_segment_describe(&builder.segment, EVT_RECORD_COUNTS,
                         &(struct evt_counts){.filtered = unseen});
    builder_flush(&builder, false);
    return builder.bytes;
}

static void assert_ten_microseconds(int count, int64_t wait_ns, int unseen)
{
    g_autoptr(GByteArray) bytes = bursts(count, wait_ns, unseen);
    struct evt_trace *trace = open_bytes(bytes, bytes->len, NULL);
    struct evt_timeline *timeline = evt_timeline_new(trace, &(struct evt_timeline_options){0});
    int seen = 0;

    for (const struct evt_item *item; (item = evt_timeline_next(timeline)); seen++)
        ASSERT_NEAR((double)item->duration_ns, 10000, 20);
    CU_ASSERT_EQUAL(seen, count * STREAMS);
    evt_timeline_free(timeline);
    evt_trace_free(trace);
}

TEST(model, events_cost_more_while_eight_launches_wait_behind)
{
    assert_ten_microseconds(5, 900 * EVT_US, 0);
    assert_ten_microseconds(20, 20 * EVT_US, 0);
    assert_ten_microseconds(3000, 900 * EVT_US, 0); /* more than is read ahead */
}

TEST(model, where_launches_are_filtered_out_a_long_wait_stands_for_a_backlog)
{
    assert_ten_microseconds(5, 900 * EVT_US, 50);
    assert_ten_microseconds(5, 20 * EVT_US, 1);
}

static int64_t correct_gated(struct evt_corrector *corrector, int64_t duration)
{
    struct evt_op op = {.kind = EVT_KIND_KERNEL,
                        .flags = EVT_FLAG_TIMED | EVT_FLAG_GATED,
                        .return_ns = 4000,
                        .leave_ns = 5000,
                        .start_gpu = 9000,
                        .stop_gpu = 9000 + duration};

    return evt_correct(
        corrector, &(struct evt_measured){
                       .op = &op, .bias = &bias, .start_ns = op.start_gpu, .stop_ns = op.stop_gpu});
}

/* Gated launches take 5 us, and the idle ones between them read `idle`. Returns how another idle
 * one is then corrected. */
static int64_t correct_after_gates(int64_t idle, int gates_in_a_row)
{
    struct evt_corrector *corrector = evt_corrector_new();
    evt_flags flags;

    for (int round = 0; round < 4; round++) {
        for (int i = 0; i < 5; i++)
            correct_idle(corrector, idle, 1000, &flags);
        for (int i = 0; i < gates_in_a_row; i++)
            correct_gated(corrector, i < 4 && gates_in_a_row > 1 ? idle : 5000);
    }
    idle = correct_idle(corrector, idle, 1000, &flags);
    evt_corrector_free(corrector);
    return idle;
}

TEST(model, gated_launches_correct_the_idle_ones_around_them_and_no_others)
{
    CU_ASSERT_EQUAL(correct_after_gates(6500, 1), 5250);
    CU_ASSERT_EQUAL(correct_after_gates(5200, 1), 5100);
    CU_ASSERT_EQUAL(correct_after_gates(6500, 30), 6500); /* its arguments changed meanwhile */
}

TEST(model, one_spell_of_wrong_idle_readings_does_not_shift_the_later_ones)
{
    static const int64_t readings[] = {3000, 7000};

    for (size_t r = 0; r < G_N_ELEMENTS(readings); r++) {
        struct evt_corrector *corrector = evt_corrector_new();
        evt_flags flags;

        for (int i = 0; i < 3; i++)
            correct_idle(corrector, readings[r], 1000, &flags);
        for (int i = 0; i < 4; i++)
            correct_gated(corrector, 5000);
        for (int i = 0; i < 50; i++) {
            CU_ASSERT_EQUAL(correct_idle(corrector, 5000, 1000, &flags), 5000);
            if (i % 16 == 15)
                correct_gated(corrector, 5000);
        }
        evt_corrector_free(corrector);
    }
}

TEST(model, the_bias_of_stamps_follows_their_gaps_and_only_company_makes_that_load)
{
    static const struct evt_bias stamps = {.measured = 1, .stamp_queued = 1500, .stamp_gap = 1400};
    static const struct {
        int64_t gap;
        bool has_company;
        int64_t duration;
    } cases[] = {{1400, false, 8500}, {1650, false, 8250}, {1650, true, 8250},
                 {1200, true, 8700},  {3400, false, 8100}, {3400, true, 6500}};

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct evt_op op = {.kind = EVT_KIND_KERNEL,
                            .flags = EVT_FLAG_TIMED | EVT_FLAG_STAMPED,
                            .start_gpu = EVT_MS,
                            .stop_gpu = EVT_MS + 10000};
        struct evt_measured measured = {.op = &op,
                                        .bias = &stamps,
                                        .start_ns = op.start_gpu,
                                        .stop_ns = op.stop_gpu,
                                        .has_company = cases[i].has_company};
        struct evt_corrector *corrector = evt_corrector_new();

        evt_recent_add(&measured.gaps, cases[i].gap);
        CU_ASSERT_EQUAL(evt_correct(corrector, &measured), cases[i].duration);
        CU_ASSERT_EQUAL(!!(op.flags & EVT_FLAG_UNDER_LOAD), cases[i].duration == 6500);
        evt_corrector_free(corrector);
    }
}

TEST(model, the_bias_of_a_node_follows_the_gap_between_stamps_in_its_replay)
{
    static const struct evt_bias in_graphs = {
        .measured = 1, .timer_step = 32, .graph_node = 1600, .graph_gap = 1100};
    static const int64_t cases[][2] = {{1100, 8500}, {800, 9100}, {0, 8400}}; /* gap, duration */
    struct evt_corrector *corrector = evt_corrector_new();

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct evt_op op = {
            .kind = EVT_KIND_KERNEL, .flags = EVT_FLAG_TIMED | EVT_FLAG_NODE, .stop_gpu = 10000};
        struct evt_measured measured = {.op = &op, .bias = &in_graphs, .stop_ns = 10000};

        if (cases[i][0])
            evt_recent_add(&measured.gaps, cases[i][0]);
        CU_ASSERT_EQUAL(evt_correct(corrector, &measured), cases[i][1]);
    }
    evt_corrector_free(corrector);
}

static bool is_flagged_shared(struct evt_interference *interference, int64_t from_ms, int64_t to_ms)
{
    struct evt_item item = {.op = {.kind = EVT_KIND_KERNEL, .stop_gpu = to_ms * EVT_MS},
                            .start_ns = from_ms * EVT_MS,
                            .duration_ns = (to_ms - from_ms) * EVT_MS};

    evt_interference_apply(interference, &item);
    return item.op.flags & EVT_FLAG_SHARED_GPU;
}

TEST(model, another_process_shows_in_what_overlaps_it_however_long)
{
    g_autoptr(GArray) anchors = g_array_new(FALSE, FALSE, sizeof(struct evt_anchor));

    for (int64_t ms = 0; ms < 5000; ms += 50)
        g_array_append_val(anchors, ((struct evt_anchor){.context = 1,
                                                         .gpu_ns = ms * EVT_MS,
                                                         .delayed = ms >= 2000 && ms < 3000}));

    struct evt_interference *interference = evt_interference_new(anchors, 1);

    CU_ASSERT_TRUE(is_flagged_shared(interference, 10, 4900));
    CU_ASSERT_FALSE(is_flagged_shared(interference, 20, 1500));
    CU_ASSERT_TRUE(is_flagged_shared(interference, 2500, 2501));
    CU_ASSERT_FALSE(is_flagged_shared(interference, 3500, 4900));
    evt_interference_free(interference);
}
