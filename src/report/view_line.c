/* GPU, blocked and idle time, by line and by function of the user's code. */
#include "analysis/call_tree.h"
#include "report/line_table.h"

enum {
    FEW_ROWS = 5
};

#define NOTICEABLE 0.01 /* of all blocked or idle time */
#define NO_OWN_LINE "At no line of your own"

static const struct evt_column line_columns[] = {
    {"source", "line", EVT_PATH, EVT_ALWAYS, NULL},
    COST_COLUMNS,
    {"function", "function", EVT_NAME, EVT_IF_ROOM, NULL},
    TEXT_COLUMNS,
    {0},
};

static const struct evt_column function_columns[] = {
    {"function", "function", EVT_NAME, EVT_ALWAYS, NULL},
    COST_COLUMNS,
    {"inclusive_ns", "with callees", EVT_TIME, EVT_ALWAYS, NULL},
    {"inclusive_error_ns", NULL, EVT_TIME, EVT_ALWAYS, NULL},
    {"inclusive_sync_ns", NULL, EVT_TIME, EVT_ALWAYS, NULL},
    {"inclusive_idle_ns", NULL, EVT_TIME, EVT_ALWAYS, NULL},
    {"file", NULL, EVT_PATH, EVT_ALWAYS, NULL},
    {"source", "busiest line", EVT_PATH, EVT_ALWAYS, NULL},
    {0},
};

static const struct evt_column unattributed_columns[] = {
    {"source", "line", EVT_PATH, EVT_ALWAYS, NULL},
    COST_COLUMNS,
    {"function", "function", EVT_NAME, EVT_IF_ROOM, NULL},
    {0},
};

#define WAIT_COLUMNS(key, title, count_key)                                    \
    (const struct evt_column[])                                                \
    {                                                                          \
        {key, title, EVT_TIME, EVT_ALWAYS, NULL},                              \
            {count_key, count_key, EVT_COUNT, EVT_ALWAYS, NULL},               \
            {"source", "line", EVT_PATH, EVT_ALWAYS, NULL}, TEXT_COLUMNS, {0}, \
    }

/* A line that blocks the host or starves the GPU often has little GPU time, and so is too far down
 * the first table for people to see. */
enum table {
    MAIN,
    BLOCKED,
    IDLE,
    UNATTRIBUTED,
    TABLE_COUNT
};

static const struct evt_table_kind kinds[] = {
    [MAIN] = {"lines", NULL, line_columns, "total_ns", EVT_FOR_ALL, 0},
    [BLOCKED] = {"blocked", "where the host waited for the GPU",
                 WAIT_COLUMNS("sync_ns", "blocked", "syncs"), "sync_ns", EVT_FOR_PEOPLE, FEW_ROWS},
    [IDLE] = {"idle", "where the host was while the GPU was idle",
              WAIT_COLUMNS("idle_ns", "idle", "gaps"), "idle_ns", EVT_FOR_PEOPLE, FEW_ROWS},
    [UNATTRIBUTED] = {"unattributed", "at no line of your own, by the innermost frame",
                      unattributed_columns, "total_ns", EVT_FOR_ALL, FEW_ROWS},
};

static const struct evt_table_kind function_kind = {"functions", NULL,        function_columns,
                                                    "total_ns",  EVT_FOR_ALL, 0};

static void *begin_lines(struct evt_report *report, G_GNUC_UNUSED const struct evt_query *query)
{
    for (int i = 0; i < TABLE_COUNT; i++)
        evt_report_add_table(report, &kinds[i]);
    return NULL;
}

static void *begin_functions(struct evt_report *report, G_GNUC_UNUSED const struct evt_query *query)
{
    evt_report_add_table(report, &function_kind);
    return NULL;
}

static void add_line(struct evt_report *report, const struct evt_line_totals *totals,
                     const struct evt_frame_cost *line, struct evt_source_line text)
{
    struct evt_table **tables = (struct evt_table **)report->tables->pdata;
    const struct evt_cost *cost = &line->cost;
    const char *source = line->frame->source;

    EVT_ADD_ROW(tables[MAIN], TEXT(source), COST_CELLS(cost, totals), TEXT(line->frame->function),
                TEXT_CELLS(text));
    if (totals->knows_blocked_time && cost->sync_ns > NOTICEABLE * totals->all.sync_ns)
        EVT_ADD_ROW(tables[BLOCKED], NUMBER(cost->sync_ns), NUMBER(cost->syncs), TEXT(source),
                    TEXT_CELLS(text));
    if (cost->idle_ns > NOTICEABLE * totals->all.idle_ns)
        EVT_ADD_ROW(tables[IDLE], NUMBER(cost->idle_ns), NUMBER(cost->gaps), TEXT(source),
                    TEXT_CELLS(text));
}

static void add_unattributed(struct evt_table *table, const struct evt_summary *summary,
                             const struct evt_line_totals *totals)
{
    g_autoptr(GArray) places = evt_costs_at_no_line(summary->stacks);

    for (guint i = 0; i < places->len; i++) {
        const struct evt_frame_cost *place = &g_array_index(places, struct evt_frame_cost, i);

        EVT_ADD_ROW(table, TEXT(place->frame ? place->frame->source : "(no stack)"),
                    COST_CELLS(&place->cost, totals),
                    TEXT(place->frame ? place->frame->function : NULL));
    }
}

static void say_if_none_is_own(struct evt_report *report, const struct evt_table *table)
{
    if (!table->unwanted && !table->offered)
        evt_report_warn(report, "no stack has a line of your own; if your code is installed as a "
                                "package, name its files with --own REGEX");
}

static void end_lines(G_GNUC_UNUSED void *state, struct evt_report *report,
                      const struct evt_summary *summary)
{
    g_autoptr(GArray) lines = evt_costs_by_line(summary->stacks);
    struct evt_line_totals totals = evt_line_totals_of(summary);
    struct evt_quoter quoter = evt_quoter_new();
    struct evt_cost attributed = {0};

    for (guint i = 0; i < lines->len; i++) {
        const struct evt_frame_cost *line = &g_array_index(lines, struct evt_frame_cost, i);

        if (line->frame) {
            add_line(report, &totals, line, evt_quote(&quoter, line));
            evt_cost_add(&attributed, &line->cost);
        }
    }
    add_unattributed(report->tables->pdata[UNATTRIBUTED], summary, &totals);
    if (evt_say_line_totals(report, summary, &attributed, NO_OWN_LINE))
        say_if_none_is_own(report, report->tables->pdata[MAIN]);
    evt_quoter_finish(&quoter, report);
}

static void add_function(struct evt_table *table, const struct evt_line_totals *totals,
                         const struct evt_function_cost *function)
{
    const struct evt_frame *frame = function->busiest_line;
    const struct evt_cost *inclusive = &function->inclusive;

    EVT_ADD_ROW(table, TEXT(frame->function), COST_CELLS(&function->self, totals),
                NUMBER(evt_cost_gpu_ns(inclusive)),
                NUMBER_IF(evt_cost_is_known(inclusive), inclusive->total_error_ns),
                NUMBER_IF(totals->knows_blocked_time, inclusive->sync_ns),
                NUMBER_IF(totals->knows_idle_time, inclusive->idle_ns),
                TEXT(*frame->file ? frame->file : NULL), TEXT(frame->source));
}

static void end_functions(G_GNUC_UNUSED void *state, struct evt_report *report,
                          const struct evt_summary *summary)
{
    g_autoptr(GPtrArray) functions = evt_costs_by_function(summary->stacks);
    struct evt_line_totals totals = evt_line_totals_of(summary);
    struct evt_cost attributed = {0};

    for (guint i = 0; i < functions->len; i++) {
        const struct evt_function_cost *function = functions->pdata[i];

        add_function(report->tables->pdata[MAIN], &totals, function);
        evt_cost_add(&attributed, &function->self);
    }
    if (evt_say_line_totals(report, summary, &attributed, NO_OWN_LINE))
        say_if_none_is_own(report, report->tables->pdata[MAIN]);
}

const struct evt_view evt_line_view = {
    .name = "line", .title = "Lines", .begin = begin_lines, .end = end_lines};
const struct evt_view evt_function_view = {
    .name = "function", .title = "Functions", .begin = begin_functions, .end = end_functions};
