"""Finds the files, hands them to worker processes and merges the results."""
