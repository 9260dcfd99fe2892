/* A graph's nodes and edges, and where in it each node stands. */
#ifndef EVT_GRAPH_TOPOLOGY_H
#define EVT_GRAPH_TOPOLOGY_H

#include <glib.h>

#include "driver/cuda.h"

/* A graph's own nodes, as an array of CUgraphNode. NULL if the driver refuses. */
GArray *evt_graph_list_nodes(CUgraph graph);

/* NULL if `node` is, or holds no graph. */
CUgraph evt_graph_child(CUgraphNode node);

/* False if it has allocation or conditional nodes, at any depth. */
bool evt_graph_can_be_cloned(CUgraph graph);

struct evt_edges {
    size_t count;
    CUgraphNode *from;
    CUgraphNode *to;
    uint64_t *types; /* 0 for a plain edge */
};

/* On failure there are none. Either way they have to be cleared. */
CUresult evt_edges_read(struct evt_edges *edges, CUgraph graph);
CUresult evt_edges_remove(const struct evt_edges *edges, CUgraph graph);
void evt_edges_clear(struct evt_edges *edges);

/* An update pairs the nodes of two graphs of one shape, by an order of edges that cannot be asked
 * for. A place is a hash of a node's type, of its surroundings and of all that leads to it. However
 * the driver pairs them, a node that is alone in its place gets the one in the same place.
 *
 * Returns those nodes by their places, child graphs included. `graph` may be NULL. */
GHashTable *evt_graph_places(CUgraph graph);

#endif
