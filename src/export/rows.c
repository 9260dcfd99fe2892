#include "export/rows.h"

#include <inttypes.h>

enum {
    FIRST_SPARE_ID = 5000000, /* above any real pid or tid */
    LANES_OF_A_KIND = 1000000,
    PANELS_OF_A_PROCESS = 1000,
};

struct evt_rows {
    const struct evt_recording *recording;
    const struct evt_row_painter *painter;
    void *data;
    GPtrArray *by_rank;
    GHashTable *used_pids;
    int64_t spare_pid;
    int64_t serial;
    /* Of the current process. */
    const struct evt_trace *trace;
    guint place; /* in `by_rank` */
    GHashTable *panels;
    GHashTable *by_id[EVT_ROW_STREAM + 1];
    GPtrArray *lists[EVT_ROW_KINDS];
};

static void free_panel(void *panel)
{
    g_free(((struct evt_panel *)panel)->name);
    g_free(panel);
}

static void free_row(void *pointer)
{
    struct evt_row *row = pointer;

    if (row->covers)
        g_array_unref(row->covers);
    g_free(row->name);
    g_free(row);
}

struct evt_rows *evt_rows_new(const struct evt_recording *recording,
                              const struct evt_row_painter *painter, void *data)
{
    struct evt_rows *rows = g_new(struct evt_rows, 1);

    *rows = (struct evt_rows){
        .recording = recording,
        .painter = painter,
        .data = data,
        .by_rank = evt_recording_by_rank(recording),
        .used_pids = g_hash_table_new(NULL, NULL),
        .spare_pid = FIRST_SPARE_ID,
        .panels = g_hash_table_new_full(NULL, NULL, NULL, free_panel),
        .by_id = {g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)},
    };
    for (int kind = 0; kind < EVT_ROW_KINDS; kind++)
        rows->lists[kind] = g_ptr_array_new_with_free_func(free_row);
    return rows;
}

void evt_rows_free(struct evt_rows *rows)
{
    for (int kind = 0; kind < EVT_ROW_KINDS; kind++)
        g_ptr_array_unref(rows->lists[kind]);
    for (size_t kind = 0; kind < G_N_ELEMENTS(rows->by_id); kind++)
        g_hash_table_unref(rows->by_id[kind]);
    g_hash_table_unref(rows->panels);
    g_hash_table_unref(rows->used_pids);
    g_ptr_array_unref(rows->by_rank);
    g_free(rows);
}

void evt_rows_begin(struct evt_rows *rows, const struct evt_trace *trace)
{
    for (int kind = 0; kind < EVT_ROW_KINDS; kind++)
        g_ptr_array_set_size(rows->lists[kind], 0);
    for (size_t kind = 0; kind < G_N_ELEMENTS(rows->by_id); kind++)
        g_hash_table_remove_all(rows->by_id[kind]);
    g_hash_table_remove_all(rows->panels);
    rows->trace = trace;
    g_ptr_array_find(rows->by_rank, trace, &rows->place);
    evt_rows_host(rows);
}

/* "rank 3: GPU 1 (python3 4711)". Perfetto shows no label but the name. */
static char *name_panel(const struct evt_panel *panel)
{
    const struct evt_process_info *process = &panel->trace->process;
    GString *name = g_string_new(NULL);

    if (process->rank >= 0)
        g_string_printf(name, "rank %" PRId64 ": ", process->rank);
    if (panel->gpu >= 0)
        g_string_append_printf(name, "GPU %" PRId64 " (%s %" PRId64 ")", panel->gpu,
                               process->program, process->pid);
    else if (process->rank >= 0)
        g_string_append_printf(name, "%s on %s", process->program, process->host);
    else
        g_string_append(name, process->program);
    return g_string_free(name, FALSE);
}

/* The host's ordinal is -1. */
static struct evt_panel *panel_of(struct evt_rows *rows, int64_t ordinal)
{
    struct evt_panel *panel = g_hash_table_lookup(rows->panels, GSIZE_TO_POINTER(ordinal));

    if (panel)
        return panel;
    panel = g_new0(struct evt_panel, 1);
    panel->trace = rows->trace;
    panel->device = evt_trace_find(rows->trace, EVT_RECORD_DEVICE, ordinal);
    panel->ordinal = ordinal;
    panel->gpu = ordinal < 0 ? -1 : evt_recording_gpu(rows->recording, rows->trace, ordinal);
    panel->serial = ++rows->serial;
    panel->pid = ordinal < 0 ? rows->trace->process.pid : panel->gpu;
    while (!g_hash_table_add(rows->used_pids, GSIZE_TO_POINTER(panel->pid)))
        panel->pid = rows->spare_pid++;
    panel->order = (int64_t)rows->place * PANELS_OF_A_PROCESS + 1 + ordinal % PANELS_OF_A_PROCESS;
    panel->name = name_panel(panel);
    g_hash_table_insert(rows->panels, GSIZE_TO_POINTER(ordinal), panel);
    rows->painter->panel(rows->data, panel);
    return panel;
}

struct evt_panel *evt_rows_host(struct evt_rows *rows)
{
    return panel_of(rows, -1);
}

struct evt_panel *evt_rows_gpu(struct evt_rows *rows, int64_t ordinal)
{
    return panel_of(rows, MAX(ordinal, 0));
}

/* Takes over `name`. */
static struct evt_row *add_row(struct evt_rows *rows, struct evt_panel *panel,
                               enum evt_row_kind kind, int64_t tid, char *name)
{
    struct evt_row *row = g_new(struct evt_row, 1);

    *row = (struct evt_row){
        .panel = panel,
        .kind = kind,
        .serial = ++rows->serial,
        .tid = tid,
        .order = kind == EVT_ROW_STEPS ? 0 : tid,
        .name = name,
        .end_ns = INT64_MIN / 2,
    };
    g_ptr_array_add(rows->lists[kind], row);
    if (kind < G_N_ELEMENTS(rows->by_id))
        g_hash_table_insert(rows->by_id[kind], GSIZE_TO_POINTER(tid), row);
    rows->painter->row(rows->data, row);
    return row;
}

struct evt_row *evt_rows_thread(struct evt_rows *rows, uint32_t tid)
{
    struct evt_row *row = g_hash_table_lookup(rows->by_id[EVT_ROW_THREAD], GUINT_TO_POINTER(tid));

    return row ? row
               : add_row(rows, evt_rows_host(rows), EVT_ROW_THREAD, tid,
                         g_strdup_printf("thread %" PRIu32 " (%s)", tid,
                                         evt_trace_name(rows->trace, EVT_RECORD_THREAD, tid)));
}

/* PyTorch's profiler ends the plain name with a space, too. */
static char *name_stream(const struct evt_trace *trace, uint32_t id)
{
    const struct evt_stream_info *stream = evt_trace_find(trace, EVT_RECORD_STREAM, id);

    if (stream && (*stream->name || stream->kind == EVT_STREAM_BRANCH))
        return g_strdup_printf("stream %" PRIu32 " (%s)", id,
                               *stream->name ? stream->name : "graph branch");
    return g_strdup_printf("stream %" PRIu32 " ", id);
}

struct evt_row *evt_rows_stream(struct evt_rows *rows, const struct evt_item *item)
{
    uint32_t id = item->op.stream;
    struct evt_row *row = g_hash_table_lookup(rows->by_id[EVT_ROW_STREAM], GUINT_TO_POINTER(id));

    return row ? row
               : add_row(rows, evt_rows_gpu(rows, item->device), EVT_ROW_STREAM, id,
                         name_stream(rows->trace, id));
}

struct evt_row *evt_rows_lane(struct evt_rows *rows, enum evt_row_kind kind, int64_t start_ns,
                              int64_t end_ns)
{
    static const char *const names[] = {
        [EVT_ROW_STEPS] = "steps", [EVT_ROW_RANGES] = "ranges", [EVT_ROW_PAUSES] = "paused"};
    const GPtrArray *lanes = rows->lists[kind];
    guint index = 0;

    while (index < lanes->len && ((struct evt_row *)lanes->pdata[index])->end_ns > start_ns)
        index++;
    if (index == lanes->len)
        add_row(rows, evt_rows_host(rows), kind,
                FIRST_SPARE_ID + (int64_t)kind * LANES_OF_A_KIND + index, g_strdup(names[kind]));

    struct evt_row *lane = lanes->pdata[index];

    lane->end_ns = end_ns;
    return lane;
}

const GPtrArray *evt_rows_list(const struct evt_rows *rows, enum evt_row_kind kind)
{
    return rows->lists[kind];
}
