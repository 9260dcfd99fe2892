#include "core/plan.h"

#include "base/box.h"
#include "base/hot.h"

static void clear_node(void *node)
{
    evt_label_unref(((struct evt_node *)node)->label);
}

GArray *evt_nodes_new(void)
{
    GArray *nodes = g_array_new(FALSE, FALSE, sizeof(struct evt_node));

    g_array_set_clear_func(nodes, clear_node);
    return nodes;
}

static void count_kernel(struct evt_plan *plan, GHashTable *places, int64_t kernel)
{
    gsize place = GPOINTER_TO_SIZE(g_hash_table_lookup(places, GSIZE_TO_POINTER(kernel)));

    if (!place) {
        struct evt_graph_part part = {.kernel = kernel};

        place = g_array_append_val(plan->parts, part)->len;
        g_hash_table_insert(places, GSIZE_TO_POINTER(kernel), GSIZE_TO_POINTER(place));
    }
    g_array_index(plan->parts, struct evt_graph_part, place - 1).count++;
}

#define PART(plan, i) (&g_array_index((plan)->parts, struct evt_graph_part, i))

static bool list_the_same(const struct evt_plan *a, const struct evt_plan *b)
{
    bool same = a->parts->len == b->parts->len && a->info.copies == b->info.copies &&
                a->info.memsets == b->info.memsets && a->info.others == b->info.others &&
                g_str_equal(a->info.reason, b->info.reason);

    for (guint i = 0; same && i < a->parts->len; i++)
        same = PART(a, i)->kernel == PART(b, i)->kernel && PART(a, i)->count == PART(b, i)->count;
    return same;
}

static void number(struct evt_plan *plan, const struct evt_plan *before)
{
    static _Atomic int64_t last_plan, last_part;
    bool same = before && list_the_same(plan, before);

    plan->info.id = same ? before->info.id : ++last_plan;
    for (guint i = 0; i < plan->parts->len; i++) {
        PART(plan, i)->id = same ? PART(before, i)->id : ++last_part;
        PART(plan, i)->graph = plan->info.id;
    }
}

struct evt_plan *evt_plan_new(const GArray *nodes, int64_t others, const char *reason,
                              const struct evt_plan *before)
{
    struct evt_plan *plan = g_atomic_rc_box_new0(struct evt_plan);
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);

    plan->info = (struct evt_graph_info){.others = others, .reason = reason};
    plan->parts = g_array_new(FALSE, FALSE, sizeof(struct evt_graph_part));
    plan->nodes = evt_nodes_new();
    for (guint i = 0; i < nodes->len; i++) {
        const struct evt_node *node = &g_array_index(nodes, struct evt_node, i);

        if (node->disabled)
            continue;
        evt_label_ref(node->label);
        g_array_append_vals(plan->nodes, node, 1);
        plan->info.kernels += node->op.kind == EVT_KIND_KERNEL;
        plan->info.copies += node->op.kind == EVT_KIND_MEMCPY;
        plan->info.memsets += node->op.kind == EVT_KIND_MEMSET;
        if (node->kernel)
            count_kernel(plan, places, node->kernel->id);
    }
    number(plan, before);
    return plan;
}

struct evt_plan *evt_plan_ref(struct evt_plan *plan)
{
    return plan ? g_atomic_rc_box_acquire(plan) : NULL;
}

static void clear_plan(void *pointer)
{
    struct evt_plan *plan = pointer;

    g_array_unref(plan->parts);
    g_array_unref(plan->nodes);
}

void evt_plan_unref(struct evt_plan *plan)
{
    if (plan)
        evt_box_release(plan, clear_plan);
}

EVT_COLD void evt_replay_clear(struct evt_replay *replay)
{
    evt_plan_unref(replay->plan);
    evt_stamps_unref(replay->written);
    evt_stamps_unref(replay->gathered);
    *replay = (struct evt_replay){0};
}

void evt_replay_abandon(const struct evt_replay *replay)
{
    replay->written->lost = replay->gathered->lost = true;
}
