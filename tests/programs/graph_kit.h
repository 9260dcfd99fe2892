/* Builds graphs through exact symbols, because the headers of CUDA 11, 12 and 13 disagree. */
#ifndef TESTS_GRAPH_KIT_H
#define TESTS_GRAPH_KIT_H

#include "../sim/layouts.h"
#include "common.h"

/* A kernel (ns, cell, value) that spins, and then sets the cell to 31 * cell + value. The cell so
 * tells which kernels ran, and in which order. */
CUfunction load_mixer(const char *name);

/* Zeroed, and within reach of both the host and the GPU. */
uint64_t *new_cells(size_t count);

/* Good for the next seven calls. */
struct kernel_params *mixing(CUfunction mixer, int64_t ns, uint64_t *cell, uint64_t value);
void mix(CUstream stream, const struct kernel_params *params);
void mix_with(CUstream stream, const struct kernel_params *params, CUlaunchAttribute attribute);

CUDA_MEMCPY3D flat_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes);
CUDA_MEMSET_NODE_PARAMS flat_set(CUdeviceptr to, unsigned byte, size_t bytes);

/* `symbol`_v2 if the driver has it, for calls whose two versions take the same words. */
#define CALL_NEWEST(symbol, ...) \
    CALL_SYMBOL(driver_symbol(symbol "_v2") ? symbol "_v2" : symbol, __VA_ARGS__)

CUgraph new_graph(void);

/* `after` may be NULL. */
CUgraphNode add_kernel(CUgraph graph, CUgraphNode after, const struct kernel_params *params);
CUgraphNode add_copy(CUgraph graph, CUgraphNode after, CUDA_MEMCPY3D copy);
CUgraphNode add_set(CUgraph graph, CUgraphNode after, CUDA_MEMSET_NODE_PARAMS set);
CUgraphNode add_child(CUgraph graph, CUgraphNode after, CUgraph child);
CUgraph add_if(CUgraph graph, CUgraphNode after, bool condition); /* returns its body */
CUresult add_edge(CUgraph graph, CUgraphNode from, CUgraphNode to);

size_t count_nodes(CUgraph graph);
size_t count_edges(CUgraph graph);

CUgraphExecUpdateResult update(CUgraphExec exec, CUgraph graph, CUgraphNode *error_node);

#endif
