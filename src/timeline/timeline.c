#include "timeline/timeline.h"

#include <string.h>

#include "timeline/clock_map.h"
#include "timeline/correct.h"
#include "timeline/interference.h"
#include "timeline/lookahead.h"
#include "timeline/merge.h"
#include "timeline/names.h"
#include "timeline/places.h"
#include "timeline/room.h"
#include "trace/late_ops.h"
#include "util/demangle.h"
#include "util/hot_path.h"
#include "util/id_map.h"

enum {
    BATCH_SIZE = 64,
    FARTHEST_GAP_NS = 1000000, /* from an operation, for it to show the same load */
    MERGE_WINDOW = 2 * EVT_LATE_DISTANCE,
    /* Viewers round times, and drop a slice that seems to overlap the one before. */
    SMALLEST_GAP_NS = 8,
    BACKLOG_WAIT_NS = 300000, /* work that was queued this long usually has more behind it */
};

struct context {
    struct evt_context_info info;
    struct evt_corrector *corrector;
    struct evt_interference *interference;
    struct evt_room room;
    struct evt_clock_map *clock; /* NULL if damage took all its anchors */
};

struct timeline_stream {
    struct context *context;
    int64_t end_ns; /* of its last operation */
    int64_t last_duration_ns;
    uint64_t history; /* for evt_place_of() */
    bool after_copy;
    bool is_green;
    struct evt_merge_queue queue;
};

/* What the operations with one evt_name_key() have in common. */
struct naming {
    const struct evt_kernel_info *kernel;
    const char *name;
    uint32_t id;
};

/* Items that are borrowed from the merge. Each stage of the work takes a batch at a time, since the
 * code of all stages together is more than the processor keeps decoded. */
struct batch {
    struct evt_item *items[BATCH_SIZE];
    size_t count;
    size_t taken;
};

struct evt_timeline {
    struct evt_trace *trace;
    struct evt_timeline_options options;
    int64_t shift_ns; /* from the process's clock to the origin */
    struct evt_reader *reader;
    struct evt_autograd *autograd;
    struct evt_lookahead *lookahead;
    struct evt_stream_surroundings around; /* the operation that was read last */
    struct evt_merge *merge;
    GHashTable *contexts;
    struct evt_id_map *streams;
    guint most_streams; /* until the finished ones are forgotten */
    bool has_many_streams;
    struct evt_id_map *namings; /* by evt_name_key() */
    struct evt_id_map *places;
    GStringChunk *strings;
    struct batch resolved; /* in the trace's order, and not yet merged */
    struct batch ready;    /* in the order in which they are given out */
};

static void free_context(void *context)
{
    evt_corrector_free(((struct context *)context)->corrector);
    evt_interference_free(((struct context *)context)->interference);
    evt_clock_map_free(((struct context *)context)->clock);
    g_free(context);
}

static bool is_plausible(const struct evt_bias *bias)
{
    const int64_t *values = (const int64_t *)bias;

    for (size_t i = 0; i < sizeof *bias / sizeof *values; i++)
        if (values[i] < -INT32_MAX || values[i] > INT32_MAX)
            return false;
    return true;
}

static struct context *context_of(struct evt_timeline *timeline, int64_t id)
{
    struct context *context = g_hash_table_lookup(timeline->contexts, GSIZE_TO_POINTER(id));

    if (!context) {
        const struct evt_context_info *info =
            evt_trace_find(timeline->trace, EVT_RECORD_CONTEXT, id);

        context = g_new0(struct context, 1);
        if (info && is_plausible(&info->bias))
            context->info = *info;
        context->corrector = evt_corrector_new();
        context->room.device =
            evt_trace_find(timeline->trace, EVT_RECORD_DEVICE, context->info.device);
        context->interference = evt_interference_new(timeline->trace->anchors, id);
        context->clock =
            evt_clock_map_new(timeline->trace->anchors, id,
                              context->info.bias.measured ? context->info.bias.round_trip : 0);
        g_hash_table_insert(timeline->contexts, GSIZE_TO_POINTER(id), context);
    }
    return context;
}

EVT_COLD static struct timeline_stream *add_stream(struct evt_timeline *timeline, uint32_t id)
{
    const struct evt_stream_info *info = evt_trace_find(timeline->trace, EVT_RECORD_STREAM, id);
    struct timeline_stream *stream = g_new0(struct timeline_stream, 1);

    stream->context = context_of(timeline, info ? info->context : 0);
    stream->end_ns = INT64_MIN;
    stream->is_green = info && info->is_green;
    evt_id_map_put(timeline->streams, id, stream);
    timeline->has_many_streams =
        g_hash_table_size(timeline->streams->table) > MAX(timeline->most_streams, MERGE_WINDOW);
    return stream;
}

static inline struct timeline_stream *stream_of(struct evt_timeline *timeline, uint32_t id)
{
    struct timeline_stream *stream = evt_id_map_get(timeline->streams, id);

    return stream ? stream : add_stream(timeline, id);
}

EVT_COLD static const struct naming *add_naming(struct evt_timeline *timeline,
                                                const struct evt_op *op)
{
    const struct evt_kernel_info *kernel =
        op->kind == EVT_KIND_KERNEL ? evt_trace_find(timeline->trace, EVT_RECORD_KERNEL, op->kernel)
                                    : NULL;
    g_autofree char *made = !kernel                     ? evt_operation_name(op)
                            : timeline->options.mangled ? g_strdup(kernel->name)
                                                        : evt_demangle(kernel->name);
    /* Demangling can cut through a character. */
    g_autofree char *valid = g_utf8_make_valid(made, -1);
    struct naming *naming = g_new(struct naming, 1);

    *naming = (struct naming){kernel, g_string_chunk_insert_const(timeline->strings, valid),
                              g_hash_table_size(timeline->namings->table) + 1};
    evt_id_map_put(timeline->namings, evt_name_key(op), naming);
    return naming;
}

static void name_operation(struct evt_timeline *timeline, struct evt_item *item)
{
    const struct naming *naming = evt_id_map_get(timeline->namings, evt_name_key(&item->op));

    if (!naming)
        naming = add_naming(timeline, &item->op);
    item->kernel = naming->kernel;
    item->name = naming->name;
    item->name_id = naming->id;
}

/* Whether more work was queued behind the operation. Launches that were filtered out are not in the
 * trace, so with filters a long time in the queue is taken as the sign. */
static bool has_backlog(const struct evt_timeline *timeline, const struct evt_measured *measured)
{
    return timeline->around.backlog_ns < measured->stop_ns ||
           (timeline->trace->counts.filtered &&
            measured->start_ns - measured->op->return_ns > BACKLOG_WAIT_NS);
}

/* Only a gap whose second mark was waiting in the queue tells of the GPU, and not of the host. */
static bool shows_load(const struct evt_mark_gap *gap, const struct evt_measured *measured)
{
    const struct evt_op *op = measured->op;
    int64_t distance = MAX(op->start_gpu - gap->second_gpu, gap->first_gpu - op->stop_gpu);

    if ((gap->flags ^ op->flags) & (EVT_FLAG_STAMPED | EVT_FLAG_NODE))
        return false;
    if (op->flags & EVT_FLAG_NODE)
        return gap->sent_ns == op->call_ns; /* in the same replay */
    return distance < FARTHEST_GAP_NS && measured->stop_ns + gap->first_gpu - op->stop_gpu >
                                             gap->sent_ns + measured->bias->round_trip;
}

/* Between events on a stream that has the GPU to itself, gaps vary and the bias does not. */
static void list_gaps(const struct evt_timeline *timeline, const struct context *context,
                      struct evt_measured *measured)
{
    if (!measured->has_company && !(measured->op->flags & (EVT_FLAG_NODE | EVT_FLAG_STAMPED)))
        return;
    for (size_t i = 0; context->clock && i < timeline->around.gap_count; i++) {
        const struct evt_mark_gap *gap = &timeline->around.gaps[i];

        if (shows_load(gap, measured))
            evt_recent_add(&measured->gaps, gap->second_gpu - gap->first_gpu);
    }
}

/* A raw duration is off by all that the correction would have removed. */
static void correct(struct evt_timeline *timeline, const struct timeline_stream *stream,
                    struct evt_item *item, int64_t stop_ns)
{
    struct evt_op *op = &item->op;
    int64_t raw = item->raw_duration_ns;
    evt_flags uncorrected = op->flags;
    struct evt_measured measured = {.op = op,
                                    .bias = &stream->context->info.bias,
                                    .start_ns = stop_ns - raw,
                                    .stop_ns = stop_ns,
                                    .after_kernel = !stream->after_copy,
                                    .has_company = timeline->around.has_company,
                                    .previous_ns = stream->last_duration_ns};

    measured.has_backlog = has_backlog(timeline, &measured);
    list_gaps(timeline, stream->context, &measured);

    int64_t duration = evt_correct(stream->context->corrector, &measured);

    item->error_ns = measured.error_ns;
    if (timeline->options.raw) {
        op->flags = uncorrected;
        item->start_ns = stop_ns - raw;
        item->error_ns += raw - duration;
    } else {
        item->duration_ns = duration;
        item->start_ns = MAX(item->start_ns, measured.stop_ns - duration);
    }
}

static void place_timed(struct evt_timeline *timeline, struct timeline_stream *stream,
                        struct evt_item *item)
{
    struct evt_op *op = &item->op;
    const struct context *context = stream->context;
    int64_t raw = op->stop_gpu - op->start_gpu;
    int64_t stop_ns =
        context->clock ? evt_clock_map_to_host(context->clock, op->stop_gpu) : op->return_ns + raw;

    if (!context->clock || !context->info.bias.measured)
        op->flags |= EVT_FLAG_UNCALIBRATED;
    item->raw_duration_ns = item->duration_ns = raw;
    if (raw < 0)
        op->flags |= EVT_FLAG_NEGATIVE;
    else
        correct(timeline, stream, item, stop_ns);
    if (raw >= 0 && evt_time_is_sane(item->start_ns + item->duration_ns))
        stream->end_ns = item->start_ns + item->duration_ns;
}

static void resolve_operation(struct evt_timeline *timeline, struct evt_item *item)
{
    struct timeline_stream *stream = stream_of(timeline, item->op.stream);

    item->device = stream->context->info.device;
    item->context = stream->context->info.id;
    name_operation(timeline, item);
    if (item->op.stratum && timeline->trace->process.is_monitored)
        item->place = evt_place_of(timeline->places, &stream->history, item->op.stratum);
    item->start_ns = MAX(item->op.call_ns, stream->end_ns + SMALLEST_GAP_NS);
    if (item->op.flags & EVT_FLAG_TIMED)
        place_timed(timeline, stream, item);
    stream->last_duration_ns = MAX(item->duration_ns, 0);
    stream->after_copy = item->op.kind == EVT_KIND_MEMCPY;
}

static void resolve_span(const struct evt_timeline *timeline, struct evt_item *item)
{
    unsigned kind = item->op.kind;

    if (evt_kind_has(kind, EVT_NAMED_BY_LABEL))
        item->name = item->range ? item->range->name : "";
    else if (item->op.call && kind != EVT_KIND_OVERHEAD)
        item->name = evt_trace_name(timeline->trace, EVT_RECORD_CALL, item->op.call);
    else
        item->name = evt_kind_name(kind);
    item->device = item->op.device;
    item->start_ns = item->op.call_ns;
    item->raw_duration_ns = item->duration_ns = evt_call_time(&item->op);
}

static bool read_item(struct evt_timeline *timeline, struct evt_item *item)
{
    static const struct evt_item nothing;

    /* The operation is most of the item, and is overwritten anyway. */
    memcpy((char *)item + sizeof item->op, &nothing, sizeof *item - sizeof item->op);
    item->trace = timeline->trace;
    for (;; evt_range_unref(item->range)) {
        if (!evt_lookahead_next(timeline->lookahead, &item->op, &item->range, &timeline->around))
            return false;
        if (item->op.kind != EVT_KIND_SAMPLE || timeline->options.samples)
            break;
    }
    if (item->op.flags & EVT_FLAG_OPENED) {
        item->op.kind = EVT_KIND_CALL;
        item->op.flags = EVT_FLAG_OPENED;
    }
    if (evt_kind_is_host(item->op.kind))
        resolve_span(timeline, item);
    else
        resolve_operation(timeline, item);
    item->start_ns += timeline->shift_ns;
    item->op.enter_ns += timeline->shift_ns;
    item->op.call_ns += timeline->shift_ns;
    item->op.return_ns += timeline->shift_ns;
    item->op.leave_ns += timeline->shift_ns;
    return true;
}

/* A program may use a new stream for each request. Of so many, those that have ended by `now_ns`
 * and have nothing in the merge are dropped; one that does come back starts afresh. */
static void forget_finished_streams(struct evt_timeline *timeline, int64_t now_ns)
{
    g_autoptr(GList) ids = g_hash_table_get_keys(timeline->streams->table);

    for (const GList *id = ids; id; id = id->next) {
        const struct timeline_stream *stream = stream_of(timeline, GPOINTER_TO_UINT(id->data));

        if (!stream->queue.first && stream->end_ns <= now_ns - timeline->shift_ns)
            evt_id_map_remove(timeline->streams, GPOINTER_TO_UINT(id->data));
    }
    timeline->most_streams = g_hash_table_size(timeline->streams->table) / 2 * 3;
    timeline->has_many_streams = false;
}

EVT_HOT EVT_OUT_OF_LINE static void resolve_batch(struct evt_timeline *timeline)
{
    struct batch *batch = &timeline->resolved;

    for (batch->count = batch->taken = 0; batch->count < BATCH_SIZE; batch->count++) {
        struct evt_item *item = evt_merge_borrow(timeline->merge);

        if (!read_item(timeline, item)) {
            evt_merge_give_back(timeline->merge, item);
            return;
        }
        batch->items[batch->count] = item;
    }
}

static struct evt_item *next_resolved(struct evt_timeline *timeline)
{
    struct batch *batch = &timeline->resolved;

    if (batch->taken == BATCH_SIZE || !batch->count)
        resolve_batch(timeline);
    return batch->taken < batch->count ? batch->items[batch->taken++] : NULL;
}

static struct evt_item *next_item(struct evt_timeline *timeline)
{
    struct evt_merge *merge = timeline->merge;
    struct evt_item *item;

    while (evt_merge_size(merge) < timeline->options.merge_window &&
           (item = next_resolved(timeline))) {
        if (evt_kind_is_host(item->op.kind))
            return item;
        evt_merge_push(merge, &stream_of(timeline, item->op.stream)->queue, item);
    }
    for (; (item = evt_merge_first(merge)); evt_merge_reorder(merge)) {
        const struct timeline_stream *stream = stream_of(timeline, item->op.stream);

        if (!timeline->options.raw && !stream->is_green &&
            evt_room_remove_wait(&stream->context->room, item))
            continue;
        if (item->error_ns || item->op.flags & EVT_FLAG_NO_CHANNEL)
            evt_interference_apply(stream->context->interference, item);
        break;
    }
    if (item && timeline->has_many_streams)
        forget_finished_streams(timeline, item->start_ns);
    return evt_merge_pop(merge);
}

/* From the end, so that their memory is borrowed again in the same order. */
static void drop_items(struct evt_timeline *timeline, struct batch *batch, size_t first)
{
    while (batch->count > first) {
        struct evt_item *item = batch->items[--batch->count];

        evt_range_unref(item->range);
        evt_merge_give_back(timeline->merge, item);
    }
}

EVT_HOT EVT_OUT_OF_LINE static void merge_batch(struct evt_timeline *timeline)
{
    struct batch *batch = &timeline->ready;

    drop_items(timeline, batch, 0);
    batch->taken = 0;
    for (struct evt_item *item; batch->count < BATCH_SIZE && (item = next_item(timeline));)
        batch->items[batch->count++] = item;
}

const struct evt_item *evt_timeline_next(struct evt_timeline *timeline)
{
    struct batch *batch = &timeline->ready;

    if (batch->taken == batch->count)
        merge_batch(timeline);
    return batch->taken < batch->count ? batch->items[batch->taken++] : NULL;
}

int64_t evt_timeline_unreadable(const struct evt_timeline *timeline)
{
    return evt_reader_unreadable(timeline->reader);
}

struct evt_timeline *evt_timeline_new(struct evt_trace *trace,
                                      const struct evt_timeline_options *options)
{
    struct evt_timeline *timeline = g_new0(struct evt_timeline, 1);

    timeline->trace = trace;
    timeline->options = *options;
    if (!options->merge_window)
        timeline->options.merge_window = MERGE_WINDOW;
    timeline->shift_ns =
        trace->process.start_unix_ns - options->origin_unix_ns - trace->process.start_ns;
    timeline->reader = evt_reader_new(trace);
    timeline->autograd = evt_autograd_new(trace, timeline->reader);
    timeline->lookahead = evt_lookahead_new(timeline->autograd);
    timeline->merge = evt_merge_new();
    timeline->contexts = g_hash_table_new_full(NULL, NULL, NULL, free_context);
    timeline->streams = evt_id_map_new(g_free);
    timeline->namings = evt_id_map_new(g_free);
    timeline->places = evt_id_map_new(NULL);
    timeline->strings = g_string_chunk_new(4096);
    return timeline;
}

void evt_timeline_free(struct evt_timeline *timeline)
{
    drop_items(timeline, &timeline->ready, 0);
    drop_items(timeline, &timeline->resolved, timeline->resolved.taken);
    evt_merge_free(timeline->merge);
    g_string_chunk_free(timeline->strings);
    evt_id_map_free(timeline->namings);
    evt_id_map_free(timeline->places);
    evt_id_map_free(timeline->streams);
    g_hash_table_unref(timeline->contexts);
    evt_lookahead_free(timeline->lookahead);
    evt_autograd_free(timeline->autograd);
    evt_reader_free(timeline->reader);
    g_free(timeline);
}
