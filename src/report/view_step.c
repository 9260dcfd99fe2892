/* Each step's breakdown, and steps grouped by shape. */
#include "analysis/step_shapes.h"
#include "report/view.h"
#include "wording/data_quality.h"
#include "wording/step_rule.h"

#define TIME_COLUMNS                                                  \
    {"compute_ns", "compute", EVT_TIME, EVT_ALWAYS, NULL},            \
        {"communication_ns", "comm", EVT_TIME, EVT_IF_NONZERO, NULL}, \
        {"overlap_ns", "overlap", EVT_TIME, EVT_IF_NONZERO, NULL},    \
        {"copy_ns", "copies", EVT_TIME, EVT_IF_NONZERO, NULL},        \
        {"idle_ns", "idle", EVT_TIME, EVT_ALWAYS, NULL},              \
        {"tracer_ns", "evtrace", EVT_TIME, EVT_IF_ROOM, NULL},        \
        {"untimed_ns", "not timed", EVT_TIME, EVT_IF_NONZERO, NULL},  \
        {"outside_ns", "outside", EVT_TIME, EVT_IF_NONZERO, NULL},    \
        {"preparing_ns", "preparing", EVT_TIME, EVT_IF_ROOM, NULL},   \
    {                                                                 \
        "input_ns", "input", EVT_TIME, EVT_ALWAYS, NULL               \
    }
#define PART_CELLS(part_of, whole)                                                            \
    NUMBER(part_of(whole, EVT_STEP_COMPUTE)), NUMBER(part_of(whole, EVT_STEP_COMMUNICATION)), \
        NUMBER(part_of(whole, EVT_STEP_OVERLAP)), NUMBER(part_of(whole, EVT_STEP_COPIES)),    \
        NUMBER(part_of(whole, EVT_STEP_IDLE)), NUMBER(part_of(whole, EVT_STEP_TRACER))

static const struct evt_column step_columns[] = {
    PROCESS_COLUMNS,
    {"device", "GPU", EVT_INDEX, EVT_IF_VARIED, NULL},
    {"step", "step", EVT_INDEX, EVT_ALWAYS, NULL},
    {"shape", "shape", EVT_INDEX, EVT_IF_VARIED, NULL},
    {"duration_ns", "duration", EVT_TIME, EVT_ALWAYS, NULL},
    TIME_COLUMNS,
    {"host_ns", "host", EVT_TIME, EVT_IF_ROOM, NULL},
    {"operations", "operations", EVT_COUNT, EVT_IF_ROOM, NULL},
    {"start_ns", "start", EVT_INSTANT, EVT_IF_ROOM, NULL},
    BUSY_ERROR_COLUMN,
    {"latency_ns", "latency", EVT_TIME, EVT_ALWAYS, NULL},
    {0},
};

static const struct evt_column shape_columns[] = {
    {"shape", "shape", EVT_INDEX, EVT_ALWAYS, NULL},
    {"steps", "steps", EVT_COUNT, EVT_ALWAYS, NULL},
    {"total_ns", "total", EVT_TIME, EVT_IF_ROOM, NULL},
    {"p50_ns", "p50", EVT_MEAN_TIME, EVT_ALWAYS, NULL},
    {"p99_ns", "p99", EVT_TIME, EVT_ALWAYS, NULL},
    {"mean_ns", "mean", EVT_MEAN_TIME, EVT_IF_ROOM, NULL},
    TIME_COLUMNS,
    {"operations", "operations", EVT_RATIO, EVT_IF_ROOM, NULL},
    {"threads", NULL, EVT_COUNT, EVT_ALWAYS, NULL},
    {"first_step", "first", EVT_INDEX, EVT_IF_ROOM, NULL},
    BUSY_ERROR_COLUMN,
    {"latency_p50_ns", "latency p50", EVT_MEAN_TIME, EVT_ALWAYS, NULL},
    {"latency_p99_ns", "latency p99", EVT_TIME, EVT_IF_ROOM, NULL},
    {0},
};

static const struct evt_table_kind by_step = {"steps", NULL, step_columns, "step", EVT_FOR_ALL, 0};
static const struct evt_table_kind by_shape = {
    "shapes", "by shape, with the mean of each part", shape_columns, "total_ns", EVT_FOR_ALL, 0};

struct steps {
    const struct evt_query *query;
    struct evt_steps *finder;
    struct evt_table *by_step;
    struct evt_table *by_shape;
    struct evt_step_shapes totals;
};

static void add_step(const struct evt_step *step, void *state)
{
    struct steps *steps = state;
    guint number = evt_step_shapes_add(&steps->totals, step);

    EVT_ADD_ROW(
        steps->by_step, PROCESS_CELLS(step->trace), NUMBER(step->device), NUMBER(step->number),
        NUMBER(number), NUMBER(step->duration_ns), PART_CELLS(evt_step_part, step),
        NUMBER_IF(!isnan(step->duration_ns), step->time.parts[EVT_PART_UNTIMED]),
        NUMBER(step->outside_ns), NUMBER(step->preparing_ns), NUMBER(step->input_ns),
        NUMBER(step->host_ns), NUMBER(step->operations), NUMBER(step->start_ns),
        NUMBER_IF(!step->untimed_classes && evt_busy(&step->time) > 0, step->time.timing_error),
        NUMBER(step->latency_ns));
}

static void *begin(struct evt_report *report, const struct evt_query *query)
{
    struct steps *steps = g_new0(struct steps, 1);

    steps->query = query;
    steps->finder = evt_steps_new(query, add_step, steps);
    steps->by_step = evt_report_add_table(report, &by_step);
    steps->by_shape = evt_report_add_table(report, &by_shape);
    return steps;
}

static void visit(const struct evt_visit *visit, void *state)
{
    struct steps *steps = state;

    evt_steps_add(steps->finder, visit);
    evt_step_shapes_count_stray(&steps->totals, visit);
}

static void add_shape(struct evt_table *table, guint number, const struct evt_step_shape *shape)
{
    const struct evt_stats *durations = &shape->durations;
    double count = (double)shape->count;
    bool is_timed = !isnan(evt_step_shape_part(shape, EVT_STEP_COMPUTE) +
                           evt_step_shape_part(shape, EVT_STEP_COPIES));

    EVT_ADD_ROW(
        table, NUMBER(number), NUMBER(count), TIMED(durations, total), TIMED(durations, median),
        TIMED(durations, p99), TIMED(durations, mean), PART_CELLS(evt_step_shape_part, shape),
        NUMBER_IF(durations->timed, shape->time.parts[EVT_PART_UNTIMED] / count),
        NUMBER(shape->outside_ns / count), NUMBER(shape->preparing.sum / shape->preparing.count),
        NUMBER(shape->input.sum / shape->input.count), NUMBER(shape->operations / count),
        NUMBER(shape->threads / count), NUMBER(shape->first.number),
        NUMBER_IF(is_timed && evt_busy(&shape->time) > 0, shape->time.timing_error / count),
        TIMED(&shape->latencies, median), TIMED(&shape->latencies, p99));
}

static void append_percentiles(GString *text, const struct evt_stats *stats, int64_t steps)
{
    if (!stats->count) {
        g_string_append(text, "unknown");
        return;
    }
    g_string_append_printf(text, "p50 %s, p99 %s", evt_duration(stats->median).text,
                           evt_duration(stats->p99).text);
    if (stats->count < steps)
        g_string_append_printf(text, ", known for %s",
                               evt_counted((double)stats->count, "step", "steps").text);
}

static void say_times(struct evt_report *report, const struct evt_step_shapes *totals,
                      const struct evt_summary *summary)
{
    g_autoptr(GString) text = g_string_new(NULL);

    g_string_printf(text, "%s of %s%s: %s",
                    evt_counted((double)totals->count, "step", "steps").text,
                    evt_counted(totals->shape_count, "shape", "shapes").text,
                    summary->processes->len > 1 ? ", over all processes" : "",
                    totals->durations.count ? "" : "duration ");
    append_percentiles(text, &totals->durations, totals->count);
    evt_report_say(report, "%s", text->str);
    g_string_printf(text, "Latency, from a step's %s to its end: ",
                    totals->inferred ? "first launch" : "marker");
    append_percentiles(text, &totals->latencies, totals->count);
    evt_report_say(report, "%s", text->str);
    if (evt_tally_flagged(&summary->tally, EVT_FLAG_SKIPPED))
        evt_report_say(report,
                       "Under %s the end of a step's work is estimated, and parts "
                       "that were not timed are empty.",
                       evt_sampling_flag(summary->recording));
}

static void say_steps(struct evt_report *report, const struct steps *steps,
                      const struct evt_summary *summary)
{
    const struct evt_stats *all = &steps->totals.durations;
    g_autofree char *rule = evt_describe_step_rule(&steps->query->step_rule);

    say_times(report, &steps->totals, summary);
    if (steps->totals.inferred)
        evt_report_say(report, "They are inferred: %s. --step-kernel REGEX divides them otherwise.",
                       rule);
    if (steps->totals.input_ns > all->total)
        evt_report_say(report, "The host waits for input for %s.",
                       evt_duration(steps->totals.input_ns).text);
    else if (steps->totals.input_ns > 0)
        evt_report_say(report, "The host waits for input for %s, which is %s of their time.",
                       evt_duration(steps->totals.input_ns).text,
                       evt_percent(steps->totals.input_ns / all->total).text);
    else if (steps->query->input_range)
        evt_report_warn(report, "no step has a range named '%s'; --by range lists the names",
                        steps->query->input_range);
    if (steps->totals.strays > 0)
        evt_report_warn(report,
                        "no step launched %s, with %s of GPU time; work between two steps counts "
                        "as 'outside' in the later one",
                        evt_counted(steps->totals.strays, "operation", "operations").text,
                        evt_duration(steps->totals.strays_ns).text);
    if (steps->totals.shapes[0].count)
        evt_report_warn(report, "there are more than %d shapes; the rest count as shape 0",
                        EVT_MOST_STEP_SHAPES);
}

static void end(void *state, struct evt_report *report, const struct evt_summary *summary)
{
    g_autofree struct steps *steps = state;

    evt_steps_finish(steps->finder);
    evt_step_shapes_finish(&steps->totals);
    for (guint i = 0; i <= steps->totals.shape_count; i++)
        if (steps->totals.shapes[i].count)
            add_shape(steps->by_shape, i, &steps->totals.shapes[i]);
    evt_report_fact(report, "inferred", EVT_TRUTH, NUMBER(steps->totals.inferred));
    evt_report_fact(report, "p50_ns", EVT_MEAN_TIME, TIMED(&steps->totals.durations, median));
    evt_report_fact(report, "p99_ns", EVT_TIME, TIMED(&steps->totals.durations, p99));
    evt_report_fact(report, "latency_p50_ns", EVT_MEAN_TIME,
                    TIMED(&steps->totals.latencies, median));
    evt_report_fact(report, "latency_p99_ns", EVT_TIME, TIMED(&steps->totals.latencies, p99));
    if (steps->totals.count)
        say_steps(report, steps, summary);
    else
        evt_view_lacks(report, summary,
                       "no step is marked, and none could be inferred; use 'record --step-range "
                       "NAME' or evtrace_step(), or name a step's first kernel with --step-kernel");
}

const struct evt_view evt_step_view = {.name = "step",
                                       .title = "Steps",
                                       .begin = begin,
                                       .visit = visit,
                                       .end = end,
                                       .needs_steps = true};
