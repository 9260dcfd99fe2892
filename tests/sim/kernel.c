#include <stdlib.h>
#include <string.h>

#include "sim.h"

enum {
    LATENCY_NS = 3000,
    GAP_NS = 1400,
    EDGES_NS = 600,
    CALL_NS = 2000,
    LAZY_LOAD_NS = 70000,
    TIMER_STEP_NS = 32,
    MOST_MODULES = 256,
    MOST_FUNCTIONS = 1024,
};

struct CUmod_st {
    char *ptx; /* NULL in a free place */
    uint64_t global[64];
};

/* A CUkernel is one of these too, and refuses the calls that want a CUfunction. */
struct CUfunc_st {
    CUmodule module; /* NULL in a free place */
    char *name;
    bool is_kernel;
    bool loaded;
};

static struct CUmod_st modules[MOST_MODULES];
static struct CUfunc_st functions[MOST_FUNCTIONS];

CUresult sim_module_load(CUmodule *module, const char *ptx)
{
    for (*module = modules; *module < modules + MOST_MODULES; ++*module)
        if (!(*module)->ptx)
            return ((*module)->ptx = strdup(ptx)) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult sim_module_unload(CUmodule module)
{
    sim_context_synchronize();
    for (CUfunction function = functions; function < functions + MOST_FUNCTIONS; function++) {
        if (function->module == module) {
            free(function->name);
            *function = (struct CUfunc_st){0};
        }
    }
    free(module->ptx);
    module->ptx = NULL;
    return CUDA_SUCCESS;
}

CUresult sim_module_function(CUfunction *result, CUmodule module, const char *name, bool kernel)
{
    CUfunction free_place = NULL;

    if (!strstr(module->ptx, name))
        return CUDA_ERROR_NOT_FOUND;
    for (CUfunction function = functions; function < functions + MOST_FUNCTIONS; function++) {
        *result = function;
        if (function->module == module && function->is_kernel == kernel &&
            !strcmp(function->name, name))
            return CUDA_SUCCESS;
        if (!function->module && !free_place)
            free_place = function;
    }
    if (!free_place)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *free_place = (struct CUfunc_st){module, strdup(name), kernel, false};
    *result = free_place;
    return CUDA_SUCCESS;
}

CUresult sim_module_global(CUdeviceptr *address, CUmodule module)
{
    *address = (uintptr_t)module->global;
    return CUDA_SUCCESS;
}

static CUresult check(CUfunction function, bool kernel)
{
    if (function && !function->module)
        sim_die("a dead function was used");
    return function && function->is_kernel == kernel ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult sim_function_name(const char **name, CUfunction function, bool kernel)
{
    if (!check(function, kernel))
        *name = function->name;
    return check(function, kernel);
}

CUresult sim_kernel_function(CUfunction *function, CUfunction kernel)
{
    return check(kernel, true) ? check(kernel, true)
                               : sim_module_function(function, kernel->module, kernel->name, false);
}

static void spend(int64_t ns)
{
    int64_t until = sim_now() + ns;

    sim_unlock();
    while (sim_now() < until)
        continue;
    sim_lock();
}

static void load(CUfunction function)
{
    if (!function->loaded)
        spend(LAZY_LOAD_NS);
    function->loaded = true;
}

CUresult sim_function_attribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    if (check(function, false))
        return check(function, false);
    load(function);
    *value = attribute == CU_FUNC_ATTRIBUTE_NUM_REGS ? 16 : 0;
    return CUDA_SUCCESS;
}

CUresult sim_launch(CUfunction function, unsigned grid, unsigned block, CUstream handle,
                    void **parameters)
{
    if (!check(function, true) && sim_kernel_function(&function, function))
        return CUDA_ERROR_INVALID_HANDLE;
    if (check(function, false) || grid == 0 || block == 0 || block > 1024)
        return check(function, false) ? CUDA_ERROR_INVALID_HANDLE : CUDA_ERROR_INVALID_VALUE;
    load(function);
    spend(CALL_NS);

    int64_t span = parameters ? *(int64_t *)parameters[0] : 0;
    int64_t *out = parameters ? *(int64_t **)parameters[1] : NULL;

    span = (span + TIMER_STEP_NS - 1) / TIMER_STEP_NS * TIMER_STEP_NS;
    if (out)
        *out = span;

    struct sim_item *item = sim_item_new(LATENCY_NS, GAP_NS, span + EDGES_NS);

    item->kind = "kernel";
    item->name = function->name;
    if (strcmp(function->name, "fault") == 0)
        item->faults = sim_current();
    return sim_enqueue(handle, item, sim_setting("CUDA_LAUNCH_BLOCKING", 0));
}

CUresult sim_launch_many(const CUDA_LAUNCH_PARAMS *launches, unsigned count)
{
    CUresult result = launches ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;

    for (unsigned i = 0; i < count && result == CUDA_SUCCESS; i++)
        result = sim_launch(launches[i].function, launches[i].gridDimX, launches[i].blockDimX,
                            launches[i].hStream, launches[i].kernelParams);
    return result;
}
