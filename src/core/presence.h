/* What other threads can learn about one of the program's: its open call and its open ranges. */
#ifndef EVT_CORE_PRESENCE_H
#define EVT_CORE_PRESENCE_H

#include <glib.h>

#include "core/label.h"
#include "driver/calls.h"

/* Written by its own thread alone. */
struct evt_presence {
    const struct evt_call *_Atomic call;
    _Atomic int64_t call_ns;
    struct evt_label *label; /* the innermost open range; holds a reference */
    atomic_bool label_locked;
    GList link;
};

/* `presence` starts out zeroed. */
void evt_presence_add(struct evt_presence *presence);
void evt_presence_remove(struct evt_presence *presence);

/* In a forked child, where only the calling thread is left. `own` may be NULL. */
void evt_presence_keep_only(struct evt_presence *own);

/* Takes over the reference to `label`, and returns that to the one before. */
struct evt_label *evt_presence_swap_label(struct evt_presence *presence, struct evt_label *label);

struct evt_sighting {
    const struct evt_call *call; /* or NULL */
    const struct evt_label *label;
};

/* When the longest open call began, or INT64_MAX if there is none. */
int64_t evt_presence_oldest_call(bool with_syncs);

/* Calls `visit` for each thread, under a lock. */
void evt_presence_each(void (*visit)(const struct evt_sighting *, void *), void *data);

#endif
