/* A small runtime in C89 that profiles itself. It runs a graph of operators in steps, and prints
 * what each operator cost. With an argument, it also saves the trace there.
 *
 *     cc runtime.c $(pkg-config --cflags --libs evtrace) -I/usr/local/cuda/include -lcuda
 */
#include <cuda.h>
#include <evtrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum {
    DEVICE = 0,
    GRAPH = 1,
    STEPS = 20,
    KERNELS_PER_NODE = 2,
    TENSOR_BYTES = 1 << 20,
    ARENA_BYTES = 3 * TENSOR_BYTES /* two tensors that take turns, and a workspace */
};

/* Each kernel stands for real work by spinning for a given time. */
struct kernel {
    const char *name;
    unsigned us;
};

static const struct node {
    const char *name;
    const char *type;
    size_t workspace;
    struct kernel kernels[KERNELS_PER_NODE];
} nodes[] = {
    {"conv1", "Conv2D", TENSOR_BYTES, {{"im2col", 60}, {"gemm", 400}}},
    {"relu1", "ReLU", 0, {{"relu", 20}, {NULL, 0}}},
    {"dense1", "MatMul", 0, {{"gemm", 150}, {"add_bias", 10}}},
};

static const char ptx[] =
    ".version 6.0\n.target sm_50\n.address_size 64\n"
    ".visible .entry %s(.param .u64 ns, .param .u64 unused) {\n"
    "  .reg .u64 until, now; .reg .pred more;\n"
    "  ld.param.u64 until, [ns]; mov.u64 now, %%globaltimer; add.u64 until, until, now;\n"
    "  spin: mov.u64 now, %%globaltimer; setp.lt.u64 more, now, until; @more bra spin;\n"
    "}\n";

static CUstream stream;
static CUdeviceptr arena;
static void *batch;
static CUfunction functions[COUNT(nodes)][KERNELS_PER_NODE];

static void check(CUresult result)
{
    if (result != CUDA_SUCCESS) {
        fprintf(stderr, "runtime: a CUDA call failed with error %d\n", (int)result);
        exit(1);
    }
}

static void check_evtrace(int status)
{
    if (status != EVTRACE_OK) {
        fprintf(stderr, "runtime: %s\n", evtrace_last_error());
        exit(1);
    }
}

static void load(CUfunction *function, const char *name)
{
    char source[sizeof ptx + 32];
    CUmodule module;

    sprintf(source, ptx, name);
    check(cuModuleLoadData(&module, source));
    check(cuModuleGetFunction(function, module, name));
}

static void open_device(void)
{
    CUcontext context;
    size_t i, k;

    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, DEVICE));
    check(cuCtxSetCurrent(context));
    check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    check(cuMemAlloc(&arena, ARENA_BYTES));
    check(cuMemHostAlloc(&batch, TENSOR_BYTES, 0));
    for (i = 0; i < COUNT(nodes); i++)
        for (k = 0; k < KERNELS_PER_NODE && nodes[i].kernels[k].name; k++)
            load(&functions[i][k], nodes[i].kernels[k].name);
}

/* ---- Launching. The work calls are for machines where no hook works; elsewhere they do nothing,
 * and a runtime that can count on CUPTI leaves them out. ---- */

static void describe(struct evtrace_work *work, int kind)
{
    memset(work, 0, sizeof *work);
    work->size = sizeof *work;
    work->kind = kind;
    work->stream = stream;
}

static void finish(CUresult result)
{
    evtrace_work_end((int)result);
    check(result);
}

static void launch(CUfunction function, const struct kernel *kernel)
{
    struct evtrace_work work;
    cuuint64_t ns = (cuuint64_t)kernel->us * 1000, unused = 0;
    void *parameters[2];

    parameters[0] = &ns;
    parameters[1] = &unused;
    describe(&work, EVTRACE_WORK_KERNEL);
    work.function = function;
    work.name = kernel->name;
    work.grid[0] = work.grid[1] = work.grid[2] = work.block[1] = work.block[2] = 1;
    work.block[0] = 32;
    evtrace_work_begin(&work);
    finish(cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, stream, parameters, NULL));
}

static void copy(void *destination, const void *source)
{
    struct evtrace_work work;

    describe(&work, EVTRACE_WORK_MEMCPY);
    work.destination = destination;
    work.source = source;
    work.bytes = TENSOR_BYTES;
    evtrace_work_begin(&work);
    finish(cuMemcpyAsync((size_t)destination, (size_t)source, TENSOR_BYTES, stream));
}

/* ---- Operators. Annotations cost next to nothing without a session, so they stay in. ---- */

static void *place_tensor(size_t slot, size_t bytes, int role)
{
    void *address = (void *)(size_t)(arena + slot * TENSOR_BYTES);

    evtrace_tensor_alloc(DEVICE, GRAPH, address, bytes, role);
    return address;
}

static void *run_node(size_t index, const void *input)
{
    const struct node *node = &nodes[index];
    void *output, *workspace = NULL;
    size_t k;

    evtrace_operator_begin(node->name, node->type, stream);
    output = place_tensor((index + 1) % 2, TENSOR_BYTES, EVTRACE_TENSOR_OUTPUT);
    if (node->workspace)
        workspace = place_tensor(2, node->workspace, EVTRACE_TENSOR_WORKSPACE);
    for (k = 0; k < KERNELS_PER_NODE && node->kernels[k].name; k++)
        launch(functions[index][k], &node->kernels[k]);
    if (workspace)
        evtrace_tensor_free(workspace);
    evtrace_tensor_free(input);
    evtrace_operator_end();
    return output;
}

static void run_step(void)
{
    void *tensor;
    size_t i;

    evtrace_step();
    evtrace_operator_begin("feed", "Copy", stream);
    tensor = place_tensor(0, TENSOR_BYTES, EVTRACE_TENSOR_INPUT);
    copy(tensor, batch);
    evtrace_operator_end();

    evtrace_range_push("forward");
    for (i = 0; i < COUNT(nodes); i++)
        tensor = run_node(i, tensor);
    evtrace_range_pop();

    evtrace_operator_begin("fetch", "Copy", stream);
    copy(batch, tensor);
    evtrace_tensor_free(tensor);
    evtrace_operator_end();
    check(cuStreamSynchronize(stream));
}

/* ---- The profiler ---- */

/* NULL if the runtime has to go without a session of its own. */
static evtrace_session *start_profiling(void)
{
    struct evtrace_options options;
    evtrace_session *session;
    int status;

    memset(&options, 0, sizeof options);
    options.size = sizeof options;
    options.memory = 1;
    options.work_calls = 1;
    check_evtrace(evtrace_session_create(&options, &session));
    status = evtrace_session_start(session);
    if (status == EVTRACE_OK)
        return session;
    if (status == EVTRACE_ERROR_RECORDED)
        puts("The operators go to the trace of 'evtrace record'.");
    else
        fprintf(stderr, "runtime: not profiling: %s\n", evtrace_last_error());
    evtrace_session_destroy(session);
    return NULL;
}

static void print_table(evtrace_result *result)
{
    struct evtrace_summary summary;
    struct evtrace_operator row;
    size_t i;

    memset(&summary, 0, sizeof summary);
    memset(&row, 0, sizeof row);
    summary.size = sizeof summary;
    row.size = sizeof row;
    check_evtrace(evtrace_result_summary(result, &summary));
    printf("hook %s: %lu operations, %lu dropped\n", summary.hook,
           (unsigned long)summary.operations, (unsigned long)summary.dropped);
    printf("%-10s %-8s %6s %8s %10s %10s %10s\n", "operator", "type", "count", "kernels", "host_us",
           "launch_us", "gpu_us");
    for (i = 0; evtrace_result_operator(result, i, &row) == EVTRACE_OK; i++)
        printf("%-10s %-8s %6lu %8lu %10.1f %10.1f %10.1f\n", row.name, row.type,
               (unsigned long)row.count, (unsigned long)row.kernels, row.host_us, row.launch_us,
               row.gpu_us);
    for (i = 0; i < summary.errors; i++)
        printf("error: %s\n", evtrace_result_error(result, i));
    for (i = 0; i < summary.warnings; i++)
        printf("warning: %s\n", evtrace_result_warning(result, i));
}

static void finish_profiling(evtrace_session *session, const char *path)
{
    evtrace_result *result;

    check_evtrace(evtrace_session_stop(session));
    check_evtrace(evtrace_session_collect(session, &result));
    evtrace_session_destroy(session);
    print_table(result);
    if (path)
        check_evtrace(evtrace_result_write(result, path));
    evtrace_result_destroy(result);
}

int main(int argc, char **argv)
{
    evtrace_session *session;
    int step;

    open_device();
    session = start_profiling();
    evtrace_name_stream(stream, "compute");
    evtrace_graph_memory(DEVICE, GRAPH, ARENA_BYTES);
    for (step = 0; step < STEPS; step++)
        run_step();
    if (session)
        finish_profiling(session, argc > 1 ? argv[1] : NULL);
    return 0;
}
