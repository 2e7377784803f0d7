"""What launches kernels for a program: the stand-in CUDA runtime, and the driver for Triton."""
