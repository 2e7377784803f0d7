- id: cudabuiltins
  name: cudabuiltins
  description: Check CUDA asynchronous copies
  entry: cudabuiltins check --format concise
  language: python
  files: (?i)\.(cu|cuh|ptx|ll|mlir)$
  require_serial: true
