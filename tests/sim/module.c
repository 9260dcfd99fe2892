#include <stdlib.h>
#include <string.h>

#include "sim.h"

enum {
    LAZY_LOAD_NS = 70000,
    MOST_MODULES = 256,
    MOST_FUNCTIONS = 1024,
};

struct CUmod_st {
    char *ptx; /* NULL in a free place */
    uint64_t global[64];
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

static size_t count_parameters(const char *ptx, const char *name)
{
    size_t count = 0;

    for (const char *at = ptx; (at = strstr(at, name)); at++) {
        const char *list = at + strlen(name) + strspn(at + strlen(name), " \n");

        if (*list != '(')
            continue;
        for (; *list && *list != ')'; list++)
            count += strncmp(list, ".param", 6) == 0;
        break;
    }
    if (count > SIM_MOST_ARGUMENTS)
        sim_die("a kernel has too many parameters");
    return count;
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
    *free_place = (struct CUfunc_st){module, strdup(name), count_parameters(module->ptx, name),
                                     kernel, false};
    *result = free_place;
    return CUDA_SUCCESS;
}

CUresult sim_module_global(CUdeviceptr *address, CUmodule module)
{
    *address = (uintptr_t)module->global;
    return CUDA_SUCCESS;
}

CUresult sim_function_check(CUfunction function, bool kernel)
{
    if (function && !function->module)
        sim_die("a dead function was used");
    return function && function->is_kernel == kernel ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult sim_function_name(const char **name, CUfunction function, bool kernel)
{
    TRY(sim_function_check(function, kernel));
    *name = function->name;
    return CUDA_SUCCESS;
}

CUresult sim_kernel_function(CUfunction *function, CUfunction kernel)
{
    TRY(sim_function_check(kernel, true));
    return sim_module_function(function, kernel->module, kernel->name, false);
}

CUresult sim_function_load(CUfunction function)
{
    TRY(sim_function_check(function, false));
    if (!function->loaded)
        sim_spend(LAZY_LOAD_NS);
    function->loaded = true;
    return CUDA_SUCCESS;
}

CUresult sim_function_attribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    TRY(sim_function_load(function));
    *value = attribute == CU_FUNC_ATTRIBUTE_NUM_REGS ? 16 : 0;
    return CUDA_SUCCESS;
}
