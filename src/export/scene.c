#include "export/scene.h"

#include <inttypes.h>

#include "export/arguments.h"

/* Viewers round times, and drop a slice that then seems to stick out of another, so slices keep
 * this far from each other where there is room. */
enum {
    MARGIN_NS = 3
};

/* A step or a range, drawn over a run of its operations on a stream. */
struct cover {
    struct evt_range *range; /* NULL for a step */
    uint32_t step;
    int64_t start_ns;
};

struct scene {
    const struct evt_painter *painter;
    void *data;
    const struct evt_trace *trace;
    struct evt_rows *rows;
    struct evt_arguments *arguments;
    struct evt_ledger *ledger;
    char step_name[32];
};

static const char *name_step(struct scene *scene, uint32_t step)
{
    snprintf(scene->step_name, sizeof scene->step_name, "ProfilerStep#%" PRIu32, step);
    return scene->step_name;
}

static struct evt_scene_slice slice_of_cover(struct scene *scene, const struct evt_row *row,
                                             const struct cover *cover)
{
    return (struct evt_scene_slice){
        .row = row,
        .category = "gpu_user_annotation",
        .name = cover->range ? cover->range->name : name_step(scene, cover->step),
        .start_ns = cover->start_ns,
        .arguments = evt_arguments_of_range(scene->arguments, cover->range),
    };
}

static void close_covers(struct scene *scene, struct evt_row *row, guint kept, int64_t margin_ns)
{
    for (int64_t end_ns = row->end_ns + margin_ns; row->covers->len > kept; end_ns += margin_ns) {
        struct cover *cover = &g_array_index(row->covers, struct cover, row->covers->len - 1);
        struct evt_scene_slice slice = slice_of_cover(scene, row, cover);

        slice.duration_ns = end_ns - slice.start_ns;
        scene->painter->slice(scene->data, &slice);
        evt_range_unref(cover->range);
        g_array_set_size(row->covers, row->covers->len - 1);
    }
}

/* Outermost first. Returns how many. */
static guint list_covers(const struct evt_item *item, struct cover *covers)
{
    guint count = (item->op.step != 0) + (item->range ? item->range->depth : 0), index = count;

    for (struct evt_range *range = item->range; range; range = range->parent)
        covers[--index] = (struct cover){.range = range};
    if (index)
        covers[0] = (struct cover){.step = item->op.step};
    return count;
}

static bool is_same_cover(const struct cover *a, const struct cover *b)
{
    return a->range && b->range ? a->range->id == b->range->id : a->step == b->step;
}

static void cover_work(struct scene *scene, struct evt_row *row, const struct evt_item *item)
{
    struct cover wanted[EVT_MAX_LABEL_DEPTH + 1];
    guint count = list_covers(item, wanted), kept = 0;

    if (!row->covers)
        row->covers = g_array_new(FALSE, FALSE, sizeof(struct cover));
    while (kept < MIN(count, row->covers->len) &&
           is_same_cover(&wanted[kept], &g_array_index(row->covers, struct cover, kept)))
        kept++;

    int64_t edges = row->covers->len + count - 2 * kept;
    int64_t margin_ns = CLAMP((item->start_ns - row->end_ns) / (edges + 1), 0, MARGIN_NS);

    close_covers(scene, row, kept, margin_ns);
    for (guint i = kept; i < count; i++) {
        evt_range_ref(wanted[i].range);
        wanted[i].start_ns = item->start_ns - (count - i) * margin_ns;
        g_array_append_val(row->covers, wanted[i]);
        if (scene->painter->open) {
            struct evt_scene_slice slice = slice_of_cover(scene, row, &wanted[i]);

            scene->painter->open(scene->data, &slice);
        }
    }
    row->end_ns = item->start_ns + item->duration_ns;
}

static const char *category_of_work(const struct evt_op *op)
{
    if (!evt_op_has_duration(op))
        return "no_duration";
    switch (op->kind) {
    case EVT_KIND_KERNEL:
    case EVT_KIND_GRAPH:
        return "kernel";
    case EVT_KIND_MEMSET:
        return "gpu_memset";
    case EVT_KIND_HOSTFUNC:
        return "host_function";
    default:
        return "gpu_memcpy";
    }
}

static struct evt_scene_slice slice_of_item(const struct evt_row *row, const struct evt_item *item,
                                            const char *category)
{
    return (struct evt_scene_slice){.row = row,
                                    .item = item,
                                    .category = category,
                                    .name = item->name,
                                    .start_ns = item->start_ns,
                                    .duration_ns = item->duration_ns};
}

static void paint_work(struct scene *scene, const struct evt_item *item)
{
    struct evt_row *row = evt_rows_stream(scene->rows, item);
    struct evt_scene_slice slice = slice_of_item(row, item, category_of_work(&item->op));

    slice.is_instant = !evt_op_has_duration(&item->op);
    if (!slice.is_instant) {
        slice.launcher = evt_rows_thread(scene->rows, item->op.tid);
        cover_work(scene, row, item);
    }
    slice.arguments = evt_arguments_of_work(scene->arguments, item, row->panel);
    scene->painter->slice(scene->data, &slice);
}

static void paint_call(struct scene *scene, const struct evt_item *item)
{
    const struct evt_op *op = &item->op;
    bool is_driver =
        evt_kind_is_host(op->kind) && op->kind != EVT_KIND_SYNC && !(op->flags & EVT_FLAG_OPENED);
    struct evt_scene_slice slice = {
        .row = evt_rows_thread(scene->rows, op->tid),
        .item = item,
        .category = is_driver ? "cuda_driver" : "cuda_runtime",
        .name = evt_runtime_call_name(item),
        .start_ns = op->call_ns,
        .duration_ns = evt_call_time(op),
        .is_launch = evt_op_has_duration(op) || op->flags & EVT_FLAG_OPENED,
        .arguments = evt_arguments_of_call(scene->arguments, item),
    };

    scene->painter->slice(scene->data, &slice);
}

/* NULL unless the span tells what evtrace itself did. */
static const char *own_span_name(unsigned kind)
{
    return kind == EVT_KIND_OVERHEAD ? "evtrace overhead"
           : kind == EVT_KIND_PAUSE  ? "not recorded"
           : kind == EVT_KIND_DETAIL ? "traced in full"
                                     : NULL;
}

static const struct evt_row *row_of_span(struct scene *scene, const struct evt_item *item,
                                         int64_t duration_ns)
{
    const struct evt_op *op = &item->op;
    enum evt_row_kind kind = op->kind == EVT_KIND_STEP ? EVT_ROW_STEPS
                             : op->kind == EVT_KIND_PAUSE || op->kind == EVT_KIND_DETAIL
                                 ? EVT_ROW_PAUSES
                             : op->flags & EVT_FLAG_DETACHED ? EVT_ROW_RANGES
                                                             : EVT_ROW_THREAD;

    return kind == EVT_ROW_THREAD ? evt_rows_thread(scene->rows, op->tid)
                                  : evt_rows_lane(scene->rows, kind, item->start_ns,
                                                  item->start_ns + duration_ns + MARGIN_NS);
}

static void paint_span(struct scene *scene, const struct evt_item *item)
{
    unsigned kind = item->op.kind;
    struct evt_scene_slice slice = slice_of_item(NULL, item, "user_annotation");

    if (kind == EVT_KIND_STEP) {
        slice.name = name_step(scene, item->op.step);
        slice.duration_ns = MAX(slice.duration_ns - MARGIN_NS, 0); /* the next begins at its end */
    } else if (kind == EVT_KIND_OPERATOR) {
        slice.category = "cpu_op";
    } else if (own_span_name(kind)) {
        slice.category = "overhead";
        slice.name = own_span_name(kind);
    }
    slice.is_instant = kind == EVT_KIND_MARK;
    slice.row = row_of_span(scene, item, slice.duration_ns);
    slice.arguments = evt_arguments_of_range(
        scene->arguments, evt_kind_has(kind, EVT_NAMED_BY_LABEL) ? item->range : NULL);
    scene->painter->slice(scene->data, &slice);
}

static void paint_memory(struct scene *scene, const struct evt_item *item)
{
    static const char *const counters[EVT_USE_COUNT] = {[EVT_USE_RESERVED] = "reserved",
                                                        [EVT_USE_ALLOCATED] = "allocated",
                                                        [EVT_USE_MANAGED] = "managed",
                                                        [EVT_USE_HOST] = "pinned"};
    const struct evt_allocation *allocation = evt_ledger_add(scene->ledger, item, true);

    if (!allocation)
        return;

    const struct evt_pool *pool = allocation->pool;
    struct evt_scene_memory memory = {
        .item = item,
        .allocation = allocation,
        .thread = evt_rows_thread(scene->rows, item->op.tid),
        .panel = pool->use == EVT_USE_HOST ? evt_rows_host(scene->rows)
                                           : evt_rows_gpu(scene->rows, pool->device),
        .counter = counters[pool->use],
        .bytes = evt_whole(pool->bytes),
    };

    scene->painter->memory(scene->data, &memory);
}

static void end_process(struct scene *scene)
{
    const GPtrArray *streams = evt_rows_list(scene->rows, EVT_ROW_STREAM);

    for (guint i = 0; i < streams->len; i++)
        if (((struct evt_row *)streams->pdata[i])->covers)
            close_covers(scene, streams->pdata[i], 0, MARGIN_NS);
}

static void paint_item(const struct evt_item *item, void *pointer)
{
    struct scene *scene = pointer;
    const struct evt_op *op = &item->op;

    if (item->trace != scene->trace) {
        end_process(scene);
        evt_rows_begin(scene->rows, scene->trace = item->trace);
    }
    if (evt_is_call(op))
        paint_call(scene, item);
    if (!evt_kind_is_host(op->kind) && !(op->flags & EVT_FLAG_SKIPPED))
        paint_work(scene, item);
    else if (op->kind == EVT_KIND_ALLOC || op->kind == EVT_KIND_FREE)
        paint_memory(scene, item);
    else if (evt_kind_has(op->kind, EVT_ANNOTATION) || own_span_name(op->kind))
        paint_span(scene, item);
}

void evt_scene_paint(struct evt_export *export, const struct evt_painter *painter, void *data)
{
    struct scene scene = {
        .painter = painter,
        .data = data,
        .rows = evt_rows_new(export->recording, &painter->rows, data),
        .arguments = evt_arguments_new(),
        .ledger = evt_ledger_new(),
    };

    evt_export_each(export, paint_item, &scene);
    end_process(&scene);
    evt_ledger_free(scene.ledger);
    evt_arguments_free(scene.arguments);
    evt_rows_free(scene.rows);
}
