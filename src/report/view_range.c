/* Time by range, by operator and by operator type. */
#include "analysis/attribution.h"
#include "analysis/unattributed.h"
#include "report/view.h"

/* The remaining arguments are more columns, of which the last is {0}. */
#define COLUMNS(name_title, detail_key, detail_title, ...)                                         \
    (const struct evt_column[])                                                                    \
    {                                                                                              \
        {"name", name_title, EVT_NAME, EVT_ALWAYS, NULL},                                          \
            {detail_key, detail_title, EVT_NAME, EVT_IF_ROOM, NULL},                               \
            {"share", "share", EVT_SHARE, EVT_ALWAYS, NULL},                                       \
            {"calls", "calls", EVT_COUNT, EVT_ALWAYS, NULL},                                       \
            {"host_ns", "host", EVT_TIME, EVT_ALWAYS, NULL},                                       \
            {"launch_ns", "launching", EVT_TIME, EVT_IF_ROOM, NULL},                               \
            {"gpu_ns", "GPU", EVT_TIME, EVT_ALWAYS, NULL},                                         \
            {"gpu_error_ns", "+/-", EVT_TIME, EVT_IF_NONZERO, NULL},                               \
            {"gpu_per_call_ns", "GPU/call", EVT_MEAN_TIME, EVT_IF_ROOM, NULL},                     \
            {"kernels", "kernels", EVT_COUNT, EVT_ALWAYS, NULL},                                   \
            {"operations", "operations", EVT_COUNT, EVT_IF_ROOM, NULL}, TIMING_ERROR_COLUMN(NULL), \
            __VA_ARGS__                                                                            \
    }

#define SELF_COLUMNS                                             \
    {"self_gpu_ns", "self GPU", EVT_TIME, EVT_ALWAYS, NULL},     \
    {                                                            \
        "self_host_ns", "self host", EVT_TIME, EVT_IF_ROOM, NULL \
    }

enum {
    SELF_COLUMN_COUNT = 2
};

static const struct evt_table_kind kinds[] = {
    [EVT_BY_RANGE] = {"ranges", NULL, COLUMNS("range", "domain", "domain", {0}), "gpu_ns",
                      EVT_FOR_ALL, 0},
    [EVT_BY_OPERATOR] = {"operators", NULL, COLUMNS("operator", "type", "type", SELF_COLUMNS, {0}),
                         "gpu_ns", EVT_FOR_ALL, 0},
    [EVT_BY_OPERATOR_TYPE] = {"types", NULL, COLUMNS("type", "type", NULL, SELF_COLUMNS, {0}),
                              "gpu_ns", EVT_FOR_ALL, 0},
};

static const struct evt_column thread_columns[] = {
    {"thread", "thread", EVT_NAME, EVT_ALWAYS, NULL},
    {"share", "share", EVT_SHARE, EVT_ALWAYS, NULL},
    {"gpu_ns", "GPU", EVT_TIME, EVT_ALWAYS, NULL},
    {"gpu_error_ns", "+/-", EVT_TIME, EVT_IF_NONZERO, NULL},
    {"operations", "operations", EVT_COUNT, EVT_ALWAYS, NULL},
    TIMING_ERROR_COLUMN(NULL),
    {0},
};

static const struct evt_table_kind thread_kind = {
    "unattributed", "in none of them, by the thread that launched it",
    thread_columns, "gpu_ns",
    EVT_FOR_ALL,    0};

struct ranges {
    enum evt_attribution_key key;
    struct evt_table *table;
    struct evt_table *threads;
    struct evt_attribution *attribution;
    struct evt_unattributed *rest;
    bool used_stacks; /* for work that is in no operator's range */
};

static void *begin(struct evt_report *report, enum evt_attribution_key key)
{
    struct ranges *ranges = g_new0(struct ranges, 1);

    ranges->key = key;
    ranges->table = evt_report_add_table(report, &kinds[key]);
    ranges->threads = evt_report_add_table(report, &thread_kind);
    ranges->attribution = evt_attribution_new(key);
    ranges->rest = evt_unattributed_new();
    return ranges;
}

static void *begin_ranges(struct evt_report *report, G_GNUC_UNUSED const struct evt_query *query)
{
    return begin(report, EVT_BY_RANGE);
}

static void *begin_operators(struct evt_report *report, G_GNUC_UNUSED const struct evt_query *query)
{
    return begin(report, EVT_BY_OPERATOR);
}

static void *begin_types(struct evt_report *report, G_GNUC_UNUSED const struct evt_query *query)
{
    return begin(report, EVT_BY_OPERATOR_TYPE);
}

static void visit(const struct evt_visit *visit, void *state)
{
    struct ranges *ranges = state;
    const struct evt_item *item = visit->item;
    bool attributed = false;

    if ((visit->chosen && item->range) || item->op.kind == EVT_KIND_OVERHEAD)
        attributed = evt_attribution_add(ranges->attribution, item);
    if (visit->chosen && !attributed && item->op.stack && ranges->key != EVT_BY_RANGE) {
        attributed = evt_attribution_add_by_stack(ranges->attribution, item);
        ranges->used_stacks |= attributed;
    }
    if (visit->chosen && !attributed && !evt_kind_is_host(item->op.kind))
        evt_unattributed_add(ranges->rest, item);
}

/* NAN if none of the operations was timed. */
static double gpu_time_of(const struct evt_stats *gpu)
{
    return gpu->timed || !gpu->count ? gpu->total : NAN;
}

static void add_unattributed(const struct ranges *ranges, struct evt_report *report,
                             const struct evt_summary *summary)
{
    const struct evt_unattributed *rest = ranges->rest;
    double rest_ns = gpu_time_of(&rest->all);

    evt_report_fact(report, "unattributed_operations", EVT_COUNT, NUMBER(rest->all.count));
    evt_report_fact(report, "unattributed_ns", EVT_TIME, NUMBER(rest_ns));
    evt_report_fact(report, "unattributed_share", EVT_SHARE, NUMBER(rest_ns / summary->total_ns));
    for (guint i = 0; !report->missing && i < rest->threads->len; i++) {
        const struct evt_thread_work *thread = rest->threads->pdata[i];
        double gpu_ns = gpu_time_of(&thread->gpu);

        EVT_ADD_ROW(ranges->threads, TEXT(thread->name), NUMBER(gpu_ns / summary->total_ns),
                    NUMBER(gpu_ns), NUMBER(thread->gpu.total_error), NUMBER(thread->gpu.count),
                    NUMBER_IF(!isnan(gpu_ns), thread->gpu.timing_error));
    }
}

static void say_unattributed(const struct ranges *ranges, struct evt_report *report,
                             const struct evt_summary *summary)
{
    const struct evt_stats *rest = &ranges->rest->all;
    g_autoptr(GString) text = g_string_new(NULL);

    if (!rest->count)
        return;
    g_string_printf(text, "In no %s: %s", ranges->key == EVT_BY_RANGE ? "range" : "operator",
                    evt_counted((double)rest->count, "operation", "operations").text);
    if (rest->timed && summary->total_ns > 0)
        g_string_append_printf(text, ", with %s (%s) of the GPU time",
                               evt_duration(rest->total).text,
                               evt_percent(rest->total / summary->total_ns).text);
    if (report->layout.one_table) /* which has no place for sentences */
        evt_report_warn(report, "%s", text->str);
    else
        evt_report_say(report, "%s.", text->str);
}

/* A range's estimate covers kernels that the whole may have none for. */
static double share_of(double gpu_ns, const struct evt_summary *summary)
{
    return summary->tally.unestimated && gpu_ns > summary->total_ns ? NAN
                                                                    : gpu_ns / summary->total_ns;
}

static void add_row(const struct ranges *ranges, const struct evt_share *share,
                    const struct evt_summary *summary)
{
    const struct evt_stats *gpu = &share->gpu;
    double gpu_ns = gpu_time_of(gpu);
    union evt_cell cells[] = {
        TEXT(share->name),
        TEXT(share->detail),
        NUMBER(share_of(gpu_ns, summary)),
        NUMBER_IF(share->calls || !ranges->used_stacks, share->calls),
        NUMBER_IF(share->calls, share->host_ns),
        NUMBER(share->launch_ns),
        NUMBER(gpu_ns),
        NUMBER(gpu->total_error),
        NUMBER(gpu_ns / (double)share->calls),
        NUMBER(share->kernels),
        NUMBER(gpu->count),
        NUMBER_IF(!isnan(gpu_ns), gpu->timing_error),
        NUMBER(gpu_time_of(&share->self_gpu)),
        NUMBER_IF(share->calls, share->self_host_ns),
    };

    evt_table_add(ranges->table, cells,
                  G_N_ELEMENTS(cells) - (ranges->key == EVT_BY_RANGE ? SELF_COLUMN_COUNT : 0));
}

static void end(void *state, struct evt_report *report, const struct evt_summary *summary)
{
    g_autofree struct ranges *ranges = state;
    g_autoptr(GPtrArray) shares = evt_attribution_finish(ranges->attribution);

    for (guint i = 0; i < shares->len; i++)
        add_row(ranges, shares->pdata[i], summary);
    if (shares->len)
        evt_report_say(report, "Each row includes the %s inside it.",
                       ranges->key == EVT_BY_RANGE ? "ranges" : "operators");
    else
        evt_view_lacks(report, summary,
                       ranges->key == EVT_BY_RANGE
                           ? "no range was recorded; mark some with NVTX or evtrace_range_push()"
                           : "no operator was recorded; use torch.autograd.profiler.emit_nvtx() "
                             "or evtrace_operator_begin(), or record PyTorch with --stacks python");
    if (ranges->used_stacks)
        evt_report_say(report, "For the calls and host time of PyTorch's operators, record with "
                               "--torch operators.");
    evt_unattributed_finish(ranges->rest);
    add_unattributed(ranges, report, summary);
    if (shares->len)
        say_unattributed(ranges, report, summary);
    evt_unattributed_free(ranges->rest);
}

const struct evt_view evt_range_view = {
    .name = "range", .title = "Ranges", .begin = begin_ranges, .visit = visit, .end = end};
const struct evt_view evt_operator_view = {
    .name = "op", .title = "Operators", .begin = begin_operators, .visit = visit, .end = end};
const struct evt_view evt_operator_type_view = {
    .name = "op-type", .title = "Operator types", .begin = begin_types, .visit = visit, .end = end};
