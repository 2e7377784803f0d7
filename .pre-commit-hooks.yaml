- id: cudabuiltins
  name: cudabuiltins
  description: Check CUDA asynchronous copies
  entry: cudabuiltins check --format concise --force-exclude
  language: python
  files: (?i)\.(cu|cuh|c|cc|cpp|cxx|h|hh|hpp|hxx|inl|ptx|ll|mlir)$
  require_serial: true
