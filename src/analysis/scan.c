#include "analysis/scan.h"

#include "analysis/cadence.h"
#include "analysis/lookup.h"
#include "analysis/names.h"

enum {
    PROGRESS_PERIOD = 1 << 15
};

/* A pass over one trace. */
struct pass {
    const struct evt_query *query;
    struct evt_timeline *timeline;
    struct evt_activity *activity;
    int64_t items;
};

static struct pass begin_pass(const struct evt_query *query, struct evt_trace *trace)
{
    struct evt_timeline_options options = {query->recording->origin_unix_ns, false, query->mangled};

    return (struct pass){query, evt_timeline_new(trace, &options),
                         evt_activity_new(query->communication), 0};
}

static bool next_visit(struct pass *pass, struct evt_visit *visit)
{
    visit->item = evt_timeline_next(pass->timeline);
    if (!visit->item)
        return false;
    evt_activity_add(pass->activity, visit->item, &visit->slice);
    visit->step = visit->item->op.step;
    if (++pass->items % PROGRESS_PERIOD == 0 && pass->query->progress)
        pass->query->progress(PROGRESS_PERIOD);
    return true;
}

static int64_t end_pass(struct pass *pass)
{
    int64_t unreadable = evt_timeline_unreadable(pass->timeline);

    evt_activity_free(pass->activity);
    evt_timeline_free(pass->timeline);
    return unreadable;
}

/* A cadence for each device, or NULL if the trace has markers. */
static GHashTable *learn_cadences(const struct evt_query *query, struct evt_trace *trace)
{
    g_autoptr(GHashTable) cadences =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)evt_cadence_free);
    struct pass pass = begin_pass(query, trace);
    struct evt_visit visit;
    bool marked = false;

    while (!marked && next_visit(&pass, &visit)) {
        void *device = GSIZE_TO_POINTER(visit.item->device);

        marked = visit.step && !query->step_kernel;
        if (evt_kind_is_host(visit.item->op.kind))
            continue;
        if (!g_hash_table_contains(cadences, device))
            g_hash_table_insert(cadences, device, evt_cadence_new(query->step_kernel));
        evt_cadence_learn(g_hash_table_lookup(cadences, device), visit.item,
                          visit.slice.after_wait);
    }
    end_pass(&pass);
    return marked ? NULL : g_steal_pointer(&cadences);
}

/* Returns how one of them divides its steps, or NULL. */
static const char *rewind_cadences(GHashTable *cadences)
{
    g_autoptr(GList) all = cadences ? g_hash_table_get_values(cadences) : NULL;
    const char *found = NULL;

    for (const GList *link = all; link; link = link->next) {
        const char *words = evt_cadence_rewind(link->data);

        found = found ? found : words;
    }
    return found;
}

void evt_query_infer_steps(struct evt_query *query)
{
    const GPtrArray *traces = query->recording->traces;

    if (query->cadences)
        return;
    query->cadences = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    for (guint i = 0; i < traces->len; i++) {
        GHashTable *cadences = learn_cadences(query, traces->pdata[i]);
        const char *words = rewind_cadences(cadences);

        if (cadences)
            g_hash_table_insert(query->cadences, traces->pdata[i], cadences);
        if (!query->inference)
            query->inference = words;
    }
}

void evt_query_clear(struct evt_query *query)
{
    g_clear_pointer(&query->cadences, g_hash_table_unref);
    query->inference = NULL;
}

static bool is_inside(const struct evt_range *range, const char *name)
{
    while (range && !evt_range_is_named(range, name))
        range = range->parent;
    return range != NULL;
}

static bool is_chosen(const struct evt_filter *filter, const struct evt_visit *visit)
{
    const struct evt_item *item = visit->item;
    unsigned kind = item->op.kind;
    bool has_device =
        !evt_kind_is_host(kind) || (kind >= EVT_KIND_ALLOC && kind <= EVT_KIND_GRAPH_MEMORY);

    return (!filter->from_ns || item->start_ns >= filter->from_ns) &&
           (!filter->to_ns || item->start_ns < filter->to_ns) &&
           visit->step >= filter->first_step &&
           (!filter->last_step || visit->step <= filter->last_step) &&
           (!filter->one_device || !has_device || item->device == filter->device) &&
           (!filter->range || is_inside(item->range, filter->range));
}

static int64_t scan_trace(const struct evt_query *query, struct evt_trace *trace,
                          evt_visitor *visitor, void *data)
{
    GHashTable *cadences = query->cadences ? g_hash_table_lookup(query->cadences, trace) : NULL;
    g_autoptr(GHashTable) last_chosen = evt_lookup_new(); /* by device */
    struct pass pass = begin_pass(query, trace);
    struct evt_visit visit = {.inferred = cadences != NULL};

    rewind_cadences(cadences);
    while (next_visit(&pass, &visit)) {
        const struct evt_item *item = visit.item;
        bool on_gpu = !evt_kind_is_host(item->op.kind);
        struct evt_cadence *cadence =
            cadences && on_gpu ? g_hash_table_lookup(cadences, GSIZE_TO_POINTER(item->device))
                               : NULL;

        if (cadences)
            visit.step = cadence ? evt_cadence_step(cadence, item, visit.slice.after_wait) : 0;
        visit.chosen = is_chosen(&query->filter, &visit);
        if (on_gpu) {
            bool *followed = EVT_LOOKUP(last_chosen, item->device, bool);

            if (!*followed)
                visit.slice.gap = (struct evt_breakdown){0};
            *followed = visit.chosen;
        }
        visitor(&visit, data);
    }
    return end_pass(&pass);
}

int64_t evt_scan(const struct evt_query *query, evt_visitor *visitor, void *data)
{
    int64_t unreadable = 0;

    for (guint i = 0; i < query->recording->traces->len; i++)
        unreadable += scan_trace(query, query->recording->traces->pdata[i], visitor, data);
    return unreadable;
}
