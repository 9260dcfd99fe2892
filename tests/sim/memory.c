#include <stdlib.h>
#include <string.h>

#include "sim.h"

enum {
    LATENCY_NS = 3000,
    GAP_NS = 1400,
    SHORTEST_NS = 1000,
    BUS_BYTES_PER_NS = 50,
    DEVICE_BYTES_PER_NS = 1000,
    /* Larger copies take their time, but move nothing: the host would be slower than the model. */
    MOST_MOVED = 1 << 16,
};

struct allocation {
    char *start;
    size_t size;
    enum sim_memory kind;
    int device;
    struct allocation *next;
};

struct CUarray_st {
    CUDA_ARRAY3D_DESCRIPTOR descriptor;
};

static struct allocation *allocations;

static struct allocation **find(CUdeviceptr address)
{
    struct allocation **link = &allocations;

    while (*link && address - (uintptr_t)(*link)->start >= (*link)->size)
        link = &(*link)->next;
    return link;
}

CUresult sim_allocate(void *result, size_t size, enum sim_memory kind)
{
    CUresult status =
        sim_status(sim_current()) ? sim_status(sim_current()) : sim_capture_check_unsafe();
    struct allocation *allocation = status ? NULL : calloc(1, sizeof *allocation + size);

    if (!allocation)
        return status ? status : CUDA_ERROR_OUT_OF_MEMORY;
    *allocation = (struct allocation){(char *)(allocation + 1), size, kind, sim_current()->device,
                                      allocations};
    allocations = allocation;
    memcpy(result, &allocation->start, sizeof allocation->start);
    return CUDA_SUCCESS;
}

CUresult sim_free(CUdeviceptr address)
{
    struct allocation **link = find(address), *allocation = *link;

    if (!allocation)
        return CUDA_ERROR_INVALID_VALUE;
    *link = allocation->next;
    free(allocation);
    return CUDA_SUCCESS;
}

CUresult sim_pointer_attributes(unsigned count, const CUpointer_attribute *wanted, void **answers,
                                CUdeviceptr address)
{
    const struct allocation *allocation = *find(address);

    for (unsigned i = 0; i < count; i++) {
        int *answer = answers[i];

        if (wanted[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            *answer = allocation ? allocation->device : -2;
        else if (wanted[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED || !allocation)
            *answer = allocation && allocation->kind == SIM_MANAGED;
        else
            *answer = allocation->kind == SIM_PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    }
    return CUDA_SUCCESS;
}

CUresult sim_array_create(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *descriptor)
{
    CUresult result = sim_allocate(array, sizeof **array, SIM_DEVICE);

    if (result == CUDA_SUCCESS)
        (*array)->descriptor = *descriptor;
    return result;
}

CUresult sim_array_descriptor(CUDA_ARRAY3D_DESCRIPTOR *descriptor, CUarray array)
{
    *descriptor = array->descriptor;
    return CUDA_SUCCESS;
}

static CUresult transfer(const char *kind, size_t bytes, size_t rate, CUstream handle,
                         bool blocking)
{
    if (bytes == 0)
        return CUDA_SUCCESS;

    struct sim_item *item = sim_item_new(LATENCY_NS, GAP_NS, (int64_t)(SHORTEST_NS + bytes / rate));

    item->kind = kind;
    item->bytes = bytes;
    item->holds_stream = blocking;
    return sim_enqueue(handle, item, blocking);
}

CUresult sim_transfer(const char *kind, size_t bytes, CUstream handle)
{
    return transfer(kind, bytes, DEVICE_BYTES_PER_NS, handle, false);
}

CUresult sim_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream handle, bool sync)
{
    const struct allocation *target = *find(to), *source = *find(from);
    bool pageable = (to && !target) || (from && !source);
    bool on_bus = pageable || (target && target->kind == SIM_PINNED) ||
                  (source && source->kind == SIM_PINNED);
    CUresult result = transfer("memcpy", bytes, on_bus ? BUS_BYTES_PER_NS : DEVICE_BYTES_PER_NS,
                               handle, pageable || (sync && on_bus));

    if (result == CUDA_SUCCESS && to && from && bytes <= MOST_MOVED)
        memmove((void *)(uintptr_t)to, (const void *)(uintptr_t)from, bytes);
    return result;
}

CUresult sim_copy_batch(const size_t *sizes, size_t count, CUstream handle)
{
    size_t bytes = 0;

    for (size_t i = 0; i < count; i++)
        bytes += sizes[i];
    return sim_transfer("memcpy", bytes, handle);
}
