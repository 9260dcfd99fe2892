/* Totals of a recording, and its operations grouped by name. */
#ifndef EVT_ANALYSIS_SUMMARY_H
#define EVT_ANALYSIS_SUMMARY_H

#include "analysis/recording.h"
#include "analysis/stats.h"

struct evt_group {
    enum evt_kind kind;
    char *name;
    struct evt_stats stats;
    double bytes;
    double timed_bytes;
    double timed_ns;
    int64_t upper_bounds;
};

/* Counts of items. Starts out zeroed. */
struct evt_tally {
    int64_t kinds[EVT_KIND_COUNT];
    int64_t flags[32]; /* by bit number */
    int64_t unreadable;
};

void evt_tally_add(struct evt_tally *tally, const struct evt_item *item);

static inline int64_t evt_tally_flagged(const struct evt_tally *tally, enum evt_flag flag)
{
    return tally->flags[__builtin_ctz(flag)];
}

struct evt_summary {
    const struct evt_recording *recording;
    GPtrArray *groups; /* largest total first */
    struct evt_tally tally;
    struct evt_counts counts;
    int64_t operations;
    double total_ns;
    double total_error_ns;
    bool complete;
    GPtrArray *findings; /* char *: hangs and faults */
    GPtrArray *warnings; /* char *: everything that limits these figures */
};

struct evt_summary *evt_summary_new(const struct evt_recording *recording, bool mangled);
void evt_summary_free(struct evt_summary *summary);

#endif
