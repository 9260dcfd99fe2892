/* TensorFlow's RunMetadata, with the devices that timeline.Timeline and tfprof know by name. */
#include <inttypes.h>

#include "export/protobuf.h"
#include "export/size_limit.h"
#include "export/spool.h"
#include "timeline/names.h"

/* Field numbers of config.proto and step_stats.proto, a message on each line. */
/* clang-format off */
enum {
    METADATA_STEP = 1,
    STEP_DEVICE = 1,
    DEVICE_NAME = 1, DEVICE_NODE = 2,
    NODE_NAME = 1, NODE_START_US = 2, NODE_OP_END_US = 4, NODE_END_US = 5, NODE_LABEL = 8,
        NODE_THREAD = 10, NODE_START_NS = 13, NODE_OP_END_NS = 15, NODE_END_NS = 16,
};
/* clang-format on */

enum {
    LEAST_NODE = 34,  /* bytes, without the text of its name */
    LEAST_LABEL = 15, /* without the owner's name */
};

struct stepstats {
    struct evt_export *export;
    struct evt_spool *spool;
    GPtrArray *by_rank;
    GPtrArray *devices; /* struct evt_bin */
    GHashTable *by_name;
    const struct evt_trace *trace;
    guint task; /* that trace's place by rank */
    GString *node;
    GString *title; /* of the operation */
    GString *owner; /* its operator or range, or else its title */
    GString *text;
};

/* `suffix` is "" for the host's side. */
static struct evt_bin *nodes_of(struct stepstats *stats, const struct evt_item *item,
                                const char *suffix)
{
    GString *name = g_string_truncate(stats->text, 0);

    if (!*suffix || stats->by_rank->len > 1)
        g_string_printf(name, "/job:localhost/replica:0/task:%u", stats->task);
    g_string_append_printf(name, "/device:GPU:%" PRId64 "%s", evt_export_gpu(stats->export, item),
                           suffix);

    struct evt_bin *device = g_hash_table_lookup(stats->by_name, name->str);

    if (!device) {
        g_autoptr(GString) head = g_string_new(NULL);

        device = evt_bin_new(stats->spool);
        evt_pb_text(head, DEVICE_NAME, name->str);
        evt_bin_take(device, head);
        g_hash_table_insert(stats->by_name, g_strdup(name->str), device);
        g_ptr_array_add(stats->devices, device);
    }
    return device;
}

/* Ends the node, whose names are in place. */
static void add_node(struct stepstats *stats, struct evt_bin *nodes, int64_t thread,
                     int64_t start_ns, int64_t duration_ns)
{
    GString *node = stats->node;
    int64_t unix_ns = stats->export->recording->origin_unix_ns + start_ns;
    int64_t duration_us = (duration_ns + 500) / 1000;

    evt_pb_int(node, NODE_START_US, unix_ns / 1000);
    evt_pb_int(node, NODE_OP_END_US, duration_us);
    evt_pb_int(node, NODE_END_US, duration_us);
    evt_pb_int(node, NODE_THREAD, thread);
    evt_pb_int(node, NODE_START_NS, unix_ns);
    evt_pb_int(node, NODE_OP_END_NS, duration_ns);
    evt_pb_int(node, NODE_END_NS, duration_ns);
    evt_pb_wrap(node, DEVICE_NODE, 0);
    evt_bin_take(nodes, node);
}

static void add_work(struct stepstats *stats, const struct evt_item *item, const char *suffix)
{
    g_string_printf(stats->text, "%s:%s", stats->owner->str, stats->title->str);
    evt_pb_text(stats->node, NODE_NAME, stats->text->str);
    add_node(stats, nodes_of(stats, item, suffix), item->op.stream, item->start_ns,
             item->duration_ns);
}

static void add_launch(struct stepstats *stats, const struct evt_item *item)
{
    g_string_printf(stats->text, "%s = %s()", stats->owner->str, evt_runtime_call_name(item));
    evt_pb_text(stats->node, NODE_NAME, stats->owner->str);
    evt_pb_text(stats->node, NODE_LABEL, stats->text->str);
    add_node(stats, nodes_of(stats, item, ""), item->op.tid, item->op.call_ns,
             evt_call_time(&item->op));
}

/* Readers split a node's name at its colons. */
static void drop_colons(GString *name)
{
    size_t length = 0;

    for (const char *at = name->str; *at; at++)
        if (at[0] != ':' || at[1] != ':')
            name->str[length++] = *at == ':' ? '.' : *at;
    g_string_truncate(name, length);
}

static void add_item(const struct evt_item *item, void *pointer)
{
    struct stepstats *stats = pointer;
    const struct evt_op *op = &item->op;
    char stream[32];

    if (evt_kind_is_host(op->kind) && !(op->flags & EVT_FLAG_OPENED))
        return;
    if (item->trace != stats->trace)
        g_ptr_array_find(stats->by_rank, stats->trace = item->trace, &stats->task);
    drop_colons(g_string_assign(stats->title, item->name));
    evt_append_ranges(g_string_assign(stats->owner, item->range ? "" : item->name), item->range);
    drop_colons(stats->owner);
    if (evt_is_call(op))
        add_launch(stats, item);
    if (evt_op_has_duration(op)) {
        snprintf(stream, sizeof stream, "/stream:%" PRIu32, op->stream);
        add_work(stats, item, "/stream:all");
        add_work(stats, item, stream);
    }
}

static int64_t length_without_colons(const char *name)
{
    int64_t length = (int64_t)strlen(name);

    for (; (name = strstr(name, "::")); name++)
        length--;
    return length;
}

static int64_t least_bytes(const struct evt_item *item)
{
    const struct evt_op *op = &item->op;

    if (evt_kind_is_host(op->kind) && !(op->flags & EVT_FLAG_OPENED))
        return 0;

    int64_t title = length_without_colons(item->name), owner = item->range ? -1 : title;

    for (const struct evt_range *range = item->range; range; range = range->parent)
        owner += length_without_colons(range->name) + 1;
    return (evt_is_call(op) ? LEAST_NODE + LEAST_LABEL + 2 * owner : 0) +
           (evt_op_has_duration(op) ? 2 * (LEAST_NODE + owner + 1 + title) : 0);
}

static void write_devices(const struct stepstats *stats, FILE *out)
{
    int64_t size = evt_bins_size(stats->devices, STEP_DEVICE);

    evt_pb_wrap(stats->node, METADATA_STEP, size);
    evt_export_check_size(stats->export, size + (int64_t)stats->node->len);
    if (stats->export->error)
        return;
    evt_pb_flush(stats->node, out);
    evt_bins_write(stats->devices, STEP_DEVICE, out);
}

void evt_export_stepstats(struct evt_export *export)
{
    if (!evt_export_may_fit(export, least_bytes))
        return;

    g_autoptr(GPtrArray) by_rank = evt_recording_by_rank(export->recording);
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) node = g_string_new(NULL), title = g_string_new(NULL);
    g_autoptr(GString) owner = g_string_new(NULL), text = g_string_new(NULL);
    struct stepstats stats = {
        export, evt_spool_new(export), by_rank, devices, by_name, NULL, 0, node, title, owner,
        text};

    evt_export_each(export, add_item, &stats);
    write_devices(&stats, export->out);
    evt_spool_free(stats.spool);
}
