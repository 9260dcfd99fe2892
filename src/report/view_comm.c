/* Kernels that communicate, by the kind of collective. */
#include "analysis/collectives.h"
#include "report/view.h"

static const struct evt_column columns[] = {
    {"kind", "collective", EVT_TEXT, EVT_ALWAYS, NULL},
    {"guess", "guess", EVT_TRUTH, EVT_ALWAYS, NULL},
    STATS_COLUMNS,
    TIMING_ERROR_COLUMN(NULL),
    {"bytes", "bytes", EVT_BYTES, EVT_IF_NONZERO, NULL},
    {"ranks", "ranks", EVT_COUNT, EVT_IF_NONZERO, NULL},
    {"gb_per_s", "GB/s", EVT_RATIO, EVT_IF_NONZERO, NULL},
    {"bus_gb_per_s", "bus GB/s", EVT_RATIO, EVT_IF_NONZERO, NULL},
    {"sized", NULL, EVT_COUNT, EVT_ALWAYS, NULL},
    {0},
};

static const struct evt_table_kind kind = {"collectives", NULL,        columns,
                                           "total_ns",    EVT_FOR_ALL, 0};

static void *begin(struct evt_report *report, G_GNUC_UNUSED const struct evt_query *query)
{
    evt_report_add_table(report, &kind);
    return g_new0(struct evt_collectives, 1);
}

static void visit(const struct evt_visit *visit, void *collectives)
{
    evt_collectives_add(collectives, visit);
}

static void say_overlap(struct evt_report *report, const struct evt_phase *whole)
{
    const struct evt_breakdown *time = &whole->time;
    double all = evt_communication(time);

    evt_report_say(report, "%s, in %s; compute hides %s of that, and %s is exposed",
                   evt_counted((double)whole->collectives, "collective", "collectives").text,
                   evt_duration(all).text, evt_percent(time->overlap / all).text,
                   evt_duration(time->parts[EVT_PART_COMMUNICATION]).text);
}

static void add_row(struct evt_report *report, const struct evt_summary *summary, int collective,
                    bool guess, const struct evt_collectives *collectives)
{
    const struct evt_stats *stats = &collectives->stats[collective][guess];
    struct evt_traffic_sums sums =
        guess ? (struct evt_traffic_sums){0} : collectives->traffic[collective];
    bool has_rates = sums.ns > 0;

    EVT_ADD_ROW(report->tables->pdata[0], TEXT(evt_collective_names[collective]), NUMBER(guess),
                STATS_CELLS(stats, summary->total_ns), TIMED(stats, timing_error),
                NUMBER_IF(sums.sized, sums.bytes), NUMBER_IF(sums.ranks, sums.ranks),
                NUMBER_IF(has_rates, sums.data_bytes / sums.ns),
                NUMBER_IF(has_rates, sums.bus_bytes / sums.ns), NUMBER(sums.sized));
}

static void say_traffic(struct evt_report *report, const struct evt_collectives *collectives)
{
    int64_t all = 0, sized = 0, grouped = 0;

    for (int i = 0; i < EVT_COLLECTIVE_KINDS; i++) {
        all += collectives->stats[i][0].count + collectives->stats[i][1].count;
        sized += collectives->traffic[i].sized;
        grouped += collectives->traffic[i].grouped;
    }
    if (collectives->alone)
        evt_report_say(report,
                       "The table has %s that NCCL ran for a group of one rank, which is not "
                       "communication.",
                       evt_counted((double)collectives->alone, "operation", "operations").text);
    if (sized && sized < all)
        evt_report_say(report, "Bytes and bandwidths leave out %s for which NCCL gave no size.",
                       evt_counted((double)(all - sized), "operation", "operations").text);
    if (grouped < sized)
        evt_report_say(report, "Bandwidths leave out %s whose group's size is not known.",
                       evt_counted((double)(sized - grouped), "operation", "operations").text);
    if (grouped > collectives->alone)
        evt_report_say(report, "A collective's time includes its wait for the other ranks, so the "
                               "links may be faster than these bandwidths.");
}

static void end(void *state, struct evt_report *report, const struct evt_summary *summary)
{
    g_autofree struct evt_collectives *collectives = state;
    const struct evt_phase *whole = &summary->whole;
    bool guessed = false;

    evt_collectives_finish(collectives);
    for (int i = 0; i < EVT_COLLECTIVE_KINDS; i++) {
        for (int guess = 0; guess < 2; guess++) {
            if (!collectives->stats[i][guess].count)
                continue;
            guessed |= guess;
            add_row(report, summary, i, guess, collectives);
        }
    }

    bool all_timed = evt_tally_is_fully_marked(&summary->tally);

    evt_report_fact(report, "communication_ns", EVT_TIME,
                    NUMBER_IF(all_timed, evt_communication(&whole->time)));
    evt_report_fact(report, "overlap_ns", EVT_TIME, NUMBER_IF(all_timed, whole->time.overlap));
    if (!whole->collectives && !collectives->alone)
        evt_view_lacks(report, summary,
                       "no kernel of NCCL's was recorded; --comm-kernels REGEX names others, and "
                       "'record --graph-nodes all' times those in graphs");
    else if (whole->collectives && all_timed)
        say_overlap(report, whole);
    say_traffic(report, collectives);
    if (guessed)
        evt_report_say(report,
                       "A guess comes from the kernel's name, where no NVTX range of NCCL's "
                       "names the collective.");
}

const struct evt_view evt_comm_view = {
    .name = "comm", .title = "Communication", .begin = begin, .visit = visit, .end = end};
