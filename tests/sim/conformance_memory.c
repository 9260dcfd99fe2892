/* What the simulator claims about memory, asserted on whichever driver is loaded. */
#include "../programs/graph_kit.h"
#include "../unit/unit.h"

static CUmemorytype type_of(CUdeviceptr address)
{
    CUpointer_attribute wanted = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    CUmemorytype type = 0;

    OK(cuPointerGetAttributes(1, &wanted, (void *[]){&type}, address));
    return type;
}

TEST(memory, it_changes_when_the_work_ends)
{
    open_device(0);

    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr memory = new_device_memory(8);
    uint64_t *cell = new_cells(1);

    spin(load_kernel("spin", NULL), stream, 200 * MS);
    OK(cuMemsetD16Async(memory, 0x1234, 4, stream));
    OK(cuMemcpyDtoHAsync(cell, memory, 8, stream));
    CU_ASSERT(cuStreamQuery(stream) == CUDA_ERROR_NOT_READY && *cell == 0);
    OK(cuStreamSynchronize(stream));
    CU_ASSERT(cuStreamQuery(stream) == CUDA_SUCCESS && *cell == 0x1234123412341234);
}

TEST(memory, each_kind_comes_and_goes)
{
    CUdeviceptr pitched, pooled, mapped;
    size_t pitch;
    void *pinned;

    open_device(0);
    OK(cuMemAllocPitch(&pitched, &pitch, 100, 3, 4));
    OK(cuMemAllocAsync(&pooled, 100, NULL));
    OK(cuMemAllocHost(&pinned, 100));
    OK(cuMemHostGetDevicePointer(&mapped, pinned, 0));
    CU_ASSERT(pitch > 100 && mapped == WORD(pinned));
    CU_ASSERT(type_of(pitched) == CU_MEMORYTYPE_DEVICE && type_of(mapped) == CU_MEMORYTYPE_HOST);
    OK(cuMemFreeAsync(pooled, NULL));
    OK(cuMemFreeHost(pinned));
    OK(cuMemFree(pitched));
    CU_ASSERT(cuMemFree(pitched) == CUDA_ERROR_INVALID_VALUE && type_of(pitched) == 0);
}

TEST(memory, a_mapping_outlives_its_handle)
{
    CUmemAllocationProp wanted = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                  .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemAccessDesc access = {wanted.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemAllocationProp found = {0};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    uint32_t word = 0;
    size_t size;

    open_device(0);
    OK(cuMemGetAllocationGranularity(&size, &wanted, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    CU_ASSERT_EQUAL(cuMemCreate(&handle, size + 1, &wanted, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemCreate(&handle, size, &wanted, 0));
    OK(cuMemGetAllocationPropertiesFromHandle(&found, handle));
    OK(cuMemAddressReserve(&address, size, 0, 0, 0));
    OK(cuMemMap(address, size, 0, handle, 0));
    OK(cuMemSetAccess(address, size, &access, 1));
    OK(cuMemRelease(handle));
    OK(cuMemsetD32(address, 77, 1));
    OK(cuMemcpyDtoH(&word, address, sizeof word));
    CU_ASSERT(word == 77 && found.location.type == CU_MEM_LOCATION_TYPE_DEVICE);
    OK(cuMemUnmap(address, size));
    OK(cuMemAddressFree(address, size));
}

TEST(memory, a_context_takes_its_allocations_with_it)
{
    CUcontext context = NULL;

    open_device(0);
    OK(CALL_SYMBOL("cuCtxCreate_v2", WORD(&context), 0, 0));

    CUdeviceptr memory = new_device_memory(64);

    OK(cuCtxDestroy(context));
    CU_ASSERT_EQUAL(type_of(memory), 0);
}
