/* A view turns one pass over a recording into a report. docs/reports.md describes each. */
#ifndef EVT_REPORT_VIEW_H
#define EVT_REPORT_VIEW_H

#include "analysis/summary.h"
#include "report/report.h"

struct evt_view {
    const char *name;
    const char *title;
    /* Adds the tables, and returns the state for the other two. It reads no item. */
    void *(*begin)(struct evt_report *report, const struct evt_query *query);
    evt_visitor *visit; /* may be NULL */
    /* Fills the report, and frees the state. */
    void (*end)(void *state, struct evt_report *report, const struct evt_summary *summary);
    /* What it reads of the query that takes extra work; see struct evt_query. */
    bool needs_steps;
    bool needs_windows;
    bool needs_scores;
};

extern const struct evt_view evt_summary_view, evt_kernel_view, evt_copy_view, evt_api_view,
    evt_range_view, evt_operator_view, evt_operator_type_view, evt_step_view, evt_stream_view,
    evt_gap_view, evt_comm_view, evt_rank_view, evt_memory_view, evt_graph_view, evt_line_view,
    evt_function_view, evt_module_view;

/* Those that --by takes, until a NULL. */
extern const struct evt_view *const evt_views[];

/* Makes a report for each of `views`, which end with a NULL, in one pass, and a second if steps
 * have to be inferred. The first report gets the findings and the recording's warnings. Returns
 * them for g_ptr_array_unref(); or NULL, with a `complaint` to g_free(), if the layout does not
 * suit them. */
GPtrArray *evt_run_views(const struct evt_view *const *views, struct evt_query *query,
                         const struct evt_layout *layout, char **complaint);

/* The default report, of a pass that is already made. */
struct evt_report *evt_summary_report(const struct evt_summary *summary,
                                      const struct evt_layout *layout);

/* For a view without rows: says `cure`, and that the filters may be the cause if there are any. */
void evt_view_lacks(struct evt_report *report, const struct evt_summary *summary, const char *cure);

#define NO_GPU_WORK "no GPU work was recorded; 'evtrace info' says how the program was traced"

/* Whose row it is. */
#define PROCESS_COLUMNS                               \
    {"rank", "rank", EVT_INDEX, EVT_IF_VARIED, NULL}, \
    {                                                 \
        "pid", "pid", EVT_INDEX, EVT_IF_VARIED, NULL  \
    }
#define PROCESS_CELLS(trace) \
    NUMBER_IF((trace)->process.rank >= 0, (trace)->process.rank), NUMBER((trace)->process.pid)

/* Of a struct evt_judged_gpu; see wording/slow_gpus.h. */
#define SCORE_COLUMNS                                            \
    {"peer_score", "vs peers", EVT_SCORE, EVT_ALWAYS, NULL},     \
        {"peer_score_error", NULL, EVT_SCORE, EVT_ALWAYS, NULL}, \
        {"past_score", "vs past", EVT_SCORE, EVT_ALWAYS, NULL},  \
        {"past_score_error", NULL, EVT_SCORE, EVT_ALWAYS, NULL}, \
    {                                                            \
        "state", "state", EVT_TEXT, EVT_ALWAYS, NULL             \
    }
#define SCORE_CELLS(gpu)                                                 \
    SCORE_AND_ERROR((gpu)->verdict.peers), SCORE_AND_ERROR((gpu)->past), \
        TEXT(evt_gpu_state_name((gpu)->verdict.state))
#define SCORE_AND_ERROR(score) \
    NUMBER((score).ratio), NUMBER_IF(!isnan((score).ratio), (score).error)

/* How the summaries of `nsys stats` begin. */
#define NSYS_COLUMNS(count_heading)                                      \
    {"percent", "share", EVT_PERCENT, EVT_ALWAYS, "Time (%)"},           \
        {"total_ns", "total", EVT_TIME, EVT_ALWAYS, "Total Time (ns)"},  \
        {"count", "count", EVT_COUNT, EVT_ALWAYS, count_heading},        \
        {"mean_ns", "mean", EVT_MEAN_TIME, EVT_ALWAYS, "Avg (ns)"},      \
        {"median_ns", "median", EVT_MEAN_TIME, EVT_IF_ROOM, "Med (ns)"}, \
        {"min_ns", "min", EVT_TIME, EVT_IF_ROOM, "Min (ns)"},            \
        {"max_ns", "max", EVT_TIME, EVT_IF_ROOM, "Max (ns)"},            \
    {                                                                    \
        "stddev_ns", "stddev", EVT_MEAN_TIME, EVT_IF_ROOM, "StdDev (ns)" \
    }
#define NSYS_CELLS(stats, sum_ns)                                                            \
    NUMBER_IF((stats)->timed, 100 * (stats)->total / (sum_ns)), TIMED(stats, total),         \
        NUMBER((stats)->count), TIMED(stats, mean), TIMED(stats, median), TIMED(stats, min), \
        TIMED(stats, max), TIMED(stats, deviation)

/* Half of a 95% interval around a total that sampling makes an estimate. */
#define ERROR_COLUMN(heading)                                      \
    {                                                              \
        "total_error_ns", "+/-", EVT_TIME, EVT_IF_NONZERO, heading \
    }

/* The sum of the error bars in a total. */
#define TIMING_ERROR_COLUMN(heading)                               \
    {                                                              \
        "timing_error_ns", "error", EVT_TIME, EVT_IF_WIDE, heading \
    }

/* Likewise in a table of parts, where it holds for each of the busy ones. */
#define BUSY_ERROR_COLUMN                                       \
    {                                                           \
        "timing_error_ns", "error", EVT_TIME, EVT_IF_ROOM, NULL \
    }
#define BUSY_ERROR_CELL(time, count) NUMBER_IF(evt_busy(time) > 0, (time)->timing_error / (count))

/* Durations in short, with their share of `sum_ns`. */
#define STATS_COLUMNS                                                          \
    {"share", "share", EVT_SHARE, EVT_ALWAYS, NULL},                           \
        {"count", "count", EVT_COUNT, EVT_ALWAYS, NULL},                       \
        {"total_ns", "total", EVT_TIME, EVT_ALWAYS, NULL}, ERROR_COLUMN(NULL), \
        {"mean_ns", "mean", EVT_MEAN_TIME, EVT_ALWAYS, NULL},                  \
        {"median_ns", "median", EVT_MEAN_TIME, EVT_IF_ROOM, NULL},             \
        {"min_ns", "min", EVT_TIME, EVT_IF_ROOM, NULL},                        \
    {                                                                          \
        "max_ns", "max", EVT_TIME, EVT_IF_ROOM, NULL                           \
    }
#define STATS_CELLS(stats, sum_ns)                                                                \
    NUMBER_IF((stats)->timed, (stats)->total / (sum_ns)), NUMBER((stats)->count),                 \
        TIMED(stats, total), TIMED(stats, total_error), TIMED(stats, mean), TIMED(stats, median), \
        TIMED(stats, min), TIMED(stats, max)

/* A member of struct evt_stats, which is unknown if nothing was timed. */
#define TIMED(stats, member) NUMBER_IF((stats)->timed, (stats)->member)

#endif
