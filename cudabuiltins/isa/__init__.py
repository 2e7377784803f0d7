"""The catalog: targets, instructions and builtins. It imports nothing else of this package."""
