/* Copies and memsets, under the names that nsys gives them. */
#include "analysis/copy_totals.h"
#include "report/say.h"

#define MEGABYTE 1e6

static const struct evt_column time_columns[] = {
    NSYS_COLUMNS("Count"),
    {"name", "operation", EVT_NAME, EVT_ALWAYS, "Operation"},
    ERROR_COLUMN("Total Error (ns)"),
    {"bytes", "bytes", EVT_BYTES, EVT_ALWAYS, "Bytes"},
    {"gb_per_s", "GB/s", EVT_RATIO, EVT_ALWAYS, "Throughput (GB/s)"},
    {"pageable_bytes", "pageable", EVT_BYTES, EVT_IF_NONZERO, "Pageable Bytes"},
    TIMING_ERROR_COLUMN("Timing Error (ns)"),
    {0},
};

static const struct evt_column size_columns[] = {
    {"total_mb", "total", EVT_MEGABYTES, EVT_ALWAYS, "Total (MB)"},
    {"count", "count", EVT_COUNT, EVT_ALWAYS, "Count"},
    {"mean_mb", "mean", EVT_MEGABYTES, EVT_ALWAYS, "Avg (MB)"},
    {"median_mb", "median", EVT_MEGABYTES, EVT_IF_ROOM, "Med (MB)"},
    {"min_mb", "min", EVT_MEGABYTES, EVT_IF_ROOM, "Min (MB)"},
    {"max_mb", "max", EVT_MEGABYTES, EVT_IF_ROOM, "Max (MB)"},
    {"stddev_mb", "stddev", EVT_MEGABYTES, EVT_IF_ROOM, "StdDev (MB)"},
    {"name", "operation", EVT_NAME, EVT_ALWAYS, "Operation"},
    {0},
};

static const struct evt_table_kind by_time = {"times",    NULL,        time_columns,
                                              "total_ns", EVT_FOR_ALL, 0};
static const struct evt_table_kind by_size = {"sizes",    "by size",   size_columns,
                                              "total_mb", EVT_FOR_ALL, 0};

enum {
    TIMES,
    SIZES
};

static const char *const route_names[EVT_ROUTE_COUNT] = {
    [EVT_ROUTE_MEMSET] = "[CUDA memset]",
    [EVT_ROUTE_HOST_TO_DEVICE] = "[CUDA memcpy Host-to-Device]",
    [EVT_ROUTE_DEVICE_TO_HOST] = "[CUDA memcpy Device-to-Host]",
    [EVT_ROUTE_DEVICE_TO_DEVICE] = "[CUDA memcpy Device-to-Device]",
    [EVT_ROUTE_PEER_TO_PEER] = "[CUDA memcpy Peer-to-Peer]",
    [EVT_ROUTE_HOST_TO_HOST] = "[CUDA memcpy Host-to-Host]",
    [EVT_ROUTE_HOST_TO_ARRAY] = "[CUDA memcpy Host-to-Array]",
    [EVT_ROUTE_ARRAY_TO_HOST] = "[CUDA memcpy Array-to-Host]",
    [EVT_ROUTE_ARRAY_TO_ARRAY] = "[CUDA memcpy Array-to-Array]",
    [EVT_ROUTE_ARRAY_TO_DEVICE] = "[CUDA memcpy Array-to-Device]",
    [EVT_ROUTE_DEVICE_TO_ARRAY] = "[CUDA memcpy Device-to-Array]",
    [EVT_ROUTE_UNKNOWN] = "[CUDA memcpy Unknown]",
};

static void *begin(struct evt_report *report, G_GNUC_UNUSED const struct evt_query *query)
{
    evt_report_add_table(report, &by_time);
    evt_report_add_table(report, &by_size);
    return g_new0(struct evt_copy_totals, 1);
}

static void visit(const struct evt_visit *visit, void *totals)
{
    if (visit->chosen)
        evt_copy_totals_add(totals, visit->item);
}

static void add_route(struct evt_report *report, const struct evt_copy_totals *totals, int index)
{
    const struct evt_route_totals *route = &totals->routes[index];
    const struct evt_stats *sizes = &route->sizes;

    EVT_ADD_ROW(report->tables->pdata[TIMES], NSYS_CELLS(&route->times, totals->total_ns),
                TEXT(route_names[index]), TIMED(&route->times, total_error), NUMBER(sizes->total),
                NUMBER(route->timed_bytes / route->timed_ns), NUMBER(route->pageable_bytes),
                TIMED(&route->times, timing_error));
    EVT_ADD_ROW(report->tables->pdata[SIZES], NUMBER(sizes->total / MEGABYTE), NUMBER(sizes->count),
                NUMBER(sizes->mean / MEGABYTE), NUMBER(sizes->median / MEGABYTE),
                NUMBER(sizes->min / MEGABYTE), NUMBER(sizes->max / MEGABYTE),
                NUMBER(sizes->deviation / MEGABYTE), TEXT(route_names[index]));
}

static void end(void *state, struct evt_report *report, const struct evt_summary *summary)
{
    g_autofree struct evt_copy_totals *totals = state;

    evt_copy_totals_finish(totals);
    for (int i = 0; i < EVT_ROUTE_COUNT; i++)
        if (totals->routes[i].sizes.count)
            add_route(report, totals, i);

    g_autofree char *counted = g_strdup_printf(
        "%s, %s", evt_counted(totals->count, "copy or memset", "copies and memsets").text,
        evt_size(totals->bytes).text);

    if (totals->count > 0)
        evt_say_gpu_time(report, counted,
                         (struct evt_total){totals->total_ns, totals->timing_error_ns});
    else
        evt_view_lacks(report, summary,
                       "no copy or memset was recorded; 'record --graph-nodes all' times those in "
                       "graphs, and --kinds must not leave them out");
}

const struct evt_view evt_copy_view = {
    .name = "copy", .title = "Copies", .begin = begin, .visit = visit, .end = end};
