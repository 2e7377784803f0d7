"""The PTX reader. It serves `.ptx` files, and inline asm in every other language."""
