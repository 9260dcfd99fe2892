#include "analysis/attribution.h"

#include <math.h>
#include <string.h>

#include "analysis/name_limit.h"
#include "analysis/spans.h"
#include "timeline/names.h"
#include "timeline/stacks.h"

struct share_entry {
    struct evt_share share;
    uint64_t last_item; /* so that a range inside one of its own name counts once */
};

struct evt_attribution {
    enum evt_attribution_key key;
    GHashTable *by_name;
    GPtrArray *entries;
    struct evt_name_limit *limit;
    GString *bare_name;
    uint64_t item_number;
    struct evt_noise_meter meter;
    const struct evt_trace *trace;
    struct evt_spans *overheads; /* of that trace, by thread */
};

static guint hash_share(const void *share)
{
    return g_str_hash(((const struct evt_share *)share)->name);
}

static gboolean equal_shares(const void *left, const void *right)
{
    const struct evt_share *a = left, *b = right;

    return g_str_equal(a->name, b->name) && g_str_equal(a->detail, b->detail);
}

static void free_entry(void *pointer)
{
    struct share_entry *entry = pointer;

    g_free(entry->share.name);
    g_free(entry->share.detail);
    g_free(entry);
}

struct evt_attribution *evt_attribution_new(enum evt_attribution_key key)
{
    struct evt_attribution *attribution = g_new0(struct evt_attribution, 1);

    attribution->key = key;
    attribution->limit = evt_name_limit_new();
    attribution->bare_name = g_string_new(NULL);
    attribution->by_name = g_hash_table_new(hash_share, equal_shares);
    attribution->entries = g_ptr_array_new_with_free_func(free_entry);
    return attribution;
}

static struct share_entry *entry_named(struct evt_attribution *attribution, struct evt_share wanted)
{
    struct share_entry *entry = g_hash_table_lookup(attribution->by_name, &wanted);
    const char *shared = entry ? NULL : evt_name_limit_fold(attribution->limit, wanted.name);

    if (shared) {
        wanted.name = (char *)shared;
        wanted.detail = "";
        entry = g_hash_table_lookup(attribution->by_name, &wanted);
    }
    if (!entry) {
        entry = g_new0(struct share_entry, 1);
        entry->share.name = g_strdup(wanted.name);
        entry->share.detail = g_strdup(wanted.detail);
        entry->share.gpu.totals_only = entry->share.self_gpu.totals_only = true;
        entry->share.launches.totals_only = true;
        entry->share.is_range = wanted.is_range;
        g_hash_table_add(attribution->by_name, entry);
        g_ptr_array_add(attribution->entries, entry);
    }
    return entry;
}

/* NULL for a range of the other kind. */
static struct share_entry *entry_of(struct evt_attribution *attribution,
                                    const struct evt_range *range)
{
    struct evt_share wanted = {.name = (char *)range->name,
                               .detail = (char *)range->detail,
                               .is_range = range->kind == EVT_KIND_RANGE};
    size_t length = evt_bare_name_length(range->name);
    bool is_operator = range->kind == EVT_KIND_OPERATOR || range->name[length];

    if (attribution->key == EVT_BY_RANGE ? range->kind != EVT_KIND_RANGE : !is_operator)
        return NULL;
    if (range->name[length]) {
        g_string_truncate(attribution->bare_name, 0);
        wanted.name = g_string_append_len(attribution->bare_name, range->name, (gssize)length)->str;
    }
    if (attribution->key != EVT_BY_RANGE && range->kind == EVT_KIND_RANGE)
        wanted.detail = wanted.name;
    if (attribution->key == EVT_BY_OPERATOR_TYPE)
        wanted.name = wanted.detail;
    return entry_named(attribution, wanted);
}

static void add_overhead(struct evt_attribution *attribution, const struct evt_item *item)
{
    if (attribution->trace != item->trace) {
        g_clear_pointer(&attribution->overheads, evt_spans_free);
        attribution->overheads = evt_spans_new();
        attribution->trace = item->trace;
    }
    evt_spans_add(attribution->overheads, item->op.tid,
                  (struct evt_span){item->start_ns, item->op.return_ns, NULL}, INT64_MIN);
}

/* The span's duration without evtrace's overhead inside it. A trace stores spans as they end, so
 * that overhead has been read already. */
static double host_time_of(const struct evt_attribution *attribution, const struct evt_item *item)
{
    int64_t ns = item->duration_ns;

    if (attribution->trace == item->trace)
        ns -= evt_spans_cover(attribution->overheads, item->op.tid, item->start_ns,
                              item->op.return_ns)
                  .ns;
    return (double)ns;
}

static struct share_entry *innermost_entry(struct evt_attribution *attribution,
                                           const struct evt_range *range)
{
    struct share_entry *entry = NULL;

    for (; range && !entry; range = range->parent)
        entry = entry_of(attribution, range);
    return entry;
}

static void add_span(struct evt_attribution *attribution, const struct evt_item *item)
{
    struct share_entry *entry = entry_of(attribution, item->range);
    const struct evt_range *outer = item->range->parent;

    if (!entry)
        return;

    struct share_entry *around =
        attribution->key == EVT_BY_RANGE ? NULL : innermost_entry(attribution, outer);
    double host_ns = host_time_of(attribution, item);

    entry->share.calls++;
    entry->share.self_host_ns += host_ns;
    if (around)
        around->share.self_host_ns -= host_ns;
    while (outer && entry_of(attribution, outer) != entry)
        outer = outer->parent;
    if (outer)
        return;
    entry->share.host_ns += host_ns;
    entry->share.host_squares += host_ns * host_ns;
}

static void add_work(struct evt_share *share, const struct evt_item *item, struct evt_noise noise)
{
    /* A skipped launch with a record needs no estimate, and is no example for one. */
    bool has_own_times =
        (item->op.flags & (EVT_FLAG_SKIPPED | EVT_FLAG_COUNTED)) == EVT_FLAG_SKIPPED;

    if (item->op.flags & EVT_FLAG_NODE)
        share->has_nodes = true;
    else if (item->trace->process.is_monitored && !has_own_times)
        evt_stats_add_call(&share->launches, item);
    else
        share->launch_ns += (double)evt_call_time(&item->op);
    if (evt_kind_is_host(item->op.kind))
        return;
    share->kernels += item->op.kind == EVT_KIND_KERNEL;
    evt_stats_add_item(&share->gpu, item);
    evt_noise_add(&share->noise, noise);
}

/* Gives the current item to an entry, unless it has it already. */
static void add_once(const struct evt_attribution *attribution, struct share_entry *entry,
                     const struct evt_item *item, struct evt_noise noise, bool is_innermost)
{
    if (entry->last_item == attribution->item_number)
        return;
    entry->last_item = attribution->item_number;
    add_work(&entry->share, item, noise);
    if (is_innermost && attribution->key != EVT_BY_RANGE && !evt_kind_is_host(item->op.kind))
        evt_stats_add_item(&entry->share.self_gpu, item);
}

bool evt_attribution_add(struct evt_attribution *attribution, const struct evt_item *item)
{
    unsigned kind = item->op.kind;

    if (kind == EVT_KIND_OVERHEAD)
        add_overhead(attribution, item);
    if (item->range && (kind == EVT_KIND_RANGE || kind == EVT_KIND_OPERATOR))
        add_span(attribution, item);
    if (evt_kind_is_host(kind) && !(item->op.flags & EVT_FLAG_OPENED))
        return false;

    struct evt_noise noise = evt_noise_of(&attribution->meter, item);
    bool attributed = false;

    attribution->item_number++;
    for (const struct evt_range *range = item->range; range; range = range->parent) {
        struct share_entry *entry = entry_of(attribution, range);

        if (entry) {
            add_once(attribution, entry, item, noise, !attributed);
            attributed = true;
        }
    }
    return attributed;
}

/* Operators lie between a stack's Python frames and its native ones. */
static const struct evt_frame *innermost_operator(const struct evt_item *item)
{
    const struct evt_frame *frame = evt_stack_of(item->trace, item->op.stack);

    while (frame && frame->kind == EVT_CODE_NATIVE)
        frame = frame->parent;
    return frame && frame->kind == EVT_CODE_OPERATOR ? frame : NULL;
}

bool evt_attribution_add_by_stack(struct evt_attribution *attribution, const struct evt_item *item)
{
    const struct evt_frame *innermost = innermost_operator(item);

    if (!innermost || (evt_kind_is_host(item->op.kind) && !(item->op.flags & EVT_FLAG_OPENED)))
        return false;

    struct evt_noise noise = evt_noise_of(&attribution->meter, item);

    attribution->item_number++;
    for (const struct evt_frame *frame = innermost; frame && frame->kind == EVT_CODE_OPERATOR;
         frame = frame->parent) {
        struct evt_share wanted = {.name = (char *)frame->function,
                                   .detail = (char *)frame->function};

        add_once(attribution, entry_named(attribution, wanted), item, noise, frame == innermost);
    }
    return true;
}

static int compare_shares(const void *left, const void *right)
{
    const struct evt_share *a = *(void *const *)left, *b = *(void *const *)right;

    if (a->gpu.total != b->gpu.total)
        return a->gpu.total < b->gpu.total ? 1 : -1;
    if (a->host_ns != b->host_ns)
        return a->host_ns < b->host_ns ? 1 : -1;
    return strcmp(a->name, b->name);
}

GPtrArray *evt_attribution_finish(struct evt_attribution *attribution)
{
    GPtrArray *shares = attribution->entries;

    for (guint i = 0; i < shares->len; i++) {
        struct evt_share *share = shares->pdata[i];

        evt_stats_finish(&share->gpu);
        evt_stats_finish(&share->self_gpu);
        evt_stats_finish(&share->launches);
        share->launch_ns +=
            share->launches.skipped && !share->launches.timed ? NAN : share->launches.total;
        share->self_host_ns = MAX(share->self_host_ns, 0); /* a filter can cut a call in two */
    }
    g_ptr_array_sort(shares, compare_shares);
    g_hash_table_unref(attribution->by_name);
    g_clear_pointer(&attribution->overheads, evt_spans_free);
    evt_name_limit_free(attribution->limit);
    g_string_free(attribution->bare_name, TRUE);
    g_free(attribution);
    return shares;
}
