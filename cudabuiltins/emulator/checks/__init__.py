"""Shadow memory and clocks, which turn events into faults. They change no value, and word no message.

This is typed Python for Cython. It is never imported: `native` compiles it.
"""
