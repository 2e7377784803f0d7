"""Reads MLIR with no MLIR installed. It knows the asynchronous ops, and passes over all others."""
