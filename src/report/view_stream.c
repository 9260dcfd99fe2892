/* How much of its device's time each stream is busy. */
#include "analysis/stream_usage.h"
#include "report/view.h"

static const struct evt_column columns[] = {
    PROCESS_COLUMNS,
    {"device", "GPU", EVT_INDEX, EVT_IF_VARIED, NULL},
    {"stream", "stream", EVT_INDEX, EVT_ALWAYS, NULL},
    {"name", "name", EVT_NAME, EVT_ALWAYS, NULL},
    {"kind", "kind", EVT_TEXT, EVT_IF_ROOM, NULL},
    {"utilization", "utilization", EVT_SHARE, EVT_ALWAYS, NULL},
    {"busy_ns", "busy", EVT_TIME, EVT_ALWAYS, NULL},
    {"busy_error_ns", "+/-", EVT_TIME, EVT_IF_NONZERO, NULL},
    {"operations", "operations", EVT_COUNT, EVT_ALWAYS, NULL},
    {"kernels", "kernels", EVT_COUNT, EVT_IF_ROOM, NULL},
    {"start_ns", "from", EVT_INSTANT, EVT_IF_ROOM, NULL},
    {"end_ns", "to", EVT_INSTANT, EVT_IF_ROOM, NULL},
    TIMING_ERROR_COLUMN(NULL),
    {0},
};

static const struct evt_table_kind kind = {"streams", NULL, columns, "busy_ns", EVT_FOR_ALL, 0};

struct streams {
    struct evt_table *table;
    struct evt_stream_usage *usage;
    int64_t count;
};

static const char *kind_of(const struct evt_stream_info *info)
{
    static const char *const names[] = {"blocking", "non-blocking", "legacy", "per-thread",
                                        "graph branch"};

    return info && (uint64_t)info->kind < G_N_ELEMENTS(names) ? names[info->kind] : NULL;
}

static void add_stream(const struct evt_stream_use *stream, void *state)
{
    const struct evt_stream_info *info =
        evt_trace_find(stream->trace, EVT_RECORD_STREAM, stream->id);
    const struct evt_stats *stats = &stream->stats;
    struct streams *streams = state;

    streams->count++;
    EVT_ADD_ROW(streams->table, PROCESS_CELLS(stream->trace), NUMBER(stream->device),
                NUMBER(stream->id), TEXT(info ? info->name : NULL), TEXT(kind_of(info)),
                NUMBER_IF(stats->timed, stream->utilization), TIMED(stats, total),
                TIMED(stats, total_error), NUMBER(stats->count), NUMBER(stream->kernels),
                NUMBER(stream->start_ns), NUMBER(stream->end_ns), TIMED(stats, timing_error));
}

static void *begin(struct evt_report *report, G_GNUC_UNUSED const struct evt_query *query)
{
    struct streams *streams = g_new0(struct streams, 1);

    streams->table = evt_report_add_table(report, &kind);
    streams->usage = evt_stream_usage_new(add_stream, streams);
    return streams;
}

static void visit(const struct evt_visit *visit, void *state)
{
    evt_stream_usage_add(((struct streams *)state)->usage, visit);
}

static void end(void *state, struct evt_report *report, const struct evt_summary *summary)
{
    g_autofree struct streams *streams = state;

    evt_stream_usage_finish(streams->usage);
    if (streams->count)
        evt_report_say(report,
                       "%s. Utilization is of the time from its GPU's first operation to "
                       "the last.",
                       evt_counted((double)streams->count, "stream", "streams").text);
    else
        evt_view_lacks(report, summary, NO_GPU_WORK);
}

const struct evt_view evt_stream_view = {
    .name = "stream", .title = "Streams", .begin = begin, .visit = visit, .end = end};
