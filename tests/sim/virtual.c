/* Virtual memory management. The bytes live in the reserved range, so two mappings of one handle do
 * not share them. */
#include <sys/mman.h>

#include "sim.h"

struct physical {
    struct sim_handle handle;
    size_t size;
    CUmemAllocationProp properties;
};

static struct sim_pool handles = {.size = sizeof(struct physical)};

static CUresult check_size(size_t size)
{
    return size && size % SIM_GRANULARITY == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult find(CUmemGenericAllocationHandle handle, struct physical **physical)
{
    *physical = (struct physical *)(uintptr_t)handle;
    return sim_handle_check(*physical, "memory handle");
}

CUresult sim_address_reserve(CUdeviceptr *address, size_t size)
{
    TRY(check_size(size));

    void *range = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    *address = (uintptr_t)range;
    return range == MAP_FAILED ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

CUresult sim_address_free(CUdeviceptr address, size_t size)
{
    return munmap((void *)(uintptr_t)address, size) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult sim_physical_create(CUmemGenericAllocationHandle *handle, size_t size,
                             const CUmemAllocationProp *properties)
{
    TRY(check_size(size));

    struct physical *physical = sim_handle_new(&handles);

    physical->size = size;
    physical->properties = *properties;
    *handle = (uintptr_t)physical;
    return CUDA_SUCCESS;
}

CUresult sim_physical_release(CUmemGenericAllocationHandle handle)
{
    struct physical *physical;

    TRY(find(handle, &physical));
    sim_handle_free(&handles, physical);
    return CUDA_SUCCESS;
}

CUresult sim_physical_properties(CUmemAllocationProp *properties,
                                 CUmemGenericAllocationHandle handle)
{
    struct physical *physical;

    TRY(find(handle, &physical));
    *properties = physical->properties;
    return CUDA_SUCCESS;
}

CUresult sim_physical_map(CUdeviceptr address, size_t size, CUmemGenericAllocationHandle handle)
{
    struct physical *physical;

    TRY(find(handle, &physical));
    if (size != physical->size)
        return CUDA_ERROR_NOT_SUPPORTED;
    return sim_register(address, size, SIM_MAPPED, physical->properties.location.id);
}
