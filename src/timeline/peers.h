/* Remembers the latest durations of each kernel in each shape, which stand in for a launch whose
 * own marks say little. */
#ifndef EVT_TIMELINE_PEERS_H
#define EVT_TIMELINE_PEERS_H

#include <glib.h>

#include "model/model.h"

enum {
    EVT_RECENT = 7
};

/* The last few values of a series. Starts out zeroed. */
struct evt_recent {
    int64_t values[EVT_RECENT];
    uint64_t count;
};

void evt_recent_add(struct evt_recent *recent, int64_t value);

/* Of a series that is not empty. The spread is half the range, less the extremes if there are
 * enough values. */
int64_t evt_recent_median(const struct evt_recent *recent);
int64_t evt_recent_least(const struct evt_recent *recent);
int64_t evt_recent_most(const struct evt_recent *recent);
int64_t evt_recent_spread(const struct evt_recent *recent);

/* The mean of the values within `reach` of `value`, if they are several and the majority. Otherwise
 * `value`. */
int64_t evt_recent_consensus(const struct evt_recent *recent, int64_t value, int64_t reach);

/* From the best measured to the worst. */
struct evt_peers {
    uint64_t key[4];
    struct evt_recent queued; /* lay between two marks that were both queued in time */
    struct evt_recent idle;   /* started on an idle stream, and outlasted their stop mark's call */
    struct evt_recent late;   /* ended before their stop mark arrived */
    struct evt_recent calls;  /* not durations: how long the calls of all those took */
    unsigned late_returns;    /* of calls, in a row */
    unsigned queued_in_a_row; /* since the latest idle one */
    bool has_unchecked_idle;  /* no gated launch has been compared with the latest idle one */
};

struct evt_peer_table;

struct evt_peer_table *evt_peer_table_new(void);
void evt_peer_table_free(struct evt_peer_table *table);

/* Valid until the next call. */
struct evt_peers *evt_peers_of(struct evt_peer_table *table, const struct evt_op *op);

/* The best series that is not empty, or NULL. */
const struct evt_recent *evt_best_peers(const struct evt_peers *peers);

#endif
