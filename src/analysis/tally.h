/* Counts of items: by kind, by flag, and by how they were timed. */
#ifndef EVT_ANALYSIS_TALLY_H
#define EVT_ANALYSIS_TALLY_H

#include "timeline/timeline.h"

/* Starts out zeroed. */
struct evt_tally {
    int64_t kinds[EVT_KIND_COUNT];
    int64_t flags[64]; /* by bit number */
    int64_t unreadable;
    /* A GPU operation counts in one of these three, unless sampling skipped it. */
    int64_t by_events;
    int64_t by_stamps;
    int64_t without_duration;
    int64_t unestimated; /* skipped, with none of their name timed; only a summary counts these */
    int64_t failed;      /* given marks, which could not be placed or read */
    /* Of programmatic dependent launches that were given marks. */
    int64_t overlap_kept;
    int64_t overlap_lost;
    /* The flags of the operations that another --timer would have served better. */
    evt_flags auto_helps;
    evt_flags stamps_help;
    /* The latest stretch in which a monitored process was traced in full. */
    int64_t detail_from_ns;
    int64_t detail_to_ns;
};

void evt_tally_add(struct evt_tally *tally, const struct evt_item *item);
void evt_tally_merge(struct evt_tally *tally, const struct evt_tally *more);

static inline int64_t evt_tally_flagged(const struct evt_tally *tally, evt_flags flag)
{
    return tally->flags[__builtin_ctzll(flag)];
}

/* Whether so few operations were left without marks that overlap and waiting can be measured. */
bool evt_tally_is_fully_marked(const struct evt_tally *tally);

#endif
