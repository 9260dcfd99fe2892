/* A flame graph: a box for each line of each call stack, as wide as its GPU time, with its callees
 * below it. The boxes are laid out here, so that they show where scripts are off. */
#include "analysis/flame_tree.h"
#include "report/figures.h"
#include "report/flame_script.h"
#include "report/svg.h"
#include "util/text.h"
#include "wording/flame_tree_notes.h"

enum {
    MOST_BOXES = 5000,
    MOST_BYTES = 2 << 20,
    LONGEST_TEXT = 4096, /* in bytes, of what is looked at */
    LABEL_WIDTH = 70,
    DETAIL_WIDTH = 200,
};

static const struct {
    const char *class;
    const char *legend;
} kinds[] = {
    [EVT_NODE_STAND_IN] = {"stand-in", NULL},
    [EVT_NODE_LIBRARY] = {"library", "libraries"},
    [EVT_NODE_OWN] = {"own", "your code"},
    [EVT_NODE_MODULE] = {"module", "nn.Module"},
    [EVT_NODE_RANGE] = {"range", "ranges, for work without a stack"},
    [EVT_NODE_BACKWARD] = {"backward", "backward pass"},
    [EVT_NODE_WORK] = {"work", "GPU operations"},
};

struct box {
    guint number; /* in the order of drawing */
    guint row;
    double next_ns; /* where its next callee begins */
};

struct drawing {
    GString *markup;
    double total_ns;
    struct box *boxes; /* by a node's index */
    guint count;
    guint rows;
    bool has_kind[G_N_ELEMENTS(kinds)];
};

static void *begin(G_GNUC_UNUSED struct evt_report *report, const struct evt_query *query)
{
    return evt_recording_has_stacks(query->recording)
               ? evt_flame_tree_new(query->recording, EVT_TREE_SHALLOW)
               : NULL;
}

static void visit(const struct evt_visit *visit, void *tree)
{
    if (tree && visit->chosen)
        evt_flame_tree_add(tree, visit->item);
}

/* A caller is no narrower than its callees, and has a lower index, so it comes before them. */
static int compare_widths(const void *left, const void *right)
{
    const struct evt_flame_node *a = *(void *const *)left, *b = *(void *const *)right;

    if (a->ns != b->ns)
        return a->ns < b->ns ? 1 : -1;
    return (a->index > b->index) - (a->index < b->index);
}

static void add_name(GString *markup, const char *name, size_t width)
{
    g_autofree char *start = g_strndup(name, LONGEST_TEXT);
    g_autofree char *plain = evt_plain_text(start);
    g_autofree char *brief = evt_shorten_name(plain, width);

    evt_append_markup(markup, brief);
}

/* `path` is the node's file, or its end. */
static void add_place(GString *markup, const struct evt_flame_node *node, const char *path)
{
    if (!*path)
        return;

    g_autofree char *brief = evt_cut_path(path, DETAIL_WIDTH);

    evt_append_markup(g_string_append_c(markup, ' '), brief);
    if (node->line)
        g_string_append_printf(markup, ":%" G_GINT64_FORMAT, node->line);
}

static void draw_box(struct drawing *drawing, const struct evt_flame_node *node)
{
    struct box *box = &drawing->boxes[node->index];
    GString *markup = drawing->markup;
    const char *slash = strrchr(node->file, '/');

    box->number = drawing->count++;
    g_string_append_printf(markup, "<button class=\"%s\"", kinds[node->kind].class);
    if (node->parent) {
        struct box *caller = &drawing->boxes[node->parent->index];

        box->row = caller->row + 1;
        box->next_ns = caller->next_ns;
        caller->next_ns += node->ns;
        g_string_append_printf(markup, " tabindex=\"-1\" data-caller=\"%u\"", caller->number);
    }
    g_string_append_printf(
        markup,
        " data-ns=\"%.0f\" style=\"left:%.3f%%;width:%.3f%%;--row:%u\" title=\"%s, %s, %s: ",
        node->ns, 100 * box->next_ns / drawing->total_ns, 100 * node->ns / drawing->total_ns,
        box->row, evt_duration(node->ns).text, evt_percent(node->ns / drawing->total_ns).text,
        evt_counted((double)node->count, "operation", "operations").text);
    add_name(markup, node->name, DETAIL_WIDTH);
    add_place(markup, node, node->file);
    add_name(g_string_append(markup, "\">"), node->name, LABEL_WIDTH);
    add_place(markup, node, slash ? slash + 1 : node->file);
    g_string_append(markup, "</button>\n");
    drawing->rows = MAX(drawing->rows, box->row + 1);
    drawing->has_kind[node->kind] = true;
}

static void add_figure(GString *page, const struct drawing *drawing, bool is_estimated)
{
    g_string_append_printf(page,
                           "<figure><figcaption>%s by call stack, with callers on top. Click a box "
                           "to zoom, or use the arrow keys and Enter; Escape goes back."
                           "</figcaption>\n<p class=\"legend\">",
                           is_estimated ? "Estimated GPU time" : "GPU time");
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (drawing->has_kind[i] && kinds[i].legend)
            g_string_append_printf(page, "<span><i class=\"%s\"></i>%s</span> ", kinds[i].class,
                                   kinds[i].legend);
    g_string_append_printf(page,
                           "</p>\n<p><button class=\"back\" disabled>Back</button> <label><input "
                           "type=\"checkbox\"> hide libraries</label></p>\n"
                           "<div class=\"flames\" style=\"--rows:%u\">\n%s</div>\n"
                           "<p class=\"detail\"></p></figure>\n<script>\n%s</script>\n",
                           drawing->rows, drawing->markup->str, evt_flame_script);
}

static void draw(struct evt_report *report, const struct evt_flame_tree *tree)
{
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    g_autoptr(GString) markup = g_string_new(NULL);
    g_autofree struct box *boxes = g_new0(struct box, tree->nodes->len);
    const struct evt_flame_node *root = tree->nodes->pdata[0];
    struct drawing drawing = {markup, root->ns, .boxes = boxes};

    for (guint i = 0; i < tree->nodes->len; i++)
        if (((struct evt_flame_node *)tree->nodes->pdata[i])->ns > 0)
            g_ptr_array_add(nodes, tree->nodes->pdata[i]);
    g_ptr_array_sort(nodes, compare_widths);
    while (drawing.count < MIN(nodes->len, MOST_BOXES) && markup->len < MOST_BYTES)
        draw_box(&drawing, nodes->pdata[drawing.count]);
    add_figure(report->figures, &drawing, tree->is_estimated);
    if (drawing.count < nodes->len)
        evt_report_warn(report,
                        "only the widest %u of %u boxes are drawn; 'evtrace export --format pprof' "
                        "has all",
                        drawing.count, nodes->len);
}

static void end(void *state, struct evt_report *report, const struct evt_summary *summary)
{
    struct evt_flame_tree *tree = state;

    if (!tree) {
        report->missing = g_strdup("no call stacks were recorded; 'record --stacks' keeps them");
        return;
    }
    evt_flame_tree_finish(tree);

    g_autoptr(GPtrArray) notes = evt_flame_tree_notes(tree);

    for (guint i = 0; i < notes->len; i++)
        evt_report_warn(report, "%s", (char *)notes->pdata[i]);
    if (((struct evt_flame_node *)tree->nodes->pdata[0])->ns > 0)
        draw(report, tree);
    else
        evt_view_lacks(report, summary, "no GPU work was timed");
    evt_flame_tree_free(tree);
}

const struct evt_view evt_flame_graph = {
    .name = "flames", .title = "Flame graph", .begin = begin, .visit = visit, .end = end};
