"""Turns C++ expressions and statements into symbolic values."""
