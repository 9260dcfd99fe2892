/* Kernels that communicate, by the kind of collective. */
#include "report/view.h"

enum {
    LONGEST_NAME = 128 /* the kind comes early in it */
};

static const struct evt_column columns[] = {
    {"kind", "collective", EVT_TEXT, EVT_ALWAYS, NULL},
    {"guess", "guess", EVT_TRUTH, EVT_ALWAYS, NULL},
    STATS_COLUMNS,
    {0},
};

static const struct evt_table_kind kind = {"collectives", NULL,        columns,
                                           "total_ns",    EVT_FOR_ALL, 0};

/* A name comes before those that it holds. */
static const char *const collectives[] = {
    "AllReduce", "AllGather", "ReduceScatter", "AllToAll", "Broadcast", "SendRecv", "Reduce",
    "Gather",    "Scatter",   "Send",          "Recv",     "Barrier",   "Other",
};

enum {
    OTHER = G_N_ELEMENTS(collectives) - 1
};

struct comm {
    struct evt_table *table;
    struct evt_stats stats[G_N_ELEMENTS(collectives)][2]; /* the second are guesses */
};

static void *begin(struct evt_report *report, G_GNUC_UNUSED const struct evt_query *query)
{
    struct comm *comm = g_new0(struct comm, 1);

    comm->table = evt_report_add_table(report, &kind);
    return comm;
}

static size_t collective_in(const char *name)
{
    char letters[LONGEST_NAME + 1];
    size_t length = 0, found = 0;

    for (; *name && length < LONGEST_NAME; name++)
        if (*name != '_')
            letters[length++] = *name;
    letters[length] = 0;
    while (found < OTHER && !strcasestr(letters, collectives[found]))
        found++;
    return found;
}

/* NCCL has a domain of its own; PyTorch wraps it in ranges such as "nccl:all_reduce". */
static size_t collective_around(const struct evt_range *range)
{
    for (; range; range = range->parent) {
        bool is_nccl = g_str_equal(range->detail, "NCCL") || g_str_has_prefix(range->name, "nccl");

        if (is_nccl && collective_in(range->name) != OTHER)
            return collective_in(range->name);
    }
    return OTHER;
}

/* One kernel of NCCL's runs several kinds of collective, so its name is only a hint. */
static void visit(const struct evt_visit *visit, void *state)
{
    const struct evt_item *item = visit->item;

    if (!visit->chosen || !visit->slice.communicates)
        return;

    size_t known = collective_around(item->range);
    bool guess = known == OTHER;

    evt_stats_add(&((struct comm *)state)->stats[guess ? collective_in(item->name) : known][guess],
                  &item->op, item->duration_ns);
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

static void end(void *state, struct evt_report *report, const struct evt_summary *summary)
{
    g_autofree struct comm *comm = state;
    const struct evt_phase *whole = &summary->whole;
    bool guessed = false;

    for (size_t i = 0; i < G_N_ELEMENTS(collectives); i++) {
        for (int guess = 0; guess < 2; guess++) {
            struct evt_stats *stats = &comm->stats[i][guess];

            if (!stats->count)
                continue;
            evt_stats_finish(stats);
            guessed |= guess;
            EVT_ADD_ROW(comm->table, TEXT(collectives[i]), NUMBER(guess),
                        STATS_CELLS(stats, summary->total_ns));
        }
    }

    bool all_timed = !evt_tally_flagged(&summary->tally, EVT_FLAG_SKIPPED);

    evt_report_fact(report, "communication_ns", EVT_TIME,
                    NUMBER_IF(all_timed, evt_communication(&whole->time)));
    evt_report_fact(report, "overlap_ns", EVT_TIME, NUMBER_IF(all_timed, whole->time.overlap));
    if (!whole->collectives)
        evt_view_lacks(report, summary,
                       "no kernel of NCCL's was recorded; --comm-kernels REGEX names others, and "
                       "'record --graph-nodes all' times those in graphs");
    else if (all_timed)
        say_overlap(report, whole);
    if (guessed)
        evt_report_say(report,
                       "A guess comes from the kernel's name, where no NVTX range of NCCL's "
                       "names the collective.");
}

const struct evt_view evt_comm_view = {"comm", "Communication", false, begin, visit, end};
