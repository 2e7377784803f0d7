"""The CUDA reader: libclang, a prelude that stands in for the toolkit, and value analysis."""
