/* What an executable graph holds, and one replay's stamps: all that the collector needs of it. */
#ifndef EVT_CORE_PLAN_H
#define EVT_CORE_PLAN_H

#include "core/label.h"
#include "core/stamps.h"

struct evt_node {
    struct evt_op op; /* its kind, flags, number, and shape or size */
    const struct evt_kernel_info *kernel;
    struct evt_label *label; /* open at its capture; holds a reference */
    uint32_t before;         /* its stamps */
    uint32_t after;
    bool disabled;
    bool filtered;
};

/* Immutable and reference-counted. */
struct evt_plan {
    struct evt_graph_info info;
    GArray *parts; /* struct evt_graph_part */
    GArray *nodes; /* struct evt_node: the kernels, copies and memsets that run */
};

/* `nodes` is an array of struct evt_node, and `reason` a static string. If `before`, which may be
 * NULL, lists the same, its id is kept. */
struct evt_plan *evt_plan_new(const GArray *nodes, int64_t others, const char *reason,
                              const struct evt_plan *before);

/* Both accept NULL. */
struct evt_plan *evt_plan_ref(struct evt_plan *plan);
void evt_plan_unref(struct evt_plan *plan);

/* An array of struct evt_node that drops their labels. */
GArray *evt_nodes_new(void);

/* Goes with a graph launch. Starts out zeroed; each member holds a reference. */
struct evt_replay {
    struct evt_plan *plan;
    struct evt_stamps *written; /* on the device, if the nodes are timed */
    struct evt_stamps
        *gathered; /* on the host: the same, then the time at which they were copied */
};

void evt_replay_clear(struct evt_replay *replay);

/* For one with stamps that was launched, and will not be seen to end. */
void evt_replay_abandon(const struct evt_replay *replay);

#endif
