/* The host's time in driver calls, without evtrace's. */
#include "analysis/call_times.h"
#include "report/view.h"

static const struct evt_column columns[] = {
    NSYS_COLUMNS("Num Calls"),
    {"name", "call", EVT_NAME, EVT_ALWAYS, "Name"},
    ERROR_COLUMN("Total Error (ns)"),
    {"failed", "failed", EVT_COUNT, EVT_IF_NONZERO, "Failed"},
    {0},
};

static const struct evt_table_kind kind = {"calls", NULL, columns, "total_ns", EVT_FOR_ALL, 0};

static void *begin(struct evt_report *report, G_GNUC_UNUSED const struct evt_query *query)
{
    evt_report_add_table(report, &kind);
    return evt_call_times_new();
}

static void visit(const struct evt_visit *visit, void *times)
{
    if (visit->chosen)
        evt_call_times_add(times, visit->item);
}

static void end(void *state, struct evt_report *report, const struct evt_summary *summary)
{
    struct evt_call_times *times = state;

    evt_call_times_finish(times);
    for (guint i = 0; i < times->calls->len; i++) {
        const struct evt_call_time *call = times->calls->pdata[i];

        EVT_ADD_ROW(report->tables->pdata[0], NSYS_CELLS(&call->stats, times->total_ns),
                    TEXT(*call->name ? call->name : "(unnamed call)"),
                    TIMED(&call->stats, total_error), NUMBER(call->failed));
    }
    if (times->count > 0)
        evt_report_say(report, "%s, %s of host time ('record --api all' keeps every call)",
                       evt_counted(times->count, "driver call", "driver calls").text,
                       evt_duration(times->total_ns).text);
    else
        evt_view_lacks(report, summary,
                       "no driver call was recorded; 'record --api all' keeps every one");
    evt_call_times_free(times);
}

const struct evt_view evt_api_view = {
    .name = "api", .title = "Driver calls", .begin = begin, .visit = visit, .end = end};
