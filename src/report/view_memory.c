/* Memory: its use over time, the peak, who holds it, what grows, and what was never freed. */
#include <inttypes.h>

#include "analysis/memory_usage.h"
#include "report/figures.h"
#include "report/say.h"
#include "report/view.h"
#include "timeline/stacks.h"
#include "util/lookup.h"
#include "wording/pool_name.h"

enum {
    MOST_DRAWN = 16,
    SPARKLINE = 60,
};

enum {
    POOLS,
    ANNOTATIONS,
    PEAK,
    LEAKS,
    GRAPHS,
    ALLOCATIONS,
    CURVE,
    GROWTH,
    LINES,
    TABLE_COUNT
};

#define POOL_COLUMNS(need)                                     \
    PROCESS_COLUMNS, {"device", "GPU", EVT_INDEX, need, NULL}, \
    {                                                          \
        "use", "use", EVT_TEXT, need, NULL                     \
    }
#define POOL_CELLS(pool)                                                          \
    PROCESS_CELLS((pool)->trace), NUMBER_IF((pool)->device >= 0, (pool)->device), \
        TEXT(evt_use_name((pool)->use))

#define OWNER_COLUMNS                                                       \
    {"allocations", "allocations", EVT_COUNT, EVT_ALWAYS, NULL},            \
        {"bytes", "allocated", EVT_BYTES, EVT_ALWAYS, NULL},                \
        {"at_peak_bytes", "at the peak", EVT_BYTES, EVT_ALWAYS, NULL},      \
        {"never_freed_bytes", "never freed", EVT_BYTES, EVT_IF_ROOM, NULL}, \
    {                                                                       \
        "mean_lifetime_ns", "lifetime", EVT_MEAN_TIME, EVT_IF_ROOM, NULL    \
    }
#define OWNER_CELLS(owner)                                                  \
    NUMBER((owner)->made.allocations), NUMBER((owner)->made.bytes),         \
        NUMBER((owner)->at_peak_bytes), NUMBER((owner)->never_freed.bytes), \
        NUMBER((owner)->lifetimes_ns / (owner)->freed)

#define SOURCE_COLUMN                                \
    {                                                \
        "source", "line", EVT_PATH, EVT_ALWAYS, NULL \
    }

static const struct evt_column pool_columns[] = {
    POOL_COLUMNS(EVT_ALWAYS),
    {"baseline_bytes", "baseline", EVT_BYTES, EVT_IF_NONZERO, NULL},
    {"peak_bytes", "peak", EVT_BYTES, EVT_ALWAYS, NULL},
    {"peak_ns", "at", EVT_INSTANT, EVT_IF_ROOM, NULL},
    {"capacity_bytes", "capacity", EVT_BYTES, EVT_IF_ROOM, NULL},
    {"peak_share", "of capacity", EVT_SHARE, EVT_ALWAYS, NULL},
    {"allocations", "allocations", EVT_COUNT, EVT_ALWAYS, NULL},
    {"never_freed_bytes", "never freed", EVT_BYTES, EVT_ALWAYS, NULL},
    {"bytes_per_step", "growth/step", EVT_BYTES, EVT_IF_NONZERO, NULL},
    {0},
};

static const struct evt_column growth_columns[] = {
    POOL_COLUMNS(EVT_IF_VARIED),
    {"bytes_per_step", "growth/step", EVT_BYTES, EVT_ALWAYS, NULL},
    {"grown_bytes", "grown", EVT_BYTES, EVT_ALWAYS, NULL},
    {"annotation", "annotation", EVT_NAME, EVT_ALWAYS, NULL},
    SOURCE_COLUMN,
    {0},
};

static const struct evt_column annotation_columns[] = {
    POOL_COLUMNS(EVT_IF_VARIED),
    {"annotation", "annotation", EVT_NAME, EVT_ALWAYS, NULL},
    {"role", "role", EVT_TEXT, EVT_ALWAYS, NULL},
    OWNER_COLUMNS,
    {0},
};

static const struct evt_column line_columns[] = {
    POOL_COLUMNS(EVT_IF_VARIED),
    SOURCE_COLUMN,
    OWNER_COLUMNS,
    {0},
};

static const struct evt_column allocation_columns[] = {
    POOL_COLUMNS(EVT_IF_VARIED),
    {"bytes", "size", EVT_BYTES, EVT_ALWAYS, NULL},
    {"start_ns", "allocated", EVT_INSTANT, EVT_IF_ROOM, NULL},
    {"lifetime_ns", "lifetime", EVT_TIME, EVT_ALWAYS, NULL},
    {"baseline", "baseline", EVT_TRUTH, EVT_IF_NONZERO, NULL},
    {"memory", "memory", EVT_TEXT, EVT_IF_VARIED, NULL},
    {"graph", "graph", EVT_INDEX, EVT_IF_ROOM, NULL},
    {"role", "role", EVT_TEXT, EVT_ALWAYS, NULL},
    {"address", "address", EVT_TEXT, EVT_IF_ROOM, NULL},
    {"annotation", "annotation", EVT_NAME, EVT_ALWAYS, NULL},
    SOURCE_COLUMN,
    {0},
};

static const struct evt_column leak_columns[] = {
    POOL_COLUMNS(EVT_IF_VARIED),
    {"bytes", "size", EVT_BYTES, EVT_ALWAYS, NULL},
    {"allocations", "allocations", EVT_COUNT, EVT_ALWAYS, NULL},
    {"first_ns", "first", EVT_INSTANT, EVT_IF_ROOM, NULL},
    {"last_ns", "last", EVT_INSTANT, EVT_IF_ROOM, NULL},
    {"role", "role", EVT_TEXT, EVT_ALWAYS, NULL},
    {"annotation", "annotation", EVT_NAME, EVT_ALWAYS, NULL},
    {"growing", "growing", EVT_TRUTH, EVT_ALWAYS, NULL},
    SOURCE_COLUMN,
    {0},
};

static const struct evt_column graph_columns[] = {
    PROCESS_COLUMNS,
    {"device", "GPU", EVT_INDEX, EVT_IF_VARIED, NULL},
    {"graph", "graph", EVT_INDEX, EVT_ALWAYS, NULL},
    {"static_bytes", "static", EVT_BYTES, EVT_ALWAYS, NULL},
    {"tensors", "tensors", EVT_COUNT, EVT_ALWAYS, NULL},
    {"peak_bytes", "their peak", EVT_BYTES, EVT_ALWAYS, NULL},
    {0},
};

static const struct evt_column curve_columns[] = {
    POOL_COLUMNS(EVT_IF_VARIED),
    {"time_ns", "time", EVT_INSTANT, EVT_ALWAYS, NULL},
    {"peak_bytes", "peak", EVT_BYTES, EVT_ALWAYS, NULL},
    {"bytes", "then", EVT_BYTES, EVT_ALWAYS, NULL},
    {0},
};

static const struct evt_table_kind kinds[TABLE_COUNT] = {
    {"pools", NULL, pool_columns, NULL, EVT_FOR_ALL, 0},
    {"annotations", "by annotation", annotation_columns, "at_peak_bytes", EVT_FOR_ALL, 0},
    {"peak", "live at the peak", allocation_columns, "bytes", EVT_FOR_ALL, 0},
    {"leaks", "never freed; likely a leak only where it is growing", leak_columns, "bytes",
     EVT_FOR_ALL, 0},
    {"graphs", "the runtime's graphs", graph_columns, NULL, EVT_FOR_ALL, 0},
    {"allocations", NULL, allocation_columns, "start_ns", EVT_FOR_PROGRAMS, 0},
    {"curve", NULL, curve_columns, NULL, EVT_FOR_PLOTS, 0},
    {"growth", "growing from step to step", growth_columns, "bytes_per_step", EVT_FOR_ALL, 0},
    {"lines", "by line", line_columns, "at_peak_bytes", EVT_FOR_ALL, 0},
};

struct memory_view {
    struct evt_report *report;
    struct evt_memory_usage *memory;
};

static void add_allocation(const struct evt_memory_usage *memory, struct evt_table *table,
                           const struct evt_allocation *allocation)
{
    char address[24];

    if (table->unwanted)
        return;
    g_snprintf(address, sizeof address, "0x%" PRIx64, allocation->address);
    EVT_ADD_ROW(table, POOL_CELLS(allocation->pool), NUMBER(allocation->bytes),
                NUMBER(allocation->allocated_ns),
                NUMBER_IF(evt_allocation_was_freed(allocation),
                          allocation->freed_ns - allocation->allocated_ns),
                NUMBER(!allocation->in_window), TEXT(evt_memory_name(allocation->memory)),
                NUMBER_IF(evt_allocation_role(allocation), allocation->graph),
                TEXT(evt_allocation_role(allocation)), TEXT(address),
                TEXT(evt_memory_usage_annotation(memory, allocation)), TEXT(allocation->source));
}

static void add_ended(const struct evt_allocation *allocation, void *state)
{
    const struct memory_view *view = state;

    add_allocation(view->memory, view->report->tables->pdata[ALLOCATIONS], allocation);
}

static void add_at_peak(const struct evt_allocation *allocation, void *state)
{
    const struct memory_view *view = state;

    add_allocation(view->memory, view->report->tables->pdata[PEAK], allocation);
}

static void *begin(struct evt_report *report, const struct evt_query *query)
{
    struct memory_view *view = g_new(struct memory_view, 1);

    for (int i = 0; i < TABLE_COUNT; i++)
        evt_report_add_table(report, &kinds[i]);
    view->report = report;
    view->memory =
        evt_memory_usage_new(query, (struct evt_allocation_visitors){add_ended, add_at_peak, view});
    return view;
}

static void visit(const struct evt_visit *visit, void *state)
{
    evt_memory_usage_add(((struct memory_view *)state)->memory, visit);
}

static void add_owners(struct evt_report *report, const struct evt_memory_usage *memory)
{
    g_autoptr(GPtrArray) annotations = evt_memory_owners_by(memory, EVT_OWNER_ANNOTATION);
    g_autoptr(GPtrArray) lines = evt_memory_owners_by(memory, EVT_OWNER_LINE);

    for (guint i = 0; i < annotations->len; i++) {
        const struct evt_memory_owner *owner = annotations->pdata[i];

        EVT_ADD_ROW(report->tables->pdata[ANNOTATIONS], POOL_CELLS(owner->pool),
                    TEXT(owner->annotation), TEXT(owner->role), OWNER_CELLS(owner));
    }
    for (guint i = 0; i < lines->len; i++) {
        const struct evt_memory_owner *owner = lines->pdata[i];

        if (evt_trace_has_stacks(owner->pool->trace))
            EVT_ADD_ROW(report->tables->pdata[LINES], POOL_CELLS(owner->pool), TEXT(owner->source),
                        OWNER_CELLS(owner));
    }
}

static void add_leaks(struct evt_report *report, const struct evt_memory_usage *memory)
{
    for (guint i = 0; i < memory->owners->len; i++) {
        const struct evt_memory_owner *owner = memory->owners->pdata[i];

        if (owner->never_freed.allocations > 0 && !owner->is_cache)
            EVT_ADD_ROW(report->tables->pdata[LEAKS], POOL_CELLS(owner->pool),
                        NUMBER(owner->never_freed.bytes), NUMBER(owner->never_freed.allocations),
                        NUMBER(owner->first_leak_ns), NUMBER(owner->last_leak_ns),
                        TEXT(owner->role), TEXT(owner->annotation),
                        NUMBER(evt_is_growing(memory->growth, owner->pool, owner->annotation,
                                              owner->source, owner->last_leak_ns)),
                        TEXT(owner->source));
    }
}

static void add_growth(struct evt_report *report, const struct evt_memory_usage *memory)
{
    g_autoptr(GPtrArray) growing = evt_memory_growing_owners(memory);

    for (guint i = 0; i < growing->len; i++) {
        const struct evt_growth *growth = growing->pdata[i];

        EVT_ADD_ROW(report->tables->pdata[GROWTH], POOL_CELLS(growth->pool),
                    NUMBER(growth->bytes_per_step), NUMBER(growth->grown_bytes),
                    TEXT(growth->annotation), TEXT(growth->source));
    }
}

static char *title_of(const struct evt_pool *pool, const struct evt_summary *summary)
{
    g_autofree char *name = evt_pool_name(pool, summary->recording);
    GString *text = g_string_new(name);

    g_string_append_printf(text, ": peak %s", evt_size(pool->peak_bytes).text);
    if (!isnan(evt_pool_capacity(pool)))
        g_string_append_printf(text, " of %s", evt_size(evt_pool_capacity(pool)).text);
    return g_string_free(text, FALSE);
}

static void say_curve(struct evt_report *report, const struct evt_memory_usage *memory,
                      const char *title, const struct evt_curve *curve, double peak)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    g_autoptr(GString) line = g_string_new(NULL);
    double values[SPARKLINE];

    evt_curve_sample(curve, memory->from_ns, memory->to_ns, values, SPARKLINE);
    for (int i = 0; i < SPARKLINE; i++)
        g_string_append(line, bars[(int)CLAMP(ceil(8 * values[i] / MAX(peak, 1)), 0, 8)]);
    evt_report_say(report, "%s", title);
    evt_report_say(report, "  |%s| over %s", line->str,
                   evt_duration((double)(memory->to_ns - memory->from_ns)).text);
}

static void add_pool(struct evt_report *report, const struct evt_memory_usage *memory,
                     const struct evt_pool *pool, const char *title)
{
    const struct evt_pool_usage *known = EVT_LOOKUP(memory->pools, pool, struct evt_pool_usage);
    const struct evt_curve *curve = &known->curve;
    const struct evt_growth *growth = evt_growth_of_pool(memory->growth, pool);

    EVT_ADD_ROW(report->tables->pdata[POOLS], POOL_CELLS(pool), NUMBER(pool->baseline_bytes),
                NUMBER(pool->peak_bytes), NUMBER(pool->peak_ns), NUMBER(evt_pool_capacity(pool)),
                NUMBER(pool->peak_bytes / evt_pool_capacity(pool)), NUMBER(known->allocations),
                NUMBER(known->never_freed_bytes), NUMBER_IF(growth, growth->bytes_per_step));
    for (const struct evt_point *point = curve->points; point < curve->points + curve->count;
         point++)
        EVT_ADD_ROW(report->tables->pdata[CURVE], POOL_CELLS(pool), NUMBER(point->time_ns),
                    NUMBER(point->peak), NUMBER(point->last));
    if (!title || memory->from_ns > memory->to_ns)
        return;
    if (report->layout.draws)
        evt_draw_curve(report->figures, title, curve, memory->from_ns, memory->to_ns,
                       evt_pool_capacity(pool));
    else if (report->layout.for_people)
        say_curve(report, memory, title, curve, pool->peak_bytes);
}

static void end(void *state, struct evt_report *report, const struct evt_summary *summary)
{
    g_autofree struct memory_view *view = state;
    struct evt_memory_usage *memory = view->memory;
    const GPtrArray *pools = evt_ledger_pools(memory->ledger);
    guint shown = 0;

    evt_memory_usage_finish(memory, summary->recording);
    for (guint i = 0; i < pools->len; i++) {
        g_autofree char *title = shown < MOST_DRAWN ? title_of(pools->pdata[i], summary) : NULL;

        if (evt_memory_usage_has_pool(memory, pools->pdata[i])) {
            add_pool(report, memory, pools->pdata[i], title);
            shown++;
        }
    }
    add_owners(report, memory);
    add_leaks(report, memory);
    add_growth(report, memory);
    evt_say_growth(report, memory, summary->recording);
    for (guint i = 0; i < memory->graphs->len; i++) {
        const struct evt_graph_memory *graph = memory->graphs->pdata[i];

        if (evt_memory_usage_covers(memory, graph->trace, graph->device))
            EVT_ADD_ROW(report->tables->pdata[GRAPHS], PROCESS_CELLS(graph->trace),
                        NUMBER(graph->device), NUMBER(graph->id), NUMBER(graph->static_bytes),
                        NUMBER(graph->tensors), NUMBER(graph->peak_bytes));
    }
    if (!shown && !summary->tally.kinds[EVT_KIND_GRAPH_MEMORY])
        evt_view_lacks(report, summary, "no allocation was recorded; 'record --memory' keeps them");
    evt_memory_usage_free(memory);
}

const struct evt_view evt_memory_view = {.name = "memory",
                                         .title = "Memory",
                                         .begin = begin,
                                         .visit = visit,
                                         .end = end,
                                         .needs_steps = true,
                                         .needs_windows = true};
