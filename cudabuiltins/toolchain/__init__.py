"""Finds and calls the real compilers, for the commands that compile a whole file."""
