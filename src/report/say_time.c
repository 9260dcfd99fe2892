/* How busy the GPU was, past start-up and in the whole run, and what evtrace cost. */
#include "report/say.h"

#define MUCH 0.1 /* of the time */
#define SLOW_RANGE_NS \
    3000 /* what a range with a long payload costs the host, as one of XLA's does */

const struct evt_part_name evt_part_names[EVT_PART_COUNT] = {
    [EVT_PART_COMPUTE] = {"compute", "compute"},
    [EVT_PART_COMMUNICATION] = {"communication", "communication"},
    [EVT_PART_COPY] = {"copies", "copies"},
    [EVT_PART_LAUNCH] = {"launches", "launches"},
    [EVT_PART_SYNC] = {"synchronization", "synchronization"},
    [EVT_PART_HOST] = {"host", "host code"},
    [EVT_PART_CALLS] = {"calls", "driver calls"},
    [EVT_PART_QUEUED] = {"dependencies", "dependencies"},
    [EVT_PART_TRACER] = {"tracer", "evtrace's overhead, at least"},
    [EVT_PART_UNTIMED] = {"untimed", "not timed"},
    [EVT_PART_PAUSED] = {"paused", "paused"},
};

static void append_share(GString *text, const char *label, double ns, double whole_ns)
{
    g_string_append_printf(text, "%s %s (%s)", label, evt_duration(ns).text,
                           evt_percent(ns / whole_ns).text);
}

static void append_shares(GString *text, const struct evt_breakdown *time, double whole_ns)
{
    append_share(text, "GPU busy", evt_busy(time), whole_ns);
    append_share(text, ", idle", evt_idle(time), whole_ns);
    if (time->parts[EVT_PART_UNTIMED] >= 1)
        append_share(text, ", not timed", time->parts[EVT_PART_UNTIMED], whole_ns);
}

static void say_idle_causes(struct evt_report *report, const struct evt_breakdown *time)
{
    g_autoptr(GString) text = g_string_new(NULL);

    for (int part = 0; part < EVT_PART_COUNT; part++)
        if (evt_part_in(part, EVT_PARTS_IDLE) && time->parts[part] > evt_idle(time) / 200)
            g_string_append_printf(text, "%s%s %s",
                                   text->len ? ", " : "idle for: ", evt_part_names[part].words,
                                   evt_duration(time->parts[part]).text);
    if (text->len)
        evt_report_say(report, "%s", text->str);
}

static void say_steady(struct evt_report *report, const struct evt_summary *summary,
                       const struct evt_verdict *verdict)
{
    g_autoptr(GString) text = g_string_new(NULL);

    g_string_printf(text, "%s%s: ", summary->has_steady_part ? "Past start-up" : "Whole run",
                    verdict->estimated ? ", by estimate" : "");
    append_shares(text, &verdict->time, verdict->own_ns);
    evt_report_say(report, "%s", text->str);
    say_idle_causes(report, &verdict->time);
}

static void say_whole(struct evt_report *report, const struct evt_phase *whole)
{
    g_autoptr(GString) text = g_string_new(NULL);
    struct evt_breakdown time = evt_phase_likely_time(whole);
    double tracer_ns = time.parts[EVT_PART_TRACER];

    g_string_printf(text, "With start-up%s: ", whole->skipped ? ", by estimate" : "");
    append_shares(text, &time, evt_elapsed(&time));
    if (tracer_ns > 0)
        append_share(text, ", evtrace at least", tracer_ns, evt_elapsed(&time));
    evt_report_say(report, "%s", text->str);
}

static bool is_hooked_by_cupti(const struct evt_recording *recording)
{
    for (guint i = 0; i < recording->traces->len; i++)
        if (g_str_equal(((struct evt_trace *)recording->traces->pdata[i])->process.hook, "cupti"))
            return true;
    return false;
}

static const char *cure_for_overhead(const struct evt_summary *summary)
{
    if (evt_tally_flagged(&summary->tally, EVT_FLAG_NODE) > summary->operations / 2)
        return " --graph-nodes off lowers it.";
    return summary->whole.skipped ? "" : " --sample 64 lowers it.";
}

/* A trace shows the time in evtrace's own code and marks, but not all that they cost. */
static void say_overhead(struct evt_report *report, const struct evt_summary *summary,
                         const struct evt_breakdown *time)
{
    g_autoptr(GString) text = g_string_new(NULL);
    double ns = MAX(time->parts[EVT_PART_TRACER] - time->setup, 0);
    double share = ns / evt_elapsed(time);

    if (time->parts[EVT_PART_TRACER] <= 0)
        return;
    append_share(text, "That leaves out evtrace's overhead of at least", ns, evt_elapsed(time));
    if (time->setup > 0)
        g_string_append_printf(text, ", and %s to calibrate or prepare graphs",
                               evt_duration(time->setup).text);
    evt_report_say(report, "%s.%s", text->str, share > MUCH ? cure_for_overhead(summary) : "");
    evt_report_say(report, "  It is a lower bound: %s as the program's own time.",
                   is_hooked_by_cupti(summary->recording)
                       ? "CUPTI's dispatch and a slowed driver count"
                       : "a slowed driver and colder caches count");
    if ((double)summary->tally.kinds[EVT_KIND_RANGE] * SLOW_RANGE_NS > MUCH * evt_elapsed(time))
        evt_report_say(report, "  So does recording its many ranges, each up to a few us; --nvtx "
                               "off leaves out NVTX's.");
}

static void state_whole(struct evt_report *report, const struct evt_breakdown *time)
{
    evt_report_fact(report, "busy_ns", EVT_TIME, NUMBER(evt_busy(time)));
    evt_report_fact(report, "busy_timing_error_ns", EVT_TIME,
                    NUMBER_IF(evt_busy(time) > 0, time->timing_error));
    evt_report_fact(report, "idle_ns", EVT_TIME, NUMBER(evt_idle(time)));
    evt_report_fact(report, "tracer_ns", EVT_TIME, NUMBER(time->parts[EVT_PART_TRACER]));
}

static void state_steady(struct evt_report *report, const struct evt_verdict *verdict)
{
    const struct evt_breakdown *time = &verdict->time;
    bool known = verdict->bound != EVT_PART_UNTIMED;

    evt_report_fact(report, "steady_ns", EVT_TIME, NUMBER_IF(verdict->own_ns > 0, verdict->own_ns));
    evt_report_fact(report, "steady_busy_ns", EVT_TIME, NUMBER_IF(known, evt_busy(time)));
    evt_report_fact(report, "steady_idle_ns", EVT_TIME, NUMBER_IF(known, evt_idle(time)));
    evt_report_fact(report, "steady_busy_share", EVT_SHARE, NUMBER_IF(known, verdict->busy_share));
    evt_report_fact(report, "steady_tracer_ns", EVT_TIME,
                    NUMBER_IF(known, time->parts[EVT_PART_TRACER]));
}

void evt_say_time(struct evt_report *report, const struct evt_summary *summary)
{
    struct evt_verdict verdict = evt_judge(summary);

    state_whole(report, &summary->whole.time);
    if (verdict.own_ns > 0)
        say_steady(report, summary, &verdict);
    evt_say_verdict(report, summary, &verdict);
    state_steady(report, &verdict);
    evt_report_fact(report, "tracer_setup_ns", EVT_TIME, NUMBER(summary->whole.time.setup));
    evt_report_fact(report, "tracer_is_lower_bound", EVT_TRUTH, NUMBER(true));
    if (verdict.own_ns <= 0)
        return;
    say_overhead(report, summary, &verdict.time);
    if (summary->has_steady_part)
        say_whole(report, &summary->whole);
}
