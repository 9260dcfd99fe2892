/* The host's time in driver calls, without evtrace's. */
#include "report/view.h"

static const struct evt_column columns[] = {
    NSYS_COLUMNS("Num Calls"),
    {"name", "call", EVT_NAME, EVT_ALWAYS, "Name"},
    ERROR_COLUMN("Total Error (ns)"),
    {"failed", "failed", EVT_COUNT, EVT_IF_NONZERO, "Failed"},
    {0},
};

static const struct evt_table_kind kind = {"calls", NULL, columns, "total_ns", EVT_FOR_ALL, 0};

struct call {
    const char *name; /* the trace's */
    struct evt_stats stats;
    int64_t failed;
};

struct calls {
    struct evt_table *table;
    GPtrArray *list;
    GHashTable *by_name;
};

static void *begin(struct evt_report *report, G_GNUC_UNUSED const struct evt_query *query)
{
    struct calls *calls = g_new(struct calls, 1);

    *calls =
        (struct calls){evt_report_add_table(report, &kind), g_ptr_array_new_with_free_func(g_free),
                       g_hash_table_new(g_str_hash, g_str_equal)};
    return calls;
}

static void visit(const struct evt_visit *visit, void *state)
{
    const struct evt_op *op = &visit->item->op;
    struct calls *calls = state;

    if (!visit->chosen || !evt_op_is_call(op))
        return;

    const char *name = evt_trace_name(visit->item->trace, EVT_RECORD_CALL, op->call);
    struct call *call = g_hash_table_lookup(calls->by_name, name);
    /* Sampling spares a launch that it skips the reading of the clock. */
    struct evt_op as_timed = {
        .stratum = op->stratum,
        .flags = op->flags & EVT_FLAG_SKIPPED ? EVT_FLAG_SKIPPED
                                              : EVT_FLAG_TIMED | (op->flags & EVT_FLAG_SAMPLED),
    };

    if (!call) {
        call = g_new0(struct call, 1);
        call->name = *name ? name : "(unnamed call)";
        g_ptr_array_add(calls->list, call);
        g_hash_table_insert(calls->by_name, (void *)name, call);
    }
    evt_stats_add(&call->stats, &as_timed, MAX(op->return_ns - op->call_ns, 0));
    call->failed += op->result != 0;
}

static void end(void *state, struct evt_report *report, const struct evt_summary *summary)
{
    g_autofree struct calls *calls = state;
    double count = 0, sum_ns = 0;

    for (guint i = 0; i < calls->list->len; i++) {
        struct call *call = calls->list->pdata[i];

        evt_stats_finish(&call->stats);
        count += (double)call->stats.count;
        sum_ns += call->stats.total;
    }
    for (guint i = 0; i < calls->list->len; i++) {
        const struct call *call = calls->list->pdata[i];

        EVT_ADD_ROW(calls->table, NSYS_CELLS(&call->stats, sum_ns), TEXT(call->name),
                    TIMED(&call->stats, total_error), NUMBER(call->failed));
    }
    if (count > 0)
        evt_report_say(report, "%s, %s of host time ('record --api all' keeps every call)",
                       evt_counted(count, "driver call", "driver calls").text,
                       evt_duration(sum_ns).text);
    else
        evt_view_lacks(report, summary,
                       "no driver call was recorded; 'record --api all' keeps every one");
    g_hash_table_unref(calls->by_name);
    g_ptr_array_unref(calls->list);
}

const struct evt_view evt_api_view = {"api", "Driver calls", false, begin, visit, end};
