/* Nodes are paired as cuda.h describes it: from the exit nodes back, by the order of their edges.
 */
#include <string.h>

#include "graph.h"

static bool pair_graphs(CUgraph graph, CUgraph source, struct update_result *result);

static bool refuse(struct update_result *result, CUgraphExecUpdateResult why, CUgraphNode node)
{
    *result = (struct update_result){why, node, NULL};
    return false;
}

bool sim_work_can_become(const struct sim_work *work, const struct sim_work *other)
{
    if (work->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        return work->copy.srcMemoryType == other->copy.srcMemoryType &&
               work->copy.dstMemoryType == other->copy.dstMemoryType;
    if (work->type == CU_GRAPH_NODE_TYPE_MEMSET)
        return work->set.height == other->set.height &&
               (work->set.height == 1 || work->set.width == other->set.width);
    return true;
}

static bool pair_nodes(CUgraphNode node, CUgraphNode like, struct update_result *result)
{
    if (node->partner || like->partner)
        return node->partner == like ||
               refuse(result, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, like);
    node->partner = like;
    like->partner = node;
    if (node->edge_count != like->edge_count)
        return refuse(result, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, like);
    if (node->work.type != like->work.type)
        return refuse(result, CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, like);
    if (sim_work_is_device_updatable(&node->work) || sim_work_is_device_updatable(&like->work))
        return refuse(result, CU_GRAPH_EXEC_UPDATE_ERROR_NOT_SUPPORTED, like);
    if (!sim_work_can_become(&node->work, &like->work))
        return refuse(result, CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED, like);
    for (size_t e = 0; e < node->edge_count; e++) {
        if (memcmp(&node->edges[e].data, &like->edges[e].data, sizeof(struct edge_data)) != 0)
            return refuse(result, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, like);
        if (!pair_nodes(node->edges[e].from, like->edges[e].from, result))
            return false;
    }
    return !sim_work_has_child(&node->work) ||
           pair_graphs(node->work.child.graph, like->work.child.graph, result);
}

static bool pair_graphs(CUgraph graph, CUgraph source, struct update_result *result)
{
    size_t count = graph->nodes.count, next = 0;

    if (source->nodes.count != count)
        return refuse(result, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, NULL);
    sim_graph_mark_inner_nodes(graph);
    sim_graph_mark_inner_nodes(source);
    for (size_t i = 0; i < count; i++)
        graph->nodes.at[i]->partner = source->nodes.at[i]->partner = NULL;
    for (size_t i = 0; i < count; i++) {
        CUgraphNode like = source->nodes.at[i];

        if (like->mark)
            continue;
        while (next < count && graph->nodes.at[next]->mark)
            next++;
        if (next == count)
            return refuse(result, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, like);
        if (!pair_nodes(graph->nodes.at[next++], like, result))
            return false;
    }
    return true;
}

static void take_parameters(CUgraph graph)
{
    for (size_t i = 0; i < graph->nodes.count; i++) {
        CUgraphNode node = graph->nodes.at[i];

        if (sim_work_has_child(&node->work))
            take_parameters(node->work.child.graph);
        else if (node->partner)
            node->work = node->partner->work;
    }
}

CUresult sim_graph_update(CUgraph graph, CUgraph source, struct update_result *result)
{
    *result = (struct update_result){.result = CU_GRAPH_EXEC_UPDATE_ERROR};
    TRY(sim_handle_check(source, "graph"));
    if (!pair_graphs(graph, source, result))
        return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    take_parameters(graph);
    result->result = CU_GRAPH_EXEC_UPDATE_SUCCESS;
    return CUDA_SUCCESS;
}
