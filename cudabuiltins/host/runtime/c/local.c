/* The runtime's functions that need no server. */
#include <cuda_runtime_api.h>

/* A fatbin's handle is the address of its wrapper, and a kernel's is that of its stub on the host. */
void **__cudaRegisterFatBinary(void *wrapper) { return wrapper; }

void __cudaRegisterFatBinaryEnd(void **binary) {}

cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *stub) {
  *kernel = (cudaKernel_t)stub;
  return cudaSuccess;
}

/* What stands between `<<<` and `>>>` waits here while the arguments are worked out, which may launch too. */
enum { DEEPEST = 64 };
static __thread struct configuration {
  dim3 grid, block;
  size_t shared;
  cudaStream_t stream;
} waiting[DEEPEST];
static __thread unsigned depth;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
  waiting[depth++ % DEEPEST] = (struct configuration){grid, block, shared, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, cudaStream_t *stream) {
  if (!depth) return cudaErrorMissingConfiguration;
  struct configuration last = waiting[--depth % DEEPEST];
  *grid = last.grid;
  *block = last.block;
  *shared = last.shared;
  *stream = last.stream;
  return cudaSuccess;
}
