"""Reads LLVM IR as text, so that every operation has its true line."""
