/* CUDA graphs: what they hold, what they hide, and how often they are built. */
#include "report/say.h"

enum {
    GRAPHS,
    CONTENTS,
    BUILDS,
    TABLE_COUNT
};

static const struct evt_column graph_columns[] = {
    PROCESS_COLUMNS,
    {"graph", "graph", EVT_INDEX, EVT_ALWAYS, NULL},
    {"launches", "launches", EVT_COUNT, EVT_ALWAYS, NULL},
    {"opened", "by node", EVT_COUNT, EVT_ALWAYS, NULL},
    {"total_ns", "total", EVT_TIME, EVT_ALWAYS, NULL},
    {"hidden_ns", "hidden", EVT_TIME, EVT_ALWAYS, NULL},
    {"kernels", "kernels", EVT_COUNT, EVT_ALWAYS, NULL},
    {"copies", "copies", EVT_COUNT, EVT_IF_NONZERO, NULL},
    {"memsets", "memsets", EVT_COUNT, EVT_IF_NONZERO, NULL},
    {"others", "others", EVT_COUNT, EVT_IF_NONZERO, NULL},
    {"reason", "timed whole, because", EVT_NAME, EVT_ALWAYS, NULL},
    TIMING_ERROR_COLUMN(NULL),
    {"more_graphs", "more like it", EVT_COUNT, EVT_IF_NONZERO, NULL},
    {"lower_bound", "may run more", EVT_TRUTH, EVT_IF_NONZERO, NULL},
    {0},
};

static const struct evt_column content_columns[] = {
    PROCESS_COLUMNS,
    {"graph", "graph", EVT_INDEX, EVT_ALWAYS, NULL},
    {"nodes", "nodes", EVT_COUNT, EVT_ALWAYS, NULL},
    {"name", "kernel", EVT_NAME, EVT_ALWAYS, NULL},
    {0},
};

static const struct evt_column build_columns[] = {
    {"action", "action", EVT_TEXT, EVT_ALWAYS, NULL},
    {"count", "count", EVT_COUNT, EVT_ALWAYS, NULL},
    {"failed", "failed", EVT_COUNT, EVT_ALWAYS, NULL},
    {"host_ns", "host time", EVT_TIME, EVT_ALWAYS, NULL},
    {"repeated", "all through the run", EVT_TRUTH, EVT_ALWAYS, NULL},
    {0},
};

static const struct evt_table_kind kinds[TABLE_COUNT] = {
    {"graphs", NULL, graph_columns, "total_ns", EVT_FOR_ALL, 0},
    {"contents", "what they hold", content_columns, NULL, EVT_FOR_ALL, 0},
    {"builds", "how they were built", build_columns, NULL, EVT_FOR_ALL, 0},
};

static const char *const actions[EVT_BUILD_COUNT] = {"capture", "instantiate", "update"};

static void *begin(struct evt_report *report, G_GNUC_UNUSED const struct evt_query *query)
{
    for (int i = 0; i < TABLE_COUNT; i++)
        evt_report_add_table(report, &kinds[i]);
    return NULL;
}

static void add_graph(struct evt_table *table, const struct evt_graph_use *use)
{
    const struct evt_graph_info *info = use->info;
    double hidden = evt_graph_hidden_ns(use);
    bool known = use->timed || !use->whole;

    EVT_ADD_ROW(table, PROCESS_CELLS(use->trace), NUMBER(use->id), NUMBER(use->whole + use->opened),
                NUMBER(use->opened), NUMBER_IF(known, hidden + use->nodes_ns),
                NUMBER_IF(known, hidden), NUMBER_IF(info, info->kernels),
                NUMBER_IF(info, info->copies), NUMBER_IF(info, info->memsets),
                NUMBER_IF(info, info->others), TEXT(info ? info->reason : NULL),
                NUMBER_IF(known, evt_graph_timing_error(use)), NUMBER(use->graphs - 1),
                NUMBER(evt_graph_may_run_more(info)));
}

static int compare_ids(const void *left, const void *right)
{
    const struct evt_graph_use *a = *(void *const *)left, *b = *(void *const *)right;

    if (a->trace_number != b->trace_number)
        return a->trace_number < b->trace_number ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static void add_contents(struct evt_table *table, const struct evt_summary *summary)
{
    g_autoptr(GPtrArray) uses = g_ptr_array_new();

    g_ptr_array_extend(uses, summary->graphs->uses, NULL, NULL);
    g_ptr_array_sort(uses, compare_ids);
    for (guint i = 0; i < uses->len; i++) {
        const struct evt_graph_use *use = uses->pdata[i];
        g_autoptr(GPtrArray) parts = evt_graph_parts(use->trace, use->id);

        for (guint j = 0; j < parts->len; j++) {
            const struct evt_graph_part *part = parts->pdata[j];
            g_autofree char *name = evt_graph_part_name(use->trace, part, summary->mangled);

            EVT_ADD_ROW(table, PROCESS_CELLS(use->trace), NUMBER(use->id), NUMBER(part->count),
                        TEXT(name));
        }
    }
}

static void end(G_GNUC_UNUSED void *state, struct evt_report *report,
                const struct evt_summary *summary)
{
    const struct evt_graphs *graphs = summary->graphs;
    struct evt_table **tables = (struct evt_table **)report->tables->pdata;

    for (guint i = 0; i < graphs->uses->len; i++)
        add_graph(tables[GRAPHS], graphs->uses->pdata[i]);
    add_contents(tables[CONTENTS], summary);
    for (int i = 0; i < EVT_BUILD_COUNT; i++) {
        const struct evt_builds *builds = &graphs->builds[i];

        if (builds->count)
            EVT_ADD_ROW(tables[BUILDS], TEXT(actions[i]), NUMBER(builds->count),
                        NUMBER(builds->failed), NUMBER(builds->host_ns), NUMBER(builds->repeated));
    }
    if (graphs->launches)
        evt_report_say(report, "%s of %s",
                       evt_counted((double)graphs->launches, "launch", "launches").text,
                       evt_counted((double)graphs->count, "graph", "graphs").text);
    else
        evt_view_lacks(report, summary,
                       "no CUDA graph was launched, or 'record --kinds' left graphs out");
    evt_say_graphs(report, summary);
}

const struct evt_view evt_graph_view = {
    .name = "graph", .title = "Graphs", .begin = begin, .end = end};
