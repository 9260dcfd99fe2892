/* Reads what a graph holds, child graphs included. */
#ifndef EVT_GRAPH_CONTENTS_H
#define EVT_GRAPH_CONTENTS_H

#include "recorder/thread.h"

struct evt_contents {
    GArray *nodes;       /* struct evt_node: its kernels, copies and memsets */
    GHashTable *numbers; /* their numbers, by the handle in the graph that was read */
    GHashTable *twins;   /* that handle, by the program's; for nodes of any type */
    int64_t others;
    bool names_objects;  /* some node refers to an event or the like, which may be destroyed */
    const char *refusal; /* why its nodes cannot be timed, or NULL */
};

/* `graph` is the program's `original`, or a clone of it; either may be NULL, for an empty result.
 */
void evt_contents_read(struct evt_contents *contents, struct evt_thread *thread,
                       struct evt_context *context, CUgraph graph, CUgraph original);
void evt_contents_clear(struct evt_contents *contents);

/* By the handle in the graph that was read; NULL for a node of another type. */
struct evt_node *evt_contents_find(const struct evt_contents *contents, CUgraphNode handle);

/* Follows the thread's call that has changed `node`. Returns whether that shows in a trace. */
bool evt_contents_follow(struct evt_node *node, struct evt_thread *thread,
                         struct evt_context *context);

/* A graph's own nodes, as an array of CUgraphNode. NULL if the driver refuses. */
GArray *evt_graph_list_nodes(CUgraph graph);

#endif
