/* Kernels by name, and by name and launch shape. */
#include "analysis/occupancy.h"
#include "report/view.h"

enum {
    MOST_SHAPES = 1 << 16
};

#define SHAPE_COLUMNS                                                              \
    {"grid", "grid", EVT_TEXT, EVT_IF_ROOM, "Grid"},                               \
        {"block", "block", EVT_TEXT, EVT_IF_ROOM, "Block"},                        \
        {"registers", "regs", EVT_COUNT, EVT_IF_ROOM, "Reg/Trd"},                  \
        {"shared_bytes", "shared", EVT_BYTES, EVT_IF_ROOM, "Shared (B)"},          \
    {                                                                              \
        "occupancy_percent", "occupancy", EVT_PERCENT, EVT_ALWAYS, "Occupancy (%)" \
    }
#define SHAPE_CELLS(shape)                                                           \
    TEXT((shape)->grid.text), TEXT((shape)->block.text), NUMBER((shape)->registers), \
        NUMBER((shape)->shared_bytes), NUMBER((shape)->occupancy)

static const struct evt_column kernel_columns[] = {
    NSYS_COLUMNS("Instances"),
    {"name", "kernel", EVT_NAME, EVT_ALWAYS, "Name"},
    ERROR_COLUMN("Total Error (ns)"),
    {"shape_count", "shapes", EVT_COUNT, EVT_IF_VARIED, "Shapes"},
    SHAPE_COLUMNS,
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
    {0},
};

static const struct evt_table_kind by_name = {"kernels",  NULL,        kernel_columns,
                                              "total_ns", EVT_FOR_ALL, 0};
static const struct evt_table_kind by_shape = {"shapes",   "by launch shape", shape_columns,
                                               "total_ns", EVT_FOR_ALL,       0};

struct key {
    const char *name;  /* interned */
    uint32_t sizes[8]; /* the grid, the block, and the dynamic shared memory */
};

struct shape {
    struct key key;
    struct evt_stats stats;
    struct evt_words grid;
    struct evt_words block;
    double registers;
    double shared_bytes;
    double occupancy;
    double blocks_per_multiprocessor;
};

/* The shapes of one name. */
struct kernel {
    const struct shape *heaviest;
    int64_t shapes;
};

struct kernels {
    struct evt_table *by_name;
    struct evt_table *by_shape;
    GPtrArray *shapes;
    GHashTable *by_key;
    GStringChunk *names;
    GHashTable *interned; /* by the address of an item's name, within `trace` */
    const struct evt_trace *trace;
    int64_t unlisted;
};

static guint hash_key(const void *pointer)
{
    const struct key *key = pointer;
    guint hash = g_direct_hash(key->name);

    for (size_t i = 0; i < G_N_ELEMENTS(key->sizes); i++)
        hash = hash * 31 + key->sizes[i];
    return hash;
}

static gboolean equal_keys(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct key)) == 0;
}

static void *begin(struct evt_report *report, G_GNUC_UNUSED const struct evt_query *query)
{
    struct kernels *kernels = g_new0(struct kernels, 1);

    kernels->by_name = evt_report_add_table(report, &by_name);
    kernels->by_shape = evt_report_add_table(report, &by_shape);
    kernels->shapes = g_ptr_array_new_with_free_func(g_free);
    kernels->by_key = g_hash_table_new(hash_key, equal_keys);
    kernels->names = g_string_chunk_new(4096);
    kernels->interned = g_hash_table_new(NULL, NULL);
    return kernels;
}

static const char *intern(struct kernels *kernels, const struct evt_item *item)
{
    if (kernels->trace != item->trace)
        g_hash_table_remove_all(kernels->interned);
    kernels->trace = item->trace;

    char *name = g_hash_table_lookup(kernels->interned, item->name);

    if (!name) {
        name = g_string_chunk_insert_const(kernels->names, item->name);
        g_hash_table_insert(kernels->interned, (void *)item->name, name);
    }
    return name;
}

static struct evt_words dimensions(const uint32_t size[3])
{
    struct evt_words words;

    g_snprintf(words.text, sizeof words.text, "%u,%u,%u", size[0], size[1], size[2]);
    return words;
}

static struct shape *new_shape(const struct key *key, const struct evt_item *item)
{
    const struct evt_kernel_info *kernel = item->kernel;
    struct evt_occupancy occupancy = evt_occupancy(
        evt_trace_find(item->trace, EVT_RECORD_DEVICE, item->device), kernel, &item->op);
    bool known = occupancy.blocks_per_multiprocessor > 0;
    struct shape *shape = g_new(struct shape, 1);

    *shape = (struct shape){
        .key = *key,
        .stats = {.totals_only = true},
        .grid = dimensions(item->op.grid),
        .block = dimensions(item->op.block),
        .registers = kernel ? (double)kernel->registers : NAN,
        .shared_bytes = kernel ? (double)kernel->static_shared + item->op.dynamic_shared : NAN,
        .occupancy = known ? 100 * occupancy.theoretical : NAN,
        .blocks_per_multiprocessor = known ? occupancy.blocks_per_multiprocessor : NAN,
    };
    return shape;
}

static void visit(const struct evt_visit *visit, void *state)
{
    const struct evt_op *op = &visit->item->op;
    struct kernels *kernels = state;

    if (!visit->chosen || op->kind != EVT_KIND_KERNEL)
        return;

    struct key key = {intern(kernels, visit->item),
                      {op->grid[0], op->grid[1], op->grid[2], op->block[0], op->block[1],
                       op->block[2], op->dynamic_shared}};
    struct shape *shape = g_hash_table_lookup(kernels->by_key, &key);

    if (!shape && kernels->shapes->len == MOST_SHAPES) {
        kernels->unlisted++;
        return;
    }
    if (!shape) {
        shape = new_shape(&key, visit->item);
        g_ptr_array_add(kernels->shapes, shape);
        g_hash_table_add(kernels->by_key, shape);
    }
    evt_stats_add(&shape->stats, op, visit->item->duration_ns);
}

/* Returns a struct kernel for each name. */
static GHashTable *add_shapes(const struct kernels *kernels)
{
    GHashTable *found = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);

    for (guint i = 0; i < kernels->shapes->len; i++) {
        struct shape *shape = kernels->shapes->pdata[i];
        struct evt_stats *stats = &shape->stats;
        struct kernel *kernel = g_hash_table_lookup(found, shape->key.name);

        evt_stats_finish(stats);
        if (!kernel) {
            kernel = g_new0(struct kernel, 1);
            g_hash_table_insert(found, (void *)shape->key.name, kernel);
        }
        if (!kernel->shapes++ || stats->total > kernel->heaviest->stats.total)
            kernel->heaviest = shape;
        EVT_ADD_ROW(kernels->by_shape, TIMED(stats, total), TIMED(stats, total_error),
                    NUMBER(stats->count), TIMED(stats, mean), TEXT(shape->key.name),
                    SHAPE_CELLS(shape), NUMBER(shape->blocks_per_multiprocessor));
    }
    return found;
}

/* Returns their time. */
static double add_kernels(const struct kernels *kernels, const GPtrArray *groups)
{
    static const struct shape unknown = {.registers = NAN, .shared_bytes = NAN, .occupancy = NAN};
    g_autoptr(GHashTable) found = add_shapes(kernels);
    double sum = 0;

    for (guint i = 0; i < groups->len; i++) {
        const struct evt_group *group = groups->pdata[i];

        sum += group->kind == EVT_KIND_KERNEL ? group->stats.total : 0;
    }
    for (guint i = 0; i < groups->len; i++) {
        const struct evt_group *group = groups->pdata[i];
        const struct kernel *kernel = g_hash_table_lookup(found, group->name);
        const struct shape *shape = kernel ? kernel->heaviest : &unknown;

        if (group->kind == EVT_KIND_KERNEL)
            EVT_ADD_ROW(kernels->by_name, NSYS_CELLS(&group->stats, sum), TEXT(group->name),
                        TIMED(&group->stats, total_error), NUMBER_IF(kernel, kernel->shapes),
                        SHAPE_CELLS(shape));
    }
    return sum;
}

static void end(void *state, struct evt_report *report, const struct evt_summary *summary)
{
    struct kernels *kernels = state;
    double count = (double)summary->tally.kinds[EVT_KIND_KERNEL];
    double total_ns = add_kernels(kernels, summary->groups);

    if (count > 0)
        evt_report_say(report, "%s, %s of GPU time", evt_counted(count, "kernel", "kernels").text,
                       evt_duration(total_ns).text);
    else
        evt_view_lacks(report, summary,
                       "no kernel was recorded; 'record --graph-nodes all' times those in graphs");
    if (kernels->unlisted)
        evt_report_warn(report, "only the first %d launch shapes are listed; %s another",
                        MOST_SHAPES,
                        evt_counted((double)kernels->unlisted, "launch has", "launches have").text);
    g_hash_table_unref(kernels->interned);
    g_hash_table_unref(kernels->by_key);
    g_ptr_array_unref(kernels->shapes);
    g_string_chunk_free(kernels->names);
    g_free(kernels);
}

const struct evt_view evt_kernel_view = {"kernel", "Kernels", false, begin, visit, end};
