"""What each operation computes, a family a file. It tells a listener of each event, and judges nothing.

This is typed Python for Cython. It is never imported: `native` compiles it.
"""
