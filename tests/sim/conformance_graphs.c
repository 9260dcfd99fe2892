/* What the simulator claims about graphs, asserted on whichever driver is loaded. */
#include "../programs/graph_kit.h"
#include "../unit/unit.h"

static CUfunction mixer;
static CUstream stream, other;
static uint64_t *cells;

static void set_up(void)
{
    open_device(0);
    mixer = load_mixer("mixer");
    stream = new_stream(CU_STREAM_NON_BLOCKING);
    other = new_stream(CU_STREAM_NON_BLOCKING);
    cells = new_cells(4);
}

static uint64_t replay(CUgraphExec exec)
{
    cells[0] = 0;
    OK(cuGraphLaunch(exec, stream));
    OK(cuStreamSynchronize(stream));
    return cells[0];
}

/* It leaves 31 * first + second in cell 0. */
static CUgraph pair(uint64_t first, uint64_t second, CUgraphNode nodes[2])
{
    CUgraph graph = new_graph();

    nodes[0] = add_kernel(graph, NULL, mixing(mixer, 50 * US, cells, first));
    nodes[1] = add_kernel(graph, nodes[0], mixing(mixer, 0, cells, second));
    return graph;
}

TEST(graphs, nodes_follow_their_edges_and_branches_overlap)
{
    set_up();

    CUgraph graph = new_graph();
    CUgraphNode late = add_kernel(graph, NULL, mixing(mixer, 0, cells, 1));
    CUgraphNode slow = add_kernel(graph, NULL, mixing(mixer, 20 * MS, cells, 2));

    add_kernel(graph, NULL, mixing(mixer, 5 * MS, cells, 3));
    CU_ASSERT_EQUAL(add_edge(graph, slow, late), CUDA_SUCCESS);
    CU_ASSERT_NOT_EQUAL(add_edge(graph, slow, late), CUDA_SUCCESS);
    CU_ASSERT_EQUAL(replay(instantiate(graph)), (3 * 31 + 2) * 31 + 1);
}

TEST(graphs, a_capture_forks_and_joins)
{
    CUstreamCaptureStatus status;
    const CUgraphNode *frontier = NULL;
    size_t count = 0;
    CUgraph graph, growing = NULL;

    set_up();

    CUevent event = new_event(CU_EVENT_DISABLE_TIMING);

    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    mix(stream, mixing(mixer, 0, NULL, 0));
    OK(cuEventRecord(event, stream));
    OK(cuStreamWaitEvent(other, event, 0));
    mix(stream, mixing(mixer, 0, NULL, 0));
    OK(cuMemsetD8Async(WORD(cells), 1, 8, other));
    OK(cuEventRecord(event, other));
    OK(cuStreamWaitEvent(stream, event, 0));
    OK(CALL_SYMBOL("cuStreamGetCaptureInfo_v2", WORD(stream), WORD(&status), 0, WORD(&growing),
                   WORD(&frontier), WORD(&count)));
    CU_ASSERT(count == 2 && frontier && frontier[0] != frontier[1]);
    mix(stream, mixing(mixer, 0, NULL, 0));
    OK(cuStreamEndCapture(stream, &graph));
    CU_ASSERT(graph == growing && count_nodes(graph) == 4 && count_edges(graph) == 4);
    CU_ASSERT_EQUAL(cells[0], 0);
}

TEST(graphs, a_branch_that_is_not_joined_spoils_the_capture)
{
    CUgraph graph;

    set_up();

    CUevent event = new_event(CU_EVENT_DISABLE_TIMING);

    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuEventRecord(event, stream));
    OK(cuStreamWaitEvent(other, event, 0));
    mix(other, mixing(mixer, 0, NULL, 0));
    CU_ASSERT_EQUAL(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
}

TEST(graphs, a_clone_is_deep_and_knows_its_originals)
{
    CUgraphNode nodes[2], found = NULL;
    struct kernel_params params = {0};
    CUgraph clone, inner;

    set_up();

    CUgraph child = pair(1, 2, nodes), graph = new_graph();
    CUgraphNode holder = add_child(graph, NULL, child);
    CUgraphNode last = add_kernel(graph, holder, mixing(mixer, 0, cells, 3));

    OK(cuGraphDestroy(child));
    OK(cuGraphClone(&clone, graph));
    OK(cuGraphNodeFindInClone(&found, last, clone));
    OK(CALL_NEWEST("cuGraphKernelNodeGetParams", WORD(found), WORD(&params)));
    CU_ASSERT(found != last && params.v1.func == mixer && params.v1.kernelParams &&
              *(uint64_t *)params.v1.kernelParams[2] == 3);
    OK(cuGraphNodeFindInClone(&found, holder, clone));
    OK(cuGraphChildGraphNodeGetGraph(found, &inner));
    add_kernel(inner, NULL, mixing(mixer, 0, cells + 1, 9));
    CU_ASSERT(replay(instantiate(graph)) == (31 + 2) * 31 + 3 && cells[1] == 0);
    OK(cuGraphDestroy(graph));
    CU_ASSERT(replay(instantiate(clone)) == (31 + 2) * 31 + 3 && cells[1] == 9);
}

TEST(graphs, setters_change_only_later_launches)
{
    CUgraphNode nodes[2];
    unsigned enabled = 1;

    set_up();

    CUgraph graph = pair(1, 2, nodes);
    CUgraphExec exec = instantiate(graph);

    mix(stream, mixing(mixer, 20 * MS, NULL, 0));
    OK(cuGraphLaunch(exec, stream));
    OK(CALL_NEWEST("cuGraphExecKernelNodeSetParams", WORD(exec), WORD(nodes[1]),
                   WORD(mixing(mixer, 0, cells, 5))));
    OK(cuGraphNodeSetEnabled(exec, nodes[0], 0));
    OK(cuGraphNodeGetEnabled(exec, nodes[0], &enabled));
    OK(cuStreamSynchronize(stream));
    CU_ASSERT(cells[0] == 31 + 2 && !enabled);
    CU_ASSERT_EQUAL(replay(exec), 5);
    CU_ASSERT_EQUAL(replay(instantiate(graph)), 31 + 2);
}

TEST(graphs, an_update_needs_the_same_shape_and_keeps_the_first_handles)
{
    CUgraphNode nodes[2], later[2];

    set_up();

    CUgraphExec exec = instantiate(pair(1, 2, nodes));
    CUgraph graph = pair(3, 4, later);

    CU_ASSERT_EQUAL(update(exec, graph, NULL), CU_GRAPH_EXEC_UPDATE_SUCCESS);
    add_kernel(graph, later[1], mixing(mixer, 0, cells, 5));
    CU_ASSERT_EQUAL(update(exec, graph, NULL), CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
    CU_ASSERT_EQUAL(replay(exec), 3 * 31 + 4);
    OK(cuGraphNodeSetEnabled(exec, nodes[0], 0));
    CU_ASSERT_EQUAL(update(exec, pair(6, 7, later), NULL), CU_GRAPH_EXEC_UPDATE_SUCCESS);
    CU_ASSERT_EQUAL(replay(exec), 7);
}

TEST(graphs, launches_of_one_exec_take_turns_across_streams)
{
    CUgraphNode nodes[2];

    set_up();

    CUgraphExec exec = instantiate(pair(1, 2, nodes));

    mix(stream, mixing(mixer, 20 * MS, cells + 1, 1));
    OK(cuGraphLaunch(exec, stream));
    OK(cuGraphLaunch(exec, other));
    OK(cuGraphExecDestroy(exec));
    OK(cuStreamSynchronize(other));
    CU_ASSERT(cells[1] == 1 && cells[0] == (33 * 31 + 1) * 31 + 2);
}

TEST(graphs, edge_data_needs_the_newer_query)
{
    CUlaunchAttribute overlap = {.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                                 .value.programmaticStreamSerializationAllowed = 1};
    struct edge_data data = {0};
    CUgraphNode from, to;
    size_t count = 1;
    CUgraph graph;
    int major;

    set_up();
    OK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
    if (major < 9 || !driver_symbol("cuGraphGetEdges_v2"))
        return;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    mix(stream, mixing(mixer, 0, NULL, 0));
    mix_with(stream, mixing(mixer, 0, NULL, 0), overlap);
    OK(cuStreamEndCapture(stream, &graph));
    CU_ASSERT_EQUAL(
        (int)CALL_SYMBOL("cuGraphGetEdges", WORD(graph), WORD(&from), WORD(&to), WORD(&count)),
        ERROR_LOSSY_QUERY);
    count = 1;
    OK(CALL_SYMBOL("cuGraphGetEdges_v2", WORD(graph), WORD(&from), WORD(&to), WORD(&data),
                   WORD(&count)));
    CU_ASSERT(data.type == EDGE_PROGRAMMATIC && data.from_port == EDGE_PROGRAMMATIC);
}

TEST(graphs, allocations_and_conditions_cannot_be_cloned)
{
    CUdeviceptr memory;
    CUgraph graph, clone;

    set_up();
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemAllocAsync(&memory, 64, stream));
    OK(cuMemFreeAsync(memory, stream));
    OK(cuStreamEndCapture(stream, &graph));
    CU_ASSERT(count_nodes(graph) == 2 && cuGraphClone(&clone, graph) != CUDA_SUCCESS);
    instantiate(graph);
    CU_ASSERT_NOT_EQUAL(CALL_SYMBOL("cuGraphInstantiate_v2", WORD(&clone), WORD(graph)),
                        CUDA_SUCCESS);
    if (!driver_symbol("cuGraphConditionalHandleCreate"))
        return;
    graph = new_graph();
    for (unsigned condition = 0; condition <= 1; condition++) {
        CUgraph body = add_if(graph, NULL, condition);

        add_kernel(body, NULL, mixing(mixer, 0, cells, 4 + condition));
    }
    CU_ASSERT_NOT_EQUAL(cuGraphClone(&clone, graph), CUDA_SUCCESS);
    CU_ASSERT_EQUAL(replay(instantiate(graph)), 5);
}
