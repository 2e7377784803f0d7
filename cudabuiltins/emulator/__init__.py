"""Executes a kernel's PTX on NumPy, one array a register, and judges its copies by happens-before."""
