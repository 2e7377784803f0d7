// Inputs for kernels whose results nobody looks at.
#include <cuda_fp16.h>

// Enough halves for any operand here. Neighbouring tiles differ.
template <class T = half> T *filled() {
  constexpr int kCount = 1 << 18;
  half *data;
  cudaMallocManaged(&data, kCount * sizeof(half));
  for (int at = 0; at < kCount; ++at) data[at] = float(at * 7919u % 251) / 251 - 0.5f;
  return reinterpret_cast<T *>(data);
}
