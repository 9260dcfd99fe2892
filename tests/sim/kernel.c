/* What kernels do. Every parameter is 64 bits wide.
 *
 *     evtrace_stamp(address)           stores the timer
 *     evtrace_gather(from, to, count)  unless `to` is 0, copies words and puts the timer after them
 *     any other (ns, span)             spins, and stores for how long; "fault" then faults
 *     any other (ns, cell, value)      spins, and sets the cell to 31 * cell + value */
#include <string.h>

#include "sim.h"

enum {
    EDGES_NS = 600,
    STAMP_NS = 300,
    CALL_NS = 2000,
    TIMER_STEP_NS = 32,
};

static uint64_t *words(const struct sim_item *item, int argument)
{
    return (uint64_t *)(uintptr_t)item->arguments[argument];
}

static uint64_t timer(const struct sim_item *item)
{
    return (uint64_t)sim_gpu_time(item->device, item->end - STAMP_NS / 2);
}

static void stamp(const struct sim_item *item)
{
    *words(item, 0) = timer(item);
}

static void gather(const struct sim_item *item)
{
    memmove(words(item, 1), words(item, 0), item->arguments[2] * sizeof(uint64_t));
    words(item, 1)[item->arguments[2]] = timer(item);
}

static void store_span(const struct sim_item *item)
{
    *words(item, 1) = (uint64_t)(item->duration - EDGES_NS);
}

static void mix(const struct sim_item *item)
{
    *words(item, 1) = 31 * *words(item, 1) + item->arguments[2];
}

void sim_kernel_prepare(struct sim_item *item, const struct sim_work *work)
{
    CUfunction function = work->kernel.function;
    int64_t span = (int64_t)work->kernel.arguments[0];

    sim_function_check(function, false);
    item->kind = "kernel";
    item->name = function->name;
    item->duration = STAMP_NS;
    memcpy(item->arguments, work->kernel.arguments, sizeof item->arguments);
    if (strcmp(function->name, "evtrace_stamp") == 0) {
        item->effect = stamp;
    } else if (strcmp(function->name, "evtrace_gather") == 0) {
        item->effect = words(item, 1) ? gather : NULL;
    } else {
        item->duration = (span + TIMER_STEP_NS - 1) / TIMER_STEP_NS * TIMER_STEP_NS + EDGES_NS;
        item->effect = !words(item, 1) ? NULL : function->parameters == 3 ? mix : store_span;
    }
    if (strcmp(function->name, "fault") == 0)
        item->faults = sim_current();
}

static void read_arguments(struct sim_work *work, void **each, void **extra)
{
    size_t count = work->kernel.function->parameters;

    for (size_t i = 0; each && i < count; i++)
        memcpy(&work->kernel.arguments[i], each[i], sizeof(uint64_t));
    for (; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2)
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            memcpy(work->kernel.arguments, extra[1], count * sizeof(uint64_t));
}

struct sim_work sim_kernel_work(const CUDA_KERNEL_NODE_PARAMS_v1 *params, bool is_v2)
{
    struct sim_work work = {.type = CU_GRAPH_NODE_TYPE_KERNEL};

    if (!params)
        return SIM_REFUSED(CUDA_ERROR_INVALID_VALUE);
    memcpy(&work.kernel.params, params, is_v2 ? sizeof work.kernel.params : sizeof *params);

    CUfunction function = params->func ? params->func : work.kernel.params.kernel;

    if (sim_function_check(function, true) == CUDA_SUCCESS)
        sim_kernel_function(&function, function);
    if (sim_function_check(function, false) != CUDA_SUCCESS)
        return SIM_REFUSED(CUDA_ERROR_INVALID_HANDLE);
    if (!params->gridDimX || !params->blockDimX || params->blockDimX > 1024)
        return SIM_REFUSED(CUDA_ERROR_INVALID_VALUE);
    sim_function_load(function);
    work.kernel.function = function;
    if (params->func)
        work.kernel.params.v1.func = function;
    if (!work.kernel.params.context)
        work.kernel.params.context = sim_current();
    read_arguments(&work, params->kernelParams, params->extra);
    return work;
}

static CUresult launch(const struct sim_work *work, CUstream handle)
{
    sim_spend(CALL_NS);
    return sim_submit(handle, *work, sim_setting("CUDA_LAUNCH_BLOCKING", 0));
}

CUresult sim_launch(CUDA_KERNEL_NODE_PARAMS_v1 params, CUstream handle, bool cooperative)
{
    struct sim_work work = sim_kernel_work(&params, false);

    work.kernel.attributes[CU_LAUNCH_ATTRIBUTE_COOPERATIVE].value[0] = cooperative;
    return launch(&work, handle);
}

CUresult sim_launch_configured(const CUlaunchConfig *config, CUfunction function, void **arguments,
                               void **extra)
{
    struct sim_work work = sim_kernel_work(
        &(CUDA_KERNEL_NODE_PARAMS_v1){function, config->gridDimX, config->gridDimY,
                                      config->gridDimZ, config->blockDimX, config->blockDimY,
                                      config->blockDimZ, config->sharedMemBytes, arguments, extra},
        false);

    for (unsigned i = 0; i < config->numAttrs; i++)
        if ((unsigned)config->attrs[i].id < SIM_ATTRIBUTES)
            memcpy(&work.kernel.attributes[config->attrs[i].id], &config->attrs[i].value,
                   sizeof(struct sim_attribute));
    return launch(&work, config->hStream);
}

CUresult sim_launch_many(const CUDA_LAUNCH_PARAMS *launches, unsigned count)
{
    if (!launches)
        return CUDA_ERROR_INVALID_VALUE;
    for (const CUDA_LAUNCH_PARAMS *one = launches; one < launches + count; one++)
        TRY(sim_launch((CUDA_KERNEL_NODE_PARAMS_v1){one->function, one->gridDimX, one->gridDimY,
                                                    one->gridDimZ, one->blockDimX, one->blockDimY,
                                                    one->blockDimZ, one->sharedMemBytes,
                                                    one->kernelParams, NULL},
                       one->hStream, true));
    return CUDA_SUCCESS;
}
