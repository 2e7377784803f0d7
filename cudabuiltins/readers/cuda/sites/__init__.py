"""Turns calls and asm statements into Sites."""
