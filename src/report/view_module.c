/* GPU, blocked and idle time in the tree of PyTorch's nn.Module objects. */
#include "analysis/call_tree.h"
#include "report/line_table.h"

enum {
    INDENT = 2
};

static const struct evt_column columns[] = {
    {"module", "module", EVT_PATH, EVT_ALWAYS, NULL},
    COST_COLUMNS,
    {"self_ns", "self", EVT_TIME, EVT_ALWAYS, NULL},
    {"self_error_ns", NULL, EVT_TIME, EVT_ALWAYS, NULL},
    {"path", NULL, EVT_PATH, EVT_ALWAYS, NULL},
    {"depth", NULL, EVT_INDEX, EVT_ALWAYS, NULL},
    {"source", "called at", EVT_PATH, EVT_IF_ROOM, NULL},
    {0},
};

static const struct evt_table_kind kind = {"modules", NULL, columns, NULL, EVT_FOR_ALL, 0};

struct tree_writer {
    struct evt_table *table;
    const struct evt_layout *layout;
    struct evt_line_totals totals;
    GHashTable *shown; /* a set of modules */
    GString *path;
};

static void *begin(struct evt_report *report, G_GNUC_UNUSED const struct evt_query *query)
{
    evt_report_add_table(report, &kind);
    return NULL;
}

static int compare_modules(const void *left, const void *right)
{
    const struct evt_module_cost *a = *(void *const *)left, *b = *(void *const *)right;

    return (a->inclusive.total_ns < b->inclusive.total_ns) -
           (a->inclusive.total_ns > b->inclusive.total_ns);
}

static bool is_in_tree_order(const struct evt_table *table)
{
    return table->order < 0 && !table->reverse;
}

/* Where the tree has more modules than the table has rows, it keeps the costliest, and not the
 * first branch. The sort is stable, so a parent always comes before its children. */
static void choose_modules(struct tree_writer *writer, GPtrArray *modules)
{
    guint count = modules->len;

    g_ptr_array_sort(modules, compare_modules);
    if (is_in_tree_order(writer->table))
        count = MIN(count, writer->table->top + 1); /* the root has no row */
    for (guint i = 0; i < count; i++)
        g_hash_table_add(writer->shown, modules->pdata[i]);
}

/* Indentation shows the tree only as long as nobody can reorder the rows. */
static char *label_of(const struct tree_writer *writer, const struct evt_module_cost *module)
{
    if (!writer->layout->for_people)
        return g_strdup(module->frame->function);
    if (writer->layout->draws || !is_in_tree_order(writer->table))
        return g_strdup(writer->path->str);
    return g_strdup_printf("%*s%s", (int)(module->depth - 1) * INDENT, "", module->frame->function);
}

static void add_row(const struct tree_writer *writer, const struct evt_module_cost *module)
{
    g_autofree char *label = label_of(writer, module);
    const struct evt_frame *caller = module->frame->own;

    EVT_ADD_ROW(writer->table, TEXT(label), COST_CELLS(&module->inclusive, &writer->totals),
                NUMBER(evt_cost_gpu_ns(&module->self)),
                NUMBER_IF(evt_cost_is_known(&module->self), module->self.total_error_ns),
                TEXT(writer->path->str), NUMBER(module->depth),
                TEXT(caller ? caller->source : NULL));
}

/* It recurses at most EVT_DEEPEST_MODULE deep. */
static void add_children(struct tree_writer *writer, const struct evt_module_cost *parent)
{
    size_t length = writer->path->len;

    g_ptr_array_sort(parent->children, compare_modules);
    for (guint i = 0; i < parent->children->len; i++) {
        const struct evt_module_cost *module = parent->children->pdata[i];

        if (!g_hash_table_contains(writer->shown, module))
            continue;
        g_string_append_printf(writer->path, "%s%s", length ? "/" : "", module->frame->function);
        add_row(writer, module);
        add_children(writer, module);
        g_string_truncate(writer->path, length);
    }
}

static void end(G_GNUC_UNUSED void *state, struct evt_report *report,
                const struct evt_summary *summary)
{
    g_autoptr(GPtrArray) modules = evt_costs_by_module(summary->stacks);
    g_autoptr(GHashTable) shown = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) path = g_string_new(NULL);
    const struct evt_module_cost *root = modules->pdata[0];
    struct tree_writer writer = {report->tables->pdata[0], &report->layout,
                                 evt_line_totals_of(summary), shown, path};
    struct evt_cost attributed = {0};

    for (guint i = 0; i < root->children->len; i++)
        evt_cost_add(&attributed, &((struct evt_module_cost *)root->children->pdata[i])->inclusive);
    choose_modules(&writer, modules);
    add_children(&writer, root);
    writer.table->offered = modules->len - 1;
    if (!evt_say_line_totals(report, summary, &attributed, "In no module"))
        return;
    if (root->children->len)
        evt_report_say(report, "Each row includes the modules inside it; 'self' does not.");
    else
        evt_view_lacks(report, summary,
                       "no stack has an nn.Module; they come from PyTorch programs, with 'record "
                       "--stacks python'");
}

const struct evt_view evt_module_view = {
    .name = "module", .title = "Modules", .begin = begin, .end = end};
