// The host API, as far as it takes to keep a kernel's launch, and so its instantiation.
#pragma once

enum cudaError {
  cudaSuccess, cudaErrorInvalidValue, cudaErrorMemoryAllocation, cudaErrorInvalidConfiguration,
  cudaErrorNotSupported, cudaErrorLaunchFailure, cudaErrorUnknown
};
enum cudaMemcpyKind {
  cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault
};
enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize, cudaFuncAttributePreferredSharedMemoryCarveout,
  cudaFuncAttributeNonPortableClusterSizeAllowed
};
enum cudaDeviceAttr {
  cudaDevAttrMultiProcessorCount, cudaDevAttrComputeCapabilityMajor, cudaDevAttrComputeCapabilityMinor,
  cudaDevAttrMaxSharedMemoryPerBlock, cudaDevAttrMaxSharedMemoryPerBlockOptin,
  cudaDevAttrMaxSharedMemoryPerMultiprocessor
};
enum cudaLaunchAttributeID {
  cudaLaunchAttributeCooperative, cudaLaunchAttributeClusterDimension,
  cudaLaunchAttributeProgrammaticStreamSerialization
};
enum CUresult { CUDA_SUCCESS, CUDA_ERROR_UNKNOWN };
#define __CB_MAP(name) CU_TENSOR_MAP_##name
#define __CB_MAP_TYPE(name) CU_TENSOR_MAP_DATA_TYPE_##name
enum CUtensorMapDataType {
  __CB_MAP_TYPE(UINT8), __CB_MAP_TYPE(UINT16), __CB_MAP_TYPE(UINT32), __CB_MAP_TYPE(INT32),
  __CB_MAP_TYPE(UINT64), __CB_MAP_TYPE(INT64), __CB_MAP_TYPE(FLOAT16), __CB_MAP_TYPE(FLOAT32),
  __CB_MAP_TYPE(FLOAT64), __CB_MAP_TYPE(BFLOAT16), __CB_MAP_TYPE(FLOAT32_FTZ), __CB_MAP_TYPE(TFLOAT32),
  __CB_MAP_TYPE(TFLOAT32_FTZ), __CB_MAP_TYPE(16U4_ALIGN8B), __CB_MAP_TYPE(16U4_ALIGN16B),
  __CB_MAP_TYPE(16U6_ALIGN16B)
};
enum CUtensorMapSwizzle {
  __CB_MAP(SWIZZLE_NONE), __CB_MAP(SWIZZLE_32B), __CB_MAP(SWIZZLE_64B), __CB_MAP(SWIZZLE_128B),
  __CB_MAP(SWIZZLE_128B_ATOM_32B), __CB_MAP(SWIZZLE_128B_ATOM_32B_FLIP_8B), __CB_MAP(SWIZZLE_128B_ATOM_64B)
};
enum CUtensorMapInterleave { __CB_MAP(INTERLEAVE_NONE), __CB_MAP(INTERLEAVE_16B), __CB_MAP(INTERLEAVE_32B) };
enum CUtensorMapL2promotion {
  __CB_MAP(L2_PROMOTION_NONE), __CB_MAP(L2_PROMOTION_L2_64B), __CB_MAP(L2_PROMOTION_L2_128B),
  __CB_MAP(L2_PROMOTION_L2_256B)
};
enum CUtensorMapFloatOOBfill { __CB_MAP(FLOAT_OOB_FILL_NONE), __CB_MAP(FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA) };
typedef cudaError cudaError_t;
typedef struct CUstream_st *cudaStream_t, *CUstream;
typedef struct CUevent_st *cudaEvent_t;
typedef uint32_t cuuint32_t;
typedef uint64_t cuuint64_t;
typedef unsigned long long CUdeviceptr, cudaTextureObject_t, cudaSurfaceObject_t;
typedef struct __align__(128) CUtensorMap_st { uint64_t opaque[16]; } CUtensorMap;

struct cudaDeviceProp {
  char name[256];
  int major, minor, multiProcessorCount, maxThreadsPerBlock;
  size_t totalGlobalMem, sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor;
};
struct cudaFuncAttributes {
  int numRegs, maxThreadsPerBlock, maxDynamicSharedSizeBytes, ptxVersion, binaryVersion;
  size_t sharedSizeBytes, localSizeBytes, constSizeBytes;
};
struct cudaLaunchAttribute {
  cudaLaunchAttributeID id;
  union { uint3 clusterDim; int cooperative, programmaticStreamSerializationAllowed; } val;
};
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
  cudaLaunchAttribute *attrs;
  unsigned numAttrs;
};

// Clang turns `<<<...>>>` into a call of this.
extern "C" __host__ __device__ int cudaConfigureCall(dim3, dim3, size_t = 0, cudaStream_t = 0);

#define __CB_API(name) __CB_GIVES(cudaError_t, name)
__CB_API(cudaMalloc) __CB_API(cudaMallocManaged) __CB_API(cudaFree) __CB_API(cudaMemcpy)
__CB_API(cudaMemcpyAsync) __CB_API(cudaMemset) __CB_API(cudaMemsetAsync) __CB_API(cudaGetLastError)
__CB_API(cudaPeekAtLastError) __CB_API(cudaDeviceSynchronize) __CB_API(cudaStreamSynchronize)
__CB_API(cudaGetDevice) __CB_API(cudaSetDevice) __CB_API(cudaDeviceGetAttribute)
__CB_API(cudaGetDeviceProperties) __CB_API(cudaFuncSetAttribute) __CB_API(cudaLaunchKernel)
__CB_API(cudaLaunchKernelEx) __CB_API(cudaLaunchKernelExC) __CB_API(cudaLaunchCooperativeKernel)
__CB_API(cudaOccupancyMaxActiveBlocksPerMultiprocessor) __CB_API(cudaGetDeviceCount) __CB_API(cudaMemGetInfo)
__CB_API(cudaEventCreate) __CB_API(cudaEventRecord) __CB_API(cudaEventSynchronize)
__CB_API(cudaFuncGetAttributes)
__CB_GIVES(CUresult, cuGetErrorString) __CB_GIVES(CUresult, cuGetErrorName)
__CB_GIVES(const char *, cudaGetErrorString) __CB_GIVES(const char *, cudaGetErrorName)
