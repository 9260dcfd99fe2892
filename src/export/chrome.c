/* Chrome trace JSON in the dialect of PyTorch's profiler, which Perfetto and Holistic Trace
 * Analysis both read. */
#include <inttypes.h>

#include "analysis/caveats.h"
#include "analysis/names.h"
#include "analysis/occupancy.h"
#include "base/clock.h"
#include "export/export.h"
#include "export/text.h"

/* Times count from the start of the quarter year: ranks share it, and a double holds the rest. */
#define QUARTER (7889238 * EVT_SECOND)

enum {
    FIRST_SPARE_PID = 5000000, /* above any real one */
    FLOW_ID_BITS = 40,
};

struct chrome {
    struct evt_export *export;
    FILE *out;
    int64_t origin_ns; /* from the base */
    const char *separator;
    GString *scratch;
    GHashTable *used_pids;
    /* The rows of the current trace. */
    const struct evt_trace *trace;
    int64_t trace_number;
    int64_t host_pid;
    GHashTable *gpu_pids; /* by device */
    GHashTable *named_threads;
    GHashTable *named_streams;
};

static void put_time(FILE *out, const char *key, int64_t ns)
{
    ns = MAX(ns, 0);
    fprintf(out, ", \"%s\": %" PRId64 ".%03d", key, ns / 1000, (int)(ns % 1000));
}

/* Leaves the object open. */
static void begin_event(struct chrome *chrome, const char *phase, const char *category,
                        const char *name, int64_t pid, int64_t tid, int64_t ns)
{
    fprintf(chrome->out, "%s{\"ph\": \"%s\"", chrome->separator, phase);
    chrome->separator = ",\n";
    if (category)
        fprintf(chrome->out, ", \"cat\": \"%s\"", category);
    fputs(", \"name\": ", chrome->out);
    evt_put_json(chrome->out, name);
    fprintf(chrome->out, ", \"pid\": %" PRId64 ", \"tid\": %" PRId64, pid, tid);
    put_time(chrome->out, "ts", chrome->origin_ns + ns);
}

static void put_metadata(struct chrome *chrome, const char *name, int64_t pid, int64_t tid,
                         const char *key, const char *value)
{
    begin_event(chrome, "M", NULL, name, pid, tid, 0);
    fprintf(chrome->out, ", \"args\": {\"%s\": ", key);
    evt_put_json(chrome->out, value);
    fputs("}}", chrome->out);
}

static void put_sort_index(struct chrome *chrome, const char *name, int64_t pid, int64_t tid,
                           int64_t index)
{
    begin_event(chrome, "M", NULL, name, pid, tid, 0);
    fprintf(chrome->out, ", \"args\": {\"sort_index\": %" PRId64 "}}", index);
}

/* A GPU's pid is its ordinal, which another process's GPU, or pid 1 in a container, may have. */
static int64_t add_process(struct chrome *chrome, int64_t wanted, const char *name,
                           const char *label, int64_t sort_base)
{
    int64_t pid = wanted;

    for (int64_t spare = FIRST_SPARE_PID;
         !g_hash_table_add(chrome->used_pids, GSIZE_TO_POINTER(pid));)
        pid = spare++;
    put_metadata(chrome, "process_name", pid, 0, "name", name);
    put_metadata(chrome, "process_labels", pid, 0, "labels", label);
    put_sort_index(chrome, "process_sort_index", pid, 0, sort_base + (int32_t)pid);
    return pid;
}

static void begin_trace(struct chrome *chrome, const struct evt_trace *trace)
{
    chrome->trace = trace;
    chrome->trace_number++;
    g_hash_table_remove_all(chrome->gpu_pids);
    g_hash_table_remove_all(chrome->named_threads);
    g_hash_table_remove_all(chrome->named_streams);
    chrome->host_pid = add_process(chrome, trace->process.pid, trace->process.program, "CPU", 0);
}

static void name_row(struct chrome *chrome, int64_t pid, uint32_t tid)
{
    put_metadata(chrome, "thread_name", pid, tid, "name", chrome->scratch->str);
    put_sort_index(chrome, "thread_sort_index", pid, tid, tid);
}

static void name_thread(struct chrome *chrome, uint32_t tid)
{
    if (!g_hash_table_add(chrome->named_threads, GUINT_TO_POINTER(tid)))
        return;
    g_string_printf(chrome->scratch, "thread %" PRIu32 " (%s)", tid,
                    evt_trace_name(chrome->trace, EVT_RECORD_THREAD, tid));
    name_row(chrome, chrome->host_pid, tid);
}

/* Returns the pid of the item's GPU, whose rows are named by then. */
static int64_t gpu_row(struct chrome *chrome, const struct evt_item *item)
{
    void *pid;

    if (!g_hash_table_lookup_extended(chrome->gpu_pids, GSIZE_TO_POINTER(item->device), NULL,
                                      &pid)) {
        g_autofree char *label = g_strdup_printf("GPU %" PRId64, item->device);

        /* Perfetto ignores the label, so the name repeats it. */
        g_string_printf(chrome->scratch, "%s (%s %" PRId64 ")", label,
                        chrome->trace->process.program, chrome->trace->process.pid);
        pid = GSIZE_TO_POINTER(
            add_process(chrome, item->device, chrome->scratch->str, label, FIRST_SPARE_PID));
        g_hash_table_insert(chrome->gpu_pids, GSIZE_TO_POINTER(item->device), pid);
    }
    if (g_hash_table_add(chrome->named_streams, GUINT_TO_POINTER(item->op.stream))) {
        g_string_printf(chrome->scratch, "stream %" PRIu32 " ", item->op.stream);
        name_row(chrome, (intptr_t)pid, item->op.stream);
    }
    return (intptr_t)pid;
}

/* Analysis tools match the runtime's names, so the driver's goes into the arguments. */
static const char *runtime_name(const struct evt_op *op, const char *call)
{
    bool blocking = !strstr(call, "Async");

    switch (op->kind) {
    case EVT_KIND_KERNEL:
        return g_str_has_prefix(call, "cuLaunchKernelEx") ? "cudaLaunchKernelExC"
                                                          : "cudaLaunchKernel";
    case EVT_KIND_MEMCPY:
        return blocking ? "cudaMemcpy" : "cudaMemcpyAsync";
    case EVT_KIND_MEMSET:
        return blocking ? "cudaMemset" : "cudaMemsetAsync";
    case EVT_KIND_GRAPH:
        return "cudaGraphLaunch";
    case EVT_KIND_SYNC:
        return g_str_has_prefix(call, "cuCtx")      ? "cudaDeviceSynchronize"
               : g_str_has_prefix(call, "cuStream") ? "cudaStreamSynchronize"
                                                    : "cudaEventSynchronize";
    default:
        return call;
    }
}

static void put_text_arg(FILE *out, const char *key, const char *text)
{
    if (!*text)
        return;
    fprintf(out, ", \"%s\": ", key);
    evt_put_json(out, text);
}

/* No "stream" here: it would make Holistic Trace Analysis take the call for GPU work. */
static void put_call(struct chrome *chrome, const struct evt_item *item)
{
    const struct evt_op *op = &item->op;
    const char *call = evt_trace_name(item->trace, EVT_RECORD_CALL, op->call);

    begin_event(chrome, "X", "cuda_runtime", runtime_name(op, call), chrome->host_pid, op->tid,
                op->call_ns);
    put_time(chrome->out, "dur", op->return_ns - op->call_ns);
    fprintf(chrome->out, ", \"args\": {\"correlation\": %" PRId64 ", \"External id\": %" PRIu64,
            op->correlation, op->label);
    put_text_arg(chrome->out, "driver call", call);
    if (op->flags & EVT_FLAG_SKIPPED)
        put_text_arg(chrome->out, "not timed", item->name);
    fputs("}}", chrome->out);
}

static void put_range(struct chrome *chrome, const struct evt_item *item)
{
    begin_event(chrome, "X", "user_annotation", item->name, chrome->host_pid, item->op.tid,
                item->start_ns);
    put_time(chrome->out, "dur", item->duration_ns);
    fprintf(chrome->out, ", \"args\": {\"External id\": %" PRIu64 "}}", item->op.label);
}

static void put_kernel_args(FILE *out, const struct evt_item *item)
{
    const struct evt_op *op = &item->op;
    struct evt_occupancy occupancy = evt_occupancy(
        evt_trace_find(item->trace, EVT_RECORD_DEVICE, item->device), item->kernel, op);

    fprintf(out,
            ", \"queued\": 0, \"registers per thread\": %" PRId64 ", \"shared memory\": %" PRIu64
            ", \"blocks per SM\": %.6g, \"warps per SM\": %.6g, \"grid\": [%" PRIu32 ", %" PRIu32
            ", %" PRIu32 "], \"block\": [%" PRIu32 ", %" PRIu32 ", %" PRIu32
            "], \"est. achieved occupancy %%\": %.0f",
            item->kernel->registers, (uint64_t)item->kernel->static_shared + op->dynamic_shared,
            occupancy.blocks_per_multiprocessor, occupancy.warps_per_multiprocessor, op->grid[0],
            op->grid[1], op->grid[2], op->block[0], op->block[1], op->block[2],
            100 * occupancy.achieved);
}

static void put_gpu_args(struct chrome *chrome, const struct evt_item *item)
{
    const struct evt_op *op = &item->op;
    FILE *out = chrome->out;

    fprintf(out,
            ", \"args\": {\"External id\": %" PRIu64 ", \"device\": %" PRId64
            ", \"context\": %" PRId64 ", \"stream\": %" PRIu32 ", \"correlation\": %" PRId64,
            op->label, item->device, item->context, op->stream, op->correlation);
    if (item->kernel)
        put_kernel_args(out, item);
    if (op->bytes)
        fprintf(out, ", \"bytes\": %" PRIu64, op->bytes);
    if (op->bytes && item->duration_ns > 0)
        fprintf(out, ", \"memory bandwidth (GB/s)\": %.6g",
                (double)op->bytes / (double)item->duration_ns);
    if (op->flags & EVT_FLAG_TIMED)
        fprintf(out, ", \"raw duration (ns)\": %" PRId64, item->raw_duration_ns);
    evt_append_ranges(g_string_truncate(chrome->scratch, 0), item->range);
    put_text_arg(out, "annotation", chrome->scratch->str);
    evt_append_flags(g_string_truncate(chrome->scratch, 0), op->flags);
    put_text_arg(out, "flags", chrome->scratch->str);
    fputs("}}", out);
}

static const char *category_of(const struct evt_op *op)
{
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

/* Each end of an arrow follows its slice, or Perfetto loses it. */
static void put_operation(struct chrome *chrome, const struct evt_item *item)
{
    const struct evt_op *op = &item->op;
    int64_t pid = gpu_row(chrome, item);
    uint64_t flow =
        ((uint64_t)(chrome->trace_number - 1) << FLOW_ID_BITS) + (uint64_t)op->correlation;

    if (!evt_op_has_duration(op)) {
        begin_event(chrome, "i", "no_duration", item->name, pid, op->stream, item->start_ns);
        fputs(", \"s\": \"t\"", chrome->out);
        put_gpu_args(chrome, item);
        return;
    }
    begin_event(chrome, "s", "ac2g", "ac2g", chrome->host_pid, op->tid, op->call_ns);
    fprintf(chrome->out, ", \"id\": %" PRIu64 "}", flow);
    begin_event(chrome, "X", category_of(op), item->name, pid, op->stream, item->start_ns);
    put_time(chrome->out, "dur", item->duration_ns);
    put_gpu_args(chrome, item);
    begin_event(chrome, "f", "ac2g", "ac2g", pid, op->stream, item->start_ns);
    fprintf(chrome->out, ", \"id\": %" PRIu64 ", \"bp\": \"e\"}", flow);
}

static void put_item(const struct evt_item *item, void *pointer)
{
    struct chrome *chrome = pointer;

    evt_tally_add(&chrome->export->tally, item);
    if (item->trace != chrome->trace)
        begin_trace(chrome, item->trace);
    name_thread(chrome, item->op.tid);
    if (item->op.kind == EVT_KIND_RANGE)
        put_range(chrome, item);
    else
        put_call(chrome, item);
    if (!evt_kind_is_host(item->op.kind) && !(item->op.flags & EVT_FLAG_SKIPPED))
        put_operation(chrome, item);
}

static void put_device(FILE *out, const struct evt_device_info *device)
{
    const struct {
        const char *key;
        int64_t value;
    } properties[] = {
        {"id", device->ordinal},
        {"totalGlobalMem", device->memory_bytes},
        {"computeMajor", device->major},
        {"computeMinor", device->minor},
        {"maxThreadsPerBlock", device->threads_per_block},
        {"maxThreadsPerMultiprocessor", device->threads_per_multiprocessor},
        {"regsPerBlock", device->registers_per_block},
        {"warpSize", device->warp_size},
        {"sharedMemPerBlock", device->shared_per_block},
        {"numSms", device->multiprocessors},
        {"regsPerMultiprocessor", device->registers_per_multiprocessor},
        {"sharedMemPerBlockOptin", device->shared_per_block_optin},
        {"sharedMemPerMultiprocessor", device->shared_per_multiprocessor},
    };

    fputs("{\"name\": ", out);
    evt_put_json(out, device->name);
    for (size_t i = 0; i < G_N_ELEMENTS(properties); i++)
        fprintf(out, ", \"%s\": %" PRId64, properties[i].key, properties[i].value);
    fputc('}', out);
}

static void put_devices(FILE *out, const struct evt_recording *recording)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_int64_hash, g_int64_equal);

    for (guint i = 0; i < recording->traces->len; i++) {
        g_autoptr(GPtrArray) devices =
            evt_trace_list(recording->traces->pdata[i], EVT_RECORD_DEVICE);

        for (guint j = 0; j < devices->len; j++) {
            if (!g_hash_table_add(seen, devices->pdata[j]))
                continue;
            fputs(g_hash_table_size(seen) > 1 ? ",\n" : "\n", out);
            put_device(out, devices->pdata[j]);
        }
    }
}

static void put_events(struct evt_export *export)
{
    g_autoptr(GString) scratch = g_string_new(NULL);
    g_autoptr(GHashTable) used_pids = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) gpu_pids = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) named_threads = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) named_streams = g_hash_table_new(NULL, NULL);
    struct chrome chrome = {
        .export = export,
        .out = export->out,
        .origin_ns = export->recording->origin_unix_ns % QUARTER,
        .separator = "\n",
        .scratch = scratch,
        .used_pids = used_pids,
        .gpu_pids = gpu_pids,
        .named_threads = named_threads,
        .named_streams = named_streams,
    };

    export->tally.unreadable =
        evt_recording_each(export->recording, export->raw, export->mangled, put_item, &chrome);
}

void evt_export_chrome(struct evt_export *export)
{
    const struct evt_recording *recording = export->recording;
    const struct evt_trace *first = recording->traces->pdata[0];
    FILE *out = export->out;

    fputs("{\"schemaVersion\": 1,\n\"deviceProperties\": [", out);
    put_devices(out, recording);
    fputs("],\n\"host_name\": ", out);
    evt_put_json(out, first->process.host);
    fprintf(out, ",\n\"displayTimeUnit\": \"ms\",\n\"baseTimeNanoseconds\": %" PRId64 ",\n",
            recording->origin_unix_ns / QUARTER * QUARTER);
    fputs("\"traceEvents\": [", out);
    put_events(export);

    g_autoptr(GPtrArray) caveats = evt_caveats(recording, &export->tally);

    fputs("\n],\n\"warnings\": ", out);
    evt_put_json_list(out, caveats);
    fputs(",\n\"traceName\": ", out);
    evt_put_json(out, first->path);
    fputs("}\n", out);
}
