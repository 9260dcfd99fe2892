// A CUDA runtime program that resets the device half way.
#include <cstdio>

template <typename T> __global__ void scale(T *data, T factor)
{
    __shared__ T tile[64];

    tile[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = tile[63 - threadIdx.x] * factor;
}

static void work()
{
    float host[64] = {1}, *device;

    cudaMalloc(&device, 2 * sizeof host);
    cudaMemcpy(device, host, sizeof host, cudaMemcpyHostToDevice);
    cudaMemsetAsync(device + 64, 0, sizeof host);
    for (int i = 0; i < 10; i++)
        scale<<<1, 64>>>(device, 2.0f);
    cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost);
    printf("%g\n", host[0]);
}

int main()
{
    work();
    cudaDeviceReset();
    work();
    return cudaGetLastError();
}
