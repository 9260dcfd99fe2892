#include "report/view.h"

#include "report/say.h"
#include "wording/data_quality.h"
#include "wording/doubts.h"
#include "wording/hang_report.h"

const struct evt_view *const evt_views[] = {
    &evt_summary_view,       &evt_kernel_view, &evt_copy_view,
    &evt_api_view,           &evt_range_view,  &evt_operator_view,
    &evt_operator_type_view, &evt_step_view,   &evt_stream_view,
    &evt_gap_view,           &evt_comm_view,   &evt_rank_view,
    &evt_memory_view,        &evt_graph_view,  &evt_line_view,
    &evt_function_view,      &evt_module_view, NULL,
};

struct run {
    const struct evt_view *const *views;
    void **states;
};

static void visit_all(const struct evt_visit *visit, void *pointer)
{
    const struct run *run = pointer;

    for (size_t i = 0; run->views[i]; i++)
        if (run->views[i]->visit)
            run->views[i]->visit(visit, run->states[i]);
}

/* Takes over `from`. */
static void move_lines(GPtrArray *to, GPtrArray *from)
{
    for (guint i = 0; i < from->len; i++)
        g_ptr_array_add(to, g_strdup(from->pdata[i]));
    g_ptr_array_unref(from);
}

static void take_notes(struct evt_report *report, const struct evt_summary *summary)
{
    move_lines(report->hang_report, evt_hang_report(summary->recording));
    evt_say_shared_gpu(report, summary, "");
    if (!g_str_equal(report->view, evt_summary_view.name)) /* which has them at its top */
        move_lines(report->warnings, evt_describe_doubts(summary));
    evt_warn_of_graphs(report, summary, "");
    move_lines(report->warnings, evt_data_quality_notes(summary->recording, &summary->tally));
}

static void state_doubts(struct evt_report *report, const struct evt_summary *summary)
{
    struct evt_doubts doubts = evt_find_doubts(summary);
    g_autoptr(GString) keys = g_string_new(NULL);

    g_string_append(keys, doubts.wide_error_bars ? "|wide_error_bars" : "");
    g_string_append(keys, doubts.shared_gpu ? "|shared_gpu" : "");
    g_string_append(keys, doubts.missing_durations ? "|missing_durations" : "");
    g_string_append(keys, doubts.unexplained_wait_ns > 0 ? "|unexplained_waits" : "");
    evt_report_fact(report, "trusted", EVT_TRUTH, NUMBER(evt_is_trusted(doubts)));
    evt_report_fact(report, "doubts", EVT_TEXT, TEXT(keys->len ? keys->str + 1 : ""));
}

static void drop_report(void *report)
{
    evt_report_free(report);
}

/* One report that suits the layout is enough. */
static char *check_all(const GPtrArray *reports)
{
    for (guint i = 0; i < reports->len; i++) {
        g_autofree char *complaint = evt_report_check(reports->pdata[i]);

        if (!complaint)
            return NULL;
    }
    return evt_report_check(reports->pdata[0]);
}

/* Views free their state only by ending, so a refused run passes over a recording without traces.
 */
GPtrArray *evt_run_views(const struct evt_view *const *views, struct evt_query *query,
                         const struct evt_layout *layout, char **complaint)
{
    g_autoptr(GPtrArray) reports = g_ptr_array_new_with_free_func(drop_report);
    g_autoptr(GPtrArray) states = g_ptr_array_new();
    struct evt_recording *nothing = evt_recording_new(NULL);
    bool needs_steps = query->filter.first_step, needs_items = false;
    bool needs_windows = evt_query_needs_windows(query);

    for (guint i = 0; views[i]; i++) {
        g_ptr_array_add(reports, evt_report_new(views[i]->name, views[i]->title, layout));
        g_ptr_array_add(states, views[i]->begin(reports->pdata[i], query));
        needs_steps |= views[i]->needs_steps;
        needs_items |= views[i]->visit != NULL;
        needs_windows |= views[i]->needs_windows;
        query->with_scores |= views[i]->needs_scores;
    }
    *complaint = check_all(reports);
    if (!*complaint)
        evt_query_place_times(query);
    if (needs_steps && !*complaint)
        evt_query_infer_steps(query);
    if (needs_windows && !*complaint)
        evt_query_find_windows(query);

    struct evt_summary *summary = *complaint
                                      ? evt_summary_new(nothing, false)
                                      : evt_summary_scan(query, needs_items ? visit_all : NULL,
                                                         &(struct run){views, states->pdata});
    struct evt_report *first = reports->pdata[0];

    take_notes(first, summary);
    for (guint i = 0; views[i]; i++) {
        evt_report_fact(reports->pdata[i], "estimated", EVT_TRUTH,
                        NUMBER(evt_tally_flagged(&summary->tally, EVT_FLAG_SKIPPED) > 0));
        state_doubts(reports->pdata[i], summary);
        views[i]->end(states->pdata[i], reports->pdata[i], summary);
        evt_report_finish(reports->pdata[i]);
    }
    evt_summary_free(summary);
    evt_recording_free(nothing);
    return *complaint ? NULL : g_steal_pointer(&reports);
}

struct evt_report *evt_summary_report(const struct evt_summary *summary,
                                      const struct evt_layout *layout)
{
    const struct evt_view *view = &evt_summary_view;
    struct evt_report *report = evt_report_new(view->name, view->title, layout);
    struct evt_query query = {
        .recording = summary->recording, .mangled = summary->mangled, .filter = summary->filter};

    take_notes(report, summary);
    view->end(view->begin(report, &query), report, summary);
    evt_report_finish(report);
    return report;
}

void evt_say_gpu_time(struct evt_report *report, const char *counted, struct evt_total total)
{
    if (total.timing_error_ns > 0)
        evt_report_say(report, "%s, %s of GPU time (timing error %s)", counted,
                       evt_duration(total.ns).text, evt_duration(total.timing_error_ns).text);
    else
        evt_report_say(report, "%s, %s of GPU time", counted, evt_duration(total.ns).text);
}

void evt_say_shared_gpu(struct evt_report *report, const struct evt_summary *summary,
                        const char *prefix)
{
    double timed = (double)(summary->tally.by_events + summary->tally.by_stamps);
    double shared = (double)evt_tally_flagged(&summary->tally, EVT_FLAG_SHARED_GPU);

    if (shared > 0)
        evt_report_say(report,
                       "%sWarning: another process used the GPU during %s of the timed operations. "
                       "Totals, means and idle times include its turns, and can be far off; "
                       "medians suffer least.",
                       prefix, evt_percent(shared / timed).text);
}

void evt_view_lacks(struct evt_report *report, const struct evt_summary *summary, const char *cure)
{
    report->missing = g_strconcat(evt_filter_is_set(&summary->filter)
                                      ? "nothing for this view passes the filters; or else "
                                      : "",
                                  cure, NULL);
}
