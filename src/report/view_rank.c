/* The processes of a job side by side. */
#include "analysis/job_gpus.h"
#include "analysis/straggler.h"
#include "report/say.h"
#include "util/lookup.h"
#include "wording/slow_gpus.h"

enum {
    MOST_NAMED = 8 /* slow GPUs and hosts: those of a node */
};

static const struct evt_column columns[] = {
    {"rank", "rank", EVT_INDEX, EVT_ALWAYS, NULL},
    {"pid", "pid", EVT_INDEX, EVT_IF_ROOM, NULL},
    {"host", "host", EVT_NAME, EVT_IF_VARIED, NULL},
    {"operations", "operations", EVT_COUNT, EVT_IF_ROOM, NULL},
    {"elapsed_ns", "elapsed", EVT_TIME, EVT_ALWAYS, NULL},
    {"compute_ns", "compute", EVT_TIME, EVT_ALWAYS, NULL},
    {"communication_ns", "comm", EVT_TIME, EVT_IF_NONZERO, NULL},
    {"overlap_ns", "overlap", EVT_TIME, EVT_IF_NONZERO, NULL},
    {"copy_ns", "copies", EVT_TIME, EVT_IF_NONZERO, NULL},
    {"idle_ns", "idle", EVT_TIME, EVT_ALWAYS, NULL},
    {"tracer_ns", "evtrace", EVT_TIME, EVT_IF_ROOM, NULL},
    {"untimed_ns", "not timed", EVT_TIME, EVT_IF_NONZERO, NULL},
    {"collectives", "collectives", EVT_COUNT, EVT_IF_ROOM, NULL},
    {"straggler", "straggler", EVT_TRUTH, EVT_IF_NONZERO, NULL},
    BUSY_ERROR_COLUMN,
    SCORE_COLUMNS,
    {0},
};

static const struct evt_column gpu_columns[] = {
    PROCESS_COLUMNS,
    {"host", "host", EVT_NAME, EVT_IF_VARIED, NULL},
    {"device", "GPU", EVT_INDEX, EVT_ALWAYS, NULL},
    {"model", "model", EVT_NAME, EVT_IF_VARIED, NULL},
    {"uuid", NULL, EVT_TEXT, EVT_ALWAYS, NULL},
    {"peers", "peers", EVT_COUNT, EVT_ALWAYS, NULL},
    SCORE_COLUMNS,
    {0},
};

static const struct evt_table_kind kind = {"ranks", NULL, columns, NULL, EVT_FOR_ALL, 0};
static const struct evt_table_kind gpu_kind = {"gpus", "GPUs", gpu_columns, NULL, EVT_FOR_ALL, 0};

struct tables {
    struct evt_table *ranks;
    struct evt_table *gpus;
};

/* What a trace's row needs. */
struct process {
    const struct evt_phase *whole;
    guint first_gpu; /* in the summary's list */
    guint gpus;
};

static void *begin(struct evt_report *report, G_GNUC_UNUSED const struct evt_query *query)
{
    struct tables *tables = g_new(struct tables, 1);

    tables->ranks = evt_report_add_table(report, &kind);
    tables->gpus = evt_report_add_table(report, &gpu_kind);
    return tables;
}

/* A struct process for each trace's address. */
static GHashTable *index_processes(const struct evt_summary *summary)
{
    GHashTable *processes = evt_lookup_new();

    for (guint i = 0; i < summary->processes->len; i++) {
        const struct evt_process_time *time =
            &g_array_index(summary->processes, struct evt_process_time, i);

        EVT_LOOKUP(processes, time->trace, struct process)->whole = &time->whole;
    }
    for (guint i = summary->gpus->len; i-- > 0;) {
        const struct evt_trace *trace = g_array_index(summary->gpus, struct evt_job_gpu, i).trace;
        struct process *process = EVT_LOOKUP(processes, trace, struct process);

        process->first_gpu = i;
        process->gpus++;
    }
    return processes;
}

/* In the order of the summary's list, for g_free(). */
static struct evt_judged_gpu *judged_gpus(const struct evt_summary *summary)
{
    struct evt_judged_gpu *judged = g_new(struct evt_judged_gpu, summary->gpus->len + 1);

    for (guint i = 0; i < summary->gpus->len; i++) {
        const struct evt_job_gpu *gpu = &g_array_index(summary->gpus, struct evt_job_gpu, i);
        const struct evt_process_info *process = &gpu->trace->process;

        judged[i] = (struct evt_judged_gpu){process->rank, process->pid,      process->host,
                                            gpu->device,   gpu->figures.past, gpu->verdict};
    }
    return judged;
}

static void add_gpu_row(struct evt_table *table, const struct evt_trace *trace,
                        const struct evt_judged_gpu *gpu)
{
    const struct evt_device_info *device = evt_trace_find(trace, EVT_RECORD_DEVICE, gpu->device);

    EVT_ADD_ROW(table, PROCESS_CELLS(trace), TEXT(gpu->host), NUMBER(gpu->device),
                TEXT(device ? device->name : NULL), TEXT(device ? device->uuid : NULL),
                NUMBER(gpu->verdict.peer_count), SCORE_CELLS(gpu));
}

static void add_rank_row(struct evt_table *table, const struct evt_trace *trace,
                         const struct evt_phase *whole, bool is_straggler,
                         const struct evt_judged_gpu *worst)
{
    const double *parts = whole->time.parts;

    EVT_ADD_ROW(table, PROCESS_CELLS(trace), TEXT(trace->process.host), NUMBER(whole->operations),
                NUMBER(evt_elapsed(&whole->time)), NUMBER(parts[EVT_PART_COMPUTE]),
                NUMBER(evt_communication(&whole->time)), NUMBER(whole->time.overlap),
                NUMBER(whole->time.copies), NUMBER(evt_idle(&whole->time)),
                NUMBER(parts[EVT_PART_TRACER]), NUMBER(parts[EVT_PART_UNTIMED]),
                NUMBER(whole->collectives), NUMBER(is_straggler), BUSY_ERROR_CELL(&whole->time, 1),
                SCORE_CELLS(worst));
}

/* Returns how many of the processes have a rank. */
static guint add_rows(const struct tables *tables, const struct evt_report *report,
                      const struct evt_summary *summary, const struct evt_judged_gpu *judged,
                      const struct evt_trace *straggler)
{
    static const struct evt_phase no_work;
    g_autoptr(GPtrArray) traces = evt_recording_by_rank(summary->recording);
    g_autoptr(GHashTable) processes = index_processes(summary);
    /* With one GPU each, the second table would only repeat the first. */
    bool lists_gpus = !report->layout.for_people || report->layout.table ||
                      summary->gpus->len > summary->processes->len;
    guint ranks = 0;

    for (guint i = 0; i < traces->len; i++) {
        const struct evt_trace *trace = traces->pdata[i];
        const struct process *process = EVT_LOOKUP(processes, trace, struct process);
        const struct evt_judged_gpu *gpus = &judged[process->first_gpu];

        ranks += trace->process.rank >= 0;
        add_rank_row(tables->ranks, trace, process->whole ? process->whole : &no_work,
                     trace == straggler, evt_worst_gpu(gpus, process->gpus));
        for (guint j = 0; lists_gpus && j < process->gpus; j++)
            add_gpu_row(tables->gpus, trace, &gpus[j]);
    }
    return ranks;
}

/* Returns how many GPUs or hosts stand out. */
static guint state_scores(struct evt_report *report, const struct evt_judged_gpu *judged,
                          guint count)
{
    const struct evt_judged_gpu *worst = evt_worst_gpu(judged, count);
    guint slow = 0, hosts = 0, scored = 0;

    for (guint i = 0; i < count; i++) {
        slow += judged[i].verdict.state >= EVT_GPU_SLOWED;
        hosts += judged[i].verdict.state == EVT_GPU_SLOW_HOST;
        scored += judged[i].verdict.state != EVT_GPU_UNKNOWN;
    }
    evt_report_fact(report, "slow_gpus", EVT_COUNT, NUMBER_IF(scored, slow));
    evt_report_fact(report, "slow_hosts", EVT_COUNT, NUMBER_IF(scored, hosts));
    evt_report_fact(report, "slow_gpu_rank", EVT_INDEX,
                    NUMBER_IF(slow && worst->rank >= 0, worst->rank));
    evt_describe_slow_gpus(report->lines, judged, count, MOST_NAMED);
    return slow + hosts;
}

static void end(void *tables, struct evt_report *report, const struct evt_summary *summary)
{
    struct evt_judged_gpu *judged = judged_gpus(summary);
    const struct evt_trace *straggler = evt_say_straggler(report, summary);
    guint ranks = add_rows(tables, report, summary, judged, straggler);
    guint culprits = state_scores(report, judged, summary->gpus->len);

    g_free(judged);
    g_free(tables);
    if (ranks < 2 && summary->gpus->len < 2)
        report->missing = g_strdup("there are no two ranks to compare; record a whole job into "
                                   "one folder, with 'evtrace record -o DIR'");
    if (ranks < 2 || straggler || culprits)
        return;
    if (evt_can_find_straggler(summary))
        evt_report_say(report, "None of the %u ranks holds the others up.", ranks);
    else
        evt_report_say(report, "A straggler with more work shows only if every operation "
                               "is timed; see the notes.");
}

const struct evt_view evt_rank_view = {
    .name = "rank", .title = "Ranks", .begin = begin, .end = end, .needs_scores = true};
