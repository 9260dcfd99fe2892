/* The longest times for which a GPU had nothing to do. */
#include "analysis/host_ranges.h"
#include "report/say.h"
#include "timeline/names.h"

enum {
    GAPS_SHOWN = 20
};

#define MUCH_UNTIMED 0.01 /* of the time */

static const struct evt_column columns[] = {
    PROCESS_COLUMNS,
    {"device", "GPU", EVT_INDEX, EVT_IF_VARIED, NULL},
    {"idle_ns", "idle", EVT_TIME, EVT_ALWAYS, NULL},
    {"start_ns", "from", EVT_INSTANT, EVT_IF_ROOM, NULL},
    {"end_ns", NULL, EVT_INSTANT, EVT_ALWAYS, NULL},
    {"step", "step", EVT_INDEX, EVT_IF_ROOM, NULL},
    {"cause", "cause", EVT_TEXT, EVT_ALWAYS, NULL},
    {"host_call", "host call", EVT_NAME, EVT_ALWAYS, NULL},
    {"host_range", "host range", EVT_NAME, EVT_ALWAYS, NULL},
    {"next", "next launch", EVT_NAME, EVT_ALWAYS, NULL},
    {"next_annotation", "launched in", EVT_NAME, EVT_IF_ROOM, NULL},
    {"tracer_ns", NULL, EVT_TIME, EVT_ALWAYS, NULL},
    {"source", "line", EVT_PATH, EVT_ALWAYS, NULL},
    {0},
};

static const struct evt_table_kind kind = {"gaps",    NULL,        columns,
                                           "idle_ns", EVT_FOR_ALL, GAPS_SHOWN};

struct gaps {
    struct evt_table *table;
    GString *annotation;
    struct evt_host_ranges *ranges;
    int64_t count;
};

static void *begin(struct evt_report *report, G_GNUC_UNUSED const struct evt_query *query)
{
    struct gaps *gaps = g_new0(struct gaps, 1);

    gaps->table = evt_report_add_table(report, &kind);
    gaps->annotation = g_string_new(NULL);
    gaps->ranges = evt_host_ranges_new();
    return gaps;
}

static void add_gap(struct gaps *gaps, const struct evt_visit *visit)
{
    const struct evt_item *item = visit->item;
    const struct evt_breakdown *time = &visit->device_time.gap;

    gaps->count++;
    evt_append_bare_ranges(g_string_truncate(gaps->annotation, 0), item->range);
    EVT_ADD_ROW(gaps->table, PROCESS_CELLS(item->trace), NUMBER(item->device),
                NUMBER(evt_idle(time)), NUMBER(visit->device_time.gap_start_ns),
                NUMBER(item->start_ns), NUMBER_IF(visit->step, visit->step),
                TEXT(evt_part_names[evt_largest_part(time, EVT_PARTS_IDLE)].key),
                TEXT(visit->device_time.host_call),
                TEXT(evt_host_ranges_during_gap(gaps->ranges, visit)), TEXT(item->name),
                TEXT(gaps->annotation->str), NUMBER(time->parts[EVT_PART_TRACER]),
                TEXT(visit->gap_line ? visit->gap_line->source : NULL));
}

static void visit(const struct evt_visit *visit, void *state)
{
    const struct evt_item *item = visit->item;
    struct gaps *gaps = state;

    evt_host_ranges_add(gaps->ranges, item);
    if (visit->chosen && !evt_kind_is_host(item->op.kind) && evt_idle(&visit->device_time.gap) > 0)
        add_gap(gaps, visit);
}

static void end(void *state, struct evt_report *report, const struct evt_summary *summary)
{
    g_autofree struct gaps *gaps = state;
    const struct evt_breakdown *time = &summary->whole.time;
    double untimed = time->parts[EVT_PART_UNTIMED] / evt_elapsed(time);

    evt_report_fact(report, "idle_ns", EVT_TIME, NUMBER(evt_idle(time)));
    if (gaps->count)
        evt_report_say(report, "%s, %s in all (%s of the time)",
                       evt_counted((double)gaps->count, "idle gap", "idle gaps").text,
                       evt_duration(evt_idle(time)).text,
                       evt_percent(evt_idle(time) / evt_elapsed(time)).text);
    else
        evt_view_lacks(report, summary,
                       "no idle time is known; it shows only between timed operations, so record "
                       "without --sample, --monitor and filters");
    if (gaps->count && untimed > MUCH_UNTIMED)
        evt_report_say(report, "Another %s was not timed, and may hold more gaps.",
                       evt_percent(untimed).text);
    evt_host_ranges_free(gaps->ranges);
    g_string_free(gaps->annotation, TRUE);
}

const struct evt_view evt_gap_view = {
    .name = "gap", .title = "Idle gaps", .begin = begin, .visit = visit, .end = end};
