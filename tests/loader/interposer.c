/* Another interposer, which finds the real function on the driver's own handle. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>

__attribute__((visibility("default"))) CUresult
cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
               unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes,
               CUstream hStream, void **kernelParams, void **extra)
{
    __typeof__(cuLaunchKernel) *real = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuLaunchKernel");

    puts("interposed");
    return real(f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes,
                hStream, kernelParams, extra);
}
