/* Kernels by name, and by name and launch shape. */
#include "analysis/launch_shapes.h"
#include "report/say.h"

enum {
    KERNELS,
    SHAPES
};

#define SHAPE_COLUMNS                                                              \
    {"grid", "grid", EVT_TEXT, EVT_IF_ROOM, "Grid"},                               \
        {"block", "block", EVT_TEXT, EVT_IF_ROOM, "Block"},                        \
        {"registers", "regs", EVT_COUNT, EVT_IF_ROOM, "Reg/Trd"},                  \
        {"shared_bytes", "shared", EVT_BYTES, EVT_IF_ROOM, "Shared (B)"},          \
    {                                                                              \
        "occupancy_percent", "occupancy", EVT_PERCENT, EVT_ALWAYS, "Occupancy (%)" \
    }
#define SHAPE_CELLS(shape, words)                                                  \
    TEXT((words).grid.text), TEXT((words).block.text), NUMBER((shape)->registers), \
        NUMBER((shape)->shared_bytes), NUMBER((shape)->occupancy)

static const struct evt_column kernel_columns[] = {
    NSYS_COLUMNS("Instances"),
    {"name", "kernel", EVT_NAME, EVT_ALWAYS, "Name"},
    ERROR_COLUMN("Total Error (ns)"),
    {"shape_count", "shapes", EVT_COUNT, EVT_IF_VARIED, "Shapes"},
    SHAPE_COLUMNS,
    TIMING_ERROR_COLUMN("Timing Error (ns)"),
    {0},
};

static const struct evt_column shape_columns[] = {
    {"total_ns", "total", EVT_TIME, EVT_ALWAYS, "Total Time (ns)"},
    ERROR_COLUMN("Total Error (ns)"),
    {"count", "count", EVT_COUNT, EVT_ALWAYS, "Instances"},
    {"mean_ns", "mean", EVT_MEAN_TIME, EVT_ALWAYS, "Avg (ns)"},
    {"name", "kernel", EVT_NAME, EVT_ALWAYS, "Name"},
    SHAPE_COLUMNS,
    {"blocks_per_sm", "blocks/SM", EVT_RATIO, EVT_IF_ROOM, "Blocks/SM"},
    TIMING_ERROR_COLUMN("Timing Error (ns)"),
    {0},
};

static const struct evt_table_kind by_name = {"kernels",  NULL,        kernel_columns,
                                              "total_ns", EVT_FOR_ALL, 0};
static const struct evt_table_kind by_shape = {"shapes",   "by launch shape", shape_columns,
                                               "total_ns", EVT_FOR_ALL,       0};

static void *begin(struct evt_report *report, G_GNUC_UNUSED const struct evt_query *query)
{
    evt_report_add_table(report, &by_name);
    evt_report_add_table(report, &by_shape);
    return evt_launch_shapes_new();
}

static void visit(const struct evt_visit *visit, void *shapes)
{
    if (visit->chosen)
        evt_launch_shapes_add(shapes, visit->item);
}

struct shape_text {
    struct evt_words grid;
    struct evt_words block;
};

static struct evt_words dimensions(const uint32_t size[3])
{
    struct evt_words words = {""};

    if (size[0])
        g_snprintf(words.text, sizeof words.text, "%u,%u,%u", size[0], size[1], size[2]);
    return words;
}

static struct shape_text text_of(const struct evt_launch_shape *shape)
{
    return (struct shape_text){dimensions(shape->key.grid), dimensions(shape->key.block)};
}

static void add_shapes(struct evt_table *table, const struct evt_launch_shapes *shapes)
{
    for (guint i = 0; i < shapes->list->len; i++) {
        const struct evt_launch_shape *shape = shapes->list->pdata[i];
        const struct evt_stats *stats = &shape->stats;
        struct shape_text text = text_of(shape);

        EVT_ADD_ROW(table, TIMED(stats, total), TIMED(stats, total_error), NUMBER(stats->count),
                    TIMED(stats, mean), TEXT(shape->key.name), SHAPE_CELLS(shape, text),
                    NUMBER(shape->blocks_per_multiprocessor), TIMED(stats, timing_error));
    }
}

static void add_kernels(struct evt_table *table, const struct evt_launch_shapes *shapes,
                        const GPtrArray *groups, double total_ns)
{
    static const struct evt_launch_shape unknown = {
        .registers = NAN, .shared_bytes = NAN, .occupancy = NAN};

    for (guint i = 0; i < groups->len; i++) {
        const struct evt_group *group = groups->pdata[i];
        const struct evt_kernel_shapes *kernel = g_hash_table_lookup(shapes->by_name, group->name);
        const struct evt_launch_shape *shape = kernel ? kernel->heaviest : &unknown;
        struct shape_text text = kernel ? text_of(shape) : (struct shape_text){0};

        if (group->kind == EVT_KIND_KERNEL)
            EVT_ADD_ROW(table, NSYS_CELLS(&group->stats, total_ns), TEXT(group->name),
                        TIMED(&group->stats, total_error), NUMBER_IF(kernel, kernel->count),
                        SHAPE_CELLS(shape, text), TIMED(&group->stats, timing_error));
    }
}

static void end(void *state, struct evt_report *report, const struct evt_summary *summary)
{
    struct evt_launch_shapes *shapes = state;
    double count = (double)summary->tally.kinds[EVT_KIND_KERNEL];
    struct evt_total total = evt_summary_total_of(summary, EVT_KIND_KERNEL);

    evt_launch_shapes_finish(shapes);
    add_shapes(report->tables->pdata[SHAPES], shapes);
    add_kernels(report->tables->pdata[KERNELS], shapes, summary->groups, total.ns);
    if (count > 0)
        evt_say_gpu_time(report, evt_counted(count, "kernel", "kernels").text, total);
    else
        evt_view_lacks(report, summary,
                       "no kernel was recorded; 'record --graph-nodes all' times those in graphs");
    if (shapes->unlisted)
        evt_report_warn(report, "only the first %d launch shapes are listed; %s another",
                        EVT_MOST_LAUNCH_SHAPES,
                        evt_counted((double)shapes->unlisted, "launch has", "launches have").text);
    evt_launch_shapes_free(shapes);
}

const struct evt_view evt_kernel_view = {
    .name = "kernel", .title = "Kernels", .begin = begin, .visit = visit, .end = end};
