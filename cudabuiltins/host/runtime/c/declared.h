/* The functions that the stand-in has stubs for. */
#include <cuda.h>
#include <cuda_runtime_api.h>

/* nvcc's generated code calls these. `crt/host_runtime.h` and `crt/device_functions.h` declare them, but only
   nvcc can include those. */
void __cudaRegisterFunction(void **binary, const char *stub, char *, const char *name, int, uint3 *, uint3 *,
                            dim3 *, dim3 *, int *);
void __cudaRegisterVar(void **binary, char *shadow, char *, const char *name, int, size_t size, int, int);
void __cudaRegisterManagedVar(void **binary, void **pointer, char *, const char *name, int, size_t size, int, int);
void __cudaUnregisterFatBinary(void **binary);
char __cudaInitModule(void **binary);
cudaError_t __cudaLaunchKernel(cudaKernel_t, dim3 grid, dim3 block, void **arguments, size_t shared, cudaStream_t);

/* Not every toolkit has `cuda_profiler_api.h`. */
cudaError_t cudaProfilerStart(void);
cudaError_t cudaProfilerStop(void);

/* The stub of a library's function calls this with its name. */
cudaError_t __cudaRefuse(const char *name);
