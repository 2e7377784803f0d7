"""libclang, and the prelude that stands in for the CUDA toolkit."""
