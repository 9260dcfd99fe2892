#include "graph.h"

#include <stdlib.h>
#include <string.h>

static struct sim_pool graphs = {.size = sizeof(struct CUgraph_st)};
static struct sim_pool nodes = {.size = sizeof(struct CUgraphNode_st)};
static const struct edge_data plain;

CUresult sim_graph_create(CUgraph *graph)
{
    *graph = sim_handle_new(&graphs);
    return CUDA_SUCCESS;
}

static void free_graph(CUgraph graph);

static void free_node(CUgraphNode node)
{
    if (sim_work_has_child(&node->work))
        free_graph(node->work.child.graph);
    free(node->edges);
    sim_handle_free(&nodes, node);
}

static void free_graph(CUgraph graph)
{
    for (size_t i = 0; i < graph->nodes.count; i++)
        free_node(graph->nodes.at[i]);
    sim_nodes_clear(&graph->nodes);
    sim_handle_free(&graphs, graph);
}

CUresult sim_graph_destroy(CUgraph graph)
{
    TRY(sim_handle_check(graph, "graph"));
    if (graph->is_embedded)
        return CUDA_ERROR_INVALID_VALUE;
    free_graph(graph);
    return CUDA_SUCCESS;
}

static CUgraphNode new_node(CUgraph graph, const struct sim_work *work)
{
    CUgraphNode node = sim_handle_new(&nodes);

    node->graph = graph;
    node->work = *work;
    if (sim_work_has_child(work)) {
        node->work.child.graph = sim_graph_copy(work->child.graph);
        node->work.child.graph->is_embedded = true;
    }
    return *SIM_APPEND(graph->nodes.at, graph->nodes.count) = node;
}

CUgraph sim_graph_copy(CUgraph graph)
{
    CUgraph copy = sim_handle_new(&graphs);

    for (size_t i = 0; i < graph->nodes.count; i++) {
        CUgraphNode node = graph->nodes.at[i];

        node->partner = new_node(copy, &node->work);
        node->partner->original = node->handle.serial;
    }
    for (size_t i = 0; i < graph->nodes.count; i++) {
        CUgraphNode node = graph->nodes.at[i];

        for (size_t e = 0; e < node->edge_count; e++)
            *SIM_APPEND(node->partner->edges, node->partner->edge_count) =
                (struct sim_edge){node->edges[e].from->partner, node->edges[e].data};
    }
    return copy;
}

bool sim_graph_holds(CUgraph graph, bool (*matches)(const struct sim_work *work))
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const struct sim_work *work = &graph->nodes.at[i]->work;

        if (matches(work) ||
            (sim_work_has_child(work) && sim_graph_holds(work->child.graph, matches)))
            return true;
    }
    return false;
}

static bool is_unique(const struct sim_work *work)
{
    return sim_work_is_memory(work) || work->type == NODE_CONDITIONAL;
}

static CUresult check_clonable(CUgraph graph)
{
    TRY(sim_handle_check(graph, "graph"));
    return sim_graph_holds(graph, is_unique) ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

CUresult sim_graph_clone(CUgraph *clone, CUgraph graph)
{
    TRY(check_clonable(graph));
    *clone = sim_graph_copy(graph);
    return CUDA_SUCCESS;
}

CUresult sim_node_in_clone(CUgraphNode *found, CUgraphNode original, CUgraph clone)
{
    TRY(sim_handle_check(original, "node"));
    TRY(sim_handle_check(clone, "graph"));
    for (size_t i = 0; i < clone->nodes.count; i++) {
        if (clone->nodes.at[i]->original == original->handle.serial) {
            *found = clone->nodes.at[i];
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_INVALID_VALUE;
}

void sim_graph_mark_inner_nodes(CUgraph graph)
{
    for (size_t i = 0; i < graph->nodes.count; i++)
        graph->nodes.at[i]->mark = false;
    for (size_t i = 0; i < graph->nodes.count; i++)
        for (size_t e = 0; e < graph->nodes.at[i]->edge_count; e++)
            graph->nodes.at[i]->edges[e].from->mark = true;
}

/* The driver's way with lists: without arrays it counts; with them it fills and pads. */
struct listing {
    CUgraphNode *first, *second;
    struct edge_data *data;
    size_t *count;
    size_t found;
    bool is_lossy;
};

static void list(struct listing *listing, CUgraphNode first, CUgraphNode second,
                 const struct edge_data *data)
{
    size_t place = listing->found++;

    if (!listing->first || place >= *listing->count)
        return;
    listing->first[place] = first;
    if (listing->second)
        listing->second[place] = second;
    if (listing->data)
        listing->data[place] = *data;
    else
        listing->is_lossy |= memcmp(data, &plain, sizeof plain) != 0;
}

static CUresult finish(struct listing *listing)
{
    size_t found = listing->found;

    if (listing->first ? !*listing->count : listing->second || listing->data)
        return CUDA_ERROR_INVALID_VALUE;
    while (listing->first && listing->found < *listing->count)
        list(listing, NULL, NULL, &plain);
    if (!listing->first || found < *listing->count)
        *listing->count = found;
    return listing->is_lossy ? (CUresult)ERROR_LOSSY_QUERY : CUDA_SUCCESS;
}

CUresult sim_graph_nodes(CUgraph graph, CUgraphNode *result, size_t *count, bool only_roots)
{
    struct listing listing = {.first = result, .count = count};

    TRY(sim_handle_check(graph, "graph"));
    for (size_t i = 0; i < graph->nodes.count; i++)
        if (!only_roots || !graph->nodes.at[i]->edge_count)
            list(&listing, graph->nodes.at[i], NULL, &plain);
    return finish(&listing);
}

CUresult sim_graph_edges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, struct edge_data *data,
                         size_t *count)
{
    struct listing listing = {.first = from, .second = to, .data = data, .count = count};

    TRY(sim_handle_check(graph, "graph"));
    for (size_t i = 0; i < graph->nodes.count; i++) {
        CUgraphNode node = graph->nodes.at[i];

        for (size_t e = 0; e < node->edge_count; e++)
            list(&listing, node->edges[e].from, node, &node->edges[e].data);
    }
    return finish(&listing);
}

static struct sim_edge *find_edge(CUgraphNode from, CUgraphNode to)
{
    for (size_t e = 0; e < to->edge_count; e++)
        if (to->edges[e].from == from)
            return &to->edges[e];
    return NULL;
}

CUresult sim_node_neighbours(CUgraphNode node, CUgraphNode *others, struct edge_data *data,
                             size_t *count, bool later)
{
    struct listing listing = {.first = others, .data = data, .count = count};

    TRY(sim_handle_check(node, "node"));
    for (size_t e = 0; !later && e < node->edge_count; e++)
        list(&listing, node->edges[e].from, NULL, &node->edges[e].data);
    for (size_t i = 0; later && i < node->graph->nodes.count; i++) {
        const struct sim_edge *edge = find_edge(node, node->graph->nodes.at[i]);

        if (edge)
            list(&listing, node->graph->nodes.at[i], NULL, &edge->data);
    }
    return finish(&listing);
}

static CUresult add_edge(CUgraphNode from, CUgraphNode to, const struct edge_data *data)
{
    bool joins_kernels =
        from->work.type == CU_GRAPH_NODE_TYPE_KERNEL && to->work.type == CU_GRAPH_NODE_TYPE_KERNEL;

    if (from == to || find_edge(from, to) || (!joins_kernels && (data->type || data->from_port)))
        return CUDA_ERROR_INVALID_VALUE;
    *SIM_APPEND(to->edges, to->edge_count) = (struct sim_edge){from, *data};
    return CUDA_SUCCESS;
}

static CUresult remove_edge(CUgraphNode from, CUgraphNode to, const struct edge_data *data)
{
    struct sim_edge *edge = find_edge(from, to);

    if (!edge || (data && memcmp(data, &edge->data, sizeof *data) != 0))
        return CUDA_ERROR_INVALID_VALUE;
    memmove(edge, edge + 1, (--to->edge_count - (size_t)(edge - to->edges)) * sizeof *edge);
    return CUDA_SUCCESS;
}

static CUresult check_members(CUgraph graph, const CUgraphNode *members, size_t count)
{
    TRY(sim_handle_check(graph, "graph"));
    for (size_t i = 0; i < count; i++) {
        TRY(sim_handle_check(members ? members[i] : NULL, "node"));
        if (!members || members[i]->graph != graph)
            return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

CUresult sim_graph_link(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                        const struct edge_data *data, size_t count, bool add)
{
    TRY(check_members(graph, from, count));
    TRY(check_members(graph, to, count));
    if (!add && sim_graph_holds(graph, sim_work_is_memory))
        return CUDA_ERROR_NOT_SUPPORTED;
    for (size_t i = 0; i < count; i++)
        TRY((add ? add_edge : remove_edge)(from[i], to[i], data ? &data[i] : &plain));
    return CUDA_SUCCESS;
}

CUresult sim_node_add(CUgraphNode *result, CUgraph graph, const CUgraphNode *after,
                      const struct edge_data *data, size_t count, struct sim_work work)
{
    TRY(work.error);
    TRY(check_members(graph, after, count));
    if (sim_work_has_child(&work))
        TRY(check_clonable(work.child.graph));

    CUgraphNode node = new_node(graph, &work);

    for (size_t i = 0; i < count; i++) {
        if (add_edge(after[i], node, data ? &data[i] : &plain) != CUDA_SUCCESS) {
            graph->nodes.count--;
            free_node(node);
            return CUDA_ERROR_INVALID_VALUE;
        }
    }
    *result = node;
    return CUDA_SUCCESS;
}

CUresult sim_node_destroy(CUgraphNode node)
{
    TRY(sim_handle_check(node, "node"));
    if (sim_graph_holds(node->graph, sim_work_is_memory) ||
        sim_work_is_device_updatable(&node->work))
        return CUDA_ERROR_NOT_SUPPORTED;

    struct sim_nodes *all = &node->graph->nodes;
    size_t kept = 0;

    for (size_t i = 0; i < all->count; i++) {
        remove_edge(node, all->at[i], NULL);
        if (all->at[i] != node)
            all->at[kept++] = all->at[i];
    }
    all->count = kept;
    free_node(node);
    return CUDA_SUCCESS;
}
