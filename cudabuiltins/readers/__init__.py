"""Readers turn source text into Sites."""
