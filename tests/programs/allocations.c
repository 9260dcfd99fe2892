/* Programs that allocate in every way. */
#include "evtrace.h"
#include "scenario.h"

static void use_arrays(void)
{
    CUDA_ARRAY_DESCRIPTOR plane = {64, 32, CU_AD_FORMAT_FLOAT, 2};
    CUDA_ARRAY3D_DESCRIPTOR volume = {16, 8, 4, CU_AD_FORMAT_UNSIGNED_INT16, 1, 0};
    CUarray array;

    OK(cuArrayCreate(&array, &plane));
    OK(cuArrayDestroy(array));
    OK(cuArray3DCreate(&array, &volume));
    OK(cuArrayDestroy(array));
}

/* The memory outlives its handle: the allocation of one byte falls in that time. */
static size_t use_mapping(void)
{
    CUmemAllocationProp wanted = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                  .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    size_t size;

    OK(cuMemGetAllocationGranularity(&size, &wanted, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    OK(cuMemCreate(&handle, size, &wanted, 0));
    OK(cuMemAddressReserve(&address, size, 0, 0, 0));
    OK(cuMemMap(address, size, 0, handle, 0));
    OK(cuMemRelease(handle));
    OK(cuMemFree(new_device_memory(1)));
    OK(cuMemUnmap(address, size));
    OK(cuMemAddressFree(address, size));
    return size;
}

/* Prints the two sizes that the driver chooses. */
SCENARIO(every_allocation)
{
    CUdeviceptr memory;
    size_t pitch;

    open_device(0);
    memory = new_device_memory(1000);
    evtrace_tensor_alloc(0, 1, (void *)memory, 600, EVTRACE_TENSOR_OUTPUT);
    evtrace_tensor_free((void *)memory);
    OK(cuMemFree(memory));
    OK(cuMemAllocPitch(&memory, &pitch, 100, 3, 4));
    OK(cuMemFree(memory));
    OK(cuMemAllocAsync(&memory, 2000, NULL));
    OK(cuMemFreeAsync(memory, NULL));
    OK(cuMemAllocManaged(&memory, 3000, CU_MEM_ATTACH_GLOBAL));
    OK(cuMemFree(memory));
    OK(cuMemFreeHost(new_pinned_memory(4000)));
    printf("%d\n", cuMemAlloc(&memory, (size_t)1 << 60));
    use_arrays();
    printf("%zu %zu\n", pitch, use_mapping());
    new_device_memory(5000);
    OK(cuDevicePrimaryCtxReset(0));
}

SCENARIO(allocations_around_window)
{
    open_device(0);

    CUdeviceptr early = new_device_memory(1000);

    OK(cuMemFree(new_device_memory(20000)));
    OK(CALL_SYMBOL("cuProfilerStart", 0));
    new_device_memory(300);
    OK(cuMemFree(early));
    OK(CALL_SYMBOL("cuProfilerStop", 0));
    new_device_memory(50000);
}
