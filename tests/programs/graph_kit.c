#include "graph_kit.h"

#include <stdlib.h>
#include <string.h>

CUfunction load_mixer(const char *name)
{
    char source[1024];
    CUmodule module;
    CUfunction mixer;

    snprintf(source, sizeof source,
             ".version 6.0\n.target sm_52\n.address_size 64\n"
             ".visible .entry %s(.param .u64 ns, .param .u64 cell, .param .u64 value)\n"
             "{\n"
             "  .reg .u64 t0, t, n, p, v, old;\n"
             "  .reg .pred c;\n"
             "  mov.u64 t0, %%globaltimer;\n"
             "  ld.param.u64 n, [ns];\n"
             "  ld.param.u64 p, [cell];\n"
             "  ld.param.u64 v, [value];\n"
             "l: mov.u64 t, %%globaltimer;\n"
             "  sub.u64 t, t, t0;\n"
             "  setp.lt.u64 c, t, n;\n"
             "  @c bra l;\n"
             "  setp.eq.u64 c, p, 0;\n"
             "  @c ret;\n"
             "  ld.volatile.global.u64 old, [p];\n"
             "  mad.lo.u64 v, old, 31, v;\n"
             "  st.volatile.global.u64 [p], v;\n"
             "  ret;\n"
             "}\n",
             name);
    OK(cuModuleLoadData(&module, source));
    OK(cuModuleGetFunction(&mixer, module, name));
    return mixer;
}

uint64_t *new_cells(size_t count)
{
    return memset(new_pinned_memory(count * sizeof(uint64_t)), 0, count * sizeof(uint64_t));
}

struct kernel_params *mixing(CUfunction mixer, int64_t ns, uint64_t *cell, uint64_t value)
{
    static _Thread_local struct mixing {
        struct kernel_params params;
        uint64_t words[3];
        void *pointers[3];
    } recent[8];
    static _Thread_local size_t count;
    struct mixing *own = &recent[count++ % COUNT(recent)];

    *own = (struct mixing){
        .params.v1 = {mixer, 1, 1, 1, 1, 1, 1, 0, own->pointers, NULL},
        .words = {(uint64_t)ns, WORD(cell), value},
        .pointers = {&own->words[0], &own->words[1], &own->words[2]},
    };
    return &own->params;
}

void mix(CUstream stream, const struct kernel_params *params)
{
    const CUDA_KERNEL_NODE_PARAMS_v1 *p = &params->v1;

    OK(cuLaunchKernel(p->func, p->gridDimX, p->gridDimY, p->gridDimZ, p->blockDimX, p->blockDimY,
                      p->blockDimZ, p->sharedMemBytes, stream, p->kernelParams, NULL));
}

void mix_with(CUstream stream, const struct kernel_params *params, CUlaunchAttribute attribute)
{
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, stream, &attribute, 1};

    OK(cuLaunchKernelEx(&config, params->v1.func, params->v1.kernelParams, NULL));
}

CUDA_MEMCPY3D flat_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    return (CUDA_MEMCPY3D){
        .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
        .srcDevice = from,
        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
        .dstDevice = to,
        .srcPitch = bytes,
        .srcHeight = 1,
        .dstPitch = bytes,
        .dstHeight = 1,
        .WidthInBytes = bytes,
        .Height = 1,
        .Depth = 1,
    };
}

CUDA_MEMSET_NODE_PARAMS flat_set(CUdeviceptr to, unsigned byte, size_t bytes)
{
    return (CUDA_MEMSET_NODE_PARAMS){
        .dst = to, .value = byte, .elementSize = 1, .width = bytes, .height = 1};
}

CUgraph new_graph(void)
{
    CUgraph graph;

    OK(cuGraphCreate(&graph, 0));
    return graph;
}

CUgraphNode add_kernel(CUgraph graph, CUgraphNode after, const struct kernel_params *params)
{
    CUgraphNode node = NULL;

    OK(CALL_NEWEST("cuGraphAddKernelNode", WORD(&node), WORD(graph), after ? WORD(&after) : 0,
                   after != NULL, WORD(params)));
    return node;
}

CUgraphNode add_copy(CUgraph graph, CUgraphNode after, CUDA_MEMCPY3D copy)
{
    CUgraphNode node;

    OK(cuGraphAddMemcpyNode(&node, graph, after ? &after : NULL, after != NULL, &copy,
                            current_context()));
    return node;
}

CUgraphNode add_set(CUgraph graph, CUgraphNode after, CUDA_MEMSET_NODE_PARAMS set)
{
    CUgraphNode node;

    OK(cuGraphAddMemsetNode(&node, graph, after ? &after : NULL, after != NULL, &set,
                            current_context()));
    return node;
}

CUgraphNode add_child(CUgraph graph, CUgraphNode after, CUgraph child)
{
    CUgraphNode node;

    OK(cuGraphAddChildGraphNode(&node, graph, after ? &after : NULL, after != NULL, child));
    return node;
}

CUgraph add_if(CUgraph graph, CUgraphNode after, bool condition)
{
    struct node_params params;
    CUgraphNode node;

    memset(&params, 0, sizeof params);
    params.type = NODE_CONDITIONAL;
    params.conditional.size = 1;
    params.conditional.context = current_context();
    OK(CALL_SYMBOL("cuGraphConditionalHandleCreate", WORD(&params.conditional.handle), WORD(graph),
                   WORD(current_context()), condition, CONDITION_HAS_DEFAULT));
    OK(CALL_SYMBOL("cuGraphAddNode", WORD(&node), WORD(graph), after ? WORD(&after) : 0,
                   after != NULL, WORD(&params)));
    if (!params.conditional.bodies)
        exit(3);
    return params.conditional.bodies[0];
}

CUresult add_edge(CUgraph graph, CUgraphNode from, CUgraphNode to)
{
    return CALL_SYMBOL("cuGraphAddDependencies", WORD(graph), WORD(&from), WORD(&to), 1);
}

size_t count_nodes(CUgraph graph)
{
    size_t count = 0;

    OK(cuGraphGetNodes(graph, NULL, &count));
    return count;
}

size_t count_edges(CUgraph graph)
{
    size_t count = 0;

    if (driver_symbol("cuGraphGetEdges_v2"))
        OK(CALL_SYMBOL("cuGraphGetEdges_v2", WORD(graph), 0, 0, 0, WORD(&count)));
    else
        OK(CALL_SYMBOL("cuGraphGetEdges", WORD(graph), 0, 0, WORD(&count)));
    return count;
}

CUgraphExecUpdateResult update(CUgraphExec exec, CUgraph graph, CUgraphNode *error_node)
{
    struct update_result info = {.result = CU_GRAPH_EXEC_UPDATE_ERROR};

    if (driver_symbol("cuGraphExecUpdate_v2"))
        CALL_SYMBOL("cuGraphExecUpdate_v2", WORD(exec), WORD(graph), WORD(&info));
    else
        CALL_SYMBOL("cuGraphExecUpdate", WORD(exec), WORD(graph), WORD(&info.error_node),
                    WORD(&info.result));
    if (error_node)
        *error_node = info.error_node;
    return info.result;
}
