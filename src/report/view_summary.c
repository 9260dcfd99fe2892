/* The default report: one screen. */
#include "report/say.h"
#include "wording/doubts.h"

enum {
    KERNELS_SHOWN = 8,
    OTHERS_SHOWN = 4,
    GRAPHS_SHOWN = 2,
    GRAPH_KERNELS_SHOWN = 3,
};

#define LARGE_ERROR 0.1    /* of the GPU time */
#define LARGE_START_UP 0.1 /* likewise */

#define STEADY_SHARE "steady_share"
#define COLUMNS(name_title)                                                              \
    (const struct evt_column[])                                                          \
    {                                                                                    \
        STATS_COLUMNS, {"bytes", "bytes", EVT_BYTES, EVT_ALWAYS, NULL},                  \
            {"gb_per_s", "GB/s", EVT_RATIO, EVT_ALWAYS, NULL},                           \
            {"name", name_title, EVT_NAME, EVT_ALWAYS, NULL}, TIMING_ERROR_COLUMN(NULL), \
            {STEADY_SHARE, "steady", EVT_SHARE, EVT_ALWAYS, NULL}, {0},                  \
    }

enum {
    OPERATIONS,
    TIME,
    KERNELS,
    COPIES,
    OTHERS,
    TABLE_COUNT
};

static const struct evt_column operation_columns[] = {
    {"kind", "kind", EVT_TEXT, EVT_ALWAYS, NULL},
    {"name", "name", EVT_NAME, EVT_ALWAYS, NULL},
    {"count", "count", EVT_COUNT, EVT_ALWAYS, NULL},
    {"total_ns", "total", EVT_TIME, EVT_ALWAYS, NULL},
    {"share", "share", EVT_SHARE, EVT_ALWAYS, NULL},
    {"mean_ns", "mean", EVT_MEAN_TIME, EVT_ALWAYS, NULL},
    {"median_ns", "median", EVT_MEAN_TIME, EVT_IF_ROOM, NULL},
    {"min_ns", "min", EVT_TIME, EVT_IF_ROOM, NULL},
    {"max_ns", "max", EVT_TIME, EVT_IF_ROOM, NULL},
    {"bytes", "bytes", EVT_BYTES, EVT_IF_ROOM, NULL},
    {"gb_per_s", "GB/s", EVT_RATIO, EVT_IF_ROOM, NULL},
    ERROR_COLUMN(NULL),
    {"timed", NULL, EVT_COUNT, EVT_ALWAYS, NULL},
    {"upper_bounds", NULL, EVT_COUNT, EVT_ALWAYS, NULL},
    TIMING_ERROR_COLUMN(NULL),
    {"steady_count", NULL, EVT_COUNT, EVT_ALWAYS, NULL},
    {"steady_total_ns", NULL, EVT_TIME, EVT_ALWAYS, NULL},
    {STEADY_SHARE, NULL, EVT_SHARE, EVT_ALWAYS, NULL},
    {0},
};

static const struct evt_column time_columns[] = {
    {"part", "part", EVT_TEXT, EVT_ALWAYS, NULL},
    {"whole_ns", "whole run", EVT_TIME, EVT_ALWAYS, NULL},
    {"steady_ns", "past start-up", EVT_TIME, EVT_ALWAYS, NULL},
    {0},
};

static const struct evt_table_kind kinds[TABLE_COUNT] = {
    {"operations", NULL, operation_columns, "total_ns", EVT_FOR_PROGRAMS, 0},
    {"time", NULL, time_columns, NULL, EVT_FOR_PLOTS, 0},
    {"kernels", NULL, COLUMNS("kernel"), "total_ns", EVT_FOR_PEOPLE, KERNELS_SHOWN},
    {"copies", NULL, COLUMNS("copy or memset"), "total_ns", EVT_FOR_PEOPLE, OTHERS_SHOWN},
    {"others", NULL, COLUMNS("other work"), "total_ns", EVT_FOR_PEOPLE, OTHERS_SHOWN},
};

static void *begin(struct evt_report *report, const struct evt_query *query)
{
    for (int i = 0; i < TABLE_COUNT; i++)
        evt_report_add_table(report, &kinds[i]);
    evt_report_add_table(report, &evt_advice_table);
    return (void *)query;
}

static double start_up_ns(const struct evt_group *group)
{
    return group->stats.total - group->steady_ns;
}

/* By the kernels, too, since loading a model's weights can dwarf them all. */
static bool start_up_distorts(const struct evt_summary *summary)
{
    double kernels_ns = 0, in_start_up_ns = 0;

    for (guint i = 0; i < summary->groups->len; i++) {
        const struct evt_group *group = summary->groups->pdata[i];

        if (group->kind == EVT_KIND_KERNEL) {
            kernels_ns += group->stats.total;
            in_start_up_ns += start_up_ns(group);
        }
    }
    return in_start_up_ns > LARGE_START_UP * kernels_ns ||
           summary->total_ns - summary->steady_total_ns > LARGE_START_UP * summary->total_ns;
}

static void order_by_steady_share(struct evt_report *report, const struct evt_summary *summary)
{
    double ns = summary->total_ns - summary->steady_total_ns;

    for (int i = KERNELS; !report->layout.sort && i < TABLE_COUNT; i++) {
        struct evt_table *table = report->tables->pdata[i];

        table->order = evt_table_find(table, STEADY_SHARE);
    }
    evt_report_say(report,
                   "Start-up has %s (%s) of the GPU time; 'steady' is the share of the rest.",
                   evt_duration(ns).text, evt_percent(ns / summary->total_ns).text);
}

static void add_group(struct evt_report *report, const struct evt_summary *summary,
                      const struct evt_group *group, bool shows_steady)
{
    double total_ns = summary->total_ns, steady_share = group->steady_ns / summary->steady_total_ns;
    const struct evt_stats *stats = &group->stats;
    int section = group->kind == EVT_KIND_KERNEL ? KERNELS : group->bytes > 0 ? COPIES : OTHERS;
    union evt_cell share = NUMBER_IF(stats->timed, stats->total / total_ns);
    union evt_cell bytes = NUMBER_IF(group->bytes > 0, group->bytes);
    union evt_cell rate = NUMBER_IF(group->bytes > 0, group->timed_bytes / group->timed_ns);

    EVT_ADD_ROW(report->tables->pdata[OPERATIONS], TEXT(evt_kind_name(group->kind)),
                TEXT(group->name), NUMBER(stats->count), TIMED(stats, total), share,
                TIMED(stats, mean), TIMED(stats, median), TIMED(stats, min), TIMED(stats, max),
                bytes, rate, TIMED(stats, total_error), NUMBER(stats->timed),
                NUMBER(group->upper_bounds), TIMED(stats, timing_error),
                NUMBER(stats->count - group->start_up.count),
                NUMBER_IF(stats->timed, group->steady_ns), NUMBER_IF(stats->timed, steady_share));
    EVT_ADD_ROW(report->tables->pdata[section], STATS_CELLS(stats, total_ns), bytes, rate,
                TEXT(group->name), TIMED(stats, timing_error),
                NUMBER_IF(shows_steady && stats->timed, steady_share));
}

/* These would make the first line's error look worse than it is for the kernels. */
static void say_host_copies(struct evt_report *report, const struct evt_summary *summary)
{
    double ns = summary->error_causes.ns[EVT_CAUSE_HOST_COPY];

    if (ns > LARGE_ERROR * summary->total_ns && ns > summary->timing_error_ns / 2)
        evt_report_say(report, "Most of the timing error is in copies that the host took part in, "
                               "as from pageable memory.");
}

static void say_totals(struct evt_report *report, const struct evt_summary *summary)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GPtrArray) doubts = evt_describe_doubts(summary);
    bool is_timed = summary->tally.by_events || summary->tally.by_stamps;

    g_string_printf(
        text, "%s in %s",
        evt_counted((double)summary->operations, "GPU operation", "GPU operations").text,
        evt_counted(summary->recording->traces->len, "process", "processes").text);
    if (evt_tally_flagged(&summary->tally, EVT_FLAG_SKIPPED))
        evt_report_say(report, "%s, an estimated %s +/- %s of GPU time (timing error %s)",
                       text->str, evt_duration(summary->total_ns).text,
                       evt_duration(summary->total_error_ns).text,
                       evt_duration(summary->timing_error_ns).text);
    else if (is_timed)
        evt_say_gpu_time(report, text->str,
                         (struct evt_total){summary->total_ns, summary->timing_error_ns});
    else
        evt_report_say(report, "%s", text->str);
    for (guint i = 0; i < doubts->len; i++)
        evt_report_say(report, "%s.", (char *)doubts->pdata[i]);
    say_host_copies(report, summary);
    evt_report_fact(report, "operations", EVT_COUNT, NUMBER(summary->operations));
    evt_report_fact(report, "total_ns", EVT_TIME, NUMBER(summary->total_ns));
    evt_report_fact(report, "total_error_ns", EVT_TIME, NUMBER(summary->total_error_ns));
    evt_report_fact(report, "timing_error_ns", EVT_TIME,
                    NUMBER_IF(is_timed, summary->timing_error_ns));
}

/* One line for each way in which the processes were hooked. */
static void say_hooks(struct evt_report *report, const struct evt_recording *recording)
{
    g_autoptr(GHashTable) said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = 0; i < recording->traces->len; i++) {
        const struct evt_process_info *process =
            &((struct evt_trace *)recording->traces->pdata[i])->process;
        char *line = g_strdup_printf("hook: %s (%s)", process->hook, process->hook_reason);

        if (g_hash_table_add(said, line) && *process->hook)
            evt_report_say(report, "%s", line);
    }
}

static void say_contents(struct evt_report *report, const struct evt_summary *summary)
{
    const GPtrArray *uses = summary->graphs->uses;

    for (guint i = 0; i < MIN(uses->len, GRAPHS_SHOWN); i++) {
        const struct evt_graph_use *use = uses->pdata[i];
        g_autoptr(GString) text = g_string_new(NULL);
        g_autofree char *more =
            use->graphs > 1 ? g_strdup_printf(" with %" G_GINT64_FORMAT " like it", use->graphs - 1)
                            : g_strdup("");

        evt_append_graph_contents(text, use, summary->mangled, GRAPH_KERNELS_SHOWN);
        if (text->len)
            evt_report_say(
                report, "graph %u%s (%s) holds %s", use->id, more,
                evt_counted((double)(use->whole + use->opened), "launch", "launches").text,
                text->str);
    }
    if (uses->len > GRAPHS_SHOWN)
        evt_report_say(report, "--by graph lists all %" G_GINT64_FORMAT " graphs.",
                       summary->graphs->count);
}

static void end(void *query, struct evt_report *report, const struct evt_summary *summary)
{
    bool shows_steady = report->layout.for_people && start_up_distorts(summary);

    for (int i = 0; i < EVT_PART_COUNT; i++)
        EVT_ADD_ROW(report->tables->pdata[TIME], TEXT(evt_part_names[i].key),
                    NUMBER(summary->whole.time.parts[i]), NUMBER(summary->steady.time.parts[i]));
    say_totals(report, summary);
    say_hooks(report, summary->recording);
    evt_say_time(report, summary);
    if (shows_steady)
        order_by_steady_share(report, summary);
    for (guint i = 0; i < summary->groups->len; i++)
        add_group(report, summary, summary->groups->pdata[i], shows_steady);
    evt_say_straggler(report, summary);
    say_contents(report, summary);
    evt_say_graphs(report, summary);
    if (summary->tally.kinds[EVT_KIND_ALLOC])
        evt_report_say(
            report, "%s: see --by memory.",
            evt_counted((double)summary->tally.kinds[EVT_KIND_ALLOC], "allocation", "allocations")
                .text);
    evt_say_advice(report, report->tables->pdata[TABLE_COUNT], summary, query);
    if (!summary->operations)
        evt_view_lacks(report, summary, NO_GPU_WORK);
}

const struct evt_view evt_summary_view = {
    .name = "summary", .title = "Summary", .begin = begin, .end = end};
